//! `ran-together`: two pods of a one-replica Deployment that ran together, although its strategy is Recreate.

use rustc_hash::FxHashMap;

use crate::{
    api::{Id, Object, human_duration},
    apiserver::{Entry, WriteKind},
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, story},
    workloads::workload_of,
};

pub const RULE: Rule = Rule { code: Code::RanTogether, severity: Severity::Warning, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let server = cx.server();
    let is_lone = |it: &Object| it.is_recreated() && it.replicas() == Some(1);
    if !cx.now.metrics.all().iter().any(|it| server.known(it.workload).is_some_and(|it| is_lone(it))) {
        return Vec::new();
    }
    let (mut deletions, mut findings) = (FxHashMap::<Id, &Entry>::default(), Vec::<Finding>::new());
    for entry in cx.entries() {
        let starts = matches!(entry.kind, WriteKind::Started | WriteKind::Ready);
        if !starts && entry.kind != (WriteKind::Deleted { gone: false }) {
            continue;
        }
        let Some(workload) = workload_of(server, entry.object).filter(|it| is_lone(it)) else {
            continue;
        };
        if !starts {
            let has_run =
                |it: &Entry| server.known(it.object).and_then(|it| it.pod()).is_some_and(|it| it.status.ip.is_some());
            deletions.extend(has_run(entry).then_some((workload.id, entry)));
            continue;
        }
        let Some(deletion) = deletions.remove(&workload.id) else { continue };
        let Some((old, new)) = server.known(deletion.object).zip(server.known(entry.object)) else { continue };
        let ends = server.history(old.id).filter(|it| matches!(it.kind, WriteKind::Finished | WriteKind::Removed));
        let together = ends.map(|it| it.time).min().unwrap_or(cx.now.end_time()) - entry.time;
        if together.is_zero() || findings.iter().any(|it| it.subject == workload.id) {
            continue;
        }
        let (it, together) = (workload.short_path(), human_duration(together));
        let mut finding = RULE.finding(
            workload,
            format!("two pods of {it} ran at the same time for {together}, although its strategy is Recreate"),
        );
        finding.why = vec![
            story::tell(cx.now, deletion),
            format!("{} started while {} was still stopping", new.short_path(), old.short_path()),
            "Recreate orders only a change of the template: a deleted pod is replaced at once".into(),
            "a StatefulSet waits until the old pod is gone".into(),
        ];
        finding.blame(cx, workload.id, "kind");
        findings.push(finding);
    }
    findings
}

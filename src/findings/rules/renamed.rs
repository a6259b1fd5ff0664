//! `renamed`: a release that replaces a workload by one of another name. No rolling update leads from one to the other.
//!
//! If a Service is left without a ready pod meanwhile, it is `downtime`.

use super::downtime;
use crate::{
    api::{Kind, Object, human_duration},
    apiserver::WriteKind,
    findings::{Certainty, Code, Finding, Rule, RuleContext, Scope, Severity, rename::Rename, story},
};

pub const RULE: Rule = Rule { code: Code::Renamed, severity: Severity::Warning, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    cx.renames().filter_map(|rename| of(cx, rename)).collect()
}

fn of(cx: &RuleContext, Rename { old, new, deletion }: Rename) -> Option<Finding> {
    let (before, after) = (old.short_path(), new.short_path());
    let Some(deletion) = deletion else {
        let mut finding =
            RULE.finding(new, format!("{before} would go on running beside {after}, which looks like its new name"));
        finding.certainty = Certainty::Likely;
        finding.why.push(
            "Kubernetes cannot rename an object, and kubectl deletes nothing that the manifests leave out".into(),
        );
        finding.why.push(format!("once the new pods are ready, run `{}`", story::command("delete", old, &[])));
        finding.blame(cx, new.id, "metadata.name");
        return Some(finding);
    };
    let samples = &cx.now.metrics.get(new.id)?.samples;
    let ready_at = samples.iter().find(|it| it.counts.ready > 0).map(|it| it.time);
    let had_pods = cx.now.metrics.get(old.id)?.samples.iter().any(|it| it.counts.ready > 0);
    let gap = ready_at.map(|time| time - deletion.time).filter(|gap| had_pods && !gap.is_zero())?;
    let (has, gap) = (cx.tense("had", "would have"), human_duration(gap));
    // Old pods that sleep in preStop still answer, and may bridge the gap.
    let is_cut_off = |service: &&Object| {
        let traffic = cx.now.traffic_of(service.namespace(), service.name());
        traffic.is_some_and(|it| !it.outage().is_zero())
            || cx.server().history(service.id).any(|it| it.kind == WriteKind::Created && it.actor == deletion.actor)
    };
    let mut finding = match service_of(cx, new).filter(is_cut_off) {
        Some(service) => downtime::RULE.finding(
            new,
            format!("{} {has} no ready pod for {gap}, because {before} is renamed to {after}", service.short_path()),
        ),
        None => RULE.finding(new, format!("{before} is renamed to {after}, and neither {has} a ready pod for {gap}")),
    };
    finding.why.push("Kubernetes cannot rename an object, so there is no rolling update".into());
    finding.why.push(format!(
        "`{}` deletes {before} without waiting for {after} to be ready",
        cx.command_of(deletion)?.line()
    ));
    finding
        .why
        .push("keep the old name, or release both together first and drop the old one in a second release".into());
    finding.blame(cx, new.id, "metadata.name");
    Some(finding)
}

fn service_of<'a>(cx: &RuleContext<'a>, workload: &Object) -> Option<&'a Object> {
    let mut services = cx.store().all(Kind::Service).filter(|it| it.namespace() == workload.namespace());
    services
        .find(|it| it.service().is_some_and(|it| it.spec.has_selector() && it.spec.selects(workload.pod_labels())))
        .map(|it| &**it)
}

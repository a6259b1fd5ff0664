//! `undone-twice`: a second undo that returned to the version which the first had left.

use crate::{
    api::{Object, Template},
    apiserver::WriteKind,
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, story},
    workloads::{revision_of, revisions},
};

pub const RULE: Rule = Rule { code: Code::UndoneTwice, severity: Severity::Note, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    cx.now.workloads().filter_map(|(workload, _)| of(cx, workload)).collect()
}

fn of(cx: &RuleContext, workload: &Object) -> Option<Finding> {
    let mut changes = cx.server().history(workload.id).filter(|it| it.kind == WriteKind::Retemplated);
    let mut undo = || changes.next().and_then(|it| Some((it, cx.command_of(it).filter(|it| it.goes_back())?)));
    let ((_, command), (first, _)) = (undo()?, undo()?);
    let [left, reached] = cx.server().journal().versions(first)?.each_ref().map(|it| it.template());
    if !workload.template()?.same_as(left?) {
        return None;
    }
    let message = format!(
        "`{}` took {} back to the version that the undo before it had left",
        command.line(),
        workload.short_path()
    );
    let mut finding = RULE.finding(workload, message);
    finding
        .why
        .push("an undo makes its target the newest revision, so a second one toggles between the same two".into());
    if command.program() == "helm" {
        finding.why.push("to go further back, give `helm rollback` the number of a revision".into());
        return Some(finding);
    }
    finding.why.push("to go further back, name a revision with --to-revision".into());
    let is_another = |template: &Template| [left, reached].into_iter().flatten().all(|it| !it.same_as(template));
    let all = revisions(cx.store(), workload);
    let earlier = all
        .iter()
        .rfind(|it| it.template().or_else(|| Some(&it.revision()?.data.spec.template)).is_some_and(is_another));
    let flag = earlier.map(|it| format!("--to-revision={}", revision_of(it)));
    finding.fixes.extend(flag.map(|flag| Fix::run([story::command("rollout undo", workload, &[&flag])])));
    Some(finding)
}

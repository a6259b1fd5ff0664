//! `refused`: a manifest that the API server would not accept.
use super::{failed, stuck};
use crate::{
    api::ApiError,
    findings::{Code, Field, Finding, Rule, RuleContext, Scope, Severity},
    manifest::Manifest,
    words::list,
};

pub const RULE: Rule = Rule { code: Code::Refused, severity: Severity::Error, scope: Scope::Plan, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let Some(task) = cx.now.runs.first().map(|run| &run.task) else { return Vec::new() };
    let refusal = |(manifest, error): &(Manifest, ApiError)| {
        let object = manifest.path();
        let message = format!("the API server would refuse {object}");
        let mut finding = RULE.finding_about(manifest.namespace().unwrap_or("default"), object, message);
        finding.why = match error.fields() {
            _ if !error.conflicts().is_empty() => {
                let own = task.explanations.iter().filter(|(about, _)| *about == manifest.identity());
                own.map(|(_, sentence)| sentence.clone()).collect()
            }
            [] => vec![error.to_string()],
            fields => fields.iter().map(ToString::to_string).collect(),
        };
        let field = error.fields().first().map_or("", |it| it.field.trim_start_matches('.'));
        finding.field = Some(Field::of(Some(&manifest.origin), if field.is_empty() { "kind" } else { field }));
        if manifest.json["spec"]["selector"].is_null() && field == "spec.selector" {
            finding.why.push("if this is a kustomize patch, or a base that kustomize completes, give the output of `kustomize build` instead".into());
        }
        finding
    };
    let mut findings: Vec<Finding> = task.refusals.iter().map(refusal).collect();
    if findings.is_empty() && task.exit.is_some_and(|code| code != 0) {
        let message = task.stderr.lines().last().unwrap_or_default().into();
        findings.push(failed::RULE.finding_about("default", cx.now.command_of(1).line().into(), message));
    }
    if let Some(awaited) = task.waits_for().filter(|_| cx.now.command_of(1).program() == "argocd") {
        let message = format!("the sync would never end: it waits for {awaited}");
        findings.push(stuck::RULE.finding_about("default", cx.now.command_of(1).line().into(), message));
    }
    if let Some(last) = findings.last_mut().filter(|_| !task.unapplied.is_empty()) {
        last.why.push(format!("{} would not be applied, and would stay as before", list(task.unapplied.clone())));
    }
    findings
}

//! `not-scaling`: an autoscaler that has lost its target, or that a dump shows to be unable to scale it.

use std::time::Duration;

use crate::{
    api::{Kind, Object, Truth},
    findings::{Certainty, Code, Finding, Fix, Rule, RuleContext, Scope, Severity, condition, story},
};

pub const IN_RUN: Rule = Rule { code: Code::NotScaling, severity: Severity::Warning, scope: Scope::Run, check: in_run };
pub const IN_DUMP: Rule = Rule { scope: Scope::Dump, check: in_dump, ..IN_RUN };

fn in_run(cx: &RuleContext) -> Vec<Finding> {
    cx.store().all(Kind::HorizontalPodAutoscaler).filter_map(|it| without_target(cx, it)).collect()
}

fn without_target(cx: &RuleContext, autoscaler: &Object) -> Option<Finding> {
    let target = &autoscaler.autoscaler()?.spec.scale_target_ref;
    let rename = cx.renames().find(|it| autoscaler.scales(it.old));
    let exists = cx.store().find(target.group_kind(), autoscaler.namespace(), &target.name).is_some();
    if exists && rename.is_none() || !Kind::named(&target.kind).is_workload() {
        return None;
    }
    let has_gone = cx.now.workloads().any(|(it, _)| autoscaler.scales(it));
    let mut unscaled = cx.now.workloads().map(|it| &**it.0).filter(|it| {
        it.namespace() == autoscaler.namespace()
            && it.replicas().is_some()
            && cx.store().get(it.id).is_some()
            && cx.autoscaler_of(it).is_none()
    });
    let is_written = cx.is_plan() && cx.origin(autoscaler.id).is_some_and(|it| !it.is_dumped());
    let meant = rename.map(|it| it.new).or_else(|| unscaled.next().filter(|_| is_written && !has_gone));
    if !has_gone && meant.is_none() {
        return None;
    }
    let (it, name) = (autoscaler.short_path(), format!("{}/{}", target.kind.to_lowercase(), target.name));
    let scales = cx.tense("scales", "would scale");
    let mut finding = IN_RUN.finding(
        autoscaler,
        match (exists, has_gone) {
            (true, _) => format!("{it} {scales} {name}, which the release no longer holds"),
            (false, true) => format!("{it} {scales} nothing, because its target {name} is deleted"),
            (false, false) => format!("{it} {scales} nothing, because its target {name} is not in the input"),
        },
    );
    if !has_gone {
        finding.certainty = Certainty::Likely;
    }
    finding.blame(cx, autoscaler.id, "spec.scaleTargetRef.name");
    if let Some(meant) = meant {
        finding.why.push(format!(
            "{} has no autoscaler, so it stays at {} whatever its load",
            meant.short_path(),
            crate::words::count(meant.replicas()?, "pod")
        ));
        let changes = [("spec.scaleTargetRef.kind", meant.kind()), ("spec.scaleTargetRef.name", meant.name())];
        finding.fixes.push(Fix::change(cx, autoscaler, &changes[usize::from(meant.kind() == target.kind)..]));
    }
    finding.if_mended = Some("the autoscaler has its target");
    Some(finding)
}

fn in_dump(cx: &RuleContext) -> Vec<Finding> {
    /// New pods have no metrics for a minute or two.
    const PASSING: Duration = Duration::from_secs(180);
    let one = |object: &Object| {
        let (autoscaler, it) = (object.autoscaler()?, object.short_path());
        let target = format!(
            "{}/{}",
            autoscaler.spec.scale_target_ref.kind.to_lowercase(),
            autoscaler.spec.scale_target_ref.name
        );
        let conditions = &autoscaler.status.conditions;
        let mut failing = ["AbleToScale", "ScalingActive"].into_iter().filter_map(|name| conditions.get(name));
        // Scaling to zero is how an autoscaler is turned off.
        let failure = failing.find(|it| {
            it.status == Truth::False && it.reason != "ScalingDisabled" && !it.reason.starts_with("Backoff")
        });
        let limit =
            conditions.get("ScalingLimited").filter(|it| it.status == Truth::True && it.reason == "TooManyReplicas");
        let shown = failure.or(limit)?;
        let mut finding = IN_DUMP.finding(
            object,
            match failure {
                Some(_) => format!("{it} does not scale {target}"),
                None => format!(
                    "{it} wants more pods for {target} than its maxReplicas of {}",
                    autoscaler.spec.max_replicas
                ),
            },
        );
        if failure.is_none() || cx.ago(shown.since) < PASSING {
            finding.severity = Severity::Note;
        }
        finding.why.push(condition::tell(cx, shown));
        finding.check.push(story::command("describe", object, &[]));
        Some(finding)
    };
    cx.store().all(Kind::HorizontalPodAutoscaler).filter_map(|it| one(it)).collect()
}

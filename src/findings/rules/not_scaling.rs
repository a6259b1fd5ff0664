//! `not-scaling`: an autoscaler that has lost its target, or that a dump shows to be unable to scale it.

use std::time::Duration;

use rustc_hash::FxHashSet;

use crate::{
    api::{GroupKind, Kind, Object, Truth},
    findings::{Certainty, Code, Finding, Fix, Rule, RuleContext, Scope, Severity, condition, story},
    words::count,
};

pub const IN_RUN: Rule = Rule { code: Code::NotScaling, severity: Severity::Warning, scope: Scope::Run, check: in_run };
pub const IN_DUMP: Rule = Rule { scope: Scope::Dump, check: in_dump, ..IN_RUN };

fn in_run(cx: &RuleContext) -> Vec<Finding> {
    let autoscalers = || cx.store().all(Kind::HorizontalPodAutoscaler).chain(cx.store().all(Kind::Other));
    let targets: FxHashSet<Target> = autoscalers().filter_map(|it| target_of(it)).collect();
    autoscalers().filter_map(|it| without_target(cx, it, &targets)).collect()
}

/// Kind, namespace and name.
type Target<'a> = (&'a str, &'a str, &'a str);

/// The workload that a HorizontalPodAutoscaler scales, or a custom one such as KEDA's ScaledObject.
fn target_of(autoscaler: &Object) -> Option<Target<'_>> {
    let (kind, name) = match autoscaler.autoscaler().map(|it| &it.spec.scale_target_ref) {
        Some(target) if GroupKind::from(Kind::named(&target.kind)) != target.group_kind() => return None,
        Some(target) => (target.kind.as_str(), target.name.as_str()),
        None => {
            let target = &autoscaler.untyped("spec")["scaleTargetRef"];
            (target["kind"].as_str().unwrap_or("Deployment"), target["name"].as_str()?)
        }
    };
    Kind::named(kind).is_workload().then_some((kind, autoscaler.namespace(), name))
}

fn as_target(workload: &Object) -> Target<'_> {
    (workload.kind(), workload.namespace(), workload.name())
}

fn without_target(cx: &RuleContext, autoscaler: &Object, targets: &FxHashSet<Target>) -> Option<Finding> {
    let target @ (kind, namespace, name) = target_of(autoscaler)?;
    let rename = cx.renames().find(|it| as_target(it.old) == target);
    let exists = cx.store().find(Kind::named(kind), namespace, name).is_some();
    if exists && rename.is_none() {
        return None;
    }
    let has_gone = cx.now.workloads().any(|(it, _)| as_target(it) == target);
    let is_unscaled =
        |it: &&Object| it.namespace() == namespace && it.replicas().is_some() && !targets.contains(&as_target(it));
    let unscaled = cx.now.workloads().map(|it| &**it.0).filter(is_unscaled);
    let is_written = cx.is_plan() && cx.origin(autoscaler.id).is_some_and(|it| !it.is_dumped());
    let namesake =
        || unscaled.min_by_key(|it| strsim::levenshtein(it.name(), name)).filter(|_| is_written && !has_gone);
    let meant = rename.map(|it| it.new).or_else(namesake);
    if !has_gone && meant.is_none() {
        return None;
    }
    let (it, name) = (autoscaler.short_path(), format!("{}/{name}", kind.to_lowercase()));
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
            count(meant.replicas()?, "pod")
        ));
        let changes = [("spec.scaleTargetRef.kind", meant.kind()), ("spec.scaleTargetRef.name", meant.name())];
        let fix = || Fix::change(cx, autoscaler, &changes[usize::from(meant.kind() == kind)..]);
        finding.fixes.extend(autoscaler.autoscaler().map(|_| fix()));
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

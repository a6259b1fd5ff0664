//! `pending-claim`: a PersistentVolumeClaim in a dump that has not got a volume.
//!
//! One that only waits for its first pod is no finding.

use std::{cell::LazyCell, time::Duration};

use rustc_hash::FxHashMap;

use crate::{
    api::{Kind, Object, human_duration},
    apiserver::Event,
    findings::{Certainty, Code, Finding, Rule, RuleContext, Scope, Severity, condition, story},
};

pub const RULE: Rule = Rule { code: Code::PendingClaim, severity: Severity::Warning, scope: Scope::Dump, check };

/// How long a volume may take to be provisioned.
const PROVISIONING: Duration = Duration::from_secs(300);

fn check(cx: &RuleContext) -> Vec<Finding> {
    let is_pending = |it: &Object| cx.dumped_json(it).is_some_and(|it| it["status"]["phase"] == "Pending");
    let latest_events: LazyCell<FxHashMap<_, _>, _> = LazyCell::new(|| {
        let events = cx.server().events(|id| cx.store().get(id).is_some_and(|it| it.claim().is_some()));
        events.into_iter().map(|it| (it.object, it)).collect()
    });
    let pending = cx.store().all(Kind::PersistentVolumeClaim).filter(|it| is_pending(it) && !it.meta.is_deleting());
    pending.filter_map(|it| of(cx, it, latest_events.get(&it.id))).collect()
}

fn of(cx: &RuleContext, claim: &Object, latest: Option<&Event>) -> Option<Finding> {
    if latest.is_some_and(|it| it.reason == "WaitForFirstConsumer" || it.reason == "WaitForPodScheduled") {
        return None;
    }
    let lasted = cx.ago(claim.meta.created);
    // That no volume fits, or that no provisioner answers, is only a Normal Event.
    let event = cx.warnings(claim.id).last().or(latest.filter(|_| lasted >= PROVISIONING));
    let name = claim.claim()?.spec.rest.get("storageClassName").and_then(|it| it.as_str()).unwrap_or_default();
    let class = cx.store().find_in_any_group("StorageClass", "", name);
    let binds_late = class.is_some_and(|it| it.untyped("volumeBindingMode") == "WaitForFirstConsumer");
    if event.is_none() && (binds_late || lasted < PROVISIONING) {
        return None;
    }
    let mut finding =
        RULE.finding(claim, format!("{} has been Pending for {}", claim.short_path(), human_duration(lasted)));
    let shows_classes = || cx.store().all(Kind::Other).any(|it| it.kind() == "StorageClass");
    match (event, class) {
        (Some(event), _) => finding.why.push(condition::tell_event(cx, event)),
        (None, Some(_)) => {
            finding.why.push(format!("the provisioner of storageclass/{name} has made no volume for it"))
        }
        (None, None) if !name.is_empty() && shows_classes() => {
            finding.why.push(format!("the dump has no storageclass/{name}"))
        }
        (None, None) => {
            (finding.severity, finding.certainty) = (Severity::Note, Certainty::Likely);
            finding
                .why
                .push("the dump does not say why; its StorageClass may only be waiting for the first pod".into());
        }
    }
    finding.why.push("no pod that mounts it can start".into());
    finding.blame(cx, claim.id, "spec.storageClassName");
    finding.check.push(story::command("describe", claim, &[]));
    Some(finding)
}

//! `lost-data`: a release that deletes a claim, or that starts a workload on a new, empty one.

use std::collections::BTreeMap;

use crate::{
    api::{Id, Kind, Object},
    apiserver::{Entry, WriteKind},
    findings::{
        Certainty, Code, Finding, Rule, RuleContext, Scope, Severity, context::pod_field, rename::Rename, story,
    },
    words::list,
};

pub const RULE: Rule = Rule { code: Code::LostData, severity: Severity::Error, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let written = cx.entries().iter().filter_map(|entry| pruned(cx, entry).or_else(|| switched(cx, entry)));
    written.chain(cx.renames().filter_map(|rename| renamed_set(cx, rename))).chain(not_retained(cx)).collect()
}

/// In a plan, the claims that go with a StatefulSet or with its pods.
fn not_retained(cx: &RuleContext) -> Vec<Finding> {
    let mut by_cause: BTreeMap<_, Vec<(&Entry, &Object)>> = BTreeMap::new();
    for entry in cx.entries().iter().filter(|it| cx.is_plan() && it.kind.is_deletion() && cx.command_of(it).is_none()) {
        if let Some(claim) = cx.server().known(entry.object).filter(|it| it.claim().is_some()) {
            by_cause.entry(story::chain(cx.server(), entry)[0].object).or_default().push((entry, claim));
        }
    }
    let one = |(cause, claims): (Id, Vec<(&Entry, &Object)>)| {
        let set = cx.server().known(cause).filter(|it| it.stateful_set().is_some())?;
        let names = list(claims.iter().map(|it| it.1.short_path()));
        let mut finding = RULE.finding(set, format!("{} would lose {names}, and the data too", set.short_path()));
        finding.certainty = Certainty::Likely;
        finding.why.push(story::tell(cx.now, story::chain(cx.server(), claims[0].0)[0]));
        finding.why.push(
            "its persistentVolumeClaimRetentionPolicy is Delete, and so is the usual reclaim policy of a volume".into(),
        );
        finding.blame(cx, set.id, "spec.persistentVolumeClaimRetentionPolicy");
        Some(finding)
    };
    by_cause.into_iter().filter_map(one).collect()
}

/// A claim that the release no longer holds.
fn pruned(cx: &RuleContext, entry: &Entry) -> Option<Finding> {
    let command = cx.command_of(entry).filter(|it| it.prunes() && entry.kind.is_deletion())?;
    let claim = cx.server().known(entry.object).filter(|it| it.claim().is_some() && !it.is_assumed())?;
    let deletes = cx.tense("deleted", "would delete");
    let mut finding = RULE.finding(
        claim,
        format!("`{}` {deletes} {}, because the release no longer holds it", command.line(), claim.short_path()),
    );
    match reclaim_policy(cx, claim) {
        Some("Retain") => {
            finding.severity = Severity::Warning;
            finding
                .why
                .push("its volume is retained, but no claim can use the data until someone binds it again".into());
        }
        Some(_) => finding.why.push("the reclaim policy is Delete, so its volume and its data go too".into()),
        None => {
            finding.certainty = Certainty::Likely;
            finding.why.push("with the usual reclaim policy, Delete, its volume and its data go too".into());
            finding.check.push(story::line("get", "pv", "", &[]));
        }
    }
    let keep = if command.program() == "helm" {
        "helm.sh/resource-policy=keep"
    } else {
        "argocd.argoproj.io/sync-options=Prune=false"
    };
    finding.why.push(format!("to keep it, first run `{}`", story::command("annotate", claim, &[keep])));
    finding.blame(cx, claim.id, "metadata.name");
    Some(finding)
}

fn reclaim_policy<'a>(cx: &RuleContext<'a>, claim: &Object) -> Option<&'a str> {
    let spec = &claim.claim()?.spec;
    let volume = cx.store().find(Kind::PersistentVolume, "", &spec.volume_name).filter(|it| cx.origin(it.id).is_some());
    let of_class = || {
        let class = cx.store().find_in_any_group("StorageClass", "", spec.rest.get("storageClassName")?.as_str()?)?;
        class.untyped("reclaimPolicy").as_str().or(Some("Delete"))
    };
    volume.and_then(|it| it.volume()?.spec.rest.get("persistentVolumeReclaimPolicy")?.as_str()).or_else(of_class)
}

/// Whether a claim was created in this run, with nothing to fill it from.
fn is_empty(cx: &RuleContext, claim: Id) -> bool {
    let is_filled =
        |spec: &serde_json::Value| ["dataSource", "dataSourceRef", "volumeName"].iter().any(|it| !spec[it].is_null());
    cx.server().history(claim).any(|it| it.kind == WriteKind::Created)
        && !cx.origin(claim).is_some_and(|it| is_filled(&it.json["spec"]))
}

/// A volume of a workload that now names another claim.
fn switched(cx: &RuleContext, entry: &Entry) -> Option<Finding> {
    let [old, new] = cx.server().journal().versions(entry).filter(|_| entry.kind == WriteKind::Retemplated)?;
    let claim_in = |workload: &Object, volume: &str| {
        let source = &workload.pod_spec()?.volumes.iter().find(|it| it.name == volume)?.source;
        let name = source.get("persistentVolumeClaim")?["claimName"].as_str()?;
        cx.store().find(Kind::PersistentVolumeClaim, workload.namespace(), name).filter(|it| !it.meta.is_deleting())
    };
    let (index, before, after) = new.pod_spec()?.volumes.iter().enumerate().find_map(|(index, volume)| {
        let (before, after) = (claim_in(old, &volume.name)?, claim_in(new, &volume.name)?);
        (before.id != after.id && is_empty(cx, after.id)).then_some((index, before, after))
    })?;
    let mut finding = on_empty_claim(cx, new, after);
    finding.why.push(format!("its data stays behind in {}", before.short_path()));
    finding.blame(cx, new.id, &pod_field(new, &format!("volumes[{index}].persistentVolumeClaim.claimName")));
    Some(finding)
}

fn renamed_set(cx: &RuleContext, Rename { old, new, .. }: Rename) -> Option<Finding> {
    let first_claim = |set: &Object| {
        let spec = &set.stateful_set()?.spec;
        Some(format!("{}-{}-{}", spec.volume_claim_templates.first()?.metadata.name, set.name(), spec.ordinals.start))
    };
    let (before, after) = (first_claim(old)?, first_claim(new)?);
    let claim =
        cx.store().find(Kind::PersistentVolumeClaim, new.namespace(), &after).filter(|it| is_empty(cx, it.id))?;
    let mut finding = on_empty_claim(cx, new, claim);
    finding
        .why
        .push(format!("the claims of volumeClaimTemplates are named after the set, which was {}", old.short_path()));
    if cx.store().find(Kind::PersistentVolumeClaim, old.namespace(), &before).is_some() {
        finding.why.push(format!("its data stays behind in pvc/{before}: keep the old name, or copy the data first"));
    }
    finding.blame(cx, new.id, "metadata.name");
    Some(finding)
}

fn on_empty_claim(cx: &RuleContext, workload: &Object, claim: &Object) -> Finding {
    let starts = cx.tense("started", "would start");
    let message = format!("{} {starts} on {}, which is new and empty", workload.short_path(), claim.short_path());
    Finding { severity: Severity::Warning, ..RULE.finding(workload, message) }
}

//! What a sync has to do, and in which order, as the manifests' annotations say.

use std::collections::BTreeSet;

use crate::{
    api::{Id, Kind, Object, annotation::HELM_HOOK},
    clients::{call::Call, helm::kind_rank},
    manifest::Manifest,
};

const HOOK: &str = "argocd.argoproj.io/hook";
const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const WAVE: &str = "argocd.argoproj.io/sync-wave";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
pub const OPTIONS: &str = "argocd.argoproj.io/sync-options";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    PreSync,
    Sync,
    PostSync,
    SyncFail,
}

#[derive(Clone)]
pub enum Work {
    Prune(Id),
    Resource(Manifest),
    Hook(Manifest),
}

#[derive(Clone)]
pub struct SyncTask {
    pub phase: Phase,
    wave: i64,
    pub work: Work,
}

impl SyncTask {
    pub fn name_of(&self, object: &Object) -> String {
        format!("{} in wave {} of {:?}", object.short_path(), self.wave, self.phase)
    }

    /// The workload that it applies, as in `deployment/web`.
    pub fn workload(&self) -> Option<String> {
        let Work::Resource(manifest) = &self.work else { return None };
        manifest
            .built_in_kind()
            .is_workload()
            .then(|| format!("{}/{}", manifest.kind().to_lowercase(), manifest.name()))
    }

    /// Its manifest, if the object that is there is deleted first.
    pub fn recreated(&self) -> Option<&Manifest> {
        match &self.work {
            Work::Hook(it) if has_delete_policy(it, "BeforeHookCreation") => Some(it),
            Work::Resource(it) if lists(it, OPTIONS, "Replace=true") && lists(it, OPTIONS, "Force=true") => Some(it),
            _ => None,
        }
    }
}

/// Whether a manifest says how Argo CD should sync it.
pub fn is_annotated(manifest: &Manifest) -> bool {
    [HOOK, WAVE, OPTIONS].iter().any(|key| manifest.annotation(key).is_some())
}

/// Whether a manifest is a hook, or is skipped: neither is kept running between syncs.
pub fn is_left_out_of_steady_state(manifest: &Manifest) -> bool {
    manifest.annotation(HOOK).is_some() || manifest.annotation(HELM_HOOK).is_some_and(|it| it != "crd-install")
}

pub fn lists(manifest: &Manifest, annotation: &str, word: &str) -> bool {
    has_word(manifest.annotation(annotation), word)
}

fn has_word(list: Option<&str>, word: &str) -> bool {
    list.is_some_and(|list| list.split(',').any(|own| own.trim() == word))
}

/// Helm's policies count as their namesakes. With no policy at all, it is `BeforeHookCreation`.
pub fn has_delete_policy(manifest: &Manifest, policy: &str) -> bool {
    let given = [DELETE_POLICY, "helm.sh/hook-delete-policy"].map(|key| manifest.annotation(key));
    let mut words = given.into_iter().flatten().flat_map(|list| list.split(',')).peekable();
    match words.peek() {
        None => policy == "BeforeHookCreation",
        Some(_) => words.any(|word| word.trim().replace('-', "").eq_ignore_ascii_case(policy)),
    }
}

/// The phases in which a hook runs. Helm's hooks count only where there is none of Argo CD's own.
fn phases(manifest: &Manifest) -> Vec<Phase> {
    let is_helm = |events: [&str; 2]| {
        manifest.annotation(HOOK).is_none() && events.iter().any(|event| lists(manifest, HELM_HOOK, event))
    };
    let runs_in = |phase: &Phase| {
        lists(manifest, HOOK, &format!("{phase:?}"))
            || *phase == Phase::PreSync && is_helm(["pre-install", "pre-upgrade"])
            || *phase == Phase::PostSync && is_helm(["post-install", "post-upgrade"])
    };
    [Phase::PreSync, Phase::Sync, Phase::PostSync, Phase::SyncFail].into_iter().filter(runs_in).collect()
}

fn wave<'a>(annotation: impl Fn(&str) -> Option<&'a str>) -> i64 {
    [WAVE, "helm.sh/hook-weight"].into_iter().find_map(|key| annotation(key)?.parse().ok()).unwrap_or(0)
}

/// The tasks by phase and wave. In a wave, pruning comes first, and then the manifests by kind and name.
pub fn waves(call: &Call, manifests: &[Manifest]) -> Vec<Vec<SyncTask>> {
    let mut sorted: Vec<&Manifest> = manifests.iter().collect();
    sorted.sort_by_cached_key(|it| (kind_rank(it.kind()), it.name().to_string()));
    let mut tasks = Vec::new();
    for manifest in sorted {
        let wave = wave(|key| manifest.annotation(key));
        if is_left_out_of_steady_state(manifest) {
            let hook = |phase| SyncTask { phase, wave, work: Work::Hook(manifest.clone()) };
            tasks.extend(phases(manifest).into_iter().map(hook));
        } else {
            tasks.push(SyncTask { phase: Phase::Sync, wave, work: Work::Resource(manifest.clone()) });
        }
    }
    let last = tasks.iter().filter(|it| it.phase == Phase::Sync).map(|it| it.wave).max().unwrap_or(0);
    tasks.splice(..0, pruning(call, manifests, last));
    tasks.sort_by_key(|it| (it.phase, it.wave));
    tasks.chunk_by(|a, b| (a.phase, a.wave) == (b.phase, b.wave)).map(<[_]>::to_vec).collect()
}

/// What the application had and no longer has. The waves of those objects are swapped, so the highest goes first.
fn pruning(call: &Call, manifests: &[Manifest], last_wave: i64) -> Vec<SyncTask> {
    let kept: Vec<_> = manifests.iter().filter_map(|it| call.live(it)).collect();
    let applications: BTreeSet<&str> = kept.iter().filter_map(|it| application(it)).collect();
    let kept: BTreeSet<Id> = kept.iter().map(|it| it.id).collect();
    // A dump holds other applications too, which only Argo CD's tracking tells apart.
    let was_ours = |object: &Object| match call.client.server().is_from_dump(object.id) {
        true => application(object).is_some_and(|it| applications.contains(it)),
        false => call.tools.origins.contains_key(&object.id) && !object.is_assumed(),
    };
    let is_pruned = |object: &&Object| {
        let is_hook = object.annotation(HOOK).or(object.annotation(HELM_HOOK)).is_some();
        let is_exempt =
            is_hook || has_word(object.annotation(OPTIONS), "Prune=false") || object.built_in_kind() == Kind::Node;
        was_ours(object) && !kept.contains(&object.id) && object.meta.owner_references.is_empty() && !is_exempt
    };
    let pruned: Vec<&Object> = call.store().everything().map(AsRef::as_ref).filter(is_pruned).collect();
    let waves: BTreeSet<i64> = pruned.iter().map(|it| wave(|key| it.annotation(key))).collect();
    let task = |object: &Object| {
        let own = wave(|key| object.annotation(key));
        let swapped = waves.iter().zip(waves.iter().rev()).find(|(it, _)| **it == own).map_or(own, |(_, other)| *other);
        let is_last = has_word(object.annotation(OPTIONS), "PruneLast=true");
        let wave = if is_last { waves.iter().fold(last_wave, |a, b| a.max(*b)).saturating_add(1) } else { swapped };
        SyncTask { phase: Phase::Sync, wave, work: Work::Prune(object.id) }
    };
    pruned.into_iter().map(task).collect()
}

/// The application that a live object's tracking id names. An id that was copied from another object names none.
fn application(object: &Object) -> Option<&str> {
    let (application, resource) = object.annotation(TRACKING_ID)?.split_once(':')?;
    (resource.contains(&format!("/{}:", object.kind())) && resource.ends_with(&format!("/{}", object.name())))
        .then_some(application)
}

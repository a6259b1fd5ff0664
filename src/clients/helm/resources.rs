//! A release's ordinary resources: checking, writing and deleting them, and what `--wait` takes for ready.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{chart::Chart, operation::Purpose};
use crate::{
    api::{
        ApiError, Body, Kind, Object, StatusReason, StrategyType, Text,
        annotation::{HELM_RELEASE, HELM_RELEASE_NAMESPACE, MANAGED_BY},
        catalog,
    },
    apiserver::{Store, WriteResult, patch},
    clients::{
        call::{Call, verbatim},
        kubectl::delete::Cascade,
        submit::{mark, unmapped},
    },
    manifest::Manifest,
    math::Rounding,
    workloads::is_current,
};

const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// What Helm makes sure of before it records a revision: the APIs are served, and nothing in the way is somebody else's.
pub fn check(call: &mut Call, chart: &Chart, release: &str, purpose: Purpose, takes_over: bool) -> Result<(), String> {
    let installs = purpose == Purpose::Install;
    let problems: Vec<_> = chart.resources.iter().filter_map(|manifest| vet(call, manifest).err()).collect();
    if !problems.is_empty() {
        let which = if installs { "release" } else { "new release" };
        return Err(format!("unable to build kubernetes objects from {which} manifest: {}", problems.join(", ")));
    }
    let history = call.tools.releases.history(call.namespace(), release);
    let ours = by_identity(history.iter().flat_map(|it| &it.chart.resources));
    let was_ours = |manifest: &Manifest| ours.contains_key(&manifest.identity());
    for live in chart.resources.iter().filter(|it| !takes_over && !was_ours(it)).filter_map(|it| call.live(it)) {
        let marks = [
            ("label", live.meta.labels.get(MANAGED_BY), MANAGED_BY, "Helm"),
            ("annotation", live.meta.annotations.get(HELM_RELEASE), HELM_RELEASE, release),
            ("annotation", live.meta.annotations.get(HELM_RELEASE_NAMESPACE), HELM_RELEASE_NAMESPACE, call.namespace()),
        ];
        let wrong = marks.into_iter().filter(|it| it.1 != Some(it.3)).map(|(what, has, key, wanted)| match has {
            None => format!("; {what} validation error: missing key {key:?}: must be set to {wanted:?}"),
            Some(has) => {
                format!("; {what} validation error: key {key:?} must equal {wanted:?}: current value is {has:?}")
            }
        });
        let wrong: String = wrong.collect();
        if !wrong.is_empty() {
            return Err(format!(
                "Unable to continue with {}: {} {:?} in namespace {:?} exists and cannot be imported into the current \
                 release: invalid ownership metadata{wrong}",
                if installs { "install" } else { "update" },
                live.kind(),
                live.name(),
                live.meta.namespace,
            ));
        }
    }
    Ok(())
}

pub fn vet(call: &mut Call, manifest: &Manifest) -> Result<(), String> {
    call.vet(manifest).map_err(|error| {
        call.task.refusals.push((manifest.clone(), error.clone()));
        if error.status_reason() == StatusReason::NoMatch { unmapped(manifest, "", &error) } else { error.to_string() }
    })
}

/// Creates what an install needs and no release owns. That it exists already is no error.
pub fn lay_ground(call: &mut Call, chart: &Chart, with_namespace: bool) {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": call.namespace()}});
    let definitions = chart.definitions.iter().map(|manifest| call.placed(manifest));
    for json in definitions.chain(with_namespace.then_some(namespace)).collect::<Vec<_>>() {
        let _ = call.create(json);
    }
}

fn by_identity<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> FxHashMap<(Text, Text, Text), &'a Manifest> {
    manifests.into_iter().map(|it| (it.identity(), it)).collect()
}

pub fn worded(error: &ApiError, manifest: &Manifest) -> String {
    verbatim(error, &catalog::with_group(manifest.kind(), manifest.api_version()), manifest.name())
}

/// Errors as Helm lists them.
pub fn occurred(errors: &[String]) -> String {
    let list: String = errors.iter().map(|error| format!("\t* {error}\n")).collect();
    format!("{} error{} occurred:\n{list}\n", errors.len(), if errors.len() == 1 { "" } else { "s" })
}

/// Makes the cluster say what `chart` says, and takes away what only `previous` said.
///
/// An install tries every create. Otherwise the first create that fails ends it, and only failed patches are collected.
pub fn write(
    call: &mut Call,
    release: &str,
    chart: &Chart,
    previous: Option<&Chart>,
    purpose: Purpose,
) -> Result<Vec<Arc<Object>>, String> {
    let before = previous.map_or(&[][..], |previous| &previous.resources);
    let (olds, news) = (by_identity(before), by_identity(&chart.resources));
    // A rollback adopts nothing, not even what the release had in an earlier revision.
    let adopted =
        by_identity(chart.resources.iter().filter(|it| purpose != Purpose::Rollback && call.live(it).is_some()));
    let only_creates = previous.is_none() && adopted.is_empty();
    let (mut objects, mut errors) = (Vec::new(), Vec::new());
    for manifest in &chart.resources {
        let mut json = call.placed(manifest);
        mark(&mut json, "labels", MANAGED_BY, "Helm");
        mark(&mut json, "annotations", HELM_RELEASE, release);
        mark(&mut json, "annotations", HELM_RELEASE_NAMESPACE, call.namespace());
        let (live, old) = (call.live(manifest).filter(|_| !only_creates), olds.get(&manifest.identity()));
        let (kind, name) = (manifest.kind(), manifest.name());
        let written = match &live {
            None => call.create(json),
            Some(_) if old.is_none() && !adopted.contains_key(&manifest.identity()) => {
                return Err(format!("no {kind} with the name {name:?} found"));
            }
            Some(live) => update(call, live, old.map_or(&Value::Null, |old| &old.json), &json),
        };
        match call.record(manifest, written).map_err(|error| worded(&error, manifest)) {
            Ok(object) => objects.push(object),
            Err(error) if only_creates => errors.push(error),
            Err(error) if live.is_none() => return Err(format!("failed to create resource: {error}")),
            Err(error) => errors.push(format!("cannot patch {name:?} with kind {kind}: {error}")),
        }
    }
    if !errors.is_empty() {
        return Err(if only_creates { occurred(&errors) } else { errors.join(" && ") });
    }
    for dropped in before.iter().filter(|old| !news.contains_key(&old.identity())) {
        if call.live(dropped).is_some_and(|live| live.meta.annotations.get(RESOURCE_POLICY) != Some("keep")) {
            delete(call, dropped);
        }
    }
    Ok(objects)
}

/// For a kind that is not Kubernetes' own, Helm compares the two manifests alone, so a change by hand stays.
fn update(call: &mut Call, live: &Object, old: &Value, new: &Value) -> WriteResult {
    let (current, kind) = (live.encode(), live.group_kind());
    let is_foreign = call.client.server().registry().is_custom(kind) || kind.group.ends_with(".openshift.io");
    let patch =
        if is_foreign && !old.is_null() { patch::between(old, new) } else { patch::for_apply(old, new, &current) };
    call.overwrite(live, patch.applied_to(current)?)
}

pub fn is_kept(manifest: &Manifest) -> bool {
    manifest.annotation(RESOURCE_POLICY).is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// Deletes in the background, and returns the object if it was there.
pub fn delete(call: &mut Call, manifest: &Manifest) -> Option<Arc<Object>> {
    let live = call.live(manifest)?;
    call.client.delete(live.id, Cascade::Background.deletion(None)).ok()
}

/// Helm's own idea of ready, which is weaker than that of `rollout status`: old pods and minReadySeconds do not count.
pub fn is_ready(store: &Store, object: &Object, with_jobs: bool) -> bool {
    let generation = object.meta.generation;
    match &object.body {
        Body::Pod(pod) => pod.status.ready,
        Body::Job(job) => !with_jobs || job.status.succeeded >= job.spec.completions.unwrap_or(0),
        Body::Deployment(it) => {
            let needed = it.spec.bounds().min_available();
            let new = store.controlled(object.id, Kind::ReplicaSet).find(|set| is_current(store, object, set));
            let enough = |set: &Arc<Object>| {
                let status = set.replica_set().map(|it| &it.status);
                status.is_some_and(|it| it.observed_generation == set.meta.generation && it.ready_replicas >= needed)
            };
            it.spec.paused || it.status.observed_generation == generation && new.is_some_and(enough)
        }
        Body::ReplicaSet(it) | Body::ReplicationController(it) => {
            let pods = store.tally(object.id);
            it.status.observed_generation == generation && pods.ready == pods.active
        }
        Body::DaemonSet(it) => {
            let (status, wanted) = (&it.status, it.status.desired_number_scheduled);
            let needed = wanted - it.spec.update_strategy.limits().1.of(wanted, Rounding::Up);
            status.observed_generation == generation
                && (it.spec.update_strategy.kind == StrategyType::OnDelete
                    || status.updated_number_scheduled == wanted && status.number_ready >= needed)
        }
        Body::StatefulSet(it) => {
            let (status, strategy) = (&it.status, &it.spec.update_strategy);
            status.observed_generation == generation
                && (strategy.kind == StrategyType::OnDelete
                    || status.updated_replicas >= it.spec.replicas - strategy.partition()
                        && status.ready_replicas == it.spec.replicas
                        && (strategy.partition() > 0 || status.current_revision == status.update_revision))
        }
        _ => true,
    }
}

/// Says so if a Deployment that Helm takes for ready has fewer ready new pods than replicas.
pub fn note_early_return(call: &mut Call, object: &Object) {
    let store = call.store();
    let Some((object, deployment)) = store.get(object.id).and_then(|it| Some((it, it.deployment()?))) else { return };
    let new = store.controlled(object.id, Kind::ReplicaSet).find(|set| is_current(store, object, set));
    let (ready, bounds) = (new.map_or(0, |set| store.tally(set.id).ready), deployment.spec.bounds());
    if ready < bounds.replicas && !deployment.spec.paused {
        let note = format!(
            "`helm --wait` returned when {} had {ready} of {} new pods ready: Helm waits only for replicas − maxUnavailable = {}",
            object.short_path(),
            bounds.replicas,
            bounds.min_available()
        );
        call.tools.note(note);
    }
}

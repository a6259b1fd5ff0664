//! Filling a new cluster with a scenario's starting state.

use std::{collections::BTreeSet, time::Duration};

use super::{Scenario, extensions::most_effort, limits::Limits};
use crate::{
    api::{
        Id, Kind, Object, StoredRelease,
        annotation::{HELM_RELEASE, HELM_RELEASE_NAMESPACE},
    },
    apiserver::{Actor, Client, KUBECTL, Verb, WriteResult},
    clients::{CLIENT_SIDE_APPLY, How, Tools},
    manifest::{Error, Manifest},
    runtime::Cluster,
    scenario::error_in,
    snapshot::Dump,
};

/// How long before the start the running workloads were created.
pub const WARM_UP: Duration = Duration::from_secs(86_400);

/// Fills a new cluster, whose clock stands [`WARM_UP`] before the start, and brings it to the start.
///
/// Returns what the user's controllers have created on the way.
pub fn populate(
    scenario: &Scenario,
    cluster: &mut Cluster,
    tools: &mut Tools,
) -> Result<Vec<(&'static str, Id)>, Error> {
    let Scenario { compiled, extensions, .. } = scenario;
    let start = &compiled.start;
    tools.notes.extend(start.notes.iter().cloned());
    if let Some(planned) = compiled.inputs.planned.as_ref().filter(|it| it.how == How::Helm) {
        // A dump does not hold the chart that it came from, so the new one stands in.
        let old = start
            .running
            .iter()
            .filter(|(it, _)| it.built_in_kind() != Kind::Node && !it.is_assumed())
            .map(|(_, it)| it.clone());
        let stand_in = || [left_out(&start.dump, &planned.manifests), planned.manifests.clone()].concat();
        tools.assume_release(if start.dump.now.is_some() { stand_in() } else { old.collect() }, start.time);
    } else {
        for release in StoredRelease::all_among(start.dump.objects.iter().map(|it| &it.0)) {
            tools.restore_release(&release, start.dump.members_of(&release.namespace, &release.name));
        }
    }
    tools.is_planning = compiled.inputs.planned.is_some();
    for (namespace, missing) in &start.dump.missing {
        cluster.presence_mut().mention(missing.kind.group_kind(), namespace, &missing.name);
    }
    let is_server_side = compiled.inputs.planned.as_ref().is_some_and(|it| it.how == How::ServerSide);
    // These would not stand still for a day.
    let is_restless =
        |object: &Object| matches!(object.built_in_kind(), Kind::Job | Kind::CronJob | Kind::HorizontalPodAutoscaler);
    let mut create = |cluster: &mut Cluster, restless: bool| {
        for (object, manifest) in start.running.iter().filter(|(object, _)| is_restless(object) == restless) {
            let created =
                cluster.with_client(Actor::Start, |client| create_running(client, object, manifest, is_server_side));
            tools.origins.insert(created.map_err(|error| manifest.origin.error("", error))?.id, manifest.clone());
        }
        Ok::<(), Error>(())
    };
    for (index, node) in start.nodes.iter().enumerate() {
        let created = cluster.with_client(Actor::Start, |client| client.create(node.clone()));
        created.map_err(|error| error_in(compiled.source.as_ref(), "node", index, "name", error))?;
    }
    let restore = |cluster: &mut Cluster, object: &Object| {
        cluster.with_client(Actor::Start, |client| {
            let object = client.restore(object.clone());
            if let Some(error) = start.dump.denials.get(&object.meta.uid) {
                client.restore_denial(&object, error);
            }
            object.id
        })
    };
    let (nodes, others): (Vec<_>, Vec<_>) =
        start.dump.objects.iter().partition(|(object, _)| object.built_in_kind() == Kind::Node);
    let nodes: Vec<_> = nodes.into_iter().map(|(node, manifest)| (restore(cluster, node), manifest)).collect();
    create(cluster, false)?;
    let mut limits = Limits::default();
    // A user's controller may poll all day, or never settle. The run itself is the place to find that out.
    let (own, mut instants) = (extensions, 0);
    let most_effort = most_effort(start.running.iter().filter_map(|(object, _)| object.replicas()).sum());
    while cluster.now() < start.time {
        while own.effort(cluster) < most_effort && cluster.work() {
            limits.check(cluster).map_err(Error::new)?;
        }
        instants += usize::from(!own.controllers.is_empty());
        if instants < 200 && cluster.is_settled() { cluster.advance(start.time) } else { cluster.leap(start.time) }
    }
    create(cluster, true)?;
    tools.origins.extend(nodes.into_iter().filter_map(|(id, manifest)| Some((id, manifest.clone()?))));
    for (object, manifest) in others {
        let id = restore(cluster, object);
        tools.origins.extend(manifest.clone().map(|manifest| (id, manifest)));
    }
    if compiled.file.cluster.served {
        super::serving::declare_namespaces(cluster);
    }
    cluster.fill_caches();
    let created = extensions.creations(cluster);
    cluster.begin();
    Ok(created)
}

/// The dumped objects that are of the same Helm release as some of these manifests, and are not among them.
fn left_out(dump: &Dump, manifests: &[Manifest]) -> Vec<Manifest> {
    let planned: BTreeSet<_> = manifests.iter().map(Manifest::identity).collect();
    let namesakes = dump.objects.iter().filter_map(|it| it.1.as_ref()).filter(|it| planned.contains(&it.identity()));
    let releases: BTreeSet<_> =
        namesakes.filter_map(|it| it.annotation(HELM_RELEASE_NAMESPACE).zip(it.annotation(HELM_RELEASE))).collect();
    let members = releases.into_iter().flat_map(|(namespace, name)| dump.members_of(namespace, name));
    members.filter(|it| !planned.contains(&it.identity())).collect()
}

/// Creates an object as `kubectl apply` would have, or with `is_server_side` as `kubectl apply --server-side`.
fn create_running(client: &mut Client, object: &Object, manifest: &Manifest, is_server_side: bool) -> WriteResult {
    if is_server_side {
        let mut config = serde_json::Value::clone(&manifest.json);
        config["metadata"]["namespace"] = object.namespace().into();
        client.field_manager = KUBECTL.into();
        // If the server refuses that, the object must have got there in another way.
        if let Ok(response) = client.send(Verb::Apply { live: None, config, force: false }.into()) {
            return Ok(response.object);
        }
    }
    client.field_manager = CLIENT_SIDE_APPLY.into();
    client.create(object.clone())
}

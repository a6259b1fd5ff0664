//! The nodes of the starting state: those that a scenario lists, and those that are assumed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{file, mistake::Mistake};
use crate::{
    api::{annotation::*, *},
    apiserver::validation,
};

/// The most nodes that a scenario may have: ten times what Kubernetes supports.
pub const MAX_NODES: usize = 50_000;

/// The nodes of one `[[node]]`, when there are `before` already.
pub fn listed(node: &file::Node, before: usize) -> Result<Vec<Object>, Mistake> {
    if before + node.count.unwrap_or(1) as usize > MAX_NODES {
        return Err(("count", format!("a cluster may have {MAX_NODES} nodes at most")));
    }
    let room = [("cpu", node.cpu), ("memory", node.memory), ("pods", node.pods)];
    let room = Resources(room.into_iter().filter_map(|(name, amount)| Some((name.into(), amount?.0))).collect());
    let taints = node.taints.iter().map(|taint| {
        parse_taint(taint).ok_or(("taints", format!("{taint:?} is not a taint such as \"key=value:NoSchedule\"")))
    });
    let spec = NodeSpec { taints: taints.collect::<Result<_, _>>()?, ..NodeSpec::default() };
    let body = Node { spec: spec.into(), status: NodeStatus { allocatable: room.into(), ..NodeStatus::default() } };
    let names = node.count.map_or(vec![node.name.as_str().into()], |count| {
        (1..=count).map(|number| text!("{}-{number}", node.name)).collect()
    });
    let one = |name| {
        let object = new_node(name, body.clone(), node.labels.clone().into_iter().collect());
        validation::validate(&object, None).map(|_| object).map_err(|error| ("name", error.to_string()))
    };
    names.into_iter().map(one).collect()
}

fn parse_taint(text: &str) -> Option<Taint> {
    let (pair, effect) = text.rsplit_once(':').filter(|(_, effect)| !effect.is_empty())?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    serde_json::from_value(json!({"key": key, "value": value, "effect": effect})).ok()
}

fn new_node(name: Text, mut body: Node, labels: Labels) -> Object {
    body.status.conditions.set(Condition::new("Ready", true, "KubeletReady", Text::default(), Time::default()));
    let usual = [(HOSTNAME, name.as_str()), ("kubernetes.io/os", "linux")];
    let labels = usual.into_iter().chain(labels.iter()).collect();
    Object::new(Meta { labels, ..Meta::named(&Text::default(), name) }, Body::Node(body))
}

/// The node of a scenario that lists none.
pub fn only_node() -> Object {
    new_node("node-1".into(), Node::default(), Labels::default())
}

/// The nodes that `objects` run on and do not include, and if they include none, `wanted` in all or else enough.
///
/// Each has room for everything, passes every node selector, and is in one of the `zones`, or else in its own. The
/// `dumped` DaemonSets keep to the nodes that they are on.
pub fn assumed(
    objects: &[&Object],
    wanted: Option<usize>,
    zones: Option<usize>,
    dumped: impl Fn(&Object) -> bool,
) -> Vec<Object> {
    let known: BTreeSet<&str> =
        objects.iter().filter(|it| it.built_in_kind() == Kind::Node).map(|it| it.name()).collect();
    let mut daemons: BTreeMap<Text, Vec<&str>> = BTreeMap::new();
    for (object, pod) in objects.iter().filter_map(|it| Some((it, it.pod()?))) {
        let node = Some(&pod.node).filter(|it| !it.is_empty()).or(pod.spec.only_node());
        let daemon = object.meta.controller().filter(|it| it.kind == "DaemonSet").map(|it| it.name.as_str());
        node.filter(|it| !known.contains(it.as_str()))
            .into_iter()
            .for_each(|it| daemons.entry(it.clone()).or_default().extend(daemon));
    }
    let spare = match wanted {
        _ if !known.is_empty() => 0,
        Some(wanted) => wanted.saturating_sub(daemons.len()),
        None => enough(objects).next_multiple_of(zones.unwrap_or(1)).min(MAX_NODES),
    };
    let names = (1..).map(|number| text!("assumed-node-{number}")).filter(|name| !daemons.contains_key(name));
    let spare: Vec<Text> = names.take(spare).collect();
    daemons.extend(spare.into_iter().map(|name| (name, Vec::new())));
    let keys: BTreeSet<&str> =
        objects.iter().filter_map(|it| it.pod_spec()).flat_map(|it| it.topology_keys()).collect();
    let sets: Vec<&str> =
        objects.iter().filter(|it| it.built_in_kind() == Kind::DaemonSet && dumped(it)).map(|it| it.name()).collect();
    let one = |(place, (name, present)): (usize, (Text, Vec<&str>))| {
        let own = name[..name.floor_char_boundary(63)].trim_end_matches(['-', '.']);
        let zone = zones.map(|zones| text!("zone-{}", place % zones + 1));
        let domain = |key| zone.as_deref().filter(|_| ZONES.contains(&key)).unwrap_or(own);
        let labels = keys.iter().map(|&key| (key, domain(key))).chain([(ANY_LABELS, "true")]).collect();
        let mut node = new_node(name.clone(), Node::default(), labels);
        let absent: Vec<&str> = sets.iter().copied().filter(|set| !present.contains(set)).collect();
        node.meta.annotations = [(ASSUMED, "true".into()), (NO_DAEMONS, absent.join(","))].into_iter().collect();
        node
    };
    daemons.into_iter().enumerate().map(one).collect()
}

/// Takes an assumed node to be down if it has long failed to remove a pod, and runs none that is ready.
pub fn mark_silent(nodes: &mut [Object], objects: &[&Object], now: Time) {
    let hosts = |test: &dyn Fn(&Object, &Pod) -> bool| -> BTreeSet<&Text> {
        objects.iter().filter_map(|it| Some(&it.pod().filter(|pod| test(it, pod))?.node)).collect()
    };
    let silent = hosts(&|it, _| it.lingers(now) && it.meta.finalizers.is_empty());
    let alive = hosts(&|it, pod| pod.status.ready && !it.meta.is_deleting());
    for node in nodes.iter_mut().filter(|it| silent.contains(&it.meta.name) && !alive.contains(&it.meta.name)) {
        let unknown = Condition::new("Ready", Truth::Unknown, "NodeStatusUnknown", Text::default(), Time::default());
        node.edit_node(|node| node.status.conditions.set(unknown));
    }
}

/// A node for each pod of a workload and of those that it cannot share one with, and never fewer than three.
fn enough(objects: &[&Object]) -> usize {
    let on_top = objects.iter().filter(|it| it.meta.controller().is_none());
    let mut families: BTreeMap<(&str, &str), (i64, Vec<Tenant>)> = BTreeMap::new();
    for (object, spec) in on_top.filter_map(|it| Some((it, it.pod_spec()?))) {
        let most = object.bounds().map_or(object.replicas().unwrap_or(1), |it| it.max_pods().min(2 * it.replicas));
        let family = families.entry((&object.meta.namespace, object.name())).or_default();
        family.0 = most.max(family.0);
        family.1.push((spec, object.pod_labels()));
    }
    let rivals = |(pods, own): &(i64, Vec<Tenant>)| {
        let is_rival = |others: &[Tenant]| own.iter().any(|a| others.iter().any(|b| repels(a, b) || repels(b, a)));
        let rivals: i64 = families.values().filter(|it| is_rival(&it.1)).map(|it| it.0).sum();
        if is_rival(own) { rivals } else { rivals + pods }
    };
    let unsociable = families.values().filter(|it| it.1.iter().any(|(spec, _)| spec.is_unsociable()));
    unsociable.map(rivals).max().unwrap_or(0).max(3) as usize
}

/// One version of a workload's pods.
type Tenant<'a> = (&'a PodSpec, &'a Labels);

fn repels((spec, _): &Tenant, (other, labels): &Tenant) -> bool {
    spec.shuns(labels)
        || spec.host_ports().any(|(port, _)| other.host_ports().any(|it| it.0 == port))
        || spec.inline_disks().any(|(disk, _)| other.inline_disks().any(|it| it.0 == disk))
}

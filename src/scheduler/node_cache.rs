//! What each node holds, with the nodes in the order of preference (upstream: the scheduler's `Cache`).

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use super::{
    failure::Failure,
    pods_by_label::PodsByLabel,
    search::{Progress, are_alike},
    topology::{Topology, anti_affinity},
};
use crate::{
    api::{Id, Object, PodSpec, Text, Uid},
    apiserver::IdMap,
    environment::Placement,
};

#[derive(Clone, Default)]
pub struct NodeCache {
    pub placement: Placement,
    pub all: Vec<NodeInfo>,
    pub by_name: FxHashMap<Text, usize>,
    /// Those whose Node exists, the most preferred first.
    pub ranking: BTreeSet<Rank>,
    /// How many bound pods have required anti-affinity.
    pub pods_with_anti_affinity: i64,
    /// How many bound pods have each priority.
    priorities: BTreeMap<i32, i64>,
    /// Built when the first pod with a rule about other pods is scheduled.
    pods_by_label: Option<PodsByLabel>,
    /// How many bound pods use each claim, by namespace and name.
    pub claims: BTreeMap<(Text, Text), i64>,
    /// For each bound pod, the index of its node, and the pod or one that is identical for every filter.
    pub bound: IdMap<(usize, Arc<Object>)>,
    /// The last running pod and the last terminating pod that were added. Identical pods share these copies.
    shared_copies: [Option<Arc<Object>>; 2],
    /// The results of earlier searches, updated as the nodes change.
    pub progress: Option<Progress>,
    pub topologies: Vec<Topology>,
    pub last_failure: Option<(Arc<Object>, Failure)>,
}

/// A node's name, and the pods bound to it that have not finished. Terminating ones keep what they hold.
///
/// The fields that every search reads are copied here. With thousands of nodes, following a pointer is a cache miss.
#[derive(Clone, Default)]
pub struct NodeInfo {
    /// Pods may be seen before their node, and may outlive it.
    pub node: Option<Arc<Object>>,
    /// The Node exists, and is neither cordoned nor tainted.
    pub is_open: bool,
    pub pods: i64,
    /// Those of its pods that have a host port, a disk or a claim.
    pub pods_with_ports_or_volumes: BTreeMap<Id, Arc<Object>>,
    pub rank: Option<Rank>,
    uid: Option<Uid>,
    /// Of each [`COMMON`] resource.
    room: [i64; 3],
    requested: [i64; 3],
    requested_else: BTreeMap<Text, i64>,
}

/// Lower is preferred. A node's uid comes from the seed, so it settles ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub load: (i64, i64),
    uid: Uid,
    pub host: usize,
}

const COMMON: [&str; 3] = ["cpu", "memory", "pods"];

fn place_of(resource: &str) -> Option<usize> {
    COMMON.iter().position(|&name| name == resource)
}

impl NodeInfo {
    /// How much of a resource its node has for pods, in thousandths.
    pub fn room(&self, resource: &str) -> i64 {
        let look_up = || self.node.as_ref().and_then(|it| it.node()).map_or(0, |node| node.room(resource));
        place_of(resource).map_or_else(look_up, |place| self.room[place])
    }

    pub fn requested(&self, resource: &str) -> i64 {
        place_of(resource)
            .map_or_else(|| self.requested_else.get(resource).copied().unwrap_or(0), |place| self.requested[place])
    }

    fn count(&mut self, id: Id, pod: &Arc<Object>, spec: &PodSpec, sign: i64) {
        self.pods += sign;
        for (name, amount) in &spec.requests.0 {
            let sum = match place_of(name) {
                Some(place) => &mut self.requested[place],
                None => self.requested_else.entry(name.clone()).or_default(),
            };
            *sum = sum.saturating_add(amount.milli.saturating_mul(sign));
        }
        if sign < 0 {
            self.pods_with_ports_or_volumes.remove(&id);
        } else if spec.host_ports().next().is_some() || spec.needs_attachment() {
            self.pods_with_ports_or_volumes.insert(id, pod.clone());
        }
    }

    /// The requested shares of CPU and memory in millionths, summed, and then the number of pods.
    fn load(&self) -> (i64, i64) {
        let share = |resource| match self.requested(resource) {
            used @ 1.. => (i128::from(used) * 1_000_000 / i128::from(self.room(resource).max(used))) as i64,
            _ => 0,
        };
        (share("cpu") + share("memory"), self.pods)
    }
}

impl NodeCache {
    pub fn new(placement: Placement) -> Self {
        Self { placement, ..Self::default() }
    }

    pub fn has_pod(&self, pod: Id) -> bool {
        self.bound.get(pod).is_some()
    }

    pub fn has_pod_below(&self, priority: i32) -> bool {
        self.priorities.range(..priority).any(|(_, &pods)| pods > 0)
    }

    pub fn forget_failure(&mut self) {
        self.last_failure = None;
    }

    pub fn set_node(&mut self, name: &Text, node: Option<&Arc<Object>>) {
        let index = self.host_named(name);
        let (host, body) = (&mut self.all[index], node.and_then(|it| it.node()));
        (host.node, host.uid) = (node.cloned(), node.map(|it| it.meta.uid));
        host.is_open = body.is_some_and(|it| !it.spec.unschedulable && it.spec.taints.is_empty());
        host.room = COMMON.map(|name| body.map_or(0, |it| it.room(name)));
        self.topologies.clear();
        self.rerank(index);
    }

    /// Counts a bound pod on its node. This replaces any earlier version of the pod.
    pub fn add_pod(&mut self, object: &Arc<Object>) {
        let Some(pod) = object.pod().filter(|pod| pod.is_scheduled()) else { return };
        let host = self.bound.get(object.id).map(|it| it.0).unwrap_or_else(|| self.host_named(&pod.node));
        let shared = &mut self.shared_copies[usize::from(object.meta.is_deleting())];
        shared.take_if(|it| !are_alike(it, object));
        let held = self.bound.insert(object.id, (host, shared.get_or_insert_with(|| object.clone()).clone()));
        if let Some((_, held)) = &held {
            let same = held.pod_spec() == object.pod_spec() && held.meta.labels == object.meta.labels;
            // Only topology spread tells a terminating pod from a running one.
            if same && (self.topologies.is_empty() || held.meta.is_deleting() == object.meta.is_deleting()) {
                return;
            }
            self.count(object.id, held, host, -1);
        }
        self.count(object.id, object, host, 1);
        self.rerank(host);
    }

    /// Stops counting a pod, and returns whether it was counted.
    pub fn remove_pod(&mut self, pod: Id) -> bool {
        let Some((host, held)) = self.bound.remove(pod) else { return false };
        self.count(pod, &held, host, -1);
        self.rerank(host);
        true
    }

    pub fn pods_by_label(&mut self) -> &PodsByLabel {
        self.pods_by_label.get_or_insert_with(|| {
            let mut pods_by_label = PodsByLabel::default();
            for (id, (_, pod)) in self.bound.iter() {
                pods_by_label.update(id, pod, true);
            }
            pods_by_label
        })
    }

    fn host_named(&mut self, name: &Text) -> usize {
        *self.by_name.entry(name.clone()).or_insert_with(|| {
            self.all.push(NodeInfo::default());
            self.all.len() - 1
        })
    }

    fn count(&mut self, id: Id, pod: &Arc<Object>, host: usize, sign: i64) {
        let Some(spec) = pod.pod_spec() else { return };
        self.all[host].count(id, pod, spec, sign);
        *self.priorities.entry(spec.priority()).or_default() += sign;
        for claim in spec.claims() {
            *self.claims.entry((pod.meta.namespace.clone(), claim.into())).or_default() += sign;
        }
        self.pods_with_anti_affinity += if anti_affinity(spec).is_empty() { 0 } else { sign };
        if let Some(pods_by_label) = &mut self.pods_by_label {
            pods_by_label.update(id, pod, sign > 0);
        }
        if let Some(node) = &self.all[host].node {
            for topology in &mut self.topologies {
                topology.count(pod, node, sign);
            }
        }
    }

    fn rerank(&mut self, index: usize) {
        let host = &mut self.all[index];
        let (share, pods) = host.load();
        let load = if self.placement == Placement::Pack { (-share, -pods) } else { (share, pods) };
        let new = host.uid.map(|uid| Rank { load, uid, host: index });
        let old = std::mem::replace(&mut host.rank, new);
        if let Some(old) = old {
            self.ranking.remove(&old);
        }
        self.ranking.extend(new);
        if let Some(progress) = &mut self.progress {
            progress.rerank(old, new);
        }
        self.forget_failure();
    }
}

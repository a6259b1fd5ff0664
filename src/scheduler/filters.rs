//! The filters, in the real order. A node reports only the first that it fails.

use super::{
    node_cache::{NodeCache, NodeInfo},
    topology::Topology,
};
use crate::{
    api::{AccessMode, Effect, Kind, Node, NodeSelector, Object, PodSpec, Port, Taint, UNSCHEDULABLE, Unfit},
    apiserver::Store,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NoSuchNode,
    Cordoned,
    Tainted,
    Unselected,
    PortTaken,
    NoRoom,
    DiskTaken,
    ClaimTaken,
    VolumeElsewhere,
    NoSpreadLabel,
    Skewed,
    Affinity,
    AntiAffinity,
    Repelled,
}

/// One pod's demands, with what is the same for every node worked out (upstream: the `PreFilter` plugins).
pub struct Filters<'a> {
    spec: &'a PodSpec,
    /// Another pod has one of its ReadWriteOncePod claims.
    claim_taken: bool,
    volume_places: Vec<&'a NodeSelector>,
    topology: Option<&'a Topology>,
}

impl<'a> Filters<'a> {
    /// The error says why the pod fits on no node at all. A claim that exists counts as bound.
    pub fn new(
        pod: &Object,
        spec: &'a PodSpec,
        store: &'a Store,
        node_cache: &NodeCache,
        topology: Option<&'a Topology>,
    ) -> Result<Self, (Unfit, String)> {
        let mut filters = Self { spec, claim_taken: false, volume_places: Vec::new(), topology };
        for name in spec.claims() {
            let object = store.find(Kind::PersistentVolumeClaim, &pod.meta.namespace, name);
            let Some(claim) = object.and_then(|it| it.claim()) else {
                return Err((Unfit::ClaimMissing, format!("persistentvolumeclaim {name:?} not found")));
            };
            if object.is_some_and(|it| it.meta.is_deleting()) {
                return Err((Unfit::VolumeUnavailable, format!("persistentvolumeclaim {name:?} is being deleted")));
            }
            filters.claim_taken |= claim.spec.access_modes.contains(&AccessMode::ReadWriteOncePod)
                && node_cache.claims.get(&(pod.meta.namespace.clone(), name.into())).is_some_and(|&users| users > 0);
            let volume = store.find(Kind::PersistentVolume, "", &claim.spec.volume_name).and_then(|it| it.volume());
            filters.volume_places.extend(volume.and_then(|it| Some(&it.spec.node_affinity.as_ref()?.required)));
        }
        Ok(filters)
    }

    pub fn check(&self, host: &NodeInfo) -> Result<(), Refusal> {
        let node = self.check_local(host)?;
        refuse_if(self.claim_taken, Refusal::ClaimTaken)?;
        let reachable = self.volume_places.iter().all(|place| place.accepts(node.name(), &node.meta.labels));
        refuse_if(!reachable, Refusal::VolumeElsewhere)?;
        self.topology.map_or(Ok(()), |topology| topology.check(node))
    }

    /// The first filters, whose answer depends on nothing but this node and its own pods.
    pub fn check_local<'h>(&self, host: &'h NodeInfo) -> Result<&'h Object, Refusal> {
        let object = host.node.as_deref().ok_or(Refusal::NoSuchNode)?;
        if !host.is_open {
            let node = object.node().ok_or(Refusal::NoSuchNode)?;
            refuse_if(node.spec.unschedulable && !self.tolerates_cordon(), Refusal::Cordoned)?;
            refuse_if(!tolerates(self.spec, node), Refusal::Tainted)?;
        }
        let is_choosy = !self.spec.node_selector.is_empty() || self.spec.affinity.node_affinity.required.is_some();
        refuse_if(is_choosy && !self.spec.accepts_node(object.name(), &object.meta.labels), Refusal::Unselected)?;
        refuse_if(self.wants_a_taken_port(host), Refusal::PortTaken)?;
        refuse_if(shortages(self.spec, host).next().is_some(), Refusal::NoRoom)?;
        refuse_if(self.wants_a_taken_disk(host), Refusal::DiskTaken)?;
        Ok(object)
    }

    fn tolerates_cordon(&self) -> bool {
        let cordon = Taint { key: UNSCHEDULABLE.into(), effect: Effect::NoSchedule, ..Taint::default() };
        self.spec.toleration_of(&cordon).is_some()
    }

    fn wants_a_taken_port(&self, host: &NodeInfo) -> bool {
        let everywhere = |port: &Port| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
        self.spec.host_ports().any(|(number, port)| {
            specs(host).flat_map(|other| other.host_ports()).any(|(taken, other)| {
                taken == number
                    && other.protocol == port.protocol
                    && (everywhere(port) || everywhere(other) || other.host_ip == port.host_ip)
            })
        })
    }

    fn wants_a_taken_disk(&self, host: &NodeInfo) -> bool {
        self.spec.inline_disks().any(|(disk, shares)| {
            specs(host).flat_map(|other| other.inline_disks()).any(|other| other.0 == disk && !(shares && other.1))
        })
    }
}

pub fn refuse_if(fails: bool, refusal: Refusal) -> Result<(), Refusal> {
    if fails { Err(refusal) } else { Ok(()) }
}

pub fn tolerates(spec: &PodSpec, node: &Node) -> bool {
    node.spec.taints.iter().all(|taint| taint.effect == Effect::PreferNoSchedule || spec.toleration_of(taint).is_some())
}

/// The resources of which a node has too little left for a pod, `pods` among them (upstream: `fitsRequest`).
pub fn shortages<'a>(spec: &'a PodSpec, host: &'a NodeInfo) -> impl Iterator<Item = &'a str> {
    let crowded = host.pods >= host.room("pods") / 1000;
    let short = spec.requests.0.iter().filter(|(name, amount)| {
        amount.milli > 0 && amount.milli > host.room(name).saturating_sub(host.requested(name))
    });
    crowded.then_some("pods").into_iter().chain(short.map(|(name, _)| name.as_str()))
}

fn specs(host: &NodeInfo) -> impl Iterator<Item = &PodSpec> {
    host.pods_with_ports_or_volumes.values().filter_map(|pod| pod.pod_spec()).map(AsRef::as_ref)
}

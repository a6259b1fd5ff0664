//! Why a pod fits nowhere, in the scheduler's words (upstream: `FitError`).

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    filters::{Filters, Refusal, shortages},
    node_cache::NodeCache,
};
use crate::api::{FitError, PodSpec, Text, Unfit, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// As in `2 Insufficient cpu, 1 node(s) were unschedulable`.
    pub reasons: Text,
    pub error: Arc<FitError>,
}

impl Failure {
    /// The pod itself is at fault, so no node was looked at.
    pub fn of_pod(nodes: usize, (cause, reason): (Unfit, String)) -> Self {
        Self::new(nodes, reason, [cause].into(), 0)
    }

    pub fn of_nodes(node_cache: &NodeCache, spec: &PodSpec, filters: &Filters) -> Self {
        let nodes = node_cache.ranking.len();
        let mut counts: BTreeMap<Cow<str>, usize> = BTreeMap::new();
        let looked_at = match spec.only_node() {
            Some(name) => node_cache.by_name.get(name).map_or(&[][..], |&host| &node_cache.all[host..=host]),
            None => &node_cache.all,
        };
        let (mut refused, mut freeable, mut causes) = (0, 0, BTreeSet::new());
        for host in looked_at {
            let (Some(node), Err(refusal)) = (host.node.as_ref().and_then(|it| it.node()), filters.check(host)) else {
                continue;
            };
            refused += 1;
            if refusal == Refusal::NoRoom {
                for resource in shortages(spec, host) {
                    let reason =
                        if resource == "pods" { "Too many pods".into() } else { format!("Insufficient {resource}") };
                    *counts.entry(reason.into()).or_default() += 1;
                    causes.insert(if resource == "pods" { Unfit::TooManyPods } else { Unfit::Insufficient });
                }
                freeable += usize::from(spec.requests.0.iter().all(|(name, amount)| amount.milli <= node.room(name)));
            } else {
                *counts.entry(refusal.words().into()).or_default() += 1;
                freeable += usize::from(refusal.cause().is_crowding() && refusal != Refusal::NoSpreadLabel);
                causes.insert(refusal.cause());
            }
        }
        counts.insert("node(s) didn't satisfy plugin(s) [NodeAffinity]".into(), nodes - refused);
        Self::new(nodes, list(counts), causes, freeable)
    }

    /// `freeable` nodes would do if pods were removed. Pods of equal priority are never preempted.
    fn new(nodes: usize, reasons: String, causes: BTreeSet<Unfit>, freeable: usize) -> Self {
        if nodes == 0 {
            let message = Text::new_static("no nodes available to schedule pods");
            let error =
                FitError { message: message.clone(), summary: message.clone(), causes: [Unfit::NoNodes].into() };
            return Self { reasons: message, error: Arc::new(error) };
        }
        let preemption = list([
            ("No preemption victims found for incoming pod".into(), freeable),
            ("Preemption is not helpful for scheduling".into(), nodes - freeable),
        ]);
        let summary = text!("0/{nodes} nodes are available: {reasons}");
        let message =
            text!("{summary}. no new claims to deallocate, preemption: 0/{nodes} nodes are available: {preemption}.");
        Self { reasons: reasons.into(), error: Arc::new(FitError { message, summary, causes }) }
    }
}

/// The entries are sorted as text with their counts, so 13 comes before 2.
fn list<'a>(counts: impl IntoIterator<Item = (Cow<'a, str>, usize)>) -> String {
    let counted = counts.into_iter().filter(|&(_, count)| count > 0);
    let mut entries: Vec<String> = counted.map(|(reason, count)| format!("{count} {reason}")).collect();
    entries.sort_unstable();
    entries.join(", ")
}

impl Refusal {
    fn words(self) -> &'static str {
        match self {
            Self::NoSuchNode => "node(s) were not found",
            Self::Cordoned => "node(s) were unschedulable",
            Self::Tainted => "node(s) had untolerated taint(s)",
            Self::Unselected => "node(s) didn't match Pod's node affinity/selector",
            Self::PortTaken => "node(s) didn't have free ports for the requested pod ports",
            Self::NoRoom => "node(s) had too little room",
            Self::DiskTaken => "node(s) had no available disk",
            Self::ClaimTaken => {
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by \
                 another pod"
            }
            Self::VolumeElsewhere => "node(s) didn't match PersistentVolume's node affinity",
            Self::NoSpreadLabel => "node(s) didn't match pod topology spread constraints (missing required label)",
            Self::Skewed => "node(s) didn't match pod topology spread constraints",
            Self::Affinity => "node(s) didn't match pod affinity rules",
            Self::AntiAffinity => "node(s) didn't match pod anti-affinity rules",
            Self::Repelled => "node(s) didn't satisfy existing pods anti-affinity rules",
        }
    }

    fn cause(self) -> Unfit {
        match self {
            Self::NoSuchNode => Unfit::Other,
            Self::Cordoned => Unfit::NoNodes,
            Self::Tainted => Unfit::Taint,
            Self::Unselected => Unfit::NodeSelector,
            Self::PortTaken => Unfit::HostPort,
            Self::NoRoom => Unfit::Insufficient,
            Self::DiskTaken | Self::ClaimTaken => Unfit::VolumeInUse,
            Self::VolumeElsewhere => Unfit::VolumeUnavailable,
            Self::NoSpreadLabel | Self::Skewed => Unfit::TopologySpread,
            Self::Affinity => Unfit::Affinity,
            Self::AntiAffinity | Self::Repelled => Unfit::AntiAffinity,
        }
    }
}

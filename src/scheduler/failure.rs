//! Why a pod fits nowhere, in the scheduler's words (upstream: `FitError`).

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    filters::{Filters, Refusal, shortages},
    node_cache::{NodeCache, NodeInfo},
};
use crate::api::{FitError, PodSpec, Text, Unfit, text};

pub const NO_VICTIMS: &str = "No preemption victims found for incoming pod";
pub const NOT_HELPFUL: &str = "Preemption is not helpful for scheduling";

pub type Reason = Cow<'static, str>;
/// How many nodes give each reason.
pub type Tally = BTreeMap<Reason, usize>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// As in `2 Insufficient cpu, 1 node(s) were unschedulable`.
    pub reasons: Text,
    pub error: Arc<FitError>,
    /// Other pods are in the way on some node, and nobody has yet looked for victims among them.
    pub may_preempt: bool,
}

impl Failure {
    /// The pod itself is at fault, so no node was looked at.
    pub fn of_pod(nodes: usize, (cause, reason): (Unfit, String)) -> Self {
        Self::new(nodes, reason, [cause].into(), 0)
    }

    pub fn of_nodes(node_cache: &NodeCache, spec: &PodSpec, filters: &Filters) -> Self {
        let nodes = node_cache.ranking.len();
        let mut counts = Tally::new();
        let looked_at = match spec.only_node() {
            Some(name) => node_cache.by_name.get(name).map_or(&[][..], |&host| &node_cache.all[host..=host]),
            None => &node_cache.all,
        };
        let (mut refused, mut freeable, mut causes) = (0, 0, BTreeSet::new());
        for host in looked_at {
            let (Some(_), Err(refusal)) = (&host.node, filters.check(host)) else { continue };
            refused += 1;
            freeable += usize::from(refusal.yields_to_preemption(spec, host));
            for (reason, cause) in refusal.reasons(spec, host) {
                *counts.entry(reason).or_default() += 1;
                causes.insert(cause);
            }
        }
        counts.insert("node(s) didn't satisfy plugin(s) [NodeAffinity]".into(), nodes - refused);
        Self::new(nodes, list(counts), causes, freeable)
    }

    /// `freeable` nodes would do if pods were removed. Until preemption is tried, they are taken to have no victims.
    fn new(nodes: usize, reasons: String, causes: BTreeSet<Unfit>, freeable: usize) -> Self {
        if nodes == 0 {
            let message = Text::new_static("no nodes available to schedule pods");
            let error =
                FitError { message: message.clone(), summary: message.clone(), causes: [Unfit::NoNodes].into() };
            return Self { reasons: message, error: Arc::new(error), may_preempt: false };
        }
        let summary = text!("0/{nodes} nodes are available: {reasons}");
        let error = Arc::new(FitError { message: Text::default(), summary, causes });
        let tally = [(NO_VICTIMS.into(), freeable), (NOT_HELPFUL.into(), nodes - freeable)].into();
        let failure = Self { reasons: reasons.into(), error, may_preempt: false };
        Self { may_preempt: freeable > 0, ..failure.without_victims(nodes, tally) }
    }

    /// The same, with why preemption helps on no node.
    pub fn without_victims(&self, nodes: usize, tally: Tally) -> Self {
        self.without_preemption(&format!("0/{nodes} nodes are available: {}", list(tally)))
    }

    pub fn without_preemption(&self, because: &str) -> Self {
        self.with_message(text!("{}. no new claims to deallocate, preemption: {because}.", self.error.summary))
    }

    /// The same for a pod that has just preempted others.
    pub fn with_victims(&self) -> Self {
        self.with_message(text!("{}.", self.error.summary))
    }

    fn with_message(&self, message: Text) -> Self {
        let error = Arc::new(FitError { message, ..FitError::clone(&self.error) });
        Self { reasons: self.reasons.clone(), error, may_preempt: false }
    }
}

/// The entries are sorted as text with their counts, so 13 comes before 2.
fn list(counts: Tally) -> String {
    let counted = counts.into_iter().filter(|&(_, count)| count > 0);
    let mut entries: Vec<String> = counted.map(|(reason, count)| format!("{count} {reason}")).collect();
    entries.sort_unstable();
    entries.join(", ")
}

impl Refusal {
    /// Whether deleting pods from the node could lift it.
    pub fn yields_to_preemption(self, spec: &PodSpec, host: &NodeInfo) -> bool {
        match self {
            Self::NoRoom => spec.requests.0.iter().all(|(name, amount)| amount.milli <= host.room(name)),
            _ => self.cause().is_crowding() && self != Self::NoSpreadLabel,
        }
    }

    /// A node that has too little room gives one reason for each resource.
    pub fn reasons(self, spec: &PodSpec, host: &NodeInfo) -> Vec<(Reason, Unfit)> {
        let shortage = |resource| match resource {
            "pods" => ("Too many pods".into(), Unfit::TooManyPods),
            _ => (format!("Insufficient {resource}").into(), Unfit::Insufficient),
        };
        match self {
            Self::NoRoom => shortages(spec, host).map(shortage).collect(),
            _ => vec![(self.words().into(), self.cause())],
        }
    }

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

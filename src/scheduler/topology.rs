//! The filters that look at pods on other nodes (upstream: `PodTopologySpread` and `InterPodAffinity`).

use std::{collections::BTreeMap, sync::Arc};

use rustc_hash::FxHashMap;

use super::{
    filters::{Refusal, refuse_if, tolerates},
    node_cache::NodeCache,
    search::are_alike,
};
use crate::{
    api::{AffinityTerm, Labels, Object, PodSpec, Selector, Spread, Text},
    apiserver::IdSet,
};

/// Where the pods are that matter to one pod, and to any like it. A domain is one value of a node label.
#[derive(Clone)]
pub struct Topology {
    pod: Arc<Object>,
    spec: Arc<PodSpec>,
    /// One for each of the pod's rules, in their order.
    spreads: Vec<Domains>,
    wanted: Vec<Domains>,
    unwanted: Vec<Domains>,
    /// By node label: the pods whose own anti-affinity keeps this one out.
    repelling: BTreeMap<Text, Domains>,
}

/// A number of pods for each domain.
#[derive(Clone, Default)]
struct Domains {
    pods: FxHashMap<Text, i64>,
    /// How many domains have each number.
    histogram: BTreeMap<i64, usize>,
}

impl Domains {
    fn add(&mut self, domain: Option<&str>, change: i64) {
        let Some(domain) = domain else { return };
        let old = self.pods.get(domain).copied();
        let new = old.unwrap_or(0) + change;
        self.pods.insert(domain.into(), new);
        *self.histogram.entry(new).or_default() += 1;
        if let Some((old, domains)) = old.and_then(|old| Some((old, self.histogram.remove(&old)?))) {
            self.histogram.extend((domains > 1).then_some((old, domains - 1)));
        }
    }

    fn at(&self, domain: Option<&str>) -> i64 {
        domain.and_then(|domain| self.pods.get(domain)).copied().unwrap_or(0)
    }

    fn fewest(&self) -> i64 {
        self.histogram.keys().next().copied().unwrap_or(0)
    }

    fn are_empty(&self) -> bool {
        self.histogram.keys().all(|&pods| pods == 0)
    }
}

/// Whether a pod has rules of its own about other pods.
pub fn has_rules(spec: &PodSpec) -> bool {
    spreads(spec).next().is_some() || !affinity(spec).is_empty() || !anti_affinity(spec).is_empty()
}

/// The selectors of all its rules about other pods.
pub fn selectors(spec: &PodSpec) -> impl Iterator<Item = &Selector> {
    let terms = affinity(spec).iter().chain(anti_affinity(spec)).flat_map(|term| &term.label_selector);
    spreads(spec).flat_map(|rule| &rule.label_selector).chain(terms)
}

fn spreads(spec: &PodSpec) -> impl Iterator<Item = &Spread> {
    spec.topology_spread_constraints.iter().filter(|rule| rule.when_unsatisfiable == "DoNotSchedule")
}

fn affinity(spec: &PodSpec) -> &[AffinityTerm] {
    &spec.affinity.pod_affinity.required
}

pub fn anti_affinity(spec: &PodSpec) -> &[AffinityTerm] {
    &spec.affinity.pod_anti_affinity.required
}

impl Topology {
    /// `others` must hold every pod that matters to it.
    pub fn new(pod: &Arc<Object>, spec: &Arc<PodSpec>, node_cache: &NodeCache, others: IdSet) -> Self {
        let mut topology = Self {
            pod: pod.clone(),
            spec: spec.clone(),
            spreads: vec![Domains::default(); spreads(spec).count()],
            wanted: vec![Domains::default(); affinity(spec).len()],
            unwanted: vec![Domains::default(); anti_affinity(spec).len()],
            repelling: BTreeMap::new(),
        };
        for (rule, domains) in spreads(spec).zip(&mut topology.spreads) {
            for node in node_cache.all.iter().flat_map(|host| &host.node) {
                domains.add(spread_domain(spec, rule, node), 0);
            }
        }
        for (host, other) in others.iter().filter_map(|id| node_cache.bound.get(id)) {
            if let Some(node) = &node_cache.all[*host].node {
                topology.count(other, node, 1);
            }
        }
        topology
    }

    pub fn applies_to(&self, pod: &Object) -> bool {
        are_alike(&self.pod, pod)
    }

    /// Counts a pod on a node. With a `sign` of −1, stops counting it.
    pub fn count(&mut self, other: &Object, node: &Object, sign: i64) {
        let (pod, spec, labels) = (&*self.pod, &*self.spec, &node.meta.labels);
        for (rule, domains) in spreads(spec).zip(&mut self.spreads) {
            // An empty selector counts no pod, although it matches the newcomer.
            let selective =
                rule.label_selector.as_ref().is_some_and(|it| !it.is_empty() || !rule.match_label_keys.is_empty());
            if selective && !other.meta.is_deleting() && spread_selects(rule, pod, other) {
                domains.add(spread_domain(spec, rule, node), sign);
            }
        }
        // Only a pod that meets all the affinity terms counts for any.
        if affinity(spec).iter().all(|term| term_selects(term, pod, other)) {
            for (term, domains) in affinity(spec).iter().zip(&mut self.wanted) {
                domains.add(labels.get(&term.topology_key), sign);
            }
        }
        for (term, domains) in anti_affinity(spec).iter().zip(&mut self.unwanted) {
            if term_selects(term, pod, other) {
                domains.add(labels.get(&term.topology_key), sign);
            }
        }
        for term in other.pod_spec().into_iter().flat_map(|spec| anti_affinity(spec)) {
            if term_selects(term, other, pod) {
                self.repelling.entry(term.topology_key.clone()).or_default().add(labels.get(&term.topology_key), sign);
            }
        }
    }

    pub fn check(&self, node: &Object) -> Result<(), Refusal> {
        let labels = &node.meta.labels;
        for (rule, domains) in spreads(&self.spec).zip(&self.spreads) {
            let domain = labels.get(&rule.topology_key);
            refuse_if(domain.is_none(), Refusal::NoSpreadLabel)?;
            let fewest = if (domains.pods.len() as i64) < rule.min_domains { 0 } else { domains.fewest() };
            let itself = i64::from(spread_selects(rule, &self.pod, &self.pod));
            refuse_if(domains.at(domain) + itself - fewest > rule.max_skew, Refusal::Skewed)?;
        }
        refuse_if(!self.satisfies_affinity(labels), Refusal::Affinity)?;
        let mut unwanted = anti_affinity(&self.spec).iter().zip(&self.unwanted);
        refuse_if(
            unwanted.any(|(term, domains)| domains.at(labels.get(&term.topology_key)) > 0),
            Refusal::AntiAffinity,
        )?;
        refuse_if(self.repelling.iter().any(|(key, domains)| domains.at(labels.get(key)) > 0), Refusal::Repelled)
    }

    /// The first of a group of pods with affinity to each other may go to any node that has the topology labels.
    fn satisfies_affinity(&self, labels: &Labels) -> bool {
        let terms = || affinity(&self.spec).iter().zip(&self.wanted);
        terms().all(|(term, domains)| domains.at(labels.get(&term.topology_key)) > 0)
            || terms().all(|(term, domains)| {
                labels.has(&term.topology_key) && domains.are_empty() && term_selects(term, &self.pod, &self.pod)
            })
    }
}

/// A node's domain, if the node takes part in a spread constraint. By default one that is tainted or full does.
fn spread_domain<'a>(spec: &PodSpec, rule: &Spread, node: &'a Object) -> Option<&'a str> {
    let labels = &node.meta.labels;
    let takes_part = spreads(spec).all(|rule| labels.has(&rule.topology_key))
        && (rule.node_affinity_policy == "Ignore" || spec.accepts_node(node.name(), labels))
        && (rule.node_taints_policy != "Honor" || node.node().is_some_and(|node| tolerates(spec, node)));
    labels.get(&rule.topology_key).filter(|_| takes_part)
}

fn spread_selects(rule: &Spread, owner: &Object, other: &Object) -> bool {
    owner.meta.namespace == other.meta.namespace
        && selects(rule.label_selector.as_ref(), other)
        && agreements(&rule.match_label_keys, owner, other).all(|same| same)
}

/// A namespace has no label but `kubernetes.io/metadata.name`.
fn term_selects(term: &AffinityTerm, owner: &Object, other: &Object) -> bool {
    let namespace = &other.meta.namespace;
    let in_scope = || match &term.namespace_selector {
        _ if term.namespaces.contains(namespace) => true,
        Some(selector) => selector.matches(&Labels::from_iter([("kubernetes.io/metadata.name", namespace.clone())])),
        None => term.namespaces.is_empty() && *namespace == owner.meta.namespace,
    };
    selects(term.label_selector.as_ref(), other)
        && in_scope()
        && agreements(&term.match_label_keys, owner, other).all(|same| same)
        && agreements(&term.mismatch_label_keys, owner, other).all(|same| !same)
}

fn selects(selector: Option<&Selector>, pod: &Object) -> bool {
    selector.is_some_and(|selector| selector.matches(&pod.meta.labels))
}

/// For each of these labels that `owner` has, whether `other` has the same value.
fn agreements(keys: &[Text], owner: &Object, other: &Object) -> impl Iterator<Item = bool> {
    keys.iter().filter_map(|key| Some(Some(owner.meta.labels.get(key)?) == other.meta.labels.get(key)))
}

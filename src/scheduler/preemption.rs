//! Choosing the pods of lower priority to delete for a pod that fits on no node (upstream: `DefaultPreemption`).

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{
    failure::{NO_VICTIMS, NOT_HELPFUL, Reason, Tally},
    filters::{Filters, Refusal},
    node_cache::NodeCache,
};
use crate::{
    api::{Id, Kind, Object, PodSpec, Text, Time},
    apiserver::Store,
};

/// The search ends once this many nodes would do, and one of them breaks no budget.
const ENOUGH_CANDIDATES: usize = 100;

/// A node on which the pod fits once the victims have gone.
pub struct Candidate {
    pub node: Text,
    pub victims: Vec<Victim>,
}

pub struct Victim {
    pub pod: Arc<Object>,
    /// Its disruption budget allows no more.
    pub breaks_budget: bool,
}

fn priority(pod: &Object) -> i32 {
    pod.pod_spec().map_or(0, |spec| spec.priority())
}

/// The more important pod sorts first: that of higher priority, and then the one that started earlier.
fn importance(pod: &Object) -> (Reverse<i32>, Time) {
    (Reverse(priority(pod)), pod.pod().and_then(|pod| pod.status.started).unwrap_or(Time::NEVER))
}

impl Candidate {
    fn broken_budgets(&self) -> usize {
        self.victims.iter().filter(|it| it.breaks_budget).count()
    }

    /// The node with the least is taken (upstream: `pickOneNodeForPreemption`).
    fn harm(&self) -> impl Ord + use<> {
        let first = self.victims.iter().map(|it| importance(&it.pod)).min();
        // Each is shifted to be positive, so that a further victim never lowers the sum.
        let sum: i64 = self.victims.iter().map(|it| i64::from(priority(&it.pod)) + (1 << 31)).sum();
        (self.broken_budgets(), first.map(|it| it.0.0), sum, self.victims.len(), first.map(|it| Reverse(it.1)))
    }
}

impl NodeCache {
    /// The node where preemption does the least harm. The error says why it helps on none.
    pub fn preempt(&mut self, pod: &Arc<Object>, spec: &Arc<PodSpec>, store: &Store) -> Result<Candidate, Tally> {
        let (mut candidates, mut reasons) = (Vec::<Candidate>::new(), Tally::new());
        let hosts: Vec<usize> = match spec.only_node() {
            Some(name) => self.by_name.get(name).copied().into_iter().collect(),
            None => self.ranking.iter().map(|rank| rank.host).collect(),
        };
        reasons.insert(NOT_HELPFUL.into(), self.ranking.len().saturating_sub(hosts.len()));
        for host in hosts {
            match self.victims_on(host, pod, spec, store) {
                Ok(candidate) => candidates.push(candidate),
                Err(own) => own.into_iter().for_each(|reason| *reasons.entry(reason).or_default() += 1),
            }
            if candidates.len() >= ENOUGH_CANDIDATES && candidates.iter().any(|it| it.broken_budgets() == 0) {
                break;
            }
        }
        candidates.into_iter().min_by_key(Candidate::harm).ok_or(reasons)
    }

    /// Takes every pod of lower priority off a node, and puts back as many as there is room for (upstream: `SelectVictimsOnNode`).
    fn victims_on(
        &mut self,
        host: usize,
        pod: &Arc<Object>,
        spec: &Arc<PodSpec>,
        store: &Store,
    ) -> Result<Candidate, Vec<Reason>> {
        let is_helpful =
            self.check(host, pod, spec, store).is_err_and(|it| it.yields_to_preemption(spec, &self.all[host]));
        let Some(node) = self.all[host].node.as_ref().filter(|_| is_helpful).map(|it| it.meta.name.clone()) else {
            return Err(vec![NOT_HELPFUL.into()]);
        };
        let is_lower = |it: &&Arc<Object>| priority(it) < spec.priority() && self.has_pod(it.id);
        let mut lower: Vec<Arc<Object>> = store.pods_on(&node).map(|it| it.0).filter(is_lower).cloned().collect();
        if lower.is_empty() {
            return Err(vec![NO_VICTIMS.into()]);
        }
        lower.sort_by_key(|it| importance(it));
        lower.iter().for_each(|it| _ = self.remove_pod(it.id));
        if let Err(refusal) = self.check(host, pod, spec, store) {
            let reasons = refusal.reasons(spec, &self.all[host]).into_iter().map(|it| it.0).collect();
            lower.iter().for_each(|it| self.add_pod(it));
            return Err(reasons);
        }
        let mut victims = with_budgets(lower, store);
        victims.sort_by_key(|it| !it.breaks_budget);
        victims.retain(|victim| {
            self.add_pod(&victim.pod);
            self.check(host, pod, spec, store).is_err() && self.remove_pod(victim.pod.id)
        });
        victims.iter().for_each(|it| self.add_pod(&it.pod));
        Ok(Candidate { node, victims })
    }

    pub fn check(&mut self, host: usize, pod: &Arc<Object>, spec: &Arc<PodSpec>, store: &Store) -> Result<(), Refusal> {
        let topology = self.topology_for(pod, spec).map(|index| &self.topologies[index]);
        Filters::new(pod, spec, store, self, topology).map_err(|_| Refusal::VolumeElsewhere)?.check(&self.all[host])
    }
}

/// Says of each pod whether deleting it, and those before it, takes more than a budget allows.
fn with_budgets(pods: Vec<Arc<Object>>, store: &Store) -> Vec<Victim> {
    let mut left: BTreeMap<Id, i64> = BTreeMap::new();
    let victim = |pod: Arc<Object>| {
        let mut breaks_budget = false;
        for object in store.all(Kind::PodDisruptionBudget).filter(|it| it.selects(&pod)) {
            if let Some(budget) = object.budget().filter(|it| !it.status.disrupted_pods.contains_key(pod.name())) {
                let left = left.entry(object.id).or_insert(budget.status.disruptions_allowed);
                *left -= 1;
                breaks_budget |= *left < 0;
            }
        }
        Victim { pod, breaks_budget }
    };
    pods.into_iter().map(victim).collect()
}

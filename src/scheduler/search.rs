//! Finding a pod's node without looking at every node.

use std::{collections::BTreeSet, ops::Bound, sync::Arc};

use super::{
    failure::Failure,
    filters::Filters,
    node_cache::{NodeCache, Rank},
    topology::{Topology, has_rules},
};
use crate::{
    api::{Id, Object, PodSpec, Text},
    apiserver::Store,
    environment::{Environment, NodePin, Placement},
};

/// The node that a pod goes to, and why that one.
pub struct Pick {
    pub node: Id,
    pub name: Text,
    pub choice: &'static str,
    pub tie: bool,
}

/// How far down the ranking the nodes are known to fail the [local filters](Filters::check_local) for pods like the last.
#[derive(Clone)]
pub struct Progress {
    spec: Arc<PodSpec>,
    /// Every node up to this one fails them, except those in `changed`.
    through: Rank,
    changed: BTreeSet<Rank>,
}

impl Progress {
    pub fn rerank(&mut self, old: Option<Rank>, new: Option<Rank>) {
        if let Some(old) = old {
            self.changed.remove(&old);
        }
        self.changed.extend(new.filter(|&new| new <= self.through));
    }

    fn applies_to(&self, spec: &PodSpec) -> bool {
        let same = |field| self.spec.json()[field] == spec.json()[field];
        self.spec.digest() == spec.digest()
            || self.spec.requests == spec.requests
                && ["nodeSelector", "affinity", "tolerations"].into_iter().all(same)
                && self.spec.host_ports().next().is_none()
                && self.spec.inline_disks().next().is_none()
    }
}

impl NodeCache {
    /// The node for a pod. `draw` gives one of `0..n`.
    pub fn search(
        &mut self,
        pod: &Arc<Object>,
        spec: &Arc<PodSpec>,
        store: &Store,
        environment: &Environment,
        draw: impl FnOnce(usize) -> usize,
    ) -> Result<Pick, Failure> {
        if let Some((_, failure)) = self.last_failure.as_ref().filter(|(failed, _)| are_alike(failed, pod)) {
            return Err(failure.clone());
        }
        let topology = self.topology_for(pod, spec);
        let mut progress = self.progress.take();
        let found = match Filters::new(pod, spec, store, self, topology.map(|index| &self.topologies[index])) {
            Ok(filters) => {
                let pinned = pin_for(pod, spec, &environment.pins).and_then(|name| self.named(name, &filters));
                match (spec.only_node(), pinned, self.placement) {
                    (Some(name), ..) => self.named(name, &filters),
                    (_, Some(pick), _) => Some(Pick { choice: "the scenario's [[place]] sends it there", ..pick }),
                    (.., Placement::Random) => self.at_random(draw(self.all.len()), &filters),
                    (.., Placement::Spread) if environment.unlucky && self.shares_a_claim(pod, spec) => self
                        .away_from_claim_users(pod, spec, &filters)
                        .or_else(|| self.best(spec, &filters, &mut progress)),
                    _ => self.best(spec, &filters, &mut progress),
                }
                .ok_or_else(|| Failure::of_nodes(self, spec, &filters))
            }
            Err(reason) => Err(Failure::of_pod(self.ranking.len(), reason)),
        };
        self.progress = progress;
        found.inspect_err(|failure| self.last_failure = Some((pod.clone(), failure.clone())))
    }

    /// The node on which a pod has preempted others, if it fits there now. The real scheduler tries that one first.
    pub fn nominated(&mut self, pod: &Arc<Object>, spec: &Arc<PodSpec>, store: &Store, node: &str) -> Option<Pick> {
        let host = *self.by_name.get(node)?;
        self.check(host, pod, spec, store).ok()?;
        self.pick(host, "that is where it preempted other pods", false)
    }

    /// Which of the topologies is this pod's, if any rule ties it to other pods.
    pub fn topology_for(&mut self, pod: &Arc<Object>, spec: &Arc<PodSpec>) -> Option<usize> {
        const KEPT: usize = 8;
        if self.pods_with_anti_affinity == 0 && !has_rules(spec) {
            return None;
        }
        self.topologies.iter().position(|topology| topology.applies_to(pod)).or_else(|| {
            let others = self.pods_by_label().concerning(pod, spec);
            let topology = Topology::new(pod, spec, self, others);
            self.topologies.truncate(KEPT - 1);
            self.topologies.insert(0, topology);
            Some(0)
        })
    }

    fn named(&self, name: &str, filters: &Filters) -> Option<Pick> {
        let host = *self.by_name.get(name)?;
        filters.check(&self.all[host]).ok().and_then(|()| self.pick(host, "", false))
    }

    fn shares_a_claim(&self, pod: &Object, spec: &PodSpec) -> bool {
        spec.claims().any(|name| self.claims.get(&(pod.meta.namespace.clone(), name.into())) > Some(&0))
    }

    /// The first in the ranking that passes every filter, and has no other user of the pod's claims.
    fn away_from_claim_users(&self, pod: &Object, spec: &PodSpec, filters: &Filters) -> Option<Pick> {
        let shares_a_claim = |other: &Arc<Object>| {
            let mut claims = other.pod_spec().into_iter().flat_map(|it| it.claims());
            other.meta.namespace == pod.meta.namespace && claims.any(|name| spec.claims().any(|own| own == name))
        };
        let is_free = |host: &usize| {
            filters.check(&self.all[*host]).is_ok()
                && !self.all[*host].pods_with_ports_or_volumes.values().any(shares_a_claim)
        };
        self.pick(
            self.ranking.iter().map(|rank| rank.host).find(is_free)?,
            "the scheduler does not prefer the node that has its volume",
            true,
        )
    }

    fn at_random(&self, start: usize, filters: &Filters) -> Option<Pick> {
        let host = (start..self.all.len()).chain(0..start).find(|&host| filters.check(&self.all[host]).is_ok())?;
        self.pick(host, "the node was picked at random", true)
    }

    /// The first in the ranking that passes every filter.
    fn best(&self, spec: &Arc<PodSpec>, filters: &Filters, progress: &mut Option<Progress>) -> Option<Pick> {
        let fits_locally = |rank: &Rank| filters.check_local(&self.all[rank.host]).is_ok();
        let (mut through, mut changed) = match progress.take().filter(|it| it.applies_to(spec)) {
            Some(progress) => (Bound::Excluded(progress.through), progress.changed),
            None => (Bound::Unbounded, BTreeSet::new()),
        };
        while changed.first().is_some_and(|rank| !fits_locally(rank)) {
            changed.pop_first();
        }
        let mut rest = self.ranking.range((through, Bound::Unbounded)).peekable();
        while let Some(&full) = rest.next_if(|rank| !fits_locally(rank)) {
            through = Bound::Excluded(full);
        }
        let best = changed.iter().chain(rest).find(|rank| filters.check(&self.all[rank.host]).is_ok()).copied();
        if let Bound::Excluded(through) = through {
            *progress = Some(Progress { spec: spec.clone(), through, changed });
        }
        let best = best?;
        let runner_up = self.ranking.range(best..).nth(1);
        let tie = runner_up.is_some_and(|next| next.load == best.load && filters.check(&self.all[next.host]).is_ok());
        let choice = match self.placement {
            Placement::Pack => "that is the most loaded node that fits",
            _ => "that is the least loaded node that fits",
        };
        self.pick(best.host, choice, tie)
    }

    fn pick(&self, host: usize, choice: &'static str, tie: bool) -> Option<Pick> {
        let node = self.all[host].node.as_ref()?;
        let (choice, tie) = if self.ranking.len() > 1 { (choice, tie) } else { ("", false) };
        Some(Pick { node: node.id, name: node.meta.name.clone(), choice, tie })
    }
}

fn pin_for<'a>(pod: &Object, spec: &PodSpec, pins: &'a [NodePin]) -> Option<&'a Text> {
    let image = spec.containers.first().map_or("", |container| &container.image);
    pins.iter().rfind(|pin| pin.pods.matches(pod.name()) && pin.image.matches(image)).map(|pin| &pin.node)
}

/// Whether no filter can tell two pods apart.
pub fn are_alike(a: &Object, b: &Object) -> bool {
    a.pod_spec() == b.pod_spec() && a.meta.labels == b.meta.labels && a.meta.namespace == b.meta.namespace
}

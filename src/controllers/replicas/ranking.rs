//! The order of [`victims`], kept up to date for big sets, so that losing a few pods at a time is not quadratic.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::victims::{self, Rank};
use crate::{
    api::{Id, Object, Text, Time},
    engine::{Change, View},
};

/// Up to this many pods, looking at them all is cheaper.
const SMALL: i64 = 32;

#[derive(Clone, Default)]
pub struct Rankings {
    /// By the controller of the sets, or by the set itself if it has none.
    families: FxHashMap<Id, Vec<Ranking>>,
}

fn family(set: &Object) -> Id {
    set.meta.controller_id().unwrap_or(set.id)
}

impl Rankings {
    pub fn observe(&mut self, change: &Change, view: &View) {
        if self.families.is_empty() {
            return;
        }
        let versions = || change.before.into_iter().chain([change.object]);
        if change.object.pod().is_none() {
            if change.alters(|set| set.meta.controller_id()) {
                versions().for_each(|set| drop(self.families.remove(&family(set))));
            }
            return;
        }
        for set in versions().filter_map(|pod| view.controller_of(pod)) {
            if let Some(rankings) = self.families.get_mut(&family(set)) {
                rankings.iter_mut().for_each(|ranking| drop(ranking.changed.insert(change.object.id)));
                rankings.retain(|ranking| ranking.changed.len() <= 2 * ranking.pods.len());
            }
        }
    }

    /// The same as [`victims::first`] over the set's active pods.
    pub fn first(&mut self, set: &Object, count: usize, view: &View, now: Time) -> Vec<Rank> {
        let known =
            self.families.get(&family(set)).and_then(|rankings| rankings.iter().position(|it| it.set == set.id));
        let relatives = set.meta.controller_id().into_iter().flat_map(|owner| view.dependents(owner));
        if known.is_none()
            && relatives.map(|it| view.tally(it.id).active).sum::<i64>().max(view.tally(set.id).active) <= SMALL
        {
            return victims::first(victims::active(set.id, view), set, count, view, now);
        }
        let rankings = self.families.entry(family(set)).or_default();
        let place = known.unwrap_or_else(|| {
            let changed =
                victims::relatives(set, view).chain(victims::active(set.id, view)).map(|pod| pod.id).collect();
            rankings.push(Ranking { set: set.id, changed, ..Ranking::default() });
            rankings.len() - 1
        });
        rankings[place].refresh(set, view, now);
        rankings[place].first(count)
    }
}

/// One set's pods by node. A change in a node's crowd moves all its pods alike, so only its best is in `heads`.
#[derive(Clone, Default)]
struct Ranking {
    set: Id,
    /// Every active pod of the family: its node, and for the set's own a rank with a crowd of 0.
    pods: FxHashMap<Id, (Text, Option<Rank>)>,
    nodes: FxHashMap<Text, Node>,
    heads: BTreeSet<Rank>,
    /// When ranks expire by age.
    ageing: BinaryHeap<Reverse<(Time, Id)>>,
    changed: FxHashSet<Id>,
}

#[derive(Clone, Default)]
struct Node {
    crowd: i64,
    ranks: BTreeSet<Rank>,
}

impl Node {
    fn ranks(&self) -> impl Iterator<Item = Rank> {
        self.ranks.iter().copied().map(|mut rank| {
            rank.crowd = Reverse(self.crowd);
            rank
        })
    }
}

impl Ranking {
    fn refresh(&mut self, set: &Object, view: &View, now: Time) {
        while let Some(&Reverse((_, pod))) = self.ageing.peek().filter(|next| next.0.0 <= now) {
            self.ageing.pop();
            self.changed.insert(pod);
        }
        let weight = i64::from(set.meta.controller_id().is_some());
        for id in std::mem::take(&mut self.changed) {
            if let Some((node, rank)) = self.pods.remove(&id) {
                self.edit(&node, -weight, |ranks| drop(rank.map(|rank| ranks.remove(&rank))));
            }
            let related = |pod: &Object| {
                view.controller_of(pod).is_some_and(|it| it.class() == set.class() && family(it) == family(set))
            };
            let Some(pod) = view.get(id).filter(|pod| pod.is_active_pod() && related(pod)) else { continue };
            let own = Rank::of(pod, 0, now).filter(|_| pod.meta.controller_id() == Some(set.id));
            let (node, rank) = (Text::from(victims::node_of(pod)), own.map(|(rank, _)| rank));
            self.ageing.extend(own.map(|(_, expiry)| Reverse((expiry, id))));
            self.edit(&node, weight, |ranks| ranks.extend(rank));
            self.pods.insert(id, (node, rank));
        }
    }

    fn edit(&mut self, name: &Text, crowd: i64, edit: impl FnOnce(&mut BTreeSet<Rank>)) {
        let node = self.nodes.entry(name.clone()).or_default();
        node.ranks().take(1).for_each(|head| drop(self.heads.remove(&head)));
        node.crowd += crowd;
        edit(&mut node.ranks);
        self.heads.extend(node.ranks().take(1));
    }

    /// The node with the n-th best head can give at most `count − n` of the first `count`.
    fn first(&self, count: usize) -> Vec<Rank> {
        let nodes = self.heads.iter().take(count).filter_map(|head| self.nodes.get(&self.pods.get(&head.pod)?.0));
        victims::lowest(nodes.enumerate().flat_map(|(place, node)| node.ranks().take(count - place)).collect(), count)
    }
}

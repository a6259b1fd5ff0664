//! The order of [`victims`], kept up to date for big sets, so that deleting a few pods at a time is not quadratic.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
};

use rustc_hash::FxHashMap;

use super::victims::{self, Rank};
use crate::{
    api::{Id, Object, Text, Time},
    apiserver::{IdMap, IdSet, Store},
    runtime::Change,
};

/// With at most this many pods for each one to delete, ranking them all again is cheaper than an index.
const FEW: i64 = 12;

#[derive(Clone, Default)]
pub struct Rankings {
    /// By the controller of the sets, or by the set itself if it has none.
    families: FxHashMap<Id, Vec<Ranking>>,
}

fn family(set: &Object) -> Id {
    set.meta.controller_id().unwrap_or(set.id)
}

impl Rankings {
    pub fn observe(&mut self, change: &Change, store: &Store) {
        if self.families.is_empty() {
            return;
        }
        let versions = || change.before.into_iter().chain([change.object]);
        if change.object.pod().is_none() {
            if change.alters(|set| set.meta.controller_id()) {
                for set in versions() {
                    self.families.remove(&family(set));
                }
            }
            return;
        }
        for set in versions().filter_map(|pod| store.controller_of(pod)) {
            if let Some(rankings) = self.families.get_mut(&family(set)) {
                for ranking in rankings.iter_mut() {
                    ranking.changed.insert(change.object.id);
                }
                rankings.retain(|ranking| ranking.changed.len() <= 2 * ranking.pods.len());
            }
        }
    }

    /// The same as [`victims::first`] over the set's active pods.
    pub fn first(&mut self, set: &Object, count: usize, store: &Store, now: Time) -> Vec<Rank> {
        let known =
            self.families.get(&family(set)).and_then(|rankings| rankings.iter().position(|it| it.set == set.id));
        let relatives = set.meta.controller_id().into_iter().flat_map(|owner| store.dependents(owner));
        let pods = relatives.map(|it| store.tally(it.id).active).sum::<i64>().max(store.tally(set.id).active);
        if known.is_none() && pods <= FEW * count as i64 {
            return victims::first(victims::active(set.id, store), set, count, store, now);
        }
        let rankings = self.families.entry(family(set)).or_default();
        let place = known.unwrap_or_else(|| {
            let changed =
                victims::relatives(set, store).chain(victims::active(set.id, store)).map(|pod| pod.id).collect();
            rankings.push(Ranking { set: set.id, changed, ..Ranking::default() });
            rankings.len() - 1
        });
        rankings[place].refresh(set, store, now);
        rankings[place].first(count)
    }
}

/// One set's pods by node. When a node's pod count changes, all its pods move alike, so `heads` has only its first.
#[derive(Clone, Default)]
struct Ranking {
    set: Id,
    /// Every active pod of the set and its siblings, with the index of its node. The set's own pods also have a rank,
    /// in which `colocated` is left at 0.
    pods: IdMap<(usize, Option<Rank>)>,
    nodes: Vec<Node>,
    places: FxHashMap<Text, usize>,
    /// The first pod to delete on each node, with the index of that node.
    heads: BTreeSet<(Rank, usize)>,
    /// When ranks expire by age.
    ageing: BTreeMap<Time, IdSet>,
    changed: IdSet,
}

#[derive(Clone, Default)]
struct Node {
    colocated: i64,
    ranks: BTreeSet<Rank>,
    /// Its entry in `heads`.
    head: Option<Rank>,
}

impl Node {
    fn ranks(&self) -> impl Iterator<Item = Rank> {
        self.ranks.iter().copied().map(|mut rank| {
            rank.colocated = Reverse(self.colocated);
            rank
        })
    }
}

impl Ranking {
    fn refresh(&mut self, set: &Object, store: &Store, now: Time) {
        while let Some(aged) = self.ageing.first_entry().filter(|next| *next.key() <= now) {
            for pod in aged.remove().iter() {
                self.changed.insert(pod);
            }
        }
        let weight = i64::from(set.meta.controller_id().is_some());
        let related = |pod: &Object| {
            store
                .controller_of(pod)
                .is_some_and(|it| it.built_in_kind() == set.built_in_kind() && family(it) == family(set))
        };
        let mut changed_nodes = Vec::new();
        for id in std::mem::take(&mut self.changed).iter() {
            if let Some((place, rank)) = self.pods.remove(id) {
                self.nodes[place].colocated -= weight;
                if let Some(rank) = rank {
                    self.nodes[place].ranks.remove(&rank);
                }
                changed_nodes.push(place);
            }
            let Some(pod) = store.get(id).filter(|pod| pod.is_active_pod() && related(pod)) else { continue };
            let own = (pod.meta.controller_id() == Some(set.id)).then(|| Rank::of(pod, 0, now)).flatten();
            let place = self.place_of(victims::node_of(pod));
            self.nodes[place].colocated += weight;
            if let Some((rank, expiry)) = own {
                self.nodes[place].ranks.insert(rank);
                self.ageing.entry(expiry).or_default().insert(id);
            }
            self.pods.insert(id, (place, own.map(|(rank, _)| rank)));
            changed_nodes.push(place);
        }
        for place in changed_nodes {
            self.update_head(place);
        }
    }

    fn place_of(&mut self, node: &str) -> usize {
        self.places.get(node).copied().unwrap_or_else(|| {
            self.places.insert(node.into(), self.nodes.len());
            self.nodes.push(Node::default());
            self.nodes.len() - 1
        })
    }

    fn update_head(&mut self, place: usize) {
        let node = &mut self.nodes[place];
        let head = node.ranks().next();
        if node.head != head {
            if let Some(former) = std::mem::replace(&mut node.head, head) {
                self.heads.remove(&(former, place));
            }
            self.heads.extend(head.map(|head| (head, place)));
        }
    }

    /// Merges the lists of the `count` nodes with the best heads: no other can hold one of the first `count`.
    fn first(&self, count: usize) -> Vec<Rank> {
        let mut lists: Vec<_> = self.heads.iter().take(count).map(|&(_, place)| self.nodes[place].ranks()).collect();
        let mut next_of = |list: usize| lists.get_mut(list)?.next().map(|rank| Reverse((rank, list)));
        let mut fronts: BinaryHeap<_> = (0..count).map_while(&mut next_of).collect();
        let merged = std::iter::from_fn(|| {
            let Reverse((rank, list)) = fronts.pop()?;
            fronts.extend(next_of(list));
            Some(rank)
        });
        merged.take(count).collect()
    }
}

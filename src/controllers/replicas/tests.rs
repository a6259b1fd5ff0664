//! The ranking that is kept up to date must choose the victims that a look at every pod would, whatever came before.

use std::{sync::Arc, time::Duration};

use proptest::{prelude::*, test_runner::RngSeed};

use super::{ranking::Rankings, victims};
use crate::api::{ContainerState, ContainerStatus};
use crate::{
    api::{
        Body, Id, Kind, List, Meta, Object, OwnerRef, Phase, Pod, Text, Time, Uid, annotation::DELETION_COST, fnv, text,
    },
    apiserver::Store,
    runtime::Change,
};

#[derive(Clone, Debug)]
enum Move {
    Create {
        set: usize,
        node: u8,
    },
    Edit(usize, Edit),
    Delete {
        pod: usize,
        gone: bool,
    },
    /// Gives a set to the Deployment, or takes it away.
    Adopt {
        set: usize,
        owned: bool,
    },
    Wait(u64),
    Choose {
        set: usize,
        count: usize,
    },
}

#[derive(Clone, Debug)]
enum Edit {
    Bind(u8),
    Report {
        phase: Phase,
        ready: bool,
        restarts: u32,
    },
    Cost(i8),
    /// To one of the sets, or to none.
    Move(usize),
}

const SETS: usize = 3;

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let create = || (0..SETS, 0..5_u8).prop_map(|(set, node)| Move::Create { set, node });
    let phase = prop_oneof![1 => Just(Phase::Pending), 6 => Just(Phase::Running), 1 => Just(Phase::Failed)];
    let edit = prop_oneof![
        2 => (1..5_u8).prop_map(Edit::Bind),
        6 => (phase, any::<bool>(), 0..2_u32).prop_map(|(phase, ready, restarts)| Edit::Report { phase, ready, restarts }),
        1 => (-1..2_i8).prop_map(Edit::Cost),
        1 => (0..=SETS).prop_map(Edit::Move),
    ];
    let one = prop_oneof![
        8 => create(),
        20 => (any::<usize>(), edit).prop_map(|(pod, edit)| Move::Edit(pod, edit)),
        4 => (any::<usize>(), any::<bool>()).prop_map(|(pod, gone)| Move::Delete { pod, gone }),
        1 => (0..SETS, any::<bool>()).prop_map(|(set, owned)| Move::Adopt { set, owned }),
        4 => (1..20_000_u64).prop_map(Move::Wait),
        8 => (0..SETS, prop_oneof![1..4_usize, 4..30_usize]).prop_map(|(set, count)| Move::Choose { set, count }),
    ];
    // Enough pods from the start that a small count takes the fast path, which then serves every count.
    (prop::collection::vec(create(), 60..120), prop::collection::vec(one, 1..150))
        .prop_map(|(first, then)| [first, then].concat())
}

fn node(number: u8) -> Text {
    if number == 0 { Text::default() } else { text!("node-{number}") }
}

/// The first object is a Deployment, the next are its sets, and the rest are pods.
#[derive(Default)]
struct World {
    store: Store,
    made: u32,
    now: Time,
    rankings: Rankings,
}

impl World {
    fn new() -> Self {
        let mut world = Self { now: Time::START, ..Self::default() };
        world.add(None, Body::Deployment(Default::default()));
        (0..SETS).for_each(|_| world.add(Some(Id(0)), Body::ReplicaSet(Default::default())));
        world
    }

    fn owner_references(&self, owner: Option<Id>) -> List<OwnerRef> {
        owner.and_then(|id| self.store.get(id)).map(|it| it.as_controller()).into_iter().collect()
    }

    fn pod(&self, number: usize) -> Option<Object> {
        self.store.all(Kind::Pod).nth(number % self.store.count(Kind::Pod).max(1)).map(|pod| Object::clone(pod))
    }

    fn add(&mut self, owner: Option<Id>, body: Body) {
        let (name, uid) = (text!("{}", self.made), Uid(fnv(&self.made.to_le_bytes()), 1));
        let meta = Meta {
            name,
            uid,
            owner_references: self.owner_references(owner),
            created: self.now.stored(),
            ..Meta::default()
        };
        self.write(Object { id: Id(self.made), meta, body }, false);
        self.made += 1;
    }

    fn write(&mut self, object: Object, removed: bool) {
        let object = Arc::new(object);
        let before = self.store.put(object.id, (!removed).then_some(&object));
        self.rankings.observe(&Change { before: before.as_deref(), object: &object, removed }, &self.store);
    }

    fn play(&mut self, step: Move) -> Option<()> {
        let (now, set_id) = (self.now, |set: usize| (set < SETS).then_some(Id(set as u32 + 1)));
        match step {
            Move::Create { set, node: number } => {
                self.add(set_id(set), Body::Pod(Pod { node: node(number), ..Pod::new(Arc::default()) }));
            }
            Move::Edit(pod, edit) => {
                let mut object = self.pod(pod)?;
                match edit {
                    Edit::Bind(number) => object.edit_pod(|pod| pod.node = node(number)),
                    Edit::Report { phase, ready, restarts } => object.edit_pod(|pod| {
                        let running =
                            ContainerStatus::new(&"web".into(), ContainerState::Running { since: now }, ready);
                        (pod.status.phase, pod.status.containers) =
                            (phase, vec![ContainerStatus { restart_count: restarts, ..running }].into());
                        pod.status.set_ready(ready, now);
                    }),
                    Edit::Cost(cost) => object.meta.annotations.set(DELETION_COST, cost.to_string()),
                    Edit::Move(set) => object.meta.owner_references = self.owner_references(set_id(set)),
                }
                self.write(object, false);
            }
            Move::Delete { pod, gone } => {
                let mut object = self.pod(pod)?;
                object.meta.deletion_timestamp = Some(now);
                self.write(object, gone);
            }
            Move::Adopt { set, owned } => {
                let mut object = Object::clone(self.store.get(set_id(set)?)?);
                object.meta.owner_references = self.owner_references(owned.then_some(Id(0)));
                self.write(object, false);
            }
            Move::Wait(millis) => self.now = now + Duration::from_millis(millis),
            Move::Choose { set, count } => {
                let (store, set) = (&self.store, self.store.get(set_id(set)?)?);
                let plain = victims::first(victims::active(set.id, store), set, count, store, now);
                assert_eq!(self.rankings.first(set, count, store, now), plain);
            }
        }
        Some(())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_kept_ranking_agrees_with_a_fresh_one(moves in moves()) {
        let mut world = World::new();
        for step in moves {
            world.play(step);
        }
    }
}

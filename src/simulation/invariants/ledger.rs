//! The invariants about one object at a time: who controls it, its revision, its surplus, and who fights over it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Verdicts;
use crate::scenario::invariant::Invariant::*;
use crate::{
    api::{Body, Id, Kind, Object, annotation::REVISION},
    apiserver::{Actor, Entry, Store, WriteKind},
    scenario::file::FaultKind,
    simulation::Simulation,
};

/// How often an object may pass between two writers, with no step or fault between, before that is a fight.
const MOST_HANDOVERS: u32 = 40;

type Writer = (Actor, Option<Id>);

#[derive(Clone)]
pub struct Ledger {
    notes: Vec<Note>,
    /// For each object, the controller that last changed it, and how often that has been another one.
    handovers: FxHashMap<Id, (Writer, u32)>,
}

#[derive(Clone, Copy, Default)]
struct Note {
    controller: Option<Id>,
    revision: i64,
    /// The highest revision of the sets that a Deployment has lost.
    highest_lost: i64,
    /// The most pods that a set has been asked for, or the maximum once it has got a pod from elsewhere.
    most_wanted: i64,
}

fn revision(object: &Object) -> i64 {
    match &object.body {
        Body::Deployment(_) | Body::ReplicaSet(_) => object.meta.annotations.number(REVISION).unwrap_or(0),
        Body::DeploymentConfig(config) => config.status.latest_version,
        _ => 0,
    }
}

impl Ledger {
    pub fn new(store: &Store) -> Self {
        let mut ledger = Self { notes: Vec::new(), handovers: FxHashMap::default() };
        for object in store.everything() {
            let most_wanted = object.replicas().unwrap_or(0);
            *ledger.note(object.id) = Note {
                controller: object.meta.controller_id(),
                revision: revision(object),
                highest_lost: 0,
                most_wanted,
            };
        }
        ledger
    }

    fn note(&mut self, id: Id) -> &mut Note {
        if self.notes.len() <= id.index() {
            self.notes.resize(id.index() + 1, Note::default());
        }
        &mut self.notes[id.index()]
    }

    pub fn forgive_handovers(&mut self) {
        self.handovers.clear();
    }

    pub fn read(&mut self, simulation: &Simulation, entry: &Entry, object: &Object, verdicts: &mut Verdicts) {
        if object.built_in_kind() == Kind::ReplicaSet
            && matches!(entry.kind, WriteKind::Deleted { .. } | WriteKind::Removed | WriteKind::Released)
            && let Some(owner) = self.note(object.id).controller
        {
            let highest = &mut self.note(owner).highest_lost;
            *highest = revision(object).max(*highest);
        }
        if matches!(
            entry.kind,
            WriteKind::Created
                | WriteKind::Adopted
                | WriteKind::Released
                | WriteKind::Retemplated
                | WriteKind::Scaled
                | WriteKind::Respecified
        ) {
            self.judge_controller(simulation, entry, object, verdicts);
        }
        match (object.built_in_kind(), entry.kind) {
            (Kind::Pod, WriteKind::Created | WriteKind::Adopted) => {
                _ = self.judge_surplus(simulation, entry, object, verdicts)
            }
            (Kind::Pod, _) | (Kind::ReplicaSet, WriteKind::Status) => {}
            _ => self.judge_revision(simulation, entry, object, verdicts),
        }
        if matches!(
            entry.kind,
            WriteKind::Scaled
                | WriteKind::Retemplated
                | WriteKind::Respecified
                | WriteKind::Adopted
                | WriteKind::Released
                | WriteKind::Relabelled
        ) {
            self.judge_fight(simulation, entry, object, verdicts);
        }
    }

    /// Only its controller may give an object up, unless that is gone or being deleted. A command may do anything.
    fn judge_controller(&mut self, simulation: &Simulation, entry: &Entry, object: &Object, verdicts: &mut Verdicts) {
        let (note, now) = (self.note(object.id), object.meta.controller_id());
        note.most_wanted = note.most_wanted.max(entry.replicas.1.into());
        let before = std::mem::replace(&mut note.controller, now);
        if before == now || !matches!(entry.actor, Actor::Controller(_)) {
            return;
        }
        verdicts.reach_if(Adoption, entry.kind == WriteKind::Adopted);
        let loser = before.filter(|_| before != entry.author).and_then(|id| simulation.cluster.store().get(id));
        let seen = |loser: &Arc<Object>| {
            let taker = describe(simulation, (entry.actor, entry.author));
            format!("{taker} took {} from {}, which still exists", object.short_path(), loser.short_path())
        };
        verdicts.judge(OneController, loser.filter(|it| !it.meta.is_deleting()).map(seen));
    }

    /// It holds for a set that has made all its pods itself, as long as its controller has not lost count.
    fn judge_surplus(
        &mut self,
        simulation: &Simulation,
        entry: &Entry,
        pod: &Object,
        verdicts: &mut Verdicts,
    ) -> Option<()> {
        let store = simulation.cluster.store();
        let set = store.controller_of(pod).filter(|it| it.replica_set().is_some())?;
        let most = &mut self.note(set.id).most_wanted;
        if entry.kind == WriteKind::Adopted || entry.author != Some(set.id) {
            *most = i64::MAX;
            return None;
        }
        let has = store.tally(set.id).active;
        let is_broken = has > *most && !simulation.may_have_lost_count(simulation.cluster.actor_name(entry.actor));
        let seen = || format!("{} has {has} pods, and was never asked for more than {most}", set.short_path());
        verdicts.judge(NoSurplus, is_broken.then(seen));
        Some(())
    }

    /// A Deployment's number is worked out from the sets in the controller's cache. So it holds while no set with
    /// the former number has gone, and sets cannot have fallen behind Deployments in that cache.
    fn judge_revision(&mut self, simulation: &Simulation, entry: &Entry, object: &Object, verdicts: &mut Verdicts) {
        let (cluster, now) = (&simulation.cluster, revision(object));
        let before = std::mem::replace(&mut self.note(object.id).revision, now);
        if entry.why.notable && object.built_in_kind() == Kind::Deployment {
            let reason = object.conditions().map(|it| it.reason("Progressing"));
            verdicts.reach_if(DeadlineExceeded, reason == Some("ProgressDeadlineExceeded"));
        }
        if before == now || !matches!(entry.actor, Actor::Controller(_)) {
            return;
        }
        let has_lost_it = self.note(object.id).highest_lost >= before;
        let is_excused = || {
            let mut faults = simulation.suffered(cluster.actor_name(entry.actor));
            object.built_in_kind() == Kind::Deployment
                && (has_lost_it
                    || cluster.store().controlled(object.id, Kind::ReplicaSet).all(|set| revision(set) < before)
                    || faults.any(|fault| matches!(fault.kind, FaultKind::Reorder | FaultKind::MissedEvents)))
        };
        let seen = || format!("{} went from revision {before} to {now}", object.short_path());
        verdicts.judge(RevisionsRise, (now < before && !is_excused()).then(seen));
    }

    /// Two writers are two controllers, or one that works for two objects, as for two autoscalers.
    fn judge_fight(&mut self, simulation: &Simulation, entry: &Entry, object: &Object, verdicts: &mut Verdicts) {
        let writer @ (Actor::Controller(_), _) = (entry.actor, entry.author) else { return };
        let (last, count) = self.handovers.entry(object.id).or_insert((writer, 0));
        let other = std::mem::replace(last, writer);
        *count += u32::from(other != writer && !simulation.is_under_fault());
        let seen = || {
            let (one, another) = (describe(simulation, other), describe(simulation, writer));
            format!("{one} and {another} have taken {MOST_HANDOVERS} turns at changing {}", object.short_path())
        };
        verdicts.judge(NoFight, (other != writer && *count == MOST_HANDOVERS).then(seen));
    }
}

fn describe(simulation: &Simulation, (actor, author): Writer) -> String {
    let name = simulation.cluster.actor_name(actor);
    let author = author.and_then(|id| simulation.cluster.server().known(id));
    author.map_or(name.into(), |author| format!("{name} (for {})", author.short_path()))
}

//! Keeping to the real scheduler's verdicts where a dump lacks the nodes or the pods that explain them.

use rustc_hash::FxHashMap;

use super::failure::Failure;
use crate::{
    api::{Id, Kind, Object, Pod, Unfit},
    apiserver::Store,
};

/// By the set whose pod was refused. `None` if the simulated scheduler reaches the same verdict, or it no longer holds.
#[derive(Clone, Default)]
pub struct Verdicts(FxHashMap<Id, Option<Verdict>>);

#[derive(Clone)]
struct Verdict {
    failure: Failure,
    workload: Id,
    /// How many of the workload's pods there is room for. Without it, there is none for this set's.
    seats: Option<usize>,
}

impl Verdicts {
    /// Why a pod may not be bound, although it `fits` as far as we know the cluster.
    pub fn refusal(&mut self, object: &Object, pod: &Pod, fits: bool, store: &Store) -> Option<Failure> {
        let given = pod.status.given.as_ref().and(pod.status.unschedulable.as_ref());
        // A pod that is nominated for a node only waits for its victims to stop.
        let given = given.filter(|_| pod.status.nominated_node.is_none());
        if self.0.is_empty() && given.is_none() {
            return None;
        }
        let set = store.controller_of(object).map_or(object, |it| it);
        let workload = store.controller_of(set).map_or(set.id, |it| it.id);
        if let Some(error) = given {
            self.0.entry(set.id).or_insert_with(|| {
                let is_larger = |other: &Pod| {
                    pod.spec.requests.0.iter().any(|(name, it)| it.milli > other.spec.requests.of(name).milli)
                };
                let outgrows = error.causes.contains(&Unfit::Insufficient) && seated(workload, store).all(is_larger);
                let seats = (error.causes.iter().any(|it| it.is_crowding()) && !outgrows)
                    .then(|| seated(workload, store).count());
                fits.then(|| Verdict {
                    failure: Failure { reasons: error.summary.clone(), error: error.clone(), may_preempt: false },
                    workload,
                    seats,
                })
            });
        }
        let holds = |&(&id, verdict): &(&Id, &Verdict)| match verdict.seats {
            Some(seats) => {
                verdict.workload == workload && seated(workload, store).nth(seats.saturating_sub(1)).is_some()
                    || seats == 0 && id == set.id
            }
            None => id == set.id,
        };
        let family =
            store.dependents(workload).filter(|it| it.replica_set().is_some()).map(|it| &it.id).chain([&set.id]);
        let mut own = family.filter_map(|id| Some((id, self.0.get(id)?.as_ref()?)));
        own.find(holds).map(|(_, verdict)| verdict.failure.clone()).filter(|_| fits)
    }

    /// Whether the real scheduler has refused a pod of the same set, and so found no victims for it.
    pub fn rules_out_preemption(&self, object: &Object) -> bool {
        self.0.contains_key(&object.meta.controller_id().unwrap_or(object.id))
    }

    /// A node has changed, so the dump's verdicts may no longer hold.
    pub fn lift(&mut self) {
        for verdict in self.0.values_mut() {
            *verdict = None;
        }
    }
}

/// The pods of a workload that hold a place on a node.
fn seated(workload: Id, store: &Store) -> impl Iterator<Item = &Pod> {
    let sets = store.dependents(workload).filter(|it| it.replica_set().is_some()).map(|it| it.id);
    let pods = sets.chain([workload]).flat_map(|set| store.controlled(set, Kind::Pod));
    pods.filter_map(|it| it.pod()).filter(|pod| pod.is_scheduled() && !pod.is_finished())
}

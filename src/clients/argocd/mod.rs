//! A sync as Argo CD makes it, with pruning: phases, waves, hooks, and a wait for health between waves.

mod health;
mod tasks;

use std::{collections::VecDeque, time::Duration};

use health::Health;
use tasks::{Phase, SyncTask, Work, lists};
pub use tasks::{is_annotated, is_left_out_of_steady_state};

use super::{
    action::{Action, Progress, Waiter},
    call::{Call, Failure, Outcome},
    kubectl::{
        apply::{Apply, Replace},
        delete::Cascade,
    },
};
use crate::{
    api::{Id, Time},
    manifest::Manifest,
};

/// The pause after each wave, in which controllers react (`ARGOCD_SYNC_WAVE_DELAY`).
const WAVE_DELAY: Duration = Duration::from_secs(2);

pub struct Sync(pub Vec<Manifest>);

impl Action for Sync {
    fn manifests(&self) -> &[Manifest] {
        &self.0
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let (on_failure, waves): (VecDeque<_>, VecDeque<_>) =
            tasks::waves(call, &self.0).into_iter().partition(|wave| wave[0].phase == Phase::SyncFail);
        call.task.unapplied = waves.iter().flatten().filter_map(SyncTask::workload).collect();
        let resume_at = call.now();
        call.wait(Operation {
            waves,
            on_failure,
            running: Vec::new(),
            hooks: Vec::new(),
            resume_at,
            failure: None,
            is_pausing: false,
        });
        Ok(())
    }
}

#[derive(Clone)]
struct Operation {
    waves: VecDeque<Vec<SyncTask>>,
    on_failure: VecDeque<Vec<SyncTask>>,
    /// What must be healthy, or gone, before the next wave.
    running: Vec<Awaited>,
    /// The hooks that have been created, for their delete policies.
    hooks: Vec<(Id, Manifest)>,
    resume_at: Time,
    is_pausing: bool,
    failure: Option<String>,
}

#[derive(Clone)]
struct Awaited {
    id: Id,
    to_go: bool,
    /// As in `job/migrate in wave -1 of PreSync`.
    name: String,
}

impl Waiter for Operation {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        loop {
            self.is_pausing = call.now() < self.resume_at;
            if self.is_pausing || !self.has_settled(call) {
                return Ok(Progress::Waiting);
            }
            let Some(wave) = self.waves.pop_front() else { return self.finish(call) };
            if self.clear_the_way(call, &wave) {
                self.waves.push_front(wave);
            } else {
                self.start(call, &wave);
            }
        }
    }

    fn alarm(&self) -> Option<Time> {
        self.is_pausing.then_some(self.resume_at)
    }

    fn waits_for(&self) -> Option<String> {
        self.running.first().map(|it| format!("{} to {}", it.name, if it.to_go { "go" } else { "be healthy" }))
    }
}

impl Operation {
    /// Whether everything that it waits for is healthy, degraded or gone.
    fn has_settled(&mut self, call: &Call) -> bool {
        let mut degraded = None;
        self.running.retain(|awaited| {
            if awaited.to_go {
                return call.store().get(awaited.id).is_some();
            }
            let health = call.client.server().known(awaited.id).map_or(Health::Healthy, |it| health::of(it));
            if health == Health::Degraded {
                degraded.get_or_insert_with(|| format!("{} has failed", awaited.name));
            }
            health == Health::Progressing
        });
        if let Some(problem) = degraded {
            self.fail(problem);
        }
        self.running.is_empty()
    }

    /// No further wave is applied, and the SyncFail hooks run.
    fn fail(&mut self, problem: String) {
        if self.failure.is_none() {
            (self.failure, self.waves) = (Some(problem), std::mem::take(&mut self.on_failure));
        }
    }

    /// Deletes what the wave creates anew. Returns whether there was anything.
    fn clear_the_way(&mut self, call: &mut Call, wave: &[SyncTask]) -> bool {
        for task in wave {
            if let Some(live) = task.recreated().and_then(|manifest| call.live(manifest)) {
                self.delete(call, live.id, task);
            }
        }
        !self.running.is_empty()
    }

    fn delete(&mut self, call: &mut Call, id: Id, task: &SyncTask) {
        if let Ok(object) = call.client.delete(id, Cascade::Foreground.deletion(None)) {
            self.running.push(Awaited { id, to_go: true, name: task.name_of(&object) });
        }
    }

    fn start(&mut self, call: &mut Call, wave: &[SyncTask]) {
        if self.failure.is_none() {
            call.task.unapplied = self.waves.iter().flatten().filter_map(SyncTask::workload).collect();
        }
        let mut has_hook = false;
        for task in wave {
            let (manifest, is_hook) = match &task.work {
                Work::Prune(id) => {
                    self.delete(call, *id, task);
                    continue;
                }
                Work::Resource(manifest) => (manifest, false),
                Work::Hook(manifest) => (manifest, true),
            };
            let Some(id) = write(call, manifest, is_hook) else {
                self.fail("one or more objects failed to apply".into());
                continue;
            };
            let name = call.client.server().known(id).map(|it| task.name_of(it)).unwrap_or_default();
            self.running.push(Awaited { id, to_go: false, name });
            self.hooks.extend(is_hook.then(|| (id, manifest.clone())));
            has_hook |= is_hook;
        }
        // The last wave has succeeded once it is applied, unless it has a hook.
        if !has_hook && (self.waves.is_empty() || self.failure.is_some()) {
            self.running.clear();
        } else if !self.waves.is_empty() {
            self.resume_at = call.now() + WAVE_DELAY;
        }
    }

    fn finish(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        let policy = if self.failure.is_some() { "HookFailed" } else { "HookSucceeded" };
        for (id, _) in self.hooks.iter().filter(|(_, manifest)| tasks::has_delete_policy(manifest, policy)) {
            let _ = call.client.delete(*id, Cascade::Foreground.deletion(None));
        }
        match &self.failure {
            Some(problem) => Err(Failure(format!("the sync stops, because {problem}"))),
            None => Ok(Progress::Done),
        }
    }
}

/// Writes one manifest as its sync options say, and gives the object unless that was refused.
fn write(call: &mut Call, manifest: &Manifest, is_hook: bool) -> Option<Id> {
    if is_hook && manifest.name().is_empty() {
        let written = call.vet(manifest).and_then(|()| call.create(call.placed(manifest)));
        return call.record(manifest, written).ok().map(|object| object.id);
    }
    let (one, refusals) = (vec![manifest.clone()], call.task.refusals.len());
    let outcome = if lists(manifest, tasks::OPTIONS, "Replace=true") {
        Replace::of(one).run(call)
    } else if lists(manifest, tasks::OPTIONS, "ServerSideApply=true") {
        Apply::server_side(one, true).run(call)
    } else {
        Apply::of(one).run(call)
    };
    call.report(outcome);
    // Those commands wait only under `--force`, which is not given.
    call.task.waiter = None;
    call.live(manifest).filter(|_| call.task.refusals.len() == refusals).map(|object| object.id)
}

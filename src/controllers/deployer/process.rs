//! The processes in the deployer pods. Unlike a controller, each moves on a polling clock and reads the server directly.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use super::{
    pods,
    script::{self, Action, Stage},
};
use crate::{
    api::{annotation::*, *},
    apiserver::{Named, Why, why},
    math::{
        Bounds,
        rolling::{deployer_grow, deployer_shrink},
    },
    runtime::{Change, Context, Controller, Queue},
};

/// The running deployers, by pod.
#[derive(Clone, Default)]
pub struct Deployers(FxHashMap<Id, Process>);

fn runs_deployer(object: &Object) -> bool {
    object.pod().is_some_and(|pod| pod.status.phase == Phase::Running)
        && object.meta.controller().is_none()
        && object.is_deployer_pod()
        && !object.meta.labels.has(DEPLOYER_TYPE)
        && !object.meta.is_deleting()
}

impl Controller for Deployers {
    fn name(&self) -> &'static str {
        "deployer"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Pod", "ReplicationController"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let object = change.object;
        if runs_deployer(object) && !self.0.contains_key(&object.id) {
            queue.wake(object.id);
        } else if !self.0.is_empty() {
            let rc =
                if object.pod().is_some() { pods::rc_of(object, queue.store).map(|rc| &**rc) } else { Some(object) };
            let deployer = rc.and_then(|rc| pods::find(queue.store, rc, "deploy")).map(|pod| pod.id);
            let watching = |pod: &Id| {
                self.0.get(pod).is_some_and(|it| matches!(it.actions.front(), Some(Action::Accept | Action::Hook(_))))
            };
            if let Some(pod) = deployer.filter(watching) {
                queue.wake(pod);
            }
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let store = cx.server().store();
        let rc = store.get(key).filter(|pod| runs_deployer(pod)).and_then(|pod| pods::rc_of(pod, store)).cloned();
        let Some(process) = self.0.remove(&key).or_else(|| Process::start(rc.as_ref()?, cx)).filter(|_| rc.is_some())
        else {
            return Ok(());
        };
        let process = self.0.entry(key).or_insert(process);
        let (code, why) = match process.run(cx)? {
            Progress::Waits => return Ok(()),
            Progress::Failed(why) => (1, why),
            Progress::Done => (0, why!("the rollout of {} succeeded", process.new)),
        };
        let now = cx.now();
        cx.patch(key, why, |object| object.edit_pod(|pod| pod.finish(code, now)))?;
        self.0.remove(&key);
        Ok(())
    }
}

/// The result of working on an action.
enum Progress {
    Done,
    Waits,
    Failed(Why),
}

#[derive(Clone)]
struct Process {
    config: Arc<ConfigSpec>,
    bounds: Bounds,
    new: Id,
    old: Option<Id>,
    actions: VecDeque<Action>,
    /// When the current action began.
    since: Option<Time>,
    hook_started: bool,
    /// The old and the new RC's replicas, as the deployer remembers them. It does not notice a manual change.
    sizes: (i64, i64),
    sizes_last_round: (i64, i64),
    deadline: Time,
}

impl Process {
    fn start(rc: &Object, cx: &Context) -> Option<Self> {
        let (config, store) = (rc.rollout_config()?.clone(), cx.server().store());
        let target = rc.meta.annotations.number(ROLLOUT_TARGET).unwrap_or(config.replicas);
        let siblings =
            rc.meta.controller_id().into_iter().flat_map(|owner| store.controlled(owner, Kind::ReplicationController));
        let mut others: Vec<_> = siblings.filter(|other| other.id != rc.id).collect();
        others.sort_by_key(|other| -other.rollout_version());
        let old = others.iter().find(|other| other.rollout_phase() == RolloutPhase::Complete);
        let leftovers =
            others.iter().filter(|other| Some(other.id) != old.map(|old| old.id) && other.replicas() > Some(0));
        let mut actions: VecDeque<Action> = leftovers
            .map(|other| Action::Scale {
                rc: other.id,
                to: 0,
                why: why!("it is neither the new version nor the last successful one"),
            })
            .collect();
        actions.extend(script::actions(&config, rc.id, old.map(|old| old.id), target));
        let sizes = (old.and_then(|old| old.replicas()).unwrap_or(0), rc.replicas()?);
        let (bounds, old, deadline) =
            (config.bounds(target), old.map(|old| old.id), cx.now() + seconds(config.timeout_seconds()));
        Some(Self {
            config,
            bounds,
            new: rc.id,
            old,
            actions,
            since: None,
            hook_started: false,
            sizes,
            sizes_last_round: sizes,
            deadline,
        })
    }

    fn timeout(&self) -> Duration {
        seconds(self.config.timeout_seconds())
    }

    fn period(&self, field: fn(&Params) -> Option<i64>) -> Duration {
        seconds(self.config.params().and_then(field).unwrap_or(1).max(1))
    }

    /// Works through the actions until one has to wait or fails.
    fn run(&mut self, cx: &mut Context) -> Result<Progress, ApiError> {
        while let Some(action) = self.actions.front().cloned() {
            let elapsed = cx.now() - *self.since.get_or_insert(cx.now());
            let mut then = Vec::new();
            match self.perform(action, elapsed, &mut then, cx)? {
                Progress::Done => (self.since, self.hook_started) = (None, false),
                other => return Ok(other),
            }
            self.actions.pop_front();
            for action in then.into_iter().rev() {
                self.actions.push_front(action);
            }
        }
        Ok(Progress::Done)
    }

    fn perform(
        &mut self,
        action: Action,
        elapsed: Duration,
        then: &mut Vec<Action>,
        cx: &mut Context,
    ) -> Result<Progress, ApiError> {
        let (store, timeout, new) = (cx.server().store(), self.timeout(), self.new);
        let rolling = self.old.is_some() && self.config.strategy.kind == ConfigStrategyType::Rolling;
        let holds =
            |rc: Id, test: fn(&ReplicaSet) -> bool| store.get(rc).and_then(|rc| rc.replica_set()).is_none_or(test);
        let (waits_for, delay) = match action {
            Action::Hook(stage) => {
                self.deadline = cx.now() + timeout;
                return self.hook(stage, cx);
            }
            Action::Scale { rc, to, why } => {
                if let Err(error) = cx.patch(rc, why, |rc| rc.set_replicas(to)) {
                    return if error.is_not_found() {
                        Ok(Progress::Failed(why!("{} is gone", rc)))
                    } else {
                        Err(error)
                    };
                }
                then.push(Action::AwaitSize(rc));
                return Ok(Progress::Done);
            }
            Action::Grow | Action::Shrink | Action::EndRound => return Ok(self.roll(&action, then, cx)),
            Action::Sleep(duration) if elapsed < duration => (None, duration - elapsed),
            Action::AwaitSize(rc) if !holds(rc, |rc| rc.status.replicas == rc.spec.replicas) => {
                match elapsed >= timeout {
                    true if rolling => {
                        return Ok(Progress::Failed(why!("timed out waiting for \"{}\" to be synced", Named(rc))));
                    }
                    true => return Ok(Progress::Done),
                    false => (
                        Some(why!("it waits for {} to reach its replica count", rc)),
                        self.period(|it| it.interval_seconds),
                    ),
                }
            }
            Action::AwaitStopped(rc)
                if store.tally(rc).active + store.tally(rc).terminating > 0 && elapsed < timeout =>
            {
                (Some(why!("it waits for the pods of {} to stop", rc)), seconds(1))
            }
            Action::Accept if !holds(new, |rc| rc.status.available_replicas == rc.spec.replicas) => {
                if elapsed >= timeout {
                    let rule = "update acceptor rejected {}: its pods took longer than {} seconds to become available";
                    return Ok(Progress::Failed(why!(rule, Named(new), self.config.timeout_seconds())));
                }
                (Some(why!("it waits for every pod of {} to be available", new)), timeout - elapsed)
            }
            _ => return Ok(Progress::Done),
        };
        if let Some(why) = waits_for {
            cx.waits(why);
        }
        cx.requeue_after(delay);
        Ok(Progress::Waits)
    }

    /// Each round scales up, sleeps and scales down. Only a change of size counts as progress (upstream: `RollingUpdater.Update`).
    fn roll(&mut self, action: &Action, then: &mut Vec<Action>, cx: &mut Context) -> Progress {
        let (bounds, (old, new), now) = (self.bounds, self.sizes, cx.now());
        match (action, self.old) {
            (Action::Grow, _) if self.sizes == (0, bounds.replicas) => {
                then.extend([Action::Sleep(self.period(|it| it.interval_seconds)), Action::AwaitSize(self.new)]);
            }
            (Action::Grow, _) => {
                self.sizes.1 = deployer_grow(bounds, old, new).min(bounds.replicas);
                let why = match old {
                    0 => why!("the old version has no pods left, so the new one gets all {}", bounds.replicas),
                    _ => why!(
                        "adds up to {}, because the limit is {} {pod|pods} ({} + surge {}) and old and new ask for {}",
                        bounds.max_pods() - old - new,
                        bounds.max_pods(),
                        bounds.replicas,
                        bounds.surge,
                        old + new
                    ),
                };
                if self.sizes.1 != new {
                    then.push(Action::Scale { rc: self.new, to: self.sizes.1, why });
                }
                then.extend([
                    Action::Sleep(self.period(|it| it.update_period_seconds)),
                    Action::Shrink,
                    Action::EndRound,
                ]);
            }
            (Action::Shrink, Some(rc)) => {
                let available =
                    cx.server().store().tally(self.new).available(seconds(self.config.min_ready_seconds), now);
                self.sizes.0 = deployer_shrink(bounds, old, available);
                let why = why!(
                    "{} must stay available and the new version has {} available, so the old one keeps {}",
                    bounds.min_available(),
                    available,
                    self.sizes.0
                );
                if self.sizes.0 != old {
                    then.push(Action::Scale { rc, to: self.sizes.0, why });
                }
            }
            _ if self.sizes == self.sizes_last_round && now >= self.deadline => {
                return Progress::Failed(why!(
                    "timed out waiting for any update progress to be made ({}s)",
                    self.config.timeout_seconds()
                ));
            }
            _ => {
                if std::mem::replace(&mut self.sizes_last_round, self.sizes) != self.sizes {
                    self.deadline = now + self.timeout();
                }
                cx.waits(why!(
                    "it waits for more pods of {} to be available, and gives up in {}",
                    self.new,
                    self.deadline - now
                ));
                then.push(Action::Grow);
            }
        }
        Progress::Done
    }

    /// Runs a lifecycle hook's pod and waits for it to end. A `tagImages` hook has no pod.
    fn hook(&mut self, stage: Stage, cx: &mut Context) -> Result<Progress, ApiError> {
        let hook =
            self.config.params().and_then(|params| [&params.pre, &params.mid, &params.post][stage as usize].as_ref());
        let found =
            hook.and_then(|hook| Some((hook, hook.exec_new_pod.as_ref()?, cx.server().store().get(self.new)?.clone())));
        let Some((hook, exec, rc)) = found else { return Ok(Progress::Done) };
        let (config, stage, suffix) =
            (rc.meta.controller_id().unwrap_or(rc.id), stage.name(), format!("hook-{}", stage.name()));
        let target = format!("{}/{}", rc.meta.namespace, rc.name());
        let error =
            match pods::find(cx.server().store(), &rc, &suffix).and_then(|it| Some((it.id, it.pod()?.status.phase))) {
                Some((_, Phase::Succeeded)) => {
                    cx.event(config, "Completed", why!("The {}-hook for rc {} completed successfully", stage, target));
                    return Ok(Progress::Done);
                }
                Some((_, Phase::Failed)) => "the hook's pod failed".to_string(),
                Some((pod, _)) => {
                    cx.waits(why!("it waits for {} to end", pod));
                    return Ok(Progress::Waits);
                }
                None if self.hook_started => "the hook's pod was deleted".to_string(),
                None => match pods::hook(&rc, &self.config, &suffix, hook)
                    .and_then(|pod| cx.post(pod, why!("it runs the {} hook of {}", stage, rc.id)))
                {
                    Ok(_) => {
                        self.hook_started = true;
                        cx.event(
                            config,
                            "Started",
                            why!("Running {}-hook (\"{}\") for rc {}", stage, exec.command.join(" "), target),
                        );
                        return Ok(Progress::Waits);
                    }
                    Err(error) if matches!(error.status_reason(), StatusReason::Forbidden | StatusReason::Invalid) => {
                        error.to_string()
                    }
                    Err(error) => return Err(error),
                },
            };
        if hook.failure_policy == Some(FailurePolicy::Ignore) {
            cx.warn(
                config,
                "Failed",
                why!("The {}-hook failed: {} (ignore), rollout of {} will continue", stage, error, target),
            );
            return Ok(Progress::Done);
        }
        cx.warn(
            config,
            "Failed",
            why!("The {}-hook failed: {}, aborting rollout of {}", stage, error.as_str(), target),
        );
        Ok(Progress::Failed(why!("its {} hook failed: {}", stage, error)))
    }
}

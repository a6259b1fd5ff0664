//! `rollout status`, which prints a line for every version of the workload that it sees, repeats included.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use clap::{ArgAction, Args};

use super::targets::Targets;
use crate::{
    api::{Body, DaemonSet, Deployment, DeploymentConfig, Id, Object, StatefulSet, StrategyType, Time},
    clients::{
        action::{
            Action, Progress,
            Progress::{Done, Waiting},
            Waiter,
        },
        call::{Call, Failure, Outcome, failure, group_kind},
        line::duration,
    },
    manifest::{Error, Files},
    workloads::revision_of,
};

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    targets: Targets,
    #[arg(short, long, action = ArgAction::Set, default_value_t = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    watch: bool,
    #[arg(long, value_parser = duration, default_value = "0")]
    timeout: Duration,
    #[arg(long, default_value_t = 0)]
    revision: u32,
}

impl Action for Status {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let found = self.targets.look_up(call)?;
        found.report_missing(call);
        if found.objects.is_empty() && found.missing.is_empty() {
            found.report_emptiness(&self.targets, call);
        }
        let (deadline, revision) = (call.deadline(self.timeout), self.revision.into());
        call.wait(Watch { workloads: found.objects.into(), seen: None, follows: self.watch, revision, deadline });
        Ok(())
    }
}

#[derive(Clone)]
struct Watch {
    workloads: VecDeque<Arc<Object>>,
    seen: Option<u64>,
    follows: bool,
    /// The revision that is expected to be rolling out, or 0 for any.
    revision: i64,
    deadline: Option<Time>,
}

impl Waiter for Watch {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        while let Some(first) = self.workloads.front() {
            let object = call.store().get(first.id).ok_or_else(|| failure!("object has been deleted"))?;
            let version = Some(object.meta.resource_version);
            if std::mem::replace(&mut self.seen, version) != version {
                let (progress, line) = judge(object, self.revision)?;
                call.say(line);
                if progress == Done || !self.follows {
                    self.workloads.pop_front();
                    continue;
                }
            }
            let late = call.is_past(self.deadline);
            return if late { Err(failure!("timed out waiting for the condition")) } else { Ok(Waiting) };
        }
        Ok(Done)
    }

    fn alarm(&self) -> Option<Time> {
        self.deadline
    }

    fn watches(&self, id: Id) -> bool {
        self.workloads.front().is_some_and(|workload| workload.id == id)
    }

    fn only_concern(&self) -> Option<Id> {
        Some(self.workloads.front()?.id)
    }

    fn waits_for(&self) -> Option<String> {
        Some(format!("the rollout of {} to finish", self.workloads.front()?.short_path()))
    }
}

type Verdict = Result<(Progress, String), Failure>;

pub fn judge(object: &Object, expected: i64) -> Verdict {
    let running = object.deployment_config().map_or_else(|| revision_of(object), |config| config.status.latest_version);
    let (name, generation) = (object.name(), object.meta.generation);
    match &object.body {
        Body::Deployment(_) | Body::DeploymentConfig(_) if expected > 0 && expected != running => {
            Err(failure!("desired revision ({expected}) is different from the running revision ({running})"))
        }
        Body::Deployment(it) => deployment(it, name, generation),
        Body::DeploymentConfig(it) => config(it, name, generation),
        Body::StatefulSet(it) if it.spec.update_strategy.kind != StrategyType::OnDelete => {
            Ok(stateful_set(it, generation))
        }
        Body::DaemonSet(it) if it.spec.update_strategy.kind != StrategyType::OnDelete => {
            Ok(daemon_set(it, name, generation))
        }
        Body::StatefulSet(_) | Body::DaemonSet(_) => {
            Err(failure!("rollout status is only available for RollingUpdate strategy type"))
        }
        _ => Err(failure!("no status viewer has been implemented for {}", group_kind(object))),
    }
}

/// What a Deployment or DeploymentConfig still lacks.
fn shortfall(wanted: i64, total: i64, updated: i64, available: i64) -> Option<String> {
    if updated < wanted {
        Some(format!("{updated} out of {wanted} new replicas have been updated..."))
    } else if total > updated {
        Some(format!("{} old replicas are pending termination...", total - updated))
    } else {
        (available < updated).then(|| format!("{available} of {updated} updated replicas are available..."))
    }
}

fn deployment(Deployment { spec, status }: &Deployment, name: &str, generation: i64) -> Verdict {
    if status.observed_generation < generation {
        return Ok((Waiting, "Waiting for deployment spec update to be observed...".into()));
    } else if status.conditions.reason("Progressing") == "ProgressDeadlineExceeded" {
        return Err(failure!("deployment {name:?} exceeded its progress deadline"));
    }
    Ok(match shortfall(spec.replicas, status.replicas, status.updated_replicas, status.available_replicas) {
        Some(lack) => (Waiting, format!("Waiting for deployment {name:?} rollout to finish: {lack}")),
        None => (Done, format!("deployment {name:?} successfully rolled out")),
    })
}

fn config(DeploymentConfig { spec, status }: &DeploymentConfig, name: &str, generation: i64) -> Verdict {
    if status.latest_version == 0 && spec.image_triggers().next().is_some() {
        return Ok((Waiting, format!("Deployment config {name:?} waiting on image update")));
    } else if status.latest_version == 0 && spec.triggers.is_empty() {
        return Ok((
            Done,
            format!("Deployment config {name:?} waiting on manual update (use 'oc rollout latest {name}')"),
        ));
    }
    let observed = status.observed_generation >= generation;
    let lack = shortfall(spec.replicas, status.replicas, status.updated_replicas, status.available_replicas);
    let progressing = status.conditions.get("Progressing").filter(|_| observed);
    match (progressing.map(|it| (it.reason.as_str(), &it.message)), lack.filter(|_| observed)) {
        (Some(("NewReplicationControllerAvailable", message)), _) => Ok((Done, message.to_string())),
        (Some(("ProgressDeadlineExceeded" | "RolloutCancelled", message)), _) => Err(failure!("{message}")),
        (Some(("DeploymentConfigPaused", _)), _) => Ok((
            Done,
            format!("Deployment config {name:?} is paused. Resume to continue watching the status of the rollout."),
        )),
        (_, Some(lack)) => Ok((Waiting, format!("Waiting for rollout to finish: {lack}"))),
        _ => Ok((Waiting, "Waiting for latest deployment config spec to be observed by the controller loop...".into())),
    }
}

fn stateful_set(StatefulSet { spec, status }: &StatefulSet, generation: i64) -> (Progress, String) {
    let (updated, wanted) = (status.updated_replicas, spec.replicas - spec.update_strategy.partition());
    let partitioned = spec.update_strategy.rolling_update.is_some();
    if status.observed_generation < generation {
        (Waiting, "Waiting for statefulset spec update to be observed...".into())
    } else if status.ready_replicas < spec.replicas {
        (Waiting, format!("Waiting for {} pods to be ready...", spec.replicas - status.ready_replicas))
    } else if partitioned && updated < wanted {
        let lack = format!("{updated} out of {wanted} new pods have been updated...");
        (Waiting, format!("Waiting for partitioned roll out to finish: {lack}"))
    } else if partitioned {
        (Done, format!("partitioned roll out complete: {updated} new pods have been updated..."))
    } else if status.update_revision != status.current_revision {
        let revision = &status.update_revision;
        (
            Waiting,
            format!("waiting for statefulset rolling update to complete {updated} pods at revision {revision}..."),
        )
    } else {
        let (count, revision) = (status.current_replicas, &status.current_revision);
        (Done, format!("statefulset rolling update complete {count} pods at revision {revision}..."))
    }
}

fn daemon_set(DaemonSet { status, .. }: &DaemonSet, name: &str, generation: i64) -> (Progress, String) {
    let (wanted, updated, available) =
        (status.desired_number_scheduled, status.updated_number_scheduled, status.number_available);
    let waiting = |lack: String| (Waiting, format!("Waiting for daemon set {name:?} rollout to finish: {lack}"));
    if status.observed_generation < generation {
        (Waiting, "Waiting for daemon set spec update to be observed...".into())
    } else if updated < wanted {
        waiting(format!("{updated} out of {wanted} new pods have been updated..."))
    } else if available < wanted {
        waiting(format!("{available} of {wanted} updated pods are available..."))
    } else {
        (Done, format!("daemon set {name:?} successfully rolled out"))
    }
}

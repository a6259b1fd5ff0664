//! `logs`. No application runs, so a container's log is what has happened to it.

use std::sync::Arc;

use clap::Args;

use super::targets::Targets;
use crate::{
    api::{ContainerState, ContainerStatus, Id, Kind, Object, Selector, Terminated, Time, WaitingReason},
    apiserver::WriteKind,
    clients::{
        action::{Action, Progress, Waiter},
        call::{Call, Failure, Outcome, failure, reference},
    },
    manifest::{Error, Files},
};

#[derive(Args, Clone)]
pub struct Logs {
    #[arg(required_unless_present = "selector")]
    object: Option<String>,
    #[arg(conflicts_with = "container")]
    container_name: Option<String>,
    #[arg(short, long)]
    container: Option<String>,
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    #[arg(short, long)]
    previous: bool,
    #[arg(short, long, conflicts_with_all = ["selector", "previous"])]
    follow: bool,
    #[arg(long, allow_negative_numbers = true)]
    tail: Option<i64>,
    /// Every line has its time anyway.
    #[arg(long)]
    timestamps: bool,
    #[arg(skip)]
    targets: Targets,
}

impl Action for Logs {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets = Targets::of(self.object.iter().cloned().collect(), self.selector.clone());
        self.targets.assume("Pod");
        self.targets.prepare(files)
    }

    fn is_watch(&self) -> bool {
        self.follow
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            let pod = pod_of(object, call)?;
            let log = self.log_of(&pod, call)?;
            let (lines, _) = log.lines(call);
            let skipped =
                self.tail.and_then(|it| usize::try_from(it).ok()).map_or(0, |it| lines.len().saturating_sub(it));
            lines.iter().skip(skipped).for_each(|line| call.say(line));
            call.tools.note("no application runs here, so a log says what has happened to the container".into());
            if self.follow {
                call.wait(Log { shown: lines.len(), ..log });
            }
            Ok(())
        })
    }
}

impl Logs {
    /// The run of a container that is asked for.
    fn log_of(&self, object: &Object, call: &mut Call) -> Result<Log, Failure> {
        let pod = object.pod().ok_or_else(|| failure!("{} is not a pod", reference(object)))?;
        let (pod_name, chosen) = (object.name(), self.container.as_deref().or(self.container_name.as_deref()));
        let usual = object.annotation("kubectl.kubernetes.io/default-container");
        let name = chosen.or(usual).or(pod.spec.containers.first().map(|it| it.name.as_str())).unwrap_or_default();
        let names: Vec<&str> = pod.spec.all_containers().map(|it| it.name.as_str()).collect();
        let place = names.iter().position(|it| *it == name);
        let place = place.ok_or_else(|| failure!("container {name} is not valid for pod {pod_name}"))?;
        if chosen.or(usual).is_none() && names.len() > 1 {
            call.complain(format_args!("Defaulted container {name:?} out of: {}", names.join(", ")));
        }
        let refusal = |problem: String| Failure(format!("Error from server (BadRequest): {problem}"));
        let Some(status) = pod.status.containers.get(place) else {
            return Err(refusal(format!("pod {pod_name} does not have a host assigned")));
        };
        let started = match (&status.state, &status.last_state) {
            (_, None) if self.previous => {
                return Err(refusal(format!("previous terminated container {name:?} in pod {pod_name:?} not found")));
            }
            (ContainerState::Running { since }, _) if !self.previous => Some(*since),
            (ContainerState::Terminated(exit), _) if !self.previous => exit.started_at,
            (_, Some(exit)) => exit.started_at,
            (_, None) => {
                let cause = match status.waiting().map(|it| &it.reason) {
                    Some(WaitingReason::ErrImagePull) => "image can't be pulled".into(),
                    Some(WaitingReason::ImagePullBackOff) => "trying and failing to pull image".into(),
                    reason => reason.map(ToString::to_string).unwrap_or_default(),
                };
                return Err(refusal(format!("container {name:?} in pod {pod_name:?} is waiting to start: {cause}")));
            }
        };
        Ok(Log { pod: object.id, place, started, shown: 0 })
    }
}

/// A pod itself, or of a workload's pods one that is ready if there is any.
fn pod_of(object: &Arc<Object>, call: &mut Call) -> Result<Arc<Object>, Failure> {
    if object.pod().is_some() {
        return Ok(object.clone());
    }
    if !object.built_in_kind().is_workload() {
        return Err(failure!("cannot get the logs from {}: name a pod or a workload", reference(object)));
    }
    let server = call.client.server();
    let is_own = |pod: &&Arc<Object>| !pod.is_deployer_pod() && server.lineage(pod.id).any(|it| it.id == object.id);
    let pods: Vec<_> = server.store().all(Kind::Pod).filter(is_own).cloned().collect();
    let rank = |it: &&Arc<Object>| it.pod().map(|pod| (!pod.is_scheduled(), !pod.status.ready, pod.status.ready_since));
    let best = pods.iter().min_by_key(rank).ok_or_else(|| failure!("timed out waiting for the condition"))?;
    if pods.len() > 1 {
        call.complain(format_args!("Found {} pods, using pod/{}", pods.len(), best.name()));
    }
    Ok(best.clone())
}

/// One run of a container.
#[derive(Clone)]
struct Log {
    pod: Id,
    /// Among the pod's containers.
    place: usize,
    started: Option<Time>,
    shown: usize,
}

impl Log {
    /// Its lines so far, and whether there will be no more.
    fn lines(&self, call: &Call) -> (Vec<String>, bool) {
        let server = call.client.server();
        let found = server.known(self.pod).and_then(|it| it.pod()?.containers().nth(self.place));
        let Some((container, status)) = found else { return (Vec::new(), true) };
        let exit = self.exit(status);
        let during = self.started.unwrap_or(Time::NEVER)..=exit.and_then(|it| it.finished_at).unwrap_or(Time::NEVER);
        let started = format!("container {} started, with the image {}", container.name, container.image);
        let mut lines: Vec<(Time, String)> = self.started.map(|time| (time, started)).into_iter().collect();
        let mut writes: Vec<_> = server.history(self.pod).filter(|it| during.contains(&it.time)).collect();
        writes.reverse();
        for write in writes {
            match write.kind {
                WriteKind::Ready => lines.push((write.time, "the pod became ready".into())),
                WriteKind::Unready => lines.push((write.time, "the pod stopped being ready".into())),
                WriteKind::Deleted { .. } => lines.push((write.time, "the pod was deleted".into())),
                _ => {}
            }
        }
        let events = server.recorded_events().iter().filter(|it| it.object == self.pod && during.contains(&it.time));
        let events = events.filter(|it| ["Unhealthy", "Killing"].contains(&it.reason));
        lines.extend(events.map(|it| (it.time, format!("kubelet: {}", it.message.words(server)))));
        lines.extend(exit.map(|it| (it.finished_at.unwrap_or(call.now()), ending(it, status))));
        lines.sort_by_key(|(time, _)| *time);
        let lines = lines.into_iter().map(|(time, text)| format!("{} [rollsim] {text}", time.stored())).collect();
        (lines, exit.is_some() || server.store().get(self.pod).is_none())
    }

    fn exit<'a>(&self, status: &'a ContainerStatus) -> Option<&'a Terminated> {
        status
            .terminated()
            .into_iter()
            .chain(&status.last_state)
            .map(|it| &**it)
            .find(|it| it.started_at == self.started)
    }
}

fn ending(exit: &Terminated, status: &ContainerStatus) -> String {
    let cause = match exit.killed_by {
        Some(probe) => format!(": the kubelet killed it, because the {} probe failed", probe.name()),
        None if exit.is_out_of_memory() => ": it needed more than its memory limit (OOMKilled)".into(),
        None => String::new(),
    };
    format!("container {} exited with code {}{cause}", status.name, exit.exit_code)
}

impl Waiter for Log {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        let (lines, has_ended) = self.lines(call);
        lines.iter().skip(std::mem::replace(&mut self.shown, lines.len())).for_each(|line| call.say(line));
        Ok(if has_ended { Progress::Done } else { Progress::Waiting })
    }

    fn alarm(&self) -> Option<Time> {
        None
    }

    fn waits_for(&self) -> Option<String> {
        Some("the container to exit".into())
    }

    fn watches(&self, id: Id) -> bool {
        id == self.pod
    }

    fn only_concern(&self) -> Option<Id> {
        Some(self.pod)
    }
}

//! What the application in a container does. No API object says so, but probes and requests depend on it.

use crate::{
    api::{Id, Time},
    apiserver::IdMap,
};

/// One run of a container. What does not happen is at [`Time::NEVER`], and what lies ahead may still change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    /// Its place among the pod's containers, init containers first.
    pub container: usize,
    pub started: Time,
    pub listens: Time,
    /// From then on it takes connections and answers none.
    pub hangs: Time,
    /// When it stops taking connections.
    pub closes: Time,
    pub exits: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Ok,
    NotYetListening,
    Hung,
    Stopped,
}

impl Process {
    pub fn answer_at(&self, time: Time) -> Answer {
        if time >= self.closes.min(self.exits) {
            Answer::Stopped
        } else if time < self.listens {
            Answer::NotYetListening
        } else if time >= self.hangs {
            Answer::Hung
        } else {
            Answer::Ok
        }
    }

    /// When it stops answering.
    pub fn answers_until(&self) -> Time {
        self.hangs.min(self.closes).min(self.exits)
    }
}

/// The processes that each pod has had, as the kubelets report them.
#[derive(Clone, Debug, Default)]
pub struct ProcessLog(IdMap<Vec<Process>>);

impl ProcessLog {
    /// In the order in which they started.
    pub fn of(&self, pod: Id, container: usize) -> impl Iterator<Item = &Process> + Clone {
        self.0.get(pod).into_iter().flatten().filter(move |it| it.container == container)
    }

    /// Adds a process, or corrects what lies ahead of one. A new one ends the one before it.
    pub(super) fn report(&mut self, pod: Id, process: Process) {
        let all = self.0.get_or_insert_with(pod, || Vec::with_capacity(1));
        match all.iter_mut().rfind(|it| it.container == process.container) {
            Some(last) if last.started >= process.started => *last = process,
            Some(last) => {
                last.exits = last.exits.min(process.started);
                all.push(process);
            }
            None => all.push(process),
        }
    }

    /// Ends all that a pod runs, as when it is removed by force or its node is lost.
    pub(super) fn end(&mut self, pod: Id, now: Time) {
        if self.0.get(pod).is_some() {
            for process in self.0.get_or_insert_with(pod, Vec::new) {
                process.exits = process.exits.min(now);
            }
        }
    }

    pub(super) fn keep_only(&mut self, is_kept: impl Fn(Id) -> bool) {
        for pod in self.0.iter().map(|it| it.0).filter(|&pod| !is_kept(pod)).collect::<Vec<_>>() {
            self.0.remove(pod);
        }
    }
}

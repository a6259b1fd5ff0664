//! Steps, and the commands that are running or have run.

use super::{Failure, Simulation};
use crate::{
    api::Time,
    apiserver::{Actor, Entry},
    clients::{Command, Task},
};

/// One running of a step.
#[derive(Clone)]
pub struct Run {
    /// Counted from 1.
    pub step: u32,
    pub command: Command,
    pub task: Task,
    pub started: Time,
    /// How many writes there had been when it started.
    pub writes_before: usize,
    /// The time and the number of writes when it ended.
    pub ended: Option<(Time, usize)>,
}

impl Simulation {
    pub(crate) fn start_step(&mut self, index: usize) {
        let (step, command) = (index as u32 + 1, self.steps[index].command.clone());
        let (started, writes_before) = (self.cluster.now(), self.cluster.server().journal().len());
        let task = self.cluster.with_client(Actor::Step(step), |client| command.start(client, &mut self.tools));
        // A `curl` step writes only into namespaces that exist.
        if self.compiled.file.cluster.served && command.program() != "curl" {
            super::serving::declare_namespaces(&mut self.cluster);
        }
        self.waiting.push(self.runs.len());
        self.runs.push(Run { step, command, task, started, writes_before, ended: None });
        self.reap();
    }

    /// Lets the waiting commands that are `concerned` look at the cluster.
    pub(super) fn poll(&mut self, concerned: impl Fn(&Task) -> bool) {
        for &index in &self.waiting {
            let run = &mut self.runs[index];
            if concerned(&run.task) {
                self.cluster.with_client(Actor::Step(run.step), |client| run.task.poll(client, &mut self.tools));
            }
        }
        self.reap();
    }

    /// Notes which commands have ended, and whether as expected.
    fn reap(&mut self) {
        while let Some(place) = self.waiting.iter().position(|&index| self.runs[index].task.exit.is_some()) {
            let (index, time) = (self.waiting.remove(place), self.elapsed());
            let run = &mut self.runs[index];
            run.ended = Some((self.cluster.now(), self.cluster.server().journal().len()));
            self.ended.push(index);
            let (step, line) = (run.step, run.command.line());
            let message = match (self.steps[step as usize - 1].fails, run.task.exit == Some(0)) {
                (true, true) => format!("step {step} was expected to fail, and succeeded: {line}"),
                (false, false) => format!("step {step} failed: {line}"),
                _ => continue,
            };
            self.failures.push(Failure { time, expectation: None, property: None, message });
        }
    }

    /// The command of a step, counted from 1.
    pub(crate) fn command_of(&self, step: u32) -> &Command {
        &self.steps[step as usize - 1].command
    }

    /// The controller or the program that made a write.
    pub(crate) fn actor_of(&self, entry: &Entry) -> &'static str {
        if let Actor::Step(step) = entry.actor {
            self.command_of(step).program()
        } else {
            self.cluster.actor_name(entry.actor)
        }
    }

    /// The commands that have not ended.
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = &Run> {
        self.waiting.iter().map(|&index| &self.runs[index])
    }
}

//! Steps, and the commands that are running or have run.

use std::collections::BTreeSet;

use super::{Action, Failure, Simulation};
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

        self.runs.push(Run { step, command, task, started, writes_before, ended: None });
        self.reap(self.runs.len() - 1);
    }

    /// Starts a command at once, even between two decisions of one instant.
    pub(crate) fn start_now(&mut self, command: Command) {
        let index = self.add_step(self.elapsed(), command) as usize - 1;
        self.actions.remove(&(self.cluster.now(), Action::Step(index, 0)));
        self.start_step(index);
    }

    /// Lets a waiting command look at the cluster once more.
    pub(crate) fn poll_run(&mut self, place: usize) {
        if self.runs[place].ended.is_none() {
            self.poll([place].into(), |_| true);
        }
    }

    /// Lets those of these waiting commands that are `concerned` look at the cluster.
    pub(super) fn poll(&mut self, mut places: BTreeSet<usize>, concerned: impl Fn(&Task) -> bool) {
        places.retain(|&place| concerned(&self.runs[place].task));
        for &place in &places {
            let run = &mut self.runs[place];
            self.cluster.with_client(Actor::Step(run.step), |client| run.task.poll(client, &mut self.tools));
        }
        places.into_iter().for_each(|place| self.reap(place));
    }

    /// Notes what a command waits for, or that it has ended and whether as expected.
    fn reap(&mut self, place: usize) {
        let time = self.elapsed();
        let run = &mut self.runs[place];
        self.waiting.update(place, &run.task, self.cluster.store());
        let Some(code) = run.task.exit else { return };
        run.ended = Some((self.cluster.now(), self.cluster.server().journal().len()));
        self.ended.push(place);
        let (step, line) = (run.step, run.command.line());
        let message = match (self.steps[step as usize - 1].fails, code == 0) {
            (true, true) => format!("step {step} was expected to fail, and succeeded: {line}"),
            (false, false) => format!("step {step} failed: {line}"),
            _ => return,
        };
        self.failures.push(Failure { time, expectation: None, property: None, message });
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
    pub(crate) fn unfinished(&self) -> impl ExactSizeIterator<Item = &Run> {
        self.waiting.places().map(|index| &self.runs[index])
    }
}

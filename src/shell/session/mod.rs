//! A run that is driven by hand, and that can be written down as a scenario at any moment.

mod kept;
#[cfg(test)]
mod tests;

use std::{path::Path, sync::Arc, time::Duration};

use kept::{Kept, Reader};

use crate::manifest::Files;
use crate::{
    clients::Command,
    manifest::{Error, Pick},
    scenario::{
        ScenarioInputs,
        file::{self, VERSION},
    },
    simulation::{End, Run, Scenario, Simulation},
};

/// Like a simulation, it is a plain value: to undo is to go back to a clone.
#[derive(Clone)]
pub struct Session {
    /// Its plan grows with each command, so that whatever runs the plan afresh meets them too.
    pub simulation: Simulation,
    original: Scenario,
    kept: Kept,
}

impl Session {
    /// The scenario's steps and faults still come at their times. Its `until` and its expectations are dropped.
    pub fn new(original: Scenario) -> Result<Self, Error> {
        let mut file = original.file_with_seed();
        let folders = [original.compiled.inputs.clone()];
        let reader = Reader::new(&file.files, &folders);
        file.start.files.iter().try_for_each(|path| reader.read(path, Pick::Manifests).map(drop))?;
        file.step.iter().try_for_each(|step| Command::parse(&step.run, &reader).map(drop))?;
        let kept = Kept::starting_with(file.files.clone()).with(&reader, "");
        let kept = kept.ok_or_else(|| Error::new("cannot keep a copy of the files that this scenario reads"))?;
        let until = file.until.take();
        file.step.iter_mut().filter(|step| step.every.is_some()).for_each(|step| step.until = step.until.or(until));
        file.expect.clear();
        file.version = Some(VERSION);
        file.files = kept.files.clone();
        let simulation =
            Scenario::compile(file, original.compiled.source.clone(), ScenarioInputs::default())?.start()?;
        Ok(Self { simulation, original, kept })
    }

    fn go_on(&mut self) -> &mut Simulation {
        self.simulation.end.take_if(|end| !matches!(end, End::Limit(_)));
        &mut self.simulation
    }

    /// Moves the clock, and lets all happen that is due by then.
    pub fn wait(&mut self, duration: Duration) {
        let time = self.simulation.cluster.now() + duration;
        self.go_on().pause_at(time);
    }

    /// Works until `done`. If nothing more happens before that, it stops at the last thing that did, and returns false.
    pub fn run_until(&mut self, mut done: impl FnMut(&Simulation) -> bool) -> bool {
        let before = self.go_on().clone();
        while !done(&self.simulation) {
            if !self.simulation.step() {
                if done(&self.simulation) {
                    return true;
                }
                // Finding that out has run down timers that change nothing, such as the deadline of a finished rollout.
                if self.simulation.within_limits().is_ok() {
                    let rest = self.simulation.end_time().max(before.cluster.now());
                    self.simulation = before;
                    self.simulation.pause_at(rest);
                }
                return false;
            }
        }
        true
    }

    /// Files are looked for in the scenario's `[files]`, then in the current folder, then beside the scenario.
    fn understand(&self, line: &str, kept: &mut Kept) -> Result<(String, Command), Error> {
        let folders = [ScenarioInputs::beside(Path::new("")), self.original.compiled.inputs.clone()];
        let reader = Reader::new(&self.original.compiled.file.files, &folders);
        kept.admit(line, &reader, self.simulation.steps.len() + 1)
    }

    /// Answers a command that only looks, between two decisions of one instant. No step can run there, so none is kept.
    pub fn peek(&self, line: &str) -> Result<Option<Run>, Error> {
        let command = self.understand(line, &mut self.kept.clone())?.1;
        if self.simulation.cluster.is_settled() {
            return Ok(None);
        }
        let mut copy = self.simulation.clone();
        copy.add_step(copy.elapsed(), command);
        copy.start_step(self.simulation.steps.len());
        Ok(copy.runs.pop().filter(|run| run.ended.is_some_and(|(_, writes)| writes == run.writes_before)))
    }

    /// Lets this instant settle, starts a command, and stops before anything reacts. Returns its place among the runs.
    pub fn enter(&mut self, line: &str) -> Result<usize, Error> {
        let mut kept = self.kept.clone();
        let (run, command) = self.understand(line, &mut kept)?;
        self.kept = kept;
        self.wait(Duration::ZERO);
        let (place, simulation) = (self.simulation.runs.len(), &mut self.simulation);
        let at = simulation.elapsed();
        simulation.add_step(at, command);
        let compiled = Arc::make_mut(&mut simulation.compiled);
        compiled.steps.extend(simulation.steps.last().cloned());
        compiled.file.step.push(file::Step { at: Some(at.into()), run, ..file::Step::default() });
        compiled.file.files = self.kept.files.clone();
        self.run_until(|simulation| simulation.runs.len() > place);
        self.simulation.within_limits().map(|()| place)
    }

    /// The scenario that replays all that has happened, and then goes on until nothing more does.
    pub fn to_toml(&self) -> String {
        let mut future = self.clone();
        future.run_until(|_| false);
        let mut file = self.simulation.compiled.file.clone();
        for run in &future.simulation.runs {
            file.step[run.step as usize - 1].fails = run.task.exit.is_some_and(|code| code != 0);
        }
        file.to_toml()
    }
}

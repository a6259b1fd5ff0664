//! A run that is driven by hand, and that can be written down as a scenario at any moment.

mod kept;
mod past;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use kept::{Kept, Reader};
use past::{Move, Past, go_on};

use crate::{
    clients::Command,
    manifest::{Error, Files, Pick},
    scenario::{
        ScenarioInputs,
        file::{File, VERSION},
    },
    simulation::{Run, Scenario, Simulation},
};

/// A point in a session to go back to.
#[derive(Clone)]
pub struct Bookmark {
    moves: usize,
    kept: Arc<Kept>,
}

pub struct Session {
    /// Its plan grows with each command, so that whatever runs the plan afresh meets them too.
    pub simulation: Simulation,
    original: Scenario,
    /// The scenario's `[files]`, and those that have been put in since.
    files: BTreeMap<String, String>,
    kept: Arc<Kept>,
    past: Past,
    files_read: BTreeSet<PathBuf>,
}

impl Session {
    /// The scenario's steps and faults still come at their times. Its `until` and its expectations are dropped.
    pub fn new(original: Scenario) -> Result<Self, Error> {
        let mut file = original.self_contained();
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
        let inputs = original.remaining_inputs();
        let mut simulation = Scenario::compile(file, original.compiled.source.clone(), inputs)?.start()?;
        original.compiled.start.notes.iter().for_each(|note| simulation.tools.note(note.clone()));
        let files_read = original.files_read().into_iter().collect();
        let files = original.compiled.file.files.clone();
        Ok(Self { simulation, original, files, kept: Arc::new(kept), past: Past::default(), files_read })
    }

    pub fn put_file(&mut self, name: &str, text: &str) {
        self.files.insert(name.into(), text.into());
    }

    /// Whether anything has been done since, and not taken back.
    pub fn is_past(&self, bookmark: &Bookmark) -> bool {
        self.past.len() > bookmark.moves
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark { moves: self.past.len(), kept: self.kept.clone() }
    }

    /// Takes back all that has been done since.
    pub fn go_back(&mut self, to: Bookmark) {
        if to.moves < self.past.len() {
            self.past.go_back(to.moves, &mut self.simulation);
        }
        self.kept = to.kept;
    }

    fn make(&mut self, next: Move) {
        self.past.prepare(&self.simulation);
        next.make(&mut self.simulation);
        self.past.push(next);
    }

    /// Moves the clock, and lets all happen that is due by then.
    pub fn wait(&mut self, duration: Duration) {
        self.make(Move::PauseAt(self.simulation.cluster.now() + duration));
    }

    /// Moves the clock to the last thing that happens.
    pub fn run_to_rest(&mut self) -> Result<(), Error> {
        let mut future = self.past.cheap_copy(&self.simulation)?;
        go_on(&mut future).run_to_end();
        future.within_limits()?;
        self.make(Move::PauseAt(future.end_time().max(self.simulation.cluster.now())));
        Ok(())
    }

    /// Works until `done`. If nothing more happens before that, it stops at the last thing that did, and returns false.
    pub fn run_until(&mut self, mut done: impl FnMut(&Simulation) -> bool) -> bool {
        self.past.prepare(&self.simulation);
        let (before, began, simulation) = (self.bookmark(), self.simulation.cluster.now(), go_on(&mut self.simulation));
        let (mut steps, mut goes_on, mut is_done) = (0, true, done(simulation));
        while goes_on && !is_done {
            (steps, goes_on) = (steps + 1, simulation.step());
            is_done = done(simulation);
        }
        self.past.push(Move::Work(steps));
        // Finding that out has run down timers that change nothing, such as the deadline of a finished rollout.
        if !is_done && self.simulation.within_limits().is_ok() {
            let rest = self.simulation.end_time().max(began);
            self.go_back(before);
            self.make(Move::PauseAt(rest));
        }
        is_done
    }

    /// Files are looked for in the scenario's `[files]`, then in the current folder, then beside the scenario.
    fn understand(&mut self, line: &str, kept: &mut Arc<Kept>) -> Result<(String, Command), Error> {
        let folders = [ScenarioInputs::beside(Path::new("")), self.original.compiled.inputs.clone()];
        let reader = Reader::new(&self.files, &folders);
        let understood = kept.admit(line, &reader, self.simulation.steps.len() + 1, &self.simulation.compiled.settings);
        self.files_read.extend(reader.paths());
        reader.notes().into_iter().for_each(|note| self.simulation.tools.note(note));
        understood
    }

    /// The command of a line, which is not kept.
    pub fn parse(&mut self, line: &str) -> Result<Command, Error> {
        Ok(self.understand(line, &mut self.kept.clone())?.1)
    }

    /// A copy of the run in which a command has just been started, as its last.
    pub fn aside(&mut self, command: Command) -> Simulation {
        let cheap = (!command.reads_history()).then(|| self.past.cheap_copy(&self.simulation).ok());
        let mut copy = cheap.flatten().unwrap_or_else(|| self.simulation.clone());
        copy.start_now(command);
        copy
    }

    /// Answers a command that only looks, between two decisions of one instant. No step can run there, so none is kept.
    pub fn peek(&mut self, command: Command) -> Option<Run> {
        if self.simulation.cluster.is_settled() {
            return None;
        }
        self.aside(command).runs.pop().filter(|run| run.ended.is_some_and(|(_, writes)| writes == run.writes_before))
    }

    /// How long it is until anything is written, if the run is left alone.
    pub fn time_to_next_write(&mut self) -> Option<Duration> {
        let mut future = self.past.cheap_copy(&self.simulation).ok()?;
        let writes = |simulation: &Simulation| simulation.cluster.server().journal().len();
        let before = writes(go_on(&mut future));
        while writes(&future) == before && future.step() {}
        (writes(&future) > before).then(|| future.cluster.now() - self.simulation.cluster.now())
    }

    /// Lets this instant settle, starts a command, and stops before anything reacts. Returns its place among the runs.
    pub fn enter(&mut self, line: &str) -> Result<usize, Error> {
        let mut kept = self.kept.clone();
        let (line, command) = self.understand(line, &mut kept)?;
        let files = (!Arc::ptr_eq(&kept, &self.kept)).then(|| kept.files.clone());
        self.kept = kept;
        self.wait(Duration::ZERO);
        let place = self.simulation.runs.len();
        self.make(Move::Add { line, command, files });
        self.run_until(|simulation| simulation.runs.len() > place);
        self.simulation.within_limits().map(|()| place)
    }

    /// The files on disk that the scenario and the commands have read.
    pub fn files_read(&self) -> Vec<PathBuf> {
        self.files_read.iter().cloned().collect()
    }

    /// The scenario that replays all that has happened, and then goes on until nothing more does.
    pub fn to_file(&self) -> File {
        let mut future = self.simulation.clone();
        go_on(&mut future).run_to_end();
        let mut file = self.simulation.compiled.file.clone();
        future.mark_failed_steps(&mut file);
        file
    }
}

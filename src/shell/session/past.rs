//! Going back, without a copy of the run for each line.
//!
//! A copy costs as much as the run is long. So a session keeps its moves and a few copies, and goes back by making the
//! same moves again from the nearest copy. A run is deterministic, so that gives the very same state.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    api::Time,
    clients::Command,
    manifest::Error,
    scenario::file,
    simulation::{End, Simulation, take_interrupt},
};

const MOST_COPIES: usize = 12;

/// One thing that a session does to its run.
pub enum Move {
    /// Lets all happen that is due by this time.
    PauseAt(Time),
    /// So many of the run's smallest steps.
    Work(usize),
    /// Adds a step at the present time. `files` are the scenario's new `[files]`, if the step has changed them.
    Add { line: String, command: Command, files: Option<BTreeMap<String, String>> },
}

/// Lets a run that has come to rest go on.
pub fn go_on(simulation: &mut Simulation) -> &mut Simulation {
    simulation.end.take_if(|end| !matches!(end, End::Limit(_)));
    simulation
}

impl Move {
    pub fn make(&self, simulation: &mut Simulation) {
        let simulation = go_on(simulation);
        match self {
            Self::PauseAt(time) => simulation.pause_at(*time),
            Self::Work(steps) => (0..*steps).for_each(|_| _ = simulation.step()),
            Self::Add { line, command, files } => {
                let at = simulation.elapsed();
                simulation.add_step(at, command.clone());
                let compiled = Arc::make_mut(&mut simulation.compiled);
                compiled.steps.extend(simulation.steps.last().cloned());
                compiled.file.step.push(file::Step { at: Some(at.into()), run: line.clone(), ..file::Step::default() });
                if let Some(files) = files {
                    compiled.file.files = files.clone();
                }
            }
        }
    }
}

/// The run as it was after some of the moves.
struct Checkpoint {
    moves: usize,
    simulation: Simulation,
}

#[derive(Default)]
pub struct Past {
    moves: Vec<Move>,
    /// Oldest first. The first is from before any move.
    copies: Vec<Checkpoint>,
    /// A twin of the run that forgets its history, and so stays cheap to copy.
    twin: Option<Checkpoint>,
}

fn size(simulation: &Simulation) -> usize {
    simulation.cluster.server().journal().len() + simulation.runs.len()
}

impl Past {
    pub fn len(&self) -> usize {
        self.moves.len()
    }

    /// To be called before each move. A copy is due when the run has grown by half, so all copies cost a few times the last.
    pub fn prepare(&mut self, present: &Simulation) {
        if self.copies.last().is_none_or(|last| size(present) > 200 + size(&last.simulation) * 3 / 2) {
            self.copy(present);
        }
    }

    fn copy(&mut self, present: &Simulation) {
        if self.copies.len() == MOST_COPIES {
            self.copies.remove(1);
        }
        self.copies.push(Checkpoint { moves: self.len(), simulation: present.clone() });
    }

    pub fn push(&mut self, made: Move) {
        self.moves.push(made);
    }

    /// Drops all but the first `count` moves, and puts the run as it was after them in place of the present one.
    pub fn go_back(&mut self, count: usize, present: &mut Simulation) {
        self.moves.truncate(count);
        self.copies.retain(|copy| copy.moves <= count);
        self.twin.take_if(|twin| twin.moves > count);
        let Some(nearest) = self.copies.last() else { return };
        take_interrupt();
        // An interrupt would leave it half done, so then it begins again.
        loop {
            *present = nearest.simulation.clone();
            self.moves[nearest.moves..].iter().for_each(|made| made.make(present));
            if !take_interrupt() {
                break;
            }
        }
        if nearest.moves < count {
            self.copy(present);
        }
    }

    /// A copy of the present without its history, to look ahead with.
    pub fn cheap_copy(&mut self, present: &Simulation) -> Result<Simulation, Error> {
        let Checkpoint { moves, mut simulation } =
            self.twin.take().unwrap_or_else(|| Checkpoint { moves: self.len(), simulation: present.clone() });
        self.moves[moves..].iter().for_each(|made| made.make(&mut simulation));
        simulation.within_limits()?;
        // How long a run waits for retries counts from its last command, so that one stays.
        let last_run = simulation.runs.last().cloned();
        simulation.forget();
        if simulation.runs.is_empty() {
            simulation.runs.extend(last_run);
        }
        simulation.failures.clear();
        let copy = simulation.clone();
        self.twin = Some(Checkpoint { moves: self.len(), simulation });
        Ok(copy)
    }
}

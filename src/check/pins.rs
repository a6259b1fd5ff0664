//! Writing down an order of work as `[[pin]]`s, which name controllers and objects and so outlast a release.

use std::time::Duration;

use super::trial::Trial;
use crate::{
    runtime::Choice,
    scenario::file::{File, Pin},
    simulation::{Scenario, Simulation},
};

/// Counts the moments with a choice within each instant, as a pin's `turn` does.
#[derive(Clone, Copy, Default)]
pub struct Turns(Duration, u32);

impl Turns {
    pub fn next(&mut self, simulation: &Simulation) {
        *self = Self(simulation.elapsed(), if self.0 == simulation.elapsed() { self.1 + 1 } else { 1 });
    }

    /// The pin that takes this choice at the present turn.
    pub fn pin(self, simulation: &Simulation, choice: Choice) -> Pin {
        let object = choice.key.and_then(|key| simulation.cluster.server().known(key)).map(|it| it.short_path());
        Pin { at: self.0.into(), turn: self.1, controller: choice.controller.map(String::from), object }
    }
}

/// A shuffled scenario's file, with pins in the place of the shuffling.
pub fn unshuffled(scenario: &Scenario) -> Option<File> {
    let mut drawn = Vec::new();
    let note = |simulation: &mut Simulation| {
        drawn.push(simulation.cluster.drawn_choice().map(|choice| (choice.controller, choice.key)));
        true
    };
    Trial::start(scenario).ok()?.run_while(note).ok()?;
    let in_order = scenario.edited(|file| (file.cluster.order, file.pin) = (None, Vec::new())).ok()?;
    let (mut drawn, mut turns, mut pin) = (drawn.into_iter(), Turns::default(), Vec::new());
    let follow = |simulation: &mut Simulation| {
        let (Some(wanted), choices) = (drawn.next(), simulation.cluster.choices()) else { return false };
        if choices.len() > 1 {
            turns.next(simulation);
        }
        if let Some(&choice) = choices.iter().skip(1).find(|it| Some((it.controller, it.key)) == wanted) {
            pin.push(turns.pin(simulation, choice));
            simulation.cluster.prefer(choice);
        }
        true
    };
    Trial::start(&in_order).ok()?.run_while(follow).ok()?;
    Some(File { pin, ..in_order.compiled.file.clone() })
}

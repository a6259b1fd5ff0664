//! Writing a scenario down so that it replays anywhere. `check`, `serve` and the shell all save through this.

use super::{Scenario, Simulation};
use crate::scenario::{ScenarioInputs, Setting, file::File};

impl Scenario {
    /// Its file, with all that it takes from outside written into it: the seed, other files and `--set`.
    ///
    /// [`File::hide_secrets`] must come before it is written anywhere.
    pub(crate) fn self_contained(&self) -> File {
        let mut file = self.file_with_seed();
        file.files.extend(self.compiled.borrowed.iter().map(|(name, source)| (name.clone(), source.text.clone())));
        file.set.extend(self.compiled.inputs.settings.iter().map(Setting::to_string));
        file
    }

    /// The inputs for compiling [that file](Self::self_contained): those that it does not hold.
    pub(crate) fn remaining_inputs(&self) -> ScenarioInputs {
        ScenarioInputs { path: None, settings: Vec::new(), ..self.compiled.inputs.clone() }
    }
}

impl Simulation {
    /// Marks the steps that have failed in this run as expected to, so that a replay does not fail over them.
    pub(crate) fn mark_failed_steps(&self, file: &mut File) {
        for run in &self.runs {
            if let Some((step, code)) = file.step.get_mut(run.step as usize - 1).zip(run.task.exit) {
                step.fails = code != 0;
            }
        }
    }
}

//! A lesson's task, and judging a student's run against its goals.

use serde::Serialize;

use crate::{
    api::human_duration,
    manifest::{Error, Source},
    scenario::{Expectation, ScenarioInputs, file::Expect},
    simulation::{self, Scenario, Simulation},
};

#[derive(Serialize)]
pub struct Task {
    pub brief: String,
    pub goals: Vec<String>,
    pub hints: Vec<String>,
    /// Lines for the shell that meet the goals.
    pub answer: Vec<String>,
    pub explanation: String,
    /// A scenario. The student takes over at its `until`.
    #[serde(skip)]
    pub(super) cluster: String,
    /// For each goal, what must all hold.
    #[serde(skip)]
    pub(super) conditions: Vec<Vec<Condition>>,
}

/// The `object` and `that` of an expectation, which must hold at the end, or whenever an instant has settled.
pub(super) struct Condition {
    pub always: bool,
    pub object: String,
    pub that: String,
}

#[derive(Serialize)]
pub struct Verdict {
    pub passed: bool,
    pub goals: Vec<GoalResult>,
}

#[derive(Serialize)]
pub struct GoalResult {
    pub goal: String,
    pub met: bool,
    /// What was seen instead, if it is not met.
    pub seen: String,
}

impl Task {
    pub fn scenario(&self) -> Result<Scenario, Error> {
        Scenario::read(Source::new("task", &self.cluster), ScenarioInputs::default())
    }

    /// Judges all that has been done in a shell, and all that follows if the cluster is left alone.
    pub fn check(&self, simulation: &Simulation) -> Verdict {
        let misses = self.misses(simulation).unwrap_or_else(|error| vec![Some(error.to_string()); self.goals.len()]);
        let result = |(goal, miss): (&String, Option<String>)| GoalResult {
            goal: goal.clone(),
            met: miss.is_none(),
            seen: miss.unwrap_or_default(),
        };
        let goals: Vec<GoalResult> = self.goals.iter().zip(misses).map(result).collect();
        Verdict { passed: goals.iter().all(|it| it.met), goals }
    }

    /// Replays the run, and gives for each goal the first thing that goes against it.
    fn misses(&self, simulation: &Simulation) -> Result<Vec<Option<String>>, Error> {
        let conditions =
            self.conditions.iter().enumerate().flat_map(|(goal, all)| all.iter().map(move |it| (goal, it)));
        let mut file = simulation.compiled.file.clone();
        file.expect = conditions.clone().map(|(_, it)| it.to_expect()).collect();
        let scenario = Scenario::compile(file, None, ScenarioInputs::default())?;
        let (mut replay, mut misses) = (scenario.start()?, vec![None; self.goals.len()]);
        loop {
            let has_ended = !replay.step();
            if has_ended || replay.cluster.is_settled() {
                for ((goal, condition), expectation) in conditions.clone().zip(&scenario.compiled.expectations) {
                    if misses[goal].is_none() && (condition.always || has_ended) {
                        misses[goal] = condition.miss(expectation, &replay);
                    }
                }
            }
            if has_ended {
                return replay.within_limits().map(|()| misses);
            }
        }
    }
}

impl Condition {
    fn to_expect(&self) -> Expect {
        Expect { object: Some(self.object.clone()), that: Some(self.that.clone()), ..Expect::default() }
    }

    fn miss(&self, expectation: &Expectation, run: &Simulation) -> Option<String> {
        let seen = match expectation.judge(run) {
            simulation::Verdict::Holds => return None,
            simulation::Verdict::Fails(seen) => seen,
            simulation::Verdict::Early(reason) => reason.into(),
        };
        let when = if self.always { format!("at {}", human_duration(run.elapsed())) } else { "in the end".into() };
        Some(format!("{} {when}: {seen}", self.object))
    }
}

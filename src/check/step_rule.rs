//! Which steps shrinking may drop. Without the steps that should make it true, an "eventually" fails for any controller.

use super::{
    simpler::Scope,
    trial::{PANIC, Violation},
};
use crate::{
    apiserver::Actor,
    scenario::{
        file::File,
        invariant::{Invariant, PropertyKind},
    },
    simulation::{Scenario, Simulation},
};

/// When a scenario with other steps still shows the same fault.
pub enum StepRule {
    /// Whenever it fails.
    Free,
    /// The failure needs an order, a latency or a fault. One that fails without those is a different failure.
    NeedsSchedule,
    /// The property holds with no steps at all, so some step breaks it. What is seen must stay the same.
    SameComplaint(String),
    /// Any step that writes may be the one that should have made it true. These are their command lines.
    Keeps(Vec<String>),
}

/// How much of a scenario may change, for a failure of this property.
pub fn scope(scenario: &Scenario, violation: &Violation) -> Scope {
    let is_built_in = violation.property == PANIC || Invariant::EACH.iter().any(|it| it.name() == violation.property);
    let is_closure = scenario.extensions.properties.iter().any(|it| it.name == violation.property);
    if is_built_in && !is_closure { Scope::Everything } else { Scope::Steps }
}

impl StepRule {
    /// `run` is the failing run of `scenario`. `fails` says whether a file fails in the same way.
    pub fn of(
        scenario: &Scenario,
        violation: &Violation,
        run: Option<&Simulation>,
        mut fails: impl FnMut(File) -> bool,
    ) -> Self {
        let file = &scenario.compiled.file;
        let closure = scenario.extensions.properties.iter().find(|it| it.name == violation.property);
        let is_about_end = closure.map_or(!violation.variant.is_empty(), |it| it.kind == PropertyKind::Eventually);
        if scope(scenario, violation) == Scope::Everything {
            Self::Free
        } else if unscheduled(file) != *file && !fails(unscheduled(file)) {
            Self::NeedsSchedule
        } else if !is_about_end {
            Self::Free
        } else if !fails(File { step: Vec::new(), ..unscheduled(file) }) {
            Self::SameComplaint(violation.complaint.clone())
        } else {
            let writes = run.map_or(&[][..], |run| run.cluster.server().journal().all());
            let has_written = |number: u32| writes.iter().any(|entry| entry.actor == Actor::Step(number));
            Self::Keeps((1..).zip(&file.step).filter(|it| has_written(it.0)).map(|it| it.1.run.clone()).collect())
        }
    }

    /// Whether `smaller`, which fails with this violation, may take the place of `best`.
    pub fn allows(&self, best: &File, smaller: &File, violation: &Violation, fails: impl FnOnce(File) -> bool) -> bool {
        match self {
            _ if smaller.step == best.step => true,
            Self::Free => true,
            Self::NeedsSchedule => !fails(unscheduled(smaller)),
            Self::SameComplaint(complaint) => violation.complaint == *complaint,
            Self::Keeps(lines) => {
                let writers = |file: &File| file.step.iter().filter(|it| lines.contains(&it.run)).cloned().collect();
                let (before, after): (Vec<_>, Vec<_>) = (writers(best), writers(smaller));
                before == after
            }
        }
    }
}

/// The same file with no order, latency or fault.
pub fn unscheduled(file: &File) -> File {
    let mut file = File { latency: Default::default(), fault: Vec::new(), pin: Vec::new(), ..file.clone() };
    file.cluster.order = None;
    file
}

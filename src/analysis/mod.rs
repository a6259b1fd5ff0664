//! Answers read off a run's journal and state: figures, findings with tried advice, and chains of causes.

mod advice;
mod coverage;
mod diagnose;
mod figures;

pub mod plan;

mod services;
mod tree;
mod unserved;
pub mod why;

pub use coverage::Coverage;
pub use diagnose::{Diagnosis, diagnose};
pub use figures::{Figures, durations};

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    api::human_duration,
    findings::{Finding, RuleContext, Scope, rules},
    simulation::{End, Simulation},
};

pub use services::ServiceFigures;
pub use tree::Branch;
pub use unserved::Unserved;

/// What `simulate`, `plan` and `diagnose` conclude.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub workloads: Vec<Figures>,
    pub services: Vec<ServiceFigures>,
    /// The gravest last, where a terminal leaves the eye.
    pub findings: Vec<Finding>,
    pub unserved_pods: Vec<Unserved>,
    pub assumptions: Vec<String>,
    /// Remarks about the files and the commands. As text they go to standard error.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub release: plan::Release,
    /// For a plan on assumed nodes: the fewest on which every pod finds a place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes_needed: Option<usize>,
    /// When and why the run ended, and the commands that still wait.
    #[serde(skip)]
    pub ending: Vec<String>,
}

impl Summary {
    /// Sums up a run so far, and tries the advice for its findings.
    pub fn of(simulation: &Simulation) -> Self {
        let cx = RuleContext::of(simulation);
        let mut summary = Self::untried(&cx);
        // A copy of the run has no operator, so a fix that is tried on one shows nothing.
        if simulation.extensions.operator.is_none() {
            advice::try_all(&cx, &mut summary.findings);
        }
        summary
    }

    fn untried(cx: &RuleContext) -> Self {
        Self {
            workloads: figures::of(cx),
            services: services::of(cx.now),
            findings: rules::apply(cx, Scope::Run),
            unserved_pods: unserved::of(cx.now),
            assumptions: assumptions(cx),
            notes: cx.now.tools.notes.clone(),
            release: plan::Release::default(),
            nodes_needed: None,
            ending: ending(cx.now),
        }
    }
}

fn ending(simulation: &Simulation) -> Vec<String> {
    let time = human_duration(simulation.end_time() - simulation.start());
    let end = match simulation.end {
        Some(End::Until) => Some(format!("The run ends at {time}, as its `until` says.")),
        Some(End::AtRest) => Some(format!("After {time} nothing more happens.")),
        Some(End::OnlyRetries) => {
            let time = human_duration(simulation.elapsed());
            Some(format!("After {time} there are only retries, restarts and polls, which change nothing."))
        }
        Some(End::Restless) => Some(format!("The run is cut off at {time}, since it would never come to rest.")),
        Some(End::Limit(_)) | None => None,
    };
    let waiting = simulation.unfinished().map(|run| {
        let what = run.task.waits_for().map(|what| format!(" for {what}")).unwrap_or_default();
        format!("`{}` is still waiting{what}.", run.command.line())
    });
    end.into_iter().chain(waiting).collect()
}

fn assumptions(cx: &RuleContext) -> Vec<String> {
    const MOST_NAMED: usize = 30;
    let assumed: BTreeSet<String> = rules::assumed_object::assumed(cx).map(|(_, it)| it.path()).collect();
    let mut names: Vec<String> = assumed.iter().take(MOST_NAMED).cloned().collect();
    names.extend(assumed.len().checked_sub(MOST_NAMED + 1).map(|more| format!("and {} more", more + 1)));
    let objects = (!names.is_empty()).then(|| {
        format!(
            "these exist and have the keys that pods read, although the input does not show it: {}",
            names.join(", ")
        )
    });
    cx.now.compiled.start.dump.assumptions.iter().cloned().chain(objects).chain(services::assumptions(cx.now)).collect()
}

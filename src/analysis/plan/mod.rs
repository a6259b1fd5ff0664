//! What rolling out some manifests will do, before it is done.

mod alone;
mod forecast;
mod inputs;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, time::Duration};

use inputs::Sides;

use super::{Figures, Summary, advice};
use crate::{
    api::{Kind, human_duration},
    clients::How,
    environment::Placement,
    findings::{Certainty, Code, Finding, Reason, RuleContext, Scope, rules},
    manifest::{Error, Manifest},
    scenario::{Planned, ScenarioInputs, Setting, file::File},
    simulation::{Scenario, Simulation},
    words::count,
    workloads::Outcome,
};

pub use alone::Parts;
pub use forecast::Forecast;

/// How long the pods of Jobs and hooks are taken to run.
const TASKS_RUN_FOR: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Request {
    pub manifests: Vec<Manifest>,
    pub from: Option<Vec<Manifest>>,
    /// For the manifests that name none.
    pub namespace: Option<String>,
    pub nodes: Option<usize>,
    pub how: How,
    pub settings: Vec<Setting>,
}

/// The summary of the worse placement for each workload, and rollsim's remarks about the files.
pub fn plan(request: Request) -> Result<(Summary, Vec<String>), Error> {
    let (scenario, assumptions) = scenario_of(request)?;
    let spread = scenario.run()?;
    let cx = RuleContext::of(&spread);
    let mut summary = of_one_placement(&cx);
    summary.assumptions.splice(..0, assumptions);
    summary.findings.retain(|it| concerns_the_rollout(it.code));
    advice::try_all(&cx, &mut summary.findings);
    if placement_matters(&spread) && scenario.compiled.file.cluster.placement.is_none() {
        let packed = scenario.edited(|file| file.cluster.placement = Some(Placement::Pack))?.run()?;
        take_the_worse(&mut summary, &RuleContext::of(&packed));
    }
    let mut rests = forecast::rests(&scenario, &spread);
    for figures in &mut summary.workloads {
        figures.forecast.get_or_insert_default().if_never_ready =
            rests.remove(&(figures.namespace.clone(), figures.path.clone()));
    }
    summary.findings.extend(rules::apply(&cx, Scope::Plan));
    summary.findings.sort_by_key(|it| (it.severity, it.code));
    // A refused workload stays as it is, and its row would read as a rollout that completes.
    for refusal in summary.findings.iter().filter(|it| it.code == Code::Refused) {
        let is_refused = |it: &super::figures::Figures| {
            it.namespace == refusal.namespace && format!("{}/{}", it.kind.to_lowercase(), it.name) == refusal.object
        };
        summary.workloads.retain(|it| !is_refused(it));
    }
    describe_surroundings(&mut summary, &scenario, &spread);
    Ok((summary, spread.tools.notes.clone()))
}

/// The old side running and one step that writes the new, and what that assumes.
fn scenario_of(request: Request) -> Result<(Scenario, Vec<String>), Error> {
    let Request { manifests, from, namespace, nodes, how, settings } = request;
    let has_old = from.is_some();

    let Sides { old, new, assumptions } = Sides::of(manifests, from, namespace.as_deref(), how);
    if nodes.is_some() && old.iter().any(|it| it.kind() == "Node") {
        return Err(Error::new("the input holds Node objects, so --nodes cannot be used with it"));
    }
    let planned = Some(Planned { manifests: new, how, has_old, nodes });
    let folder =
        ScenarioInputs { manifests: old, planned, tasks_run_for: Some(TASKS_RUN_FOR), ..ScenarioInputs::default() };
    Ok((Scenario::compile(File::default(), None, folder)?.with_settings(&settings)?, assumptions))
}

/// What a dump given with `--from` has left lying about is for `diagnose`.
fn concerns_the_rollout(code: Code) -> bool {
    code != Code::LeftBehind
}

fn of_one_placement(cx: &RuleContext) -> Summary {
    let (mut summary, peaks) = (Summary::untried(cx), forecast::peaks(cx.now));
    for figures in &mut summary.workloads {
        let extra = |resource| peaks.get(&figures.id).map_or(0, |peak| peak.of(resource).milli);
        figures.forecast = Some(Forecast {
            extra_cpu_millicores: extra("cpu"),
            extra_memory_bytes: extra("memory") / 1000,
            if_never_ready: None,
            has_readiness_probe: cx.server().known(figures.id).and_then(|it| it.pod_spec()).is_some_and(|it| {
                it.containers.iter().any(|it| it.readiness_probe.is_some() || it.startup_probe.is_some())
            }),
        });
    }
    Summary { ending: Vec::new(), ..summary }
}

fn placement_matters(simulation: &Simulation) -> bool {
    let store = simulation.cluster.store();
    let cares = |spec: &crate::api::PodSpec| spec.is_unsociable() || spec.claims().next().is_some();
    store.all(Kind::Node).any(|it| !it.is_assumed())
        || simulation.workloads().any(|(it, _)| it.pod_spec().is_some_and(|it| cares(it)))
}

fn take_the_worse(summary: &mut Summary, packed: &RuleContext) {
    let other = of_one_placement(packed);
    let badness = |it: &Figures| {
        let fails = matches!(it.outcome, Outcome::Stuck | Outcome::Failed);
        (fails, it.downtime, it.min_available.map(|it| -it), it.max_pods_with_terminating, it.duration)
    };
    let mut by_name: rustc_hash::FxHashMap<_, _> =
        other.workloads.into_iter().map(|it| ((it.namespace.clone(), it.path.clone()), it)).collect();
    for figures in &mut summary.workloads {
        let packed = by_name.remove(&(figures.namespace.clone(), figures.path.clone()));
        if let Some(worse) = packed.filter(|it| badness(it) > badness(figures)) {
            *figures = worse;
        }
    }
    for (own, packed) in summary.services.iter_mut().zip(other.services).filter(|(a, b)| a.name == b.name) {
        if packed.failed_requests > own.failed_requests {
            *own = packed;
        }
    }
    let key = |it: &Finding| (it.code, it.namespace.clone(), it.object.clone());
    let (spread, both): (BTreeSet<_>, BTreeSet<_>) =
        (summary.findings.iter().map(key).collect(), other.findings.iter().map(key).collect());
    let mut only_packed = other.findings;
    only_packed.retain(|it| concerns_the_rollout(it.code) && !spread.contains(&key(it)));
    advice::try_all(packed, &mut only_packed);
    let only_spread = summary
        .findings
        .iter_mut()
        .filter(|it| !both.contains(&key(it)))
        .map(|it| (it, "spreads the new pods over the nodes, as it prefers to"));
    let lopsided = only_spread.chain(only_packed.iter_mut().map(|it| (it, "packs the new pods onto few nodes")));
    for (finding, when) in lopsided.filter(|(it, _)| matches!(it.code, Code::Stuck | Code::Failed | Code::Downtime)) {
        finding.certainty = Certainty::Likely;
        finding.why.push(format!("this happens only if the scheduler {when}"));
    }
    summary.findings.extend(only_packed);
}

/// Adds the assumptions about nodes and time.
fn describe_surroundings(summary: &mut Summary, scenario: &Scenario, spread: &Simulation) {
    if summary.workloads.is_empty() {
        let idle = "these files hold no workload, so nothing rolls out: give them together with their workloads";
        let refused = summary.findings.iter().any(|it| it.code == Code::Refused);
        return summary.assumptions = (!refused).then(|| idle.into()).into_iter().collect();
    }
    let assumed = spread.cluster.store().all(Kind::Node).filter(|it| it.is_assumed()).count();
    if assumed > 0 {
        let given = scenario.compiled.inputs.planned.as_ref().and_then(|it| it.nodes);
        let is_crowded =
            summary.findings.iter().any(|it| matches!(it.reason, Some(Reason::AntiAffinity | Reason::HostPort)));
        if given.is_none() || is_crowded {
            summary.nodes_needed = nodes_needed(scenario, spread);
        }
        let nodes = if given.is_some() { count(assumed, "node") } else { "enough nodes".into() };
        summary.assumptions.push(format!(
            "{nodes}, each in a zone of its own, with room for any pod and every label; add Node objects to check requests and selectors"
        ));
    }
    summary.assumptions.push(match scenario.compiled.file.image.is_empty() {
        true => format!(
            "a pod starts in 2s, answers at once, and stops in 1s plus its preStop sleep; a Job's pod runs for {}",
            human_duration(TASKS_RUN_FOR)
        ),
        false => "pods take the times given, and otherwise start in 2s, answer at once, and stop in 1s".into(),
    });
}

/// The fewest nodes on which every pod finds a place, if some number does.
fn nodes_needed(scenario: &Scenario, spread: &Simulation) -> Option<usize> {
    if !spread.workloads().any(|(it, _)| it.pod_spec().is_some_and(|spec| spec.is_unsociable())) {
        return Some(1);
    }
    // Packing needs fewer only by luck.
    let run = |nodes: Option<usize>| {
        let mut folder = scenario.compiled.inputs.clone();
        folder.planned.iter_mut().for_each(|it| it.nodes = nodes);
        Scenario::compile(scenario.compiled.file.clone(), None, folder).ok()?.run().ok()
    };
    let fits = |run: &Simulation| {
        let waits = |it: &crate::api::Pod| it.status.unschedulable.is_some();
        !run.cluster.store().all(Kind::Pod).any(|it| it.pod().is_some_and(waits))
            && run.workloads().all(|(it, _)| run.standing(it.id) != Some(Outcome::Failed))
    };
    let is_roomy = scenario.compiled.inputs.planned.as_ref().is_some_and(|it| it.nodes.is_none());
    let nodes_of = |run: &Simulation| fits(run).then(|| run.cluster.store().count(Kind::Node));
    let (mut too_few, mut enough) = (0, if is_roomy { nodes_of(spread) } else { nodes_of(&run(None)?) }?);
    while enough - too_few > 1 {
        let middle = usize::midpoint(too_few, enough);
        *if run(Some(middle)).is_some_and(|it| fits(&it)) { &mut enough } else { &mut too_few } = middle;
    }
    Some(enough)
}

//! How many assumed nodes, and how many zones, a rollout needs.

use crate::{
    analysis::{Summary, advice},
    api::{Kind, Pod, PodSpec, annotation::ZONES},
    findings::{Certainty, Finding, Reason, RuleContext, Severity, rules::stuck},
    scenario::Planned,
    simulation::{Scenario, Simulation},
    words::count,
    workloads::Outcome,
};

/// What most regions of the large clouds have.
const USUAL_ZONES: usize = 3;

/// Adds the numbers needed, and what is assumed about the nodes.
pub fn describe(summary: &mut Summary, scenario: &Scenario, spread: &Simulation) {
    let assumed = spread.cluster.store().all(Kind::Node).filter(|it| it.is_assumed()).count();
    let Some(Planned { nodes, zones, .. }) = scenario.compiled.inputs.planned.as_ref().filter(|_| assumed > 0) else {
        return;
    };
    let is_crowded =
        summary.findings.iter().any(|it| matches!(it.reason, Some(Reason::AntiAffinity | Reason::HostPort)));
    let any_spec =
        |test: fn(&PodSpec) -> bool| spread.workloads().any(|(it, _)| it.pod_spec().is_some_and(|spec| test(spec)));
    if nodes.is_none() || is_crowded {
        summary.nodes_needed = match any_spec(|it| it.is_unsociable()) {
            true => fewest(scenario, |planned, number| planned.nodes = number),
            false => Some(1),
        };
    }
    if any_spec(shuns_by_zone) && (zones.is_none() || is_crowded) {
        summary.release.zones_needed =
            fewest(scenario, |planned, number| (planned.nodes, planned.zones) = (None, number));
        let needed = summary.release.zones_needed.filter(|&it| it > USUAL_ZONES && zones.is_none() && !is_crowded);
        summary.findings.extend(needed.and_then(|needed| in_a_usual_region(scenario, needed)).into_iter().flatten());
    }
    let nodes = if nodes.is_some() { count(assumed, "node") } else { "enough nodes".into() };
    let zones = zones.map_or(", each in a zone of its own,".into(), |zones| format!(" in {},", count(zones, "zone")));
    summary.assumptions.push(format!(
        "{nodes}{zones} with room for any pod and every label; add Node objects to check requests and selectors"
    ));
}

fn shuns_by_zone(spec: &PodSpec) -> bool {
    spec.affinity.pod_anti_affinity.required.iter().any(|it| ZONES.contains(&it.topology_key.as_str()))
}

fn run_with(scenario: &Scenario, change: impl Fn(&mut Planned)) -> Option<Simulation> {
    let mut inputs = scenario.compiled.inputs.clone();
    inputs.planned.iter_mut().for_each(change);
    Scenario::compile(scenario.compiled.file.clone(), None, inputs).ok()?.run().ok()
}

/// The lowest number with which every pod finds a place, if some number does. Packing needs fewer only by luck.
fn fewest(scenario: &Scenario, set: fn(&mut Planned, Option<usize>)) -> Option<usize> {
    let fitting = |number| {
        let run = run_with(scenario, |planned| set(planned, number))?;
        let waits = |it: &Pod| it.status.unschedulable.is_some();
        let fits = !run.cluster.store().all(Kind::Pod).any(|it| it.pod().is_some_and(waits))
            && run.workloads().all(|(it, _)| run.standing(it.id) != Some(Outcome::Failed));
        fits.then(|| run.cluster.store().count(Kind::Node))
    };
    let (mut too_few, mut enough) = (0, fitting(None)?);
    while enough - too_few > 1 {
        let middle = usize::midpoint(too_few, enough);
        *if fitting(Some(middle)).is_some() { &mut enough } else { &mut too_few } = middle;
    }
    Some(enough)
}

/// What would be stuck with the usual number of zones, as warnings.
fn in_a_usual_region(scenario: &Scenario, needed: usize) -> Option<Vec<Finding>> {
    let run = run_with(scenario, |planned| planned.zones = Some(USUAL_ZONES))?;
    let cx = RuleContext::of(&run);
    let mut findings = stuck::check(&cx);
    findings.retain(|it| it.reason == Some(Reason::AntiAffinity));
    advice::try_all(&cx, &mut findings);
    for finding in &mut findings {
        (finding.severity, finding.certainty) = (Severity::Warning, Certainty::Likely);
        finding.message = format!("with {USUAL_ZONES} zones, as most regions have, {}", finding.message);
        finding.why.push(format!(
            "the rollout needs {needed} zones, and more nodes do not help; --zones says how many you have"
        ));
    }
    Some(findings)
}

//! What rolling out some manifests will do, before it is done.

mod alone;
mod annotations;
mod changes;
mod drains;
mod forecast;
mod inputs;
mod names;
mod room;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, time::Duration};

use annotations::Allowed;
use inputs::Sides;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Figures, Summary, advice};
use crate::{
    api::{Kind, Text, human_duration},
    clients::How,
    environment::Placement,
    findings::{Certainty, Code, Field, Finding, RuleContext, Scope, Severity, rules},
    manifest::{Error, Manifest},
    scenario::{
        Planned, ScenarioInputs, Setting,
        file::{File, Image},
    },
    simulation::{Scenario, Simulation},
    workloads::{Outcome, workload_of},
};

pub use alone::Parts;
pub use changes::{Action, Change};
pub use drains::Drain;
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
    pub zones: Option<usize>,
    pub how: How,
    pub settings: Vec<Setting>,
    /// Whether to drain each node afterwards.
    pub drains: bool,
    /// The codes that are accepted for every object.
    pub allowed: Vec<Code>,
}

/// What only a plan adds to a summary.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// `None` if the old version was not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drains: Option<Vec<Drain>>,
    /// On assumed nodes, if pods refuse to share a zone: the fewest zones in which every pod finds a place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zones_needed: Option<usize>,
}

impl Request {
    /// A plan of these manifests with every choice left open.
    pub fn of(manifests: Vec<Manifest>) -> Self {
        let (how, settings, allowed) = (How::usual_for(&manifests), Vec::new(), Vec::new());
        Self { manifests, from: None, namespace: None, nodes: None, zones: None, how, settings, drains: false, allowed }
    }
}

/// The summary of the worse placement for each workload.
pub fn plan(request: Request) -> Result<Summary, Error> {
    let (wants_drains, allowed_codes) = (request.drains, request.allowed.clone());
    let (scenario, assumptions) = scenario_of(request)?;
    let spread = scenario.run()?;
    let cx = RuleContext::of(&spread);
    let planned = scenario.compiled.inputs.planned.iter().flat_map(|it| &it.manifests);
    // An object that the release drops can accept that only in its old manifest.
    let old = spread.tools.origins.iter().filter(|it| cx.store().get(*it.0).is_none()).map(|it| it.1);
    let allowed = Allowed::read(planned.chain(old))?;
    let mut summary = of_one_placement(&cx);
    summary.assumptions.splice(..0, assumptions);
    summary.findings.retain(|it| concerns_the_rollout(it.code));
    advice::try_all(&cx, &mut summary.findings);
    if placement_matters(&spread) && scenario.compiled.file.cluster.placement.is_none() {
        let packed = scenario.edited(|file| file.cluster.placement = Some(Placement::Pack))?.run()?;
        take_the_worse(&mut summary, &RuleContext::of(&packed));
    }
    let mut of_manifests = rules::apply(&cx, Scope::Plan);
    advice::try_all(&cx, &mut of_manifests);
    summary.findings.extend(of_manifests);
    finish_figures(&mut summary, forecast::rests(&scenario, &spread));
    describe_surroundings(&mut summary, &scenario, &spread);
    summary.release.changes = cx.has_old_side().then(|| changes::of(&cx));
    if wants_drains {
        add_drains(&mut summary, &cx);
    }
    for finding in &mut summary.findings {
        finding.accepted = allowed_codes.contains(&finding.code) || allowed.accepts(&cx, finding);
        finding.place = place_of(&cx, finding);
        if is_bystander_in_trouble(&cx, finding) {
            finding.severity = Severity::Note;
            finding.why.push("the dump shows this trouble already, and the release does not touch it".into());
        }
    }
    summary.findings.sort_by_key(|it| (!it.accepted, it.severity, it.code));
    names::replace_invented(&cx, &mut summary);
    Ok(summary)
}

/// The old side running and one step that writes the new, and what that assumes.
pub fn scenario_of(request: Request) -> Result<(Scenario, Vec<String>), Error> {
    let Request { manifests, from, namespace, nodes, zones, how, settings, .. } = request;
    let has_old = from.is_some();
    let Sides { old, new, assumptions } = Sides::of(manifests, from, namespace.as_deref(), how);
    let flag = nodes.map(|_| "--nodes").or(zones.map(|_| "--zones"));
    if let Some(flag) = flag.filter(|_| old.iter().any(|it| it.kind() == "Node")) {
        return Err(Error::new(format!("the input holds Node objects, so {flag} cannot be used with it")));
    }
    let mut file = File { image: annotations::image_entries(&new, &old)?, ..File::default() };
    // The times for all pods come first, so that a workload's own win.
    if !file.image.is_empty() {
        file.image.insert(0, Image { name: "*".into(), ..Image::default() });
    }
    let planned = Some(Planned { manifests: new, how, has_old, nodes, zones });
    let folder =
        ScenarioInputs { manifests: old, planned, tasks_run_for: Some(TASKS_RUN_FOR), ..ScenarioInputs::default() };
    Ok((Scenario::compile(file, None, folder)?.with_settings(&settings)?, assumptions))
}

/// Adds what becomes of each workload if it never gets ready, and lets none read as complete that is not.
fn finish_figures(summary: &mut Summary, mut rests: FxHashMap<(Text, String), forecast::Rest>) {
    let with_code = |code| -> BTreeSet<(Text, String)> {
        summary
            .findings
            .iter()
            .filter(|it| it.code == code)
            .map(|it| (it.namespace.clone(), it.object.clone()))
            .collect()
    };
    let (refused, held_back) = (with_code(Code::Refused), with_code(Code::HeldBack));
    let name = |it: &Figures| (it.namespace.clone(), format!("{}/{}", it.kind.to_lowercase(), it.name));
    // A refused workload stays as it is, and its row would read as a rollout that completes.
    summary.workloads.retain(|it| !refused.contains(&name(it)));
    for figures in &mut summary.workloads {
        figures.forecast.get_or_insert_default().if_never_ready =
            rests.remove(&(figures.namespace.clone(), figures.path.clone()));
        if held_back.contains(&name(figures)) {
            (figures.outcome, figures.duration) = (Outcome::Paused, None);
        }
    }
}

fn is_bystander_in_trouble(cx: &RuleContext, finding: &Finding) -> bool {
    let id = workload_of(cx.server(), finding.subject).map_or(finding.subject, |it| it.id);
    let has_failed = cx.now.standing(id) == Some(Outcome::Failed);
    finding.severity > Severity::Note
        && cx.origin(id).is_some_and(Manifest::is_dumped)
        && (has_failed || cx.dump_shows_trouble(id))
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
    let mut by_name: FxHashMap<_, _> =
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
    room::describe(summary, scenario, spread);
    summary.assumptions.push(match scenario.compiled.file.image.is_empty() {
        true => format!(
            "a pod starts in 2s, answers at once, and stops in 1s plus its preStop sleep; a Job's pod runs for {}",
            human_duration(TASKS_RUN_FOR)
        ),
        false => "pods take the times given, and otherwise start in 2s, answer at once, and stop in 1s".into(),
    });
}

fn add_drains(summary: &mut Summary, cx: &RuleContext) {
    let nodes = drains::nodes(cx.now);
    if nodes.len() > drains::MOST_NODES {
        summary.assumptions.push(format!(
            "of {} nodes, only the {} with the most pods are drained",
            nodes.len(),
            drains::MOST_NODES
        ));
    }
    let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
    for (drain, findings) in nodes.into_iter().take(drains::MOST_NODES).filter_map(|node| drains::rehearse(cx, node)) {
        all.push(drain);
        summary.findings.extend(findings.into_iter().filter(|it| seen.insert((it.subject, it.reason))));
    }
    all.sort_by(|a, b| a.node.cmp(&b.node));
    summary.release.drains = Some(all);
}

/// The file and line of a finding's field, or else of its object.
fn place_of(cx: &RuleContext, finding: &Finding) -> Option<(String, usize)> {
    let of_field = |field: &Field| field.file.clone().zip(field.line);
    let of_object = || {
        let own = cx.server().lineage(finding.subject).find_map(|it| cx.origin(it.id));
        let manifest = own.or(cx.now.compiled.inputs.planned.as_ref()?.manifests.first())?;
        of_field(&Field::of(Some(&manifest.origin), "metadata.name"))
    };
    finding.field.as_ref().and_then(of_field).or_else(of_object)
}

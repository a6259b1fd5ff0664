//! Advice is tried before it is given: each candidate fix is run on a copy, and judged by the same rules.

use std::{cell::LazyCell, collections::BTreeSet, time::Duration};

use super::{Code, Finding, Scene, Tried, finding::Reason, plan, rules, story};
use crate::{
    api::{Kind, Object, count, human_duration, manifest::Manifest},
    clients::Command,
    engine::Actor,
    scenario::{Folder, Gauge, Outcome, Scenario, Setting, Simulation, workload_of},
};

/// How many writes and objects the trials of one summary may cost, when each runs the whole cluster again.
const BUDGET: usize = 600_000;
/// How many findings get such trials, the gravest first.
pub const MOST_FINDINGS: usize = 12;
/// The most workloads in a plan whose fixes are tried on each alone.
const MOST_ALONE: usize = 500;

#[derive(Clone, Debug)]
pub struct Remedy {
    action: Action,
    /// A price that the counts of pods do not show.
    catch: Option<String>,
}

#[derive(Clone, Debug)]
enum Action {
    /// Command lines, run on the cluster as it is now.
    Run(Vec<String>),
    /// A change to the manifests, with which the whole scenario is run again.
    Set { settings: Vec<Setting>, label: String },
}

impl Remedy {
    pub fn run(lines: impl IntoIterator<Item = String>) -> Self {
        Self { action: Action::Run(lines.into_iter().collect()), catch: None }
    }

    pub fn set(label: String, settings: Vec<Setting>) -> Self {
        Self { action: Action::Set { settings, label }, catch: None }
    }

    /// Settings of a workload, made in its manifest from the start.
    pub fn beforehand(workload: &Object, changes: &[(&str, &str)]) -> Self {
        let label: Vec<String> = changes.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        Self::set(label.join(", "), Setting::all(workload, changes))
    }

    /// The same settings as a patch to the live workload.
    pub fn patch(workload: &Object, changes: &[(&str, &str)]) -> Self {
        let patch = Setting::as_patch(&Setting::all(workload, changes), workload).to_string();
        let again =
            (workload.class() == Kind::DeploymentConfig).then(|| story::command("rollout latest", workload, &[]));
        Self::run([story::command("patch", workload, &["--type=merge", "-p", &patch])].into_iter().chain(again))
    }

    pub fn but(self, catch: impl Into<String>) -> Self {
        Self { catch: Some(catch.into()), ..self }
    }
}

pub fn try_all(scene: &Scene, findings: &mut [Finding]) {
    let parts = LazyCell::new(|| plan::Parts::of(scene.now));
    try_with(scene, findings, |finding| parts.as_ref()?.alone(finding.subject));
}

/// `narrow` may give a smaller scenario in which a change of settings does to a finding what it would in the whole.
pub(super) fn try_with(scene: &Scene, findings: &mut [Finding], narrow: impl Fn(&Finding) -> Option<Scenario>) {
    let price = scene.server().journal().len() + scene.store().len();
    let (mut left, mut in_full) = (BUDGET, 0);
    let mut failed = BTreeSet::new();
    for (place, finding) in findings.iter_mut().rev().filter(|it| !it.remedies.is_empty()).enumerate() {
        let only_sets = finding.remedies.iter().all(|it| matches!(it.action, Action::Set { .. }));
        let alone = (only_sets && place < MOST_ALONE).then(|| narrow(finding)).flatten();
        in_full += usize::from(alone.is_none());
        for remedy in std::mem::take(&mut finding.remedies) {
            if alone.is_none() {
                let Some(rest) = left.checked_sub(price).filter(|_| in_full <= MOST_FINDINGS) else {
                    finding.why.push(
                        "not every fix was tried, since the run is large or has many findings: try one with --set"
                            .into(),
                    );
                    break;
                };
                left = rest;
            }
            let Some(tried) = attempt(scene, finding, &remedy, alone.as_ref()) else { continue };
            // A fix that fails against two findings of one workload is shown once, with the graver.
            if tried.works || failed.insert((finding.subject, tried.fix.clone())) {
                finding.tried.push(tried);
            }
        }
    }
}

/// A copy of the cluster in which these commands have been run, and all that follows from them has happened.
pub fn rehearse(simulation: &Simulation, commands: Vec<Command>) -> Simulation {
    let mut trial = simulation.clone();
    trial.leave_alone();
    commands.into_iter().for_each(|command| _ = trial.add_step(simulation.elapsed(), command));
    trial.run_to_end();
    trial
}

/// `None` if the fix cannot be put to this scenario at all.
fn attempt(scene: &Scene, finding: &Finding, remedy: &Remedy, alone: Option<&Scenario>) -> Option<Tried> {
    let (mut tried, trial, since) = match &remedy.action {
        Action::Run(lines) => {
            let commands = lines.iter().map(|line| Command::parse(line, &Folder::default()).ok());
            (untried(lines.join(" && ")), rehearse(scene.now, commands.collect::<Option<_>>()?), Some(scene.now))
        }
        Action::Set { settings, label } => {
            let set = settings.iter().map(Setting::to_string).collect();
            let trial = alone.map_or_else(|| scene.now.replay(settings), |it| it.with_settings(settings)?.run());
            (Tried { set, ..untried(label.clone()) }, trial.ok()?, None)
        }
    };
    trial.within_limits().ok()?;
    Trial::of(&trial, since).judge(&mut tried, finding, scene);
    let costs: Vec<String> =
        tried.cost.take().into_iter().chain(remedy.catch.clone().filter(|_| tried.works)).collect();
    Some(Tried { cost: (!costs.is_empty()).then(|| costs.join("; ")), ..tried })
}

pub fn untried(fix: String) -> Tried {
    Tried { fix, set: Vec::new(), works: false, result: String::new(), cost: None, doubt: None }
}

/// A run with a fix, and what the rules find in it.
pub struct Trial<'a> {
    pub after: Scene<'a>,
    pub findings: Vec<Finding>,
    /// Where it went on from, unless it was run from the start.
    fork: Option<&'a Simulation>,
}

impl<'a> Trial<'a> {
    pub fn of(run: &'a Simulation, fork: Option<&'a Simulation>) -> Self {
        let after = Scene::of(run).since(fork.map_or(0, |it| it.cluster.server().journal().len()));
        Self { findings: rules::apply(&after), after, fork }
    }

    /// Fills in what it has made of one finding.
    pub fn judge(&self, tried: &mut Tried, finding: &Finding, scene: &Scene) {
        let (after, trial, fork) = (&self.after, self.after.now, self.fork);
        let family = family_of(scene, finding);
        let runs = || trial.runs.iter().skip(fork.map_or(0, |it| it.runs.len()));
        let refused = runs().find(|run| match fork {
            Some(_) => run.task.exit.is_some_and(|code| code != 0),
            None => run.task.refusals.iter().any(|(manifest, _)| !was_refused(scene.now, manifest)),
        });
        if let Some(run) = refused {
            return tried.result = format!("refused: {}", run.task.stderr.lines().last().unwrap_or_default());
        }
        let is_in_pod = matches!(
            finding.reason,
            Some(Reason::Image | Reason::Crash | Reason::Creating | Reason::NotReady | Reason::Unknown)
        );
        let is_opaque = is_in_pod && scene.store().get(finding.subject).is_some_and(|it| scene.is_dumped(it));
        let left: Vec<&Finding> = self.findings.iter().filter(|it| family_of(after, it) == family).collect();
        let undone = left.iter().find(|it| matches!(it.code, Code::Recreated | Code::Reverted) && fork.is_some());
        let harm = left.iter().rfind(|it| it.code == finding.code || matches!(it.code, Code::Stuck | Code::Failed));
        if let Some(harm) = harm.or(undone.filter(|_| finding.code != Code::Stuck)) {
            tried.doubt = stored_only(after).filter(|_| is_opaque).map(|it| {
                format!(
                    "but what {} does for a pod is not simulated: if that is the cure, its next retry starts it",
                    it.short_path()
                )
            });
            let again = if harm.code == finding.code { "still " } else { "" };
            return tried.result = match (harm.code, undone) {
                (Code::Stuck, Some(undone)) => format!("{again}stuck: {}", undone.gist),
                (Code::Stuck, None) => format!("{again}stuck: {}", harm.gist),
                (_, Some(undone)) => undone.gist.clone(),
                (_, None) => harm.gist.clone(),
            };
        }
        tried.works = true;
        let workload =
            trial.workloads().find(|(it, _)| (it.meta.namespace.as_str(), it.path()) == (&family.0, family.1.clone()));
        let Some((workload, gauge)) = workload.filter(|(it, _)| after.outcome(it.id) != Outcome::Deleted) else {
            return tried.result = "it is gone, and nothing comes back".into();
        };
        let (now, mut result) = (gauge.now, after.outcome(workload.id).to_string());
        if let Some(fork) = fork {
            result += &story::after(gauge.last_change().map_or(Duration::ZERO, |time| time - fork.cluster.now()));
        }
        tried.result = match finding.code {
            Code::Downtime => format!("no downtime, and {result}"),
            _ if now.wanted == 0 => format!("{result}, with no pods"),
            _ => format!("{result}, with {} of {} available", now.available, now.wanted),
        };
        let goes_back = runs().any(|run| matches!(run.command.verb(), "rollout undo" | "rollout cancel" | "rollback"));
        tried.doubt = (is_opaque && gauge.created > 0 && !goes_back && !finding.is_held)
            .then(|| "but only if the new pods are free of the fault, which rollsim cannot tell".into());
        let before = scene.now.gauges.get(finding.subject).filter(|_| fork.is_none());
        tried.cost = cost(gauge, after.since, before);
    }
}

fn was_refused(simulation: &Simulation, manifest: &Manifest) -> bool {
    simulation.runs.iter().flat_map(|run| &run.task.refusals).any(|(it, _)| it.identity() == manifest.identity())
}

/// An object that a trial's commands wrote, of a kind that is only stored.
fn stored_only<'a>(trial: &Scene<'a>) -> Option<&'a Object> {
    let by_hand = trial.entries().iter().filter(|it| matches!(it.actor, Actor::Step(_)));
    by_hand.filter_map(|it| trial.store().get(it.object)).find(|it| it.class() == Kind::Other).map(|it| &**it)
}

/// The namespace and name of what a finding's object belongs to, which are the same in another run.
fn family_of(scene: &Scene, finding: &Finding) -> (String, String) {
    let top = workload_of(scene.server(), finding.subject);
    (finding.namespace.to_string(), top.map_or(finding.object.clone(), Object::path))
}

/// The pods that a fix takes away for a while, or those that it needs beyond what was needed `before`.
fn cost(gauge: &Gauge, since: usize, before: Option<&Gauge>) -> Option<String> {
    let samples = &gauge.samples[gauge.samples.partition_point(|it| it.writes <= since).saturating_sub(1)..];
    let samples = &samples[samples.iter().position(|it| it.counts.available > 0)?..];
    let lasting =
        || samples.windows(2).map(|pair| (pair[0].counts, pair[1].time - pair[0].time)).filter(|it| !it.1.is_zero());
    let down: Duration = lasting().filter(|(it, _)| it.available == 0 && it.wanted > 0).map(|it| it.1).sum();
    let had = before.map_or(samples[0].counts.available, |it| it.min_available).min(gauge.now.wanted);
    match (lasting().map(|(it, _)| it.available).min(), before) {
        _ if !down.is_zero() => Some(format!("{} of downtime", human_duration(down))),
        (Some(fewest), _) if fewest < had => Some(format!("only {fewest} of {} available meanwhile", gauge.now.wanted)),
        (_, Some(before)) if gauge.max_pods > before.max_pods => {
            Some(format!("needs room for {}", count(gauge.max_pods, "pod")))
        }
        _ => None,
    }
}

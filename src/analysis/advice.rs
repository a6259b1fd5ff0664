//! Advice is tried before it is given: each candidate fix is run on a copy, and judged by the same rules.

use std::time::Duration;

use super::{Code, Finding, Scene, Tried, finding::Reason, rules, story};
use crate::{
    api::{Kind, Object, count, human_duration},
    clients::Command,
    engine::Actor,
    scenario::{Folder, Gauge, Outcome, Setting, Simulation, workload_of},
};

/// How many writes and objects all the trials of one summary may cost. What is left over goes untried.
const BUDGET: usize = 600_000;
/// How many findings get advice, the gravest first.
const MOST_FINDINGS: usize = 12;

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
    let mut left = BUDGET;
    let price = scene.server().journal().len() + scene.store().len();
    let mut failed: Vec<(crate::api::Id, String)> = Vec::new();
    for (place, finding) in findings.iter_mut().rev().filter(|it| !it.remedies.is_empty()).enumerate() {
        for remedy in std::mem::take(&mut finding.remedies) {
            let Some(rest) = left.checked_sub(price).filter(|_| place < MOST_FINDINGS) else {
                finding.why.push("not every fix was tried, since the run is large: try one with --set".into());
                break;
            };
            left = rest;
            let Some(tried) = attempt(scene, finding, &remedy) else { continue };
            // A fix that fails against two findings of one workload is shown once, with the graver.
            if tried.works || !failed.contains(&(finding.subject, tried.fix.clone())) {
                failed.extend((!tried.works).then(|| (finding.subject, tried.fix.clone())));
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
fn attempt(scene: &Scene, finding: &Finding, remedy: &Remedy) -> Option<Tried> {
    let (mut tried, trial, since) = match &remedy.action {
        Action::Run(lines) => {
            let commands = lines.iter().map(|line| Command::parse(line, &Folder::default()).ok());
            (untried(lines.join(" && ")), rehearse(scene.now, commands.collect::<Option<_>>()?), Some(scene.now))
        }
        Action::Set { settings, label } => {
            let set = settings.iter().map(Setting::to_string).collect();
            (Tried { set, ..untried(label.clone()) }, scene.now.replay(settings).ok()?, None)
        }
    };
    trial.within_limits().ok()?;
    judge(&mut tried, finding, scene, &trial, since);
    let costs: Vec<String> =
        tried.cost.take().into_iter().chain(remedy.catch.clone().filter(|_| tried.works)).collect();
    Some(Tried { cost: (!costs.is_empty()).then(|| costs.join("; ")), ..tried })
}

pub fn untried(fix: String) -> Tried {
    Tried { fix, set: Vec::new(), works: false, result: String::new(), cost: None, doubt: None }
}

/// Fills in how a trial went. It went on from `fork`, or else was run from the start.
pub fn judge(tried: &mut Tried, finding: &Finding, scene: &Scene, trial: &Simulation, fork: Option<&Simulation>) {
    let after = Scene::of(trial).since(fork.map_or(0, |it| it.cluster.server().journal().len()));
    let family = family_of(scene, finding);
    let mut runs = trial.runs.iter().skip(fork.map_or(0, |it| it.runs.len()));
    let refused = runs.find(|run| match fork {
        Some(_) => run.task.exit.is_some_and(|code| code != 0),
        None => run.task.refusals.len() > scene.now.runs.iter().map(|it| it.task.refusals.len()).max().unwrap_or(0),
    });
    if let Some(run) = refused {
        return tried.result = format!("refused: {}", run.task.stderr.lines().last().unwrap_or_default());
    }
    let is_in_pod = matches!(
        finding.reason,
        Some(Reason::Image | Reason::Crash | Reason::Creating | Reason::NotReady | Reason::Unknown)
    );
    let is_opaque = is_in_pod && scene.store().get(finding.subject).is_some_and(|it| scene.is_dumped(it));
    let mut left: Vec<Finding> = rules::apply(&after);
    left.retain(|it| family_of(&after, it) == family);
    let undone = left.iter().find(|it| matches!(it.code, Code::Recreated | Code::Reverted) && fork.is_some());
    let harm = left.iter().rfind(|it| it.code == finding.code || matches!(it.code, Code::Stuck | Code::Failed));
    if let Some(harm) = harm.or(undone.filter(|_| finding.code != Code::Stuck)) {
        tried.doubt = stored_only(&after).filter(|_| is_opaque).map(|it| {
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
        let changes = gauge.samples.windows(2).rfind(|pair| pair[0].counts != pair[1].counts);
        result += &story::after(changes.map_or(Duration::ZERO, |it| it[1].time - fork.cluster.now()));
    }
    tried.result = match finding.code {
        Code::Downtime => format!("no downtime, and {result}"),
        _ if now.wanted == 0 => format!("{result}, with no pods"),
        _ => format!("{result}, with {} of {} available", now.available, now.wanted),
    };
    let goes_back = ["rollout undo", "rollout cancel", "rollback"].iter().any(|verb| tried.fix.contains(verb));
    tried.doubt = (is_opaque && gauge.created > 0 && !goes_back && !finding.is_held)
        .then(|| "but only if the new pods are free of the fault, which rollsim cannot tell".into());
    let before = scene.now.gauges.get(finding.subject).filter(|_| fork.is_none());
    tried.cost = cost(gauge, after.since, before);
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

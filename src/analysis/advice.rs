//! Advice is tried before it is given: each candidate fix is run on a copy, and judged by the same rules.

use std::{cell::LazyCell, collections::BTreeSet, time::Duration};

use super::plan;
use crate::findings::rules::lost_requests;
use crate::{
    api::{Kind, Object, human_duration},
    apiserver::{Actor, Existence},
    clients::Command,
    findings::{Action, Code, Finding, Fix, Reason, RuleContext, Scope, Tried, rules, story},
    manifest::Manifest,
    scenario::{ScenarioInputs, Setting},
    simulation::{Scenario, Simulation, WorkloadMetrics},
    words::count,
    workloads::{Outcome, workload_of},
};

/// How many writes and objects the trials of one summary may cost, when each runs the whole cluster again.
const BUDGET: usize = 600_000;
/// How many findings get such trials, the gravest first.
pub const MOST_FINDINGS: usize = 12;
/// The most workloads in a plan whose fixes are tried on each alone.
const MOST_ALONE: usize = 500;

pub fn try_all(cx: &RuleContext, findings: &mut [Finding]) {
    let parts = LazyCell::new(|| plan::Parts::of(cx.now));
    try_with(cx, findings, |finding| parts.as_ref()?.alone(finding.subject));
}

/// `narrow` may give a smaller scenario in which a change of settings does to a finding what it would in the whole.
pub(super) fn try_with(cx: &RuleContext, findings: &mut [Finding], narrow: impl Fn(&Finding) -> Option<Scenario>) {
    let price = cx.server().journal().len() + cx.store().len();
    let (mut left, mut in_full) = (BUDGET, 0);
    let mut failed = BTreeSet::new();
    for (place, finding) in findings.iter_mut().rev().filter(|it| !it.fixes.is_empty()).enumerate() {
        let only_sets = finding.fixes.iter().all(|it| matches!(it.action, Action::Set { .. }));
        let alone = (only_sets && place < MOST_ALONE).then(|| narrow(finding)).flatten();
        in_full += usize::from(alone.is_none());
        for fix in std::mem::take(&mut finding.fixes) {
            if alone.is_none() {
                let Some(rest) = left.checked_sub(price).filter(|_| in_full <= MOST_FINDINGS) else {
                    finding.why.push("the run is too large to try every fix: try one yourself with --set".into());
                    break;
                };
                left = rest;
            }
            let Some(tried) = attempt(cx, finding, &fix, alone.as_ref()) else { continue };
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
    for command in commands {
        trial.add_step(simulation.elapsed(), command);
    }
    trial.run_to_end();
    trial
}

/// `None` if the fix cannot be put to this scenario at all.
fn attempt(cx: &RuleContext, finding: &Finding, fix: &Fix, alone: Option<&Scenario>) -> Option<Tried> {
    let (mut tried, trial, since) = match &fix.action {
        Action::Run(lines) => {
            let commands = lines.iter().map(|line| Command::parse(line, &ScenarioInputs::default()).ok());
            (untried(lines.join(" && ")), rehearse(cx.now, commands.collect::<Option<_>>()?), Some(cx.now))
        }
        Action::Set { settings, label } => {
            let set = settings.iter().map(Setting::to_string).collect();
            let trial = alone.map_or_else(|| cx.now.replay(settings), |it| it.with_settings(settings)?.run());
            (Tried { set, ..untried(label.clone()) }, trial.ok()?, None)
        }
    };
    trial.within_limits().ok()?;
    Trial::of(&trial, since).judge(&mut tried, finding, cx);
    let costs: Vec<String> = tried.cost.take().into_iter().chain(fix.catch.clone().filter(|_| tried.works)).collect();
    Some(Tried { cost: (!costs.is_empty()).then(|| costs.join("; ")), ..tried })
}

pub fn untried(fix: String) -> Tried {
    Tried { fix, set: Vec::new(), works: false, result: String::new(), cost: None, doubt: None }
}

/// A run with a fix, and what the rules find in it.
pub struct Trial<'a> {
    pub after: RuleContext<'a>,
    pub findings: Vec<Finding>,
    /// Where it went on from, unless it was run from the start.
    fork: Option<&'a Simulation>,
}

impl<'a> Trial<'a> {
    pub fn of(run: &'a Simulation, fork: Option<&'a Simulation>) -> Self {
        let after = RuleContext::of(run).since(fork.map_or(0, |it| it.cluster.server().journal().len()));
        Self { findings: rules::apply(&after, Scope::Run), after, fork }
    }

    /// Fills in what it has made of one finding.
    pub fn judge(&self, tried: &mut Tried, finding: &Finding, cx: &RuleContext) {
        let (after, trial, fork) = (&self.after, self.after.now, self.fork);
        let family = family_of(cx, finding);
        let runs = || trial.runs.iter().skip(fork.map_or(0, |it| it.runs.len()));
        let refused = runs().find(|run| match fork {
            Some(_) => run.task.exit.is_some_and(|code| code != 0),
            None => run.task.refusals.iter().any(|(manifest, _)| !was_refused(cx.now, manifest)),
        });
        if let Some(run) = refused {
            return tried.result = format!("refused: {}", run.task.stderr.lines().last().unwrap_or_default());
        }
        if finding.code == Code::LostRequests {
            return lost_requests::judge(tried, finding, after, &self.findings);
        }
        let is_in_pod = matches!(
            finding.reason,
            Some(Reason::Image | Reason::Crash | Reason::Creating | Reason::NotReady | Reason::Unknown)
        );
        let is_opaque = is_in_pod && cx.store().get(finding.subject).is_some_and(|it| cx.is_dumped(it));
        let own = if finding.if_mended.is_some() { rules::apply_again(after, finding.code) } else { Vec::new() };
        let is_about_drain = |it: &Finding| it.reason == Some(Reason::Budget) || it.code == Code::BlockedDrain;
        let left = self.findings.iter().chain(&own).filter(|it| family_of(after, it) == family);
        let left: Vec<&Finding> = left.filter(|it| is_about_drain(it) || !is_about_drain(finding)).collect();
        let undone = left.iter().find(|it| matches!(it.code, Code::Recreated | Code::Reverted) && fork.is_some());
        let harm = left
            .iter()
            .rfind(|it| it.code == finding.code || matches!(it.code, Code::Stuck | Code::Failed | Code::Restarting));
        if let Some(harm) = harm.or(undone.filter(|_| finding.code != Code::Stuck)) {
            tried.doubt = stored_only(after).filter(|_| is_opaque).map(|it| {
                format!(
                    "but rollsim does not know what this pod needs: if {} was missing, the pod starts at its next retry",
                    it.short_path()
                )
            });
            if is_opaque && may_mend(cx, after, finding) {
                tried.doubt = Some("only the real cluster can show whether it does".into());
                return tried.result = "it changes the pods, and rollsim cannot tell whether that mends them".into();
            }
            let again = if harm.code == finding.code { "still " } else { "" };
            return tried.result = match (harm.code, undone) {
                (Code::Stuck, Some(undone)) => format!("{again}stuck: {}", undone.short_message),
                (Code::Stuck, None) => format!("{again}stuck: {}", harm.short_message),
                (_, Some(undone)) => undone.short_message.clone(),
                (_, None) => harm.short_message.clone(),
            };
        }
        tried.works = true;
        if trial.cluster.store().get(finding.subject).is_some_and(|it| it.cron_job().is_some()) {
            return tried.result = "it no longer happens".into();
        }
        if let Some(result) = finding.if_mended {
            tried.cost = trial
                .metrics
                .get(finding.subject)
                .filter(|_| fork.is_some())
                .and_then(|it| cost(it, after.since, None));
            return tried.result = result.into();
        }
        let workload =
            trial.workloads().find(|(it, _)| (it.meta.namespace.as_str(), it.path()) == (&family.0, family.1.clone()));
        let Some((workload, metrics)) = workload.filter(|(it, _)| after.outcome(it.id) != Outcome::Deleted) else {
            return tried.result = "deleted, and nothing comes back".into();
        };
        let (now, mut result) = (metrics.now, after.outcome(workload.id).to_string());
        if let Some(fork) = fork {
            result += &story::after(metrics.last_change().map_or(Duration::ZERO, |time| time - fork.cluster.now()));
        }
        tried.result = match finding.code {
            Code::Downtime => format!("no downtime, and {result}"),
            _ if now.wanted == 0 => format!("{result}, with no pods"),
            _ => format!("{result}, with {} of {} available", now.available, now.wanted),
        };
        let goes_back = runs().any(|run| run.command.goes_back() || run.command.verb() == "rollout cancel");
        tried.doubt = (is_opaque && metrics.created > 0 && !goes_back && !finding.is_held)
            .then(|| "but only if the new pods do not have the same fault, which rollsim cannot tell".into());
        let before = cx.now.metrics.get(finding.subject).filter(|_| fork.is_none());
        tried.cost = cost(metrics, after.since, before);
    }
}

/// Whether a trial has changed a dumped workload's pods in a way that might bear on a fault of unknown cause.
fn may_mend(before: &RuleContext, after: &RuleContext, finding: &Finding) -> bool {
    let [old, new] =
        [before.store(), after.store()].map(|store| store.get(finding.subject).and_then(|it| it.pod_spec()));
    let Some((old, new)) = old.zip(new).filter(|(old, new)| old != new) else { return false };
    match finding.reason {
        Some(Reason::Image) => {
            ["imagePullSecrets", "serviceAccountName"].iter().any(|it| old.json()[it] != new.json()[it])
        }
        _ => old.references.iter().all(|it| before.server().existence(&finding.namespace, it) != Existence::Missing),
    }
}

fn was_refused(simulation: &Simulation, manifest: &Manifest) -> bool {
    simulation.runs.iter().flat_map(|run| &run.task.refusals).any(|(it, _)| it.identity() == manifest.identity())
}

/// An object that a trial's commands wrote, of a kind that is only stored.
fn stored_only<'a>(trial: &RuleContext<'a>) -> Option<&'a Object> {
    let by_hand = trial.entries().iter().filter(|it| matches!(it.actor, Actor::Step(_)));
    by_hand.filter_map(|it| trial.store().get(it.object)).find(|it| it.built_in_kind() == Kind::Other).map(|it| &**it)
}

/// The namespace and name of what a finding's object belongs to, which are the same in another run.
fn family_of(cx: &RuleContext, finding: &Finding) -> (String, String) {
    let top = workload_of(cx.server(), finding.subject);
    (finding.namespace.to_string(), top.map_or(finding.object.clone(), Object::path))
}

/// The pods that a fix takes away for a while, or those that it needs beyond what was needed `before`.
fn cost(metrics: &WorkloadMetrics, since: usize, before: Option<&WorkloadMetrics>) -> Option<String> {
    let samples = &metrics.samples[metrics.samples.partition_point(|it| it.writes <= since).saturating_sub(1)..];
    let samples = &samples[samples.iter().position(|it| it.counts.available > 0)?..];
    let lasting =
        || samples.windows(2).map(|pair| (pair[0].counts, pair[1].time - pair[0].time)).filter(|it| !it.1.is_zero());
    let down: Duration = lasting().filter(|(it, _)| it.ready == 0 && it.wanted > 0).map(|it| it.1).sum();
    let had = before.map_or(samples[0].counts.available, |it| it.min_available).min(metrics.now.wanted);
    match (lasting().map(|(it, _)| it.available).min(), before) {
        _ if !down.is_zero() => Some(format!("{} of downtime", human_duration(down))),
        (Some(fewest), _) if fewest < had => {
            Some(format!("only {fewest} of {} available meanwhile", metrics.now.wanted))
        }
        (_, Some(before)) if metrics.max_pods > before.max_pods => {
            Some(format!("needs room for {}", count(metrics.max_pods, "pod")))
        }
        _ => None,
    }
}

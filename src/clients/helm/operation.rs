//! An install, upgrade, rollback or uninstall under way: a list of steps, of which the first may wait.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{
    Pace, Revision, State,
    chart::{Chart, Hook},
    error,
    resources::{self, occurred, worded},
};
use crate::{
    api::{Body, Object, Phase, Text, Time},
    clients::{
        action::{Progress, Waiter},
        call::{Call, Failure, next_tick},
        kubectl::describe::Date,
    },
};

/// Helm takes a failed Job for an error that may pass, and looks 30 more times.
const RETRIES: Duration = Duration::from_secs(60);

/// How often Helm looks whether resources are ready, or gone. Hooks it watches.
const POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
}

#[derive(Clone)]
enum Step {
    /// Runs the hooks of an event, one at a time.
    Hooks(&'static str),
    /// Deletes a hook's object, if there is one.
    Clear(Arc<Hook>),
    Create(Arc<Hook>),
    /// Writes the ordinary resources, in the place of those of an earlier chart.
    Write(Option<Arc<Chart>>),
    Remove,
    AwaitHook(Arc<Hook>, Arc<Object>),
    AwaitReady(Vec<Arc<Object>>),
    AwaitGone(Vec<Arc<Object>>),
    Succeed,
    Fail(String),
}

#[derive(Clone)]
pub struct Operation {
    release: Text,
    purpose: Purpose,
    pace: Pace,
    pub atomic: bool,
    pub waits_for_jobs: bool,
    /// What its error starts with.
    pub prefix: &'static str,
    chart: Arc<Chart>,
    revision: usize,
    steps: VecDeque<Step>,
    /// The event whose hooks are running, and those of them that have succeeded.
    event: &'static str,
    succeeded: Vec<Arc<Hook>>,
    /// The failure that `--atomic` is undoing.
    undoing: Option<String>,
    /// Once an uninstall has begun to delete: what has gone wrong since, none of which stops it.
    mishaps: Option<Vec<String>>,
    /// When Helm first looked at the failed Job that it is waiting for.
    failure_seen: Option<Time>,
    /// When the first step began, when it must be looked at again, and what it waits for.
    since: Time,
    alarm: Option<Time>,
    laggard: Option<Arc<Object>>,
}

impl Operation {
    pub fn new(release: &str, purpose: Purpose, pace: Pace) -> Self {
        Self {
            release: release.into(),
            purpose,
            pace,
            atomic: false,
            waits_for_jobs: false,
            prefix: "",
            chart: Arc::default(),
            revision: 0,
            steps: VecDeque::new(),
            event: "",
            succeeded: Vec::new(),
            undoing: None,
            mishaps: None,
            failure_seen: None,
            since: Time::default(),
            alarm: None,
            laggard: None,
        }
    }

    fn history<'a>(&self, call: &'a mut Call) -> &'a mut Vec<Revision> {
        let key = (call.namespace().into(), self.release.clone());
        call.tools.releases.histories.entry(key).or_default()
    }

    /// Records a new revision, and plans the way to it.
    pub fn deploy(&mut self, call: &mut Call, chart: Arc<Chart>) {
        let (pre, post, description) = match self.purpose {
            Purpose::Install => ("pre-install", "post-install", "Initial install underway"),
            Purpose::Upgrade => ("pre-upgrade", "post-upgrade", "Preparing upgrade"),
            _ => ("pre-rollback", "post-rollback", ""),
        };
        let (updated, history) = (call.now(), self.history(call));
        // An upgrade starts from the last revision that worked, and a rollback from the last that was tried.
        let deployed = history.iter().rfind(|it| it.state == State::Deployed && self.purpose == Purpose::Upgrade);
        let previous = deployed.or(history.last()).map(|it| it.chart.clone());
        let state = State::Pending(self.purpose);
        let number = history.last().map_or(1, |latest| latest.number + 1);
        history.push(Revision { number, chart: chart.clone(), state, updated, description: description.into() });
        (self.chart, self.revision) = (chart, number);
        self.steps = [Step::Hooks(pre), Step::Write(previous), Step::Hooks(post), Step::Succeed].into();
    }

    /// Forgets the oldest revisions, but never the one that is deployed. 0 keeps all.
    pub fn prune(&self, call: &mut Call, most: usize) {
        let history = self.history(call);
        let deployed = history.iter().rfind(|it| it.state == State::Deployed).map(|it| it.number);
        let mut excess = if most == 0 { 0 } else { history.len().saturating_sub(most) };
        history.retain(|it| {
            let goes = excess > 0 && Some(it.number) != deployed && it.number != self.revision;
            excess -= usize::from(goes);
            !goes
        });
    }

    pub fn roll_back(&mut self, call: &mut Call, revision: usize) -> Result<(), String> {
        let target = self.history(call).iter().find(|it| it.number == revision);
        let chart = target.ok_or_else(|| format!("release has no {revision} version"))?.chart.clone();
        if chart.is_stand_in {
            call.tools.note(format!(
                "the dump does not show what revision {revision} of {} held, so this rollback writes the dumped objects. \
                 A real one may change them. To rehearse that, upgrade to that revision's manifests, which `helm get manifest` prints",
                self.release
            ));
        }
        self.purpose = Purpose::Rollback;
        self.deploy(call, chart);
        self.conclude(call, State::Pending(self.purpose), Some(format!("Rollback to {revision}")));
        Ok(())
    }

    pub fn uninstall(&mut self, call: &mut Call) {
        self.purpose = Purpose::Uninstall;
        (self.chart, self.revision) =
            self.history(call).last().map(|it| (it.chart.clone(), it.number)).unwrap_or_default();
        self.steps = [Step::Hooks("pre-delete"), Step::Remove, Step::Hooks("post-delete"), Step::Succeed].into();
    }

    /// Sets the state of this operation's revision, and returns when that was begun.
    fn conclude(&self, call: &mut Call, state: State, description: Option<String>) -> Option<Time> {
        let history = self.history(call);
        for earlier in history.iter_mut().filter(|it| state == State::Deployed && it.state == State::Deployed) {
            earlier.state = State::Superseded;
        }
        let own = history.iter_mut().find(|it| it.number == self.revision)?;
        own.state = state;
        if let Some(description) = description {
            own.description = description;
        }
        Some(own.updated)
    }

    /// Puts steps before all the others.
    fn first(&mut self, steps: impl IntoIterator<Item = Step>) {
        let later = std::mem::take(&mut self.steps);
        self.steps = steps.into_iter().chain(later).collect();
    }

    /// Takes a step, or says that it must wait. An error ends the plan.
    fn take(&mut self, step: &Step, call: &mut Call) -> Result<Progress, String> {
        match step {
            Step::Hooks(event) => self.plan_hooks(event),
            Step::Clear(hook) => {
                self.first(resources::delete(call, &hook.manifest).map(|it| Step::AwaitGone(vec![it])))
            }
            Step::Create(hook) => self.create_hook(hook, call)?,
            Step::Write(previous) => {
                let written = resources::write(call, &self.release, &self.chart, previous.as_deref(), self.purpose)?;
                self.first(self.pace.wait.then_some(Step::AwaitReady(written)));
            }
            Step::Remove => {
                self.mishaps = Some(Vec::new());
                let doomed = self.chart.resources.iter().rev().filter(|it| !resources::is_kept(it));
                let deleted = doomed.filter_map(|manifest| resources::delete(call, manifest)).collect();
                self.first(self.pace.wait.then_some(Step::AwaitGone(deleted)));
            }
            Step::AwaitHook(hook, object) => return Ok(self.await_hook(hook, object, call)),
            Step::AwaitReady(objects) => {
                let store = call.store();
                let is_ready = |it: &Object| {
                    store.get(it.id).is_some_and(|it| resources::is_ready(store, it, self.waits_for_jobs))
                };
                let laggard = objects.iter().find(|it| !is_ready(it));
                let progress = self.await_tick(laggard, call);
                self.watch_for_failure(laggard.and_then(|it| store.get(it.id)), call.now())?;
                if matches!(progress, Ok(Progress::Done)) {
                    objects.iter().for_each(|it| resources::note_early_return(call, it));
                }
                return progress;
            }
            Step::AwaitGone(objects) => {
                return self.await_tick(objects.iter().find(|it| call.store().get(it.id).is_some()), call);
            }
            Step::Succeed => match self.mishaps.take().filter(|all| !all.is_empty()) {
                None => self.succeed(call),
                Some(all) => {
                    self.history(call).clear();
                    return Err(format!("uninstallation completed with {} error(s): {}", all.len(), all.join("; ")));
                }
            },
            Step::Fail(problem) => return Err(problem.clone()),
        }
        Ok(Progress::Done)
    }

    /// `hook-succeeded` clears the hooks only once all of them have succeeded, the last first.
    fn plan_hooks(&mut self, event: &'static str) {
        (self.event, self.succeeded) = (event, Vec::new());
        let hooks = if self.pace.no_hooks { Vec::new() } else { self.chart.hooks(event) };
        let run = hooks
            .iter()
            .flat_map(|hook| clear(hook, "before-hook-creation").into_iter().chain([Step::Create(hook.clone())]));
        self.first(run.chain(hooks.iter().rev().filter_map(|hook| clear(hook, "hook-succeeded"))));
    }

    /// A hook is always created and never patched, so a namesake that no policy has removed makes it fail.
    fn create_hook(&mut self, hook: &Arc<Hook>, call: &mut Call) -> Result<(), String> {
        let (manifest, event, path) = (&hook.manifest, self.event, &hook.path);
        resources::vet(call, manifest).map_err(|problem| {
            self.blame_hooks(&format!("unable to build kubernetes object for {event} hook {path}: {problem}"))
        })?;
        let written = call.create(call.placed(manifest));
        let object = call.record(manifest, written).map_err(|error| {
            self.blame_hooks(&format!("warning: Hook {event} {path} failed: {}", occurred(&[worded(&error, manifest)])))
        })?;
        call.tools.releases.hooks.insert(object.id, self.release.clone());
        self.first([Step::AwaitHook(hook.clone(), object)]);
        Ok(())
    }

    fn blame_hooks(&self, problem: &str) -> String {
        match self.purpose {
            Purpose::Install => format!("failed {}: {problem}", self.event),
            Purpose::Upgrade => format!("{} hooks failed: {problem}", self.event),
            Purpose::Rollback | Purpose::Uninstall => problem.into(),
        }
    }

    /// A hook that is deleted meanwhile counts as a success, and one that times out is left running.
    fn await_hook(&mut self, hook: &Arc<Hook>, object: &Arc<Object>, call: &Call) -> Progress {
        let name = object.name();
        let ending = match call.store().get(object.id).map(|it| &it.body) {
            Some(Body::Job(job)) => job.status.ending().map(|it| match it.name.as_str() {
                "Failed" => Err(format!("job {name} failed: {}", it.reason)),
                _ => Ok(()),
            }),
            Some(Body::Pod(pod)) if pod.status.phase == Phase::Failed => Some(Err(format!("pod {name} failed"))),
            Some(Body::Pod(pod)) if !pod.is_finished() => None,
            _ => Some(Ok(())),
        };
        self.alarm = (!self.pace.timeout.is_zero()).then(|| self.since + self.pace.timeout);
        match ending.or_else(|| call.is_past(self.alarm).then(|| Err("timed out waiting for the condition".into()))) {
            None => {
                self.laggard = Some(object.clone());
                return Progress::Waiting;
            }
            Some(Ok(())) => self.succeeded.push(hook.clone()),
            Some(Err(problem)) => {
                let earlier = self.succeeded.iter().filter_map(|hook| clear(hook, "hook-succeeded"));
                let failure = Step::Fail(self.blame_hooks(&occurred(&[problem])));
                self.steps = clear(hook, "hook-failed").into_iter().chain(earlier).chain([failure]).collect();
            }
        }
        Progress::Done
    }

    /// Sleeps until the timeout while something lags, and after that until Helm's next look.
    fn await_tick(&mut self, laggard: Option<&Arc<Object>>, call: &Call) -> Result<Progress, String> {
        let (deadline, tick) = (self.since + self.pace.timeout, next_tick(self.since, POLL, call.now()));
        self.alarm = Some(if laggard.is_some() { deadline } else { tick.min(deadline) });
        self.laggard = laggard.cloned().or(self.laggard.take());
        if laggard.is_none() && tick <= call.now() {
            Ok(Progress::Done)
        } else if deadline <= call.now() {
            Err("context deadline exceeded".into())
        } else {
            Ok(Progress::Waiting)
        }
    }

    /// Gives up a minute after the Job that it waits for has passed its backoffLimit.
    fn watch_for_failure(&mut self, laggard: Option<&Arc<Object>>, now: Time) -> Result<(), String> {
        let failed = laggard.filter(|it| it.job().is_some_and(|job| job.status.failed > job.spec.backoff_limit));
        let Some(job) = failed else {
            self.failure_seen = None;
            return Ok(());
        };
        let last_look = *self.failure_seen.get_or_insert(next_tick(self.since, POLL, now)) + RETRIES;
        self.alarm = self.alarm.min(Some(last_look));
        if now < last_look { Ok(()) } else { Err(format!("job is failed: {}/{}", job.namespace(), job.name())) }
    }

    fn succeed(&self, call: &mut Call) {
        let name = &self.release;
        let text = match self.purpose {
            Purpose::Install => self.summary(call, "Install complete"),
            Purpose::Upgrade => {
                format!(
                    "Release {name:?} has been upgraded. Happy Helming!\n{}",
                    self.summary(call, "Upgrade complete")
                )
            }
            Purpose::Rollback => {
                self.conclude(call, State::Deployed, None);
                "Rollback was a success! Happy Helming!".into()
            }
            Purpose::Uninstall => {
                self.history(call).clear();
                let kept = self.chart.resources.iter().rev().filter(|it| resources::is_kept(it));
                let kept: String = kept.map(|it| format!("[{}] {}\n", it.kind(), it.name())).collect();
                match kept.as_str() {
                    "" => format!("release {name:?} uninstalled"),
                    _ => format!(
                        "These resources were kept due to the resource policy:\n{kept}\nrelease {name:?} uninstalled"
                    ),
                }
            }
        };
        if self.undoing.is_none() {
            call.say(text);
        }
    }

    fn summary(&self, call: &mut Call, description: &str) -> String {
        let began = self.conclude(call, State::Deployed, Some(description.into())).unwrap_or(call.now());
        let tests = if self.chart.hooks("test").is_empty() { "\nTEST SUITE: None" } else { "" };
        let (name, date, namespace, revision) =
            (&self.release, Date::of(began).ansic(), call.namespace(), self.revision);
        format!(
            "NAME: {name}\nLAST DEPLOYED: {date}\nNAMESPACE: {namespace}\nSTATUS: deployed\nREVISION: {revision}{tests}"
        )
    }

    /// Marks the release as failed. Nothing is undone, unless `--atomic` plans that here.
    fn fail(&mut self, call: &mut Call, step: &Step, problem: &str) -> Result<(), Failure> {
        if let Some(mishaps) = &mut self.mishaps {
            mishaps.push(problem.into());
            if self.event == "post-delete" {
                self.steps = [Step::Succeed].into();
            }
            return Ok(());
        }
        let (name, prefix) = (self.release.clone(), self.prefix);
        let (what, undone) = match self.purpose {
            Purpose::Install => ("Release", "uninstalled"),
            Purpose::Upgrade => ("Upgrade", "rolled back"),
            Purpose::Rollback => ("Rollback", ""),
            Purpose::Uninstall => ("", ""),
        };
        // A hook that fails leaves a rollback pending, and that blocks the next upgrade.
        let stays_pending = self.purpose == Purpose::Rollback && !matches!(step, Step::Write(_) | Step::AwaitReady(_));
        if self.purpose != Purpose::Uninstall && !stays_pending {
            self.conclude(call, State::Failed, Some(format!("{what} {name:?} failed: {problem}")));
        }
        if let Some(original) = &self.undoing {
            let doing = if self.purpose == Purpose::Uninstall { "uninstalling" } else { "rolling back" };
            let context = format!("an error occurred while {doing} the release. original error: {original}");
            return Err(error(format!("{prefix}{context}: {problem}")));
        } else if !self.atomic {
            return Err(error(format!("{prefix}{problem}")));
        }
        self.undoing = Some(format!("release {name} failed, and has been {undone} due to atomic being set: {problem}"));
        if self.purpose == Purpose::Install {
            self.pace.wait = false;
            self.uninstall(call);
            return Ok(());
        }
        let good = self.history(call).iter().rfind(|it| matches!(it.state, State::Deployed | State::Superseded));
        good.map(|it| it.number).and_then(|number| self.roll_back(call, number).ok()).ok_or_else(|| {
            let context = "unable to find a previously successful release when attempting to rollback";
            error(format!("{prefix}{context}. original upgrade error: {problem}"))
        })
    }
}

fn clear(hook: &Arc<Hook>, policy: &str) -> Option<Step> {
    hook.has_policy(policy).then(|| Step::Clear(hook.clone()))
}

impl Waiter for Operation {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        while let Some(step) = self.steps.pop_front() {
            match self.take(&step, call) {
                Ok(Progress::Waiting) => {
                    self.steps.push_front(step);
                    return Ok(Progress::Waiting);
                }
                Ok(Progress::Done) => {}
                Err(problem) => self.fail(call, &step, &problem)?,
            }
            self.since = call.now();
        }
        self.undoing.as_ref().map_or(Ok(Progress::Done), |undone| Err(error(format!("{}{undone}", self.prefix))))
    }

    fn alarm(&self) -> Option<Time> {
        self.alarm
    }

    fn waits_for(&self) -> Option<String> {
        let path = self.laggard.as_ref()?.short_path();
        Some(match self.steps.front()? {
            Step::AwaitHook(..) => format!("the {} hook {path} to finish", self.event),
            Step::AwaitReady(_) => format!("{path} to be ready"),
            _ => format!("{path} to go"),
        })
    }
}

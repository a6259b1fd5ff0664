//! `cordon`, `uncordon` and `drain`. A drain is a loop in the client: only a budget makes it wait for replacements.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use clap::Args;

use super::targets::Targets;
use crate::{
    api::{Id, Kind, Object, Selector, StatusReason, Time, human_duration},
    apiserver::Deletion,
    clients::{
        action::{Action, Progress, Waiter},
        call::{Call, Failure, Outcome, aggregate, failure, next_tick},
        line::duration,
    },
    manifest::{Error, Files},
};

/// How long a refused eviction waits to be tried again.
const RETRY: Duration = Duration::from_secs(5);
/// How often drain looks whether an evicted pod has gone.
const CHECK: Duration = Duration::from_secs(1);

/// `cordon`, or else `uncordon`.
#[derive(Args)]
pub struct Cordon<const CLOSED: bool> {
    #[command(flatten)]
    targets: Targets,
}

impl<const CLOSED: bool> Action for Cordon<CLOSED> {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.assume("Node");
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, node| cordon(call, node, CLOSED))
    }
}

fn cordon(call: &mut Call, object: &Object, closed: bool) -> Outcome {
    let node = object.node().ok_or_else(|| failure!("{} is not a node", object.path()))?;
    let already = if node.spec.unschedulable == closed { "already " } else { "" };
    call.client.edit(object.id, |it| it.edit_node(|node| node.spec_mut().unschedulable = closed))?;
    call.announce(object, &format!("{already}{}cordoned", if closed { "" } else { "un" }));
    Ok(())
}

#[derive(Args)]
pub struct Drain {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    rules: Rules,
}

#[derive(Args, Clone)]
struct Rules {
    #[arg(long)]
    ignore_daemonsets: bool,
    #[arg(long, alias = "delete-local-data")]
    delete_emptydir_data: bool,
    /// Takes pods without a controller too. It does not override a budget.
    #[arg(long)]
    force: bool,
    #[arg(long)]
    disable_eviction: bool,
    #[arg(long)]
    pod_selector: Option<Selector>,
    #[arg(long, default_value_t = -1, allow_negative_numbers = true)]
    grace_period: i32,
    /// For each node.
    #[arg(long, value_parser = duration, default_value = "0")]
    timeout: Duration,
}

impl Action for Drain {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.assume("Node");
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let mut nodes = VecDeque::new();
        self.targets.each(call, |call, node| cordon(call, node, true).map(|()| nodes.push_back(node.clone())))?;
        if !call.task.failed {
            call.wait(Draining { rules: self.rules.clone(), nodes, current: None, failures: Vec::new() });
        }
        Ok(())
    }
}

enum Verdict {
    Take(Option<&'static str>),
    Leave(Option<&'static str>),
    Refuse(&'static str),
}

impl Rules {
    /// What to do with a pod, and the warning or reason to give.
    fn judge(&self, object: &Object) -> Verdict {
        let Some(pod) = object.pod() else { return Verdict::Leave(None) };
        let controller = object.meta.controller();
        let has_local_data = pod.spec.volumes.iter().any(|volume| volume.source.contains_key("emptyDir"));
        match controller.map(|owner| owner.kind.as_str()) {
            _ if object.meta.annotations.has("kubernetes.io/config.mirror") => Verdict::Leave(None),
            _ if pod.is_finished() => Verdict::Take(None),
            Some("DaemonSet") if self.ignore_daemonsets => Verdict::Leave(Some("ignoring DaemonSet-managed Pods")),
            Some("DaemonSet") => Verdict::Refuse("DaemonSet-managed Pods (use --ignore-daemonsets to ignore)"),
            _ if has_local_data && !self.delete_emptydir_data => {
                Verdict::Refuse("Pods with local storage (use --delete-emptydir-data to override)")
            }
            None if self.force => Verdict::Take(Some("deleting Pods that declare no controller")),
            // The real message does say "cannot delete" twice.
            None => Verdict::Refuse("cannot delete Pods that declare no controller (use --force to override)"),
            Some(_) => Verdict::Take(None),
        }
    }

    /// Lists a node's pods, once. A single refusal means that none is evicted.
    fn survey(&self, call: &mut Call, node: &Object) -> Result<Vec<Departure>, Vec<String>> {
        let mut pods: Vec<_> = call.store().pods_on(node.name()).map(|it| it.0.clone()).collect();
        pods.retain(|pod| self.pod_selector.as_ref().is_none_or(|selector| selector.matches(&pod.meta.labels)));
        pods.sort_by_cached_key(|pod| full_name(pod));
        let (mut refusals, mut warnings) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let mut departures = Vec::new();
        for pod in pods {
            let verdict = self.judge(&pod);
            match verdict {
                Verdict::Refuse(why) => refusals.entry(why).or_default().push(full_name(&pod)),
                Verdict::Take(Some(note)) | Verdict::Leave(Some(note)) => {
                    warnings.entry(note).or_default().push(full_name(&pod))
                }
                _ => {}
            }
            if matches!(verdict, Verdict::Take(_)) {
                departures.push(Departure { pod, stage: Stage::Asking(None), next: Some(call.now()) });
            }
        }
        if !refusals.is_empty() {
            return Err(refusals
                .iter()
                .map(|(why, pods)| format!("cannot delete {why}: {}", pods.join(", ")))
                .collect());
        }
        if !warnings.is_empty() {
            let notes: Vec<_> = warnings.iter().map(|(note, pods)| format!("{note}: {}", pods.join(", "))).collect();
            call.warn(notes.join("; "));
        }
        Ok(departures)
    }
}

fn full_name(pod: &Object) -> String {
    format!("{}/{}", pod.meta.namespace, pod.name())
}

/// One pod on its way off a node. All of a node's pods go at the same time.
#[derive(Clone)]
struct Departure {
    pod: Arc<Object>,
    stage: Stage,
    /// When it has something to do, whatever else happens.
    next: Option<Time>,
}

#[derive(Clone)]
enum Stage {
    /// With the budget that refused the last attempt.
    Asking(Option<Arc<Object>>),
    Leaving(Time),
    Gone,
    Failed(String),
}

impl Departure {
    fn advance(&mut self, call: &mut Call, rules: &Rules, deadline: Option<Time>) {
        if matches!(self.stage, Stage::Asking(_)) && call.is_past(self.next) {
            (self.stage, self.next) = self.ask(call, rules, deadline);
        }
        let Stage::Leaving(since) = self.stage else { return };
        let noticed = call.store().get(self.pod.id).is_none().then(|| next_tick(since, CHECK, call.now()));
        self.next = noticed.into_iter().chain(deadline).min();
        if call.is_past(noticed) {
            call.announce(&self.pod, if rules.disable_eviction { "deleted" } else { "evicted" });
            (self.stage, self.next) = (Stage::Gone, None);
        } else if call.is_past(deadline) {
            let (name, namespace) = (self.pod.name(), &self.pod.meta.namespace);
            let error = format!(
                "error when waiting for pod {name:?} in namespace {namespace:?} to terminate: context deadline exceeded"
            );
            (self.stage, self.next) = (Stage::Failed(error), None);
        }
    }

    /// The timeout is noticed only here, at the next attempt.
    fn ask(&self, call: &mut Call, rules: &Rules, deadline: Option<Time>) -> (Stage, Option<Time>) {
        let (pod, grace) = (&self.pod, u32::try_from(rules.grace_period).ok());
        let context = format!("error when evicting pods/{:?} -n {:?}", pod.name(), pod.meta.namespace);
        let answer = if rules.disable_eviction {
            call.client.delete(pod.id, Deletion { propagation: None, grace }).map(drop)
        } else {
            call.say(format_args!("evicting pod {}", full_name(pod)));
            if call.is_past(deadline) {
                let timeout = human_duration(rules.timeout);
                return (Stage::Failed(format!("{context}: global timeout reached: {timeout}")), None);
            }
            call.client.evict(pod.id, grace)
        };
        match answer {
            Ok(()) => (Stage::Leaving(call.now()), None),
            Err(error) if error.is_not_found() => (Stage::Gone, None),
            Err(error) if error.status_reason() == StatusReason::TooManyRequests => {
                call.complain(format_args!("{context} (will retry after 5s): {error}"));
                let budget = call.store().all(Kind::PodDisruptionBudget).find(|budget| budget.selects(pod)).cloned();
                (Stage::Asking(budget), Some(call.now() + RETRY))
            }
            Err(error) => (Stage::Failed(format!("{context}: {error}")), None),
        }
    }

    fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Gone | Stage::Failed(_))
    }
}

#[derive(Clone)]
struct Draining {
    rules: Rules,
    nodes: VecDeque<Arc<Object>>,
    /// The pods of the first node, and when its time is up.
    current: Option<(Vec<Departure>, Option<Time>)>,
    /// Each node that could not be drained, with its errors.
    failures: Vec<(String, Vec<String>)>,
}

impl Draining {
    fn departures(&self) -> impl Iterator<Item = &Departure> {
        self.current.iter().flat_map(|(departures, _)| departures)
    }

    fn blocked(&self) -> Option<(&Arc<Object>, &Arc<Object>)> {
        self.departures()
            .find_map(|it| if let Stage::Asking(Some(budget)) = &it.stage { Some((&it.pod, budget)) } else { None })
    }

    /// Works on the first node. An error is all that went wrong with it.
    fn drain(&mut self, call: &mut Call, node: &Object) -> Result<Progress, Vec<String>> {
        let (departures, deadline) = match &mut self.current {
            Some(current) => current,
            none => none.insert((self.rules.survey(call, node)?, call.deadline(self.rules.timeout))),
        };
        departures.iter_mut().for_each(|departure| departure.advance(call, &self.rules, *deadline));
        if !departures.iter().all(Departure::is_over) {
            return Ok(Progress::Waiting);
        }
        let failed = departures
            .iter()
            .filter_map(|it| if let Stage::Failed(error) = &it.stage { Some((&it.pod, error.clone())) } else { None });
        let (pods, errors): (Vec<_>, Vec<_>) = failed.unzip();
        if errors.is_empty() {
            return Ok(Progress::Done);
        }
        let (name, all) = (node.name(), aggregate(&errors));
        call.complain(format_args!("There are pending pods in node {name:?} when an error occurred: {all}"));
        pods.iter().for_each(|pod| call.complain(pod.path()));
        Err(errors)
    }
}

impl Waiter for Draining {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        while let Some(node) = self.nodes.front().cloned() {
            match self.drain(call, &node) {
                Ok(Progress::Waiting) => return Ok(Progress::Waiting),
                Ok(Progress::Done) => call.announce(&node, "drained"),
                Err(errors) => {
                    let (name, all) = (node.name(), aggregate(&errors));
                    call.report(Err(failure!(
                        "unable to drain node {name:?} due to error: {all}, continuing command..."
                    )));
                    self.failures.push((name.into(), errors));
                }
            }
            self.nodes.pop_front();
            self.current = None;
        }
        if !self.failures.is_empty() {
            call.complain("There are pending nodes to be drained:");
            self.failures.iter().for_each(|(name, _)| call.complain(format_args!(" {name}")));
            self.failures.iter().flat_map(|(_, errors)| errors).for_each(|error| call.complain(error));
        }
        Ok(Progress::Done)
    }

    fn alarm(&self) -> Option<Time> {
        self.departures().filter_map(|departure| departure.next).min()
    }

    fn is_periodic(&self) -> bool {
        let only_retries = self.departures().all(|it| it.next.is_none() || matches!(it.stage, Stage::Asking(_)));
        self.rules.timeout.is_zero() && only_retries && self.blocked().is_some()
    }

    fn waits_for(&self) -> Option<String> {
        Some(match self.blocked() {
            Some((pod, budget)) => {
                format!("{} to be evicted, which {} does not allow", pod.path(), budget.short_path())
            }
            None => format!("{} to go", self.departures().find(|it| !it.is_over())?.pod.path()),
        })
    }

    fn blocked_by_budget(&self) -> Option<(Id, Id)> {
        self.blocked().map(|(pod, budget)| (pod.id, budget.id))
    }
}

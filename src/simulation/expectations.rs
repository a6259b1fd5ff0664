//! What an expectation finds in a run.

use std::{cmp::Ordering, time::Duration};

use super::{Failure, Simulation};
use crate::{
    api::{Kind, Object, annotation::REVISION, human_duration},
    apiserver::WriteKind,
    scenario::{Claim, Expectation, Figure, Reference, file::When},
    workloads::workload_of,
};

/// What an expectation finds at one moment.
pub enum Verdict {
    Holds,
    /// With what was seen in its place.
    Fails(String),
    /// There is nothing to judge yet, for this reason.
    Early(&'static str),
}

impl Expectation {
    pub fn judge(&self, simulation: &Simulation) -> Verdict {
        let verdict =
            |holds: bool, seen: &dyn Fn() -> String| if holds { Verdict::Holds } else { Verdict::Fails(seen()) };
        let server = simulation.cluster.server();
        let live = self.object.as_ref().and_then(|reference| reference.find(server.store()));
        let former = || {
            let Reference { kind, namespace, name } = self.object.as_ref()?;
            let gauged = simulation.metrics.all().iter().filter_map(|metrics| server.known(metrics.workload));
            gauged
                .into_iter()
                .find(|it| it.kind() == kind.name && it.meta.namespace == *namespace && it.meta.name == *name)
                .cloned()
        };
        match (&self.claim, live.clone().or_else(former)) {
            // The monitor reports these as they happen.
            (Claim::Invariants(_), _) => Verdict::Holds,
            (Claim::Exists(wanted), _) => {
                verdict(live.is_some() == *wanted, &|| if *wanted { "it does not" } else { "it exists" }.into())
            }
            (Claim::Output { step, text }, _) => {
                let printed: String = simulation
                    .runs
                    .iter()
                    .filter(|run| run.step == *step)
                    .map(|run| run.task.stdout.clone() + &run.task.stderr)
                    .collect();
                verdict(printed.contains(text), &|| format!("it printed {:?}", printed.trim_end()))
            }
            (_, None) => Verdict::Early("there is no such object"),
            (Claim::Count { figure, .. }, Some(object))
                if figure.is_of_service()
                    && simulation
                        .traffic_of(object.namespace(), object.name())
                        .is_none_or(|it| it.losses.first_success.is_none()) =>
            {
                Verdict::Early("it has never answered a request")
            }
            (&Claim::Count { figure, allowed, number }, Some(object)) => {
                let seen = measure(figure, simulation, &object);
                let holds = allowed.contains(&seen.cmp(&number));
                let wants_more = seen < number || seen == number && allowed.contains(&Ordering::Greater);
                let starting = || {
                    workload_of(server, object.id)
                        .and_then(|it| simulation.metrics.get(it.id))
                        .is_some_and(|it| it.established.is_none())
                };
                if !holds && self.when == When::Always && wants_more && starting() {
                    return Verdict::Early("it was never fully available");
                }
                verdict(holds, &|| match figure {
                    _ if figure.is_duration() => {
                        format!("{figure} was {}", human_duration(Duration::from_millis(seen as u64)))
                    }
                    _ => format!("{figure} was {seen}"),
                })
            }
            (Claim::Outcome { outcome, equal }, Some(object)) => {
                let seen = simulation.outcome_of(object.id);
                verdict((seen == *outcome) == *equal, &|| format!("it was {seen}"))
            }
            (Claim::Condition { name, status, reason }, Some(object)) => {
                let of_pod = object.pod().filter(|_| name == "Ready").map(|pod| (pod.status.ready.into(), ""));
                match of_pod.or_else(|| object.conditions()?.get(name).map(|it| (it.status, it.reason.as_str()))) {
                    Some((seen, why)) => {
                        verdict(seen == *status && reason.as_ref().is_none_or(|it| it == why), &|| {
                            format!("it was {name}={seen}:{why}")
                        })
                    }
                    None => Verdict::Early("it has no such condition"),
                }
            }
            (Claim::Event { reason, message }, Some(object)) => {
                let mut events =
                    server.recorded_events().iter().filter(|it| it.object == object.id && it.reason == reason);
                verdict(events.any(|it| it.message.words(server).contains(message)), &|| {
                    "there was no such event".into()
                })
            }
        }
    }

    pub fn failure(&self, index: usize, time: Duration, seen: &str) -> Failure {
        let when = match self.when {
            When::Always => "always ",
            When::End | When::At(_) => "",
        };
        let (property, message) = (
            Some(&self.text).filter(|_| self.when == When::Always).cloned(),
            format!("expected {when}{}, but {seen}", self.text),
        );
        Failure { time, expectation: Some(index), property, message }
    }
}

fn measure(figure: Figure, run: &Simulation, object: &Object) -> i64 {
    let metrics = run.metrics.get(object.id);
    let traffic = || run.traffic_of(object.namespace(), object.name());
    match figure {
        Figure::FailedRequests => traffic().map_or(0, |it| it.failed_requests() as i64),
        Figure::Outage => traffic().map_or(0, |it| it.outage().as_millis() as i64),
        Figure::Replicas => run.counts_of(object).wanted,
        Figure::Pods => run.counts_of(object).pods,
        Figure::Ready => run.counts_of(object).ready,
        Figure::Available => run.counts_of(object).available,
        Figure::Terminating => run.counts_of(object).terminating,
        Figure::Updated => object.updated_replicas().unwrap_or(run.counts_of(object).pods),
        Figure::Revision => revision(object),
        Figure::Created => {
            metrics.map_or_else(|| writes(run, object, |kind| kind == WriteKind::Created), |it| it.created)
        }
        Figure::Deleted => metrics.map_or_else(|| writes(run, object, WriteKind::is_deletion), |it| it.deleted),
        Figure::Downtime => metrics.map_or(0, |it| it.downtime(run.end_time()).as_millis() as i64),
    }
}

fn revision(object: &Object) -> i64 {
    let of_config = object.deployment_config().map(|it| it.status.latest_version);
    of_config.or(object.meta.annotations.number(REVISION)).unwrap_or(object.rollout_version())
}

/// How many writes of one sort there have been to the pods of a set.
fn writes(simulation: &Simulation, set: &Object, test: fn(WriteKind) -> bool) -> i64 {
    let server = simulation.cluster.server();
    let own = |id| {
        server.known(id).is_some_and(|it| it.built_in_kind() == Kind::Pod && it.meta.controller_id() == Some(set.id))
    };
    server.journal().all().iter().filter(|entry| test(entry.kind) && own(entry.object)).count() as i64
}

//! What an expectation finds in a run.

use std::{cmp::Ordering, sync::Arc, time::Duration};

use super::{Failure, Simulation};
use crate::{
    api::{Kind, Object, Quantity, annotation::REVISION, human_duration},
    apiserver::WriteKind,
    clients::jsonpath::plain,
    scenario::{Claim, Expectation, Figure, Reference, Subjects, file::When},
    words::list,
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
        match &self.subjects {
            Some(subjects) => self.judge_all(simulation, subjects),
            None => self.judge_one(simulation, self.object.as_ref().and_then(|it| it.find(simulation.cluster.store()))),
        }
    }

    /// `count` counts them. Any other claim needs at least one, and must hold for each.
    fn judge_all(&self, simulation: &Simulation, subjects: &Subjects) -> Verdict {
        let Some(objects) = subjects.find(simulation.cluster.server()) else {
            return Verdict::Early("the cluster has no such kind");
        };
        if let Claim::Objects { allowed, number } = self.claim {
            let names = list(objects.iter().map(|it| it.short_path()));
            return match objects.len() {
                seen if allowed.contains(&seen.cmp(&number)) => Verdict::Holds,
                0 => Verdict::Fails("there was none".into()),
                seen => Verdict::Fails(format!("the count was {seen}: {names}")),
            };
        }
        let mut verdict = if objects.is_empty() { self.judge_one(simulation, None) } else { Verdict::Holds };
        for object in objects {
            match self.judge_one(simulation, Some(object.clone())) {
                Verdict::Holds => {}
                Verdict::Fails(seen) if subjects.name.is_some() => return Verdict::Fails(seen),
                Verdict::Fails(seen) => return Verdict::Fails(format!("for {} {seen}", object.short_path())),
                early => verdict = early,
            }
        }
        verdict
    }

    fn judge_one(&self, simulation: &Simulation, live: Option<Arc<Object>>) -> Verdict {
        let verdict =
            |holds: bool, seen: &dyn Fn() -> String| if holds { Verdict::Holds } else { Verdict::Fails(seen()) };
        let server = simulation.cluster.server();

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
            (Claim::Invariants(_) | Claim::Objects { .. }, _) => Verdict::Holds,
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
            (Claim::Field { .. }, _) if live.is_none() => Verdict::Early("there is no such object"),
            (Claim::Field { path, text, allowed, value }, Some(object)) => {
                let json = object.encode();
                let mut found: Vec<String> = path.select(&json).into_iter().map(plain).collect();
                // Kubernetes leaves out a count that is zero, and a switch that is off.
                if found.is_empty() && (value == "false" || value.parse::<Quantity>().is_ok()) {
                    found.push(if value == "false" { "false" } else { "0" }.into());
                }
                match found.iter().find(|seen| !compares(seen, allowed, value)) {
                    _ if found.is_empty() && !compares("", allowed, value) => Verdict::Early("it has no such field"),
                    None => Verdict::Holds,
                    Some(_) if object.kind() == "Secret" => Verdict::Fails(format!("{text} had another value")),
                    Some(seen) => Verdict::Fails(format!("{text} was {seen}")),
                }
            }
            (Claim::Outcome { outcome, equal }, Some(object)) => {
                let seen = simulation.outcome_of(object.id);
                verdict((seen == *outcome) == *equal, &|| format!("it was {seen}"))
            }
            (Claim::Condition { name, status, reason }, Some(object)) => {
                let of_pod = object.pod().filter(|_| name == "Ready").map(|pod| (pod.status.ready.into(), ""));
                let of_custom = || {
                    let found =
                        object.untyped("status")["conditions"].as_array()?.iter().find(|it| it["type"] == *name)?;
                    Some((
                        serde_json::from_value(found["status"].clone()).ok()?,
                        found["reason"].as_str().unwrap_or_default(),
                    ))
                };
                match of_pod
                    .or_else(|| object.conditions()?.get(name).map(|it| (it.status, it.reason.as_str())))
                    .or_else(of_custom)
                {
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
            When::End if self.is_property => "eventually ",
            When::End | When::At(_) => "",
        };
        let (property, message) = (
            Some(&self.text).filter(|_| self.is_property).cloned(),
            format!("expected {when}{}, but {seen}", self.text),
        );
        Failure { time, expectation: Some(index), property, message }
    }
}

/// Numbers and quantities compare by their amounts, and anything else as text, which is only equal or not.
fn compares(seen: &str, allowed: &[Ordering], wanted: &str) -> bool {
    match (seen.parse::<Quantity>(), wanted.parse::<Quantity>()) {
        (Ok(seen), Ok(wanted)) => allowed.contains(&seen.milli.cmp(&wanted.milli)),
        _ if seen == wanted => allowed.contains(&Ordering::Equal),
        _ => allowed == [Ordering::Less, Ordering::Greater],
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

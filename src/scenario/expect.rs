//! `[[expect]]`: what must hold always, at a time or at the end.

use std::{fmt, sync::Arc, time::Duration};

use super::{
    Outcome, Simulation,
    compile::Mistake,
    file::{Expect, File, When},
    invariants::Set,
};
use crate::{
    api::{Kind, Object, Text, Truth, annotation::REVISION, catalog, fields::nearest, human_duration},
    clients::by_role,
    engine::View,
};

/// An object as a scenario names it: `deployment/web`, `rs/web@old`.
#[derive(Clone, Debug)]
pub struct Reference {
    pub kind: &'static catalog::Entry,
    pub namespace: Text,
    pub name: Text,
}

impl Reference {
    pub fn parse(text: &str, namespace: Option<&str>) -> Result<Self, Mistake> {
        let (kind, name) = text
            .split_once('/')
            .ok_or(("object", format!("{text:?} is not written as KIND/NAME, such as deployment/web")))?;
        let kind = catalog::by_spelling(kind).ok_or(("object", format!("{kind:?} is not a kind of object")))?;
        Ok(Self { kind, namespace: namespace.unwrap_or("default").into(), name: name.into() })
    }

    pub fn find(&self, store: &View) -> Option<Arc<Object>> {
        match self.name.contains('@') {
            true => by_role(store, self.kind.kind, &self.namespace, &self.name),
            false => store.find(self.kind.name, &self.namespace, &self.name).cloned(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Expectation {
    pub when: When,
    object: Option<Reference>,
    claim: Claim,
    /// As it was written.
    text: String,
}

#[derive(Clone, Debug)]
enum Claim {
    Exists(bool),
    Count { figure: &'static str, comparison: &'static str, number: i64 },
    Outcome { outcome: Outcome, equal: bool },
    Condition { name: String, status: Truth, reason: Option<String> },
    Event { reason: String, message: String },
    Output { step: u32, text: String },
    Invariants(Set),
}

const FIGURES: [&str; 10] =
    ["replicas", "pods", "ready", "available", "terminating", "updated", "revision", "created", "deleted", "downtime"];
const COMPARISONS: [&str; 7] = [">=", "<=", "==", "!=", ">", "<", "="];

/// A step or an expectation that did not go as the scenario says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub(crate) time: Duration,
    /// The place of the expectation in the file, if it was one.
    pub(crate) expectation: Option<usize>,
    /// What was broken, if it is one of the things that `check` looks for.
    pub(crate) property: Option<String>,
    pub(crate) message: String,
}

impl Failure {
    /// When it happened, counted from the start.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// The name of the invariant or closure that was broken, or the text of an "always" expectation.
    pub fn property(&self) -> Option<&str> {
        self.property.as_deref()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "at {}: {}", human_duration(self.time), self.message)
    }
}

/// What an expectation finds at one moment.
pub enum Verdict {
    Holds,
    /// With what was seen in its place.
    Fails(String),
    /// There is nothing to judge yet, for this reason.
    Early(&'static str),
}

impl Expectation {
    pub(super) fn compile(expect: &Expect, file: &File) -> Result<Self, Mistake> {
        if let Some(name) = &expect.invariant {
            let when = if expect.when.0 == When::Always { expect.when } else { Default::default() };
            if *expect != (Expect { invariant: Some(name.clone()), when, ..Expect::default() }) {
                return Err(("invariant", "an invariant is about the whole run, and takes no other key".into()));
            }
            let claim = Claim::Invariants(Set::named(name).map_err(|problem| ("invariant", problem))?);
            return Ok(Self { when: When::End, object: None, claim, text: name.clone() });
        }
        let object =
            expect.object.as_deref().map(|text| Reference::parse(text, expect.namespace.as_deref())).transpose()?;
        let (claim, text) = match (&expect.that, &expect.condition, &expect.event, &expect.output) {
            (Some(that), None, None, None) => (comparison(that).map_err(|problem| ("that", problem))?, that.clone()),
            (None, Some(text), None, None) => {
                let wrong = (
                    "condition",
                    format!(
                        "{text:?} is not a condition such as \"Available=True\" or \"Progressing=False:ProgressDeadlineExceeded\""
                    ),
                );
                (condition(text).ok_or(wrong)?, text.clone())
            }
            (None, None, Some(reason), None) => {
                let message = expect.message.clone().unwrap_or_default();
                (
                    Claim::Event { reason: reason.clone(), message: message.clone() },
                    format!("event {reason} {message}").trim_end().into(),
                )
            }
            (None, None, None, Some(text)) => {
                let step = expect.step.filter(|&step| (1..=file.step.len()).contains(&(step as usize)));
                let step = step
                    .ok_or(("step", format!("`output` needs the number of a `step`, from 1 to {}", file.step.len())))?;
                (Claim::Output { step, text: text.clone() }, format!("step {step} prints {text:?}"))
            }
            _ => {
                return Err((
                    "",
                    "an expectation needs exactly one of `that`, `condition`, `event`, `output` and `invariant`".into(),
                ));
            }
        };
        let is_workload = object.as_ref().is_some_and(|object| object.kind.kind.is_workload());
        let mistake = match (&claim, expect.when.0) {
            (_, When::At(time)) if file.until.is_some_and(|until| time >= until.get()) => {
                ("when", "this time is not before `until`, so it would never be checked")
            }
            (Claim::Event { .. } | Claim::Output { .. } | Claim::Outcome { .. }, When::Always) => {
                ("when", "an event, an output or an outcome is expected at a time or at the end, not always")
            }
            (Claim::Output { .. }, _) => ("", ""),
            _ if object.is_none() => ("", "this expectation needs an `object`, such as \"deployment/web\""),
            (Claim::Count { .. } | Claim::Outcome { .. }, _) if !is_workload => {
                ("object", "only a workload has counts and an outcome")
            }
            _ if expect.step.is_some() || expect.message.is_some() && expect.event.is_none() => {
                ("", "`step` goes with `output`, and `message` with `event`")
            }
            _ => ("", ""),
        };
        if !mistake.1.is_empty() {
            return Err((mistake.0, mistake.1.into()));
        }
        let text = expect.object.as_ref().map_or(text.clone(), |object| format!("{object}: {text}"));
        Ok(Self { when: expect.when.0, object, claim, text })
    }

    pub fn judge(&self, simulation: &Simulation) -> Verdict {
        let verdict =
            |holds: bool, seen: &dyn Fn() -> String| if holds { Verdict::Holds } else { Verdict::Fails(seen()) };
        let server = simulation.cluster.server();
        let live = self.object.as_ref().and_then(|reference| reference.find(server.store()));
        let former = || {
            let Reference { kind, namespace, name } = self.object.as_ref()?;
            let gauged = simulation.gauges.all().iter().filter_map(|gauge| server.known(gauge.workload));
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
            (&Claim::Count { figure, comparison, number }, Some(object)) => {
                let seen = measure(simulation, &object, figure);
                let holds = comparison.contains(match seen.cmp(&number) {
                    _ if comparison == "!=" => {
                        if seen != number {
                            "!"
                        } else {
                            "never"
                        }
                    }
                    std::cmp::Ordering::Less => "<",
                    std::cmp::Ordering::Equal => "=",
                    std::cmp::Ordering::Greater => ">",
                });
                let starting = || {
                    super::workload_of(server, object.id)
                        .and_then(|it| simulation.gauges.get(it.id))
                        .is_some_and(|it| it.established.is_none())
                };
                if !holds && self.when == When::Always && seen <= number && !comparison.starts_with('<') && starting() {
                    return Verdict::Early("it was never fully available");
                }
                verdict(holds, &|| {
                    format!(
                        "{figure} was {}",
                        if figure == "downtime" {
                            human_duration(Duration::from_millis(seen as u64))
                        } else {
                            seen.to_string()
                        }
                    )
                })
            }
            (Claim::Outcome { outcome, equal }, Some(object)) => {
                let seen = simulation
                    .standing(object.id)
                    .unwrap_or_else(|| simulation.outcome_in(&simulation.future(), object.id));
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
                let mut events = server.occurrences().iter().filter(|it| it.object == object.id && it.reason == reason);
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

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The built-in invariants that it asks for.
    pub fn invariants(&self) -> Set {
        if let Claim::Invariants(set) = self.claim { set } else { Set::default() }
    }

    /// Whether judging it takes more than the present state.
    pub fn needs_history(&self) -> bool {
        matches!(self.claim, Claim::Event { .. } | Claim::Output { .. })
    }
}

fn measure(simulation: &Simulation, object: &Object, figure: &str) -> i64 {
    let (counts, gauge) = (simulation.counts_of(object), simulation.gauges.get(object.id));
    let server = simulation.cluster.server();
    let writes = |test: fn(crate::engine::Deed) -> bool| {
        let own = |id| {
            server.known(id).is_some_and(|it| it.class() == Kind::Pod && it.meta.controller_id() == Some(object.id))
        };
        server.journal().all().iter().filter(|entry| test(entry.deed) && own(entry.object)).count() as i64
    };
    match figure {
        "replicas" => counts.wanted,
        "pods" => counts.pods,
        "ready" => counts.ready,
        "available" => counts.available,
        "terminating" => counts.terminating,
        "updated" => object.updated_replicas().unwrap_or(counts.pods),
        "revision" => object
            .config()
            .map(|it| it.status.latest_version)
            .or(object.meta.annotations.number(REVISION))
            .unwrap_or(object.rollout_version()),
        "created" => gauge.map_or_else(|| writes(|deed| deed == crate::engine::Deed::Created), |gauge| gauge.created),
        "deleted" => gauge.map_or_else(|| writes(|deed| deed.is_deletion()), |gauge| gauge.deleted),
        _ => gauge.map_or(0, |gauge| gauge.downtime(server.now()).as_millis() as i64),
    }
}

fn comparison(text: &str) -> Result<Claim, String> {
    if matches!(text.trim(), "exists" | "gone") {
        return Ok(Claim::Exists(text.trim() == "exists"));
    }
    let split = COMPARISONS
        .into_iter()
        .find_map(|sign| text.split_once(sign).map(|(left, right)| (left.trim(), sign, right.trim())));
    let (left, comparison, right) =
        split.ok_or(format!("{text:?} is not a comparison such as \"available >= 3\", nor \"exists\" or \"gone\""))?;
    if left == "outcome" && !comparison.contains(['<', '>']) {
        let outcome =
            serde_json::from_value(right.into()).map_err(|error| super::file::with_suggestion(&error.to_string()))?;
        return Ok(Claim::Outcome { outcome, equal: comparison != "!=" });
    }
    let figure = FIGURES.into_iter().find(|figure| *figure == left).ok_or_else(|| match nearest(left, FIGURES) {
        Some(meant) => format!("unknown figure `{left}`: did you mean `{meant}`?"),
        None => format!("unknown figure `{left}`: the known ones are {} and outcome", FIGURES.join(", ")),
    })?;
    let number = match right.parse::<u32>() {
        Ok(seconds) if figure == "downtime" => i64::from(seconds) * 1000,
        Err(_) if figure == "downtime" => crate::api::parse_duration(right)?.as_millis() as i64,
        number => number.map_err(|_| format!("{right:?} is not a whole number"))?.into(),
    };
    Ok(Claim::Count { figure, comparison, number })
}

fn condition(text: &str) -> Option<Claim> {
    let (name, rest) = text.split_once('=')?;
    let (status, reason) = rest.split_once(':').map_or((rest, None), |(status, reason)| (status, Some(reason.into())));
    Some(Claim::Condition { name: name.into(), status: serde_json::from_value(status.into()).ok()?, reason })
}

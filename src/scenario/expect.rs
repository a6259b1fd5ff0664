//! `[[expect]]`: what must hold always, at a time or at the end.

use std::{cmp::Ordering, fmt, sync::Arc, time::Duration};

use super::{
    Outcome, Simulation,
    compile::Mistake,
    file::{Expect, File, When},
    invariants::Set,
};
use crate::{
    api::{Kind, Object, Text, Truth, annotation::REVISION, catalog, fields::not_among, human_duration},
    clients::by_role,
    engine::{Deed, View},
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
    /// It holds if the figure compares with the number in one of these ways.
    Count {
        figure: &'static Figure,
        allowed: &'static [Ordering],
        number: i64,
    },
    Outcome {
        outcome: Outcome,
        equal: bool,
    },
    Condition {
        name: String,
        status: Truth,
        reason: Option<String>,
    },
    Event {
        reason: String,
        message: String,
    },
    Output {
        step: u32,
        text: String,
    },
    Invariants(Set),
}

/// Its name, and how it is read off a workload.
type Figure = (&'static str, fn(&Simulation, &Object) -> i64);

const DOWNTIME: &str = "downtime";
static FIGURES: [Figure; 10] = [
    ("replicas", |run, it| run.counts_of(it).wanted),
    ("pods", |run, it| run.counts_of(it).pods),
    ("ready", |run, it| run.counts_of(it).ready),
    ("available", |run, it| run.counts_of(it).available),
    ("terminating", |run, it| run.counts_of(it).terminating),
    ("updated", |run, it| it.updated_replicas().unwrap_or(run.counts_of(it).pods)),
    ("revision", |_, it| revision(it)),
    ("created", |run, it| {
        run.gauges.get(it.id).map_or_else(|| writes(run, it, |deed| deed == Deed::Created), |it| it.created)
    }),
    ("deleted", |run, it| run.gauges.get(it.id).map_or_else(|| writes(run, it, Deed::is_deletion), |it| it.deleted)),
    (DOWNTIME, |run, it| run.gauges.get(it.id).map_or(0, |it| it.downtime(run.end_time()).as_millis() as i64)),
];

const COMPARISONS: [(&str, &[Ordering]); 7] = {
    use Ordering::{Equal, Greater, Less};
    [
        (">=", &[Greater, Equal]),
        ("<=", &[Less, Equal]),
        ("==", &[Equal]),
        ("!=", &[Less, Greater]),
        (">", &[Greater]),
        ("<", &[Less]),
        ("=", &[Equal]),
    ]
};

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
        misfit(expect, file, &claim, object.as_ref()).map_err(|(key, problem)| (key, problem.into()))?;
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
            (&Claim::Count { figure: &(figure, measure), allowed, number }, Some(object)) => {
                let seen = measure(simulation, &object);
                let holds = allowed.contains(&seen.cmp(&number));
                let wants_more = seen < number || seen == number && allowed.contains(&Ordering::Greater);
                let starting = || {
                    super::workload_of(server, object.id)
                        .and_then(|it| simulation.gauges.get(it.id))
                        .is_some_and(|it| it.established.is_none())
                };
                if !holds && self.when == When::Always && wants_more && starting() {
                    return Verdict::Early("it was never fully available");
                }
                verdict(holds, &|| match figure {
                    DOWNTIME => format!("{figure} was {}", human_duration(Duration::from_millis(seen as u64))),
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
        let is_set = |it: &Reference| matches!(it.kind.kind, Kind::ReplicaSet | Kind::ReplicationController);
        match self.claim {
            Claim::Count { figure: ("created" | "deleted", _), .. } => self.object.as_ref().is_some_and(is_set),
            ref claim => matches!(claim, Claim::Event { .. } | Claim::Output { .. }),
        }
    }
}

/// Refuses keys that do not go together.
fn misfit(
    expect: &Expect,
    file: &File,
    claim: &Claim,
    object: Option<&Reference>,
) -> Result<(), (&'static str, &'static str)> {
    match (claim, expect.when.0) {
        (_, When::At(time)) if file.until.is_some_and(|until| time >= until.get()) => {
            Err(("when", "this time is not before `until`, so it would never be checked"))
        }
        (Claim::Event { .. } | Claim::Output { .. } | Claim::Outcome { .. }, When::Always) => {
            Err(("when", "an event, an output or an outcome is expected at a time or at the end, not always"))
        }
        (Claim::Output { .. }, _) => Ok(()),
        _ if object.is_none() => Err(("", "this expectation needs an `object`, such as \"deployment/web\"")),
        (Claim::Count { .. } | Claim::Outcome { .. }, _) if object.is_some_and(|it| !it.kind.kind.is_workload()) => {
            Err(("object", "only a workload has counts and an outcome"))
        }
        _ if expect.step.is_some() || expect.message.is_some() && expect.event.is_none() => {
            Err(("", "`step` goes with `output`, and `message` with `event`"))
        }
        _ => Ok(()),
    }
}

fn revision(object: &Object) -> i64 {
    let of_config = object.config().map(|it| it.status.latest_version);
    of_config.or(object.meta.annotations.number(REVISION)).unwrap_or(object.rollout_version())
}

/// How many writes of one sort there have been to the pods of a set.
fn writes(simulation: &Simulation, set: &Object, test: fn(Deed) -> bool) -> i64 {
    let server = simulation.cluster.server();
    let own =
        |id| server.known(id).is_some_and(|it| it.class() == Kind::Pod && it.meta.controller_id() == Some(set.id));
    server.journal().all().iter().filter(|entry| test(entry.deed) && own(entry.object)).count() as i64
}

fn comparison(text: &str) -> Result<Claim, String> {
    if matches!(text.trim(), "exists" | "gone") {
        return Ok(Claim::Exists(text.trim() == "exists"));
    }
    let split =
        |(sign, allowed)| text.split_once::<&str>(sign).map(|(left, right)| (left.trim(), sign, allowed, right.trim()));
    let split = COMPARISONS.into_iter().find_map(split);
    let (left, sign, allowed, right) =
        split.ok_or(format!("{text:?} is not a comparison such as \"available >= 3\", nor \"exists\" or \"gone\""))?;
    if left == "outcome" && !sign.contains(['<', '>']) {
        let outcome =
            serde_json::from_value(right.into()).map_err(|error| super::file::with_suggestion(&error.to_string()))?;
        return Ok(Claim::Outcome { outcome, equal: sign != "!=" });
    }
    let unknown = || not_among("figure", left, FIGURES.iter().map(|it| it.0).chain(["outcome"]));
    let figure = FIGURES.iter().find(|it| it.0 == left).ok_or_else(unknown)?;
    let number = match right.parse::<u32>() {
        Ok(seconds) if left == DOWNTIME => i64::from(seconds) * 1000,
        Err(_) if left == DOWNTIME => crate::api::parse_duration(right)?.as_millis() as i64,
        number => number.map_err(|_| format!("{right:?} is not a whole number"))?.into(),
    };
    Ok(Claim::Count { figure, allowed, number })
}

fn condition(text: &str) -> Option<Claim> {
    let (name, rest) = text.split_once('=')?;
    let (status, reason) = rest.split_once(':').map_or((rest, None), |(status, reason)| (status, Some(reason.into())));
    Some(Claim::Condition { name: name.into(), status: serde_json::from_value(status.into()).ok()?, reason })
}

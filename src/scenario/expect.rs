//! `[[expect]]`: what must hold always, at a time or at the end.

use std::{cmp::Ordering, fmt, sync::Arc};

use clap::ValueEnum;

use super::{
    file::{Expect, File, When},
    invariant::InvariantSet,
    mistake::Mistake,
    subjects::Subjects,
};
use crate::{
    api::{Kind, Object, Quantity, Text, Truth, catalog},
    apiserver::Store,
    clients::jsonpath::Path,
    words::not_among,
    workloads::{Outcome, by_role},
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

    pub fn find(&self, store: &Store) -> Option<Arc<Object>> {
        match self.name.contains('@') {
            true => by_role(store, self.kind.kind, &self.namespace, &self.name),
            false => store.find(self.kind, &self.namespace, &self.name).cloned(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Expectation {
    pub when: When,
    /// `check` tests it on every run.
    pub is_property: bool,
    pub object: Option<Reference>,
    /// In the place of `object`, for what a reference cannot name.
    pub subjects: Option<Subjects>,
    pub claim: Claim,
    /// As it was written.
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum Claim {
    Exists(bool),
    /// It holds if the figure compares with the number in one of these ways.
    Count {
        figure: Figure,
        allowed: &'static [Ordering],
        number: i64,
    },
    /// How many objects of a type there are.
    Objects {
        allowed: &'static [Ordering],
        number: usize,
    },
    /// The same for each value at a path in the object.
    Field {
        path: Path,
        text: String,
        allowed: &'static [Ordering],
        value: String,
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
    Invariants(InvariantSet),
}

/// What can be counted of a workload or a Service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Figure {
    Replicas,
    Pods,
    Ready,
    Available,
    Terminating,
    Updated,
    Revision,
    Created,
    Deleted,
    Downtime,
    /// These two are a Service's.
    FailedRequests,
    Outage,
}

impl Figure {
    /// Whether it is a length of time, which is compared in milliseconds.
    pub fn is_duration(self) -> bool {
        matches!(self, Self::Downtime | Self::Outage)
    }

    pub fn is_of_service(self) -> bool {
        matches!(self, Self::FailedRequests | Self::Outage)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |word| f.write_str(word.get_name()))
    }
}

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

impl Expectation {
    pub(super) fn compile(expect: &Expect, file: &File) -> Result<Self, Mistake> {
        if let Some(name) = &expect.invariant {
            let when = if expect.when.0.when == When::Always { expect.when } else { Default::default() };
            if *expect != (Expect { invariant: Some(name.clone()), when, ..Expect::default() }) {
                return Err(("invariant", "an invariant is about the whole run, and takes no other key".into()));
            }
            let claim = Claim::Invariants(InvariantSet::named(name).map_err(|problem| ("invariant", problem))?);
            return Ok(Self {
                when: When::End,
                is_property: false,
                object: None,
                subjects: None,
                claim,
                text: name.clone(),
            });
        }
        let subjects = Subjects::of(expect)?;
        let object = expect.object.as_deref().filter(|_| subjects.is_none());
        let object = object.map(|text| Reference::parse(text, expect.namespace.as_deref())).transpose()?;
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
        if matches!(claim, Claim::Objects { .. }) && subjects.as_ref().is_none_or(|it| it.name.is_some()) {
            return Err(("that", "`count` goes with an `object` that is a type, such as \"deployments\"".into()));
        }
        let of_subjects = subjects.as_ref().map(|it| it.built_in.map_or(Kind::Other, |entry| entry.kind));
        misfit(expect, file, &claim, object.as_ref().map(|it| it.kind.kind).or(of_subjects))
            .map_err(|(key, problem)| (key, problem.into()))?;
        let text = expect.object.as_ref().map_or(text.clone(), |object| match &expect.selector {
            Some(selector) => format!("{object} with {selector}: {text}"),
            None => format!("{object}: {text}"),
        });
        Ok(Self { when: expect.when.0.when, is_property: expect.when.0.is_property, object, subjects, claim, text })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The built-in invariants that it asks for.
    pub fn invariants(&self) -> InvariantSet {
        if let Claim::Invariants(set) = self.claim { set } else { InvariantSet::default() }
    }

    /// Whether judging it takes more than the present state.
    pub fn needs_history(&self) -> bool {
        let is_set = |it: &Reference| matches!(it.kind.kind, Kind::ReplicaSet | Kind::ReplicationController);
        match self.claim {
            Claim::Count { figure: Figure::Created | Figure::Deleted, .. } => self.object.as_ref().is_none_or(is_set),
            Claim::Count { figure, .. } => figure.is_of_service(),
            ref claim => matches!(claim, Claim::Event { .. } | Claim::Output { .. }),
        }
    }
}

/// Refuses keys that do not go together.
fn misfit(expect: &Expect, file: &File, claim: &Claim, kind: Option<Kind>) -> Result<(), (&'static str, &'static str)> {
    match (claim, expect.when.0.when) {
        (_, When::At(time)) if file.until.is_some_and(|until| time >= until.get()) => {
            Err(("when", "this time is not before `until`, so it would never be checked"))
        }
        (Claim::Event { .. } | Claim::Output { .. } | Claim::Outcome { .. }, When::Always) => {
            Err(("when", "an event, an output or an outcome is expected at a time or at the end, not always"))
        }
        (Claim::Output { .. }, _) => Ok(()),
        _ if kind.is_none() => Err(("", "this expectation needs an `object`, such as \"deployment/web\"")),
        (Claim::Count { figure, .. }, _) if figure.is_of_service() => match kind {
            Some(Kind::Service) => Ok(()),
            _ => Err(("object", "only a Service has `failed_requests` and an `outage`")),
        },
        (Claim::Count { .. } | Claim::Outcome { .. }, _) if kind.is_some_and(|it| !it.is_workload()) => {
            Err(("object", "only a workload has counts and an outcome"))
        }
        _ if expect.step.is_some() || expect.message.is_some() && expect.event.is_none() => {
            Err(("", "`step` goes with `output`, and `message` with `event`"))
        }
        _ => Ok(()),
    }
}

fn comparison(text: &str) -> Result<Claim, String> {
    if matches!(text.trim(), "exists" | "gone") {
        return Ok(Claim::Exists(text.trim() == "exists"));
    }
    // A filter in a path has signs of its own, in brackets.
    let mut depth = 0;
    let at = text.find(|sign| {
        depth += i32::from(sign == '[') - i32::from(sign == ']');
        depth == 0 && "<>=!".contains(sign)
    });
    let (left, rest) = text.split_at(at.unwrap_or(text.len()));
    let split = |(sign, allowed)| Some((left.trim(), sign, allowed, rest.strip_prefix::<&str>(sign)?.trim()));
    let split = COMPARISONS.into_iter().find_map(split);
    let (left, sign, allowed, right) =
        split.ok_or(format!("{text:?} is not a comparison such as \"available >= 3\", nor \"exists\" or \"gone\""))?;
    if left == "count" {
        return Ok(Claim::Objects {
            allowed,
            number: right.parse().map_err(|_| format!("{right:?} is not a whole number"))?,
        });
    }
    if left.contains(['.', '[']) {
        let value = right.trim_matches(['"', '\'']);
        if sign.contains(['<', '>']) && value.parse::<Quantity>().is_err() {
            return Err(format!("{right:?} is not a number, so it can be compared only with == or !="));
        }
        return Ok(Claim::Field { path: left.parse()?, text: left.into(), allowed, value: value.into() });
    }
    if left == "outcome" && !sign.contains(['<', '>']) {
        let outcome =
            serde_json::from_value(right.into()).map_err(|error| super::file::with_suggestion(&error.to_string()))?;
        return Ok(Claim::Outcome { outcome, equal: sign != "!=" });
    }
    let figure = Figure::from_str(left, false).map_err(|_| {
        let names: Vec<String> = Figure::value_variants().iter().map(Figure::to_string).collect();
        not_among("figure", left, names.iter().map(String::as_str).chain(["outcome", "count"]))
    })?;
    let number = match right.parse::<u32>() {
        Ok(seconds) if figure.is_duration() => i64::from(seconds) * 1000,
        Err(_) if figure.is_duration() => crate::api::parse_duration(right)?.as_millis() as i64,
        number => number.map_err(|_| format!("{right:?} is not a whole number"))?.into(),
    };
    Ok(Claim::Count { figure, allowed, number })
}

fn condition(text: &str) -> Option<Claim> {
    let (name, rest) = text.split_once('=')?;
    let (status, reason) = rest.split_once(':').map_or((rest, None), |(status, reason)| (status, Some(reason.into())));
    Some(Claim::Condition { name: name.into(), status: serde_json::from_value(status.into()).ok()?, reason })
}

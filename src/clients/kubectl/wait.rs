//! `wait`: for a condition, a value, a deletion or a creation.

use std::{collections::VecDeque, str::FromStr, sync::Arc, time::Duration};

use clap::Args;

use super::targets::Targets;

use crate::{
    api::{Id, Object, Time, catalog},
    clients::{
        action::{Action, Progress, Waiter},
        call::{Call, Failure, Outcome, failure},
        jsonpath::{Path, plain},
        line::duration,
    },
    manifest::{Error, Files},
};

#[derive(Clone)]
pub enum Goal {
    Deletion,
    Creation,
    Condition {
        name: String,
        status: String,
    },
    /// With no value, any will do.
    Field {
        path: Path,
        text: String,
        value: Option<String>,
    },
}

impl FromStr for Goal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            None if text.eq_ignore_ascii_case("delete") => Ok(Self::Deletion),
            None if text.eq_ignore_ascii_case("create") => Ok(Self::Creation),
            Some(("condition", rest)) => {
                let (name, status) = rest.split_once('=').unwrap_or((rest, "True"));
                Ok(Self::Condition { name: name.into(), status: status.into() })
            }
            Some(("jsonpath", rest)) => {
                // A filter may hold `==`, so the value starts after the last bracket.
                let closed = rest.rfind(['}', ']']).unwrap_or(0);
                let (path, value) = match rest.match_indices('=').find(|(at, _)| *at > closed) {
                    Some((at, _)) => (&rest[..at], Some(rest[at + 1..].trim_matches(['\'', '"']).into())),
                    None => (rest, None),
                };
                Ok(Self::Field { path: path.parse()?, text: rest.into(), value })
            }
            _ => Err("expected delete, create, condition=NAME[=STATUS] or jsonpath={PATH}[=VALUE]".into()),
        }
    }
}

impl Goal {
    fn is_met_by(&self, object: &Object) -> bool {
        match self {
            Self::Deletion => false,
            Self::Creation => true,
            Self::Condition { name, status } => {
                let json = object.to_json();
                let is = |value: &serde_json::Value, wanted: &str| plain(value).eq_ignore_ascii_case(wanted);
                let conditions = json["status"]["conditions"].as_array();
                let observed = json["status"]["observedGeneration"].as_i64();
                observed.is_none_or(|observed| observed >= object.meta.generation)
                    && conditions.into_iter().flatten().any(|it| is(&it["type"], name) && is(&it["status"], status))
            }
            Self::Field { path, value, .. } => {
                let json = object.to_json();
                path.select(&json).first().is_some_and(|found| value.as_ref().is_none_or(|it| *it == plain(found)))
            }
        }
    }
}

#[derive(Args)]
pub struct WaitFor {
    #[command(flatten)]
    targets: Targets,
    #[arg(long = "for")]
    goal: Option<Goal>,
    /// Zero looks once, and a negative duration waits for a week.
    #[arg(long, value_parser = patience, default_value = "30s", allow_hyphen_values = true)]
    timeout: Duration,
}

fn patience(text: &str) -> Result<Duration, String> {
    text.strip_prefix('-').map_or_else(|| duration(text), |rest| duration(rest).map(|_| Duration::from_hours(168)))
}

impl Action for WaitFor {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let goal = self.goal.clone().ok_or_else(|| failure!("unrecognized condition: \"\""))?;
        self.targets.require_choice()?;
        let deadline = call.now() + self.timeout;
        if matches!(goal, Goal::Creation) {
            call.wait(Appearance { targets: Arc::new(self.targets.clone()), deadline });
            return Ok(());
        }
        let found = self.targets.look_up(call)?;
        if !matches!(goal, Goal::Deletion) {
            found.report_missing(call);
            if found.objects.is_empty() && found.missing.is_empty() {
                return Err(failure!("no matching resources found"));
            }
        }
        call.wait(Awaited { announces: true, ..Awaited::silent(goal, found.objects, Some(deadline)) });
        Ok(())
    }
}

/// Objects that are waited for, one after the other.
#[derive(Clone)]
pub struct Awaited {
    goal: Goal,
    objects: VecDeque<Arc<Object>>,
    deadline: Option<Time>,
    announces: bool,
    /// The version of the first object that was last found wanting.
    judged: Option<u64>,
}

impl Awaited {
    pub fn silent(goal: Goal, objects: Vec<Arc<Object>>, deadline: Option<Time>) -> Self {
        Self { goal, objects: objects.into(), deadline, announces: false, judged: None }
    }

    fn is_met(&mut self, id: Id, call: &Call) -> bool {
        let Some(named) = self.objects.front() else { return true };
        if matches!(self.goal, Goal::Deletion) {
            return call.store().get(id).is_none();
        }
        // The watch is by name, so a namesake will do.
        call.store().find(named.group_kind(), &named.meta.namespace, named.name()).is_some_and(|object| {
            let version = Some(object.meta.resource_version);
            std::mem::replace(&mut self.judged, version) != version && self.goal.is_met_by(object)
        })
    }
}

impl Waiter for Awaited {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        while let Some(object) = self.objects.front().cloned() {
            if self.is_met(object.id, call) {
                if self.announces {
                    call.announce(&object, "condition met");
                }
            } else if call.is_past(self.deadline) {
                let plural = catalog::plural(object.kind());
                call.report(Err(failure!("timed out waiting for the condition on {plural}/{}", object.name())));
            } else {
                return Ok(Progress::Waiting);
            }
            self.objects.pop_front();
        }
        Ok(Progress::Done)
    }

    fn alarm(&self) -> Option<Time> {
        self.deadline
    }

    fn watches(&self, id: Id) -> bool {
        !matches!(self.goal, Goal::Deletion) && self.objects.front().is_some_and(|object| object.id == id)
    }

    fn only_concern(&self) -> Option<Id> {
        Some(self.objects.front()?.id)
    }

    fn waits_for(&self) -> Option<String> {
        let path = self.objects.front()?.short_path();
        Some(match &self.goal {
            Goal::Deletion => format!("{path} to go"),
            Goal::Creation => format!("{path} to be created"),
            Goal::Condition { name, status } => format!("{path} to have the condition {name}={status}"),
            Goal::Field { text, .. } => format!("{path} to have {text}"),
        })
    }
}

/// `--for=create`, which has no object to watch yet.
#[derive(Clone)]
struct Appearance {
    targets: Arc<Targets>,
    deadline: Time,
}

impl Waiter for Appearance {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        let found = self.targets.look_up(call)?;
        if found.missing.is_empty() && !found.objects.is_empty() {
            found.objects.iter().for_each(|object| call.announce(object, "condition met"));
            Ok(Progress::Done)
        } else if call.now() < self.deadline {
            Ok(Progress::Waiting)
        } else {
            Err(failure!("timed out waiting for the condition"))
        }
    }

    fn alarm(&self) -> Option<Time> {
        Some(self.deadline)
    }

    fn waits_for(&self) -> Option<String> {
        Some("what it names to be created".into())
    }
}

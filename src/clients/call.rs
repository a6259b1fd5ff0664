//! What a running command has at hand, and the phrases that all verbs share.

use std::{
    fmt::{Display, Write},
    sync::Arc,
    time::Duration,
};

use super::{Task, Tools, action::Waiter};
use crate::{
    api::{ApiError, Kind, Object, StatusReason, Time, catalog},
    apiserver::{Client, Store},
};

/// An error exactly as the tool prints it.
#[derive(Clone)]
pub struct Failure(pub String);

pub type Outcome = Result<(), Failure>;

/// A [`Failure`] that the client found by itself.
macro_rules! failure {
    ($($message:tt)*) => {
        $crate::clients::call::Failure(format!("error: {}", format_args!($($message)*)))
    };
}
pub(super) use failure;

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        Self::from_server(&error, "")
    }
}

impl Failure {
    /// `context` is as in `error when creating "web.yaml": `. An invalid object speaks for itself.
    pub fn from_server(error: &ApiError, context: &str) -> Self {
        Self(match error.status_reason() {
            StatusReason::Invalid => error.to_string(),
            StatusReason::Unstated => format!("Error from server: {context}{error}"),
            _ => format!("Error from server ({}): {context}{error}", error.reason()),
        })
    }
}

pub struct Call<'a, 'server> {
    pub client: &'a mut Client<'server>,
    pub tools: &'a mut Tools,
    pub task: &'a mut Task,
}

impl Call<'_, '_> {
    pub fn now(&self) -> Time {
        self.client.now()
    }

    pub fn store(&self) -> &Store {
        self.client.store()
    }

    pub fn namespace(&self) -> &str {
        self.task.namespace.as_deref().unwrap_or("default")
    }

    /// When a `--timeout` that starts now runs out. Zero means never.
    pub fn deadline(&self, timeout: Duration) -> Option<Time> {
        (!timeout.is_zero()).then(|| self.now() + timeout)
    }

    pub fn is_past(&self, deadline: Option<Time>) -> bool {
        deadline.is_some_and(|deadline| deadline <= self.now())
    }

    pub fn say(&mut self, line: impl Display) {
        let _ = writeln!(self.task.stdout, "{line}");
    }

    pub fn complain(&mut self, line: impl Display) {
        let _ = writeln!(self.task.stderr, "{line}");
    }

    /// Prints `deployment.apps/web scaled`.
    pub fn announce(&mut self, object: &Object, result: &str) {
        self.say(format_args!("{} {result}{}", reference(object), self.dry_run_suffix()));
    }

    pub fn dry_run_suffix(&self) -> &'static str {
        if self.client.dry_run { " (server dry run)" } else { "" }
    }

    /// Prints an error, if there was one, and makes the command fail in the end.
    pub fn report(&mut self, outcome: Outcome) {
        if let Err(Failure(message)) = outcome {
            self.complain(message);
            self.task.failed = true;
        }
    }

    /// Works on each object in turn. As in kubectl, an error with one does not stop the rest.
    pub fn each(&mut self, objects: &[Arc<Object>], mut work: impl FnMut(&mut Self, &Arc<Object>) -> Outcome) {
        for object in objects {
            let outcome = work(self, object);
            self.report(outcome);
        }
    }

    /// Prints a warning from the server, which a client does once however often it is sent.
    pub fn warn(&mut self, warning: impl Display) {
        let line = format!("Warning: {warning}\n");
        if !self.task.stderr.contains(&line) {
            self.task.stderr += &line;
        }
    }

    /// The warning that comes with every request for one of the kinds of `apps.openshift.io`.
    pub fn warn_of_deprecation(&mut self, kind: &str) {
        self.warn(format_args!("apps.openshift.io/v1 {kind} is deprecated in v4.14+, unavailable in v4.10000+"));
    }

    /// Prints whatever the server adds to a request for this kind.
    pub fn requests(&mut self, kind: &str) {
        if kind == Kind::DeploymentConfig.entry().name {
            self.warn_of_deprecation(kind);
        }
    }

    pub fn wait(&mut self, waiter: impl Waiter + 'static) {
        if !self.client.dry_run {
            self.task.waiter = Some(Box::new(waiter));
        }
    }
}

/// `deployment.apps`.
pub fn qualified_kind(object: &Object) -> String {
    catalog::with_group(&object.kind().to_lowercase(), object.api_version())
}

/// `deployment.apps/web`.
pub fn reference(object: &Object) -> String {
    format!("{}/{}", qualified_kind(object), object.name())
}

/// `Deployment.apps`.
pub fn group_kind(object: &Object) -> String {
    catalog::with_group(object.kind(), object.api_version())
}

/// A refusal in the server's own words, which show when a tool wraps it in a message of its own.
pub fn verbatim(error: &ApiError, group_kind: &str, name: &str) -> String {
    if error.status_reason() != StatusReason::Invalid {
        return error.to_string();
    }
    let fields: Vec<String> = error.fields().iter().map(ToString::to_string).collect();
    format!("{group_kind} {name:?} is invalid: {}", aggregate(&fields))
}

/// Several errors as one (upstream: `NewAggregate`).
pub fn aggregate(errors: &[String]) -> String {
    if let [only] = errors { only.clone() } else { format!("[{}]", errors.join(", ")) }
}

/// The first moment, from `now` on, at which a loop that began at `start` looks again.
pub fn next_tick(start: Time, period: Duration, now: Time) -> Time {
    let ticks = (now - start).as_millis().div_ceil(period.as_millis().max(1));
    start + period.saturating_mul(ticks.try_into().unwrap_or(u32::MAX))
}

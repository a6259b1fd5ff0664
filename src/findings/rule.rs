//! What each file in `rules/` defines.

use super::{Certainty, Code, Finding, RuleContext, Severity};
use crate::api::{Id, Object};

pub struct Rule {
    pub code: Code,
    /// That of its findings, unless one says otherwise.
    pub severity: Severity,
    pub scope: Scope,
    pub check: fn(&RuleContext) -> Vec<Finding>,
}

/// What a rule looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Any run, and each copy on which a fix is tried.
    Run,
    /// What a dump shows, and running it forward does not. Only `diagnose` asks.
    Dump,
    /// What became of the manifests of a plan.
    Plan,
}

impl Rule {
    pub fn finding(&self, subject: &Object, message: String) -> Finding {
        Finding { subject: subject.id, ..self.finding_about(&subject.meta.namespace, subject.path(), message) }
    }

    /// A finding about something that is not in the cluster.
    pub fn finding_about(&self, namespace: &str, object: String, message: String) -> Finding {
        Finding {
            code: self.code,
            severity: self.severity,
            certainty: Certainty::Proven,
            reason: None,
            namespace: namespace.into(),
            object,
            short_message: message.clone(),
            is_held: false,
            services: Vec::new(),
            message,
            why: Vec::new(),
            field: None,
            check: Vec::new(),
            tried: Vec::new(),
            accepted: false,
            subject: Id::NONE,
            blamed: None,
            place: None,
            if_mended: None,
            fixes: Vec::new(),
        }
    }
}

//! The trait that each kind of workload implements.

use super::{Counts, Outcome};
use crate::{
    api::{Kind, Object},
    apiserver::Store,
    math::{Amount, Bounds},
};

/// How a workload replaces its pods when its template changes.
#[derive(Clone, Copy)]
pub enum UpdateStrategy {
    /// `limits` are maxSurge and maxUnavailable as they are written, for the kinds that have them.
    Rolling {
        bounds: Bounds,
        limits: Option<(Amount, Amount)>,
    },
    Recreate,
}

/// Where a kind keeps its strategy.
#[derive(Clone, Copy)]
pub struct StrategyFields {
    /// As in `spec.strategy`.
    pub strategy: &'static str,
    /// The `type` of a rolling update, and the field beside it that has its parameters.
    pub rolling_type: &'static str,
    pub rolling_params: &'static str,
    pub has_limits: bool,
    pub can_recreate: bool,
}

impl StrategyFields {
    pub fn type_field(self) -> String {
        format!("{}.type", self.strategy)
    }

    /// The path of `maxSurge` or `maxUnavailable`.
    pub fn limit_field(self, name: &str) -> String {
        format!("{}.{}.{name}", self.strategy, self.rolling_params)
    }
}

/// Implemented by the spec and status of each kind that makes pods. `object` is the workload that holds them.
pub trait WorkloadKind {
    /// How many pods it should have.
    fn wanted(&self) -> i64;

    /// `None` if a new template replaces no pod.
    fn strategy(&self) -> Option<UpdateStrategy> {
        None
    }

    /// The kind of object that stores each of its revisions.
    fn revision_kind(&self) -> Kind {
        Kind::ControllerRevision
    }

    /// Whether one of its pods or sets belongs to the revision that it asks for now.
    fn is_current(&self, _store: &Store, object: &Object, member: &Object) -> bool {
        member.pod_spec() == object.pod_spec()
    }

    /// How it stands, unless it is still on its way.
    fn outcome(&self, store: &Store, object: &Object, counts: Counts) -> Option<Outcome>;
}

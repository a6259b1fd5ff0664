//! The names of the built-in invariants, as `[[expect]]` gives them.

use crate::words::not_among;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PropertyKind {
    Always,
    Eventually,
    Sometimes,
}

/// What `invariant` is set to in order to check them all.
pub const ALL: &str = "all";

macro_rules! properties {
    ($($name:ident $word:literal $kind:ident $promise:literal,)*) => {
        /// A built-in property.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Invariant { $($name),* }

        impl Invariant {
            pub const EACH: &[Self] = &[$(Self::$name),*];

            pub fn name(self) -> &'static str {
                [$($word),*][self as usize]
            }

            pub fn kind(self) -> PropertyKind {
                [$(PropertyKind::$kind),*][self as usize]
            }

            pub fn promise(self) -> &'static str {
                [$($promise),*][self as usize]
            }
        }
    };
}

properties! {
    SurgeBound "surge-bound" Always "a rollout asks for no more than replicas + maxSurge pods",
    AvailabilityFloor "availability-floor" Always "a rollout keeps replicas − maxUnavailable pods available",
    RecreateNoOverlap "recreate-no-overlap" Always "Recreate starts no new pod while an old one runs",
    NoSurplus "no-surplus" Always "a ReplicaSet or RC creates no more pods than it was asked for",
    OneController "one-controller" Always "no controller takes an object from another",
    RevisionsRise "revisions-rise" Always "no controller lowers a revision",
    NoFight "no-fight" Eventually "no two writers undo each other for ever",
    Convergence "convergence" Eventually "the cluster comes to rest once steps and faults have stopped",
    NoStall "no-stall" Eventually "at rest, nothing has stopped that could go on",
    NoneTerminating "none-terminating" Eventually "at rest, no finalizer still holds a deleted object",
    SurgeUsed "surge-used" Sometimes "a rollout asks for all of its surge",
    FloorReached "floor-reached" Sometimes "a rollout goes down to its floor",
    Rollover "rollover" Sometimes "three versions of a workload are wanted at once",
    ScaledInRollout "scaled-in-rollout" Sometimes "a workload is scaled in mid-rollout",
    DeadlineExceeded "deadline-exceeded" Sometimes "a Deployment misses its progress deadline",
    Adoption "adoption" Sometimes "a controller adopts an object",
    Conflict "conflict" Sometimes "a reconcile fails with a conflict",
    Downtime "downtime" Sometimes "a workload has no available pod",
}

/// A set of invariants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct InvariantSet(u32);

impl InvariantSet {
    pub const EVERY: Self = Self(!0);

    /// What an `[[expect]]` means by a name.
    pub fn named(name: &str) -> Result<Self, String> {
        let known = || Invariant::EACH.iter().filter(|it| it.kind() != PropertyKind::Sometimes);
        let one = known().find(|it| it.name() == name).map(|&it| Self(1 << it as u32));
        let unknown = || not_among("invariant", name, known().map(|it| it.name()).chain([ALL]));
        one.or((name == ALL).then_some(Self::EVERY)).ok_or_else(unknown)
    }

    pub fn has(self, invariant: Invariant) -> bool {
        self.0 & 1 << invariant as u32 != 0
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn remove(&mut self, invariant: Invariant) {
        self.0 &= !(1 << invariant as u32);
    }

    pub fn add(&mut self, invariant: Invariant) {
        self.0 |= 1 << invariant as u32;
    }
}

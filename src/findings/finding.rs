//! A finding: what happened, why, which field is responsible, and what was tried against it.

use std::fmt;

use serde::Serialize;

use super::Fix;
use crate::api::{Id, Text};

/// Defines sets of words that are the same in JSON, in text and on the command line.
macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $word:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$about])* $word,)* }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                clap::ValueEnum::to_possible_value(self).map_or(Ok(()), |word| f.write_str(word.get_name()))
            }
        }
    )*};
}

words! {
    Code {
        NotSimulated,
        OlderVersion,
        ServerWarning,
        WarningEvent,
        OverSurge,
        OldPod,
        BudgetIgnored,
        UndoneTwice,
        OwnerUnseen,
        Progressing,
        Paused,
        HeldBack,
        StaleConfig,
        UnevenSpread,
        RanTogether,
        RemovedApi,
        Renamed,
        NotScaling,
        BlockedDrain,
        HelmRelease,
        PendingClaim,
        Terminating,
        Evicted,
        Unhealthy,
        NodeDown,
        Restarting,
        AssumedObject,
        MissedRuns,
        OverlappingRuns,
        Preempted,
        Deadline,
        ReplicasReset,
        Reverted,
        Recreated,
        LeftBehind,
        LostRequests,
        LostData,
        Downtime,
        Failed,
        Stuck,
        Refused,
    }

    Severity {
        Note,
        Warning,
        Error,
    }

    Certainty {
        Proven,
        Likely,
    }

    /// Why something is stuck, or was left behind. Of several, the first listed is the one to name.
    Reason {
        Image,
        Crash,
        Quota,
        Volume,
        AntiAffinity,
        HostPort,
        Capacity,
        NodeSelector,
        Budget,
        Creating,
        NotReady,
        Unknown,
        Orphaned,
        CollectorStalled,
        HelmHook,
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub certainty: Certainty,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    pub namespace: Text,
    pub object: String,
    pub message: String,
    pub why: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<Field>,
    /// Commands for the real cluster, which would settle what is only likely.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub check: Vec<String>,
    pub tried: Vec<Tried>,
    /// A plan lists it, but does not fail on it.
    #[serde(skip_serializing_if = "crate::api::is_zero")]
    pub accepted: bool,
    #[serde(skip)]
    pub subject: Id,
    /// The object that has the field.
    #[serde(skip)]
    pub blamed: Option<Id>,
    /// For a plan: the file and line of its field, or else of its object.
    #[serde(skip)]
    pub place: Option<(String, usize)>,
    /// What to say of a fix that works, if that is not the state of a workload.
    #[serde(skip)]
    pub if_mended: Option<&'static str>,
    /// What is wrong, in one clause, to say why a fix failed.
    #[serde(skip)]
    pub short_message: String,
    /// For lost requests: the namespace and name of each Service that it is about.
    #[serde(skip)]
    pub services: Vec<(Text, Text)>,
    /// What holds it up is a deleted pod that never goes.
    #[serde(skip)]
    pub is_held: bool,
    #[serde(skip)]
    pub fixes: Vec<Fix>,
}

/// The field that is responsible.
#[derive(Clone, Debug, Serialize)]
pub struct Field {
    pub path: String,
    pub file: Option<String>,
    /// The field's own line, or if the file leaves it out, that of the nearest enclosing one.
    pub line: Option<usize>,
}

/// A fix that was run on a copy of the cluster.
#[derive(Clone, Debug, Serialize)]
pub struct Tried {
    /// Command lines, or a change to make in the manifests.
    pub fix: String,
    /// For a change in the manifests, the `--set` arguments that make it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<String>,
    pub works: bool,
    pub result: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<String>,
    /// What the result rests on that no simulation can know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

impl Tried {
    pub fn sign(&self) -> char {
        match (self.works, &self.doubt) {
            (_, Some(_)) => '?',
            (true, None) => '✓',
            (false, None) => '✗',
        }
    }

    /// The result, with its cost and doubt.
    pub fn verdict(&self) -> String {
        let cost = self.cost.as_ref().map(|cost| format!("cost: {cost}"));
        [Some(self.result.clone()), cost, self.doubt.clone()].into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

impl Field {
    pub fn of(origin: Option<&crate::manifest::Origin>, path: &str) -> Self {
        let place = origin.map(|origin| origin.source.place(origin.line(path)));
        Self { path: path.into(), file: place.map(|(file, _)| file.into()), line: place.map(|(_, line)| line) }
    }
}

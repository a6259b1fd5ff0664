//! `[[fault]]`: what goes wrong, to whom, from when and for how long.

use super::{
    expect::Reference,
    file::{Fault, FaultKind},
    mistake::Mistake,
};
use crate::api::Kind;

impl FaultKind {
    pub(crate) const EACH: [Self; 11] = [
        Self::Stop,
        Self::StaleCache,
        Self::Reorder,
        Self::MissedEvents,
        Self::Conflict,
        Self::WriteFailure,
        Self::LostReply,
        Self::Restart,
        Self::Flap,
        Self::KillPod,
        Self::NodeFailure,
    ];

    /// Whether it befalls a controller, and not a pod or a node.
    pub(crate) fn hits_controller(self) -> bool {
        !matches!(self, Self::Flap | Self::KillPod | Self::NodeFailure)
    }

    pub(crate) fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|word| word.as_str().map(String::from)).unwrap_or_default()
    }
}

pub(super) fn check(fault: &Fault) -> Result<(), Mistake> {
    use FaultKind::*;
    let object = fault.object.as_deref().map(|text| Reference::parse(text, None)).transpose()?.map(|it| it.kind.kind);
    let (key, problem) = match fault.kind {
        kind if kind.hits_controller() && fault.controller.is_none() => ("kind", "needs a `controller`"),
        kind if kind.hits_controller() && object.is_some() => ("object", "befalls a controller, and takes no `object`"),
        kind if !kind.hits_controller() && fault.controller.is_some() => {
            ("controller", "befalls an `object`, and takes no `controller`")
        }
        StaleCache | Reorder if fault.delay.is_none() => ("kind", "needs a `delay`, such as \"2s\" or \"0s..5s\""),
        kind if fault.delay.is_some() && !matches!(kind, StaleCache | Reorder) => ("delay", "takes no `delay`"),
        kind if fault.percent.is_some() && !matches!(kind, Conflict | WriteFailure | LostReply | Restart) => {
            ("percent", "takes no `percent`")
        }
        _ if fault.percent > Some(100) => ("percent", "takes a `percent` of 100 at most"),
        NodeFailure if object.is_some_and(|kind| kind != Kind::Node) => {
            ("object", "befalls a node, such as \"node/node-1\"")
        }
        Flap | KillPod if object.is_some_and(|kind| kind != Kind::Pod && !kind.is_workload()) => {
            ("object", "befalls a pod, or one pod of a workload")
        }
        _ => return Ok(()),
    };
    Err((key, format!("a fault of the kind `{}` {problem}", fault.kind.name())))
}

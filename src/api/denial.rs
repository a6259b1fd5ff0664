//! Why admission refuses an object.
use super::{ObjectReference, Resources, Text, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    /// In the server's words, without the name of the object.
    pub message: Text,
    pub cause: DenialCause,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DenialCause {
    QuotaExceeded(QuotaExceeded),
    /// A quota limits CPU or memory, and this container does not say how much it needs.
    ResourcesRequired {
        container: Text,
    },
    /// A LimitRange refuses the object, or one of its containers.
    LimitRange {
        name: Text,
        container: Option<Text>,
    },
    /// The pod's ServiceAccount or PriorityClass does not exist.
    Missing(ObjectReference),
    Other,
}

/// The amounts are those of the resources that are short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaExceeded {
    pub quota: Text,
    pub requested: Resources,
    pub used: Resources,
    pub hard: Resources,
}

impl From<QuotaExceeded> for Denial {
    fn from(exceeded: QuotaExceeded) -> Self {
        let QuotaExceeded { quota, requested, used, hard } = &exceeded;
        let list =
            |it: &Resources| it.0.iter().map(|(name, amount)| format!("{name}={amount}")).collect::<Vec<_>>().join(",");
        let message = text!(
            "exceeded quota: {quota}, requested: {}, used: {}, limited: {}",
            list(requested),
            list(used),
            list(hard)
        );
        Self { message, cause: DenialCause::QuotaExceeded(exceeded) }
    }
}

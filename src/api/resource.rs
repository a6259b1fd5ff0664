//! What the typed kinds have in common.

use std::sync::Arc;

use serde_json::{Map, Value};

/// A spec, shared between versions of an object until it changes, and a status.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(
    default,
    bound(deserialize = "Spec: Default + serde::Deserialize<'de>, Status: Default + serde::Deserialize<'de>")
)]
pub struct Resource<Spec: Eq, Status> {
    pub spec: Arc<Spec>,
    pub status: Status,
}

impl<Spec: Clone + Eq, Status> Resource<Spec, Status> {
    pub fn spec_mut(&mut self) -> &mut Spec {
        Arc::make_mut(&mut self.spec)
    }
}

/// Fields that are not modelled, and ride along.
pub type Rest = Map<String, Value>;

/// Defines structs that are read from and written to Kubernetes' JSON, with every field optional.
macro_rules! api_types {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )*};
}

pub(super) use api_types;

pub fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

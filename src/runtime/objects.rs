//! The public face of a [`Store`].

use crate::{
    api::{ApiError, Id, Kind, Object, Selector, StatusReason},
    apiserver::Store,
};

/// Objects to read: those in a controller's cache, or those that the API server holds.
///
/// Kinds are spelt as in a manifest, such as `ReplicaSet`. Lists come in the order of creation.
#[derive(Clone, Copy)]
pub struct Objects<'a>(pub(crate) &'a Store);

impl<'a> Objects<'a> {
    /// The object with this id, unless it has gone or has not yet arrived.
    pub fn get(self, id: Id) -> Option<&'a Object> {
        self.0.get(id).map(|object| &**object)
    }

    /// The object with this name. For a kind that has no namespace, that argument is not looked at.
    pub fn find(self, kind: &str, namespace: &str, name: &str) -> Option<&'a Object> {
        self.0.find_in_any_group(kind, namespace, name).map(|object| &**object)
    }

    /// The objects of one kind, in all namespaces.
    pub fn list(self, kind: &'a str) -> impl Iterator<Item = &'a Object> {
        // A custom kind may have the name of a built-in one.
        let built_in =
            Some(Kind::named(kind)).filter(|it| *it != Kind::Other).into_iter().flat_map(|it| self.0.all(it));
        let custom = self.0.all(Kind::Other).filter(move |object| object.kind() == kind);
        built_in.chain(custom).map(|object| &**object)
    }

    /// The objects of one kind in a namespace that a label selector picks, such as `app=web,tier in (front,back)`.
    ///
    /// An empty namespace stands for all of them.
    ///
    /// # Errors
    /// If the selector cannot be read.
    pub fn select(
        self,
        kind: &'a str,
        namespace: &'a str,
        selector: &str,
    ) -> Result<impl Iterator<Item = &'a Object> + use<'a>, ApiError> {
        let selector: Selector =
            selector.parse().map_err(|error: String| ApiError::new(StatusReason::BadRequest, error))?;
        let is_there = move |object: &Object| namespace.is_empty() || object.namespace() == namespace;
        Ok(self.list(kind).filter(move |object| is_there(object) && selector.matches(&object.meta.labels)))
    }

    /// The objects of one kind whose controller is `owner`.
    pub fn controlled_by(self, owner: Id, kind: &'a str) -> impl Iterator<Item = &'a Object> {
        self.0.controlled(owner, Kind::named(kind)).map(|object| &**object).filter(move |object| object.kind() == kind)
    }
}

//! The objects that an expectation is about, when it names a whole type, or an object of a custom kind.

use std::sync::Arc;

use super::{file::Expect, mistake::Mistake};
use crate::{
    api::{Object, Selector, Text, catalog},
    apiserver::{ApiServer, ResourceDef},
    words::nearest,
};

#[derive(Clone, Debug)]
pub struct Subjects {
    /// As kubectl takes it. A custom kind is known only once its definition is in the cluster.
    spelling: Text,
    /// None for every object of the type.
    pub name: Option<Text>,
    pub built_in: Option<&'static catalog::Entry>,
    namespace: Text,
    selector: Selector,
}

impl Subjects {
    /// None if the expectation is about no object, or about one of a built-in kind.
    pub(super) fn of(expect: &Expect) -> Result<Option<Self>, Mistake> {
        let text = expect.object.as_deref().unwrap_or_default();
        let (spelling, name) = text.split_once('/').map_or((text, None), |(kind, name)| (kind, Some(name.into())));
        if expect.selector.is_some() && (text.is_empty() || name.is_some()) {
            return Err((
                "selector",
                "a `selector` goes with an `object` that is a type, such as \"deployments\"".into(),
            ));
        }
        let built_in = catalog::by_spelling(spelling);
        if text.is_empty() || built_in.is_some() && name.is_some() {
            return Ok(None);
        }
        let meant = nearest(spelling, catalog::CATALOG.iter().flat_map(|it| [it.name, it.plural]));
        if let Some(meant) = meant.filter(|_| built_in.is_none()) {
            let hint = format!("did you mean {}? For a custom kind, add its group", meant.to_lowercase());
            return Err(("object", format!("{spelling:?} is not a kind of object: {hint}")));
        }
        let selector =
            expect.selector.as_deref().unwrap_or_default().parse().map_err(|problem| ("selector", problem))?;
        let namespace = expect.namespace.as_deref().unwrap_or("default").into();
        Ok(Some(Self { spelling: spelling.into(), name, built_in, namespace, selector }))
    }

    /// None if the server has no such kind.
    pub fn find<'a>(&self, server: &'a ApiServer) -> Option<Vec<&'a Arc<Object>>> {
        let resource = server.registry.by_spelling(&self.spelling)?;
        Some(server.store().all(resource.built_in_kind).filter(|it| self.include(resource, it)).collect())
    }

    /// Whether there is such an object, or has been.
    pub fn have_existed(&self, server: &ApiServer) -> bool {
        let resource = server.registry.by_spelling(&self.spelling);
        resource.is_some_and(|resource| server.ever().any(|it| self.include(resource, it)))
    }

    fn include(&self, resource: &ResourceDef, object: &Object) -> bool {
        object.group_kind() == resource.group_kind()
            && (!resource.namespaced || object.meta.namespace == self.namespace)
            && self.name.as_ref().is_none_or(|name| name == object.name())
            && self.selector.matches(&object.meta.labels)
    }
}

//! The resources that the server serves: the built-in ones, and custom ones as it meets them.
use crate::api::{
    ApiError, FieldError, GroupKind, Kind, Object, StatusReason, Text, Version,
    catalog::{self, VersionSupport},
};
use std::sync::{Arc, LazyLock};

/// One resource, as discovery lists it.
#[derive(Clone, Debug)]
pub struct ResourceDef {
    pub api_version: Text,
    pub kind: Text,
    pub plural: Text,
    pub short_names: Vec<Text>,
    pub namespaced: bool,
    /// [`Kind::Other`] unless rollsim has a type for it.
    pub built_in_kind: Kind,
}

impl ResourceDef {
    pub fn group_kind(&self) -> GroupKind<'_> {
        GroupKind { group: catalog::group_of(&self.api_version), kind: &self.kind }
    }

    fn is_spelt(&self, word: &str) -> bool {
        [&self.kind, &self.plural].into_iter().chain(&self.short_names).any(|own| own.eq_ignore_ascii_case(word))
    }
}

static BUILT_IN: LazyLock<Vec<ResourceDef>> = LazyLock::new(|| {
    let resource = |entry: &catalog::Entry| ResourceDef {
        api_version: Text::new_static(entry.api_version),
        kind: Text::new_static(entry.name),
        plural: Text::new_static(entry.plural),
        short_names: entry.short.split_terminator(' ').map(Text::new_static).collect(),
        namespaced: entry.namespaced,
        built_in_kind: entry.kind,
    };
    catalog::CATALOG.iter().map(resource).collect()
});

#[derive(Clone, Debug, Default)]
pub struct Registry {
    /// Decides which retired API versions are served. Without it, all of them are.
    pub version: Option<Version>,
    custom: Arc<Vec<ResourceDef>>,
}

impl Registry {
    /// The built-in resources, and then the custom ones.
    pub fn all(&self) -> impl Iterator<Item = &ResourceDef> + Clone {
        BUILT_IN.iter().chain(self.custom.iter())
    }

    pub fn get(&self, kind: GroupKind) -> Option<&ResourceDef> {
        self.all().find(|it| it.kind == kind.kind && it.group_kind() == kind)
    }

    /// Finds a resource as kubectl does: `deploy`, `Deployment`, `deployments.apps` or `deployments.v1.apps`.
    pub fn by_spelling(&self, word: &str) -> Option<&ResourceDef> {
        let (name, group) = word.split_once('.').unwrap_or((word, ""));
        let without_version = group.split_once('.').map_or("", |(_, group)| group);
        let is_meant = |own: &str| !own.is_empty() && (own == group || own == without_version);
        let mut spelt = self.all().filter(|it| it.is_spelt(name));
        spelt.clone().find(|it| is_meant(it.group_kind().group)).or_else(|| spelt.next())
    }

    /// A kind that the server has not met is taken to have namespaces.
    pub fn is_namespaced(&self, kind: GroupKind) -> bool {
        self.get(kind).is_none_or(|it| it.namespaced)
    }

    /// Refuses an API version that is not served for this kind.
    pub fn require_served(&self, api_version: &str, kind: &str) -> Result<(), ApiError> {
        match catalog::version_support(kind, api_version) {
            VersionSupport::Current | VersionSupport::Foreign => Ok(()),
            VersionSupport::RetiredIn(minor) if self.version.is_none_or(|own| own < Version(minor)) => Ok(()),
            _ => {
                let problem = format!("no matches for kind {kind:?} in version {api_version:?}");
                let field = FieldError { field: "apiVersion".into(), problem: problem.clone() };
                Err(ApiError::about(StatusReason::NoMatch, problem, vec![field]))
            }
        }
    }

    /// Adds the kind of a custom object. Manifests and dumps often leave its definition out.
    pub(super) fn learn(&mut self, object: &Object) {
        if object.built_in_kind() == Kind::Other && self.get(object.group_kind()).is_none() {
            Arc::make_mut(&mut self.custom).push(ResourceDef {
                api_version: object.api_version().into(),
                kind: object.kind().into(),
                plural: catalog::plural(object.kind()).into(),
                short_names: Vec::new(),
                namespaced: true,
                built_in_kind: Kind::Other,
            });
        }
    }
}

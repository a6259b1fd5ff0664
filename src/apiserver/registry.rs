//! The resources that the server serves: the built-in ones, those with a definition, and others as it meets them.

use std::sync::{Arc, LazyLock};

use super::{
    custom::{CustomVersion, Definition, Names},
    fields,
};
use crate::api::{
    ApiError, FieldError, GroupKind, Kind, Object, StatusReason, Text, Version,
    catalog::{self, VersionSupport},
};

/// One resource, as discovery lists it.
#[derive(Clone, Debug)]
pub struct ResourceDef {
    /// The preferred one, if it has several.
    pub api_version: Text,
    pub kind: Text,
    pub plural: Text,
    pub short_names: Vec<Text>,
    pub namespaced: bool,
    /// [`Kind::Other`] unless rollsim has a type for it.
    pub built_in_kind: Kind,
    /// The spec of its CustomResourceDefinition, which has its other names and its versions.
    pub definition: Option<Arc<Definition>>,
    /// Its definition is being deleted.
    pub is_terminating: bool,
}

impl ResourceDef {
    pub fn group_kind(&self) -> GroupKind<'_> {
        GroupKind { group: catalog::group_of(&self.api_version), kind: &self.kind }
    }

    /// A version that its definition serves.
    pub fn version(&self, api_version: &str) -> Option<&Arc<CustomVersion>> {
        let name = api_version.rsplit('/').next()?;
        self.definition.as_ref()?.versions.iter().find(|it| it.served && it.name == name)
    }

    /// Whether its status is a subresource, which other writes leave alone.
    pub fn has_status(&self, api_version: &str) -> bool {
        match &self.definition {
            Some(_) => self.version(api_version).is_some_and(|it| it.subresources.status.is_some()),
            None => fields::of(&self.api_version, &self.kind).is_some_and(|it| it.field("status").is_some()),
        }
    }

    fn is_spelt(&self, word: &str) -> bool {
        let singular = self.definition.as_ref().map(|it| &it.names.singular);
        let mut names = [&self.kind, &self.plural].into_iter().chain(singular).chain(&self.short_names);
        names.any(|own| own.eq_ignore_ascii_case(word))
    }

    fn is_defined_by(&self, name: &str) -> bool {
        self.definition.as_ref().is_some_and(|it| name.split_once('.') == Some((&self.plural, &it.group)))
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
        definition: None,
        is_terminating: false,
    };
    catalog::CATALOG.iter().map(resource).collect()
});

#[derive(Clone, Debug, Default)]
pub struct Registry {
    /// Decides which retired API versions are served. Without it, all of them are.
    pub version: Option<Version>,
    /// Nothing is taken to exist: a namespace must have been created.
    pub is_strict: bool,
    custom: Arc<Vec<ResourceDef>>,
    /// The resources whose definitions have been deleted.
    removed: Vec<ResourceDef>,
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

    pub fn definition(&self, kind: GroupKind) -> Option<&Definition> {
        self.custom.iter().find(|it| it.group_kind() == kind)?.definition.as_deref()
    }

    /// This version of a custom resource's definition, if the server has that.
    pub fn custom_version(&self, object: &Object, api_version: &str) -> Option<&Arc<CustomVersion>> {
        self.custom.iter().find(|it| it.group_kind() == object.group_kind())?.version(api_version)
    }

    /// Whether a kind comes from a definition, given or not. Many of OpenShift's come from servers of their own.
    pub fn is_custom(&self, kind: GroupKind) -> bool {
        let is_known = |it: &ResourceDef| fields::of(&it.api_version, &it.kind).is_some();
        let looks_custom = kind.group.contains('.') && !kind.group.ends_with(".openshift.io");
        self.definition(kind).is_some() || looks_custom && !self.get(kind).is_some_and(is_known)
    }

    /// As the server names an object's collection: `deployments.apps`.
    pub fn resource_name(&self, object: &Object) -> String {
        let known = self.get(object.group_kind());
        known.map_or_else(|| object.resource(), |it| catalog::with_group(&it.plural, &it.api_version))
    }

    /// Refuses an API version that is not served for this kind.
    pub fn require_served(&self, api_version: &str, kind: &str) -> Result<(), ApiError> {
        let group_kind = GroupKind { group: catalog::group_of(api_version), kind };
        let support = match self.custom.iter().find(|it| it.group_kind() == group_kind) {
            Some(it) if it.definition.is_some() && it.version(api_version).is_none() => VersionSupport::Never,
            None if self.removed.iter().any(|it| it.group_kind() == group_kind) => VersionSupport::Never,
            _ => catalog::version_support(kind, api_version),
        };
        match support {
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
                definition: None,
                is_terminating: false,
            });
        }
    }
}

/// Definitions, each known by its name, such as `sites.example.com`.
impl Registry {
    pub(super) fn is_defined_by(&self, name: &str) -> bool {
        self.custom.iter().any(|it| it.is_defined_by(name))
    }

    /// Serves the kind of a definition, in the place of what was known of it.
    pub(super) fn define(&mut self, definition: Definition) {
        let Names { kind, plural, short_names, .. } = definition.names.clone();
        let preferred = definition.served().first().map(|it| &***it).or(definition.storage_version());
        let Some(api_version) = preferred.map(|it| definition.api_version(it)) else { return };
        let (namespaced, definition) = (definition.is_namespaced(), Some(Arc::new(definition)));
        let built_in_kind = Kind::Other;
        let resource = ResourceDef {
            api_version,
            kind,
            plural,
            short_names,
            namespaced,
            built_in_kind,
            definition,
            is_terminating: false,
        };
        let custom = Arc::make_mut(&mut self.custom);
        match custom.iter_mut().find(|it| it.group_kind() == resource.group_kind()) {
            Some(known) => *known = ResourceDef { is_terminating: known.is_terminating, ..resource },
            None => custom.push(resource),
        }
    }

    pub(super) fn close(&mut self, name: &str) {
        for resource in Arc::make_mut(&mut self.custom).iter_mut().filter(|it| it.is_defined_by(name)) {
            resource.is_terminating = true;
        }
    }

    pub(super) fn undefine(&mut self, name: &str) {
        self.removed.retain(|it| !it.is_defined_by(name));
        self.removed.extend(Arc::make_mut(&mut self.custom).extract_if(.., |it| it.is_defined_by(name)));
    }

    /// The names of a definition that no other in its group has, and the last that one has, with the server's reason.
    pub(super) fn free_names(&self, name: &str, definition: &Definition) -> (Names, Option<(&'static str, Text)>) {
        let others = self.custom.iter().filter(|it| !it.is_defined_by(name)).filter_map(|it| it.definition.as_deref());
        let others: Vec<&Names> = others.filter(|it| it.group == definition.group).map(|it| &it.names).collect();
        let is_taken = |word: &Text| {
            others.iter().any(|it| {
                [&it.plural, &it.singular, &it.kind, &it.list_kind].contains(&word) || it.short_names.contains(word)
            })
        };
        let (mut free, mut clash) = (definition.names.clone(), None);
        if let Some(taken) = free.short_names.iter().find(|it| is_taken(it)).cloned() {
            (free.short_names, clash) = (Vec::new(), Some(("ShortNamesConflict", taken)));
        }
        for (reason, word) in [
            ("PluralConflict", &mut free.plural),
            ("SingularConflict", &mut free.singular),
            ("KindConflict", &mut free.kind),
            ("ListKindConflict", &mut free.list_kind),
        ] {
            if is_taken(word) {
                clash = Some((reason, std::mem::take(word)));
            }
        }
        (free, clash)
    }
}

//! Field managers: who owns which field of an object, and server-side apply, which rests on that.
//!
//! The owners are worked out late. See [`ManagedFields`].

mod compare;
mod layout;
mod merge;
mod owners;

use std::sync::Arc;

pub use layout::Layout;
pub use owners::KUBECTL;
use owners::Owners;
use serde_json::Value;

use super::{ApiServer, fields};
use crate::api::{
    ApiError, FieldError, GroupKind, Kind, ManagedFields, ManagedFieldsEntry, Manager, Object, Operation, StatusReason,
    Text, WriteNote, catalog,
};

/// The manager of whatever an object had before anybody kept track.
pub const BEFORE_FIRST_APPLY: &str = "before-first-apply";

/// The manager that nearly all built-in controllers write as.
pub const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// A longer chain of notes is worked out, so that the versions that it keeps alive can go.
const MOST_NOTES: u8 = 32;

/// What a write does to the owners of an object's fields.
pub(super) enum Claim {
    /// A built-in controller takes over what it changes.
    Controller,
    /// A client takes over what differs in the object that it sent. That may also state the owners to start from.
    Update(Manager, Option<Arc<Object>>),
    /// An apply has worked the owners out.
    Applied(Arc<[ManagedFieldsEntry]>),
}

impl ApiServer {
    /// Who owns the fields of this version of an object.
    pub fn managed_fields<'a>(&self, object: &'a Object) -> &'a [ManagedFieldsEntry] {
        let Some(ownership) = object.meta.managed_fields.get() else { return &[] };
        let work_out = || ownership.note.as_ref().map(|note| self.follow(note, object)).unwrap_or_default().into();
        ownership.entries.get_or_init(work_out)
    }

    fn follow(&self, note: &WriteNote, stored: &Object) -> Vec<ManagedFieldsEntry> {
        let entries = note.before.as_ref().map_or(&[][..], |before| self.managed_fields(before));
        // As on the real server, updates do not start keeping track of an object that has no owners.
        if entries.is_empty() && note.before.is_some() {
            return Vec::new();
        }
        let mut owners = self.owners(stored.group_kind(), entries, &note.manager);
        if note.sent.is_none() {
            owners.ignored = None;
        }
        let before = note.before.as_ref().map_or_else(|| owners.layout.blank(), |before| before.encode());
        owners.update(&before, &note.sent.as_deref().unwrap_or(stored).encode(), &note.manager);
        owners.entries
    }

    pub(super) fn layout(&self, kind: GroupKind, api_version: &str) -> Layout<'_> {
        let resource = self.registry.get(kind);
        let built_in = resource.and_then(|it| fields::of(&it.api_version, &it.kind)).map(Layout::Kind);
        let custom = || Some(Layout::CustomKind(resource?.version(api_version)?.schema()?));
        built_in.or_else(custom).unwrap_or(Layout::UnknownKind)
    }

    fn owners(&self, kind: GroupKind, entries: &[ManagedFieldsEntry], manager: &Manager) -> Owners<'_> {
        let has_status = self.registry.get(kind).is_some_and(|it| it.has_status(&manager.api_version));
        let ignored = if manager.subresource == "status" { Some("spec") } else { has_status.then_some("status") };
        Owners { entries: entries.to_vec(), layout: self.layout(kind, &manager.api_version), ignored }
    }

    /// Merges `config` into `live`, and gives the result with its owners. Nothing is stored.
    pub(super) fn merge_applied(
        &self,
        live: Option<&Object>,
        config: &Value,
        manager: &Manager,
        force: bool,
    ) -> Result<(Value, Claim), ApiError> {
        let kind = config["kind"].as_str().unwrap_or_default();
        let group_kind = GroupKind { group: catalog::group_of(&manager.api_version), kind };
        let mut owners = self.owners(group_kind, live.map_or(&[], |live| self.managed_fields(live)), manager);
        require_fit(owners.layout, config)?;
        let before = live.map_or(Value::Null, |live| self.in_version(live, &manager.api_version));
        if let Some(live) = live.filter(|_| owners.entries.is_empty()) {
            let is_controlled = live.meta.controller().is_some_and(|it| Kind::named(&it.kind).is_workload());
            let name = Text::new_static(if is_controlled { CONTROLLER_MANAGER } else { BEFORE_FIRST_APPLY });
            let first = Manager { name, operation: Operation::Update, subresource: Text::default(), ..manager.clone() };
            owners.update(&owners.layout.blank(), &before, &Manager { time: Some(live.meta.created), ..first });
        }
        let merged = owners.apply(&before, config, manager, force).map_err(ApiError::field_conflicts)?;
        Ok((merged, Claim::Applied(owners.entries.into())))
    }

    /// Whether a write changes the owners, even if it changes nothing else.
    pub(super) fn changes_owners(&self, old: &Object, claim: &Claim) -> bool {
        match claim {
            Claim::Applied(entries) => **entries != *self.managed_fields(old),
            Claim::Update(_, Some(sent)) => self.stated_owners(old, sent).is_some(),
            _ => false,
        }
    }

    /// The owners that a client has sent, if it has changed them.
    fn stated_owners<'a>(&self, old: &Object, sent: &'a Object) -> Option<&'a ManagedFields> {
        let stated = &sent.meta.managed_fields;
        let is_own = stated.get().is_some_and(|it| it.note.is_none());
        (is_own && self.managed_fields(sent) != self.managed_fields(old)).then_some(stated)
    }

    /// The `managedFields` of the version `new`, which takes the place of `old`.
    pub(super) fn claimed(&self, old: &Arc<Object>, new: &Object, status_only: bool, claim: Claim) -> ManagedFields {
        let (manager, sent) = match claim {
            Claim::Applied(entries) => return ManagedFields::known(entries),
            Claim::Update(manager, sent) => (manager, sent),
            Claim::Controller if old.meta.managed_fields.get().is_none() => return ManagedFields::default(),
            Claim::Controller => (self.controller_manager(old, new, status_only), None),
        };
        let with_owners = |owners: ManagedFields| {
            let mut before = Object::clone(old);
            before.meta.managed_fields = owners;
            Some(Arc::new(before))
        };
        let stated = sent.as_ref().and_then(|sent| self.stated_owners(old, sent));
        let pending = old.meta.managed_fields.get().map(|it| it.note.as_ref().filter(|_| it.entries.get().is_none()));
        let (before, depth) = match (stated, pending) {
            (Some(stated), _) => (with_owners(stated.clone()), 1),
            (None, None) => return ManagedFields::default(),
            // A run of writes by one controller, such as a Deployment's status during a rollout, is one note.
            (None, Some(Some(last))) if last.manager.is(&manager) && last.sent.is_none() && sent.is_none() => {
                (last.before.clone(), last.depth)
            }
            (None, Some(Some(last))) if last.depth < MOST_NOTES => (Some(old.clone()), last.depth + 1),
            (None, Some(_)) => (with_owners(ManagedFields::known(self.managed_fields(old).into())), 1),
        };
        ManagedFields::noted(WriteNote { manager, before, sent, depth })
    }

    /// The name and the subresource under which the real controller makes this write.
    fn controller_manager(&self, old: &Object, new: &Object, status_only: bool) -> Manager {
        let is_scaled = old.replicas() != new.replicas();
        let (name, subresource) = match new.built_in_kind() {
            Kind::Pod if old.pod().is_some_and(|pod| !pod.is_scheduled()) => ("kube-scheduler", "status"),
            Kind::Pod | Kind::Node if old.meta == new.meta && !old.spec_differs(new) => ("kubelet", "status"),
            Kind::Deployment | Kind::StatefulSet | Kind::DeploymentConfig if is_scaled => (CONTROLLER_MANAGER, "scale"),
            Kind::DeploymentConfig => ("openshift-controller-manager", if status_only { "status" } else { "" }),
            // Its revision annotation is written with its status.
            Kind::Deployment => (CONTROLLER_MANAGER, "status"),
            _ => (CONTROLLER_MANAGER, if status_only { "status" } else { "" }),
        };
        Manager {
            name: Text::new_static(name),
            operation: Operation::Update,
            api_version: new.api_version().into(),
            subresource: Text::new_static(subresource),
            time: Some(self.now.stored()),
        }
    }
}

impl Claim {
    /// The `managedFields` of a new object. Nobody keeps track of what the built-in controllers create.
    pub(super) fn on_new_object(self) -> ManagedFields {
        match self {
            Self::Applied(entries) => ManagedFields::known(entries),
            Self::Update(manager, sent) => ManagedFields::noted(WriteNote { manager, before: None, sent, depth: 0 }),
            Self::Controller => ManagedFields::default(),
        }
    }
}

/// Refuses a configuration that cannot be merged. The real server answers that with a 500 and no reason.
fn require_fit(layout: Layout, config: &Value) -> Result<(), ApiError> {
    let mut misfits = Vec::new();
    merge::check(layout, config, "", &mut misfits);
    // The real server quotes what it got, and that is not for the output here.
    if config["kind"] == "Secret" {
        for misfit in &mut misfits {
            misfit.problem.truncate(misfit.problem.find(", got ").unwrap_or(usize::MAX));
        }
    }
    let lines: Vec<String> = misfits.iter().map(|it| format!("{}: {}", it.path, it.problem)).collect();
    let problems = match &lines[..] {
        [] => return Ok(()),
        [only] => only.clone(),
        many => format!("errors:\n  {}", many.join("\n  ")),
    };
    let word = |pointer: &str| config.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let slash = if word("/apiVersion").contains('/') { "" } else { "/" };
    let message = format!(
        "failed to create typed patch object ({}/{}; {slash}{}, Kind={}): {problems}",
        word("/metadata/namespace"),
        word("/metadata/name"),
        word("/apiVersion"),
        word("/kind"),
    );
    let fields = misfits.into_iter().map(|it| FieldError { field: it.path[1..].into(), problem: it.problem });
    Err(ApiError::about(StatusReason::Unstated, message, fields.collect()))
}

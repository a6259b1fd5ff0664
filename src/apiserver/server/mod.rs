//! The API server: the one write path, which versions each change and puts it in the journal with its cause.

mod attribution;
mod deletion;

use std::{collections::VecDeque, num::NonZeroU32, sync::Arc};

pub use deletion::{Deletion, Propagation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Actor, Entry, EntryId, IdMap, Journal, Presence, Purpose, Registry, Store, Why, WriteKind,
    admission::{limit_range::LimitRanges, priority::PriorityClasses, quota::Quotas, service::Allocator},
    chooser::Chooser,
    events::RecordedEvent,
    journal::Goal,
    managed_fields::Claim,
    namespace::Closed,
};
use crate::api::{ApiError, Body, Denial, Id, Kind, NAME_LETTERS, Object, StatusReason, Text, Time, Uid};

/// Room for the writes and the events of a small run, which `check` makes thousands of.
const SMALL_RUN: usize = 256;

#[derive(Clone, Debug)]
pub struct ApiServer {
    pub now: Time,
    pub store: Store,
    pub journal: Journal,
    pub recorded_events: Vec<RecordedEvent>,
    pub chooser: Chooser,
    pub quotas: Quotas,
    /// Writes that have not yet been handed to the watches.
    pub outbox: Vec<Write>,
    /// Owners that a dump names and does not hold. They are taken to exist.
    pub unseen: FxHashSet<Uid>,
    pub registry: Registry,
    pub presence: Presence,
    pub(super) allocator: Allocator,
    pub(super) priority_classes: PriorityClasses,
    pub(super) limit_ranges: LimitRanges,
    /// By the object that was being reconciled: why admission last refused to create something for it.
    denials: FxHashMap<Id, Denial>,
    /// By the set: what a dump shows admission to say to its pods, for reasons that are not simulated.
    pub(super) standing_denials: FxHashMap<Id, ApiError>,
    /// The resourceVersion and the generation that each object had in a dump.
    pub(super) dumped_versions: FxHashMap<Id, (u64, i64)>,
    pub(super) closed_namespaces: FxHashMap<Text, Closed>,
    /// The request at hand stores nothing.
    pub(super) is_dry_run: bool,
    /// When something was last created, deleted or given another spec.
    pub last_activity: Time,
    /// How many ids have been given out.
    made: u32,
    records: IdMap<Record>,
    /// The last version of each object that has gone.
    tombstones: IdMap<Arc<Object>>,
    /// The tombstones that pile up as rollouts go by: pods, and the revisions of workloads.
    prunable_tombstones: Vec<Id>,
    /// For each owner, the outside changes to its dependents that it has yet to answer.
    disturbances: FxHashMap<Id, VecDeque<Goal>>,
}

/// What the server remembers about an object beside the object itself.
#[derive(Clone, Copy, Debug, Default)]
struct Record {
    /// Who last created it, deleted it, or changed its replicas or template.
    goal: Goal,
    template_goal: Goal,
    last_entry: Option<EntryId>,
}

/// One change, as a watch gives it.
#[derive(Clone, Debug)]
pub struct Write {
    pub entry: EntryId,
    pub object: Arc<Object>,
    pub removed: bool,
}

/// Who writes, and why.
pub struct Cause {
    pub actor: Actor,
    pub author: Option<Id>,
    pub why: Why,
    pub goal: Goal,
    pub trigger: Option<EntryId>,
}

impl Cause {
    pub fn outside(actor: Actor, why: Why) -> Self {
        let step = if let Actor::Step(step) = actor { NonZeroU32::new(step) } else { None };
        Self { actor, author: None, why, goal: Goal { entry: None, step }, trigger: None }
    }
}

pub type WriteResult = Result<Arc<Object>, ApiError>;

impl ApiServer {
    pub fn new(seed: u64, now: Time) -> Self {
        Self {
            now,
            store: Store::default(),
            journal: Journal::with_capacity(SMALL_RUN),
            recorded_events: Vec::with_capacity(SMALL_RUN),
            chooser: Chooser::new(seed),
            quotas: Quotas::default(),
            outbox: Vec::new(),
            unseen: FxHashSet::default(),
            registry: Registry::default(),
            presence: Presence::default(),
            allocator: Allocator::default(),
            priority_classes: PriorityClasses::default(),
            limit_ranges: LimitRanges::default(),
            denials: FxHashMap::default(),
            standing_denials: FxHashMap::default(),
            dumped_versions: FxHashMap::default(),
            closed_namespaces: FxHashMap::default(),
            is_dry_run: false,
            last_activity: now,
            made: 0,
            records: IdMap::default(),
            tombstones: IdMap::default(),
            prunable_tombstones: Vec::new(),
            disturbances: FxHashMap::default(),
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Why admission last refused to create something for this object, if it ever has.
    pub fn last_denial(&self, owner: Id) -> Option<&Denial> {
        self.denials.get(&owner)
    }

    pub(super) fn note_denial(&mut self, owner: Id, error: &ApiError) {
        if let Some(denial) = error.denial() {
            self.denials.insert(owner, denial.clone());
        }
    }

    /// Whether a client that has read this version of an object has its latest.
    pub(super) fn is_at_version(&self, object: &Object, version: u64) -> bool {
        // The simulated controllers write the status of a dumped object again, where the real ones had no need to.
        object.meta.resource_version == version
            || self.dumped_versions.get(&object.id) == Some(&(version, object.meta.generation))
    }

    /// The fields that a command's update, or a change of a pod template, has changed.
    pub fn differences(&self, entry: &Entry) -> Vec<crate::api::Difference> {
        self.journal.versions(entry).map(|[old, new]| old.differences(new)).unwrap_or_default()
    }

    pub fn is_from_dump(&self, id: Id) -> bool {
        self.dumped_versions.contains_key(&id)
    }

    /// An object as it is, or as it last was.
    pub fn known(&self, id: Id) -> Option<&Arc<Object>> {
        self.store.get(id).or_else(|| self.tombstones.get(id))
    }

    /// Every object that there is or has been, in the order of creation.
    pub fn ever(&self) -> impl Iterator<Item = &Arc<Object>> {
        (0..self.made).filter_map(|id| self.known(Id(id)))
    }

    /// An object, its controller, and so on up, whether or not they still exist.
    pub fn lineage(&self, id: Id) -> impl Iterator<Item = &Arc<Object>> {
        const DEEPEST: usize = 16; // owner references can form a ring
        std::iter::successors(self.known(id), |object| self.known(object.meta.controller_id()?)).take(DEEPEST)
    }

    /// The writes to one object, the latest first.
    pub fn history(&self, id: Id) -> impl Iterator<Item = &Entry> {
        self.journal.chain(self.records.get(id).and_then(|record| record.last_entry), |entry| entry.previous)
    }

    /// Whether a dump named an owner with this uid, and did not hold it.
    pub fn is_unseen(&self, owner: Uid) -> bool {
        self.unseen.contains(&owner)
    }

    fn record(&mut self, id: Id) -> &mut Record {
        self.records.get_or_insert_with(id, Record::default)
    }

    /// Drops the past, so that a run that is only streamed needs no more memory as it goes.
    pub fn forget(&mut self) {
        self.journal.forget();
        self.recorded_events.clear();
        self.prunable_tombstones.retain(|&id| {
            let is_needed = self.store.dependents(id).next().is_some();
            if !is_needed {
                self.tombstones.remove(id);
                self.records.remove(id);
            }
            is_needed
        });
    }

    /// Drops all but the latest writes, and every object that went before those and has no dependents.
    pub fn forget_all_but(&mut self, writes: usize) {
        self.journal.forget_all_but(writes);
        self.recorded_events.clear();
        let is_unneeded = |id: &Id| self.history(*id).next().is_none() && self.store.dependents(*id).next().is_none();
        for id in self.tombstones.values().map(|gone| gone.id).filter(is_unneeded).collect::<Vec<_>>() {
            self.tombstones.remove(id);
            self.records.remove(id);
        }
        self.prunable_tombstones.retain(|&id| self.tombstones.get(id).is_some());
    }

    pub fn create(&mut self, mut object: Object, cause: Cause) -> WriteResult {
        if self.registry.is_strict || !self.closed_namespaces.is_empty() {
            self.require_open_namespace(&object)?;
        }
        if object.meta.name.is_empty() {
            object.meta.name = self.generate_name(&object);
        } else if let Some(namesake) = self.store.find(object.group_kind(), &object.meta.namespace, object.name()) {
            let deleting = if namesake.meta.is_deleting() { "object is being deleted: " } else { "" };
            let message =
                format!("{deleting}{} {:?} already exists", self.registry.resource_name(&object), object.name());
            return Err(ApiError::new(StatusReason::AlreadyExists, message));
        }
        // A controller makes labels from its object's name, which may be too long for one.
        if object.meta.labels.iter().any(|(_, value)| value.len() > 63) && cause.author.is_some() {
            super::validation::validate(&object, None)?;
        }
        let standing = object.meta.controller_id().and_then(|set| self.standing_denials.get(&set)).cloned();
        if let Some(error) = standing.or_else(|| self.admit(&mut object).err()) {
            if let Some(author) = cause.author {
                self.note_denial(author, &error);
            }
            return Err(error);
        }
        if !object.meta.uid.is_set() {
            object.meta.uid = self.draw_uid();
        }
        (object.meta.created, object.meta.generation) = (self.now.stored(), 1);
        (object.meta.deletion_timestamp, object.meta.deletion_grace_period_seconds) = (None, None);
        Ok(self.insert(object, cause))
    }

    /// Adds an object as it is.
    pub fn insert(&mut self, mut object: Object, cause: Cause) -> Arc<Object> {
        object.id = Id(self.made);
        if self.is_dry_run {
            object.meta.resource_version = 0;
            return Arc::new(object);
        }
        self.made += 1;
        self.registry.learn(&object);
        self.priority_classes.learn_from(&object);
        if object.built_in_kind() == Kind::Other {
            self.presence.mention(object.group_kind(), object.namespace(), object.name());
        }
        self.resolve_owners(&mut object);
        self.commit(object, WriteKind::Created, cause)
    }

    pub fn draw_uid(&mut self) -> Uid {
        let (high, low) = (self.chooser.bits(Purpose::Uids), self.chooser.bits(Purpose::Uids));
        Uid(high & !0xf000 | 0x4000, low >> 2 | 1 << 63)
    }

    pub fn generate_name(&mut self, object: &Object) -> Text {
        let prefix = &object.meta.generate_name;
        let prefix = &prefix[..prefix.floor_char_boundary(58)];
        loop {
            let bits = self.chooser.bits(Purpose::Names);
            let letters = [1, 27, 729, 19_683, 531_441].map(|place| NAME_LETTERS[(bits / place % 27) as usize]);
            let name = Text::from([prefix, str::from_utf8(&letters).unwrap_or_default()].concat());
            if self.store.find(object.group_kind(), &object.meta.namespace, &name).is_none() {
                return name;
            }
        }
    }

    /// An owner is found by kind and name, and its uid must match: a namesake is not the owner.
    fn resolve_owners(&self, object: &mut Object) {
        if object.meta.owner_references.iter().any(|owner| owner.id.is_none()) {
            let mut owners = object.meta.owner_references.to_vec();
            for owner in owners.iter_mut().filter(|owner| owner.id.is_none()) {
                let namesake = self.store.find(owner.group_kind(), &object.meta.namespace, &owner.name);
                let is_unseen = self.is_unseen(owner.uid);
                let gone =
                    || self.tombstones.values().take_while(|_| !is_unseen).find(|gone| gone.meta.uid == owner.uid);
                owner.id = namesake.filter(|it| it.meta.uid == owner.uid).or_else(gone).map(|it| it.id);
            }
            object.meta.owner_references = owners.into();
        }
    }

    pub fn current(&self, id: Id) -> Result<&Arc<Object>, ApiError> {
        self.store.get(id).ok_or_else(|| match self.known(id) {
            Some(gone) => ApiError::not_found(&self.registry.resource_name(gone), gone.name()),
            None => ApiError::not_found("pods", ""),
        })
    }

    /// Stores a changed copy, unless the object has changed since the copy was read. A write that changes nothing is none.
    pub fn update(&mut self, object: Object, status_only: bool, cause: Cause) -> WriteResult {
        self.update_as(object, status_only, Claim::Controller, cause)
    }

    pub(super) fn update_as(
        &mut self,
        mut object: Object,
        status_only: bool,
        claim: Claim,
        cause: Cause,
    ) -> WriteResult {
        let old = self.current(object.id)?;
        if old.meta.resource_version != object.meta.resource_version {
            return Err(conflict(old));
        }
        self.resolve_owners(&mut object);
        if **old == object && !self.changes_owners(old, &claim) {
            return Ok(old.clone());
        }
        object.meta.managed_fields = self.claimed(old, &object, status_only, claim);
        let version = |object: &Object| object.deployment_config().map(|config| config.status.latest_version);
        let respecified = !status_only && (self.spec_differs(old, &object) || version(old) != version(&object));
        let mut kind = WriteKind::of_update(old, &object, respecified);
        let annotated = object.built_in_kind() == Kind::Deployment && old.meta.annotations != object.meta.annotations;
        object.meta.generation += i64::from(respecified || annotated && !status_only);
        if object.is_free_to_go() {
            kind = WriteKind::Removed;
        }
        Ok(self.commit(object, kind, cause))
    }

    /// Whether a write counts as a new generation. For a custom resource, all but its metadata and its status does.
    fn spec_differs(&self, old: &Object, new: &Object) -> bool {
        match (&old.body, &new.body) {
            (Body::Other(a), Body::Other(b))
                if let Some(version) = self.registry.custom_version(new, &b.api_version) =>
            {
                let counts = |(name, _): &(&String, _)| *name != "status" || version.subresources.status.is_none();
                !a.fields.iter().filter(counts).eq(b.fields.iter().filter(counts))
            }
            _ => old.spec_differs(new),
        }
    }

    fn commit(&mut self, mut object: Object, kind: WriteKind, cause: Cause) -> Arc<Object> {
        if self.is_dry_run {
            return Arc::new(object);
        }
        let (id, entry, removed) = (object.id, self.journal.next_id(), kind.is_final());
        object.meta.resource_version = entry.number() as u64;
        let object = Arc::new(object);
        let old = self.store.put(id, (!removed).then_some(&object));
        self.quotas.account(old.as_deref(), (!removed).then_some(&object), &self.store);
        self.attribute(old.as_deref(), &object, kind, &cause, Goal { entry: Some(entry), step: cause.goal.step });
        let replicas = |object: &Object| object.replicas().unwrap_or(0) as i32;
        let previous = self.record(id).last_entry.replace(entry);
        if let Some(old) = &old
            && (kind == WriteKind::Retemplated || matches!(cause.actor, Actor::Step(_)))
        {
            self.journal.keep_versions([old.clone(), object.clone()]);
        }
        self.journal.push(Entry {
            id: entry,
            time: self.now,
            object: id,
            kind,
            replicas: (old.as_deref().map_or(0, replicas), replicas(&object)),
            actor: cause.actor,
            author: cause.author,
            why: cause.why,
            goal: cause.goal,
            trigger: cause.trigger,
            previous,
        });
        if removed {
            self.tombstones.insert(id, object.clone());
            let is_revision = object.replica_set().is_some() || object.revision().is_some();
            self.prunable_tombstones
                .extend((object.pod().is_some() || is_revision && object.meta.controller().is_some()).then_some(id));
        }
        self.outbox.push(Write { entry, object: object.clone(), removed });
        if object.built_in_kind() == Kind::Other {
            self.priority_classes.follow(&object, removed);
            self.limit_ranges.follow(&object, removed);
            let (actor, author, goal) = (cause.actor, cause.author, Goal { entry: Some(entry), step: cause.goal.step });
            self.follow_write(&object, kind, &|why| Cause { actor, author, why, goal, trigger: Some(entry) });
        }
        object
    }

    /// What the server itself does after a write to a namespace, a definition or a custom resource.
    fn follow_write(&mut self, object: &Arc<Object>, kind: WriteKind, cause: &dyn Fn(Why) -> Cause) {
        if object.is_namespace() {
            self.track_namespace(object, kind.is_final());
        } else if object.is_definition() {
            self.follow_definition(object, kind, cause);
        } else if kind.is_final() && self.registry.get(object.group_kind()).is_some_and(|it| it.is_terminating) {
            self.release_definition(&self.registry.resource_name(object), cause);
        }
    }
}

pub fn conflict(object: &Object) -> ApiError {
    let message = format!(
        "Operation cannot be fulfilled on {} {:?}: the object has been modified; \
         please apply your changes to the latest version and try again",
        object.resource(),
        object.name()
    );
    ApiError::new(StatusReason::Conflict, message)
}

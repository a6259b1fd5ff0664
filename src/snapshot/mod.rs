//! A dump of a real cluster as a starting state.
//!
//! Dumps are partial. What a status counts and the dump lacks is filled in and marked as assumed, and a pod is taken
//! to be stuck only where the dump shows that.

mod events;
mod evidence;
mod fill;
mod messages;
mod surroundings;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use crate::apiserver::decode;
use crate::{
    api::*,
    apiserver::validation,
    environment::ImageRule,
    manifest::{Error, Manifest},
    words::count,
    workloads::check_size,
};

#[derive(Clone, Default)]
pub struct Dump {
    pub now: Option<Time>,
    /// Owners before their dependents. What is assumed has no manifest.
    pub objects: Vec<(Object, Option<Manifest>)>,
    /// How its pods show that their kind behaves.
    pub image_rules: Vec<ImageRule>,
    pub assumptions: Vec<String>,
    /// Why the server last refused the pods of each set or workload.
    pub denials: FxHashMap<Uid, ApiError>,
    /// The objects and keys that its pods are known to lack, each with its namespace.
    pub missing: Vec<(Text, ObjectReference)>,
    awaited_nodes: FxHashMap<Uid, String>,
    uids: FxHashSet<Uid>,
    /// The workloads and lone pods about which it shows trouble.
    troubled: FxHashSet<Uid>,
}

/// The objects of a dump while they are being completed.
struct Draft {
    now: Time,
    objects: Vec<(Object, Option<Manifest>)>,
    by_name: FxHashMap<Name, usize>,
    by_uid: FxHashMap<Uid, usize>,
    /// By the uid of their controller.
    dependents: FxHashMap<Uid, Vec<usize>>,
    /// The pods and sets that have no controller.
    orphans: Vec<usize>,
    /// The sets that pods name as their owners and the dump lacks: by the name of each one's workload, with
    /// the end of its own.
    unseen: FxHashMap<(Text, Text, Text), BTreeMap<Text, Uid>>,
}

impl Dump {
    pub fn read(manifests: Vec<Manifest>, now: Option<Time>) -> Result<Self, Error> {
        if manifests.is_empty() {
            return Ok(Self::default());
        }
        let newest = || manifests.iter().filter_map(|it| newest_time(&it.json)).max().unwrap_or(Time::START);
        let mut draft = Draft::new(now.unwrap_or_else(newest), manifests)?;
        draft.check_counts()?;
        draft.fill();
        let events = draft.events();
        draft.note_killing_probes(&events);
        let evidence = draft.weigh(&events);
        draft.surround(&evidence);
        let mut dump = Self { now: Some(draft.now), assumptions: draft.assumptions(), ..Self::default() };
        (dump.image_rules, dump.troubled) = (evidence.image_rules, evidence.troubled);
        (dump.denials, dump.missing, dump.awaited_nodes) = (evidence.denials, evidence.missing, evidence.awaited_nodes);
        dump.uids = draft.by_uid.keys().copied().collect();
        let ranks: FxHashMap<Uid, _> = draft.objects.iter().map(|(it, _)| (it.meta.uid, draft.rank(it))).collect();
        dump.objects = draft.objects;
        dump.objects.sort_by_cached_key(|(it, _)| ranks.get(&it.meta.uid).copied());
        Ok(dump)
    }

    pub fn holds(&self, uid: Uid) -> bool {
        self.uids.contains(&uid)
    }

    /// The Event that promises a node, if that is all that a workload waits for.
    pub fn awaited_node(&self, uid: Uid) -> Option<&str> {
        self.awaited_nodes.get(&uid).filter(|_| !self.shows_trouble(uid)).map(String::as_str)
    }

    /// The manifests of the objects that Helm has marked as those of a release.
    pub fn members_of(&self, namespace: &str, release: &str) -> Vec<Manifest> {
        let is_member = |it: &Object| {
            let marks =
                [annotation::HELM_RELEASE, annotation::HELM_RELEASE_NAMESPACE].map(|key| it.meta.annotations.get(key));
            marks == [Some(release), Some(namespace)] && it.meta.owner_references.is_empty()
        };
        // Only their names are known to be the chart's. With more, an upgrade would remove what the server has filled in.
        let named = |(object, manifest): &(Object, Option<Manifest>)| {
            let metadata = serde_json::json!({"name": object.name(), "namespace": manifest.as_ref()?.namespace()});
            let json =
                serde_json::json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata});
            Some(Manifest::new(json, manifest.as_ref()?.origin.clone()))
        };
        self.objects.iter().filter(|it| is_member(&it.0)).filter_map(named).collect()
    }

    /// Whether it has a waiting reason, a failure or a passed deadline to show for a workload or a lone pod.
    pub fn shows_trouble(&self, uid: Uid) -> bool {
        self.troubled.contains(&uid)
    }
}

/// The latest moment at which something is said to have happened. A deletion's timestamp lies in the future.
fn newest_time(json: &Value) -> Option<Time> {
    const ENDINGS: [&str; 4] = ["Timestamp", "Time", "At", "time"];
    let time = |value: &Value| value.as_str()?.parse::<Time>().ok();
    let of_field = |(key, value): (&String, &Value)| match key.as_str() {
        "spec" | "annotations" | "labels" | "data" | "fieldsV1" => None,
        "deletionTimestamp" => Some(time(value)? - seconds(json["deletionGracePeriodSeconds"].as_i64().unwrap_or(30))),
        _ if ENDINGS.iter().any(|ending| key.ends_with(ending)) => time(value),
        _ => newest_time(value),
    };
    match json {
        // The times in the status of a custom resource may be plans, such as a certificate's renewal.
        Value::Object(fields)
            if fields.contains_key("metadata")
                && json["kind"].as_str().is_some_and(|it| catalog::by_kind(it).is_none()) =>
        {
            newest_time(&json["metadata"])
        }
        Value::Object(fields) => fields.iter().filter_map(of_field).max(),
        Value::Array(items) => items.iter().filter_map(newest_time).max(),
        _ => None,
    }
}

type Name = (Text, Text, Text);

/// The kind, namespace and name. A custom kind has its group too, since it may have the name of a built-in one.
fn name_of(kind: GroupKind, namespace: &Text, name: &Text) -> Name {
    let is_built_in = catalog::by_kind(kind.kind).is_none_or(|entry| GroupKind::from(entry) == kind);
    let kind = if is_built_in { kind.kind.into() } else { text!("{}.{}", kind.kind, kind.group) };
    (kind, namespace.clone(), name.clone())
}

impl Draft {
    fn new(now: Time, manifests: Vec<Manifest>) -> Result<Self, Error> {
        let (by_name, by_uid, dependents, unseen) = Default::default();
        let mut draft = Self { now, objects: Vec::new(), by_name, by_uid, dependents, orphans: Vec::new(), unseen };
        let mut read: Vec<(Object, Manifest)> = Vec::new();
        let mut places = FxHashMap::default();
        for manifest in manifests {
            let object = decode_dumped(&manifest, now)?;
            // Of two versions of an object, the later file has the newer.
            match *places
                .entry(name_of(object.group_kind(), &object.meta.namespace, &object.meta.name))
                .or_insert(read.len())
            {
                place if place < read.len() && !object.meta.name.is_empty() => read[place] = (object, manifest),
                _ => read.push((object, manifest)),
            }
        }
        // A uid that was trimmed away, or redacted to the same word everywhere, cannot tell namesakes apart.
        let mut uses: FxHashMap<Uid, usize> = FxHashMap::default();
        read.iter().for_each(|(it, _)| *uses.entry(it.meta.uid).or_default() += 1);
        let is_real = |uid: Uid| uid.is_set() && uses.get(&uid).is_none_or(|&uses| uses == 1);
        let uid_at = |place: usize, uid: Uid| if is_real(uid) { uid } else { made_up_uid(place) };
        let uids: Vec<Uid> = read.iter().map(|(it, _)| it.meta.uid).collect();
        for (place, (mut object, manifest)) in read.into_iter().enumerate() {
            let mend = |owner: &OwnerRef| {
                let namesake = places.get(&name_of(owner.group_kind(), &object.meta.namespace, &owner.name));
                let uid = match namesake {
                    Some(&at) if !is_real(owner.uid) || !is_real(uids[at]) => uid_at(at, uids[at]),
                    None if !is_real(owner.uid) => Uid(fnv(owner.name.as_bytes()), 3),
                    _ => owner.uid,
                };
                OwnerRef { uid, ..owner.clone() }
            };
            object.meta.owner_references = object.meta.owner_references.iter().map(mend).collect();
            object.meta.uid = uid_at(place, object.meta.uid);
            if let Some(owner) = object.meta.owner_references.first()
                && !places.contains_key(&name_of(owner.group_kind(), &object.meta.namespace, &owner.name))
                && let Some((workload, ending)) = owner.name.rsplit_once('-')
            {
                let family = (owner.kind.clone(), object.meta.namespace.clone(), workload.into());
                draft.unseen.entry(family).or_default().insert(ending.into(), owner.uid);
            }
            draft.add(object, Some(manifest));
        }
        Ok(draft)
    }

    fn add(&mut self, object: Object, manifest: Option<Manifest>) -> usize {
        let place = self.objects.len();
        self.by_name.insert(name_of(object.group_kind(), &object.meta.namespace, &object.meta.name), place);
        self.by_uid.insert(object.meta.uid, place);
        object
            .meta
            .controller()
            .into_iter()
            .for_each(|owner| self.dependents.entry(owner.uid).or_default().push(place));
        let is_member = object.pod().is_some() || object.replica_set().is_some();
        self.orphans.extend((is_member && object.meta.controller().is_none()).then_some(place));
        self.objects.push((object, manifest));
        place
    }

    /// Adds an object that the dump lacks.
    fn assume(&mut self, mut meta: Meta, body: Body) -> usize {
        meta.annotations.set(annotation::ASSUMED, "true");
        meta.owner_references =
            meta.owner_references.iter().map(|owner| OwnerRef { id: None, ..owner.clone() }).collect();
        if meta.created == Time::default() {
            meta.created = self.now.stored();
        }
        let mut object = Object::new(meta, body);
        let named = object.name().rsplit_once('-').and_then(|(workload, ending)| {
            self.unseen.get(&(object.kind().into(), object.meta.namespace.clone(), workload.into()))?.get(ending)
        });
        (object.meta.uid, object.meta.generation) = (named.copied().unwrap_or(made_up_uid(self.objects.len())), 1);
        self.add(object, None)
    }

    fn all(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().map(|(object, _)| object)
    }

    fn find(&self, kind: &str, namespace: &Text, name: &str) -> Option<&Object> {
        Some(&self.objects[*self.by_name.get(&(kind.into(), namespace.clone(), name.into()))?].0)
    }

    fn controlled(&self, owner: &Object, kind: Kind) -> impl Iterator<Item = &Object> + use<'_> {
        let places = self.dependents.get(&owner.meta.uid).into_iter().flatten();
        places.map(|&place| &self.objects[place].0).filter(move |it| it.built_in_kind() == kind)
    }

    /// An object and its controllers, as far up as the dump has them.
    fn lineage<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Object> {
        let above = |it: &&'a Object| Some(&self.objects[*self.by_uid.get(&it.meta.controller()?.uid)?].0);
        std::iter::successors(Some(object), above).take(16)
    }

    /// The order of restoring: owners first, ready pods before others, and quotas when all that they count is there.
    fn rank(&self, object: &Object) -> (bool, bool, usize, bool, Time) {
        let waits = object.pod().is_some_and(|pod| !pod.status.ready);
        let depth = self.lineage(object).count().max(1 + usize::from(!object.meta.owner_references.is_empty()));
        (
            object.built_in_kind() == Kind::ResourceQuota,
            object.built_in_kind() == Kind::Pod,
            depth,
            waits,
            object.meta.created,
        )
    }

    fn assumptions(&self) -> Vec<String> {
        let mut counts = BTreeMap::<String, usize>::new();
        self.all().filter(|it| it.is_assumed()).for_each(|it| *counts.entry(it.kind().into()).or_default() += 1);
        let list: Vec<String> = counts.into_iter().map(|(kind, number)| count(number, &kind)).collect();
        let filled =
            format!("the dump tells of objects that it does not hold, so these are made up: {}", list.join(", "));
        let claims = self.all().any(|it| it.is_assumed() && it.claim().is_some_and(|it| !it.spec.is_exclusive()));
        let shared =
            claims.then(|| "a claim that is not in the dump can be shared, unless a pod seems to wait for it".into());
        let releases = (!StoredRelease::all_among(self.all()).is_empty()).then(|| {
            "only the labels of Helm's release Secrets are read, so `helm rollback` changes no object here".into()
        });
        (!list.is_empty()).then_some(filled).into_iter().chain(shared).chain(releases).collect()
    }
}

fn made_up_uid(place: usize) -> Uid {
    Uid(fnv(&(place as u64).to_le_bytes()), 2)
}

fn decode_dumped(manifest: &Manifest, now: Time) -> Result<Object, Error> {
    let refused = |error: ApiError| manifest.origin.error(error.fields().first().map_or("", |it| &it.field), &error);
    let mut object = decode(Value::clone(&manifest.json)).map_err(refused)?;
    match catalog::by_kind(object.kind()) {
        Some(entry) if !entry.namespaced => object.meta.namespace = Text::default(),
        _ if object.meta.namespace.is_empty() => object.meta.namespace = "default".into(),
        _ => {}
    }
    if object.meta.created == Time::default() {
        object.meta.created = now.stored();
    }
    object.edit_pod(|pod| {
        if let Some(error) = &mut pod.status.unschedulable {
            *error = messages::fit_error(&error.message).into();
        }
    });
    check_size(&object).map_err(|limit| manifest.origin.error("spec.replicas", limit))?;
    // The server stores no such workload, and the controllers rely on that.
    if object.template().is_some() && !matches!(object.built_in_kind(), Kind::Job | Kind::CronJob) {
        let fault = validation::validate(&object, None).err();
        let matters = |error: &ApiError| error.fields().iter().any(validation::stops_controllers);
        fault.filter(matters).map_or(Ok(()), |error| Err(refused(error)))?;
    }
    Ok(object)
}

//! The starting state: nodes, workloads that are already running, and dumps.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{compile::Compiler, error_in, nodes, short_form};
use crate::{
    api::{annotation::LAST_APPLIED, *},
    apiserver::{custom, decode_and_check, fields, validation},
    manifest::{Error, Manifest, Source, process_templates},
    snapshot::Dump,
    workloads::check_size,
};

#[derive(Clone, Default)]
pub struct Start {
    pub time: Time,
    pub nodes: Vec<Object>,
    /// Created a day early, so that they are running and available at the start.
    pub running: Vec<(Object, Manifest)>,
    pub dump: Dump,
    /// The places of the workloads among the running objects, and after them the dumped.
    places: FxHashMap<(Kind, Text, Text), usize>,
    pub notes: Vec<String>,
}

impl Start {
    /// `planned` is what a plan will apply, which the assumed nodes must suit too.
    pub(super) fn compile(compiler: &Compiler, planned: &[Manifest]) -> Result<Self, Error> {
        let file = compiler.file;
        let mut manifests = compiler.inputs.manifests.clone();
        for path in &file.start.files {
            let blame = |error| error_in(compiler.source, "start", 0, "files", error);
            manifests.extend(process_templates(compiler.files.objects(path, blame)?, &[])?);
        }
        // One file is one or the other, although some objects in a dump may have lost their uids.
        let dumps: Vec<Arc<Source>> = manifests.iter().filter(|it| it.is_dumped()).fold(Vec::new(), |mut dumps, it| {
            dumps.extend(
                dumps.last().is_none_or(|last| !Arc::ptr_eq(last, &it.origin.source)).then(|| it.origin.source.clone()),
            );
            dumps
        });
        let is_dumped =
            |it: &Manifest| compiler.inputs.all_dumped || dumps.iter().any(|dump| Arc::ptr_eq(dump, &it.origin.source));
        let (mut dumped, mut written): (Vec<_>, Vec<_>) = manifests.into_iter().partition(is_dumped);
        written.extend(short_form::manifests(file, compiler.source));
        let is_fixed = |it: &Manifest| {
            compiler.inputs.planned.as_ref().is_some_and(|plan| plan.has_old && it.built_in_kind().is_workload())
        };
        dumped
            .iter_mut()
            .chain(&mut written)
            .filter(|it| !is_fixed(it))
            .try_for_each(|manifest| compiler.adjust(manifest))?;
        let now = file
            .start
            .now
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|error| error_in(compiler.source, "start", 0, "now", error))?;
        let notes = misspellings(dumped.iter().chain(&written));
        let mut start = Self { dump: Dump::read(dumped, now)?, notes, ..Self::default() };
        start.time = start.dump.now.or(now).unwrap_or(Time::START);
        compiler.each("node", &file.node, |node| {
            nodes::listed(node, start.nodes.len()).map(|more| start.nodes.extend(more))
        })?;
        written.into_iter().try_for_each(|manifest| start.add_running(manifest))?;
        start.reconcile_sources();
        start.add_assumed_nodes(compiler.inputs.planned.as_ref(), planned);
        // Nodes, claims and quotas must be there before the pods that need them, and definitions before all.
        start.running.sort_by_key(|(object, _)| (object.pod_spec().is_some(), !object.is_definition()));
        start.notes.extend(start.running.iter().flat_map(|(object, _)| custom::not_run(object)));
        let workloads =
            start.objects().skip(start.nodes.len()).enumerate().filter(|(_, it)| it.built_in_kind().is_workload());
        start.places = workloads.map(|(place, it)| (name_of(it), place)).collect();
        Ok(start)
    }

    /// The workload of this one's name as it was at the start.
    pub fn find(&self, workload: &Object) -> Option<&Object> {
        let place = *self.places.get(&name_of(workload))?;
        let dumped = || Some(&self.dump.objects.get(place - self.running.len())?.0);
        self.running.get(place).map(|it| &it.0).or_else(dumped)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.nodes
            .iter()
            .chain(self.running.iter().map(|(object, _)| object))
            .chain(self.dump.objects.iter().map(|(object, _)| object))
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.objects().any(|object| object.built_in_kind() == Kind::Node && object.name() == name)
    }

    /// A scenario that lists no node has one. A dump or a plan has those that it implies, and enough more.
    fn add_assumed_nodes(&mut self, plan: Option<&super::Planned>, planned: &[Manifest]) {
        if plan.is_none() && self.dump.now.is_none() {
            let has_any = self.objects().any(|it| it.built_in_kind() == Kind::Node);
            return self.nodes.extend((!has_any).then(nodes::only_node));
        }
        let planned: Vec<Object> =
            planned.iter().filter(|it| it.built_in_kind().is_workload()).filter_map(|it| admit(it).ok()).collect();
        let all: Vec<&Object> = self.objects().chain(&planned).collect();
        let is_placed = |it: &Object| {
            self.dump.holds(it.meta.uid) && it.daemon_set().is_some_and(|it| it.status.observed_generation > 0)
        };
        let mut assumed = nodes::assumed(&all, plan.and_then(|it| it.nodes), plan.and_then(|it| it.zones), is_placed);
        nodes::mark_silent(&mut assumed, &all, self.time);
        self.nodes.extend(assumed);
    }

    /// What is written stands in for what a dump only implies, and an autoscaler has long since enforced its limits.
    fn reconcile_sources(&mut self) {
        let places: FxHashMap<_, usize> =
            self.running.iter().enumerate().map(|(place, it)| (name_of(&it.0), place)).collect();
        self.dump.objects.retain(|(it, manifest)| manifest.is_some() || !places.contains_key(&name_of(it)));
        for index in 0..self.running.len() {
            let (object, _) = &self.running[index];
            let Some(spec) = object.autoscaler().map(|it| it.spec.clone()) else { continue };
            let target = (
                Kind::named(&spec.scale_target_ref.kind),
                object.meta.namespace.clone(),
                spec.scale_target_ref.name.clone(),
            );
            if let Some((target, _)) = places.get(&target).map(|&place| &mut self.running[place])
                && let Some(replicas) = target.replicas().filter(|&replicas| replicas > 0)
            {
                target.set_replicas(replicas.max(spec.min_replicas).min(spec.max_replicas));
            }
        }
    }

    fn add_running(&mut self, manifest: Manifest) -> Result<(), Error> {
        let (mut object, refusal) = read(&manifest)?;
        for fault in refusal.iter().flat_map(ApiError::fields) {
            self.notes.push(format!(
                "{}: the API server would refuse {}, which is taken to be there all the same: {fault}",
                manifest.origin.place(&fault.field),
                object.path()
            ));
        }
        check_size(&object).map_err(|limit| manifest.origin.error("spec.replicas", limit))?;
        if object.built_in_kind() != Kind::Node {
            object.meta.annotations.set(LAST_APPLIED, manifest.json.to_string());
        }
        self.running.push((object, manifest));
        Ok(())
    }
}

fn name_of(object: &Object) -> (Kind, Text, Text) {
    (object.built_in_kind(), object.meta.namespace.clone(), object.meta.name.clone())
}

/// A note for each unknown field that resembles a known one, at its first place.
fn misspellings<'a>(manifests: impl Iterator<Item = &'a Manifest>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    let all = manifests.flat_map(|manifest| fields::unknown(&manifest.json).into_iter().map(move |it| (manifest, it)));
    let first = all.filter(|(_, it)| it.meant.is_some() && seen.insert(it.path.clone()));
    first
        .map(|(manifest, it)| format!("{}: {}", manifest.origin.place(&it.path), no_such_field(manifest, &it)))
        .collect()
}

pub(super) fn no_such_field(manifest: &Manifest, unknown: &fields::Unknown) -> String {
    format!("a {} has no field {}{}", manifest.kind(), unknown.path, unknown.hint())
}

/// The object of a manifest, unless the server would refuse it.
pub fn admit(manifest: &Manifest) -> Result<Object, Error> {
    match read(manifest)? {
        (object, None) => Ok(object),
        (_, Some(error)) => Err(refused(manifest, &error)),
    }
}

fn refused(manifest: &Manifest, error: &ApiError) -> Error {
    manifest.origin.error(error.fields().first().map_or("", |fault| &fault.field), error)
}

/// The object of a manifest, unless it cannot be simulated, with the server's answer if it would refuse it all the same.
fn read(manifest: &Manifest) -> Result<(Object, Option<ApiError>), Error> {
    let (kind, version) = (manifest.kind(), manifest.api_version());
    if catalog::version_support(kind, version) == catalog::VersionSupport::Never {
        return Err(manifest.origin.error("kind", format!("no matches for kind {kind:?} in version {version:?}")));
    }
    let (unknown, simulated) = (fields::unknown(&manifest.json), manifest.built_in_kind());
    let misleads = |it: &&fields::Unknown| {
        let is_read = simulated.is_workload() || simulated != Kind::Other && it.meant.is_some();
        is_read && !it.tolerated && !it.path.contains('[')
    };
    if let Some(field) = unknown.iter().find(misleads) {
        return Err(manifest.origin.error(&field.path, no_such_field(manifest, field)));
    }
    let decoded = decode_and_check(Value::clone(&manifest.json));
    let (mut object, refusal) = decoded.map_err(|error| refused(manifest, &error))?;
    let is_hollow = object.name().is_empty() && object.meta.generate_name.is_empty()
        || object.pod_spec().is_some_and(|spec| spec.containers.is_empty());
    let is_fatal = |error: &ApiError| {
        is_hollow || simulated != Kind::Other && error.fields().iter().any(validation::stops_controllers)
    };
    if let Some(error) = refusal.as_ref().filter(|error| is_fatal(error)) {
        return Err(refused(manifest, error));
    }
    if object.meta.namespace.is_empty() && catalog::by_kind(object.kind()).is_none_or(|entry| entry.namespaced) {
        object.meta.namespace = "default".into();
    }
    Ok((object, fields::refuse(&manifest.json, &unknown).err().or(refusal)))
}

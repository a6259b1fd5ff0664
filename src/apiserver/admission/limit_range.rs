//! LimitRanges at admission: defaults for a container's resources, and bounds for containers, pods and claims.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{ApiError, Denial, DenialCause, Id, Limit, Needs, Object, PodSpec, Resources, Text, text},
    apiserver::{ApiServer, edit_pod_spec, validation::validate},
};

const ANNOTATION: &str = "kubernetes.io/limit-ranger";

#[derive(Clone, Debug, Default)]
pub struct LimitRanges {
    /// By namespace: the name and the entries of each.
    all: BTreeMap<Text, BTreeMap<Id, (Text, Vec<Limit>)>>,
    /// The pods of a set come one after another, and share this result.
    last: Option<Defaulted>,
}

#[derive(Clone, Debug)]
struct Defaulted {
    namespace: Text,
    given: Arc<PodSpec>,
    spec: Arc<PodSpec>,
    /// What was set, in the words of the annotation.
    changes: String,
}

impl LimitRanges {
    /// Follows a write to any object.
    pub fn follow(&mut self, object: &Object, is_gone: bool) {
        let Some(limits) = object.limit_range() else { return };
        let ranges = self.all.entry(object.meta.namespace.clone()).or_default();
        if is_gone {
            ranges.remove(&object.id);
        } else {
            ranges.insert(object.id, (object.meta.name.clone(), limits));
        }
        self.last = None;
    }

    /// Each entry in a namespace, with the name of its LimitRange.
    fn limits(&self, namespace: &str) -> impl Iterator<Item = (&Text, &Limit)> + use<'_> {
        let ranges = self.all.get(namespace).into_iter().flat_map(BTreeMap::values);
        ranges.flat_map(|(name, limits)| limits.iter().map(move |limit| (name, limit)))
    }

    /// Gives a new pod its defaults, and refuses a pod or a claim that is out of bounds.
    pub fn admit(&mut self, object: &mut Object) -> Result<(), ApiError> {
        if self.limits(object.namespace()).next().is_none() {
            return Ok(());
        }
        self.fill_defaults(object)?;
        let mut faults: Vec<(&Text, Option<&Text>, String)> = Vec::new();
        for (range, limit) in self.limits(object.namespace()) {
            for (container, needs) in subjects(limit, object) {
                faults.extend(violations(limit, &needs).into_iter().map(|fault| (range, container, fault)));
            }
        }
        let Some(&(range, container, _)) = faults.first() else { return Ok(()) };
        let mut each: Vec<&str> = Vec::new();
        // The server stops at the first LimitRange that refuses, and names each fault once.
        for (_, _, fault) in faults.iter().filter(|it| it.0 == range) {
            each.extend((!each.contains(&fault.as_str())).then_some(fault.as_str()));
        }
        let message = if let [only] = each[..] { only.into() } else { text!("[{}]", each.join(", ")) };
        let whole = format!("{} {:?} is forbidden: {message}", object.resource(), object.name());
        let cause = DenialCause::LimitRange { name: range.clone(), container: container.cloned() };
        Err(ApiError::forbidden(whole, Denial { message, cause }))
    }

    fn fill_defaults(&mut self, object: &mut Object) -> Result<(), ApiError> {
        let (Some(pod), namespace) = (object.pod(), object.meta.namespace.clone()) else { return Ok(()) };
        let given = pod.spec.clone();
        let known = self.last.take().filter(|it| it.namespace == namespace && it.given == given);
        self.last = known.or_else(|| self.with_defaults(namespace, given));
        let Some(Defaulted { spec, changes, .. }) = self.last.as_ref().filter(|it| !it.changes.is_empty()) else {
            return Ok(());
        };
        object.set_pod_spec(spec.clone());
        object.meta.annotations.set(ANNOTATION, format!("LimitRanger plugin set: {changes}"));
        // A default limit may be below the container's own request, which makes the pod invalid.
        for container in spec.all_containers() {
            let Needs { requests, limits } = &container.resources;
            let Some((resource, _)) = limits.0.iter().find(|(name, it)| requests.of(name).milli > it.milli) else {
                continue;
            };
            let source = self.limits(object.namespace()).find(|(_, it)| it.default.0.contains_key(resource));
            if let (Some((range, _)), Err(error)) = (source, validate(object, None)) {
                let Some(fault) = error.fields().first() else { continue };
                let message = text!("{fault}, which is the default of limitrange/{range}");
                let cause = DenialCause::LimitRange { name: range.clone(), container: Some(container.name.clone()) };
                return Err(error.with_denial(Denial { message, cause }));
            }
        }
        Ok(())
    }

    /// Upstream: `mergePodResourceRequirements`. A container that has only a limit requests that much, and not the default.
    fn with_defaults(&self, namespace: Text, given: Arc<PodSpec>) -> Option<Defaulted> {
        let mut defaults = Needs::default();
        for (_, limit) in self.limits(&namespace).filter(|(_, it)| it.kind == "Container") {
            fill(&mut defaults.requests, &limit.default_request);
            fill(&mut defaults.limits, &limit.default);
        }
        let mut changes = Vec::new();
        let lists = [
            ("containers", "container", &given.containers),
            ("initContainers", "init container", &given.init_containers),
        ];
        let edit = |spec: &mut Value| {
            for (list, noun, containers) in lists {
                for (place, container) in containers.iter().enumerate() {
                    for (word, mut own, default) in [
                        ("request", container.requests(), &defaults.requests),
                        ("limit", container.resources.limits.clone(), &defaults.limits),
                    ] {
                        let filled = fill(&mut own, default);
                        if !filled.is_empty() {
                            changes.push(format!("{} {word} for {noun} {}", filled.join(", "), container.name));
                        }
                        if !own.0.is_empty() {
                            spec[list][place]["resources"][format!("{word}s")] = json!(own);
                        }
                    }
                }
            }
        };
        let spec = edit_pod_spec(&given, edit).ok()?;
        Some(Defaulted { namespace, given, spec, changes: changes.join("; ") })
    }
}

impl ApiServer {
    pub fn has_limit_range(&self, namespace: &str) -> bool {
        self.limit_ranges.limits(namespace).next().is_some()
    }
}

/// Adds the defaults that are missing, and returns their names.
fn fill(own: &mut Resources, defaults: &Resources) -> Vec<Text> {
    let missing: Vec<Text> = defaults.0.keys().filter(|name| !own.0.contains_key(*name)).cloned().collect();
    own.0.extend(missing.iter().map(|name| (name.clone(), defaults.of(name))));
    missing
}

/// The parts of an object that an entry bounds. A container comes with its name.
fn subjects<'a>(limit: &Limit, object: &'a Object) -> Vec<(Option<&'a Text>, Needs)> {
    match (limit.kind.as_str(), object.pod(), object.claim()) {
        ("Container", Some(pod), _) => {
            let containers = pod.spec.containers.iter().chain(&pod.spec.init_containers);
            containers
                .map(|it| (Some(&it.name), Needs { requests: it.requests(), limits: it.resources.limits.clone() }))
                .collect()
        }
        ("Pod", Some(pod), _) => {
            vec![(None, Needs { requests: pod.spec.requests.clone(), limits: pod.spec.limits.clone() })]
        }
        ("PersistentVolumeClaim", _, Some(claim)) => {
            let needs = claim.spec.rest.get("resources").and_then(|it| Needs::deserialize(it).ok());
            vec![(None, Needs { limits: Resources::default(), ..needs.unwrap_or_default() })]
        }
        _ => Vec::new(),
    }
}

fn violations(limit: &Limit, needs: &Needs) -> Vec<String> {
    let (kind, is_claim) = (&limit.kind, limit.kind == "PersistentVolumeClaim");
    let amounts = |name: &Text| (needs.requests.0.get(name), needs.limits.0.get(name));
    let mut faults = Vec::new();
    for (name, least) in &limit.min.0 {
        let fault = match amounts(name) {
            (None, _) => ".  No request is specified".into(),
            (Some(request), _) if request.milli < least.milli => format!(", but request is {request}"),
            (_, Some(limit)) if limit.milli < least.milli => format!(", but limit is {limit}"),
            _ => continue,
        };
        faults.push(format!("minimum {name} usage per {kind} is {least}{fault}"));
    }
    for (name, most) in &limit.max.0 {
        let fault = match amounts(name) {
            (None, _) if is_claim => ".  No request is specified".into(),
            (_, None) if !is_claim => ".  No limit is specified".into(),
            (_, Some(limit)) if limit.milli > most.milli => format!(", but limit is {limit}"),
            (Some(request), _) if request.milli > most.milli => format!(", but request is {request}"),
            _ => continue,
        };
        faults.push(format!("maximum {name} usage per {kind} is {most}{fault}"));
    }
    for (name, most) in limit.max_limit_request_ratio.0.iter().filter(|_| !is_claim) {
        let fault = match (i128::from(needs.requests.of(name).milli), i128::from(needs.limits.of(name).milli)) {
            (0, _) => "no request is specified or request is 0".into(),
            (_, 0) => "no limit is specified or limit is 0".into(),
            (request, limit) if limit * 1000 > request * i128::from(most.milli) => {
                format!("provided ratio is {:.6}", limit as f64 / request as f64)
            }
            _ => continue,
        };
        faults.push(format!("{name} max limit to request ratio per {kind} is {most}, but {fault}"));
    }
    faults
}

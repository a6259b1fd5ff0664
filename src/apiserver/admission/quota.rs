//! ResourceQuota at admission.

use std::{collections::BTreeMap, sync::Arc};

use super::ApiServer;
use crate::{
    api::{
        ApiError, ClaimSpec, Denial, DenialCause, Id, Kind, Object, Operator, Pod, Quantity, QuotaExceeded,
        Requirement, Resources, ScopeRequirement, Text, text,
    },
    apiserver::Store,
};

/// What each quota's namespace uses now.
#[derive(Clone, Debug, Default)]
pub struct Quotas(BTreeMap<Id, Resources>);

impl ApiServer {
    /// How much of what a quota limits is in use.
    pub fn quota_used(&self, quota: Id) -> Option<&Resources> {
        self.quotas.0.get(&quota)
    }
}

impl Quotas {
    /// Refuses an object that would take its namespace past a quota.
    pub fn admit(&self, object: &Object, store: &Store) -> Result<(), ApiError> {
        let refuse = |denial: Denial| {
            let message = format!("{} {:?} is forbidden: {}", object.resource(), object.name(), denial.message);
            Err(ApiError::forbidden(message, denial))
        };
        for (quota, used) in self.0.iter().filter_map(|(&id, used)| Some((store.get(id)?, used))) {
            let Some(hard) = hard_limits(quota, object) else { continue };
            let undeclared = undeclared(hard, object);
            if let Some((_, containers)) = undeclared.first() {
                let each: Vec<String> = undeclared
                    .iter()
                    .map(|(name, containers)| format!("{name} for: {}", containers.join(",")))
                    .collect();
                let message = text!("failed quota: {}: must specify {}", quota.name(), each.join("; "));
                return refuse(Denial {
                    message,
                    cause: DenialCause::ResourcesRequired { container: containers[0].into() },
                });
            }
            let requested = charge(hard, object);
            let over = |(name, amount): (&Text, &Quantity)| {
                amount.milli > 0 && used.of(name).plus(*amount, 1).milli > hard.of(name).milli
            };
            let exceeded: Vec<&Text> = requested.0.iter().filter(|&entry| over(entry)).map(|(name, _)| name).collect();
            if !exceeded.is_empty() {
                let short =
                    |of: &Resources| Resources(exceeded.iter().map(|&name| (name.clone(), of.of(name))).collect());
                let (requested, used, hard) = (short(&requested), short(used), short(hard));
                return refuse(QuotaExceeded { quota: quota.meta.name.clone(), requested, used, hard }.into());
            }
        }
        Ok(())
    }

    /// Follows one write. `store` already holds its result.
    pub fn account(&mut self, old: Option<&Object>, new: Option<&Arc<Object>>, store: &Store) {
        let new = new.map(Arc::as_ref);
        let Some(object) = new.or(old) else { return };
        if object.built_in_kind() == Kind::ResourceQuota && old.zip(new).is_none_or(|(old, new)| old.spec_differs(new))
        {
            let before = self.0.remove(&object.id);
            if let Some(quota) = new.and_then(Object::quota) {
                let mut used =
                    Resources(quota.spec.hard.0.keys().map(|name| (name.clone(), Quantity::default())).collect());
                store
                    .everything()
                    .for_each(|it| hard_limits(object, it).into_iter().for_each(|hard| used.add(&charge(hard, it), 1)));
                // A dumped quota also counts what the dump leaves out.
                let known = before.as_ref().unwrap_or(&quota.status.used);
                used.0
                    .iter_mut()
                    .for_each(|(name, it)| *it = if known.of(name).milli > it.milli { known.of(name) } else { *it });
                self.0.insert(object.id, used);
            }
            return;
        }
        let finished = |object: &Object| object.pod().is_some_and(|pod| pod.is_finished());
        if self.0.is_empty() || old.map(finished) == new.map(finished) && object.claim().is_none() {
            return;
        }
        for (&id, used) in &mut self.0 {
            if let Some(hard) = store.get(id).and_then(|quota| hard_limits(quota, object)) {
                old.into_iter().for_each(|old| used.add(&charge(hard, old), -1));
                new.into_iter().for_each(|new| used.add(&charge(hard, new), 1));
            }
        }
    }
}

/// A quota's limits, if its namespace and scopes take in this object.
fn hard_limits<'a>(quota: &'a Object, object: &Object) -> Option<&'a Resources> {
    let spec = &quota.quota()?.spec;
    let is_named =
        |scope: &Text| in_scope(object, &ScopeRequirement { scope_name: scope.clone(), ..Default::default() });
    let mut selected = spec.scope_selector.iter().flat_map(|it| &it.match_expressions);
    let applies = quota.meta.namespace == object.meta.namespace
        && spec.scopes.iter().all(is_named)
        && selected.all(|rule| in_scope(object, rule));
    applies.then_some(&spec.hard)
}

/// Upstream: `podMatchesScopeFunc` and `pvcMatchesScopeFunc`.
fn in_scope(object: &Object, rule: &ScopeRequirement) -> bool {
    let accepts = |class: Option<&str>| {
        let operator = rule.operator.unwrap_or(Operator::Exists);
        let requirement = Requirement { key: Text::default(), operator, values: rule.values.clone() };
        requirement.accepts(class.filter(|it| !it.is_empty()))
    };
    if let Some(claim) = object.claim().filter(|_| rule.scope_name == "VolumeAttributesClass") {
        return accepts(claim.spec.rest.get("volumeAttributesClassName").and_then(|it| it.as_str()));
    }
    object.pod().is_some_and(|Pod { spec, .. }| {
        let is_best_effort = || ["cpu", "memory"].iter().all(|name| spec.requests.of(name).milli == 0);
        let mut terms = spec.affinity.pod_affinity.required.iter().chain(&spec.affinity.pod_anti_affinity.required);
        match rule.scope_name.as_str() {
            "Terminating" => spec.active_deadline_seconds.is_some(),
            "NotTerminating" => spec.active_deadline_seconds.is_none(),
            "BestEffort" => is_best_effort(),
            "NotBestEffort" => !is_best_effort(),
            "PriorityClass" => accepts(Some(&spec.priority_class_name)),
            "CrossNamespacePodAffinity" => terms.any(|it| !it.namespaces.is_empty() || it.namespace_selector.is_some()),
            _ => false,
        }
    })
}

/// What an object uses of the limited resources. A terminating pod still counts; a finished one only as an object.
fn charge(hard: &Resources, object: &Object) -> Resources {
    let pod = object.pod().filter(|pod| !pod.is_finished());
    let amount = |name: &str| match (name.split_once('.'), pod) {
        _ if name.starts_with("count/") => (name["count/".len()..] == object.resource()).then(|| Quantity::count(1)),
        _ if let Some(claim) = object.claim() => claim_charge(name, &claim.spec),
        (_, None) => (object.built_in_kind() != Kind::Pod && name == object.resource()).then(|| Quantity::count(1)),
        (None, Some(_)) if name == "pods" => Some(Quantity::count(1)),
        (Some(("limits", resource)), Some(pod)) => pod.spec.limits.0.get(resource).copied(),
        (Some(("requests", resource)), Some(pod)) => pod.spec.requests.0.get(resource).copied(),
        (_, Some(pod)) => pod.spec.requests.0.get(name).copied(),
    };
    Resources(hard.0.keys().filter_map(|name| Some((name.clone(), amount(name)?))).collect())
}

/// A name such as `fast.storageclass.storage.k8s.io/requests.storage` counts only the claims of one class.
fn claim_charge(name: &str, claim: &ClaimSpec) -> Option<Quantity> {
    let resource = match name.split_once(".storageclass.storage.k8s.io/") {
        Some((class, resource)) if claim.rest.get("storageClassName")? == class => resource,
        _ => name,
    };
    match resource {
        "persistentvolumeclaims" => Some(Quantity::count(1)),
        "requests.storage" => claim.rest.get("resources")?["requests"]["storage"].as_str()?.parse().ok(),
        _ => None,
    }
}

/// CPU and memory that are under quota must be declared by every container.
/// Gives each resource that is not, with the containers that lack it.
fn undeclared<'a>(hard: &Resources, object: &'a Object) -> Vec<(Text, Vec<&'a str>)> {
    let has_own = |pod: &&Pod| !pod.spec.resources.requests.0.is_empty() || !pod.spec.resources.limits.0.is_empty();
    let Some(pod) = object.pod().filter(|pod| !has_own(pod)) else { return Vec::new() };
    let missing = |name: &Text| {
        let (list, resource) = name.split_once('.').unwrap_or(("requests", name));
        let lacking = pod.spec.all_containers().filter(|container| {
            let needs = &container.resources;
            !(needs.limits.0.contains_key(resource) || list == "requests" && needs.requests.0.contains_key(resource))
        });
        let mut names: Vec<&str> = lacking.map(|container| container.name.as_str()).collect();
        names.sort_unstable();
        (matches!(resource, "cpu" | "memory") && !names.is_empty()).then(|| (name.clone(), names))
    };
    hard.0.keys().filter_map(missing).collect()
}

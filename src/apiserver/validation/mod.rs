//! What the server refuses to store, in its words, with a module for each API group.
//!
//! The checks read JSON whose defaults are filled in, and report every fault with its field's path.

mod apps;
mod autoscaling;
mod batch;
mod core;
mod field;
mod formats;
mod meta;
mod networking;
mod openshift;
mod others;
mod status;
mod warnings;

use field::{Field, Report, text};
use formats::{Format, dns_label, path_segment};
pub use formats::{service_name, subdomain};
use serde_json::Value;
pub use status::validate_status;
pub use warnings::warnings;

use super::{custom::validate_definition, fields};
use crate::api::{ApiError, FieldError, Object};

/// Checks an object that is about to be created, or to take the place of `old`, and gives the server's warnings.
pub fn validate(object: &Object, old: Option<&Object>) -> Result<Vec<String>, ApiError> {
    let (mut json, before) = (object.encode(), old.map(Object::encode));
    if object.job().is_some() && object.meta.uid.is_set() {
        json["metadata"]["uid"] = object.meta.uid.to_string().into();
    }
    refusal(&json, before.as_ref())?;
    if object.is_definition()
        && let faults @ [_, ..] = &validate_definition(object, old)[..]
    {
        return Err(ApiError::invalid(object.kind(), object.name(), faults.to_vec()));
    }
    Ok(warnings(&json, before.as_ref()).iter().map(ToString::to_string).collect())
}

/// As [`validate`], for JSON in the form in which it is stored.
pub(super) fn refusal(json: &Value, old: Option<&Value>) -> Result<(), ApiError> {
    match faults(json, old) {
        none if none.is_empty() => Ok(()),
        faults => Err(ApiError::invalid(text(&json["kind"]), text(&json["metadata"]["name"]), faults)),
    }
}

/// Whether the controllers rely on the rule that a fault breaks, so that not even a starting state may have it.
pub fn stops_controllers(fault: &FieldError) -> bool {
    const RELIED_ON: [&str; 14] = [
        "replicas",
        "selector",
        "template.metadata.labels",
        "strategy",
        "updateStrategy",
        "minReadySeconds",
        "revisionHistoryLimit",
        "progressDeadlineSeconds",
        "ordinals",
        "parallelism",
        "completions",
        "minReplicas",
        "minAvailable",
        "maxUnavailable",
    ];
    let field = fault.field.strip_prefix("spec.").unwrap_or_default();
    matches!(fault.field.as_str(), "spec" | "spec.template" | "spec.maxReplicas")
        || RELIED_ON.iter().any(|it| field.starts_with(it))
}

/// The checks of a kind: of an object, and of what an update changes.
struct Rules {
    name: Format,
    object: fn(Field),
    update: fn(Field, &Value),
}

fn rules(api_version: &str, kind: &str) -> Rules {
    let rules = |name: Format, object: fn(Field), update: fn(Field, &Value)| Rules { name, object, update };
    let (anything, any_change) = (|_: Field| {}, |_: Field, _: &Value| {});
    match (api_version, kind) {
        ("v1", "Pod") => rules(subdomain, core::pod, core::pod_update),
        ("v1", "PodTemplate") => rules(subdomain, |it| core::template(it.at("template")), any_change),
        ("v1", "ReplicationController") => rules(subdomain, core::replication_controller, any_change),
        ("v1", "Service") => rules(service_name, core::service, core::service_update),
        ("v1", "ConfigMap") => rules(subdomain, core::config_map, core::data_update),
        ("v1", "Secret") => rules(subdomain, core::secret, core::secret_update),
        ("v1", "PersistentVolumeClaim") => rules(subdomain, |it| core::claim_spec(it.at("spec")), core::claim_update),
        ("v1", "ResourceQuota") => rules(subdomain, core::quota, core::quota_update),
        ("v1", "Node") => rules(subdomain, core::node, any_change),
        ("v1", "Namespace") => rules(dns_label, anything, any_change),
        ("v1", "ServiceAccount" | "Endpoints") => rules(subdomain, anything, any_change),
        ("v1", "LimitRange") => rules(subdomain, core::limit_range, any_change),
        ("apps/v1", "Deployment") => rules(subdomain, apps::deployment, apps::selector_update),
        ("apps/v1", "ReplicaSet") => rules(subdomain, apps::replica_set, apps::selector_update),
        ("apps/v1", "DaemonSet") => rules(subdomain, apps::daemon_set, apps::selector_update),
        ("apps/v1", "StatefulSet") => rules(dns_label, apps::stateful_set, apps::stateful_set_update),
        ("apps/v1", "ControllerRevision") => rules(subdomain, anything, |it, old| it.immutable(&["data"], old)),
        ("batch/v1", "Job") => rules(subdomain, batch::job, batch::job_update),
        ("batch/v1", "CronJob") => rules(subdomain, batch::cron_job, any_change),
        ("policy/v1", "PodDisruptionBudget") => rules(path_segment, others::budget, any_change),
        ("autoscaling/v2", "HorizontalPodAutoscaler") => rules(subdomain, autoscaling::autoscaler, any_change),
        ("apps.openshift.io/v1", "DeploymentConfig") => rules(subdomain, openshift::deployment_config, any_change),
        ("networking.k8s.io/v1", "Ingress") => rules(subdomain, networking::ingress, any_change),
        ("networking.k8s.io/v1", "NetworkPolicy") => rules(subdomain, networking::network_policy, any_change),
        ("rbac.authorization.k8s.io/v1", "RoleBinding" | "ClusterRoleBinding") => {
            rules(path_segment, others::role_binding, others::role_binding_update)
        }
        ("storage.k8s.io/v1", "StorageClass") => rules(subdomain, others::storage_class, others::storage_class_update),
        ("scheduling.k8s.io/v1", "PriorityClass") => {
            rules(subdomain, others::priority_class, others::priority_class_update)
        }
        _ if fields::of(api_version, kind).is_some() || api_version.contains(".openshift.io/") => {
            rules(path_segment, anything, any_change)
        }
        _ => rules(subdomain, anything, any_change),
    }
}

/// The faults of an object that is about to be created, or to take the place of `old`.
///
/// An update is not refused for a fault that the old object has too: a dump may hold what 1.34 would not take.
fn faults(json: &Value, old: Option<&Value>) -> Vec<FieldError> {
    let (api_version, kind) = (text(&json["apiVersion"]), text(&json["kind"]));
    let rules = rules(api_version, kind);
    let report = Report::default();
    let object = report.root(json);
    meta::metadata(object.at("metadata"), rules.name, matches!(api_version, "v1" | "apps/v1" | "batch/v1"));
    (rules.object)(object);
    let Some(old) = old else { return report.faults() };
    meta::metadata_update(object.at("metadata"), &old["metadata"]);
    (rules.update)(object, old);
    let mut found = report.faults();
    if !found.is_empty() {
        let excused = faults(old, None);
        found.retain(|fault| !excused.contains(fault));
    }
    found
}

#[cfg(test)]
mod tests;

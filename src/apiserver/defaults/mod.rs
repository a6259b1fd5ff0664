//! What the server fills in when a field is left out, with a module for each API group.
//!
//! Empty values have been dropped by then. A part of the wrong type is left as it is.

mod apps;
mod autoscaling;
mod batch;
mod core;
mod openshift;
mod others;
mod pod;

pub use autoscaling::cpu_metric;
pub use core::keep_allocations;
pub use pod::{pod_only, pod_spec};
use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;

/// Fills in the defaults of an object in the API version in which it is stored.
pub fn apply(json: &mut Value) {
    let fill: fn(&mut Fields) -> Option<()> = match (json["apiVersion"].as_str(), json["kind"].as_str()) {
        (Some("v1"), Some("Pod")) => |root| pod_spec(root.part("spec")?),
        (Some("v1"), Some("PodTemplate")) => pod::template,
        (Some("v1"), Some("ReplicationController")) => core::replication_controller,
        (Some("v1"), Some("Service")) => core::service,
        (Some("v1"), Some("Endpoints")) => core::endpoints,
        (Some("v1"), Some("Secret")) => core::secret,
        (Some("v1"), Some("PersistentVolumeClaim")) => core::claim,
        (Some("v1"), Some("PersistentVolume")) => core::volume,
        (Some("v1"), Some("LimitRange")) => core::limit_range,
        (Some("apps/v1"), Some("Deployment")) => apps::deployment,
        (Some("apps/v1"), Some("ReplicaSet")) => apps::replica_set,
        (Some("apps/v1"), Some("StatefulSet")) => apps::stateful_set,
        (Some("apps/v1"), Some("DaemonSet")) => apps::daemon_set,
        (Some("batch/v1"), Some("Job")) => batch::job,
        (Some("batch/v1"), Some("CronJob")) => batch::cron_job,
        (Some("autoscaling/v2"), Some("HorizontalPodAutoscaler")) => autoscaling::autoscaler,
        (Some("apps.openshift.io/v1"), Some("DeploymentConfig")) => openshift::deployment_config,
        (Some("networking.k8s.io/v1"), Some("NetworkPolicy")) => others::network_policy,
        (Some("rbac.authorization.k8s.io/v1"), Some("RoleBinding" | "ClusterRoleBinding")) => others::role_binding,
        (Some("storage.k8s.io/v1"), Some("StorageClass")) => others::storage_class,
        (Some("scheduling.k8s.io/v1"), Some("PriorityClass")) => others::priority_class,
        (Some("admissionregistration.k8s.io/v1"), Some(kind)) if kind.ends_with("WebhookConfiguration") => {
            others::webhooks
        }
        _ => return,
    };
    json.as_object_mut().and_then(fill);
}

/// The ways to reach into an object whose defaults are being filled in.
pub trait Fill {
    /// Sets a field that is absent or empty.
    fn fill(&mut self, key: &str, default: impl Into<Value>);
    /// Sets a field that is absent. An empty string is a value here.
    fn fill_absent(&mut self, key: &str, default: impl Into<Value>);
    /// A nested object, made if it is absent.
    fn part(&mut self, key: &str) -> Option<&mut Fields>;
    /// A nested object, if it is there.
    fn existing(&mut self, key: &str) -> Option<&mut Fields>;
    /// The objects in a list.
    fn items(&mut self, key: &str) -> impl Iterator<Item = &mut Fields>;
    /// A string, or else an empty one.
    fn text(&self, key: &str) -> &str;
}

impl Fill for Fields {
    fn fill(&mut self, key: &str, default: impl Into<Value>) {
        if self.get(key).is_none_or(|value| value.is_null() || value == "") {
            self.insert(key.into(), default.into());
        }
    }

    fn fill_absent(&mut self, key: &str, default: impl Into<Value>) {
        if !self.contains_key(key) {
            self.insert(key.into(), default.into());
        }
    }

    fn part(&mut self, key: &str) -> Option<&mut Fields> {
        if self.get(key).is_none_or(Value::is_null) {
            self.insert(key.into(), Fields::new().into());
        }
        self.existing(key)
    }

    fn existing(&mut self, key: &str) -> Option<&mut Fields> {
        self.get_mut(key)?.as_object_mut()
    }

    fn items(&mut self, key: &str) -> impl Iterator<Item = &mut Fields> {
        self.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
    }

    fn text(&self, key: &str) -> &str {
        self.get(key).and_then(Value::as_str).unwrap_or_default()
    }
}

/// The labels of the template in a workload's spec.
fn template_labels(spec: &Fields) -> Option<Value> {
    spec.get("template")?.pointer("/metadata/labels").cloned()
}

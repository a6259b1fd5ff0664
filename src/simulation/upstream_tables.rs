//! One sync of a controller against the numbers in Kubernetes' and OpenShift's own table tests.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    api::{DeploymentStatus, Kind, Object, Time, annotation::*},
    apiserver::{Actor, decode},
    controllers::{
        deployment::DeploymentController, deployment_config::ConfigController, replicas::ReplicasController,
    },
    math::upstream_tables::{amount, check, number},
    runtime::{Cluster, Controller, QueueOptions},
};

/// A cluster in which `controller` alone has synced once. The first object controls the others of the kind `owned`.
fn after_one_sync(controller: impl Controller, objects: impl IntoIterator<Item = Value>, owned: Kind) -> Cluster {
    let (mut cluster, mut owner) = (Cluster::new(0, Time::START), None::<Arc<Object>>);
    cluster.add(controller, QueueOptions::default());
    for json in objects {
        let mut object = decode(json).unwrap();
        object.meta.namespace = "default".into();
        object.meta.owner_references =
            owner.iter().filter(|_| object.built_in_kind() == owned).map(|it| it.as_controller()).collect();
        let restored = cluster.with_client(Actor::Start, |client| client.restore(object));
        owner.get_or_insert(restored);
    }
    cluster.fill_caches();
    assert!(cluster.work());
    cluster
}

fn workload(api_version: &str, kind: &str, name: &str, image: &str, replicas: &Value) -> Value {
    let labels = json!({"app": "web", CONFIG_NAME: "web"});
    let selector = if api_version == "apps/v1" { json!({"matchLabels": labels}) } else { labels.clone() };
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": image}]}});
    json!({
        "apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels},
        "spec": {"replicas": replicas, "selector": selector, "template": template},
    })
}

/// The sizes of a Deployment's sets, given oldest first, after one sync.
fn sizes_after(row: &Value, paused: bool, sets: &[Value]) -> Vec<i64> {
    let mut deployment = workload("apps/v1", "Deployment", "web", "new", &row["replicas"]);
    let limits = json!({"maxSurge": amount(&row["max_surge"]), "maxUnavailable": amount(&row["max_unavailable"])});
    (deployment["spec"]["strategy"], deployment["spec"]["paused"]) = (json!({"rollingUpdate": limits}), paused.into());
    // With its revisions in order, the first sync goes straight to the sizes.
    deployment["metadata"]["annotations"] = json!({REVISION: sets.len().to_string()});
    let sets = sets.iter().enumerate().map(|(index, given)| {
        let image = if given["is_new"] == true { "new" } else { "old" };
        let mut set = workload("apps/v1", "ReplicaSet", &format!("web-{index}"), image, &given["spec"]);
        set["metadata"]["annotations"] = json!({
            REVISION: (index + 1).to_string(),
            DESIRED_REPLICAS: given["desired_annotation"].to_string(), MAX_REPLICAS: given["max_annotation"].to_string(),
        });
        set["status"] = json!({"availableReplicas": given["available"]});
        set
    });
    let cluster =
        after_one_sync(DeploymentController::default(), [deployment].into_iter().chain(sets), Kind::ReplicaSet);
    cluster.store().all(Kind::ReplicaSet).filter_map(|set| set.replicas()).collect()
}

#[test]
fn a_deployment_sizes_its_new_set() {
    check("reconcile_new", |row| {
        let sets = [json!({"spec": row["old_spec"]}), json!({"spec": row["new_spec"], "is_new": true})];
        let size = sizes_after(row, false, &sets)[1];
        json!({"scaled": size != row["new_spec"], "new_spec": size})
    });
}

#[test]
fn a_paused_deployment_shares_out_its_replicas() {
    check("scale", |row| json!({"specs": sizes_after(row, true, row["sets"].as_array().unwrap())}));
}

#[test]
fn a_deployment_is_complete() {
    check("complete", |row| {
        let status = DeploymentStatus {
            replicas: number(&row["status_replicas"]),
            updated_replicas: number(&row["status_updated"]),
            available_replicas: number(&row["status_available"]),
            ..Default::default()
        };
        json!({"complete": status.is_complete(number(&row["replicas"]), 0)})
    });
}

#[test]
fn a_replica_set_starts_slowly() {
    check("slow_start", |row| {
        let set = workload("apps/v1", "ReplicaSet", "web", "web", &row["wanted"]);
        let hard = json!({"hard": {"pods": row["accepted"]}});
        let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "pods"}, "spec": hard});
        let cluster = after_one_sync(ReplicasController::new(Kind::ReplicaSet), [set, quota], Kind::Pod);
        let failed = cluster.store().all(Kind::ReplicaSet).any(|it| it.conditions().unwrap().is_true("ReplicaFailure"));
        let (created, attempts) = (cluster.store().count(Kind::Pod), cluster.server().recorded_events().len());
        json!({"created": created, "attempts": attempts, "error": failed})
    });
}

fn config_after(row: &Value) -> Cluster {
    let mut config = workload("apps.openshift.io/v1", "DeploymentConfig", "web", "web", &row["replicas"]);
    config["spec"]["triggers"] = json!([]);
    config["spec"]["strategy"] =
        json!({"rollingParams": {"maxSurge": row["max_surge"], "maxUnavailable": row["max_unavailable"]}});
    config["status"] = json!({"latestVersion": row["latest_version"]});
    let rcs = row["rcs"].as_array().unwrap().iter().map(|given| {
        let (version, replicas) = (given["version"].to_string(), given.get("spec").unwrap_or(&given["replicas"]));
        let mut rc = workload("v1", "ReplicationController", &format!("web-{version}"), "web", replicas);
        rc["metadata"]["annotations"] = json!({
            CONFIG_VERSION: version, ROLLOUT_PHASE: given["phase"], ROLLOUT_CANCELLED: given["cancelled"].to_string(),
        });
        rc["status"] =
            json!({"replicas": given["current"], "readyReplicas": given["ready"], "availableReplicas": given["available"]});
        rc
    });
    after_one_sync(ConfigController, [config].into_iter().chain(rcs), Kind::ReplicationController)
}

#[test]
fn a_deployment_config_makes_sizes_and_cancels_its_rcs() {
    check("controller_sync", |row| {
        let cluster = config_after(row);
        let rcs = cluster.store().all(Kind::ReplicationController).map(|rc| {
            let (version, phase) = (rc.rollout_version(), rc.rollout_phase().name());
            json!({"version": version, "replicas": rc.replicas(), "phase": phase, "cancelled": rc.is_cancelled()})
        });
        json!({"rcs": rcs.collect::<Value>(), "requeued": cluster.next_timer().is_some()})
    });
}

#[test]
fn a_deployment_config_sums_its_rcs() {
    check("controller_status", |row| {
        let cluster = config_after(row);
        let status = &cluster.store().everything().find_map(|it| it.deployment_config()).unwrap().status;
        json!({
            "replicas": status.replicas, "updated": status.updated_replicas, "ready": status.ready_replicas,
            "available": status.available_replicas, "unavailable": status.unavailable_replicas,
            "available_condition": status.conditions.is_true("Available"),
        })
    });
}

//! An ordinary kube-rs operator, with nothing of rollsim in it. Each Site owns a Deployment, and says how that is doing.
//!
//! It runs against whatever `KUBECONFIG` names. `operator_test.rs` tests it against a simulated cluster.

#[cfg(test)]
mod operator_test;

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    Api, Client, CustomResource, Resource, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{Controller, controller::Action, watcher},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Site", namespaced, status = "SiteStatus")]
pub struct SiteSpec {
    image: String,
    replicas: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SiteStatus {
    phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Phase {
    Progressing,
    Ready,
    Stalled,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), kube::Error> {
    run(Client::try_default().await?).await;
    Ok(())
}

async fn run(client: Client) {
    Controller::new(Api::<Site>::all(client.clone()), watcher::Config::default())
        .owns(Api::<Deployment>::all(client.clone()), watcher::Config::default())
        .run(reconcile, |_, _, _| Action::requeue(Duration::from_millis(50)), Arc::new(client))
        .for_each(async |_| {})
        .await;
}

async fn reconcile(site: Arc<Site>, client: Arc<Client>) -> Result<Action, kube::Error> {
    let (name, namespace) = (site.name_any(), site.namespace().unwrap_or_default());
    let labels = json!({"site": name});
    let wanted = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "labels": labels, "ownerReferences": [site.controller_owner_ref(&())]},
        "spec": {
            "replicas": site.spec.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": site.spec.image}]}},
        },
    });
    let deployments = Api::<Deployment>::namespaced(Client::clone(&client), &namespace);
    let deployment =
        deployments.patch(&name, &PatchParams::apply("site-operator").force(), &Patch::Apply(wanted)).await?;

    let status = SiteStatus { phase: phase_of(&deployment) };
    if site.status.as_ref() != Some(&status) {
        let sites = Api::<Site>::namespaced(Client::clone(&client), &namespace);
        sites.patch_status(&name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await?;
    }
    Ok(Action::await_change())
}

fn phase_of(deployment: &Deployment) -> Phase {
    let status = deployment.status.clone().unwrap_or_default();
    let progressing = status.conditions.into_iter().flatten().find(|it| it.type_ == "Progressing");
    match progressing.and_then(|it| it.reason).as_deref() {
        _ if status.observed_generation != deployment.metadata.generation => Phase::Progressing,
        Some("NewReplicaSetAvailable") => Phase::Ready,
        Some("ProgressDeadlineExceeded") => Phase::Stalled,
        _ => Phase::Progressing,
    }
}

//! What a real client library asks of the server. Its types refuse any reply that has the wrong shape.

use std::{pin::pin, time::Duration};

use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::{
    apps::v1::{Deployment, ReplicaSet},
    autoscaling,
    coordination::v1::Lease,
    core::v1::{ConfigMap, Event, Node, Pod},
    events,
};
use kube::{
    Api, Client, Config, Discovery, Resource, ResourceExt,
    api::{DeleteParams, DynamicObject, EvictParams, ListParams, LogParams, Patch, PatchParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
    discovery::verbs,
    runtime::{
        events::{EventType, Recorder},
        watcher,
    },
};
use rollsim::{Scenario, Server, Workload};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// A cluster in which `deployment/web` has three pods.
async fn cluster() -> (Server, Client) {
    let scenario = Scenario::builder().workload(Workload::deployment("web", "web:1").replicas(3)).build().unwrap();
    let server = Server::start(&scenario).unwrap();
    let kubeconfig = Kubeconfig::from_yaml(server.kubeconfig()).unwrap();
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    (server, Client::try_from(config).unwrap())
}

fn typed<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

fn refusal<T: std::fmt::Debug>(result: kube::Result<T>) -> (u16, String) {
    let Err(kube::Error::Api(status)) = result else { panic!("{result:?}") };
    (status.code, status.message)
}

#[tokio::test]
async fn every_resource_in_discovery_can_be_listed() {
    let (_server, client) = cluster().await;
    let plain = Discovery::new(client.clone()).run().await.unwrap();
    let aggregated = Discovery::new(client.clone()).run_aggregated().await.unwrap();
    let mut counts = [0, 0];
    for (discovery, count) in [plain, aggregated].iter().zip(&mut counts) {
        for (resource, abilities) in discovery.groups().flat_map(|group| group.recommended_resources()) {
            if abilities.supports_operation(verbs::LIST) {
                Api::<DynamicObject>::all_with(client.clone(), &resource).list(&ListParams::default()).await.unwrap();
                *count += 1;
            }
        }
    }
    assert!(counts[0] == counts[1] && counts[0] > 30, "{counts:?}");
    assert_eq!(Api::<Node>::all(client).get("node-1").await.unwrap().name_any(), "node-1");
}

#[tokio::test]
async fn a_watcher_follows_a_rollout_with_either_way_of_starting() {
    for config in [watcher::Config::default().page_size(2), watcher::Config::default().streaming_lists()] {
        let (server, client) = cluster().await;
        let mut events = pin!(watcher(Api::<Pod>::default_namespaced(client.clone()), config));
        let mut there = 0;
        while let event = events.try_next().await.unwrap().unwrap()
            && !matches!(event, watcher::Event::InitDone)
        {
            there += usize::from(matches!(event, watcher::Event::InitApply(_)));
        }
        assert_eq!(there, 3);

        Api::<Deployment>::default_namespaced(client.clone()).restart("web").await.unwrap();
        server.advance(Duration::from_secs(60)).unwrap();
        let deletions = events.filter(|event| std::future::ready(matches!(event, Ok(watcher::Event::Delete(_)))));
        assert_eq!(tokio::time::timeout(Duration::from_secs(30), deletions.take(3).count()).await, Ok(3));
        let sets = Api::<ReplicaSet>::default_namespaced(client).list_metadata(&ListParams::default()).await.unwrap();
        assert_eq!(sets.items.len(), 2);
    }
}

#[tokio::test]
async fn a_stale_lease_is_a_conflict() {
    let (_server, client) = cluster().await;
    let (leases, post) = (Api::<Lease>::default_namespaced(client), PostParams::default());
    let spec = json!({"holderIdentity": "a", "renewTime": "2025-01-01T00:00:00.123456Z"});
    let mut lease = leases.create(&post, &typed(json!({"metadata": {"name": "leader"}, "spec": spec}))).await.unwrap();
    assert_eq!(json!(lease.spec), spec);
    lease.spec = typed(json!({"holderIdentity": "b"}));
    leases.replace("leader", &post, &lease).await.unwrap();
    assert_eq!(refusal(leases.replace("leader", &post, &lease).await).0, 409);
}

#[tokio::test]
async fn events_of_clients_and_of_controllers_are_in_both_apis() {
    let (_server, client) = cluster().await;
    let deployments = Api::<Deployment>::default_namespaced(client.clone());
    let scale = Patch::Merge(json!({"spec": {"replicas": 4}}));
    assert_eq!(
        deployments.patch_scale("web", &PatchParams::default(), &scale).await.unwrap().spec.unwrap().replicas,
        Some(4)
    );
    let event = kube::runtime::events::Event {
        type_: EventType::Normal,
        reason: "Seen".into(),
        note: Some("all is well".into()),
        action: "Look".into(),
        secondary: None,
    };
    let (recorder, web) = (Recorder::new(client.clone(), "test".into()), deployments.get("web").await.unwrap());
    // The second is a patch of the first.
    recorder.publish(&event, &web.object_ref(&())).await.unwrap();
    recorder.publish(&event, &web.object_ref(&())).await.unwrap();

    let about = |field: &str| ListParams::default().fields(&format!("{field}.kind=Deployment,{field}.name=web"));
    let old = Api::<Event>::all(client.clone()).list(&about("involvedObject")).await.unwrap();
    let new = Api::<events::v1::Event>::all(client).list(&about("regarding")).await.unwrap();
    let messages: Vec<_> = old.iter().filter_map(|it| it.message.as_deref()).collect();
    assert_eq!(messages, new.iter().filter_map(|it| it.note.as_deref()).collect::<Vec<_>>());
    assert!(messages.len() == 2 && messages.contains(&"all is well"), "{messages:?}");
    assert!(messages.iter().any(|it| it.ends_with("from 3 to 4")), "{messages:?}");
    assert_eq!(new.iter().find_map(|it| it.series.as_ref()).map(|it| it.count), Some(2));
}

#[tokio::test]
async fn an_autoscaler_reads_the_same_in_both_versions() {
    let (_server, client) = cluster().await;
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec =
        json!({"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 5, "targetCPUUtilizationPercentage": 60});
    let old = Api::<autoscaling::v1::HorizontalPodAutoscaler>::default_namespaced(client.clone());
    let made = old.create(&PostParams::default(), &typed(json!({"metadata": {"name": "web"}, "spec": spec}))).await;
    assert_eq!(json!(made.unwrap().spec), spec);
    let patch = Patch::Merge(json!({"spec": {"targetCPUUtilizationPercentage": 70}}));
    old.patch("web", &PatchParams::default(), &patch).await.unwrap();
    let new = Api::<autoscaling::v2::HorizontalPodAutoscaler>::default_namespaced(client).get("web").await.unwrap();
    assert_eq!(json!(new.spec)["metrics"][0]["resource"]["target"]["averageUtilization"], 70);
}

#[tokio::test]
async fn a_pod_can_be_evicted_and_has_no_logs() {
    let (server, client) = cluster().await;
    let pods = Api::<Pod>::default_namespaced(client);
    let name = pods.list(&ListParams::default().fields("spec.nodeName=node-1")).await.unwrap().items[0].name_any();
    assert!(refusal(pods.logs(&name, &LogParams::default()).await).1.contains("has no logs"));
    assert!(pods.evict(&name, &EvictParams::default()).await.unwrap().is_success());
    assert!(pods.get(&name).await.unwrap().meta().deletion_timestamp.is_some());
    server.advance(Duration::from_secs(2)).unwrap();
    assert_eq!(pods.get_opt(&name).await.unwrap(), None);
}

#[tokio::test]
async fn two_appliers_conflict_and_a_collection_is_deleted() {
    let (_server, client) = cluster().await;
    let maps = Api::<ConfigMap>::default_namespaced(client);
    let map = |value| {
        Patch::Apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": value}}))
    };
    maps.patch("a", &PatchParams::apply("first"), &map("1")).await.unwrap();
    let (code, message) = refusal(maps.patch("a", &PatchParams::apply("second"), &map("2")).await);
    assert!(code == 409 && message.contains("\"first\""), "{message}");
    let deleted = maps.delete_collection(&DeleteParams::default(), &ListParams::default()).await.unwrap();
    assert_eq!(deleted.left().unwrap().items.len(), 1);
    assert_eq!(maps.get_opt("a").await.unwrap(), None);
}

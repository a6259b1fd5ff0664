//! The history is bounded, and watches and lists say so when they have fallen out of it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{Client, DEPLOYMENTS, MAPS, deployment, serve};

/// Changes `configmap/big` again and again, each time by about a megabyte of history.
fn churn(client: &Client, times: usize) {
    for time in 0..times {
        client.send("PATCH", &format!("{MAPS}/big"), json!({"metadata": {"labels": {"time": time.to_string()}}}));
    }
}

fn create_big(client: &Client) -> String {
    let big = client.send("POST", MAPS, json!({"metadata": {"name": "big"}, "data": {"k": "x".repeat(1_000_000)}}));
    big["metadata"]["resourceVersion"].as_str().unwrap().into()
}

#[test]
fn a_version_that_has_been_dropped_is_gone_but_a_quiet_resource_keeps_its_own() {
    let (_server, client) = serve("");
    client.send("POST", MAPS, json!({"metadata": {"name": "a"}}));
    let version = create_big(&client);
    let next = client.get(&format!("{MAPS}?limit=1"))["metadata"]["continue"].take();
    churn(&client, 20);

    let events: Vec<Value> = client.watch(MAPS, &format!("resourceVersion={version}")).collect();
    let [only] = &events[..] else { panic!("{} events", events.len()) };
    assert_eq!(
        json!([only["type"], only["object"]["code"], only["object"]["reason"]]),
        json!(["ERROR", 410, "Expired"])
    );
    assert_eq!(client.open("GET", &format!("{MAPS}?continue={}", next.as_str().unwrap()), "", b"").code, 410);

    client.send("POST", DEPLOYMENTS, deployment("web", 0));
    assert_eq!(client.watch(DEPLOYMENTS, &format!("resourceVersion={version}")).next().unwrap()["type"], "ADDED");
}

#[test]
fn a_watcher_that_stops_reading_holds_no_one_up_and_is_dropped() {
    let (_server, client) = serve("");
    let query = format!("resourceVersion={}", create_big(&client));
    let (stalled, reader) = (client.watch(MAPS, &query), client.watch(MAPS, &query));
    let reader = std::thread::spawn(|| reader.take(30).filter(|event| event["type"] == "MODIFIED").count());
    churn(&client, 30);
    assert_eq!(reader.join().unwrap(), 30);
    std::thread::sleep(Duration::from_secs(11));
    assert!(stalled.count() < 30);
}

#[test]
fn a_watcher_misses_nothing_of_a_burst_that_is_larger_than_the_history() {
    let (server, client) = serve("");
    let events = client.watch("/api/v1/pods", "fieldSelector=status.phase%3DRunning,metadata.namespace%3Ddefault");
    client.send("POST", DEPLOYMENTS, deployment("web", 2000));
    server.advance(Duration::from_secs(5)).unwrap();
    assert_eq!(
        events.filter(|event| event["type"] != "MODIFIED").take(2000).filter(|it| it["type"] == "ADDED").count(),
        2000
    );
}

#[test]
fn a_bookmark_carries_the_version_of_writes_that_the_watch_did_not_want() {
    let (_server, client) = serve("");
    let events = client.watch(MAPS, "labelSelector=none&allowWatchBookmarks=true&timeoutSeconds=4");
    let made = client.send("POST", MAPS, json!({"metadata": {"name": "a"}}));
    let metadata = json!({"resourceVersion": made["metadata"]["resourceVersion"]});
    let bookmark =
        json!({"type": "BOOKMARK", "object": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}});
    assert_eq!(events.collect::<Vec<_>>(), [bookmark]);
}

#[test]
fn events_expire_after_an_hour() {
    let (server, client) = serve("");
    client.send("POST", DEPLOYMENTS, deployment("web", 1));
    let after = |minutes: u64| {
        server.advance(Duration::from_secs(60 * minutes)).unwrap();
        client.get("/api/v1/events?fieldSelector=reason%3DScalingReplicaSet")["items"].as_array().unwrap().len()
    };
    assert_eq!([after(59), after(2)], [1, 0]);
}

#[test]
fn why_says_when_older_writes_have_been_dropped() {
    let steps = "[[deployment]]\nname = 'web'\nimage = 'web:1'\nreplicas = 10\n\
        [[step]]\nrun = 'kubectl rollout restart deployment/web'\nevery = '1m'\ncount = 500";
    let (server, client) = serve(steps);
    server.advance(Duration::from_secs(600)).unwrap();
    client.send("POST", MAPS, json!({"metadata": {"name": "a"}}));
    assert!(!server.why("pod/web@newest").unwrap().contains("keeps only"));
    server.advance(Duration::from_secs(500 * 60)).unwrap();
    let why = server.why("pod/web@newest").unwrap();
    assert!(why.contains("`kubectl rollout restart deployment/web` changed") && why.contains("keeps only"), "{why}");
}

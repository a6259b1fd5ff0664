//! No request gets in without the token, and none stops the server.

use std::io::{Read, Write};

use serde_json::json;

use crate::{DEPLOYMENTS, MAPS, deployment, serve};

const PROTOBUF: &str = "Content-Type: application/vnd.kubernetes.protobuf";

#[test]
fn only_health_and_version_need_no_token() {
    let (_server, client) = serve("");
    let code = |path, header| client.open("GET", path, header, b"").code;
    for path in ["/healthz", "/livez", "/readyz", "/version"] {
        assert_eq!(code(path, "Authorization:"), 200, "{path}");
    }
    let (_other_server, other) = serve("");
    let [of_another, cut_short] = [&other.token, &client.token[1..]].map(|it| format!("Authorization: Bearer {it}"));
    for path in
        ["/", "/api", "/apis", "/openapi/v3", "/rollsim/clock", "/rollsim/why/node/node-1", "/healthz/../api", MAPS]
    {
        for header in ["Authorization:", "Authorization: Bearer", &of_another, &cut_short] {
            assert_eq!(code(path, header), 401, "{path} with {header}");
        }
    }
}

#[test]
fn a_body_over_the_limit_is_refused_with_the_limit() {
    let (_server, client) = serve("");
    let reply = client.open("POST", MAPS, "", &vec![b' '; (3 << 20) + 1]);
    assert_eq!((reply.code, &reply.json()["message"]), (413, &json!("Request entity too large: limit is 3145728")));
}

#[test]
fn what_is_not_https_is_turned_away() {
    let (_server, client) = serve("");
    let mut plain = std::net::TcpStream::connect(&client.address).unwrap();
    plain.write_all(b"GET /version HTTP/1.1\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    let _ = plain.read_to_end(&mut answer);
    assert!(!String::from_utf8_lossy(&answer).contains("major"));

    let _silent = std::net::TcpStream::connect(&client.address).unwrap();
    let mut half = client.connect();
    half.get_mut().write_all(b"POST /api HTTP/1.1\r\nContent-Length: 9\r\n\r\n{").unwrap();
    assert_eq!(client.get("/version")["major"], "1");
}

#[test]
fn every_odd_body_gets_a_status_that_blames_the_request() {
    let (_server, client) = serve("");
    client.send("POST", DEPLOYMENTS, deployment("web", 1));
    let deep = "[".repeat(10_000);
    let bodies = [
        "3",
        "\"a\"",
        "[3]",
        "true",
        "{",
        &deep,
        "a: &a [*a]",
        r#"{"kind":3}"#,
        r#"{"metadata":[]}"#,
        r#"{"metadata":{"name":{}}}"#,
        r#"{"metadata":{"name":"web","generation":1e99},"spec":{"replicas":1e99}}"#,
    ];
    let [web, scale, status] = ["web", "web/scale", "web/status"].map(|part| format!("{DEPLOYMENTS}/{part}"));
    let events = "/apis/events.k8s.io/v1/namespaces/default/events";
    let mut requests = vec![("POST", DEPLOYMENTS, ""), ("POST", events, ""), ("POST", "/rollsim/clock", "")];
    let types = ["merge-patch+json", "strategic-merge-patch+json", "json-patch+json", "apply-patch+yaml"];
    let types = types.map(|it| format!("Content-Type: application/{it}"));
    for path in [&web, &scale, &status] {
        requests.extend(["", "Content-Type: application/yaml", PROTOBUF].map(|header| ("PUT", path.as_str(), header)));
        requests.extend(types.iter().map(|header| ("PATCH", path.as_str(), header.as_str())));
    }
    for (method, path, header) in requests {
        for body in bodies {
            let query = if path.contains("clock") { "" } else { "?fieldManager=test" };
            let reply = client.open(method, &format!("{path}{query}"), header, body.as_bytes());
            let (code, json) = (reply.code, reply.json());
            // A patch for a subresource may touch nothing that the subresource has.
            let is_ignored = code == 200 && method == "PATCH" && path != web;
            assert!(
                is_ignored || (400..500).contains(&code) && json["kind"] == "Status",
                "{method} {path} {header} {body:.60}: {json}"
            );
        }
    }
}

/// What kubectl 1.34 sent for `kubectl create deployment web --image=web:1 --port=80 --replicas=0 -- run`.
const FROM_KUBECTL: &[u8] = include_bytes!("deployment.protobuf");

#[test]
fn a_protobuf_body_is_read_and_a_damaged_one_is_refused() {
    let (_server, client) = serve("");
    let dry_run = format!("{DEPLOYMENTS}?dryRun=All");
    let spec = client.open("POST", &dry_run, PROTOBUF, FROM_KUBECTL).json()["spec"].take();
    let container = &spec["template"]["spec"]["containers"][0];
    assert_eq!(
        json!([spec["replicas"], container["command"], container["ports"][0]["containerPort"]]),
        json!([0, ["run"], 80])
    );
    for place in (0..FROM_KUBECTL.len()).step_by(3) {
        let mut changed = FROM_KUBECTL.to_vec();
        changed[place] ^= 0x8b;
        for body in [&changed, &FROM_KUBECTL[..place]] {
            assert!(client.open("POST", &dry_run, PROTOBUF, body).code < 500, "at {place}");
        }
    }
}

#[test]
fn more_pods_than_can_be_simulated_are_refused_and_the_cluster_goes_on() {
    let (_server, client) = serve("");
    let refused = client.open("POST", DEPLOYMENTS, "", deployment("web", 2_000_000_000).to_string().as_bytes());
    assert_eq!(refused.code, 403);
    assert!(refused.text().contains("the limit is 500000"));
    client.send("POST", DEPLOYMENTS, deployment("web", 2));
    let header = "Content-Type: application/merge-patch+json";
    assert_eq!(
        client.open("PATCH", &format!("{DEPLOYMENTS}/web/scale"), header, br#"{"spec":{"replicas":600000}}"#).code,
        403
    );
    assert_eq!(client.get("/api/v1/pods")["items"].as_array().unwrap().len(), 2);
}

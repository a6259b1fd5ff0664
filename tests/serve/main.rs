//! `rollsim serve`, as a plain HTTPS client meets it. `examples/kube-rs/` has the tests with a real client library, and
//! `real-clients` beside this file those with the real kubectl and Helm.

mod client;
mod command;
mod exchanges;
mod history;
mod operator;
mod safety;

use client::Client;
use rollsim::{Scenario, Server};
use serde_json::{Value, json};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

fn serve(scenario: &str) -> (Server, Client) {
    let server = Server::start(&Scenario::from_toml(scenario).unwrap()).unwrap();
    let client = Client::new(server.kubeconfig());
    (server, client)
}

fn deployment(name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
    json!({"metadata": {"name": name}, "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}})
}

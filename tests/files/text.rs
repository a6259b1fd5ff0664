//! A line break in a user's text never makes a line of its own.

use serde_json::json;

use crate::folder::Folder;

#[test]
fn a_newline_cannot_forge_a_line() {
    let forged = "x\n::warning::made up\r::warning::made up\n";
    let waiting = json!({"name": "c", "ready": false, "state": {"waiting": {"reason": forged, "message": forged}}});
    let pod = |name: &str| {
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "uid": "a", "creationTimestamp": "2025-01-01T00:00:00Z"},
            "spec": {"nodeName": "n", "containers": [{"name": "c", "image": forged}]},
            "status": {"phase": "Pending", "containerStatuses": [waiting]},
        })
    };
    let objects = [
        json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": forged}}),
        json!({"apiVersion": "example.com/v1", "kind": forged, "metadata": {"name": "a"}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": forged, "namespace": forged}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": {forged: 1}}),
        pod("a"),
        pod(forged),
    ];
    let start = "start = { files = ['in.json'] }\nstep = [{ run = 'kubectl get pods -o wide' }]";
    let folder = Folder::with("forged", &[("start.toml", start)]);
    let commands =
        ["plan in.json", "plan in.json -o markdown", "diagnose in.json", "simulate start.toml", "why start.toml pod/x"];
    let mut spelt_out = 0;
    for object in objects {
        folder.write("in.json", &object.to_string());
        for command in commands {
            let run = folder.run(&format!("rollsim {command}"));
            let printed = run.stdout + &run.stderr;
            assert!(
                !printed.split(['\n', '\r']).any(|line| line.trim_start().starts_with("::")),
                "{command}: {printed}"
            );
            spelt_out += usize::from(printed.contains("x\\n::warning::"));
        }
    }
    assert!(spelt_out > 10);
}

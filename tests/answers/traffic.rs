//! Failed requests, wherever they are shown.

use serde_json::{Value, json};

use crate::{
    answer::{Answer, ask, list, says, web},
    program::rollsim,
};

fn service(selector: &str, target: Value) -> Value {
    let spec = json!({"selector": {"app": selector}, "ports": [{"port": 80, "targetPort": target}]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec})
}

/// One replica that surges to a new image at 5s. `more` is more of the scenario, after an open `[[traffic]]`.
fn scenario(container: Value, more: &str) -> String {
    let limits = json!({"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}});
    let objects = list(&[web("Deployment", limits, json!({}), container), service("web", json!(8080))]);
    format!(
        "[start]\nfiles = ['web.json']\n[[step]]\nat = '5s'\nrun = 'kubectl set image deployment/web web=web:2'\n\
         [[traffic]]\nservice = 'web'\n{more}\n[files]\n'web.json' = '''{objects}'''"
    )
}

fn roll(container: Value, more: &str) -> Answer {
    ask("simulate -", &scenario(container, more))
}

fn sleeping(seconds: u32) -> Value {
    json!({"lifecycle": {"preStop": {"sleep": {"seconds": seconds}}}})
}

fn losses(answer: &Answer) -> Vec<(&str, u64)> {
    let causes = answer.json["services"][0]["causes"].as_object().unwrap();
    causes.iter().map(|(cause, count)| (cause.as_str(), count.as_u64().unwrap())).filter(|it| it.1 > 0).collect()
}

const SLOW: &str = "[[image]]\nname = 'web:2'\nlistens_in = '10s'";

#[test]
fn a_stopped_pod_is_routed_to_for_the_lag_unless_it_sleeps_first() {
    let plain = roll(json!({}), "");
    assert_eq!(losses(&plain), [("stopped", 200)]);
    assert_eq!(plain.tried("lost-requests", "preStop")["works"], true);
    assert_eq!(losses(&roll(sleeping(5), "")), []);
}

#[test]
fn a_slow_pod_is_routed_to_too_soon_unless_it_has_a_probe() {
    let unprobed = roll(sleeping(5), SLOW);
    assert_eq!(losses(&unprobed), [("not-listening", 800)]);
    assert_eq!(unprobed.tried("lost-requests", "readiness probe")["works"], true);
    let mut probed = sleeping(5);
    probed["readinessProbe"] = json!({"tcpSocket": {"port": 8080}});
    assert_eq!(losses(&roll(probed, SLOW)), []);
}

#[test]
fn a_long_request_is_cut_when_its_pod_exits() {
    // The pod is routed to until 2s after its deletion and exits after 6s, so the last second's requests are cut.
    assert_eq!(losses(&roll(sleeping(5), "takes = '5s'")), [("cut", 100)]);
}

#[test]
fn a_readiness_gate_makes_the_rollout_wait_for_a_load_balancer() {
    let ungated = roll(sleeping(5), "register_in = '15s'");
    assert_eq!(losses(&ungated), [("no-endpoint", 1300)]);
    assert_eq!(ungated.tried("lost-requests", "readiness gate")["works"], true);
}

#[test]
fn a_service_that_reaches_no_pod_is_reported() {
    // Pods outside the input could match a selector, so that is only a warning.
    for (service, cause, severity) in
        [(service("wbe", json!(80)), "app=wbe", "warning"), (service("web", json!("http")), "http", "error")]
    {
        let answer = ask("plan -", &list(&[web("Deployment", json!({}), json!({}), json!({})), service]));
        let finding = answer.finding("lost-requests");
        assert!(finding["severity"] == severity && says(finding, cause), "{finding:#}");
    }
}

#[test]
fn check_versus_and_the_plot_show_the_losses() {
    let input = scenario(json!({}), "");
    let checked = ask("check - --seeds 3 --faults none", &input);
    assert_eq!(checked.json["services"][0]["failedRequests"]["most"], 200);
    assert!(rollsim("simulate - --versus traffic.web.lag=4s", &input).ok().contains("failed requests"));
    rollsim("simulate - --plot losses.svg", &input).ok();
    let plot = std::fs::read_to_string(concat!(env!("CARGO_TARGET_TMPDIR"), "/losses.svg")).unwrap();
    assert!(plot.contains("200 stopped"));
}

#[test]
fn curl_says_who_answers_or_why_nobody_does() {
    let said = rollsim("shell single-replica", "curl wordpress\nwait 31s\ncurl wordpress\nwait 5s\ncurl wordpress\nwait 1m\ncurl http://wordpress.default:80/\n").ok();
    let answers: Vec<&str> = said.lines().filter(|it| it.starts_with("answered") || it.starts_with("failed")).collect();
    let wanted = ["(wordpress:1)", "failed (stopped)", "failed (no-endpoint)", "(wordpress:2)"];
    assert!(answers.len() == 4 && answers.iter().zip(wanted).all(|(line, part)| line.contains(part)), "{said}");
    assert!(rollsim("shell single-replica", "curl wordpres\n").stderr.contains("did you mean `wordpress`"));
}

#[test]
fn one_fix_serves_workloads_that_need_different_grace_periods() {
    let hasty = web("Deployment", json!({}), json!({"terminationGracePeriodSeconds": 1}), json!({}));
    let first = list(&[web("Deployment", json!({}), json!({}), json!({})), service("web", json!(80))]);
    let second = list(&[hasty, service("web", json!(80))]).replace("web", "api");
    assert_eq!(ask("plan -", &format!("{first}\n---\n{second}")).tried("lost-requests", "preStop")["works"], true);
}

#[test]
fn traffic_for_a_misspelt_service_is_named() {
    assert!(says(&ask("simulate lost-requests --set traffic.wbe.rate=1", "").json["assumptions"], "service/wbe"));
}

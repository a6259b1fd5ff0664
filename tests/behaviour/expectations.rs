//! Expectations on whole types, on any field and on custom kinds.

use rollsim::{Check, Scenario};

const CLUSTER: &str = r#"
[[deployment]]
name = "web"
image = "web:1"
replicas = 2
cpu = "500m"

[[deployment]]
name = "db"
image = "db:1"

[files]
"blog.yaml" = """
apiVersion: example.com/v1
kind: Site
metadata: {name: blog}
spec: {size: 3}
"""

[start]
files = ["blog.yaml"]
"#;

fn scenario(when: &str, object: &str, test: &str) -> Result<Scenario, rollsim::Error> {
    Scenario::from_toml(&format!("{CLUSTER}[[expect]]\nwhen = '{when}'\nobject = '{object}'\n{test}"))
}

#[test]
fn each_holds_or_says_what_was_seen() {
    let cases = [
        ("deployments", "that = 'count == 2'", ""),
        ("deployments", "that = 'count <= 1'", "the count was 2: deployment/"),
        ("pods", "selector = 'app=web'\nthat = 'count == 2'", ""),
        ("pods", "namespace = 'other'\nthat = 'count > 0'", "there was none"),
        ("pods", "that = 'status.phase == Running'", ""),
        ("pods", "selector = 'app=none'\nthat = 'status.phase == Running'", "there is no such object"),
        ("pods", "selector = 'app=none'\nthat = 'gone'", ""),
        ("pods", r#"that = 'status.conditions[?(@.type=="Ready")].status == True'"#, ""),
        ("deployments", "that = 'available >= 2'", "for deployment/db available was 1"),
        ("deployment/web", "that = 'spec.template.spec.containers[0].image != web:1'", "image was web:1"),
        ("deployment/web", "that = 'spec.template.spec.containers[0].resources.requests.cpu == 0.5'", ""),
        ("deployment/web", "that = 'status.unavailableReplicas == 0'", ""),
        ("deployment/web", "that = 'spec.nothing == x'", "it has no such field"),
        ("site/blog", "that = 'spec.size > 2'", ""),
        ("sites.example.com", "that = 'spec.size > 10'", "for site/blog spec.size was 3"),
        ("widgets", "that = 'count <= 1'", "the cluster has no such kind"),
    ];
    for (object, test, seen) in cases {
        for when in ["end", "eventually", "always"] {
            let run = scenario(when, object, test).unwrap().run().unwrap();
            let failures: String = run.failures().iter().map(ToString::to_string).collect();
            let is_early = when == "always" && seen.contains("available");
            assert!(
                failures.is_empty() == seen.is_empty() && (failures.contains(seen) || is_early),
                "{object} {test}: {failures}"
            );
        }
    }
}

#[test]
fn what_cannot_be_meant_is_refused() {
    let cases = [
        ("deploymnts", "that = 'count == 1'", "did you mean deployments"),
        ("deployment/web", "that = 'count == 1'", "is a type"),
        ("deployment/web", "selector = 'a=b'\nthat = 'exists'", "is a type"),
        ("pods", "selector = '=='\nthat = 'exists'", "unable to parse"),
        ("pods", "that = 'status.phase > Running'", "is not a number"),
        ("sites", "that = 'available > 0'", "only a workload"),
    ];
    for (object, test, message) in cases {
        let error = scenario("end", object, test).err().map(|it| it.to_string()).unwrap_or_default();
        assert!(error.contains(message), "{object} {test}: {error}");
    }
}

#[test]
fn check_tests_what_holds_eventually_and_not_what_holds_at_the_end() {
    let fails = |when| {
        let scenario = scenario(when, "deployments", "that = 'count == 3'").unwrap();
        Check::new(&scenario).seeds(2).counterexample().unwrap().map(|found| found.scenario().to_toml())
    };
    assert_eq!(fails("end"), None);
    assert!(fails("eventually").unwrap().contains("when = \"eventually\""));
}

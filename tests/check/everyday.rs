//! The calls that most operators make: apply, patch, selectors, finalizers, Events and Secrets.

use rollsim::{ApiError, Check, Context, Controller, FaultKind, Id, Object, Scenario};
use serde_json::{Value, json};

use crate::seconds;

const FINALIZER: &str = "example.com/farewell";

/// Gives each Site a password and a Deployment, and leaves a ConfigMap behind when the Site goes.
#[derive(Clone)]
struct Sites;

impl Controller for Sites {
    fn name(&self) -> &'static str {
        "sites"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Site", "Deployment", "Secret"]
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(site) = cx.cache().get(key) else { return Ok(()) };
        let owned = json!({"name": site.name(), "labels": {"site": site.name()}, "ownerReferences": [site.controller_reference()]});
        if site.is_deleting() {
            let farewell = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "farewell"}});
            cx.apply(farewell, "the Site is going")?;
            return cx.remove_finalizer(site, FINALIZER, "it has said farewell").map(drop);
        }
        if !site.has_finalizer(FINALIZER) {
            return cx.add_finalizer(site, FINALIZER, "it must say farewell").map(drop);
        }
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": owned, "stringData": {"password": "hunter2"}});
        let password = cx.apply(secret, "it needs a password")?.secret_value("password").unwrap();
        let containers = json!([{"name": "web", "image": format!("web:{}", password.len())}]);
        let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": containers}});
        let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": template});
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": owned, "spec": spec});
        match cx.apply(&deployment, "it needs pods") {
            Err(error) if error.is_conflict() => {
                cx.record_warning(key, "Overruled", &error);
                cx.force_apply(&deployment, "the Site decides")?
            }
            other => other?,
        };
        let found = cx.cache().select("Deployment", site.namespace(), "site in (blog),!canary")?.count();
        cx.patch_status(key, json!({"deployments": found}), "it has counted").map(drop)
    }
}

fn scenario() -> Scenario {
    let builder = Scenario::builder().resource("example.com/v1", "Site", "blog", json!({}));
    let builder = builder.step(seconds(5), "kubectl scale deployment/blog --replicas=3");
    let builder = builder.step(seconds(10), "kubectl get events --field-selector reason=Overruled");
    builder.step(seconds(20), "kubectl delete site blog").build().unwrap().with_controller(Sites)
}

#[test]
fn an_operator_applies_takes_back_a_field_and_cleans_up() {
    let mut simulation = scenario().start().unwrap();
    simulation.run_until(seconds(15));
    let find = |kind| simulation.objects().find(kind, "default", "blog").unwrap();
    assert_eq!((find("Deployment").replicas(), find("Deployment").image()), (Some(1), Some("web:7")));
    assert_eq!(find("Site").status::<Value>().unwrap(), json!({"deployments": 1}));
    assert!(simulation.timeline().contains(r#"conflict with "kubectl" with subresource "scale""#));
    assert!(simulation.objects().select("Pod", "", "app in web").is_err());
    simulation.run_until(seconds(60));
    let left: Vec<_> =
        ["Site", "Secret", "ConfigMap"].iter().flat_map(|it| simulation.objects().list(it)).map(Object::name).collect();
    assert_eq!(left, ["farewell"]);
}

#[test]
fn it_does_so_under_failed_writes_and_stale_caches() {
    let scenario = scenario();
    let check = Check::new(&scenario).seeds(20).faults([FaultKind::WriteFailure, FaultKind::StaleCache]);
    assert!(check.counterexample().unwrap().is_none());
}

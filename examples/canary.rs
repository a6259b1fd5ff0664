//! A controller with a resource of its own, tested to be safe under every kind of fault.
//!
//! A `Canary` runs a new image in one pod, and gives it to the Deployment of the same name once that pod is available.
//!
//! `cargo run --example canary`

use std::time::Duration;

use rollsim::{ApiError, Check, Context, Controller, Error, Id, Object, Scenario, Simulation, Workload};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Serialize, Deserialize)]
struct Spec {
    image: String,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Status {
    promoted: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentStatus {
    observed_generation: i64,
    replicas: i64,
    updated_replicas: i64,
    available_replicas: i64,
}

#[derive(Clone)]
struct CanaryController;

impl Controller for CanaryController {
    fn name(&self) -> &'static str {
        "canary-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Canary", "Deployment"]
    }

    fn observe(&mut self, _: &rollsim::Change, queue: &mut rollsim::Queue) {
        // It does not own the stable Deployment, so the default would miss changes to that.
        queue.cache().list("Canary").for_each(|canary| queue.wake(canary.id()));
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(canary) = cx.cache().get(key) else { return Ok(()) };
        let Some(stable) = cx.cache().find("Deployment", canary.namespace(), canary.name()) else { return Ok(()) };
        let Spec { image } = canary.spec()?;
        let is_promoted = stable.image() == Some(&image);
        let set_image =
            json!({"spec": {"template": {"spec": {"containers": [{"name": canary.name(), "image": image}]}}}});

        match cx.cache().controlled_by(key, "Deployment").next() {
            Some(trial) if is_promoted => cx.delete(trial.id(), "the trial is over")?,
            None if is_promoted => {}
            None => drop(cx.create(trial_of(canary, &image), format!("{image} is to be tried"))?),
            Some(trial) if trial.image() != Some(&image) => {
                drop(cx.update(trial, set_image, format!("{image} is to be tried"))?)
            }
            Some(trial) if has_passed(trial)? => {
                drop(cx.update(stable, set_image, format!("{image} has passed its trial"))?)
            }
            Some(_) => {}
        }

        let status = Status { promoted: stable.image().map(String::from) };
        if canary.status::<Status>()? != status {
            cx.update_status(canary, status, "the stable image has changed")?;
        }
        Ok(())
    }
}

fn trial_of(canary: &Object, image: &str) -> serde_json::Value {
    let name = format!("{}-trial", canary.name());
    let pod = json!({"containers": [{"name": canary.name(), "image": image}]});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "ownerReferences": [canary.controller_reference()]},
        "spec": {
            "minReadySeconds": 5,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        },
    })
}

/// Take out either comparison, and the check shows how an earlier image's pod vouches for a bad one.
fn has_passed(trial: &Object) -> Result<bool, ApiError> {
    let status: DeploymentStatus = trial.status()?;
    Ok(status.observed_generation == trial.generation()
        && [status.replicas, status.updated_replicas, status.available_replicas] == [1; 3])
}

fn image<'a>(run: &'a Simulation, deployment: &str) -> Option<&'a str> {
    run.objects().find("Deployment", "default", deployment)?.image()
}

fn main() -> Result<(), Error> {
    let ask_for = |image| format!("kubectl patch canary web --type merge -p '{}'", json!({"spec": {"image": image}}));
    let scenario = Scenario::builder()
        .workload(Workload::deployment("web", "web:1").replicas(3))
        .resource("example.com/v1", "Canary", "web", Spec { image: "web:1".into() })
        .ready_in("web:bad", None)
        .step(Duration::from_secs(1), ask_for("web:2"))
        .step(Duration::from_secs(8), ask_for("web:bad"))
        .step(Duration::from_secs(40), ask_for("web:3"))
        .build()?
        .with_controller(CanaryController)
        .always("a bad image is never promoted", |run| image(run, "web") != Some("web:bad"))
        .eventually("the last image is promoted", |run| image(run, "web") == Some("web:3"))
        .eventually("no trial is left", |run| image(run, "web-trial").is_none())
        .sometimes("a bad image is tried", |run| image(run, "web-trial") == Some("web:bad"));

    let report = Check::new(&scenario).seeds(300).all_faults().run()?;
    println!("{report}");
    assert!(report.counterexample().is_none());
    Ok(())
}

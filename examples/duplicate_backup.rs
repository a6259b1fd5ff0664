//! A controller with a common bug, caught and shrunk, and then mended.
//!
//! It starts a Job for each `Backup`, unless its cache shows one. But a cache can be behind, and a reply can be lost.
//!
//! `cargo run --example duplicate_backup`

use std::time::Duration;

use rollsim::{ApiError, Check, Context, Controller, Error, Id, Scenario};
use serde_json::json;

#[derive(Clone)]
struct BackupController {
    /// With `generateName`, the server cannot tell that a second Job is the same one. With `name`, it refuses it.
    naming: &'static str,
}

impl Controller for BackupController {
    fn name(&self) -> &'static str {
        "backup-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Backup", "Job"]
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(backup) = cx.cache().get(key) else { return Ok(()) };
        if cx.cache().controlled_by(key, "Job").next().is_some() {
            return Ok(());
        }
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "dump", "image": "dump:1"}]});
        let job = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {self.naming: backup.name(), "ownerReferences": [backup.controller_reference()]},
            "spec": {"template": {"spec": pod}},
        });
        cx.create(job, format!("backup/{} has no Job", backup.name())).map(drop)
    }
}

fn main() -> Result<(), Error> {
    let scenario = Scenario::builder()
        .resource_at(Duration::from_secs(1), "example.com/v1", "Backup", "nightly", json!({}))
        .build()?
        .always_ok("one Job at most", |run| match run.objects().list("Job").nth(1) {
            Some(second) => Err(format!("job/{} is a second one", second.name())),
            None => Ok(()),
        })
        .eventually("a Job has started", |run| run.objects().list("Job").count() > 0);
    let check =
        |naming| Check::new(&scenario.clone().with_controller(BackupController { naming })).seeds(200).all_faults();

    let found = check("generateName").counterexample()?.expect("the bug is caught");
    println!("{found}");

    check("name").assert();
    println!("With a fixed name for the Job, every run passes.");
    Ok(())
}

//! The public items that no example and no other test uses.

use rollsim::{ApiError, Check, Context, Controller, Id, Scenario, Workload};
use serde_json::{Value, json};

use crate::seconds;

fn web() -> Scenario {
    let builder = Scenario::builder().workload(Workload::deployment("web", "web:1"));
    builder.step(seconds(5), "kubectl set image deployment/web web=web:2").build().unwrap()
}

#[derive(Clone)]
struct Own(&'static [&'static str], fn(Id, &mut Context) -> Result<(), ApiError>);

impl Controller for Own {
    fn name(&self) -> &'static str {
        "own"
    }

    fn watches(&self) -> &'static [&'static str] {
        self.0
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        self.1(key, cx)
    }
}

#[test]
fn a_run_can_be_driven_and_asked() {
    let scenario = web().to_builder().step(seconds(20), "kubectl delete pod web@newest").build().unwrap();
    let mut run = scenario.start().unwrap();
    assert!(run.run_until(seconds(21)));
    assert_eq!((run.elapsed(), run.downtime("deployment/web")), (seconds(21), Some(seconds(1))));
    while run.step() {}
    assert_eq!(run.downtime("deployment/web"), Some(seconds(2)));
    assert!(run.within_limits().is_ok() && run.timeline().contains("$ kubectl delete pod"));
}

#[test]
fn a_run_that_is_stepped_tells_of_a_limit() {
    let scenario = web().to_builder().step(seconds(9), "kubectl scale deployment/web --replicas=600000").build();
    let mut run = scenario.unwrap().start().unwrap();
    while run.step() {}
    assert!(run.within_limits().unwrap_err().to_string().contains("the limit is"));
}

#[test]
fn a_check_can_be_split_and_one_seed_taken_out() {
    let check = Check::new(&web()).seeds(10).all_faults();
    assert_eq!(check.clone().shard(1, 4).run().unwrap().runs(), 3);
    assert!((1..10).any(|seed| check.variation(seed).unwrap().to_toml().contains("[[fault]]")));
    assert!(check.search(Some(1)).unwrap().interleavings() > check.search(Some(0)).unwrap().interleavings());
}

#[test]
fn a_closure_may_have_the_name_of_an_invariant() {
    let is_served = |run: &rollsim::Simulation| run.counts("deployment/web").is_some_and(|it| it.pods == 1);
    let found = Check::new(&web().always("no-panic", is_served)).seeds(1).counterexample().unwrap().unwrap();
    assert!(found.scenario().to_toml().contains("[[deployment]]"), "{found}");
}

#[test]
fn a_controller_may_fail_for_reasons_of_its_own() {
    let fails = Own(&["Deployment"], |_, _| Err(ApiError::other("the registry is down")));
    let found = Check::new(&web().with_controller(fails)).seeds(1).counterexample().unwrap().unwrap();
    assert!(found.to_string().contains("the registry is down") && !ApiError::other("").is_timeout(), "{found}");
}

#[test]
fn a_status_is_written_to_any_kind_and_outlives_a_replace() {
    let marks = Own(&["PersistentVolumeClaim", "Backup"], |key, cx| {
        let objects = cx.cache().get(key).into_iter().chain(cx.cache().list("Backup"));
        let mut unmarked = objects.filter(|it| it.status::<Value>().is_ok_and(|status| status["phase"] != "Lost"));
        unmarked.try_for_each(|it| cx.update_status(it, json!({"phase": "Lost"}), "it is lost").map(drop))
    });
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let builder = Scenario::builder().resource("example.com/v1", "Backup", "a", json!({}));
    let builder = builder.resource("v1", "PersistentVolumeClaim", "a", claim);
    let scenario = builder.step(seconds(1), "kubectl replace -f start-1.yaml").build().unwrap();
    let run = scenario.with_controller(marks).run().unwrap();
    for kind in ["Backup", "PersistentVolumeClaim"] {
        assert_eq!(run.objects().find(kind, "default", "a").unwrap().status::<Value>().unwrap()["phase"], "Lost");
    }
}

#[test]
fn debugging_an_object_shows_no_secret() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {word: hunter2}}";
    let run = Scenario::builder().manifest(secret).build().unwrap().run().unwrap();
    let shown = format!("{:?}", run.objects().find("Secret", "default", "key").unwrap());
    assert!(shown.contains("word") && !shown.contains("hunter2"), "{shown}");
}

//! A user's controllers and closures, and what happens when they misbehave.

use std::time::Duration;

use proptest::test_runner::{TestError, TestRunner};
use rollsim::{
    ApiError, Check, Context, Controller, Counterexample, FaultKind, Id, Object, Scenario, Workload, strategies,
};
use serde_json::json;

use crate::seconds;

type Reconcile = fn(&Object, &mut Context) -> Result<(), ApiError>;

#[derive(Clone)]
struct Meddler(&'static str, Reconcile);

impl Controller for Meddler {
    fn name(&self) -> &'static str {
        self.0
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Deployment"]
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        cx.cache().get(key).map_or(Ok(()), |deployment| self.1(deployment, cx))
    }
}

fn web() -> Scenario {
    let builder = Scenario::builder().workload(Workload::deployment("web", "web:1"));
    builder.step(seconds(5), "kubectl set image deployment/web web=web:2").build().unwrap()
}

fn caught(reconcile: Reconcile) -> Counterexample {
    let scenario = web().with_controller(Meddler("meddler", reconcile));
    Check::new(&scenario).seeds(200).faults([FaultKind::WriteFailure]).counterexample().unwrap().unwrap()
}

#[test]
fn a_panic_is_reported_with_its_seed() {
    let found = caught(|it, cx| {
        if it.image() == Some("web:2") && it.label("seen").is_none() && cx.live().get(it.id()) == Some(it) {
            cx.update(it, json!({"metadata": {"labels": {"seen": "yes"}}}), "it is new").expect("writes never fail");
        }
        Ok(())
    });
    assert_eq!((found.property(), found.size()), ("no-panic", 2));
    let (story, seed) = (found.to_string(), found.seed().unwrap());
    assert!(seed > 0 && story.starts_with(&format!("Seed {seed} ")), "{story}");
    assert!(story.contains("library.rs") && story.contains("writes never fail"), "{story}");
}

#[test]
fn a_panic_before_the_start_is_reported_too() {
    assert_eq!(caught(|_, _| panic!("at once")).property(), "no-panic");
}

#[test]
fn a_controller_that_never_settles_is_reported() {
    #[derive(Clone)]
    struct Restless(Reconcile);

    impl Controller for Restless {
        fn name(&self) -> &'static str {
            "restless"
        }

        fn watches(&self) -> &'static [&'static str] {
            &["Thing"]
        }

        fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
            self.0(cx.cache().get(key).unwrap(), cx)
        }
    }

    fn requeue(cx: &mut Context, delay: Duration) -> Result<(), ApiError> {
        cx.requeue_after(delay);
        Ok(())
    }

    let ways: [Reconcile; 5] = [
        |_, cx| requeue(cx, Duration::ZERO),
        |_, cx| requeue(cx, Duration::from_millis(1)),
        |_, cx| requeue(cx, seconds(86_400)),
        |_, cx| cx.create("no manifest", "it is refused").map(drop),
        |it, cx| cx.update_status(it, it.status::<u64>().map_or(0, |count| count + 1), "it has changed").map(drop),
    ];
    let scenario = Scenario::builder().resource("example.com/v1", "Thing", "one", json!({})).build().unwrap();
    for (way, reconcile) in ways.into_iter().enumerate() {
        let check = Check::new(&scenario.clone().with_controller(Restless(reconcile))).seeds(1);
        let story = check.counterexample().unwrap().unwrap_or_else(|| panic!("way {way} is not caught")).to_string();
        assert!(story.starts_with("Seed 0 breaks convergence") && story.contains("restless"), "way {way}: {story}");
    }
}

#[test]
fn a_poll_is_at_rest() {
    let scenario = web().with_controller(Meddler("poller", |_, cx| {
        cx.requeue_periodically(seconds(30));
        Ok(())
    }));
    Check::new(&scenario).seeds(10).all_faults().assert();
}

#[test]
fn two_writers_that_undo_each_other_are_named() {
    fn pin(it: &Object, cx: &mut Context, replicas: i64) -> Result<(), ApiError> {
        if it.image() == Some("web:2") { cx.scale(it, replicas, "that is right").map(drop) } else { Ok(()) }
    }
    let scenario = web()
        .with_controller(Meddler("one", |it, cx| pin(it, cx, 1)))
        .with_controller(Meddler("two", |it, cx| pin(it, cx, 2)));
    let found = Check::new(&scenario).counterexample().unwrap().unwrap();
    assert_eq!(found.property(), "no-fight");
    assert!(["one (for", "two (for"].iter().all(|name| found.to_string().contains(name)), "{found}");
}

#[test]
fn closures_are_judged_in_their_moods() {
    let pods = |run: &rollsim::Simulation| run.counts("deployment/web").unwrap().pods;
    let holds = web()
        .always("two at most", move |run| pods(run) <= 2)
        .eventually("one in the end", move |run| pods(run) == 1)
        .sometimes("two", move |run| pods(run) == 2)
        .sometimes("three", move |run| pods(run) == 3);
    let report = Check::new(&holds).seeds(5).run().unwrap();
    assert_eq!(report.failures().count(), 0);
    assert!(report.unreached().any(|it| it == "three") && report.unreached().all(|it| it != "two"));

    for fails in
        [holds.clone().always("wrong", move |run| pods(run) == 1), holds.eventually("wrong", move |run| pods(run) == 2)]
    {
        let report = Check::new(&fails).seeds(2).run().unwrap();
        assert_eq!(report.failures().collect::<Vec<_>>(), [(0, "wrong"), (1, "wrong")]);
    }
}

#[test]
#[should_panic(expected = "kubectl set image")]
fn an_assertion_tells_the_story() {
    Check::new(&web().always("one pod", |run| run.objects().list("Pod").count() == 1)).assert();
}

#[test]
fn the_search_finds_an_order_that_fails_and_pins_it() {
    let workload = Workload::deployment("web", "web:1").replicas(2);
    let limits =
        rollsim::Rollout::Rolling { max_surge: rollsim::Amount::Count(0), max_unavailable: rollsim::Amount::Count(1) };
    let builder = Scenario::builder()
        .workload(workload.rollout(limits))
        .step(seconds(1), "kubectl rollout restart deployment/web");
    let scenario = builder.build().unwrap().always("no surge", |run| run.counts("deployment/web").unwrap().pods <= 2);
    assert_eq!(scenario.run().unwrap().failures(), []);

    let search = Check::new(&scenario).search(None).unwrap();
    let pinned = search.counterexample().unwrap().scenario();
    assert!(pinned.to_toml().contains("[[pin]]"));
    assert_eq!(pinned.run().unwrap().failures()[0].property(), Some("no surge"));
}

#[test]
fn the_strategies_shrink_to_one_step() {
    let result = TestRunner::deterministic().run(&strategies::scenario(), |scenario| {
        proptest::prop_assert!(scenario.run().unwrap().objects().list("ReplicaSet").count() < 2);
        Ok(())
    });
    let Err(TestError::Fail(_, smallest)) = result else { panic!("no scenario has a rollout") };
    let file = smallest.to_toml();
    assert!(file.matches("[[step]]").count() == 1 && file.contains("replicas = 1\n"), "{file}");
}

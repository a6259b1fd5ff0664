//! A controller that starts a Job for each Backup, with one mistake or another: what a check then tells, and warns of.

use rollsim::{ApiError, Builder, Check, Context, Controller, Counterexample, FaultKind, Id, Scenario, Simulation};
use serde_json::json;

use crate::seconds;

#[derive(Clone, Copy)]
struct Backups {
    watches: &'static [&'static str],
    naming: &'static str,
    retries: bool,
}

const RIGHT: Backups = Backups { watches: &["Backup", "Job"], naming: "name", retries: true };
const TWICE: Backups = Backups { naming: "generateName", ..RIGHT };

impl Controller for Backups {
    fn name(&self) -> &'static str {
        "backups"
    }

    fn watches(&self) -> &'static [&'static str] {
        self.watches
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(backup) = cx.cache().get(key).filter(|it| it.label("broken").is_none()) else { return Ok(()) };
        if cx.cache().controlled_by(key, "Job").next().is_some() {
            return Ok(());
        }
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "dump", "image": "dump:1"}]});
        let metadata = json!({self.naming: backup.name(), "ownerReferences": [backup.controller_reference()]});
        let job =
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}});
        match cx.create(job, "it has no Job") {
            Err(error) if self.retries && !error.is_already_exists() => Err(error),
            _ => Ok(()),
        }
    }
}

fn nightly() -> Builder {
    Scenario::builder().resource_at(seconds(1), "example.com/v1", "Backup", "nightly", json!({}))
}

fn jobs(run: &Simulation) -> Vec<&str> {
    run.objects().list("Job").map(|it| it.name()).collect()
}

fn caught(scenario: &Scenario, fault: FaultKind) -> Counterexample {
    Check::new(scenario).seeds(200).faults([fault]).counterexample().unwrap().unwrap()
}

fn steps(found: &Counterexample) -> usize {
    found.scenario().to_toml().matches("[[step]]").count()
}

fn warnings(builder: Builder, controller: Backups) -> Vec<String> {
    let report = Check::new(&builder.build().unwrap().with_controller(controller)).seeds(5).run().unwrap();
    assert!(report.counterexample().is_none(), "{report}");
    assert!(report.warnings().iter().all(|it| report.to_string().contains(it)), "{report}");
    report.warnings()
}

#[test]
fn a_double_create_is_put_down_to_the_cache_and_the_property_names_the_objects() {
    let builder = nightly().step(seconds(1), "kubectl annotate backup nightly owner=a");
    let scenario = builder.build().unwrap().with_controller(TWICE).always_ok("one Job", |run| match jobs(run)[..] {
        [first, second, ..] => Err(format!("there are {first} and {second}")),
        _ => Ok(()),
    });
    let story = caught(&scenario, FaultKind::StaleCache).to_string();
    let (first, second) =
        story.split_once("there are ").unwrap().1.lines().next().unwrap().split_once(" and ").unwrap();
    assert!(story.contains(&format!("When backups created job/{second}, its cache lacked job/{first}")), "{story}");
    assert!(story.contains("reconciles backup/nightly after backup/nightly was created"), "{story}");
}

#[test]
fn a_lost_reply_is_told_and_generated_names_share_one_entry() {
    let scenario = nightly().build().unwrap().with_controller(TWICE);
    let report = Check::new(&scenario).seeds(20).run().unwrap().to_string();
    assert!(report.contains("job/nightly*") && report.matches("job/nightly").count() == 1, "{report}");
    let story = caught(&scenario.always("one Job", |run| jobs(run).len() < 2), FaultKind::LostReply).to_string();
    assert!(story.contains("but the reply is lost"), "{story}");
}

#[test]
fn an_eventually_keeps_only_the_step_that_the_fault_spoils() {
    let builder = nightly().step(seconds(2), "kubectl create configmap aside").step(seconds(3), "kubectl get jobs");
    let scenario = builder.build().unwrap().with_controller(Backups { retries: false, ..RIGHT });
    let found = caught(&scenario.eventually("a Job", |run| !jobs(run).is_empty()), FaultKind::WriteFailure);
    assert_eq!((steps(&found), found.size()), (1, 2), "{found}");
    assert!(found.to_string().contains("failed to create job/nightly, and it never got that write done"), "{found}");
}

#[test]
fn an_eventually_that_needs_no_fault_keeps_the_steps_that_should_make_it_true() {
    let labels = json!({"apiVersion": "example.com/v1", "kind": "Backup", "metadata": {"name": "b", "labels": {"broken": "yes"}}});
    let builder = Scenario::builder().file("b.json", labels).step(seconds(1), "kubectl apply -f b.json");
    let builder = builder.step(seconds(2), "kubectl create configmap aside").step(seconds(3), "kubectl get jobs");
    let scenario = builder.build().unwrap().with_controller(RIGHT);
    let needs_steps = scenario.clone().eventually("a Job", |run| !jobs(run).is_empty());
    assert_eq!(steps(&caught(&needs_steps, FaultKind::Stop)), 2);
    let each = scenario.eventually("a Job each", |run| jobs(run).len() == run.objects().list("Backup").count());
    assert_eq!(steps(&caught(&each, FaultKind::Stop)), 1);
}

#[test]
fn a_sound_set_up_gets_no_warning() {
    assert_eq!(warnings(nightly(), RIGHT), [""; 0]);
}

#[test]
fn a_misspelt_kind_gets_a_warning_and_so_does_the_controller_that_never_ran() {
    let [kind, idle] = &warnings(nightly(), Backups { watches: &["Backups"], ..RIGHT })[..] else { panic!() };
    assert!(kind.contains(r#"watches the kind "Backups""#) && kind.contains("did you mean `Backup`?"), "{kind}");
    assert!(idle.starts_with("backups never ran"), "{idle}");
}

#[test]
fn a_step_that_always_fails_gets_a_warning() {
    let all = warnings(nightly().step(seconds(2), "kubectl delete backup nightlie"), RIGHT);
    assert!(
        all.len() == 1 && all[0].starts_with("step 2 failed in every run") && all[0].contains("not found"),
        "{all:?}"
    );
}

#[test]
fn creation_before_the_start_gets_a_warning() {
    let builder = Scenario::builder().resource("example.com/v1", "Backup", "nightly", json!({}));
    let all = warnings(builder.step(seconds(1), "kubectl annotate backup nightly owner=a"), TWICE);
    assert!(all.len() == 1 && all[0].starts_with("backups created every Job before the start"), "{all:?}");
}

#[test]
fn an_expectation_that_tests_nothing_gets_a_warning() {
    let expecting = |expect: &str| {
        let text = format!("{}\n[[expect]]\n{expect}", nightly().build().unwrap().to_toml());
        warnings(Scenario::from_toml(&text).unwrap().to_builder(), RIGHT).concat()
    };
    let jobs = "when = 'always'\nobject = 'jobs'";
    assert!(expecting(&format!("{jobs}\nselector = 'a=b'\nthat = 'count <= 1'")).contains("no such object existed"));
    assert_eq!(expecting(&format!("{jobs}\nselector = 'a=b'\nthat = 'count == 0'")), "");
    assert_eq!(expecting(&format!("{jobs}\nthat = 'count <= 1'")), "");
    assert!(expecting("object = 'jobs'\nthat = 'count == 7'").contains("left out 1 expectation"));
}

#[test]
fn a_resource_that_is_left_terminating_fails_with_a_controller_and_warns_without() {
    let hold = r#"kubectl patch backup nightly --type=merge -p '{"metadata":{"finalizers":["example.com/keep"]}}'"#;
    let scenario = nightly().step(seconds(2), hold).step(seconds(3), "kubectl delete backup nightly").build().unwrap();
    let told = "backup/nightly is left Terminating, because nothing removes its finalizer example.com/keep";
    assert_eq!(Check::new(&scenario).seeds(2).run().unwrap().warnings(), [told]);
    let found = caught(&scenario.with_controller(RIGHT), FaultKind::Stop);
    assert!(found.property() == "none-terminating" && found.to_string().contains(told), "{found}");
}

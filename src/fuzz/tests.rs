//! Each target on mutations of the project's own files.

use std::{cell::Cell, fs, path::Path};

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::{mutate, target};
use crate::scenario::{built_ins, file::File};

fn files(pattern: &str) -> Vec<String> {
    let paths = glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")))).unwrap();
    paths.map(|path| fs::read_to_string(path.unwrap()).unwrap()).collect()
}

fn scenarios() -> Vec<String> {
    built_ins().map(|(_, text)| text.into()).chain(files("tests/conformance/[co]*/*.toml")).collect()
}

fn parsed() -> impl Iterator<Item = File> {
    scenarios().into_iter().map(|text| toml::from_str(&text).unwrap())
}

/// At least a tenth of the mutations must get past the parser, or the test would prove little.
///
/// With `FUZZ_CORPUS` set, it leaves the samples in that folder for the fuzzer to start from.
fn survives(name: &str, cases: u32, samples: Vec<String>) {
    if let Some(corpus) = std::env::var_os("FUZZ_CORPUS").map(|it| Path::new(&it).join(name)) {
        fs::create_dir_all(&corpus).unwrap();
        for (index, text) in samples.iter().enumerate() {
            fs::write(corpus.join(index.to_string()), text).unwrap();
        }
    }
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let inputs = (select(samples), any::<u64>()).prop_map(|(text, seed)| mutate(&text, seed));
    let used = Cell::new(0);
    let test = |text: String| {
        used.set(used.get() + u32::from(target(name)(&text)));
        Ok(())
    };
    TestRunner::new(config).run(&inputs, test).unwrap();
    assert!(used.get() >= cases / 10, "only {} of {cases} inputs got past the parser", used.get());
}

fn each_line(text: &str) -> Vec<String> {
    text.lines().map(|line| line.trim().replace(" ⏎ ", "\n")).collect()
}

#[test]
fn command_lines() {
    let lines = parsed().flat_map(|file| file.step).map(|step| step.run).filter(|line| !line.contains(" -f "));
    survives("command", 600, lines.collect::<std::collections::BTreeSet<_>>().into_iter().collect());
}

#[test]
fn selectors() {
    survives("selector", 2000, each_line("app=web,tier!=db\napp in (web, api),!old\na==b, c notin (d),example.org/e"));
}

#[test]
fn quantities_and_settings() {
    let samples = "500m\n1.5Gi\n1e3\n25%\n1h5m\n2.5s\n2025-01-31T09:30:00Z\nmaxSurge=2\nimage.web:2.ready_in=5s\n\
                   deployment/web.spec.template.spec.containers[0].image=web:3\nstep.1.at=3s";
    survives("quantity", 2000, each_line(samples));
}

#[test]
fn patches() {
    let samples = r#"deploy/web ⏎ {"spec":{"replicas":3,"minReadySeconds":5,"strategy":{"rollingUpdate":{"maxSurge":"25%","maxUnavailable":1}}}}
        deploy/web ⏎ {"spec":{"template":{"spec":{"containers":[{"name":"web","$patch":"delete"},{"name":"b","image":"b:1"}]}}}}
        deploy/web --type=json ⏎ [{"op":"add","path":"/spec/progressDeadlineSeconds","value":9},{"op":"copy","from":"/spec/replicas","path":"/spec/revisionHistoryLimit"}]
        dc/app --type=merge ⏎ {"spec":{"replicas":2,"strategy":{"rollingParams":{"timeoutSeconds":9,"intervalSeconds":1,"updatePeriodSeconds":1}},"template":{"metadata":{"labels":{"a":"b"}}}}}
        sts/db ⏎ {"spec":{"replicas":3,"minReadySeconds":1,"ordinals":{"start":1},"updateStrategy":{"rollingUpdate":{"partition":1}}}}
        ds/agent ⏎ {"spec":{"minReadySeconds":1,"template":{"spec":{"terminationGracePeriodSeconds":5,"tolerations":[{"operator":"Exists","effect":"NoExecute","tolerationSeconds":5}]}}}}
        job/once ⏎ {"spec":{"parallelism":2,"backoffLimit":1,"activeDeadlineSeconds":9,"ttlSecondsAfterFinished":1}}
        hpa/web ⏎ {"spec":{"minReplicas":3,"maxReplicas":4,"behavior":{"scaleDown":{"stabilizationWindowSeconds":5,"policies":[{"type":"Percent","value":50,"periodSeconds":5}]}}}}
        pdb/web ⏎ {"spec":{"minAvailable":null,"maxUnavailable":"50%"}}
        pod/web@newest --type=merge ⏎ {"metadata":{"finalizers":["a/b"],"ownerReferences":null,"labels":{"app":"db"}}}
        rs/web@new ⏎ {"metadata":{"annotations":{"deployment.kubernetes.io/revision":"7","deployment.kubernetes.io/max-replicas":"3"}},"spec":{"replicas":1}}"#;
    survives("patch", 400, each_line(samples));
}

#[test]
fn scenario_files() {
    survives("scenario", 400, scenarios());
}

#[test]
fn dumps_and_manifests() {
    let manifests = parsed().flat_map(|file| file.files.into_values());
    let dumps = files("tests/answers/dumps/*.yaml");
    survives("dump", 300, manifests.step_by(8).chain(dumps.iter().cycle().take(40).cloned()).collect());
}

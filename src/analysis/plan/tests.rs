//! A fix tried on one workload alone must go as it does in the whole plan.

use std::{cell::Cell, sync::Arc};

use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};
use serde_json::{Value, json};

use super::{Parts, Request, RuleContext, advice, scenario_of};
use crate::{
    analysis::{Finding, rules},
    findings::Scope,
    manifest::{self, Source},
};

/// A workload of a kind, with replicas, a strategy, and a habit that may tie it to the workload `peer`.
fn workload(number: usize, (kind, replicas, strategy, habit, peer): (u8, u8, u8, u8, usize)) -> Vec<Value> {
    let name = format!("web-{number}");
    let labels = json!({"app": name});
    let mut pod = json!({"containers": [{"name": "web", "image": "web:1"}]});
    let mut objects = Vec::new();
    let mut beside = |version: &str, kind: &str, name: &str, spec: Value| {
        objects.push(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}));
    };
    let kind = if kind == 0 { "DeploymentConfig" } else { "Deployment" };
    match habit {
        0 | 1 => {
            let claim = format!("data-{}", if habit == 0 { number } else { peer });
            pod["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
            let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
            beside("v1", "PersistentVolumeClaim", &claim, spec);
        }
        2 => {
            let shunned = json!({"matchLabels": {"app": format!("web-{peer}")}});
            let terms = json!([{"labelSelector": shunned, "topologyKey": "kubernetes.io/hostname"}]);
            pod["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        }
        3 => pod["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]),
        4 => {
            let target = json!({"apiVersion": "apps/v1", "kind": kind, "name": name});
            let spec = json!({"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5});
            beside("autoscaling/v2", "HorizontalPodAutoscaler", &name, spec);
        }
        5 if peer == 0 => beside("v1", "ResourceQuota", &name, json!({"hard": {"pods": 4}})),
        _ => {}
    }
    let (version, selector, block) = match kind {
        "Deployment" => ("apps/v1", json!({"matchLabels": labels}), "rollingUpdate"),
        _ => ("apps.openshift.io/v1", labels.clone(), "rollingParams"),
    };
    let strategy = match strategy {
        0 => json!({"type": "Recreate"}),
        1 => json!({}),
        _ => json!({block: {"maxUnavailable": "100%", "maxSurge": strategy - 2}}),
    };
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"replicas": replicas, "selector": selector, "strategy": strategy, "template": template});
    beside(version, kind, &name, spec);
    objects
}

/// Each fix and how it went, without the names of pods, nodes and volumes, which are drawn.
fn verdicts(findings: &[Finding]) -> Vec<String> {
    let plain = |text: &str| text.split(' ').filter(|word| !word.contains(['/', '-'])).collect::<Vec<_>>().join(" ");
    let tried = findings.iter().flat_map(|finding| finding.tried.iter().map(move |it| (finding, it)));
    tried
        .map(|(on, it)| format!("{} {}: {} {} {:?}", on.object, it.fix, it.works, plain(&it.result), it.cost))
        .collect()
}

#[test]
fn a_workload_alone_takes_a_fix_as_it_does_among_the_others() {
    let one = (0..4_u8, 1..3_u8, 0..4_u8, 0..9_u8, 0..3_usize);
    let plans = (prop::collection::vec(one, 2..4), prop::option::of(1..4_usize));
    let config = ProptestConfig { cases: 80, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() };
    let narrowed = Cell::new(0);
    let outcome = TestRunner::new(config).run(&plans, |(workloads, nodes)| {
        let items: Vec<Value> = workloads.into_iter().enumerate().flat_map(|(at, it)| workload(at, it)).collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        let manifests = manifest::parse(Arc::new(Source::new("plan", list.to_string())), &mut Vec::new()).unwrap();
        let request = Request { nodes, ..Request::of(manifests) };
        let whole = scenario_of(request).unwrap().0.run().unwrap();
        let cx = RuleContext::of(&whole);
        let [mut fast, mut plain] = [(); 2].map(|()| rules::apply(&cx, Scope::Run));
        advice::try_with(&cx, &mut fast, |it| {
            Parts::of(&whole)?.alone(it.subject).inspect(|_| narrowed.update(|n| n + 1))
        });
        advice::try_with(&cx, &mut plain, |_| None);
        prop_assert_eq!(verdicts(&fast), verdicts(&plain));
        Ok(())
    });
    outcome.unwrap();
    assert!(narrowed.get() > 50, "only {} findings were tried alone", narrowed.get());
}

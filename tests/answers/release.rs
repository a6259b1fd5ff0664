//! `plan` on a release as a whole. Each finding has a healthy look-alike that must not raise it.

use serde_json::{Value, json};

use crate::{
    answer::{Answer, ask, budget, claim, deployment, list, live, object, patched, says, web, write},
    program::rollsim,
};

const NONE: [&str; 0] = [];

/// `name` is that of the file with the old side, which is the test's own.
fn plan(name: &str, flags: &str, old: &[Value], new: &[Value]) -> Answer {
    write(name, list(old));
    ask(&format!("plan - --from {name} {flags}"), &list(new))
}

fn named(workload: &Value, name: &str) -> Value {
    patched(workload.clone(), json!({"metadata": {"name": name}}))
}

fn with_image(workload: &Value, image: &str) -> Value {
    let mut workload = workload.clone();
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    workload
}

fn three() -> Value {
    deployment(json!({"replicas": 3}), json!({}))
}

fn service() -> Value {
    object("v1", "Service", "web", json!({"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}}))
}

fn database() -> Value {
    let disk = json!({"metadata": {"name": "data"}, "spec": claim().0["spec"]});
    web("StatefulSet", json!({"serviceName": "db", "volumeClaimTemplates": [disk]}), json!({}), json!({}))
}

fn autoscaler(target: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": target});
    object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        json!({"spec": {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 9}}),
    )
}

fn settings(level: &str) -> Value {
    object("v1", "ConfigMap", "settings", json!({"data": {"level": level, "colour": "red"}}))
}

#[test]
fn it_opens_with_what_changes_and_why_each_workload_rolls() {
    let secret = |password| object("v1", "Secret", "db", json!({"stringData": {"image": password}}));
    let new = patched(with_image(&three(), "web:2"), json!({"spec": {"replicas": 4}}));
    let answer = plan(
        "release-changes.json",
        "",
        &[three(), secret("first"), settings("a")],
        &[new.clone(), secret("second"), service()],
    );
    let changes: Vec<_> = answer.json["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["object"].as_str().unwrap(), it["action"].as_str().unwrap()))
        .collect();
    assert_eq!(
        changes,
        [
            ("deployment/web", "changed"),
            ("secret/db", "changed"),
            ("service/web", "created"),
            ("configmap/settings", "kept")
        ]
    );
    assert_eq!(answer.json["changes"][1]["fields"], json!(["data.image"]));
    let text = rollsim("plan - --from release-changes.json", &list(&[new])).ok();
    assert!(text.starts_with("What changes:\n  - deployment/web rolls because of containers[web].image (web:1 → web:2); it also changes in spec.replicas (3 → 4)"), "{text}");
}

#[test]
fn a_manifest_against_its_own_dump_changes_nothing() {
    write("release-live.json", live(&three(), "get pods", "").to_string());
    for how in ["apply", "helm", "server-side", "argocd"] {
        let text = rollsim(&format!("plan - --from release-live.json --on {how}"), &list(&[three()])).ok();
        assert!(text.starts_with("Nothing changes.\n"), "{how}: {text}");
    }
}

#[test]
fn a_rename_is_downtime_where_the_old_one_is_pruned() {
    let (old, new) = ([three(), service()], [named(&three(), "shop"), service()]);
    for how in ["helm", "argocd"] {
        let answer = plan("release-rename.json", &format!("--on {how} --ready-in 30s"), &old, &new);
        assert_eq!((answer.codes(), answer.code), (vec!["downtime".into()], 1), "{how}");
    }
    assert_eq!(plan("release-rename.json", "", &old, &new).codes(), ["renamed"]);
    let another = [named(&with_image(&three(), "mail:1"), "mail")];
    assert_eq!(plan("release-rename.json", "--on helm", &[three()], &another).codes(), NONE);
}

#[test]
fn a_claim_that_is_dropped_loses_its_data_unless_it_is_kept() {
    let (claim, _) = claim();
    let kept = patched(claim.clone(), json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}));
    let codes =
        |how: &str, claim: &Value| plan("release-claim.json", how, &[three(), claim.clone()], &[three()]).codes();
    assert_eq!(codes("--on helm", &claim), ["lost-data"]);
    assert_eq!([codes("--on helm", &kept), codes("", &claim)], [NONE, NONE]);
}

#[test]
fn a_dump_shows_what_belongs_to_the_release() {
    let marks = |release| json!({"metadata": {"uid": release, "annotations": {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": "default"}}});
    let codes = |release| {
        let mut own = patched(claim().0, marks(release));
        own["metadata"]["uid"] = "claim".into();
        plan("release-members.json", "--on helm", &[patched(three(), marks("shop")), own], &[three()]).codes()
    };
    assert_eq!((codes("shop"), codes("other")), (vec!["lost-data".into()], vec![]));
}

#[test]
fn a_workload_that_moves_to_a_new_claim_starts_empty() {
    let renamed = plan("release-disk.json", "--on helm", &[database()], &[named(&database(), "shop")]);
    assert!(
        says(&renamed.finding("lost-data")["message"], "pvc/data-shop-0")
            && says(&renamed.finding("lost-data")["why"], "pvc/data-web-0")
    );
    let mounting = |name: &str| {
        let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]});
        [named(&claim().0, name), deployment(json!({"replicas": 2}), volumes)]
    };
    let codes = |new: &[Value]| plan("release-disk.json", "--nodes 1", &mounting("data"), new).codes();
    let mut restored = mounting("new");
    assert_eq!(codes(&restored), ["lost-data"]);
    restored[0]["spec"]["dataSource"] = json!({"kind": "PersistentVolumeClaim", "name": "data"});
    assert_eq!(codes(&restored), NONE);
}

#[test]
fn an_autoscaler_must_follow_its_target() {
    let unpinned = deployment(json!({}), json!({}));
    let plan = |target| {
        plan(
            "release-hpa.json",
            "--on helm --allow renamed",
            &[unpinned.clone(), autoscaler("web")],
            &[named(&unpinned, "shop"), autoscaler(target)],
        )
    };
    assert_eq!(plan("web").tried("not-scaling", "name: shop")["works"], true);
    assert_eq!(plan("shop").codes(), ["renamed"]);
    assert_eq!(ask("plan -", &list(&[unpinned, autoscaler("wbe")])).codes(), ["not-scaling"]);
}

#[test]
fn replicas_are_never_pinned_under_an_autoscaler() {
    let answer = plan(
        "release-pin.json",
        "",
        &[three(), autoscaler("web")],
        &[deployment(json!({}), json!({})), autoscaler("web")],
    );
    assert_eq!(answer.finding("replicas-reset")["tried"], json!([]));
}

#[test]
fn changed_configuration_restarts_nothing() {
    let reading = |container: Value| {
        web(
            "Deployment",
            json!({}),
            json!({"volumes": [{"name": "files", "configMap": {"name": "settings"}}]}),
            container,
        )
    };
    let by_key = |key| {
        reading(json!({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": key}}}]}))
    };
    let mounted =
        |sub_path: Value| reading(json!({"volumeMounts": [{"name": "files", "mountPath": "/a", "subPath": sub_path}]}));
    let severity = |old: &Value, new: &Value| {
        let answer =
            plan("release-config.json", "", &[old.clone(), settings("info")], &[new.clone(), settings("debug")]);
        answer
            .findings()
            .iter()
            .find(|it| it["code"] == "stale-config")
            .map(|it| it["severity"].as_str().unwrap().to_string())
    };
    let optional = reading(json!({"envFrom": [{"configMapRef": {"name": "settings", "optional": true}}]}));
    let unchanged = [by_key("level"), optional, mounted("level".into()), mounted(Value::Null), by_key("colour")];
    let severities = unchanged.each_ref().map(|it| severity(it, it).unwrap_or_default());
    assert_eq!(severities, ["warning", "warning", "warning", "note", ""]);
    assert_eq!(severity(&unchanged[0], &with_image(&unchanged[0], "web:2")), None);
}

#[test]
fn a_key_that_is_dropped_from_string_data_lingers() {
    let reader = |image| {
        with_image(
            &web(
                "Deployment",
                json!({}),
                json!({}),
                json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "old"}}}]}),
            ),
            image,
        )
    };
    let codes = |field: &str| {
        let secret = |key: &str| object("v1", "Secret", "db", json!({field: {key: "eA=="}}));
        plan("release-key.json", "--on helm", &[reader("web:1"), secret("old")], &[reader("web:2"), secret("new")])
            .codes()
    };
    assert_eq!([codes("stringData"), codes("data")], [["stale-config"], ["stuck:creating"]]);
}

#[test]
fn pods_that_a_strategy_holds_back_are_not_complete() {
    for (kind, strategy) in [
        ("StatefulSet", json!({"type": "OnDelete"})),
        ("DaemonSet", json!({"type": "OnDelete"})),
        ("StatefulSet", json!({"rollingUpdate": {"partition": 1}})),
    ] {
        let old = [web(kind, json!({"updateStrategy": strategy}), json!({}), json!({}))];
        let answer = plan("release-held.json", "", &old, &[with_image(&old[0], "web:2")]);
        assert_eq!(
            (&answer.workload()["outcome"], &answer.finding("held-back")["tried"][0]["works"]),
            (&"paused".into(), &true.into())
        );
        assert_eq!(plan("release-held.json", "", &old, &old).workload()["outcome"], "complete");
    }
}

#[test]
fn a_budget_that_allows_no_eviction_blocks_every_drain() {
    let answer = |specs: &[Value]| {
        let budgets = specs.iter().enumerate().map(|(place, it)| named(&budget(it.clone()), &format!("web-{place}")));
        ask("plan -", &list(&budgets.chain([three()]).collect::<Vec<_>>()))
    };
    for strict in [json!({"minAvailable": 3}), json!({"minAvailable": "67%"}), json!({"maxUnavailable": 0})] {
        assert_eq!(answer(&[strict]).tried("blocked-drain", "maxUnavailable: 1")["works"], true);
    }
    assert_eq!(answer(&[json!({"minAvailable": 2})]).codes(), NONE);
    assert_eq!(answer(&[json!({"minAvailable": 2}), json!({"minAvailable": 1})]).codes(), ["blocked-drain"]);
}

#[test]
fn a_lone_databases_gap_is_a_warning_with_no_second_replica() {
    let answer = ask("plan -", &list(&[database()]));
    let finding = answer.finding("downtime");
    assert_eq!((answer.code, &finding["severity"], &finding["tried"]), (0, &"warning".into(), &json!([])));
}

#[test]
fn requests_are_counted_although_the_pods_stop_in_the_first_instant() {
    let recreated = deployment(json!({"strategy": {"type": "Recreate"}}), json!({}));
    // One second to stop, two to start, and two until proxies follow.
    assert_eq!(ask("plan -", &list(&[recreated, service()])).json["services"][0]["outageSeconds"], 5);
}

#[test]
fn a_custom_autoscaler_must_follow_its_target_too() {
    let scaled = |target| {
        object("keda.sh/v1alpha1", "ScaledObject", "web", json!({"spec": {"scaleTargetRef": {"name": target}}}))
    };
    let codes = |target| {
        plan("release-keda.json", "--on helm", &[three(), scaled("web")], &[named(&three(), "shop"), scaled(target)])
            .codes()
    };
    assert_eq!((codes("web"), codes("shop")), (vec!["not-scaling".into(), "renamed".into()], vec!["renamed".into()]));
}

#[test]
fn a_retention_policy_deletes_claims_with_their_pods() {
    let codes = |policy| {
        let sized = |replicas: u32| {
            [patched(
                database(),
                json!({"spec": {"replicas": replicas, "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}}),
            )]
        };
        plan("release-retention.json", "", &sized(3), &sized(1)).codes()
    };
    assert_eq!((codes("Delete"), codes("Retain")), (vec!["lost-data".into()], vec![]));
}

#[test]
fn trouble_elsewhere_in_a_dump_does_not_fail_a_release() {
    let broken =
        live(&three(), "set image deploy/web web=web:2", "[[image]]\nname = 'web:2'\nstuck = 'ImagePullBackOff'");
    let mail: Value = three().to_string().replace("web", "mail").parse().unwrap();
    let answer = plan("release-bystander.json", "", broken["items"].as_array().unwrap(), &[mail]);
    assert_eq!((answer.code, answer.notes()), (0, vec!["stuck:image".into()]));
}

//! `not-simulated`: a kind or a field that could change the answer, and that rollsim does not model.

use std::collections::BTreeMap;

use crate::{
    api::{Body, ConfigStrategyType, Containers, Kind, Object, PodSpec, catalog, human_duration},
    environment::Wait,
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, context::pod_field},
    words::list,
};

pub const RULE: Rule = Rule { code: Code::NotSimulated, severity: Severity::Note, scope: Scope::Run, check };

/// A field, and what is not simulated about it.
type Gap = (String, String);

/// One finding for each gap, with all the objects that have it.
fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut gaps: BTreeMap<String, (String, Vec<&Object>)> = BTreeMap::new();
    let made_by_us = |it: &Object| {
        it.meta
            .controller_id()
            .and_then(|id| cx.server().known(id))
            .is_some_and(|owner| owner.built_in_kind() != Kind::Other)
    };
    let is_short = cx
        .store()
        .all(Kind::Pod)
        .any(|it| it.pod().is_some_and(|pod| matches!(pod.status.containers, Containers::Unschedulable(_))));
    for object in cx.server().ever().filter(|it| !made_by_us(it)) {
        let of_pods = object
            .pod_spec()
            .into_iter()
            .flat_map(|spec| in_pod(spec, is_short))
            .map(|(field, gap)| (pod_field(object, &field), gap));
        for (field, gap) in in_object(cx, object).into_iter().chain(of_pods) {
            gaps.entry(gap).or_insert((field, Vec::new())).1.push(object);
        }
    }
    let one = |(gap, (field, objects)): (String, (String, Vec<&Object>))| {
        let names = list(objects.iter().map(|it| it.short_path()));
        let mut finding = RULE.finding(objects[0], format!("{names}: {gap}"));
        finding.blame(cx, objects[0].id, &field);
        finding
    };
    gaps.into_iter().map(one).collect()
}

fn in_object(cx: &RuleContext, object: &Object) -> Vec<Gap> {
    let mut gaps: Vec<Gap> = Vec::new();
    let mut gap = |holds: bool, field: &str, gap: &str| gaps.extend(holds.then(|| (field.into(), gap.into())));
    let kind = object.kind();
    match &object.body {
        Body::Other(_) if catalog::by_kind(kind).is_none() || catalog::is_foreign(kind, object.api_version()) => {
            gap(
                true,
                "kind",
                &format!("the controller of {kind} is not simulated, nor any pod that it makes, scales or deletes"),
            );
        }
        Body::Other(_) => {
            let rules = object
                .untyped("webhooks")
                .as_array()
                .into_iter()
                .flatten()
                .flat_map(|it| it["rules"].as_array())
                .flatten();
            let mut resources =
                rules.flat_map(|rule| rule["resources"].as_array()).flatten().filter_map(|it| it.as_str());
            let on_pods = resources.any(|it| {
                it == "*" || catalog::by_spelling(it).is_some_and(|it| it.kind == Kind::Pod || it.kind.is_workload())
            });
            gap(on_pods, "webhooks", "admission webhooks are not simulated, and these may change or refuse pods");
            gap(kind == "CronJob", "spec.schedule", "a CronJob is not simulated, so it starts no Job here");
            gap(
                kind == "LimitRange",
                "spec.limits",
                "a LimitRange is not simulated: pods get none of its defaults, and it refuses none",
            );
            gap(
                kind == "BuildConfig",
                "spec.output",
                "builds are not simulated, so no image is pushed and no rollout follows",
            );
        }
        Body::DeploymentConfig(it) => {
            let hooks = it.spec.params().into_iter().flat_map(|it| [&it.pre, &it.mid, &it.post]).flatten();
            gap(hooks.clone().any(|it| it.tag_images.is_some()), "spec.strategy", "tagImages hooks are not simulated");
            gap(
                it.spec.strategy.kind == ConfigStrategyType::Custom,
                "spec.strategy.type",
                "what a Custom strategy's deployer does is not simulated",
            );
        }
        Body::StatefulSet(it) => {
            let given = it.spec.update_strategy.rolling_update.is_some_and(|it| it.max_unavailable.is_some());
            gap(
                given,
                "spec.updateStrategy.rollingUpdate.maxUnavailable",
                "a StatefulSet's maxUnavailable is behind a feature gate, which is taken to be off",
            );
        }
        Body::Job(it) => {
            for field in ["podFailurePolicy", "successPolicy", "backoffLimitPerIndex", "managedBy"] {
                gap(it.spec.rest.contains_key(field), &format!("spec.{field}"), &format!("{field} is not simulated"));
            }
            gap(
                it.spec.completion_mode == "Indexed",
                "spec.completionMode",
                "an Indexed Job is run as one without indexes",
            );
        }
        Body::HorizontalPodAutoscaler(it) => {
            let target = &it.spec.scale_target_ref;
            let loaded = cx
                .now
                .compiled
                .environment
                .loads
                .iter()
                .any(|load| load.name == target.name && load.kind == target.kind);
            let others = it.spec.metrics.len() > usize::from(it.spec.cpu_target().is_some());
            gap(loaded && others, "spec.metrics", "of an autoscaler's metrics only CPU is simulated");
            gap(
                !loaded,
                "spec.metrics",
                "the load is not known, so the autoscaler only enforces its minimum and maximum",
            );
        }
        Body::ResourceQuota(it) => gap(
            it.spec.rest.contains_key("scopeSelector"),
            "spec.scopeSelector",
            "a quota with a scopeSelector is not enforced",
        ),
        _ => {}
    }
    let labels = object.pod_labels();
    for (index, container) in object.pod_spec().iter().flat_map(|it| &it.containers).enumerate() {
        let probes = [("startupProbe", &container.startup_probe), ("livenessProbe", &container.liveness_probe)];
        let Some((name, probe)) = probes.into_iter().find_map(|(name, it)| Some((name, it.as_ref()?))) else {
            continue;
        };
        let ready_in = cx.now.compiled.environment.behaviour(&container.image, labels).ready_in;
        gap(
            matches!(ready_in, Some(Wait::For(span)) if span.most > probe.allowance()),
            &pod_field(object, &format!("containers[{index}].{name}")),
            &format!(
                "its {name} is taken to pass, but allows only {}: if it fails until the pod is ready, the pod is restarted for ever",
                human_duration(probe.allowance())
            ),
        );
    }
    if let Some(owner) = object
        .meta
        .controller()
        .filter(|it| Kind::named(&it.kind) == Kind::Other && it.kind != "CronJob" && object.pod_spec().is_some())
    {
        gap(
            true,
            "metadata.ownerReferences",
            &format!("the {} above it is not simulated, and may undo any change to it", owner.kind),
        );
    }
    gaps
}

/// `is_short`: some pod fits on no node.
fn in_pod(spec: &PodSpec, is_short: bool) -> Vec<Gap> {
    let mut gaps: Vec<Gap> = Vec::new();
    let mut gap = |holds: bool, field: &str, gap: &str| gaps.extend(holds.then(|| (field.into(), gap.into())));
    let has =
        |field: &str| spec.json().get(field).is_some_and(|it| it.as_array().is_none_or(|items| !items.is_empty()));
    gap(has("readinessGates"), "readinessGates", "readiness gates are taken to pass at once");
    gap(has("resourceClaims"), "resourceClaims", "devices that pods claim are taken to be free");
    gap(has("priorityClassName") && is_short, "priorityClassName", "preemption is not simulated, and might make room");
    let scheduler = spec.json()["schedulerName"].as_str().is_some_and(|it| it != "default-scheduler");
    gap(scheduler, "schedulerName", "another scheduler is taken to act as the default one does");
    let opaque = spec.containers.iter().position(|it| !it.lifecycle["preStop"].is_null() && it.pre_stop_seconds() == 0);
    let field = format!("containers[{}].lifecycle.preStop", opaque.unwrap_or(0));
    gap(
        opaque.is_some(),
        &field,
        "a preStop hook that is no sleep is taken to end at once, and may really last the whole grace period",
    );
    gaps
}

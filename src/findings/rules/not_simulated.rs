//! `not-simulated`: a kind or a field that could change the answer, and that rollsim does not model.

use std::collections::BTreeMap;

use crate::{
    api::{Body, ConfigStrategyType, Container, Kind, Object, PodSpec, ProbeKind, catalog, human_duration},
    apiserver::WriteKind,
    controllers::image_trigger,
    environment::Wait,
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, context::pod_field},
    simulation::End,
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
    let is_short = cx.store().all(Kind::Pod).any(|it| it.pod().is_some_and(|pod| pod.status.unschedulable.is_some()))
        || cx.entries().iter().any(|it| it.kind == WriteKind::Unschedulable);
    let environment = &cx.now.compiled.environment;
    let assumes_gates = !environment.is_complete && environment.traffic.iter().all(|it| it.register_in.is_none());
    for object in cx.server().ever().filter(|it| !made_by_us(it)) {
        let of_pods = object
            .pod_spec()
            .into_iter()
            .flat_map(|spec| in_pod(cx, spec, is_short, assumes_gates))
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
    // An operator under test is taken to be the controller of the custom kinds.
    let lacks_operator = cx.now.extensions.operator.is_none();
    match &object.body {
        Body::Other(_) if catalog::by_kind(kind).is_none() || catalog::is_foreign(kind, object.api_version()) => {
            gap(
                lacks_operator,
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
            let is_direct = object.annotation("alb.ingress.kubernetes.io/target-type") == Some("ip");
            gap(
                is_direct && cx.now.compiled.environment.traffic.iter().all(|it| it.register_in.is_none()),
                "metadata.annotations",
                "its load balancer needs time to register each new pod, and without a readiness gate the rollout does not wait; `register_in` in [[traffic]] simulates that",
            );
            let level = object.meta.labels.get("pod-security.kubernetes.io/enforce").filter(|_| object.is_namespace());
            gap(
                level.is_some_and(|it| it != "privileged"),
                "metadata.labels",
                "Pod Security admission is not simulated, and may refuse pods in this namespace",
            );
            gap(
                kind == "ValidatingAdmissionPolicyBinding"
                    && object.untyped("spec")["validationActions"]
                        .as_array()
                        .is_some_and(|it| it.contains(&"Deny".into())),
                "spec.validationActions",
                "admission policies are not simulated, and this one may refuse objects",
            );
            gap(
                kind == "RuntimeClass" && ["overhead", "scheduling"].iter().any(|it| !object.untyped(it).is_null()),
                "kind",
                "a RuntimeClass is not simulated, so its pods get no overhead and no node selector from it",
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
        Body::Job(it) => gap(
            it.spec.rest.get("managedBy").is_some_and(|it| it != "kubernetes.io/job-controller"),
            "spec.managedBy",
            "the controller that managedBy names is taken to act as the built-in one does",
        ),
        Body::CronJob(it) if !it.spec.suspend && cx.store().get(object.id).is_some() => {
            gap(cx.is_plan(), "spec.schedule", "a plan runs none of a CronJob's Jobs, so their pods are not tried");
            let has_no_end = |it: &Container| {
                cx.now.compiled.environment.behaviour(&it.image, object.pod_labels()).exits_in.is_none()
            };
            gap(
                !cx.is_plan()
                    && !cx.is_dumped(object)
                    && it.spec.job_template.spec.template.spec.containers.iter().all(has_no_end),
                "spec.jobTemplate",
                "how long a run takes is not known, so here none ever ends; give its [[image]] an `exits_in`",
            );
            gap(
                !cx.is_plan() && matches!(cx.now.end, Some(End::AtRest | End::OnlyRetries)) && !cx.is_dumped(object),
                "spec.schedule",
                "the run has no `until`, so no Job is scheduled after the last step",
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
        _ => {}
    }
    gap(
        raises_priority(cx, object) && cx.store().all(Kind::Node).all(|it| it.is_assumed()),
        &pod_field(object, "priorityClassName"),
        "its new pods may outrank its old ones, and on full nodes they would preempt them; the nodes here are assumed to have room",
    );
    for trigger in object.annotated_triggers().iter().filter(|it| !it.paused) {
        gap(
            object.template().is_none()
                || image_trigger::resolve(cx.store(), object, &trigger.from).is_none() && !cx.is_dumped(object),
            "metadata.annotations",
            &format!(
                "the image of the stream tag {} is not known, and on OpenShift its trigger replaces the container's image",
                trigger.from.name
            ),
        );
    }
    let is_in_service =
        || cx.store().all(Kind::Service).filter_map(|it| it.service()).any(|it| it.spec.selects(object.pod_labels()));
    for (index, container) in object.pod_spec().iter().flat_map(|it| &it.containers).enumerate() {
        let rule = cx.now.compiled.environment.behaviour(&container.image, object.pod_labels());
        let (Some(Wait::For(ready_in)), None) = (rule.ready_in, rule.listens_in) else { continue };
        let field = |name: &str| pod_field(object, &format!("containers[{index}].{name}Probe"));
        gap(
            container.readiness_probe.is_none() && !ready_in.most.is_zero() && is_in_service(),
            &field("readiness"),
            "ready_in keeps its pods unready, but with no readiness probe a real pod is ready, and gets requests, as soon as it runs; use listens_in to see that",
        );
        let first =
            [ProbeKind::Startup, ProbeKind::Liveness].into_iter().find_map(|kind| Some((kind, container.probe(kind)?)));
        if let Some((kind, probe)) =
            first.filter(|(_, probe)| ready_in.most > probe.allowance() && !container.liveness_repeats_readiness())
        {
            let (name, allowed) = (kind.name(), human_duration(probe.allowance()));
            gap(
                true,
                &field(name),
                &format!(
                    "its {name} probe allows only {allowed}, and is assumed to pass before ready_in is over; use listens_in to test that"
                ),
            );
        }
    }
    if let Some(owner) =
        object.meta.controller().filter(|it| Kind::named(&it.kind) == Kind::Other && object.pod_spec().is_some())
    {
        gap(
            lacks_operator,
            "metadata.ownerReferences",
            &format!("the {} above it is not simulated, and may undo any change to it", owner.kind),
        );
    }
    gaps
}

/// Whether a workload has moved to a PriorityClass that is higher, or may be.
fn raises_priority(cx: &RuleContext, object: &Object) -> bool {
    let before = cx.now.compiled.start.find(object).and_then(Object::pod_spec);
    let Some((old, new)) = before.zip(object.pod_spec()) else { return false };
    let value = |class: &str| if class.is_empty() { Some(0) } else { cx.server().priority_of(class) };
    let values = value(&old.priority_class_name).zip(value(&new.priority_class_name));
    old.priority_class_name != new.priority_class_name && values.is_none_or(|(old, new)| new > old)
}

/// `is_short`: at some time a pod fitted on no node.
fn in_pod(cx: &RuleContext, spec: &PodSpec, is_short: bool, assumes_gates: bool) -> Vec<Gap> {
    let mut gaps: Vec<Gap> = Vec::new();
    let mut gap = |holds: bool, field: &str, gap: &str| gaps.extend(holds.then(|| (field.into(), gap.into())));
    let has =
        |field: &str| spec.json().get(field).is_some_and(|it| it.as_array().is_none_or(|items| !items.is_empty()));
    gap(
        has("readinessGates") && assumes_gates,
        "readinessGates",
        "readiness gates are assumed to be set at once; `register_in` in [[traffic]] delays that",
    );
    gap(has("resourceClaims"), "resourceClaims", "devices that pods claim are taken to be free");
    gap(
        is_short && has("priorityClassName") && cx.server().priority_of(&spec.priority_class_name).is_none(),
        "priorityClassName",
        "its PriorityClass is not in the input, so its priority is taken to be 0; a pod had to wait for a node, and preemption might change that",
    );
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

//! A Service whose selector or port reaches none of the pods that it is meant for.
use serde_json::json;

use super::RULE;
use crate::{
    api::{Kind, Labels, Object, ServicePort, ServiceSpec, TargetPort},
    findings::{Certainty, Finding, Fix, RuleContext, Severity, story},
    scenario::Setting,
    words::nearest,
    workloads::workload_of,
};

pub fn check(cx: &RuleContext) -> Vec<Finding> {
    let services = cx.store().all(Kind::Service).filter(|it| it.service().is_some_and(|it| it.spec.has_selector()));
    services.filter_map(|service| of(cx, service, &service.service()?.spec)).collect()
}

fn of(cx: &RuleContext, service: &Object, spec: &ServiceSpec) -> Option<Finding> {
    let slices = || cx.store().controlled(service.id, Kind::EndpointSlice).filter_map(|it| it.endpoint_slice());
    let listed = slices().flat_map(|it| it.endpoints.iter()).filter(|it| it.conditions.terminating != Some(true));
    let Some(pod) = listed.filter_map(|it| cx.store().get(it.pod?)).next() else {
        // A dump may list endpoints whose pods it leaves out.
        let endpoints = cx.store().find_in_any_group("Endpoints", service.namespace(), service.name());
        let is_listed = slices().any(|it| !it.endpoints.is_empty())
            || endpoints.is_some_and(|it| !it.untyped("subsets")[0].is_null());
        return selects_nothing(cx, service, spec).filter(|_| !is_listed || cx.is_plan() || !cx.is_dumped(service));
    };
    let is_served = |port: &ServicePort| slices().any(|slice| slice.ports.iter().any(|it| it.name == port.name));
    let (index, port) = spec.ports.iter().enumerate().find(|(_, it)| !is_served(it))?;
    let Some(TargetPort::Name(name)) = &port.target_port else { return None };
    let workload = workload_of(cx.server(), pod.id).unwrap_or(pod);
    let message =
        format!("port {} of {} {} no pod", port.port, service.short_path(), cx.tense("reaches", "would reach"));
    let mut finding = finding(service, message);
    finding
        .why
        .push(format!("its targetPort is {name}, and the pods of {} have no port of that name", workload.short_path()));
    let field = format!("spec.ports[{index}].targetPort");
    finding.blame(cx, service.id, &field);
    // A chart often lists a port, such as one for metrics, that is turned off.
    let has_worked = cx
        .now
        .traffic_of(service.namespace(), service.name())
        .is_some_and(|it| index == 0 && it.losses.first_success.is_some());
    if !has_worked && spec.ports.iter().any(is_served) {
        finding.severity = Severity::Note;
    }
    if let Some(own) = pod.pod_spec()?.containers.iter().flat_map(|it| &it.ports).next().filter(|_| index == 0) {
        finding.fixes.push(Fix::beforehand(service, &[(&field, &own.container_port.to_string())]));
    }
    Some(finding)
}

fn selects_nothing(cx: &RuleContext, service: &Object, spec: &ServiceSpec) -> Option<Finding> {
    let traffic = cx.now.traffic_of(service.namespace(), service.name());
    let former =
        traffic.and_then(|it| workload_of(cx.server(), it.routes.last()?.0.pod)).and_then(|it| cx.store().get(it.id));
    let workloads = || {
        cx.now
            .workloads()
            .map(|it| it.0)
            .filter(|it| it.namespace() == service.namespace() && cx.store().get(it.id).is_some())
    };
    let pods = || cx.store().all(Kind::Pod).filter(|it| it.is_active_pod() && it.namespace() == service.namespace());
    if workloads().chain(pods()).any(|it| spec.selects(it.pod_labels())) {
        return None;
    }
    let is_a_slip = |labels: &Labels| {
        spec.selector.iter().all(|(key, wanted)| labels.get(key).is_some_and(|own| nearest(wanted, [own]).is_some()))
    };
    let meant = former.or_else(|| workloads().find(|it| it.name() == service.name() || is_a_slip(it.pod_labels())));
    let Some(meant) = meant else {
        let shows_pods = cx.is_dumped(service) && !cx.is_plan() && pods().any(|it| !it.is_assumed());
        return shows_pods.then(|| matches_no_dumped_pod(cx, service, spec));
    };
    let (key, wanted) = spec.selector.iter().find(|(key, wanted)| meant.pod_labels().get(key) != Some(wanted))?;
    // Operators, and StatefulSets too, add labels to pods that their templates do not have.
    let own = meant.pod_labels().get(key);
    if former.is_none() && own.is_none() && !spec.selector.iter().all(|(key, _)| !meant.pod_labels().has(key)) {
        return None;
    }
    let message = format!(
        "{} {} no endpoints, because its selector matches no pod",
        service.short_path(),
        cx.tense("has", "would have")
    );
    let mut finding = finding(service, message);
    let has = own.map_or(format!("no label {key}"), |own| format!("{key}={own}"));
    finding.why.push(format!("it selects {key}={wanted}, and the pods of {} have {has}", meant.short_path()));
    finding.blame(cx, service.id, "spec.selector");
    if former.is_none() {
        (finding.severity, finding.certainty) = (Severity::Warning, Certainty::Likely);
        finding.why.push("pods that are not in the input could match it".into());
    }
    let kept: Labels =
        spec.selector.iter().filter(|(key, wanted)| meant.pod_labels().get(key) == Some(wanted)).collect();
    let selector = if kept.is_empty() { meant.selector()?.match_labels.clone() } else { kept };
    finding.fixes.push(Fix::set(
        format!("the selector {selector}"),
        Setting::all(service, &[("spec.selector", &json!(selector).to_string())]),
    ));
    Some(finding)
}

fn matches_no_dumped_pod(cx: &RuleContext, service: &Object, spec: &ServiceSpec) -> Finding {
    let mut finding =
        finding(service, format!("{} has no endpoints, because its selector matches no pod", service.short_path()));
    (finding.severity, finding.certainty) = (Severity::Warning, Certainty::Likely);
    finding.why.push(format!("it selects {}, and no pod or workload in the dump has those labels", spec.selector));
    finding.blame(cx, service.id, "spec.selector");
    finding.check.push(story::line("get", "pods", service.namespace(), &["-l", &spec.selector.to_string()]));
    finding
}

fn finding(service: &Object, message: String) -> Finding {
    let services = vec![(service.meta.namespace.clone(), service.meta.name.clone())];
    Finding { services, short_message: "it still reaches no pod".into(), ..RULE.finding(service, message) }
}

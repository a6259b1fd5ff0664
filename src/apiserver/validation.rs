//! What the server refuses to store, in its words.

use serde::Serialize;

use crate::api::*;
use crate::math::Amount;

/// Checks an object that is about to be created, or to take the place of `old`.
pub fn validate(object: &Object, old: Option<&Object>) -> Result<(), ApiError> {
    let mut faults = Faults::default();
    if old.is_none_or(|old| old.meta.labels != object.meta.labels) {
        faults.labels("metadata.labels", &object.meta.labels);
    }
    if old.is_none() {
        faults.name(object);
    }
    if object.meta.owner_references.iter().filter(|owner| owner.controller).count() > 1 {
        faults.invalid(
            "metadata.ownerReferences",
            &object.meta.owner_references,
            "Only one reference can have Controller set to true",
        );
    }
    if object.meta.owner_references.iter().any(|owner| !owner.uid.is_set()) {
        faults.invalid("metadata.ownerReferences.uid", "", "uid must not be empty");
    }
    faults.not_negative("spec.replicas", object.replicas().unwrap_or(0));
    faults.not_negative("spec.minReadySeconds", object.min_ready_seconds());
    if let Some(template) = object.template() {
        faults.template(object, template, old);
    }
    match &object.body {
        _ if object.is_definition() => faults.0.extend(super::custom::validate_definition(object, old)),
        Body::Pod(pod) => faults.pod(pod, old.and_then(Object::pod)),
        Body::Deployment(deployment) => faults.deployment(&deployment.spec),
        Body::DeploymentConfig(config) => faults.config(&config.spec),
        Body::StatefulSet(set) => faults.stateful_set(&set.spec, old.and_then(Object::stateful_set)),
        Body::DaemonSet(set) => faults.daemon_set(&set.spec),
        Body::Job(job) => faults.job(&job.spec, old.and_then(Object::job)),
        Body::PersistentVolumeClaim(claim) => faults.claim(&claim.spec, old.and_then(Object::claim)),
        Body::PodDisruptionBudget(budget) => faults.budget(&budget.spec),
        Body::HorizontalPodAutoscaler(autoscaler) => faults.autoscaler(&autoscaler.spec),
        _ => {}
    }
    if faults.0.is_empty() { Ok(()) } else { Err(ApiError::invalid(object.kind(), object.name(), faults.0)) }
}

const SUBDOMAIN: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', \
                         and must start and end with an alphanumeric character";
const DNS_LABEL: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-'";
const LABEL_VALUE: &str = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', \
                           and must start and end with an alphanumeric character";

/// Letters and digits at both ends, and only those or `inner` between.
fn is_word(text: &str, inner: &[u8], upper_case: bool) -> bool {
    let plain =
        |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_lowercase() || upper_case && byte.is_ascii_uppercase();
    let bytes = text.as_bytes();
    bytes.first().is_some_and(plain)
        && bytes.last().is_some_and(plain)
        && bytes.iter().all(|it| plain(it) || inner.contains(it))
}

#[derive(Default)]
struct Faults(Vec<FieldError>);

impl Faults {
    fn add(&mut self, field: impl Into<String>, problem: impl Into<String>) {
        self.0.push(FieldError { field: field.into(), problem: problem.into() });
    }

    fn invalid(&mut self, field: impl Into<String>, value: impl Serialize, why: &str) {
        let mut value = serde_json::to_value(value).unwrap_or_default();
        strip_nulls(&mut value);
        self.add(field, format!("Invalid value: {value}: {why}"));
    }

    fn not_negative(&mut self, field: &str, value: i64) {
        if value < 0 {
            self.invalid(field, value, "must be greater than or equal to 0");
        }
    }

    fn at_most_all(&mut self, field: &str, amount: Amount) {
        self.not_negative(field, amount.written());
        if matches!(amount, Amount::Percent(101..)) {
            self.invalid(field, amount, "must not be greater than 100%");
        }
    }

    fn name(&mut self, object: &Object) {
        let Meta { name, generate_name, namespace, .. } = &object.meta;
        if name.is_empty() && generate_name.is_empty() {
            self.add("metadata.name", "Required value: name or generateName is required");
        } else if name.len() > 253 {
            self.invalid("metadata.name", name, "must be no more than 253 characters");
        } else if object.built_in_kind() != Kind::Other && !name.is_empty() && !is_word(name, b"-.", false) {
            self.invalid("metadata.name", name, SUBDOMAIN);
        }
        if !namespace.is_empty() && !is_word(namespace, b"-", false) {
            self.invalid("metadata.namespace", namespace, DNS_LABEL);
        }
    }

    fn labels(&mut self, field: &str, labels: &Labels) {
        for (key, value) in labels.iter() {
            if !key.splitn(2, '/').all(|part| is_word(part, b"-_.", true)) {
                self.invalid(field, key, "name part must consist of alphanumeric characters, '-', '_' or '.'");
            }
            if value.len() > 63 {
                self.invalid(field, value, "must be no more than 63 characters");
            } else if !value.is_empty() && !is_word(value, b"-_.", true) {
                self.invalid(field, value, LABEL_VALUE);
            }
        }
    }

    fn template(&mut self, object: &Object, template: &Template, old: Option<&Object>) {
        let (kind, labels) = (object.built_in_kind(), &template.metadata.labels);
        let mutable = matches!(kind, Kind::ReplicationController | Kind::DeploymentConfig);
        match object.selector() {
            None if kind == Kind::DeploymentConfig => {
                self.add("spec.selector", "Invalid value: null: selector cannot be empty")
            }
            None => self.add("spec.selector", "Required value"),
            Some(selector) if selector.is_empty() => {
                self.invalid(
                    "spec.selector",
                    selector,
                    &format!("empty selector is invalid for {}", object.kind().to_lowercase()),
                );
            }
            Some(_) => {}
        }
        if object.selector().is_none_or(|selector| !selector.matches(labels)) {
            self.invalid("spec.template.metadata.labels", labels, "`selector` does not match template `labels`");
        }
        if !mutable && kind != Kind::StatefulSet && old.is_some_and(|old| old.selector() != object.selector()) {
            self.invalid("spec.selector", object.selector(), "field is immutable");
        }
        self.labels("spec.template.labels", labels);
        self.pod_spec("spec.template.spec", &template.spec, Some(object));
        let policy = template.spec.restart_policy;
        if kind == Kind::Job && policy == RestartPolicy::Always {
            self.add("spec.template.spec.restartPolicy", r#"Required value: valid values: "OnFailure", "Never""#);
        } else if kind != Kind::Job && policy != RestartPolicy::Always {
            self.add(
                "spec.template.spec.restartPolicy",
                format!(r#"Unsupported value: "{policy:?}": supported values: "Always""#),
            );
        }
        if kind != Kind::Job && template.spec.active_deadline_seconds.is_some() {
            let owner = match kind {
                Kind::Deployment => "ReplicaSet",
                Kind::DeploymentConfig => "ReplicationController",
                _ => object.kind(),
            };
            self.add(
                "spec.template.spec.activeDeadlineSeconds",
                format!("Forbidden: activeDeadlineSeconds in {owner} is not Supported"),
            );
        }
    }

    fn pod_spec(&mut self, path: &str, spec: &PodSpec, owner: Option<&Object>) {
        let triggers =
            || owner.and_then(Object::deployment_config).into_iter().flat_map(|config| config.spec.image_triggers());
        let may_lack_image = |name: &Text| triggers().any(|trigger| trigger.container_names.contains(name));
        let claims =
            || owner.and_then(Object::stateful_set).into_iter().flat_map(|set| &set.spec.volume_claim_templates);
        let claimed = |name: &str| claims().any(|claim| claim.metadata.name == name);
        if spec.containers.is_empty() {
            self.add(format!("{path}.containers"), "Required value");
        }
        for (list, containers) in [("containers", &spec.containers), ("initContainers", &spec.init_containers)] {
            for (index, container) in containers.iter().enumerate() {
                let field = |name: &str| format!("{path}.{list}[{index}].{name}");
                if container.name.is_empty() {
                    self.add(field("name"), "Required value");
                } else if !is_word(&container.name, b"-", false) {
                    self.invalid(field("name"), &container.name, DNS_LABEL);
                } else if containers[..index].iter().any(|other| other.name == container.name) {
                    self.add(field("name"), format!("Duplicate value: {:?}", container.name));
                }
                if container.image.trim().is_empty() && !may_lack_image(&container.name) {
                    self.add(field("image"), "Required value");
                }
                for (resource, request) in &container.requests().0 {
                    let limit = container.resources.limits.0.get(resource).filter(|limit| limit.milli < request.milli);
                    if request.milli < 0 {
                        self.invalid(
                            field(&format!("resources.requests[{resource}]")),
                            request,
                            "must be greater than or equal to 0",
                        );
                    } else if let Some(limit) = limit {
                        self.invalid(
                            field("resources.requests"),
                            request,
                            &format!("must be less than or equal to {resource} limit of {limit}"),
                        );
                    }
                }
                let mounts = spec.json()[list][index]["volumeMounts"].as_array().into_iter().flatten();
                for (at, name) in mounts.map(|mount| mount["name"].as_str().unwrap_or_default()).enumerate() {
                    if !spec.volumes.iter().any(|volume| volume.name == name) && !claimed(name) {
                        self.add(field(&format!("volumeMounts[{at}].name")), format!("Not found: {name:?}"));
                    }
                }
            }
        }
    }

    fn pod(&mut self, pod: &Pod, old: Option<&Pod>) {
        let Some(old) = old else { return self.pod_spec("spec", &pod.spec, None) };
        let fixed = |pod: &Pod| {
            let mut json = pod.spec.with_images(|_| Some("")).json().clone();
            let free = [
                "activeDeadlineSeconds",
                "tolerations",
                "terminationGracePeriodSeconds",
                "schedulingGates",
                "nodeName",
            ];
            json.as_object_mut().into_iter().for_each(|spec| spec.retain(|key, _| !free.contains(&key.as_str())));
            json
        };
        if pod.node != old.node || pod.spec != old.spec && fixed(pod) != fixed(old) {
            self.add("spec", "Forbidden: pod updates may not change fields other than `spec.containers[*].image`,\
                `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing \
                tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)");
        }
    }

    fn deployment(&mut self, spec: &DeploymentSpec) {
        let (surge, unavailable) = spec.strategy.limits();
        let field = "spec.strategy.rollingUpdate.maxUnavailable";
        match spec.strategy.kind {
            StrategyType::RollingUpdate => {
                self.at_most_all(field, unavailable);
                self.not_negative("spec.strategy.rollingUpdate.maxSurge", surge.written());
                if surge.written() == 0 && unavailable.written() == 0 {
                    self.invalid(field, unavailable, "may not be 0 when `maxSurge` is 0");
                }
            }
            StrategyType::Recreate if spec.strategy.rolling_update.is_some() => {
                self.add(
                    "spec.strategy.rollingUpdate",
                    "Forbidden: may not be specified when strategy `type` is 'Recreate'",
                );
            }
            StrategyType::Recreate => {}
            StrategyType::OnDelete => {
                self.add(
                    "spec.strategy",
                    r#"Unsupported value: "OnDelete": supported values: "Recreate", "RollingUpdate""#,
                );
            }
        }
        self.not_negative("spec.revisionHistoryLimit", spec.revision_history_limit);
        self.not_negative("spec.progressDeadlineSeconds", spec.progress_deadline_seconds);
        if spec.progress_deadline_seconds <= spec.min_ready_seconds {
            self.invalid(
                "spec.progressDeadlineSeconds",
                spec.progress_deadline_seconds,
                "must be greater than minReadySeconds",
            );
        }
    }

    fn config(&mut self, spec: &ConfigSpec) {
        self.not_negative("spec.revisionHistoryLimit", spec.revision_history_limit.unwrap_or(0));
        let Some(params) = spec.params() else { return };
        let rolling = spec.strategy.kind == ConfigStrategyType::Rolling;
        let field =
            |name: &str| format!("spec.strategy.{}.{name}", if rolling { "rollingParams" } else { "recreateParams" });
        let timeout = params.timeout_seconds;
        let waits =
            [("updatePeriodSeconds", params.update_period_seconds), ("intervalSeconds", params.interval_seconds)];
        for (name, seconds) in waits.into_iter().chain([("timeoutSeconds", Some(timeout))]) {
            if let Some(seconds @ ..1) = seconds {
                self.invalid(field(name), seconds, "must be >0");
            }
        }
        if let (true, Some(surge), Some(unavailable)) = (rolling, params.max_surge, params.max_unavailable) {
            self.at_most_all(&field("maxUnavailable"), unavailable);
            self.not_negative(&field("maxSurge"), surge.written());
            if surge.written() == 0 && unavailable.written() == 0 {
                self.invalid(field("maxUnavailable"), unavailable, "cannot be 0 when maxSurge is 0 as well");
            }
        }
        if spec.min_ready_seconds >= timeout {
            self.invalid(
                "spec.minReadySeconds",
                spec.min_ready_seconds,
                &format!("must be less than the deployment timeout ({timeout}s)"),
            );
        }
        let deadline = spec.strategy.active_deadline_seconds;
        if deadline <= timeout {
            self.invalid(
                "spec.strategy.activeDeadlineSeconds",
                deadline,
                "activeDeadlineSeconds must be greater than timeoutSeconds",
            );
        }
        for (name, hook) in [("pre", &params.pre), ("mid", &params.mid), ("post", &params.post)] {
            let Some(hook) = hook else { continue };
            if hook.failure_policy.is_none() {
                self.add(field(name) + ".failurePolicy", "Required value");
            }
            if hook.exec_new_pod.is_some() == hook.tag_images.is_some() {
                self.invalid(field(name), "<hook>", "exactly one of 'execNewPod' or 'tagImages' must be specified");
            }
        }
    }

    fn update_strategy(&mut self, strategy: &Strategy) {
        if strategy.kind == StrategyType::Recreate {
            self.add(
                "spec.updateStrategy",
                r#"Unsupported value: "Recreate": supported values: "RollingUpdate", "OnDelete""#,
            );
        }
    }

    fn stateful_set(&mut self, spec: &StatefulSetSpec, old: Option<&StatefulSet>) {
        let (strategy, field) = (&spec.update_strategy, "spec.updateStrategy.rollingUpdate");
        self.update_strategy(strategy);
        self.not_negative("spec.updateStrategy.rollingUpdate.partition", strategy.partition());
        self.not_negative("spec.ordinals.start", spec.ordinals.start);
        if strategy.kind == StrategyType::OnDelete && strategy.rolling_update.is_some() {
            self.invalid(field, strategy.rolling_update, "only allowed for updateStrategy 'RollingUpdate'");
        }
        let fixed = |it: &StatefulSetSpec| {
            (it.selector.clone(), it.service_name.clone(), it.pod_management_policy, it.volume_claim_templates.clone())
        };
        if old.is_some_and(|old| fixed(&old.spec) != fixed(spec)) {
            self.add("spec", "Forbidden: updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', \
                'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden");
        }
    }

    fn daemon_set(&mut self, spec: &DaemonSetSpec) {
        const SURGE: &str = "spec.updateStrategy.rollingUpdate.maxSurge";
        const UNAVAILABLE: &str = "spec.updateStrategy.rollingUpdate.maxUnavailable";
        self.update_strategy(&spec.update_strategy);
        let (surge, unavailable) = spec.update_strategy.limits();
        self.at_most_all(UNAVAILABLE, unavailable);
        self.at_most_all(SURGE, surge);
        match (surge.written(), unavailable.written()) {
            _ if spec.update_strategy.kind != StrategyType::RollingUpdate => {}
            (0, 0) => self.add(UNAVAILABLE, "Required value: cannot be 0 when maxSurge is 0"),
            (1.., 1..) => self.invalid(SURGE, surge, "may not be set when maxUnavailable is non-zero"),
            _ => {}
        }
    }

    fn job(&mut self, spec: &JobSpec, old: Option<&Job>) {
        self.not_negative("spec.parallelism", spec.parallelism);
        self.not_negative("spec.completions", spec.completions.unwrap_or(0));
        self.not_negative("spec.backoffLimit", spec.backoff_limit);
        let Some(old) = old else { return };
        if old.spec.template != spec.template {
            self.invalid("spec.template", &spec.template, "field is immutable");
        }
        if old.spec.completions != spec.completions {
            self.invalid("spec.completions", spec.completions, "field is immutable");
        }
        if old.spec.completion_mode != spec.completion_mode {
            self.invalid("spec.completionMode", &spec.completion_mode, "field is immutable");
        }
    }

    fn claim(&mut self, spec: &ClaimSpec, old: Option<&PersistentVolumeClaim>) {
        if spec.access_modes.is_empty() {
            self.add("spec.accessModes", "Required value: at least 1 access mode is required");
        } else if old.is_some_and(|old| old.spec.access_modes != spec.access_modes) {
            self.add("spec", "Forbidden: spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims");
        }
    }

    fn budget(&mut self, spec: &BudgetSpec) {
        if spec.min_available.is_some() && spec.max_unavailable.is_some() {
            self.invalid("spec", spec, "minAvailable and maxUnavailable cannot be both set");
        }
        self.at_most_all("spec.minAvailable", spec.min_available.unwrap_or_default());
        self.at_most_all("spec.maxUnavailable", spec.max_unavailable.unwrap_or_default());
    }

    fn autoscaler(&mut self, spec: &AutoscalerSpec) {
        if spec.min_replicas < 1 {
            self.invalid("spec.minReplicas", spec.min_replicas, "must be greater than or equal to 1");
        }
        if spec.max_replicas < spec.min_replicas {
            self.invalid("spec.maxReplicas", spec.max_replicas, "must be greater than or equal to `minReplicas`");
        }
        if let Some(percent @ ..1) = spec.cpu_target().and_then(|target| target.average_utilization) {
            self.invalid("spec.metrics[0].resource.target.averageUtilization", percent, "must be greater than 0");
        }
    }
}

//! `older-version`: a field in the input that the stated version of Kubernetes lacks, or treats otherwise.
//!
//! The run itself uses the field, as the simulated version does.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    api::{Kind, Object, Version},
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, context::pod_field},
    words::list,
};

pub const RULE: Rule = Rule { code: Code::OlderVersion, severity: Severity::Warning, scope: Scope::Run, check };

/// What a path starts from.
#[derive(Clone, Copy)]
enum Within {
    PodSpec,
    Container,
    PodMetadata,
    JobSpec,
    Spec(Kind),
}

struct Change {
    /// The first minor version in which it is on by default.
    since: u32,
    within: Within,
    /// Keys apart by spaces. `*` is each item of a list, and `key=value` asks for one value.
    path: &'static str,
    /// What happens before that version.
    effect: &'static str,
    /// The older version has the field.
    is_known: bool,
}

const fn lacks(since: u32, within: Within, path: &'static str, effect: &'static str) -> Change {
    Change { since, within, path, effect, is_known: false }
}

const fn differs(since: u32, within: Within, path: &'static str, effect: &'static str) -> Change {
    Change { since, within, path, effect, is_known: true }
}

const NO_HANDLER: &str = "the probe or hook is left with no action, so the API server refuses the object";
const ALL_REVISIONS: &str = "the rule counts the pods of every revision, so a rollout may get stuck";
const NO_TIMEOUT: &str = "an exec probe has no timeout, so a slow command passes";

#[rustfmt::skip]
const CHANGES: &[Change] = {
    use {Kind::*, Within::*};
    &[
        lacks(18, Container, "startupProbe", "the liveness probe starts at once, and may kill a slow starter"),
        lacks(18, PodSpec, "topologySpreadConstraints", "pods are not spread"),
        lacks(18, Spec(HorizontalPodAutoscaler), "behavior", "the default windows and rates apply"),
        differs(20, Container, "livenessProbe exec", NO_TIMEOUT),
        differs(20, Container, "readinessProbe exec", NO_TIMEOUT),
        differs(20, Container, "startupProbe exec", NO_TIMEOUT),
        lacks(21, JobSpec, "ttlSecondsAfterFinished", "a finished Job stays"),
        lacks(21, JobSpec, "ttlSecondsAfterFinished=0", "a finished Job stays"),
        differs(21, Spec(PodDisruptionBudget), "selector={}", "an empty selector covers no pod, and not every pod"),
        lacks(22, PodMetadata, "annotations controller.kubernetes.io/pod-deletion-cost", "it does not decide which pod goes first"),
        lacks(22, Spec(DaemonSet), "updateStrategy rollingUpdate maxSurge", "the old pod stops before the new one starts, and maxUnavailable: 0 is refused"),
        lacks(22, JobSpec, "suspend", "the Job starts at once"),
        lacks(22, JobSpec, "completionMode=Indexed", "its pods get no index"),
        lacks(23, Spec(StatefulSet), "minReadySeconds", "the next pod is replaced as soon as the last is ready"),
        lacks(24, Container, "livenessProbe grpc", NO_HANDLER),
        lacks(24, Container, "readinessProbe grpc", NO_HANDLER),
        lacks(24, Container, "startupProbe grpc", NO_HANDLER),
        lacks(25, Spec(CronJob), "timeZone", "the schedule follows the control plane's own time zone"),
        lacks(26, JobSpec, "podFailurePolicy", "every failed pod counts toward backoffLimit, and none fails the Job at once"),
        differs(26, Spec(Node), "taints * key=node.kubernetes.io/out-of-service", "the taint frees no pod and no volume"),
        lacks(26, PodSpec, "topologySpreadConstraints * nodeAffinityPolicy=Ignore", "only the nodes that the pod selects count"),
        lacks(26, PodSpec, "topologySpreadConstraints * nodeTaintsPolicy=Honor", "tainted nodes count too"),
        lacks(27, PodSpec, "topologySpreadConstraints * matchLabelKeys", ALL_REVISIONS),
        lacks(27, PodSpec, "topologySpreadConstraints * minDomains", "only the domains that exist count"),
        lacks(27, PodSpec, "schedulingGates", "the pod is scheduled at once"),
        lacks(27, Spec(PodDisruptionBudget), "unhealthyPodEvictionPolicy", "a pod that is not ready can block a drain"),
        lacks(27, Spec(PersistentVolumeClaim), "accessModes *=ReadWriteOncePod", "the API server refuses the claim"),
        lacks(27, Spec(StatefulSet), "volumeClaimTemplates * spec accessModes *=ReadWriteOncePod", "the API server refuses its claims"),
        lacks(27, Spec(StatefulSet), "persistentVolumeClaimRetentionPolicy", "its claims are always kept"),
        lacks(27, Spec(StatefulSet), "ordinals start", "its pods are numbered from 0"),
        differs(27, JobSpec, "backoffLimit", "the wait before a retry is not counted from a pod's end, so retries come at other times"),
        differs(28, Spec(StatefulSet), "podManagementPolicy=Parallel", "pods are created one by one, so a large set starts more slowly"),
        lacks(29, PodSpec, "initContainers * restartPolicy", "the sidecar is a plain init container, so the pod does not start until it exits"),
        lacks(29, JobSpec, "podReplacementPolicy=Failed", "a replacement starts while the old pod is still stopping"),
        lacks(29, JobSpec, "backoffLimitPerIndex", "all indexes share one backoffLimit"),
        lacks(29, JobSpec, "backoffLimitPerIndex=0", "all indexes share one backoffLimit"),
        lacks(29, JobSpec, "maxFailedIndexes", "failed indexes are not counted"),
        lacks(30, Container, "lifecycle preStop sleep", NO_HANDLER),
        lacks(30, Container, "lifecycle postStart sleep", NO_HANDLER),
        lacks(31, JobSpec, "successPolicy", "every index must succeed"),
        lacks(31, PodSpec, "affinity podAntiAffinity requiredDuringSchedulingIgnoredDuringExecution * matchLabelKeys", ALL_REVISIONS),
        lacks(31, PodSpec, "affinity podAntiAffinity requiredDuringSchedulingIgnoredDuringExecution * mismatchLabelKeys", ALL_REVISIONS),
        lacks(31, PodSpec, "affinity podAffinity requiredDuringSchedulingIgnoredDuringExecution * matchLabelKeys", ALL_REVISIONS),
        lacks(31, PodSpec, "affinity podAffinity requiredDuringSchedulingIgnoredDuringExecution * mismatchLabelKeys", ALL_REVISIONS),
        lacks(32, JobSpec, "managedBy", "the built-in controller runs the Job"),
        lacks(33, Container, "lifecycle preStop sleep seconds=0", "the API server refuses a sleep of 0 seconds"),
        lacks(34, PodSpec, "resources", "only the containers' own requests and limits count"),
        lacks(35, Spec(HorizontalPodAutoscaler), "behavior scaleUp tolerance", "the tolerance is 10%"),
        lacks(35, Spec(HorizontalPodAutoscaler), "behavior scaleDown tolerance", "the tolerance is 10%"),
    ]
};

fn check(cx: &RuleContext) -> Vec<Finding> {
    let Some(version) = cx.server().registry().version else { return Vec::new() };
    let mut found: BTreeMap<usize, Vec<(&Object, String)>> = BTreeMap::new();
    for object in cx.server().ever() {
        // A dump has only what its own cluster knows.
        let Some(manifest) = cx.origin(object.id).filter(|it| !it.is_dumped()) else { continue };
        for (place, change) in CHANGES.iter().enumerate().filter(|(_, it)| version.0 < it.since) {
            if let Some(field) = change.field_in(object, &manifest.json) {
                found.entry(place).or_default().push((object, field));
            }
        }
    }
    found.into_iter().map(|(place, users)| CHANGES[place].finding(cx, version, &users)).collect()
}

impl Change {
    /// The path of the first such field in an object's manifest.
    fn field_in(&self, object: &Object, manifest: &Value) -> Option<String> {
        let in_pod = |field: &str| object.pod_spec().map(|_| pod_field(object, field));
        let starts = match (self.within, object.built_in_kind()) {
            (Within::PodSpec, _) => vec![in_pod("")?],
            (Within::Container, _) => vec![in_pod("containers.*")?, in_pod("initContainers.*")?],
            (Within::PodMetadata, _) => vec![format!("{}metadata", in_pod("")?.strip_suffix("spec.")?)],
            (Within::JobSpec, Kind::Job) => vec!["spec".into()],
            (Within::JobSpec, Kind::CronJob) => vec!["spec.jobTemplate.spec".into()],
            (Within::Spec(kind), own) if kind == own => vec!["spec".into()],
            _ => return None,
        };
        let (path, value) = self.path.split_once('=').map_or((self.path, None), |(path, value)| (path, Some(value)));
        starts.iter().find_map(|start| {
            let keys: Vec<&str> = start.split_terminator('.').chain(path.split(' ')).collect();
            find(manifest, &keys, value).map(|field| field.trim_start_matches('.').into())
        })
    }

    fn finding(&self, cx: &RuleContext, version: Version, users: &[(&Object, String)]) -> Finding {
        let (first, field) = &users[0];
        let name = self.path.replace(" *", "[]").replace(' ', ".").replace('=', ": ");
        let (who, since) = (list(users.iter().map(|(it, _)| it.short_path())), Version(self.since));
        let uses = if users.len() == 1 { "uses" } else { "use" };
        let verdict = if self.is_known { "treats otherwise" } else { "does not have" };
        let mut finding = RULE.finding(first, format!("{who} {uses} {name}, which Kubernetes {version} {verdict}"));
        finding.why.push(format!("before {since}, {}", self.effect));
        if self.is_known {
            finding.severity = Severity::Note;
        } else {
            finding.why.push(
                "a server drops such a field, or refuses the object, unless it has a feature gate for it turned on"
                    .into(),
            );
        }
        if self.since <= Version::SIMULATED.0 {
            finding.why.push(format!("this run treats it as {} does", Version::SIMULATED));
        }
        finding.blame(cx, first.id, field);
        finding
    }
}

/// The path to a field that has the wanted value. With none, any value will do that is not zero or empty.
fn find(json: &Value, keys: &[&str], wanted: Option<&str>) -> Option<String> {
    match keys {
        [] => {
            let text = json.as_str().map_or_else(|| json.to_string(), String::from);
            let is_unset = ["null", "false", "0", "0%", "", "[]", "{}"].contains(&text.as_str());
            wanted.map_or(!is_unset, |wanted| text == wanted).then(String::new)
        }
        ["*", rest @ ..] => {
            let mut items = json.as_array()?.iter().enumerate();
            items.find_map(|(place, item)| Some(format!("[{place}]{}", find(item, rest, wanted)?)))
        }
        [key, rest @ ..] => Some(format!(".{key}{}", find(json.get(key)?, rest, wanted)?)),
    }
}

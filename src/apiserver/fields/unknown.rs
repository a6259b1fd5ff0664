//! Which fields exist, so that a misspelt one is never passed over in silence.

use serde_json::Value;

use crate::{
    api::{ApiError, FieldError, Kind, StatusReason, catalog},
    words::{hint, nearest},
};

/// A field that the API does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// As in `spec.strategy.rollingUpdate.maxUnavaliable`.
    pub path: String,
    /// The field that it most resembles.
    pub meant: Option<&'static str>,
    /// Inside a pod spec, where it may simply be newer than rollsim.
    pub tolerated: bool,
}

impl Unknown {
    pub fn remove_from(&self, json: &mut Value) {
        let pointer = format!("/{}", self.path.replace(['.', '['], "/").replace(']', ""));
        let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
        if let Some(Value::Object(fields)) = json.pointer_mut(parent) {
            fields.remove(key);
        }
    }

    /// ": did you mean …?", or nothing.
    pub fn hint(&self) -> String {
        hint(self.meant)
    }
}

/// The fields of a type. `name:Type` is a field, or a list, whose own fields are checked too.
fn fields_of(shape: &str) -> &'static str {
    match shape {
        "Meta" => {
            "name generateName namespace selfLink uid resourceVersion generation creationTimestamp deletionTimestamp \
                   deletionGracePeriodSeconds labels annotations ownerReferences finalizers managedFields clusterName"
        }
        "Deployment" => {
            "replicas selector:Selector template:Template strategy:Strategy minReadySeconds revisionHistoryLimit \
                         paused progressDeadlineSeconds rollbackTo"
        }
        "ReplicaSet" => "replicas selector:Selector template:Template minReadySeconds",
        "ReplicationController" => "replicas selector template:Template minReadySeconds",
        "StatefulSet" => {
            "replicas selector:Selector template:Template volumeClaimTemplates serviceName podManagementPolicy \
                          updateStrategy:SetStrategy revisionHistoryLimit minReadySeconds ordinals \
                          persistentVolumeClaimRetentionPolicy"
        }
        "DaemonSet" => {
            "selector:Selector template:Template updateStrategy:Strategy minReadySeconds revisionHistoryLimit \
                        templateGeneration"
        }
        "Job" => {
            "parallelism completions activeDeadlineSeconds podFailurePolicy successPolicy backoffLimit \
                  backoffLimitPerIndex maxFailedIndexes selector:Selector manualSelector template:Template \
                  ttlSecondsAfterFinished completionMode suspend podReplacementPolicy managedBy"
        }
        "DeploymentConfig" => {
            "replicas selector template:Template strategy:ConfigStrategy triggers:Trigger minReadySeconds \
                               revisionHistoryLimit test paused"
        }
        "PodDisruptionBudget" => "minAvailable maxUnavailable selector:Selector unhealthyPodEvictionPolicy",
        "ResourceQuota" => "hard scopes scopeSelector",
        "HorizontalPodAutoscaler" => {
            "scaleTargetRef minReplicas maxReplicas metrics behavior:Behavior \
                                      targetCPUUtilizationPercentage scaleRef cpuUtilization"
        }
        "PersistentVolumeClaim" => {
            "accessModes selector resources volumeName storageClassName volumeMode dataSource \
                                    dataSourceRef volumeAttributesClassName"
        }
        "Behavior" => "scaleUp:Rules scaleDown:Rules",
        "Rules" => "stabilizationWindowSeconds selectPolicy policies tolerance",
        "Selector" => "matchLabels matchExpressions",
        "Strategy" => "type rollingUpdate:Limits",
        "Limits" => "maxSurge maxUnavailable",
        "SetStrategy" => "type rollingUpdate:Partition",
        "Partition" => "partition maxUnavailable",
        "ConfigStrategy" => {
            "type customParams recreateParams:Recreate rollingParams:Rolling resources labels annotations \
                             activeDeadlineSeconds"
        }
        "Recreate" => "timeoutSeconds pre:Hook mid:Hook post:Hook",
        "Rolling" => "updatePeriodSeconds intervalSeconds timeoutSeconds maxUnavailable maxSurge pre:Hook post:Hook",
        "Hook" => "failurePolicy execNewPod tagImages",
        "Trigger" => "type imageChangeParams",
        "Template" => "metadata:Meta spec:Pod",
        "Pod" => {
            "volumes initContainers:Container containers:Container ephemeralContainers restartPolicy \
                  terminationGracePeriodSeconds activeDeadlineSeconds dnsPolicy nodeSelector serviceAccountName \
                  serviceAccount automountServiceAccountToken nodeName hostNetwork hostPID hostIPC shareProcessNamespace \
                  securityContext imagePullSecrets hostname subdomain affinity:Affinity schedulerName \
                  tolerations:Toleration hostAliases priorityClassName priority dnsConfig readinessGates runtimeClassName \
                  enableServiceLinks preemptionPolicy overhead topologySpreadConstraints:Spread setHostnameAsFQDN os \
                  hostUsers schedulingGates resourceClaims resources hostnameOverride"
        }
        "Container" => {
            "name image command args workingDir ports:Port envFrom env resources:Needs resizePolicy \
                        restartPolicy restartPolicyRules volumeMounts volumeDevices livenessProbe:Probe \
                        readinessProbe:Probe startupProbe:Probe lifecycle:Lifecycle terminationMessagePath \
                        terminationMessagePolicy imagePullPolicy securityContext stdin stdinOnce tty"
        }
        "Port" => "name hostPort containerPort protocol hostIP",
        "Needs" => "limits requests claims",
        "Probe" => {
            "exec httpGet tcpSocket grpc initialDelaySeconds timeoutSeconds periodSeconds successThreshold \
                    failureThreshold terminationGracePeriodSeconds"
        }
        "Lifecycle" => "postStart preStop stopSignal",
        "Affinity" => "nodeAffinity:Preference podAffinity:Terms podAntiAffinity:Terms",
        "Preference" => {
            "requiredDuringSchedulingIgnoredDuringExecution preferredDuringSchedulingIgnoredDuringExecution"
        }
        "Terms" => {
            "requiredDuringSchedulingIgnoredDuringExecution:Term preferredDuringSchedulingIgnoredDuringExecution"
        }
        "Term" => "labelSelector:Selector namespaces topologyKey namespaceSelector matchLabelKeys mismatchLabelKeys",
        "Toleration" => "key operator value effect tolerationSeconds",
        "Spread" => {
            "maxSkew topologyKey whenUnsatisfiable labelSelector:Selector minDomains nodeAffinityPolicy \
                     nodeTaintsPolicy matchLabelKeys"
        }
        _ => "",
    }
}

/// The fields of a manifest that its kind does not have.
pub fn unknown(json: &Value) -> Vec<Unknown> {
    let kind = json["kind"].as_str().unwrap_or_default();
    let foreign = catalog::is_foreign(kind, json["apiVersion"].as_str().unwrap_or_default());
    let mut found = Vec::new();
    if Kind::named(kind) != Kind::Other && !fields_of(kind).is_empty() && !foreign {
        check(json, "apiVersion kind metadata:Meta spec status", "", false, &mut found);
        check(&json["spec"], fields_of(kind), "spec.", kind == "Pod", &mut found);
    }
    found
}

fn check(json: &Value, fields: &'static str, path: &str, tolerated: bool, found: &mut Vec<Unknown>) {
    let known = || fields.split(' ').map(|field| field.split_once(':').unwrap_or((field, "")));
    for (key, value) in json.as_object().into_iter().flatten().filter(|(key, _)| !key.starts_with('$')) {
        match known().find(|(name, _)| name == key) {
            None => found.push(Unknown {
                path: format!("{path}{key}"),
                meant: nearest(key, known().map(|it| it.0)),
                tolerated,
            }),
            Some((_, "")) => {}
            Some((_, shape)) => {
                let (fields, tolerated) = (fields_of(shape), tolerated || shape == "Pod");
                check(value, fields, &format!("{path}{key}."), tolerated, found);
                for (index, item) in value.as_array().into_iter().flatten().enumerate() {
                    check(item, fields, &format!("{path}{key}[{index}]."), tolerated, found);
                }
            }
        }
    }
}

/// Strict decoding: refuses an object for its unknown fields, apart from the tolerated ones.
pub fn refuse(json: &Value, unknown: &[Unknown]) -> Result<(), ApiError> {
    let error = |it: &Unknown| FieldError { field: it.path.clone(), problem: format!("unknown field{}", it.hint()) };
    let refused: Vec<FieldError> = unknown.iter().filter(|it| !it.tolerated).map(error).collect();
    if refused.is_empty() {
        return Ok(());
    }
    let kind = json["kind"].as_str().unwrap_or_default();
    let version = json["apiVersion"].as_str().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
    let message = format!("{kind} in version {version:?} cannot be handled as a {kind}: {}", strict(&refused));
    Err(ApiError::about(StatusReason::BadRequest, message, refused))
}

/// The server's words for fields that do not exist.
pub fn strict(unknown: &[FieldError]) -> String {
    let each: Vec<String> = unknown.iter().map(|it| format!("unknown field {:?}", it.field)).collect();
    format!("strict decoding error: {}", each.join(", "))
}

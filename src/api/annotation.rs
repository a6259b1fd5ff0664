//! The annotation, label and finalizer keys that controllers and tools agree on.

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
pub const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONES: [&str; 2] = ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];

pub const REVISION: &str = "deployment.kubernetes.io/revision";
pub const REVISION_HISTORY: &str = "deployment.kubernetes.io/revision-history";
pub const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
pub const MAX_REPLICAS: &str = "deployment.kubernetes.io/max-replicas";
pub const ROLLBACK_TO: &str = "deprecated.deployment.rollback.to";
pub const TEMPLATE_HASH: &str = "pod-template-hash";
pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
pub const REVISION_HASH: &str = "controller-revision-hash";
pub const SCHEDULED_FOR: &str = "batch.kubernetes.io/cronjob-scheduled-timestamp";
pub const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
pub const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";
pub const INDEX_FAILURES_IGNORED: &str = "batch.kubernetes.io/job-index-ignored-failure-count";

/// What is never copied between a Deployment and its ReplicaSets.
pub const NOT_COPIED: [&str; 6] =
    [LAST_APPLIED, REVISION, REVISION_HISTORY, DESIRED_REPLICAS, MAX_REPLICAS, ROLLBACK_TO];

pub const CONFIG_NAME: &str = "openshift.io/deployment-config.name";
pub const CONFIG_VERSION: &str = "openshift.io/deployment-config.latest-version";
pub const ENCODED_CONFIG: &str = "openshift.io/encoded-deployment-config";
pub const ROLLOUT_PHASE: &str = "openshift.io/deployment.phase";
pub const ROLLOUT_REASON: &str = "openshift.io/deployment.status-reason";
pub const ROLLOUT_CANCELLED: &str = "openshift.io/deployment.cancelled";
pub const ROLLOUT_REPLICAS: &str = "openshift.io/deployment.replicas";
pub const ROLLOUT_TARGET: &str = "kubectl.kubernetes.io/desired-replicas";
pub const ROLLOUT_NAME: &str = "openshift.io/deployment.name";
pub const DEPLOYER_POD: &str = "openshift.io/deployer-pod.name";
pub const DEPLOYER_FOR: &str = "openshift.io/deployer-pod-for.name";
pub const DEPLOYER_TYPE: &str = "openshift.io/deployer-pod.type";
pub const IMAGE_TRIGGERS: &str = "image.openshift.io/triggers";

pub const HELM_HOOK: &str = "helm.sh/hook";
pub const HELM_RELEASE: &str = "meta.helm.sh/release-name";
pub const HELM_RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// On an object that rollsim has made up, since the input only implies it.
pub const ASSUMED: &str = "rollsim/assumed";
/// The codes of the findings that a plan accepts for this object.
pub const ALLOW: &str = "rollsim/allow";
/// The label of an assumed node, which passes every node selector.
pub const ANY_LABELS: &str = "rollsim/any-labels";
/// On an assumed node: the DaemonSets that a dump shows not to be on it.
pub const NO_DAEMONS: &str = "rollsim/no-daemons";

pub const FOREGROUND: &str = "foregroundDeletion";
pub const ORPHAN: &str = "orphan";
pub const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
pub const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";

//! The kinds that the server knows: their names on the command line, and the API versions that serve them.

use crate::words::nearest;

/// The kinds that play a part in a rollout. Everything else is stored as it came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Pod,
    ReplicaSet,
    ReplicationController,
    Deployment,
    DeploymentConfig,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    ControllerRevision,
    Node,
    PersistentVolumeClaim,
    PersistentVolume,
    ResourceQuota,
    PodDisruptionBudget,
    HorizontalPodAutoscaler,
    ImageStream,
    Service,
    EndpointSlice,
    Other,
}

impl Kind {
    pub const COUNT: usize = Self::Other as usize + 1;

    /// The kinds that make pods, the highest owners first.
    pub const WORKLOADS: [Self; 7] = [
        Self::Deployment,
        Self::DeploymentConfig,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
        Self::ReplicaSet,
        Self::ReplicationController,
    ];

    pub fn named(name: &str) -> Self {
        by_kind(name).map_or(Self::Other, |entry| entry.kind)
    }

    /// The kind of a manifest. A namesake in somebody else's group is not the built-in kind.
    pub fn of(api_version: &str, kind: &str) -> Self {
        if is_foreign(kind, api_version) { Self::Other } else { Self::named(kind) }
    }

    pub fn is_workload(self) -> bool {
        Self::WORKLOADS.contains(&self)
    }

    /// The catalogue entry of a kind that is not [`Kind::Other`].
    pub fn entry(self) -> &'static Entry {
        &CATALOG[self as usize]
    }
}

/// What tells one kind from another. The core group is the empty string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupKind<'a> {
    pub group: &'a str,
    pub kind: &'a str,
}

impl<'a> GroupKind<'a> {
    /// A built-in kind is the same in each group that has served it, as a Deployment is in `extensions` and `apps`.
    pub fn of(api_version: &'a str, kind: &'a str) -> Self {
        let built_in = by_kind(kind).filter(|_| !is_foreign(kind, api_version));
        Self { group: group_of(built_in.map_or(api_version, |it| it.api_version)), kind }
    }
}

impl From<&Entry> for GroupKind<'_> {
    fn from(entry: &Entry) -> Self {
        Self { group: group_of(entry.api_version), kind: entry.name }
    }
}

impl From<Kind> for GroupKind<'_> {
    fn from(kind: Kind) -> Self {
        kind.entry().into()
    }
}

/// `apps` for `apps/v1`, and nothing for `v1`.
pub fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

/// One built-in kind, as `kubectl api-resources` lists it.
#[derive(Debug)]
pub struct Entry {
    pub kind: Kind,
    pub name: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
    pub short: &'static str,
    pub namespaced: bool,
}

const fn entry(kind: Kind, name: &'static str, api: &'static str, plural: &'static str, short: &'static str) -> Entry {
    Entry { kind, name, api_version: api, plural, short, namespaced: true }
}

const fn inert(name: &'static str, api_version: &'static str, plural: &'static str, short: &'static str) -> Entry {
    entry(Kind::Other, name, api_version, plural, short)
}

const fn global(entry: Entry) -> Entry {
    Entry { namespaced: false, ..entry }
}

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

/// The simulated kinds in the order of [`Kind`], then those that are only stored.
pub static CATALOG: &[Entry] = &[
    entry(Kind::Pod, "Pod", "v1", "pods", "po"),
    entry(Kind::ReplicaSet, "ReplicaSet", "apps/v1", "replicasets", "rs"),
    entry(Kind::ReplicationController, "ReplicationController", "v1", "replicationcontrollers", "rc"),
    entry(Kind::Deployment, "Deployment", "apps/v1", "deployments", "deploy"),
    entry(Kind::DeploymentConfig, "DeploymentConfig", "apps.openshift.io/v1", "deploymentconfigs", "dc"),
    entry(Kind::StatefulSet, "StatefulSet", "apps/v1", "statefulsets", "sts"),
    entry(Kind::DaemonSet, "DaemonSet", "apps/v1", "daemonsets", "ds"),
    entry(Kind::Job, "Job", "batch/v1", "jobs", ""),
    entry(Kind::CronJob, "CronJob", "batch/v1", "cronjobs", "cj"),
    entry(Kind::ControllerRevision, "ControllerRevision", "apps/v1", "controllerrevisions", ""),
    global(entry(Kind::Node, "Node", "v1", "nodes", "no")),
    entry(Kind::PersistentVolumeClaim, "PersistentVolumeClaim", "v1", "persistentvolumeclaims", "pvc"),
    global(entry(Kind::PersistentVolume, "PersistentVolume", "v1", "persistentvolumes", "pv")),
    entry(Kind::ResourceQuota, "ResourceQuota", "v1", "resourcequotas", "quota"),
    entry(Kind::PodDisruptionBudget, "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", "pdb"),
    entry(
        Kind::HorizontalPodAutoscaler,
        "HorizontalPodAutoscaler",
        "autoscaling/v2",
        "horizontalpodautoscalers",
        "hpa",
    ),
    entry(Kind::ImageStream, "ImageStream", "image.openshift.io/v1", "imagestreams", "is"),
    entry(Kind::Service, "Service", "v1", "services", "svc"),
    entry(Kind::EndpointSlice, "EndpointSlice", "discovery.k8s.io/v1", "endpointslices", ""),
    inert("Endpoints", "v1", "endpoints", "ep"),
    inert("ConfigMap", "v1", "configmaps", "cm"),
    inert("Secret", "v1", "secrets", ""),
    inert("ServiceAccount", "v1", "serviceaccounts", "sa"),
    inert("Event", "v1", "events", "ev"),
    inert("LimitRange", "v1", "limitranges", "limits"),
    inert("PodTemplate", "v1", "podtemplates", ""),
    inert("Lease", "coordination.k8s.io/v1", "leases", ""),
    inert("Ingress", "networking.k8s.io/v1", "ingresses", "ing"),
    inert("NetworkPolicy", "networking.k8s.io/v1", "networkpolicies", "netpol"),
    inert("Role", RBAC, "roles", ""),
    inert("RoleBinding", RBAC, "rolebindings", ""),
    inert("Route", "route.openshift.io/v1", "routes", ""),
    inert("BuildConfig", "build.openshift.io/v1", "buildconfigs", "bc"),
    inert("Template", "template.openshift.io/v1", "templates", ""),
    global(inert("Namespace", "v1", "namespaces", "ns")),
    global(inert("ClusterRole", RBAC, "clusterroles", "")),
    global(inert("ClusterRoleBinding", RBAC, "clusterrolebindings", "")),
    global(inert("IngressClass", "networking.k8s.io/v1", "ingressclasses", "")),
    global(inert("StorageClass", "storage.k8s.io/v1", "storageclasses", "sc")),
    global(inert("CSIDriver", "storage.k8s.io/v1", "csidrivers", "")),
    global(inert("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", "pc")),
    global(inert("APIService", "apiregistration.k8s.io/v1", "apiservices", "")),
    global(inert("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions", "crd")),
    global(inert("ValidatingWebhookConfiguration", ADMISSION, "validatingwebhookconfigurations", "")),
    global(inert("MutatingWebhookConfiguration", ADMISSION, "mutatingwebhookconfigurations", "")),
    global(inert("ValidatingAdmissionPolicy", ADMISSION, "validatingadmissionpolicies", "")),
    global(inert("ValidatingAdmissionPolicyBinding", ADMISSION, "validatingadmissionpolicybindings", "")),
    global(inert("CertificateSigningRequest", "certificates.k8s.io/v1", "certificatesigningrequests", "csr")),
    global(inert("RuntimeClass", "node.k8s.io/v1", "runtimeclasses", "")),
    global(inert("CSINode", "storage.k8s.io/v1", "csinodes", "")),
    global(inert("VolumeAttachment", "storage.k8s.io/v1", "volumeattachments", "")),
    inert("CSIStorageCapacity", "storage.k8s.io/v1", "csistoragecapacities", ""),
    global(inert("DeviceClass", "resource.k8s.io/v1", "deviceclasses", "")),
    global(inert("ResourceSlice", "resource.k8s.io/v1", "resourceslices", "")),
    inert("ResourceClaim", "resource.k8s.io/v1", "resourceclaims", ""),
    global(inert("OAuthClient", "oauth.openshift.io/v1", "oauthclients", "")),
];

pub fn by_kind(name: &str) -> Option<&'static Entry> {
    CATALOG.iter().find(|entry| entry.name == name)
}

/// Finds a kind by any of its spellings: `deploy`, `deployments`, `Deployment`, `deployment.apps`.
pub fn by_spelling(word: &str) -> Option<&'static Entry> {
    let word = word.split('.').next().filter(|word| !word.is_empty())?;
    CATALOG
        .iter()
        .find(|entry| [entry.name, entry.plural, entry.short].iter().any(|own| own.eq_ignore_ascii_case(word)))
}

/// The plural of any kind, guessed for custom ones as kubectl does.
pub fn plural(kind: &str) -> String {
    let lower = kind.to_lowercase();
    match (by_kind(kind), lower.strip_suffix('y')) {
        (Some(entry), _) => entry.plural.into(),
        (None, Some(stem)) => format!("{stem}ies"),
        (None, None) if lower.ends_with('s') => lower + "es",
        (None, None) => lower + "s",
    }
}

/// Adds an API group as the tools print it: `deployment` and `apps/v1` give `deployment.apps`.
pub fn with_group(word: &str, api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, _)) => format!("{word}.{group}"),
        None => word.into(),
    }
}

/// Whether a server has an API version for a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionSupport {
    Current,
    /// Last served by the release before this minor version.
    RetiredIn(u32),
    /// The same name in a group of somebody else's, such as Knative's `Service`.
    Foreign,
    Never,
}

pub fn is_foreign(kind: &str, api_version: &str) -> bool {
    version_support(kind, api_version) == VersionSupport::Foreign
}

pub fn version_support(kind: &str, api_version: &str) -> VersionSupport {
    let Some(entry) = by_kind(kind) else {
        // A custom resource's group has a dot, so without one a kind that resembles a known one is a misspelling.
        let is_built_in = !group_of(api_version).contains('.') || api_version == "apps.openshift.io/v1";
        let is_misspelt = is_built_in && nearest(kind, CATALOG.iter().map(|it| it.name)).is_some();
        return if is_misspelt { VersionSupport::Never } else { VersionSupport::Current };
    };
    match (kind, api_version) {
        _ if api_version == entry.api_version => VersionSupport::Current,
        ("HorizontalPodAutoscaler", "autoscaling/v1") | ("Event", "events.k8s.io/v1") => VersionSupport::Current,
        ("Deployment" | "ReplicaSet" | "DaemonSet" | "NetworkPolicy", "extensions/v1beta1")
        | ("Deployment" | "StatefulSet" | "ControllerRevision", "apps/v1beta1")
        | ("Deployment" | "ReplicaSet" | "DaemonSet" | "StatefulSet" | "ControllerRevision", "apps/v1beta2") => {
            VersionSupport::RetiredIn(16)
        }
        ("HorizontalPodAutoscaler", "extensions/v1beta1") => VersionSupport::RetiredIn(6),
        ("PodDisruptionBudget", "policy/v1beta1") | ("CronJob", "batch/v1beta1") => VersionSupport::RetiredIn(25),
        ("HorizontalPodAutoscaler", "autoscaling/v2beta1") => VersionSupport::RetiredIn(25),
        ("HorizontalPodAutoscaler", "autoscaling/v2beta2") => VersionSupport::RetiredIn(26),
        ("EndpointSlice", "discovery.k8s.io/v1beta1") => VersionSupport::RetiredIn(25),
        ("Ingress", "extensions/v1beta1") => VersionSupport::RetiredIn(22),
        // OpenShift 3 served its kinds without a group.
        (_, "v1") if entry.api_version.contains("openshift.io") => VersionSupport::RetiredIn(13),
        _ if entry.kind == Kind::Other && api_version == format!("{}beta1", entry.api_version) => {
            VersionSupport::RetiredIn(22)
        }
        _ if group_of(api_version).contains('.') && group_of(api_version) != group_of(entry.api_version) => {
            VersionSupport::Foreign
        }
        _ => VersionSupport::Never,
    }
}

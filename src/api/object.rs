//! An API object of any kind.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::*;

/// An object of a kind that is only stored, or that belongs to a user's controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Untyped {
    pub api_version: Text,
    pub kind: Text,
    /// Everything but `apiVersion`, `kind` and `metadata`.
    pub fields: Map<String, Value>,
}

/// What follows an object's metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    Pod(Pod),
    ReplicaSet(ReplicaSet),
    ReplicationController(ReplicaSet),
    Deployment(Deployment),
    DeploymentConfig(DeploymentConfig),
    StatefulSet(StatefulSet),
    DaemonSet(DaemonSet),
    Job(Job),
    CronJob(CronJob),
    ControllerRevision(ControllerRevision),
    Node(Node),
    PersistentVolumeClaim(PersistentVolumeClaim),
    PersistentVolume(PersistentVolume),
    ResourceQuota(ResourceQuota),
    PodDisruptionBudget(PodDisruptionBudget),
    HorizontalPodAutoscaler(HorizontalPodAutoscaler),
    ImageStream(ImageStream),
    Service(Service),
    EndpointSlice(EndpointSlice),
    Other(Arc<Untyped>),
}

/// One version of a Kubernetes object.
#[derive(Clone, PartialEq, Eq)]
pub struct Object {
    pub(crate) id: Id,
    pub(crate) meta: Meta,
    pub(crate) body: Body,
}

/// Defines a pair of accessors that give the body if it is of one kind.
macro_rules! bodies {
    ($($read:ident $(, $write:ident)?: $type:ident = $($variant:ident)|+;)*) => {$(
        bodies!(@read $read $type $($variant)+);
        bodies!(@write [$($write)?] $type $($variant)+);
    )*};
    (@read $read:ident $type:ident $($variant:ident)+) => {
        pub(crate) fn $read(&self) -> Option<&$type> {
            if let $(Body::$variant(body))|+ = &self.body { Some(body) } else { None }
        }
    };
    (@write [] $($rest:tt)*) => {};
    (@write [$write:ident] $type:ident $($variant:ident)+) => {
        /// Changes the body, if it is of this kind.
        pub(crate) fn $write(&mut self, edit: impl FnOnce(&mut $type)) {
            if let $(Body::$variant(body))|+ = &mut self.body {
                edit(body);
            }
        }
    };
}

impl Object {
    bodies! {
        pod, edit_pod: Pod = Pod;
        replica_set, edit_replica_set: ReplicaSet = ReplicaSet | ReplicationController;
        deployment, edit_deployment: Deployment = Deployment;
        deployment_config, edit_deployment_config: DeploymentConfig = DeploymentConfig;
        stateful_set, edit_stateful_set: StatefulSet = StatefulSet;
        daemon_set, edit_daemon_set: DaemonSet = DaemonSet;
        job, edit_job: Job = Job;
        cron_job, edit_cron_job: CronJob = CronJob;
        revision, edit_revision: ControllerRevision = ControllerRevision;
        node, edit_node: Node = Node;
        claim, edit_claim: PersistentVolumeClaim = PersistentVolumeClaim;
        volume, edit_volume: PersistentVolume = PersistentVolume;
        quota, edit_quota: ResourceQuota = ResourceQuota;
        budget, edit_budget: PodDisruptionBudget = PodDisruptionBudget;
        autoscaler, edit_autoscaler: HorizontalPodAutoscaler = HorizontalPodAutoscaler;
        image_stream, edit_image_stream: ImageStream = ImageStream;
        service, edit_service: Service = Service;
        endpoint_slice, edit_endpoint_slice: EndpointSlice = EndpointSlice;
    }

    pub(crate) fn new(meta: Meta, body: Body) -> Self {
        Self { id: Id::default(), meta, body }
    }

    pub(crate) fn built_in_kind(&self) -> Kind {
        match self.body {
            Body::Pod(_) => Kind::Pod,
            Body::ReplicaSet(_) => Kind::ReplicaSet,
            Body::ReplicationController(_) => Kind::ReplicationController,
            Body::Deployment(_) => Kind::Deployment,
            Body::DeploymentConfig(_) => Kind::DeploymentConfig,
            Body::StatefulSet(_) => Kind::StatefulSet,
            Body::DaemonSet(_) => Kind::DaemonSet,
            Body::Job(_) => Kind::Job,
            Body::CronJob(_) => Kind::CronJob,
            Body::ControllerRevision(_) => Kind::ControllerRevision,
            Body::Node(_) => Kind::Node,
            Body::PersistentVolumeClaim(_) => Kind::PersistentVolumeClaim,
            Body::PersistentVolume(_) => Kind::PersistentVolume,
            Body::ResourceQuota(_) => Kind::ResourceQuota,
            Body::PodDisruptionBudget(_) => Kind::PodDisruptionBudget,
            Body::HorizontalPodAutoscaler(_) => Kind::HorizontalPodAutoscaler,
            Body::ImageStream(_) => Kind::ImageStream,
            Body::Service(_) => Kind::Service,
            Body::EndpointSlice(_) => Kind::EndpointSlice,
            Body::Other(_) => Kind::Other,
        }
    }

    /// Its kind, such as `ReplicaSet`.
    pub fn kind(&self) -> &str {
        match &self.body {
            Body::Other(other) => &other.kind,
            _ => self.built_in_kind().entry().name,
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.meta.name
    }

    pub(crate) fn api_version(&self) -> &str {
        match &self.body {
            Body::Other(other) => &other.api_version,
            _ => self.built_in_kind().entry().api_version,
        }
    }

    pub(crate) fn group_kind(&self) -> GroupKind<'_> {
        match &self.body {
            Body::Other(other) => GroupKind::of(&other.api_version, &other.kind),
            _ => self.built_in_kind().into(),
        }
    }

    /// A top-level field of a kind that is only stored, or null.
    pub(crate) fn untyped(&self, field: &str) -> &Value {
        match &self.body {
            Body::Other(other) => other.fields.get(field).unwrap_or(&Value::Null),
            _ => &Value::Null,
        }
    }

    /// As findings and JSON name it: `deployment/web`, `replicaset/web-5d4b`.
    pub(crate) fn path(&self) -> String {
        format!("{}/{}", self.kind().to_lowercase(), self.meta.name)
    }

    /// As the timeline names it: `deployment/web`, `rs/web-5d4b`.
    pub(crate) fn short_path(&self) -> String {
        match self.built_in_kind() {
            kind @ (Kind::ReplicaSet | Kind::ReplicationController | Kind::DeploymentConfig)
            | kind @ (Kind::PersistentVolumeClaim | Kind::PodDisruptionBudget | Kind::HorizontalPodAutoscaler) => {
                format!("{}/{}", kind.entry().short, self.meta.name)
            }
            _ => self.path(),
        }
    }

    /// As the server names its collection: `deployments.apps`.
    pub(crate) fn resource(&self) -> String {
        catalog::with_group(&catalog::plural(self.kind()), self.api_version())
    }

    /// The reference by which this object controls another.
    pub(crate) fn as_controller(&self) -> OwnerRef {
        OwnerRef {
            api_version: self.api_version().into(),
            kind: self.kind().into(),
            name: self.meta.name.clone(),
            uid: self.meta.uid,
            controller: true,
            block_owner_deletion: true,
            id: Some(self.id),
        }
    }

    /// Sorts oldest first, as the controllers do: by creation time, then by name.
    pub(crate) fn seniority(&self) -> (Time, &str) {
        (self.meta.created, &self.meta.name)
    }

    /// `spec.replicas`, for the kinds that can be scaled.
    pub fn replicas(&self) -> Option<i64> {
        match &self.body {
            Body::ReplicaSet(set) | Body::ReplicationController(set) => Some(set.spec.replicas),
            Body::Deployment(deployment) => Some(deployment.spec.replicas),
            Body::DeploymentConfig(config) => Some(config.spec.replicas),
            Body::StatefulSet(set) => Some(set.spec.replicas),
            _ => None,
        }
    }

    pub(crate) fn set_replicas(&mut self, replicas: i64) {
        self.edit_replica_set(|set| set.spec_mut().replicas = replicas);
        self.edit_deployment(|deployment| deployment.spec_mut().replicas = replicas);
        self.edit_deployment_config(|config| config.spec_mut().replicas = replicas);
        self.edit_stateful_set(|set| set.spec_mut().replicas = replicas);
    }

    pub(crate) fn template(&self) -> Option<&Template> {
        match &self.body {
            Body::ReplicaSet(set) | Body::ReplicationController(set) => Some(&set.spec.template),
            Body::Deployment(deployment) => Some(&deployment.spec.template),
            Body::DeploymentConfig(config) => Some(&config.spec.template),
            Body::StatefulSet(set) => Some(&set.spec.template),
            Body::DaemonSet(set) => Some(&set.spec.template),
            Body::Job(job) => Some(&job.spec.template),
            Body::CronJob(it) => Some(&it.spec.job_template.spec.template),
            _ => None,
        }
    }

    pub(crate) fn template_mut(&mut self) -> Option<&mut Template> {
        match &mut self.body {
            Body::ReplicaSet(set) | Body::ReplicationController(set) => Some(&mut set.spec_mut().template),
            Body::Deployment(deployment) => Some(&mut deployment.spec_mut().template),
            Body::DeploymentConfig(config) => Some(&mut config.spec_mut().template),
            Body::StatefulSet(set) => Some(&mut set.spec_mut().template),
            Body::DaemonSet(set) => Some(&mut set.spec_mut().template),
            Body::Job(job) => Some(&mut job.spec_mut().template),
            Body::CronJob(it) => Some(&mut it.spec_mut().job_template.spec.template),
            _ => None,
        }
    }

    /// The spec of a pod, or of the pods that a workload makes.
    pub(crate) fn pod_spec(&self) -> Option<&Arc<PodSpec>> {
        self.pod().map(|pod| &pod.spec).or_else(|| Some(&self.template()?.spec))
    }

    /// The labels of a pod, or of the pods that a workload makes.
    pub(crate) fn pod_labels(&self) -> &Labels {
        self.template().map_or(&self.meta.labels, |it| &it.metadata.labels)
    }

    pub(crate) fn set_pod_spec(&mut self, spec: Arc<PodSpec>) {
        match self.template_mut() {
            Some(template) => template.spec = spec,
            None => self.edit_pod(|pod| pod.spec = spec),
        }
    }

    pub(crate) fn selector(&self) -> Option<&Selector> {
        match &self.body {
            Body::ReplicaSet(set) | Body::ReplicationController(set) => set.spec.selector.as_ref(),
            Body::Deployment(deployment) => deployment.spec.selector.as_ref(),
            Body::DeploymentConfig(config) => config.spec.selector.as_ref(),
            Body::StatefulSet(set) => set.spec.selector.as_ref(),
            Body::DaemonSet(set) => set.spec.selector.as_ref(),
            Body::Job(job) => job.spec.selector.as_ref(),
            Body::PodDisruptionBudget(budget) => budget.spec.selector.as_ref(),
            _ => None,
        }
    }

    /// Whether its selector takes in `other`.
    pub(crate) fn selects(&self, other: &Object) -> bool {
        self.meta.namespace == other.meta.namespace
            && self.selector().is_some_and(|selector| selector.matches(&other.meta.labels))
    }

    pub(crate) fn min_ready_seconds(&self) -> i64 {
        match &self.body {
            Body::ReplicaSet(set) | Body::ReplicationController(set) => set.spec.min_ready_seconds,
            Body::Deployment(deployment) => deployment.spec.min_ready_seconds,
            Body::DeploymentConfig(config) => config.spec.min_ready_seconds,
            Body::StatefulSet(set) => set.spec.min_ready_seconds,
            Body::DaemonSet(set) => set.spec.min_ready_seconds,
            _ => 0,
        }
    }

    /// How many of its pods its status counts as of the latest version.
    pub(crate) fn updated_replicas(&self) -> Option<i64> {
        match &self.body {
            Body::Deployment(deployment) => Some(deployment.status.updated_replicas),
            Body::DeploymentConfig(config) => Some(config.status.updated_replicas),
            Body::StatefulSet(set) => Some(set.status.updated_replicas),
            Body::DaemonSet(set) => Some(set.status.updated_number_scheduled),
            _ => None,
        }
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.deployment().is_some_and(|it| it.spec.paused) || self.deployment_config().is_some_and(|it| it.spec.paused)
    }

    pub(crate) fn conditions(&self) -> Option<&Conditions> {
        match &self.body {
            Body::ReplicaSet(set) | Body::ReplicationController(set) => Some(&set.status.conditions),
            Body::Deployment(deployment) => Some(&deployment.status.conditions),
            Body::DeploymentConfig(config) => Some(&config.status.conditions),
            Body::Job(job) => Some(&job.status.conditions),
            Body::Node(node) => Some(&node.status.conditions),
            Body::PodDisruptionBudget(budget) => Some(&budget.status.conditions),
            Body::HorizontalPodAutoscaler(autoscaler) => Some(&autoscaler.status.conditions),
            _ => None,
        }
    }

    /// Whether the two differ in what `metadata.generation` counts.
    pub(crate) fn spec_differs(&self, other: &Self) -> bool {
        use Body::*;
        match (&self.body, &other.body) {
            (Pod(a), Pod(b)) => a.spec != b.spec,
            (ReplicaSet(a), ReplicaSet(b)) | (ReplicationController(a), ReplicationController(b)) => a.spec != b.spec,
            (Deployment(a), Deployment(b)) => a.spec != b.spec,
            (DeploymentConfig(a), DeploymentConfig(b)) => a.spec != b.spec,
            (StatefulSet(a), StatefulSet(b)) => a.spec != b.spec,
            (DaemonSet(a), DaemonSet(b)) => a.spec != b.spec,
            (Job(a), Job(b)) => a.spec != b.spec,
            (CronJob(a), CronJob(b)) => a.spec != b.spec,
            (Service(a), Service(b)) => a.spec != b.spec,
            (Node(a), Node(b)) => a.spec != b.spec,
            (PersistentVolumeClaim(a), PersistentVolumeClaim(b)) => a.spec != b.spec,
            (PersistentVolume(a), PersistentVolume(b)) => a.spec != b.spec,
            (ResourceQuota(a), ResourceQuota(b)) => a.spec != b.spec,
            (PodDisruptionBudget(a), PodDisruptionBudget(b)) => a.spec != b.spec,
            (HorizontalPodAutoscaler(a), HorizontalPodAutoscaler(b)) => a.spec != b.spec,
            (Other(_), Other(_)) => self.untyped("spec") != other.untyped("spec"),
            (a, b) => a != b,
        }
    }

    pub(crate) fn is_assumed(&self) -> bool {
        self.meta.annotations.has(annotation::ASSUMED)
    }

    /// Whether this is an autoscaler of `other`.
    pub(crate) fn scales(&self, other: &Self) -> bool {
        let target = self.autoscaler().map(|it| &it.spec.scale_target_ref);
        self.meta.namespace == other.meta.namespace
            && target.is_some_and(|it| it.name == other.name() && it.group_kind() == other.group_kind())
    }

    /// A pod that a controller counts: neither being deleted nor finished.
    pub(crate) fn is_active_pod(&self) -> bool {
        !self.meta.is_deleting() && self.pod().is_some_and(|pod| !pod.is_finished())
    }
}

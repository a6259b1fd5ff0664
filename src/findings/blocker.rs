//! What keeps a pod from being ready, or a workload from creating one.

use std::{collections::BTreeMap, sync::Arc};

use super::{Reason, RuleContext, context::pod_field};
use crate::{
    api::{Container, Containers, Denial, DenialCause, FitError, Kind, Object, Pod, PodVolume, Unfit},
    apiserver::{ApiServer, Event, Tag, WriteKind},
    simulation::Simulation,
    workloads::{holders, pods_of},
};

pub enum Blocker {
    Unschedulable(Arc<FitError>),
    /// Admission refuses the pods.
    Denied(Denial),
    /// A volume is not attached or not mounted.
    Volume,
    Image {
        in_init_container: bool,
    },
    Crash {
        out_of_memory: bool,
    },
    Creating,
    NotReady,
    Other,
}

/// A pod, or a set that cannot create one, with what blocks it.
pub struct Blocked {
    pub blocker: Blocker,
    pub object: Arc<Object>,
    /// A clause that begins with the object, as in "pod/web-1 fits on no node".
    pub clause: String,
    /// What Kubernetes or a controller says about it.
    pub detail: Option<String>,
    /// The cause is inferred from a dump, which does not show it.
    pub inferred: bool,
}

impl Blocker {
    pub fn reason(&self) -> Reason {
        match self {
            Self::Unschedulable(error) => match error.main_cause() {
                Unfit::ClaimMissing | Unfit::VolumeUnavailable | Unfit::VolumeInUse => Reason::Volume,
                Unfit::TopologySpread | Unfit::AntiAffinity | Unfit::Affinity => Reason::AntiAffinity,
                Unfit::HostPort => Reason::HostPort,
                Unfit::Insufficient | Unfit::TooManyPods | Unfit::NoNodes => Reason::Capacity,
                Unfit::NodeSelector | Unfit::Taint => Reason::NodeSelector,
                Unfit::Other => Reason::Unknown,
            },
            Self::Denied(Denial { cause: DenialCause::Other, .. }) | Self::Other => Reason::Unknown,
            Self::Denied(_) => Reason::Quota,
            Self::Volume => Reason::Volume,
            Self::Image { .. } => Reason::Image,
            Self::Crash { .. } => Reason::Crash,
            Self::Creating => Reason::Creating,
            Self::NotReady => Reason::NotReady,
        }
    }

    /// Whether the pod needs something that an old pod could give up.
    pub fn is_contention(&self) -> bool {
        match self {
            Self::Unschedulable(error) => (Unfit::VolumeUnavailable..=Unfit::NoNodes).contains(&error.main_cause()),
            Self::Denied(denial) => matches!(denial.cause, DenialCause::QuotaExceeded(_)),
            Self::Volume => true,
            _ => false,
        }
    }
}

impl Blocked {
    fn new(blocker: Blocker, object: &Arc<Object>, what: &str, detail: Option<String>) -> Self {
        Self {
            blocker,
            object: object.clone(),
            clause: format!("{} {what}", object.short_path()),
            detail,
            inferred: false,
        }
    }

    /// The clause with its detail.
    pub fn text(&self) -> String {
        self.detail.as_ref().map_or(self.clause.clone(), |detail| format!("{}: {detail}", self.clause))
    }

    /// The field of the pods' spec that is to blame.
    pub fn field(&self, cx: &RuleContext, subject: &Object) -> Option<String> {
        let spec = subject.pod_spec()?;
        let container = |test: &dyn Fn(&Container) -> bool, name: &str| {
            Some(format!("containers[{}].{name}", spec.containers.iter().position(test)?))
        };
        let reported = cx.store().get(self.object.id).and_then(|it| it.pod());
        let is_suspect = |own: &Container| reported.is_none_or(|pod| pod.suspects().any(|it| it.name == own.name));
        let unfit = if let Blocker::Unschedulable(error) = &self.blocker { Some(error.main_cause()) } else { None };
        let name = match (&self.blocker, self.blocker.reason()) {
            (Blocker::Crash { out_of_memory: true }, _) => container(&is_suspect, "resources.limits.memory")?,
            (Blocker::Image { in_init_container: true }, _) => "initContainers".into(),
            (Blocker::Image { .. }, _) => container(&is_suspect, "image")?,
            (Blocker::NotReady, _) => container(&|it| it.readiness_probe.is_some(), "readinessProbe")?,
            (Blocker::Denied(Denial { cause: DenialCause::ResourcesRequired { container: name }, .. }), _) => {
                container(&|it| it.name == *name, "resources")?
            }
            (_, Reason::Capacity | Reason::Quota) => container(&|it| !it.requests().0.is_empty(), "resources")?,
            (_, Reason::HostPort) if spec.host_network => "hostNetwork".into(),
            (_, Reason::HostPort) => container(&|it| it.ports.iter().any(|port| port.host_port > 0), "ports")?,
            (_, Reason::Volume) => {
                let is_attached =
                    |it: &PodVolume| it.disk().is_some() || it.source.contains_key("persistentVolumeClaim");
                format!("volumes[{}]", spec.volumes.iter().position(is_attached)?)
            }
            _ => match unfit? {
                Unfit::TopologySpread => "topologySpreadConstraints",
                Unfit::AntiAffinity => "affinity.podAntiAffinity",
                Unfit::Affinity => "affinity.podAffinity",
                Unfit::NodeSelector if !spec.node_selector.is_empty() => "nodeSelector",
                Unfit::NodeSelector => "affinity.nodeAffinity",
                Unfit::Taint => "tolerations",
                _ => return None,
            }
            .into(),
        };
        Some(pod_field(subject, &name))
    }
}

/// The worst that blocks a workload or a lone pod, as `simulation` has it.
pub fn worst(cx: &RuleContext, simulation: &Simulation, subject: &Object) -> Option<Blocked> {
    // A few pods speak for the rest of their set.
    const SAMPLE: usize = 20;
    let store = simulation.cluster.store();
    let lone = store.get(subject.id).filter(|it| it.pod().is_some());
    // A deployer has the node selector of the pods that it deploys, and so may be the first to be stuck.
    let sets = holders(store, subject.id).filter(|it| it.rollout_config().is_some());
    let deployers = sets.flat_map(|rc| store.dependents(rc.id)).filter(|it| it.is_deployer_pod());
    let unplaced = deployers.filter(|it| it.pod().is_some_and(|pod| !pod.is_scheduled()));
    let (mut seen, mut all) = (BTreeMap::new(), Vec::new());
    for object in pods_of(store, subject.id).chain(lone).filter(|it| !it.is_deployer_pod()).chain(unplaced) {
        let Some(pod) = object.pod().filter(|pod| object.is_active_pod() && !pod.status.ready) else { continue };
        let taken = seen.entry((object.meta.controller_id(), pod.is_scheduled())).or_insert(0);
        *taken += 1;
        if *taken <= SAMPLE {
            all.push(of_pod(cx, simulation, object, pod));
        }
    }
    all.extend(holders(store, subject.id).filter_map(|holder| refusal(simulation, holder)));
    all.into_iter().min_by_key(|it| it.blocker.reason())
}

/// The API server refuses the pods of a set.
fn refusal(simulation: &Simulation, holder: &Arc<Object>) -> Option<Blocked> {
    let condition = holder.replica_set().and_then(|it| it.status.conditions.get("ReplicaFailure"));
    if condition.is_none() && simulation.cluster.waits(holder.id).all(|why| why.tag != Some(Tag::Denied)) {
        return None;
    }
    let failure =
        || Some(Blocked::new(Blocker::Other, holder, "cannot create a pod", Some(condition?.message.to_string())));
    denied(simulation.cluster.server(), holder).or_else(failure)
}

fn denied(server: &ApiServer, holder: &Arc<Object>) -> Option<Blocked> {
    let denial = server.last_denial(holder.id)?;
    Some(Blocked::new(
        Blocker::Denied(denial.clone()),
        holder,
        "is not allowed to create a pod",
        Some(denial.message.to_string()),
    ))
}

fn unschedulable(cx: &RuleContext, object: &Arc<Object>, error: &Arc<FitError>) -> Blocked {
    let mut detail = error.summary.to_string();
    let blocker = Blocker::Unschedulable(error.clone());
    let claims = object.pod_spec().into_iter().flat_map(|spec| spec.claims());
    let mut claims = claims.filter_map(|name| cx.store().find(Kind::PersistentVolumeClaim, object.namespace(), name));
    if blocker.reason() == Reason::Volume
        && let Some(event) = claims.find_map(|it| cx.warnings(it.id).last())
    {
        detail += &format!("; its claim says: {}", event.message);
    }
    Blocked::new(blocker, object, "fits on no node", Some(detail))
}

fn of_pod(cx: &RuleContext, simulation: &Simulation, object: &Arc<Object>, pod: &Pod) -> Blocked {
    // Only a dump has the real scheduler's and kubelet's words, and the simulated ones may have written over them.
    let reported = cx.store().get(object.id).and_then(|it| it.pod()).unwrap_or(pod);
    let is_dumped_verdict = reported.status.given.is_some() && !reported.is_scheduled() && !pod.is_scheduled();
    let state = &if is_dumped_verdict { reported } else { pod }.status.containers;
    let waits = simulation.cluster.waits(object.id).next();
    let waiting_words = || waits.map(|why| why.words(simulation.cluster.server()));
    let warning = |reasons: &[&str]| cx.warnings(object.id).iter().rfind(|it| reasons.contains(&it.reason.as_str()));
    let quote = |event: Option<&Event>| event.map(|it| it.message.trim_end().to_string());
    let volume_event = warning(&["FailedAttachVolume", "FailedMount"]);
    let status = object.pod_status_column();
    let (stays, complaint) = (format!("stays in {status}"), reported.complaint());
    let blocked = |blocker, what: &str, detail| Blocked::new(blocker, object, what, detail);
    let crash = Blocker::Crash { out_of_memory: reported.ran_out_of_memory() };
    let in_init_container = status.starts_with("Init:");
    let mut found = match (state, status.trim_start_matches("Init:")) {
        (Containers::Unschedulable(error), _) => unschedulable(cx, object, error),
        (_, "ImagePullBackOff" | "ErrImagePull" | "InvalidImageName" | "ErrImageNeverPull") => {
            let what = format!("cannot pull its image {} ({status})", images(reported, in_init_container));
            blocked(Blocker::Image { in_init_container }, &what, complaint)
        }
        (_, "CrashLoopBackOff" | "Error" | "Completed" | "RunContainerError") => {
            blocked(crash, &format!("keeps exiting ({status})"), complaint)
        }
        _ if waits.is_some_and(|it| it.tag == Some(Tag::VolumeAttachment)) => {
            blocked(Blocker::Volume, &stays, waiting_words())
        }
        _ if waits.is_some() => blocked(Blocker::Other, "waits", waiting_words()),
        (Containers::Running, _) if pod.status.restarts > 2 => blocked(crash, "keeps exiting", complaint),
        (Containers::Running, _) => {
            blocked(Blocker::NotReady, "is running but not ready", quote(warning(&["Unhealthy"])))
        }
        _ if !pod.is_scheduled() => {
            blocked(Blocker::Other, "has no node, and the scheduler has not looked at it", None)
        }
        _ if volume_event.is_some() => blocked(Blocker::Volume, &stays, quote(volume_event)),
        _ => blocked(Blocker::Creating, &stays, complaint.or(quote(cx.warnings(object.id).last()))),
    };
    if object.is_assumed() && matches!(found.blocker, Blocker::NotReady | Blocker::Creating) {
        found = blocked(Blocker::Other, "is not ready", None);
    }
    let is_unproven = matches!(found.blocker, Blocker::Volume) && cx.is_dumped(object) && volume_event.is_none();
    Blocked { inferred: object.is_assumed() || is_unproven, ..found }
}

fn images(pod: &Pod, in_init_container: bool) -> String {
    let containers = if in_init_container { &pod.spec.init_containers } else { &pod.spec.containers };
    let suspects = pod.suspects().filter(|it| containers.iter().any(|own| own.name == it.name));
    suspects.map(|it| it.image.as_str()).collect::<Vec<_>>().join(" or ")
}

/// What blocked the pods of a rollout that has since been given up, as their last Events tell it.
pub fn in_the_past(cx: &RuleContext, set: &Object) -> Option<Blocked> {
    let server = cx.server();
    let of = |object: &Arc<Object>| {
        let event = cx.warnings(object.id).last()?;
        let quoted = |blocker, what| Some(Blocked::new(blocker, object, what, Some(event.message.clone())));
        match (event.reason.as_str(), object.pod().map(|pod| &pod.status.containers)) {
            (_, Some(Containers::Unschedulable(error))) => Some(unschedulable(cx, object, error)),
            ("FailedAttachVolume" | "FailedMount", _) => quoted(Blocker::Volume, "has no volume"),
            ("FailedCreate", _) => denied(server, object).filter(|it| it.blocker.reason() == Reason::Quota),
            ("Failed", Some(_)) => quoted(Blocker::Image { in_init_container: false }, "has no image"),
            ("BackOff", _) => {
                Some(Blocked::new(Blocker::Crash { out_of_memory: false }, object, "keeps exiting", None))
            }
            _ => None,
        }
    };
    let own = server.ever().filter(|it| it.id == set.id || it.meta.controller_id() == Some(set.id));
    let never_ready = own.filter(|it| server.history(it.id).all(|write| write.kind != WriteKind::Ready));
    never_ready.filter_map(of).min_by_key(|it| it.blocker.reason())
}

//! What keeps a pod from being ready, or a workload from creating one.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Reason, RuleContext,
    container::{ContainerFault, Trouble},
    context::pod_field,
};
use crate::environment::Stuck;
use crate::{
    api::{
        Container, Denial, DenialCause, FitError, Kind, NeededBy, Object, ObjectReference, Phase, Pod, PodVolume, Unfit,
    },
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
    Container(ContainerFault),
    /// A ConfigMap, a Secret, one of their keys or the ServiceAccount does not exist.
    Missing(ObjectReference),
    ReadinessGate,
    /// `nodeName` has put it on a node that is gone or that evicts it.
    Stranded,
    Creating,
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
            Self::Container(fault) => match fault.kind {
                Trouble::Image => Reason::Image,
                Trouble::Crash | Trouble::OutOfMemory | Trouble::KilledBy { .. } => Reason::Crash,
                Trouble::ProbePort(_) | Trouble::NotReady => Reason::NotReady,
                Trouble::NeverExits => Reason::Unknown,
            },
            Self::Missing(_) | Self::Creating => Reason::Creating,
            Self::ReadinessGate => Reason::NotReady,
            Self::Stranded => Reason::NodeSelector,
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
    pub fn field(&self, subject: &Object) -> Option<String> {
        let spec = subject.pod_spec()?;
        let container = |test: &dyn Fn(&Container) -> bool, name: &str| {
            Some(format!("containers[{}].{name}", spec.containers.iter().position(test)?))
        };

        let unfit = if let Blocker::Unschedulable(error) = &self.blocker { Some(error.main_cause()) } else { None };
        let name = match (&self.blocker, self.blocker.reason()) {
            (Blocker::Container(fault), _) => return fault.field(subject, self.object.pod()?),
            (Blocker::Missing(reference), _) => reference.field.to_string(),
            (Blocker::Stranded, _) => "nodeName".into(),
            (Blocker::ReadinessGate, _) => "readinessGates".into(),
            (Blocker::Denied(Denial { cause: DenialCause::ResourcesRequired { container: name }, .. }), _) => {
                container(&|it| it.name == *name, "resources")?
            }
            (Blocker::Denied(Denial { cause: DenialCause::LimitRange { container: name, .. }, .. }), _) => {
                container(&|it| name.as_ref().is_none_or(|name| it.name == *name), "resources")?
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
    if let DenialCause::Missing(account) = &denial.cause {
        return Some(missing(holder, account, Some(denial.message.to_string())));
    }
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

fn missing(object: &Arc<Object>, reference: &ObjectReference, detail: Option<String>) -> Blocked {
    let what = match &reference.key {
        Some(key) => format!("needs the key {key}, which {} does not have", reference.path()),
        None => format!("needs {}, which does not exist", reference.path()),
    };
    Blocked::new(Blocker::Missing(reference.clone()), object, &what, detail)
}

fn of_pod(cx: &RuleContext, simulation: &Simulation, object: &Arc<Object>, pod: &Pod) -> Blocked {
    // Only a dump has the real scheduler's and kubelet's words, and the simulated ones may have written over them.
    let dumped = cx.store().get(object.id).and_then(|it| it.pod()).filter(|it| it.status.given.is_some());
    let verdict = dumped.filter(|_| !pod.is_scheduled()).unwrap_or(pod).status.unschedulable.as_ref();
    let in_container = |pod| Some((ContainerFault::of(simulation, object.id, pod)?, pod));
    let fault = in_container(pod).map(|own| dumped.and_then(in_container).unwrap_or(own));
    let (server, waits) = (simulation.cluster.server(), simulation.cluster.waits(object.id).next());
    let warning = |reasons: &[&str]| cx.warnings(object.id).iter().rfind(|it| reasons.contains(&it.reason.as_str()));
    let quote = |event: Option<&Event>| event.map(|it| it.message.trim_end().to_string());
    let volume_event = warning(&["FailedAttachVolume", "FailedMount"]);
    let stays = format!("stays in {}", object.pod_status_column());
    let complaint =
        dumped.unwrap_or(pod).status.containers.iter().filter_map(|it| it.waiting()).find(|it| !it.message.is_empty());
    let complaint = complaint.map(|it| it.message.to_string());
    let blocked = |blocker, what: &str, detail| Blocked::new(blocker, object, what, detail);
    let lacks = server
        .first_missing(object, |it| *it != NeededBy::Pod)
        .filter(|_| pod.status.containers.iter().any(|it| it.waiting().is_some()));
    let found = match (verdict, fault) {
        (Some(error), _) => unschedulable(cx, object, error),
        _ if let Some(why) = waits => match why.tag {
            Some(Tag::VolumeAttachment) => blocked(Blocker::Volume, &stays, Some(why.words(server))),
            Some(Tag::Stranded) => {
                let what = format!("is pinned by nodeName to node/{}, where it cannot run", pod.node);
                blocked(Blocker::Stranded, &what, Some(why.words(server)))
            }
            _ => blocked(Blocker::Other, "waits", Some(why.words(server))),
        },
        _ if let Some(reference) = lacks => missing(object, reference, Some(format!("the pod {stays}"))),
        _ if object.is_assumed() => blocked(Blocker::Other, "is not ready", None),
        (_, Some((fault, pod))) if let Some((what, detail)) = fault.describe(pod) => {
            let failed_probe = quote(warning(&["Unhealthy"]));
            let is_told_better =
                matches!(fault.kind, Trouble::KilledBy { .. }) && dumped.is_some() && failed_probe.is_some();
            blocked(
                Blocker::Container(fault),
                &what,
                if is_told_better { failed_probe } else { detail.or(failed_probe) },
            )
        }
        _ if let Some(gate) = pod.unmet_gate().filter(|_| pod.status.containers_ready_since.is_some()) => {
            let detail = "its containers are ready, but the pod is not until a controller sets that condition to True";
            let said = pod.status.conditions.get(gate).filter(|it| !it.message.is_empty());
            let said = said.map(|it| format!("; the condition says: {}", it.message)).unwrap_or_default();
            blocked(
                Blocker::ReadinessGate,
                &format!("waits for its readiness gate {gate}"),
                Some(format!("{detail}{said}")),
            )
        }
        _ if pod.status.phase == Phase::Running => blocked(Blocker::Other, "is running but not ready", None),
        _ if !pod.is_scheduled() => {
            blocked(Blocker::Other, "has no node, and the scheduler has not looked at it", None)
        }
        _ if volume_event.is_some() => blocked(Blocker::Volume, &stays, quote(volume_event)),
        _ => {
            let is_stated = cx.now.compiled.file.image.iter().any(|it| it.stuck == Some(Stuck::ContainerCreating));
            let stated = is_stated.then(|| "the scenario states this with `stuck`, and gives no cause".into());
            blocked(Blocker::Creating, &stays, complaint.or(quote(cx.warnings(object.id).last())).or(stated))
        }
    };
    let is_unproven = matches!(found.blocker, Blocker::Volume) && cx.is_dumped(object) && volume_event.is_none();
    Blocked { inferred: object.is_assumed() || is_unproven, ..found }
}

/// What blocked the pods of a rollout that has since been given up, as their last Events tell it.
pub fn in_the_past(cx: &RuleContext, set: &Object) -> Option<Blocked> {
    let server = cx.server();
    let of = |object: &Arc<Object>| {
        let event = cx.warnings(object.id).last()?;
        let quoted = |blocker, what| Some(Blocked::new(blocker, object, what, Some(event.message.clone())));
        let in_container = |kind| {
            Blocker::Container(ContainerFault {
                place: object.pod_spec().map_or(0, |it| it.init_containers.len()),
                kind,
            })
        };
        match (event.reason.as_str(), object.pod().map(|pod| &pod.status.unschedulable)) {
            _ if let Some(reference) = server.first_missing(object, |_| true) => Some(missing(object, reference, None)),
            (_, Some(Some(error))) => Some(unschedulable(cx, object, error)),
            ("FailedAttachVolume" | "FailedMount", _) => quoted(Blocker::Volume, "has no volume"),
            ("FailedCreate", _) => denied(server, object).filter(|it| it.blocker.reason() == Reason::Quota),
            ("Failed", Some(_)) => quoted(in_container(Trouble::Image), "has no image"),
            ("BackOff", _) => Some(Blocked::new(in_container(Trouble::Crash), object, "keeps exiting", None)),
            _ => None,
        }
    };
    let own = server.ever().filter(|it| it.id == set.id || it.meta.controller_id() == Some(set.id));
    let never_ready = own.filter(|it| server.history(it.id).all(|write| write.kind != WriteKind::Ready));
    never_ready.filter_map(of).min_by_key(|it| it.blocker.reason())
}

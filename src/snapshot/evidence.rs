//! What a dump shows to be wrong, and how its pods therefore behave. A pod that shows nothing is taken to be healthy.

use std::{collections::BTreeSet, time::Duration};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Draft, messages};
use crate::{
    api::{annotation::*, *},
    environment::{Behaviour, ImageRule, Pattern, Stuck, Wait},
};

/// A pod that has been unready for this long, beyond what its probes allow, is not merely slow.
const OVERDUE: Duration = Duration::from_secs(600);
/// The events with which the cluster autoscaler and Karpenter promise a pending pod a node.
const SCALE_UPS: [&str; 2] = ["TriggeredScaleUp", "Nominated"];
/// The label of a dumped pod that is stuck, for a rule to go by.
const SHOWS: &str = "rollsim/shows";

#[derive(Default)]
pub struct Evidence {
    pub image_rules: Vec<ImageRule>,
    pub troubled: FxHashSet<Uid>,
    /// Claims, by namespace and name, that a pod seems to wait for.
    pub contested: BTreeSet<(Text, Text)>,
    /// Why the server last refused the pods of each set or workload.
    pub denials: FxHashMap<Uid, ApiError>,
    /// The quotas that still refuse pods, each with its namespace.
    pub full_quotas: Vec<(Text, QuotaExceeded)>,
}

/// What a pod will go on doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ObservedFailure {
    Image,
    Crash,
    Creating,
    Unready,
}

/// A Warning event, or one of the [`SCALE_UPS`].
struct Warning<'a> {
    reason: &'a str,
    message: &'a str,
    count: i64,
}

impl ObservedFailure {
    fn rule(self, image: &str, labels: Labels) -> Option<ImageRule> {
        // Being stuck only shows when a pod starts, and so leaves alone those that run.
        let stuck = |stuck| Behaviour { stuck: Some(stuck), ..Behaviour::default() };
        let behaviour = match self {
            Self::Image => stuck(Stuck::ImagePullBackOff),
            Self::Crash => Behaviour { ready_in: Some(Wait::Never), ..stuck(Stuck::CrashLoopBackOff) },
            Self::Creating => stuck(Stuck::ContainerCreating),
            Self::Unready => Behaviour { ready_in: Some(Wait::Never), ..Behaviour::default() },
        };
        Some(ImageRule { pattern: image.parse().ok()?, labels, behaviour })
    }
}

impl Draft {
    pub(super) fn weigh(&mut self) -> Evidence {
        let (mut evidence, warnings) = (Evidence::default(), self.warnings());
        let top = |object: &Object| {
            self.lineage(object)
                .filter(|it| it.built_in_kind().is_workload())
                .last()
                .map_or(object.meta.uid, |it| it.meta.uid)
        };
        let warnings_of = |object: &Object| warnings.get(&object.meta.uid).map_or(&[][..], Vec::as_slice);
        let overdue: FxHashSet<Uid> = self.all().filter(|it| self.is_overdue(it)).map(|it| it.meta.uid).collect();
        evidence.troubled.extend(&overdue);
        evidence.troubled.extend(self.all().filter(|it| it.lingers(self.now)).map(top));
        for object in self.all().filter(|it| it.built_in_kind().is_workload()) {
            let condition = object
                .replica_set()
                .and_then(|it| it.status.conditions.get("ReplicaFailure"))
                .map(|it| it.message.as_str());
            let event = warnings_of(object).iter().rfind(|it| it.reason == "FailedCreate");
            let Some(error) = condition.or(event.map(|it| it.message)).map(messages::denial) else { continue };
            if condition.is_some() || self.lacks_pods(object) {
                evidence.troubled.insert(top(object));
                if let Some(DenialCause::QuotaExceeded(exceeded)) = error.denial().map(|it| &it.cause) {
                    evidence.full_quotas.push((object.meta.namespace.clone(), exceeded.clone()));
                }
            }
            evidence.denials.insert(object.meta.uid, error);
        }
        let deployers = self.all().filter(|it| it.is_deployer_pod() && it.pod().is_some_and(shows_itself));
        let sets = deployers.filter_map(|it| self.by_uid.get(&it.meta.owner_references.first()?.uid));
        evidence.troubled.extend(sets.map(|&place| top(&self.objects[place].0)));
        let (mut users, mut working) = (FxHashMap::<_, Vec<&Object>>::default(), FxHashSet::default());
        for (object, pod) in self.all().filter_map(|it| Some((it, it.pod().filter(|pod| !pod.is_finished())?))) {
            volumes(object, pod).for_each(|volume| users.entry(volume).or_default().push(object));
            working.extend(pod.spec.all_containers().filter(|_| pod.status.ready).map(|it| (top(object), &it.image)));
        }
        let mut marks = Vec::new();
        let mut rules = std::collections::BTreeMap::new();
        let mut has_ready = FxHashMap::default();
        for (place, object) in self.all().enumerate().filter(|(_, it)| it.is_active_pod() && !it.is_deployer_pod()) {
            let Some(pod) = object.pod().filter(|pod| !pod.status.ready) else { continue };
            let is_late = overdue.contains(&top(object)) || overdue.contains(&object.meta.uid);
            let failure = failure_of(pod, warnings_of(object), is_late, object.is_assumed());
            let gets_a_node = !is_late && warnings_of(object).iter().any(|it| SCALE_UPS.contains(&it.reason));
            if failure.is_some() || pod.status.given.is_some() && shows_itself(pod) && !gets_a_node {
                evidence.troubled.insert(top(object));
            }
            let is_rival = |other: &&Object| {
                other.pod().is_some_and(|it| it.status.attached && (it.node != pod.node || !it.is_scheduled()))
            };
            let is_contested = |volume: &(Text, Text)| {
                let claim = self.find("PersistentVolumeClaim", &volume.0, &volume.1).and_then(Object::claim);
                claim.is_none_or(|it| it.spec.is_exclusive())
                    && users.get(volume).is_some_and(|users| users.iter().any(is_rival))
            };
            let may_wait = failure == Some(ObservedFailure::Creating) && !pod.status.attached
                || failure.is_some() && object.is_assumed();
            let contested: Vec<_> = volumes(object, pod).filter(|volume| may_wait && is_contested(volume)).collect();
            // The attach controller will find that for itself, and will also know when it ends.
            let Some(failure) = failure.filter(|_| contested.is_empty()) else {
                evidence.contested.extend(contested);
                continue;
            };
            marks.push((place, failure));
            let Some(holder) = self.lineage(object).nth(1) else { continue };
            let version = |it: &Object| it.meta.labels.get(REVISION_HASH).map(Text::from);
            let serves = |it: &Object| it.pod().is_some_and(|pod| pod.status.ready) && version(it) == version(object);
            let has_sibling = *has_ready
                .entry((holder.meta.uid, version(object)))
                .or_insert_with(|| self.controlled(holder, Kind::Pod).any(serves));
            // An image or a Secret that has gone stops every new pod, while those that have it run on.
            let lacks = failure == ObservedFailure::Image
                || waiting_reason(pod) == Some(&WaitingReason::CreateContainerConfigError);
            if has_sibling && !lacks {
                continue;
            }
            // A fault goes with the image that is new, or else with this version of the template.
            let family = self
                .lineage(object)
                .last()
                .and_then(Object::selector)
                .map(|it| it.match_labels.clone())
                .unwrap_or_default();
            let is_own =
                |image: &Text| holder.pod_spec().is_some_and(|it| it.all_containers().any(|own| own.image == *image));
            let images: Vec<&Text> = suspects(pod)
                .map(|it| &it.image)
                .filter(|&it| failure == ObservedFailure::Image || !working.contains(&(top(object), it)))
                .collect();
            let mut exact = holder.template().map(|it| it.metadata.labels.clone()).unwrap_or_default();
            version(object).into_iter().for_each(|hash| exact.set(REVISION_HASH, hash));
            // A container that admission adds is in no template, and every new pod gets it.
            let is_injected = suspects(pod)
                .all(|it| holder.pod_spec().is_some_and(|own| own.all_containers().all(|own| own.name != it.name)));
            let by_image =
                !images.is_empty() && images.iter().all(|it| is_own(it)) && failure != ObservedFailure::Creating;
            let scopes = match () {
                () if is_injected && !family.is_empty() => vec![("*".into(), family)],
                () if by_image && !family.is_empty() => {
                    images.iter().map(|it| (Pattern::escape(it), family.clone())).collect()
                }
                () => vec![("*".into(), exact)],
            };
            for (image, labels) in scopes {
                rules.entry((image, labels.to_string())).or_insert((failure, labels));
            }
        }
        evidence
            .image_rules
            .extend(rules.into_iter().filter_map(|((image, _), (failure, labels))| failure.rule(&image, labels)));
        let shown: BTreeSet<ObservedFailure> = marks.iter().map(|it| it.1).collect();
        evidence.image_rules.extend(
            shown
                .into_iter()
                .filter_map(|failure| failure.rule("*", Labels::from_iter([(SHOWS, format!("{failure:?}"))]))),
        );
        marks
            .into_iter()
            .for_each(|(place, failure)| self.objects[place].0.meta.labels.set(SHOWS, format!("{failure:?}")));
        evidence
    }

    fn warnings(&self) -> FxHashMap<Uid, Vec<Warning<'_>>> {
        let mut all: FxHashMap<Uid, Vec<Warning>> = FxHashMap::default();
        let matters = |it: &Object| {
            it.untyped("type") == "Warning" || SCALE_UPS.iter().any(|reason| it.untyped("reason") == reason)
        };
        for event in self.all().filter(|it| it.kind() == "Event" && matters(it)) {
            let either = |old, new| [event.untyped(old), event.untyped(new)].into_iter().find(|it| !it.is_null());
            let read = || {
                let about = either("involvedObject", "regarding")?;
                let object = self.find(about["kind"].as_str()?, &event.meta.namespace, about["name"].as_str()?)?;
                let uid = serde_json::from_value::<Uid>(about["uid"].clone()).ok();
                let count = event.untyped("count").as_i64().or(event.untyped("series")["count"].as_i64()).unwrap_or(1);
                let warning = Warning {
                    reason: event.untyped("reason").as_str()?,
                    message: either("message", "note")?.as_str()?,
                    count,
                };
                uid.is_none_or(|uid| uid == object.meta.uid).then_some((object.meta.uid, warning))
            };
            read().into_iter().for_each(|(uid, warning)| all.entry(uid).or_default().push(warning));
        }
        all
    }

    /// Whether a workload is past its deadline, or a pod has been unready for much too long.
    fn is_overdue(&self, object: &Object) -> bool {
        match &object.body {
            Body::Pod(pod) if !pod.status.ready && object.is_active_pod() => {
                let probes =
                    pod.spec.containers.iter().flat_map(|it| [&it.startup_probe, &it.readiness_probe]).flatten();
                let since = pod.status.ready_since.max(object.meta.created);
                self.now - since > OVERDUE.saturating_add(probes.map(Probe::allowance).max().unwrap_or_default())
            }
            Body::Deployment(it) if it.status.observed_generation >= object.meta.generation => {
                let lasted = |name: &str| {
                    it.status
                        .conditions
                        .get(name)
                        .filter(|it| it.updated != Time::default())
                        .map(|it| self.now - it.updated)
                };
                match it.status.conditions.reason("Progressing") {
                    "ProgressDeadlineExceeded" => true,
                    "NewReplicaSetCreated" | "FoundNewReplicaSet" | "ReplicaSetUpdated" => {
                        lasted("Progressing") > Some(seconds(it.spec.progress_deadline_seconds + 1))
                    }
                    _ => {
                        !it.status.conditions.is_true("Available")
                            && lasted("Available") > Some(OVERDUE + seconds(it.spec.min_ready_seconds))
                    }
                }
            }
            _ => false,
        }
    }

    fn lacks_pods(&self, workload: &Object) -> bool {
        match &workload.body {
            Body::StatefulSet(it) => it.status.replicas < it.spec.replicas,
            Body::DaemonSet(it) => it.status.current_number_scheduled < it.status.desired_number_scheduled,
            Body::Job(it) => it.status.active == 0 && it.status.ending().is_none(),
            _ => false,
        }
    }
}

/// Claims by namespace and name, and disks by name alone.
fn volumes<'a>(object: &'a Object, pod: &'a Pod) -> impl Iterator<Item = (Text, Text)> {
    let disks = pod.spec.inline_disks().filter(|(_, shared)| !shared).map(|(disk, _)| (Text::default(), disk.into()));
    pod.spec.claims().map(|claim| (object.meta.namespace.clone(), claim.into())).chain(disks)
}

/// The scheduler or the kubelet has said what is wrong, and ours will keep to that.
fn shows_itself(pod: &Pod) -> bool {
    pod.status.unschedulable.is_some() || waiting_reason(pod).is_some()
}

fn failure_of(pod: &Pod, warnings: &[Warning], is_late: bool, is_assumed: bool) -> Option<ObservedFailure> {
    let warned =
        |reasons: &[&str], times: i64| warnings.iter().any(|it| reasons.contains(&it.reason) && it.count >= times);
    let unready = || pod.unready_containers().map(|it| it.1);
    let has_failed = unready().any(|it| it.terminated().is_some_and(|it| it.exit_code != 0));
    let started = unready()
        .filter_map(|it| if let ContainerState::Running { since } = it.state { Some(since) } else { None })
        .max();
    match waiting_reason(pod) {
        _ if is_assumed => is_late.then_some(ObservedFailure::Unready),
        _ if pod.status.unschedulable.is_some() || !pod.is_scheduled() && pod.status.started.is_none() => None,
        Some(reason) if reason.is_about_image() => Some(ObservedFailure::Image),
        Some(reason) if reason.is_crash() => Some(ObservedFailure::Crash),
        Some(_) => Some(ObservedFailure::Creating),
        None if has_failed => (pod.most_restarts() > 0 || is_late).then_some(ObservedFailure::Crash),
        None if pod.status.phase != Phase::Running => {
            let fails = warned(&["FailedAttachVolume"], 1) || warned(&["FailedMount", "FailedCreatePodSandBox"], 3);
            (is_late || fails).then_some(ObservedFailure::Creating)
        }
        None if pod.most_restarts() > 2 && warned(&["BackOff"], 1) => Some(ObservedFailure::Crash),
        // A probe or two fail in many a healthy start.
        None => {
            let was_ready = Some(pod.status.ready_since) > started;
            (is_late || warned(&["Unhealthy"], if was_ready { 1 } else { 20 })).then_some(ObservedFailure::Unready)
        }
    }
}

/// Why a container of the pod waits, unless it is simply on its way.
fn waiting_reason(pod: &Pod) -> Option<&WaitingReason> {
    pod.status.containers.iter().filter_map(|it| Some(&it.waiting()?.reason)).find(|it| it.is_failure())
}

/// The containers that the dump shows to be unwell, or all if it does not say.
fn suspects(pod: &Pod) -> impl Iterator<Item = &Container> {
    let says = pod.unready_containers().next().is_some();
    pod.unready_containers().map(|it| it.0).chain(pod.spec.all_containers().filter(move |_| !says))
}

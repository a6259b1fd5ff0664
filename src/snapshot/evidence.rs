//! What a dump shows to be wrong, and how its pods therefore behave. A pod that shows nothing is taken to be healthy.

use std::{collections::BTreeSet, time::Duration};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Draft, events::Events, messages};
use crate::{
    api::{annotation::*, *},
    apiserver::Event,
    environment::{ABANDONED_GATE, Behaviour, ImageRule, Pattern, Stuck, Wait},
};

/// A pod that has been unready for this long, beyond what its probes allow, is not merely slow.
const OVERDUE: Duration = Duration::from_secs(600);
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
    /// The objects and keys that pods are known to lack, each with its namespace.
    pub missing: Vec<(Text, ObjectReference)>,
    /// For each workload whose pods wait only for a new node, the Event that promises it.
    pub awaited_nodes: FxHashMap<Uid, String>,
}

/// What a pod will go on doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ObservedFailure {
    Image,
    Crash,
    /// It needs more than this many bytes.
    OutOfMemory(i64),
    Creating,
    Unready,
}

impl ObservedFailure {
    fn rule(self, image: &str, labels: Labels) -> Option<ImageRule> {
        // Being stuck only shows when a pod starts, and so leaves alone those that run.
        let stuck = |stuck| Behaviour { stuck: Some(stuck), ..Behaviour::default() };
        let behaviour = match self {
            Self::Image => stuck(Stuck::ImagePullBackOff),
            Self::Crash => Behaviour { ready_in: Some(Wait::Never), ..stuck(Stuck::CrashLoopBackOff) },
            Self::OutOfMemory(limit) => {
                Behaviour { needs_memory: Some(Quantity::count(limit + 1)), ..Behaviour::default() }
            }
            Self::Creating => stuck(Stuck::ContainerCreating),
            Self::Unready => Behaviour { ready_in: Some(Wait::Never), ..Behaviour::default() },
        };
        Some(ImageRule { pattern: image.parse().ok()?, labels, behaviour })
    }
}

impl Draft {
    pub(super) fn weigh(&mut self, events: &Events) -> Evidence {
        let mut evidence = Evidence::default();
        let top = |object: &Object| {
            self.lineage(object)
                .filter(|it| it.built_in_kind().is_workload())
                .last()
                .map_or(object.meta.uid, |it| it.meta.uid)
        };
        for object in self.all().filter(|it| it.is_active_pod()) {
            let promise = events.promised_node(object, self.now);
            evidence.awaited_nodes.extend(promise.map(|it| (top(object), it.message.clone())));
        }
        let overdue = self.all().filter(|it| self.is_overdue(it) && !evidence.awaited_nodes.contains_key(&top(it)));
        let overdue: FxHashSet<Uid> = overdue.map(|it| it.meta.uid).collect();
        evidence.troubled.extend(&overdue);
        evidence.troubled.extend(self.all().filter(|it| it.lingers(self.now)).map(top));
        for object in self.all().filter(|it| it.built_in_kind().is_workload()) {
            let condition = object
                .replica_set()
                .and_then(|it| it.status.conditions.get("ReplicaFailure"))
                .map(|it| it.message.as_str());
            let event = events.warnings(object).rfind(|it| it.reason == "FailedCreate");
            let Some(message) = condition.or(event.map(|it| it.message.as_str())) else { continue };
            let error = messages::denial(message);
            if condition.is_some() || self.lacks_pods(object) {
                evidence.troubled.insert(top(object));
                if self.note_missing(object, [message].into_iter(), &mut evidence) {
                    continue;
                }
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
            let warnings: Vec<&Event> = events.warnings(object).collect();
            let failure = failure_of(pod, &warnings, is_late, object.is_assumed());
            let waits = pod.status.containers.iter().filter_map(|it| Some(it.waiting()?.message.as_str()));
            let mounts = warnings.iter().filter(|it| it.reason == "FailedMount" && !pod.status.attached);
            let lacks_object =
                self.note_missing(object, waits.chain(mounts.map(|it| it.message.as_str())), &mut evidence);
            let gated_for = pod.unmet_gate().and(pod.status.containers_ready_since).map(|since| self.now - since);
            if lacks_object || gated_for.is_some() {
                let has_lasted = failure.is_some() || gated_for.is_none_or(|it| it > ABANDONED_GATE);
                evidence.troubled.extend(has_lasted.then(|| top(object)));
                continue;
            }
            let gets_a_node = events.promised_node(object, self.now).is_some();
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
            let is_out_of_memory = matches!(failure, ObservedFailure::OutOfMemory(_));
            marks.push((place, if is_out_of_memory { ObservedFailure::Crash } else { failure }));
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
                () if is_out_of_memory => suspects(pod).map(|it| (Pattern::escape(&it.image), exact.clone())).collect(),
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

    /// Notes an object or a key that a message says is missing, if the pods do need it. Our kubelet finds the rest.
    fn note_missing<'a>(
        &self,
        user: &Object,
        mut messages: impl Iterator<Item = &'a str>,
        evidence: &mut Evidence,
    ) -> bool {
        let needed = |(kind, name, key): messages::Missing| {
            let mut references = user.pod_spec()?.references.iter();
            references.find(|it| (it.kind, it.name.as_str(), it.key.as_deref()) == (kind, name, key))
        };
        let reference = messages.find_map(|it| needed(messages::missing(it)?));
        evidence.missing.extend(reference.map(|it| (user.meta.namespace.clone(), it.clone())));
        reference.is_some()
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

fn failure_of(pod: &Pod, warnings: &[&Event], is_late: bool, is_assumed: bool) -> Option<ObservedFailure> {
    let warned = |reasons: &[&str], times: i64| {
        warnings.iter().any(|it| reasons.contains(&it.reason.as_str()) && it.count >= times)
    };
    let unready = || pod.unready_containers().map(|it| it.1);
    let has_failed = unready().any(|it| it.terminated().is_some_and(|it| it.exit_code != 0));
    let started = unready()
        .filter_map(|it| if let ContainerState::Running { since } = it.state { Some(since) } else { None })
        .max();
    match waiting_reason(pod) {
        _ if is_assumed => is_late.then_some(ObservedFailure::Unready),
        _ if pod.status.unschedulable.is_some() || !pod.is_scheduled() && pod.status.started.is_none() => None,
        Some(reason) if reason.is_about_image() => Some(ObservedFailure::Image),
        Some(reason) if reason.is_crash() => Some(crash_of(pod)),
        Some(_) => Some(ObservedFailure::Creating),
        None if has_failed => (pod.most_restarts() > 0 || is_late).then(|| crash_of(pod)),
        None if pod.status.phase != Phase::Running => {
            let fails = warned(&["FailedAttachVolume"], 1) || warned(&["FailedMount", "FailedCreatePodSandBox"], 3);
            (is_late || fails).then_some(ObservedFailure::Creating)
        }
        None if pod.most_restarts() > 2 && warned(&["BackOff"], 1) => Some(crash_of(pod)),
        // A probe or two fail in many a healthy start.
        None => {
            let was_ready = Some(pod.status.ready_since) > started;
            (is_late || warned(&["Unhealthy"], if was_ready { 1 } else { 20 })).then_some(ObservedFailure::Unready)
        }
    }
}

fn crash_of(pod: &Pod) -> ObservedFailure {
    let mut killed = pod.unready_containers().filter(|(_, it)| it.last_exit().is_some_and(|it| it.is_out_of_memory()));
    let limit = killed.find_map(|(spec, _)| spec.resources.limits.0.get("memory"));
    limit.map_or(ObservedFailure::Crash, |limit| ObservedFailure::OutOfMemory(limit.milli / 1000))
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

//! Making up the sets and pods that a status counts and the dump lacks.

use std::{sync::Arc, time::Duration};

use super::Draft;
use crate::{
    api::{annotation::*, *},
    controllers::pods::from_template,
    scenario::limits::MAX_PODS,
};

/// How many pods there are, and how many of them are ready and available.
#[derive(Clone, Copy, Default)]
struct Census {
    pods: i64,
    ready: i64,
    available: i64,
}

impl Census {
    fn new(pods: i64, ready: i64, available: i64) -> Self {
        let pods = pods.clamp(0, MAX_PODS as i64);
        // Old statuses have no count of ready pods.
        let ready = ready.max(available).clamp(0, pods);
        Self { pods, ready, available: available.clamp(0, ready) }
    }

    fn of_set(set: &Object) -> Self {
        set.replica_set()
            .map(|it| &it.status)
            .map_or(Self::default(), |it| Self::new(it.replicas, it.ready_replicas, it.available_replicas))
    }

    fn of_pods(pods: &[&Object], min_ready: Duration, now: Time) -> Self {
        let among = |test: &dyn Fn(&Pod) -> bool| {
            pods.iter().filter(|it| it.is_active_pod() && it.pod().is_some_and(test)).count() as i64
        };
        Self {
            pods: among(&|_| true),
            ready: among(&|it| it.status.ready),
            available: among(&|it| it.is_available(min_ready, now)),
        }
    }

    fn without(self, other: Self) -> Self {
        Self::new(self.pods - other.pods, self.ready - other.ready, self.available - other.available)
    }

    /// The healthiest `pods` of them: in a rollout it is the old version that works.
    fn best(self, pods: i64) -> Self {
        Self::new(pods.min(self.pods), self.ready, self.available)
    }

    fn as_status(self) -> ReplicaSetStatus {
        let Self { pods, ready, available } = self;
        ReplicaSetStatus {
            replicas: pods,
            fully_labeled_replicas: pods,
            ready_replicas: ready,
            available_replicas: available,
            observed_generation: 1,
            ..Default::default()
        }
    }
}

/// A template that differs from `template`, to stand for one that the dump does not show.
fn previous(template: &Template) -> Template {
    let images: Vec<(Text, Text)> =
        template.spec.containers.iter().map(|it| (it.name.clone(), text!("previous-image-of-{}", it.name))).collect();
    let spec = template.spec.with_images(|container| Some(images.iter().find(|it| it.0 == container.name)?.1.as_str()));
    Template { spec, ..template.clone() }
}

impl Draft {
    pub(super) fn fill(&mut self) {
        let mut place = 0;
        // What is added is filled in turn.
        while let Some((object, _)) = self.objects.get(place).filter(|_| self.objects.len() <= 2 * MAX_PODS) {
            place += 1;
            if !object.class().is_workload() || object.meta.is_deleting() {
                continue;
            }
            let object = object.clone();
            self.adopt_sets(&object);
            match &object.body {
                Body::Deployment(it) => self.fill_deployment(&object, it),
                Body::DeploymentConfig(it) => self.fill_config(&object, it),
                Body::StatefulSet(it) => self.fill_stateful_set(&object, it),
                Body::DaemonSet(it) => self.fill_daemon_set(&object, it),
                Body::Job(it) => {
                    self.fill_pods(&object, Census::new(it.status.active, it.status.ready, it.status.ready), |_, _| {})
                }
                _ => self.fill_pods(&object, Census::of_set(&object), |_, _| {}),
            }
        }
    }

    /// Its own, and those without an owner that it will adopt.
    fn members<'a>(&'a self, owner: &'a Object, kind: Kind) -> Vec<&'a Object> {
        let own: Vec<&Object> = self.controlled(owner, kind).collect();
        let is_its = |it: &&Object| match owner.class() {
            Kind::DeploymentConfig => {
                it.meta.namespace == owner.meta.namespace && it.meta.labels.get(CONFIG_NAME) == Some(owner.name())
            }
            _ => owner.selects(it),
        };
        let orphans = self.orphans.iter().map(|&place| &self.objects[place].0).filter(|it| it.class() == kind);
        own.into_iter().chain(orphans.filter(is_its)).collect()
    }

    /// Old servers set no ownerReferences on sets, and a controller adopts such a set as its first act.
    fn adopt_sets(&mut self, owner: &Object) {
        let kind = match owner.class() {
            Kind::Deployment => Kind::ReplicaSet,
            Kind::DeploymentConfig => Kind::ReplicationController,
            _ => return,
        };
        let strays = self.members(owner, kind).into_iter().filter(|it| it.meta.owners.is_empty());
        for place in strays.map(|it| self.by_uid[&it.meta.uid]).collect::<Vec<_>>() {
            self.objects[place].0.meta.owners = vec![OwnerRef { id: None, ..owner.as_controller() }].into();
            self.orphans.retain(|&orphan| orphan != place);
            self.dependents.entry(owner.meta.uid).or_default().push(place);
        }
    }

    /// The sets of a workload that only their pods tell of, oldest first: the end of each one's name, and those pods.
    fn told_of(&self, owner: &Object, kind: &str) -> Vec<(Text, Vec<&Object>)> {
        let sets = self.unseen.get(&(kind.into(), owner.meta.namespace.clone(), owner.meta.name.clone()));
        let pods = |uid| {
            self.dependents
                .get(uid)
                .into_iter()
                .flatten()
                .map(|&place| &self.objects[place].0)
                .filter(|it| owner.selects(it))
        };
        let mut sets: Vec<(Text, Vec<&Object>)> =
            sets.into_iter().flatten().map(|(ending, uid)| (ending.clone(), pods(uid).collect())).collect();
        sets.retain(|(_, pods)| !pods.is_empty());
        sets.sort_by_key(|(_, pods)| pods.iter().map(|it| it.meta.created).max());
        sets
    }

    /// Makes up the old sets that dumped pods belong to. Returns the hash of the new set, if the dump gives it away.
    fn fill_from_pods(&mut self, object: &Object, it: &Deployment) -> Option<Text> {
        let (template, sets) = (&it.spec.template, self.told_of(object, "ReplicaSet"));
        let named = |it: &Condition| {
            Some(Text::from(it.message.split('"').nth(1)?.strip_prefix(object.name())?.strip_prefix('-')?))
        };
        let alike = |pod: &Object| pod.pod_spec().is_some_and(|own| own.images() == template.spec.images());
        let newest = sets.iter().rfind(|(_, pods)| alike(pods[0]) && it.status.updated_replicas > 0);
        let new = it.status.conditions.get("Progressing").and_then(named).or(newest.map(|it| it.0.clone()));
        let old = |(hash, pods): &(Text, Vec<&Object>)| {
            let census = Census::of_pods(pods, seconds(object.min_ready_seconds()), self.now.stored());
            let spec = set_spec(object, previous(template), census.pods);
            (hash.clone(), ReplicaSet { spec, status: census.as_status() })
        };
        let old: Vec<_> = sets.iter().filter(|it| Some(&it.0) != new.as_ref()).map(old).collect();
        let revision = object.meta.annotations.number(REVISION).unwrap_or(1);
        for (age, (hash, set)) in (1..).zip(old.into_iter().rev()) {
            self.assume_set(object, set, &hash, revision.saturating_sub(age).max(1));
        }
        new.filter(|hash| !hash.is_empty())
    }

    fn fill_deployment(&mut self, object: &Object, it: &Deployment) {
        let new_hash = self.fill_from_pods(object, it);
        let (spec, status, sets) = (&it.spec, &it.status, self.members(object, Kind::ReplicaSet));
        let has_new = sets.iter().any(|set| set.template().is_some_and(|own| own.same_as(&spec.template)));
        let counted = Census::new(status.replicas, status.ready_replicas, status.available_replicas);
        let missing = sets.iter().fold(counted, |rest, set| rest.without(Census::of_set(set)));
        let is_seen = status.observed_generation >= object.meta.generation && status.observed_generation > 0;
        let lacks_new = !has_new && is_seen && (status.updated_replicas > 0 || !spec.paused && !spec.is_recreate());
        let old = missing.best(missing.pods - if lacks_new { status.updated_replicas } else { 0 });
        let asked_for: i64 = sets.iter().filter_map(|set| set.replicas()).sum::<i64>() + old.pods;
        let revision = object.meta.annotations.number(REVISION).unwrap_or(1 + i64::from(old.pods > 0));
        // The status of a set may be a moment newer than that of its Deployment, which then counts pods that are gone.
        let has_old = sets.len() > usize::from(has_new);
        if old.pods > 0 && !has_old && (status.replicas > status.updated_replicas || !is_seen) {
            let set =
                ReplicaSet { spec: set_spec(object, previous(&spec.template), old.pods), status: old.as_status() };
            self.assume_set(object, set, "previous", revision.saturating_sub(1).max(1));
        }
        if lacks_new {
            let new = missing.without(old);
            let wanted = (status.available_replicas + status.unavailable_replicas - asked_for).max(new.pods);
            let mut set = ReplicaSet { spec: set_spec(object, spec.template.clone(), wanted), status: new.as_status() };
            status
                .conditions
                .get("ReplicaFailure")
                .into_iter()
                .for_each(|failure| set.status.conditions.set(failure.clone()));
            self.assume_set(object, set, new_hash.as_deref().unwrap_or("current"), revision);
        }
    }

    fn assume_set(&mut self, owner: &Object, mut set: ReplicaSet, hash: &str, revision: i64) {
        let name = text!("{}-{hash}", owner.name());
        let (Some(bounds), None) =
            (owner.deployment().map(|it| it.spec.bounds()), self.find("ReplicaSet", &owner.meta.namespace, &name))
        else {
            return;
        };
        let spec = set.spec_mut();
        spec.template.metadata.labels.set(TEMPLATE_HASH, hash);
        spec.selector.get_or_insert_default().match_labels.set(TEMPLATE_HASH, hash);
        let notes = [(REVISION, revision), (DESIRED_REPLICAS, bounds.replicas), (MAX_REPLICAS, bounds.max_pods())];
        let meta = Meta {
            labels: spec.template.metadata.labels.clone(),
            annotations: notes.into_iter().map(|(key, number)| (key, number.to_string())).collect(),
            ..child(owner, name)
        };
        self.assume(meta, Body::ReplicaSet(set));
    }

    /// A rollout whose deployer is not in the dump starts over from the sizes that it has reached.
    fn fill_config(&mut self, object: &Object, it: &DeploymentConfig) {
        let (status, version) = (&it.status, it.status.latest_version);
        let rcs: Vec<Object> = self.members(object, Kind::ReplicationController).into_iter().cloned().collect();
        let counted = Census::new(status.replicas, status.ready_replicas, status.available_replicas);
        let missing = rcs.iter().fold(counted, |rest, rc| rest.without(Census::of_set(rc)));
        let lacks_new = version > 0 && rcs.iter().all(|rc| rc.rollout_version() != version);
        let old = missing.best(missing.pods - if lacks_new { status.updated_replicas } else { 0 });
        if old.pods > 0 && version > 1 && rcs.iter().all(|rc| rc.rollout_version() >= version) {
            let told = self.told_of(object, "ReplicationController").into_iter().filter_map(|it| it.0.parse().ok());
            let before = told.filter(|&own| own < version).max().unwrap_or(version - 1);
            self.assume_rc(object, it, previous(&it.spec.template), (before, RolloutPhase::Complete), old);
        }
        if lacks_new {
            let phase = match status.conditions.get("Progressing") {
                Some(progress) if progress.status == Truth::False => RolloutPhase::Failed,
                Some(progress) if progress.reason != "NewReplicationControllerAvailable" => RolloutPhase::New,
                _ if status.replicas > status.updated_replicas => RolloutPhase::New,
                _ => RolloutPhase::Complete,
            };
            self.assume_rc(object, it, it.spec.template.clone(), (version, phase), missing.without(old));
        }
        for rc in rcs {
            let (now, has_deployer) =
                (self.now, self.find("Pod", &rc.meta.namespace, &format!("{}-deploy", rc.name())).is_some());
            let Some(&place) = self.by_uid.get(&rc.meta.uid) else { continue };
            let rc = &mut self.objects[place].0;
            rc.edit_replica_set(|set| _ = set.spec_mut().config.get_or_insert(it.spec.clone()));
            if !rc.rollout_phase().has_ended() && !has_deployer {
                rc.meta.annotations.set(ROLLOUT_PHASE, "New");
                rc.meta.created = now.stored();
            }
        }
    }

    fn assume_rc(
        &mut self,
        owner: &Object,
        config: &DeploymentConfig,
        template: Template,
        (version, phase): (i64, RolloutPhase),
        census: Census,
    ) {
        let spec = Arc::new(ConfigSpec { template, ..ConfigSpec::clone(&config.spec) });
        let Object { mut meta, mut body, .. } = crate::controllers::deployment_config::new_rc(owner, &spec, version);
        meta.annotations.set(ROLLOUT_PHASE, phase.name());
        if let Body::ReplicationController(rc) = &mut body {
            (rc.spec_mut().replicas, rc.status) = (census.pods, census.as_status());
        }
        if self.find("ReplicationController", &meta.namespace, &meta.name).is_none() {
            self.assume(meta, body);
        }
    }

    fn fill_stateful_set(&mut self, object: &Object, it: &StatefulSet) {
        let (status, start) = (&it.status, it.spec.ordinals.start);
        let census =
            Census::new(status.replicas, status.ready_replicas, status.available_replicas.max(status.ready_replicas));
        let name = |ordinal: i64| text!("{}-{ordinal}", object.name());
        let free =
            (start..start + census.pods).filter(|&it| self.find("Pod", &object.meta.namespace, &name(it)).is_none());
        // Updates go from the highest ordinal down, so that is where an unready pod is.
        let free: Vec<i64> = free.collect();
        let census = census.best(
            self.members(object, Kind::Pod).iter().filter(|it| it.is_active_pod()).count() as i64 + free.len() as i64,
        );
        self.fill_pods(object, census, |index, pod| {
            let ordinal = free[index];
            let is_new = ordinal >= start + census.pods - status.updated_replicas;
            let revision = if is_new { &status.update_revision } else { &status.current_revision };
            pod.meta.name = name(ordinal);
            pod.meta.labels.set(REVISION_HASH, revision);
        });
        self.fill_revisions(object, it);
    }

    /// The two revisions that a StatefulSet's status names. The old one has the images of a pod that runs it.
    fn fill_revisions(&mut self, object: &Object, it: &StatefulSet) {
        let (old, new, template) = (&it.status.current_revision, &it.status.update_revision, &it.spec.template);
        let is_seen = it.status.observed_generation >= object.meta.generation;
        if !is_seen || new.is_empty() || self.controlled(object, Kind::ControllerRevision).next().is_some() {
            return;
        }
        let is_old = |pod: &&Object| pod.meta.labels.get(REVISION_HASH) == Some(old);
        let shown = self.controlled(object, Kind::Pod).find(is_old).and_then(Object::pod_spec).map(|own| {
            let image =
                |container: &Container| Some(own.all_containers().find(|it| it.name == container.name)?.image.as_str());
            Template { spec: template.spec.with_images(image), ..template.clone() }
        });
        let before = shown.filter(|it| it != template).unwrap_or_else(|| previous(template));
        let before = (old != new && !old.is_empty()).then_some((old, before));
        for (revision, (name, template)) in (1..).zip(before.into_iter().chain([(new, template.clone())])) {
            let meta = Meta { labels: template.metadata.labels.clone(), ..child(object, name.clone()) };
            let data = Arc::new(RevisionData { spec: RevisionSpec { template } });
            self.assume(meta, Body::ControllerRevision(ControllerRevision { revision, data }));
        }
    }

    fn fill_daemon_set(&mut self, object: &Object, it: &DaemonSet) {
        let (status, spec) = (&it.status, &it.spec.template.spec);
        let census = Census::new(status.current_number_scheduled, status.number_ready, status.number_available);
        let own = self.members(object, Kind::Pod);
        let taken: std::collections::BTreeSet<&Text> = own
            .iter()
            .filter_map(|it| it.pod())
            .flat_map(|pod| [Some(&pod.node), pod.spec.only_node()])
            .flatten()
            .collect();
        let real = self
            .all()
            .filter(|it| it.class() == Kind::Node && crate::controllers::daemon_set::may_run_on(object, it))
            .map(|it| it.meta.name.clone());
        let made_up = (1..=census.pods).map(|number| text!("assumed-node-{number}"));
        let nodes: Vec<Text> =
            real.chain(made_up).filter(|node| !taken.contains(node)).take(census.pods as usize).collect();
        let sample = own.iter().find(|it| it.pod_spec().is_some_and(|own| own.images() == spec.images()));
        let hash = Text::from(sample.and_then(|it| it.meta.labels.get(REVISION_HASH)).unwrap_or("current"));
        let outdated = (census.pods - status.updated_number_scheduled) as usize;
        let old = previous(&it.spec.template).spec;
        self.fill_pods(object, census, |index, pod| {
            pod.meta.labels.set(REVISION_HASH, if index < outdated { "previous" } else { &hash });
            pod.edit_pod(|pod| pod.node = nodes.get(index).cloned().unwrap_or_default());
            pod.set_pod_spec(if index < outdated { old.clone() } else { spec.clone() });
        });
    }

    /// Adds the pods that are missing, the ready ones first. They have no node yet: the scheduler finds them one.
    fn fill_pods(&mut self, owner: &Object, counted: Census, mut adjust: impl FnMut(usize, &mut Object)) {
        let Some(template) = owner.template() else { return };
        let (now, min_ready) = (self.now.stored(), seconds(owner.min_ready_seconds()));
        let own = self.members(owner, Kind::Pod);
        let held = Census::of_pods(&own, min_ready, now);
        // A status may be a moment behind, and still count a pod that is terminating.
        let leaving = own.iter().filter(|it| it.meta.is_deleting()).count() as i64;
        let missing = counted.without(held).best(counted.pods - held.pods - leaving);
        for index in 0..missing.pods {
            let mut pod = from_template(owner, template);
            pod.meta.name = text!("{}-assumed-{}", owner.name(), index + 1);
            pod.meta.set_finalizer(JOB_TRACKING, owner.class() == Kind::Job);
            if index < missing.ready {
                let since = if index < missing.available { now - min_ready } else { now };
                let running = PodStatus {
                    phase: Phase::Running,
                    ready: true,
                    containers: Containers::Running,
                    attached: true,
                    ..Default::default()
                };
                pod.edit_pod(|pod| {
                    pod.status = PodStatus { ready_since: since, since, started: Some(since), ..running }
                });
            }
            adjust(index as usize, &mut pod);
            if self.find("Pod", &pod.meta.namespace, pod.name()).is_none() {
                self.assume(pod.meta, pod.body);
            }
        }
    }
}

fn child(owner: &Object, name: Text) -> Meta {
    Meta {
        owners: vec![owner.as_controller()].into(),
        created: owner.meta.created,
        ..Meta::named(&owner.meta.namespace, name)
    }
}

fn set_spec(owner: &Object, template: Template, replicas: i64) -> Arc<ReplicaSetSpec> {
    let (min_ready_seconds, selector) = (owner.min_ready_seconds(), owner.selector().cloned());
    Arc::new(ReplicaSetSpec { replicas, min_ready_seconds, selector, template, config: None })
}

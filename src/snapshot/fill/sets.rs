//! The sets of a Deployment or a DeploymentConfig.

use std::sync::Arc;

use super::{Draft, PodCounts, child, previous};
use crate::api::{annotation::*, *};

impl Draft {
    /// Old servers set no ownerReferences on sets, and a controller adopts such a set as its first act.
    pub(super) fn adopt_sets(&mut self, owner: &Object) {
        let kind = match owner.built_in_kind() {
            Kind::Deployment => Kind::ReplicaSet,
            Kind::DeploymentConfig => Kind::ReplicationController,
            _ => return,
        };
        let strays = self.members(owner, kind).into_iter().filter(|it| it.meta.owner_references.is_empty());
        for place in strays.map(|it| self.by_uid[&it.meta.uid]).collect::<Vec<_>>() {
            self.objects[place].0.meta.owner_references = vec![OwnerRef { id: None, ..owner.as_controller() }].into();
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
            let counts = PodCounts::of_pods(pods, seconds(object.min_ready_seconds()), self.now.stored());
            let spec = set_spec(object, previous(template), counts.pods);
            (hash.clone(), ReplicaSet { spec, status: counts.as_status() })
        };
        let old: Vec<_> = sets.iter().filter(|it| Some(&it.0) != new.as_ref()).map(old).collect();
        let revision = object.meta.annotations.number(REVISION).unwrap_or(1);
        for (age, (hash, set)) in (1..).zip(old.into_iter().rev()) {
            self.assume_set(object, set, &hash, revision.saturating_sub(age).max(1));
        }
        new.filter(|hash| !hash.is_empty())
    }

    pub(super) fn fill_deployment(&mut self, object: &Object, it: &Deployment) {
        let new_hash = self.fill_from_pods(object, it);
        let (spec, status, sets) = (&it.spec, &it.status, self.members(object, Kind::ReplicaSet));
        let has_new = sets.iter().any(|set| set.template().is_some_and(|own| own.same_as(&spec.template)));
        let counted = PodCounts::of(object);
        let missing = sets.iter().fold(counted, |rest, set| rest.without(PodCounts::of(set)));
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
    pub(super) fn fill_config(&mut self, object: &Object, it: &DeploymentConfig) {
        let (status, version) = (&it.status, it.status.latest_version);
        let rcs: Vec<Object> = self.members(object, Kind::ReplicationController).into_iter().cloned().collect();
        let counted = PodCounts::of(object);
        let missing = rcs.iter().fold(counted, |rest, rc| rest.without(PodCounts::of(rc)));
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
        counts: PodCounts,
    ) {
        let spec = Arc::new(ConfigSpec { template, ..ConfigSpec::clone(&config.spec) });
        let Object { mut meta, mut body, .. } = crate::controllers::deployment_config::new_rc(owner, &spec, version);
        meta.annotations.set(ROLLOUT_PHASE, phase.name());
        if let Body::ReplicationController(rc) = &mut body {
            (rc.spec_mut().replicas, rc.status) = (counts.pods, counts.as_status());
        }
        if self.find("ReplicationController", &meta.namespace, &meta.name).is_none() {
            self.assume(meta, body);
        }
    }
}

fn set_spec(owner: &Object, template: Template, replicas: i64) -> Arc<ReplicaSetSpec> {
    let (min_ready_seconds, selector) = (owner.min_ready_seconds(), owner.selector().cloned());
    Arc::new(ReplicaSetSpec { replicas, min_ready_seconds, selector, template, config: None })
}

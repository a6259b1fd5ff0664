//! Making up the sets and pods that a status counts and the dump lacks.

mod pod_counts;
mod revisions;
mod sets;

use pod_counts::PodCounts;

use super::Draft;
use crate::{
    api::{annotation::*, *},
    controllers::pods::from_template,
    manifest::Error,
    workloads::MAX_PODS,
};

/// A template that differs from `template`, to stand for one that the dump does not show.
fn previous(template: &Template) -> Template {
    let images: Vec<(Text, Text)> =
        template.spec.containers.iter().map(|it| (it.name.clone(), text!("previous-image-of-{}", it.name))).collect();
    let spec = template.spec.with_images(|container| Some(images.iter().find(|it| it.0 == container.name)?.1.as_str()));
    Template { spec, ..template.clone() }
}

impl Draft {
    /// Refuses statuses that count more pods than may exist, before any is made up.
    pub(super) fn check_counts(&self) -> Result<(), Error> {
        // A pod is counted both by its set and by the set's owner.
        let (mut by_sets, mut by_owners) = (0, 0);
        for (object, manifest) in &self.objects {
            let is_set = matches!(object.built_in_kind(), Kind::ReplicaSet | Kind::ReplicationController);
            let total = if is_set && object.meta.controller().is_some() { &mut by_sets } else { &mut by_owners };
            *total += PodCounts::of(object).pods;
            if let Some(manifest) = manifest.as_ref().filter(|_| *total > MAX_PODS as i64) {
                let path = object.path();
                let fault = format!("with {path} the statuses count {total} pods, and the limit is {MAX_PODS}");
                return Err(manifest.origin.error("status", fault));
            }
        }
        Ok(())
    }

    pub(super) fn fill(&mut self) {
        let mut place = 0;
        // What is added is filled in turn.
        while let Some((object, _)) = self.objects.get(place) {
            place += 1;
            if !object.built_in_kind().is_workload() || object.meta.is_deleting() {
                continue;
            }
            let object = object.clone();
            self.adopt_sets(&object);
            match &object.body {
                Body::Deployment(it) => self.fill_deployment(&object, it),
                Body::DeploymentConfig(it) => self.fill_config(&object, it),
                Body::StatefulSet(it) => self.fill_stateful_set(&object, it),
                Body::DaemonSet(it) => self.fill_daemon_set(&object, it),
                _ => self.fill_pods(&object, PodCounts::of(&object), |_, _| {}),
            }
        }
    }

    /// Its own, and those without an owner that it will adopt.
    fn members<'a>(&'a self, owner: &'a Object, kind: Kind) -> Vec<&'a Object> {
        let own: Vec<&Object> = self.controlled(owner, kind).collect();
        let is_its = |it: &&Object| match owner.built_in_kind() {
            Kind::DeploymentConfig => {
                it.meta.namespace == owner.meta.namespace && it.meta.labels.get(CONFIG_NAME) == Some(owner.name())
            }
            _ => owner.selects(it),
        };
        let orphans = self.orphans.iter().map(|&place| &self.objects[place].0).filter(|it| it.built_in_kind() == kind);
        own.into_iter().chain(orphans.filter(is_its)).collect()
    }

    /// Adds the pods that are missing, the ready ones first. They have no node yet: the scheduler finds them one.
    fn fill_pods(&mut self, owner: &Object, counted: PodCounts, mut adjust: impl FnMut(usize, &mut Object)) {
        let Some(template) = owner.template() else { return };
        let (now, min_ready) = (self.now.stored(), seconds(owner.min_ready_seconds()));
        let own = self.members(owner, Kind::Pod);
        let held = PodCounts::of_pods(&own, min_ready, now);
        // A status may be a moment behind, and still count a pod that is terminating.
        let leaving = own.iter().filter(|it| it.meta.is_deleting()).count() as i64;
        let missing = counted.without(held).best(counted.pods - held.pods - leaving);
        for index in 0..missing.pods {
            let mut pod = from_template(owner, template);
            pod.meta.name = text!("{}-assumed-{}", owner.name(), index + 1);
            pod.meta.set_finalizer(JOB_TRACKING, owner.built_in_kind() == Kind::Job);
            if index < missing.ready {
                let since = if index < missing.available { now - min_ready } else { now };
                pod.edit_pod(|pod| {
                    pod.set_running(since, true);
                    (pod.status.ready, pod.status.ready_since) = (true, since);
                    for gate in &pod.spec.readiness_gates {
                        pod.status.conditions.set(Condition {
                            name: gate.condition_type.clone(),
                            ..Condition::new("", true, "", Text::default(), since)
                        });
                    }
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
        owner_references: vec![owner.as_controller()].into(),
        created: owner.meta.created,
        ..Meta::named(&owner.meta.namespace, name)
    }
}

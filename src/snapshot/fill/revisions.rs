//! The pods of a StatefulSet or a DaemonSet, each of the revision that the status implies.

use std::sync::Arc;

use super::{Draft, PodCounts, child, previous};
use crate::api::{annotation::*, *};

impl Draft {
    pub(super) fn fill_stateful_set(&mut self, object: &Object, it: &StatefulSet) {
        let (status, start) = (&it.status, it.spec.ordinals.start);
        let counts = PodCounts::of(object);
        let name = |ordinal: i64| text!("{}-{ordinal}", object.name());
        let free =
            (start..start + counts.pods).filter(|&it| self.find("Pod", &object.meta.namespace, &name(it)).is_none());
        // Updates go from the highest ordinal down, so that is where an unready pod is.
        let free: Vec<i64> = free.collect();
        let counts = counts.best(
            self.members(object, Kind::Pod).iter().filter(|it| it.is_active_pod()).count() as i64 + free.len() as i64,
        );
        self.fill_pods(object, counts, |index, pod| {
            let ordinal = free[index];
            let is_new = ordinal >= start + counts.pods - status.updated_replicas;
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

    pub(super) fn fill_daemon_set(&mut self, object: &Object, it: &DaemonSet) {
        let (status, spec) = (&it.status, &it.spec.template.spec);
        let counts = PodCounts::of(object);
        let own = self.members(object, Kind::Pod);
        let taken: std::collections::BTreeSet<&Text> = own
            .iter()
            .filter_map(|it| it.pod())
            .flat_map(|pod| [Some(&pod.node), pod.spec.only_node()])
            .flatten()
            .collect();
        let real = self
            .all()
            .filter(|it| it.built_in_kind() == Kind::Node && crate::controllers::daemon_set::may_run_on(object, it))
            .map(|it| it.meta.name.clone());
        let made_up = (1..=counts.pods).map(|number| text!("assumed-node-{number}"));
        let nodes: Vec<Text> =
            real.chain(made_up).filter(|node| !taken.contains(node)).take(counts.pods as usize).collect();
        let sample = own.iter().find(|it| it.pod_spec().is_some_and(|own| own.images() == spec.images()));
        let hash = Text::from(sample.and_then(|it| it.meta.labels.get(REVISION_HASH)).unwrap_or("current"));
        let outdated = (counts.pods - status.updated_number_scheduled) as usize;
        let old = previous(&it.spec.template).spec;
        self.fill_pods(object, counts, |index, pod| {
            pod.meta.labels.set(REVISION_HASH, if index < outdated { "previous" } else { &hash });
            pod.edit_pod(|pod| pod.node = nodes.get(index).cloned().unwrap_or_default());
            pod.set_pod_spec(if index < outdated { old.clone() } else { spec.clone() });
        });
    }
}

//! The Events of a dump, and what they add to its objects' statuses.

use std::{sync::Arc, time::Duration};

use rustc_hash::FxHashMap;

use super::{Draft, messages};
use crate::{
    api::{ContainerStatus, Object, Text, Time, Uid},
    apiserver::Event,
};

/// The Events with which the cluster autoscaler and Karpenter promise a pending pod a node.
const SCALE_UPS: [&str; 2] = ["TriggeredScaleUp", "Nominated"];
/// Those with which they take that back.
const NO_SCALE_UPS: [&str; 2] = ["NotTriggerScaleUp", "FailedScaleUp"];
/// After this long the cluster autoscaler gives a node up (`--max-node-provision-time`).
const PROVISIONING: Duration = Duration::from_mins(15);

/// The Events about each object, oldest first, each with the container that it names.
pub struct Events(FxHashMap<Uid, Vec<(Event, Option<Text>)>>);

impl Events {
    pub fn about(&self, object: &Object) -> impl DoubleEndedIterator<Item = &Event> + Clone + use<'_> {
        self.0.get(&object.meta.uid).into_iter().flatten().map(|it| &it.0)
    }

    pub fn warnings(&self, object: &Object) -> impl DoubleEndedIterator<Item = &Event> + Clone + use<'_> {
        self.about(object).filter(|it| it.warning)
    }

    /// The Event that says that a node is on its way for a pending pod.
    pub fn promised_node(&self, pod: &Object, now: Time) -> Option<&Event> {
        let last =
            self.about(pod).rfind(|it| SCALE_UPS.iter().chain(&NO_SCALE_UPS).any(|reason| it.reason == *reason))?;
        let is_pending = pod.pod()?.status.unschedulable.is_some();
        (is_pending && SCALE_UPS.contains(&last.reason.as_str()) && now - last.last < PROVISIONING).then_some(last)
    }
}

impl Draft {
    pub(super) fn events(&self) -> Events {
        let mut all: FxHashMap<Uid, Vec<_>> = FxHashMap::default();
        for stored in self.all().filter(|it| it.kind() == "Event") {
            let Some((about, event)) = Event::read(stored) else { continue };
            let object = self.find(about.kind, &stored.meta.namespace, about.name);
            if let Some(object) = object.filter(|it| about.uid.is_none_or(|uid| uid == it.meta.uid)) {
                all.entry(object.meta.uid).or_default().push((event, about.container.map(Text::from)));
            }
        }
        all.values_mut().for_each(|events| events.sort_by_key(|it| it.0.last));
        Events(all)
    }

    /// Notes in each container's last exit which probe has killed it. Kubernetes tells that only in an Event.
    pub(super) fn note_killing_probes(&mut self, events: &Events) {
        /// A kill follows its Event within the grace period. An Event from long before is about another exit.
        const NEAR: Duration = Duration::from_mins(5);
        for (object, _) in &mut self.objects {
            let Some(own) = events.0.get(&object.meta.uid) else { continue };
            let killer = |status: &ContainerStatus| {
                let exit = status.last_state.as_ref().filter(|it| !it.is_out_of_memory())?;
                own.iter().rev().find_map(|(event, container)| {
                    let (probe, named) = messages::fatal_probe(&event.message)?;
                    let is_own = named.or(container.as_deref()).is_none_or(|name| name == status.name);
                    let is_kill = named.is_some() || [137, 143].contains(&exit.exit_code);
                    (is_own && is_kill && exit.finished_at.is_none_or(|end| end - event.last < NEAR)).then_some(probe)
                })
            };
            object.edit_pod(|pod| {
                let mut statuses = pod.status.containers.to_vec();
                for (spec, status) in pod.spec.all_containers().zip(&mut statuses) {
                    let probe = killer(status).filter(|&it| spec.probe(it).is_some());
                    if let Some(exit) = &mut status.last_state {
                        Arc::make_mut(exit).killed_by = probe;
                    }
                }
                pod.status.containers = statuses.into();
            });
        }
    }
}

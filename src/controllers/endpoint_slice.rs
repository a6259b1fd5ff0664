//! The EndpointSlice controller: it lists the pods that each Service selects, with their readiness.
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use rustc_hash::FxHashMap;

use crate::{
    api::{
        ApiError, Body, Endpoint, EndpointConditions, EndpointPort, EndpointSlice, EndpointTarget, Id, Kind, List,
        Meta, NAME_LETTERS, Object, Rest, SERVICE_NAME, ServicePort, ServiceSpec, Uid, fnv, text,
    },
    apiserver::{Deletion, WriteResult, why},
    runtime::{
        Change, Context, Controller, Queue,
        label_index::{LabelKey, label_keys_for, label_keys_of},
    },
};

const MOST_ENDPOINTS: usize = 100;
const MANAGED_BY: (&str, &str) = ("endpointslice.kubernetes.io/managed-by", "endpointslice-controller.k8s.io");

#[derive(Clone, Default)]
pub struct EndpointSlices {
    /// The Services whose selectors may match a pod with each label.
    by_label: FxHashMap<LabelKey, BTreeSet<Id>>,
    /// A Service that has none here is synced in full.
    members: FxHashMap<Id, Members>,
}

#[derive(Clone, Default)]
struct Members {
    slice_of: FxHashMap<Id, Id>,
    /// The pods to look at in the next sync.
    changed: BTreeSet<Id>,
}

/// A slice as a sync wants it.
#[derive(Default)]
struct Draft {
    ports: List<EndpointPort>,
    endpoints: Vec<Arc<Endpoint>>,
}

impl Controller for EndpointSlices {
    fn name(&self) -> &'static str {
        "endpointslice-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Service", "Pod", "EndpointSlice"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let object = change.object;
        match &object.body {
            Body::Service(_) => {
                self.index(change);
                self.members.remove(&object.id);
                queue.wake(object.id);
            }
            Body::Pod(_) if change.alters(what_it_lists) => {
                let keys = change.before.into_iter().chain([object]).flat_map(label_keys_of);
                for &service in keys.filter_map(|key| self.by_label.get(&key)).flatten() {
                    if let Some(members) = self.members.get_mut(&service) {
                        members.changed.insert(object.id);
                    }
                    queue.wake(service);
                }
            }
            // One that it has deleted itself was empty.
            Body::EndpointSlice(slice)
                if change.removed
                    && let Some(service) = object.meta.controller_id() =>
            {
                if !slice.endpoints.is_empty() {
                    self.members.remove(&service);
                }
                queue.wake(service);
            }
            _ => {}
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some(object) = cx.store().get(key).filter(|it| !it.meta.is_deleting()) else { return Ok(()) };
        let Some(spec) = object.service().map(|it| &*it.spec).filter(|it| it.has_selector()) else { return Ok(()) };
        // It reads its slices from the server, where the real one tracks the versions that it has written.
        let mut slices: Vec<Arc<Object>> = cx.server().store().controlled(key, Kind::EndpointSlice).cloned().collect();
        let mut drafts: BTreeMap<Id, Draft> = BTreeMap::new();
        let mut members = self.members.remove(&key).unwrap_or_else(|| {
            drafts.extend(slices.iter().map(|it| (it.id, Draft::default())));
            let selected = cx
                .store()
                .all(Kind::Pod)
                .filter(|it| it.namespace() == object.namespace() && spec.selects(&it.meta.labels));
            Members { changed: selected.map(|it| it.id).collect(), ..Members::default() }
        });
        for pod in std::mem::take(&mut members.changed) {
            let wanted =
                cx.store().get(pod).filter(|it| it.namespace() == object.namespace()).and_then(|it| endpoint(spec, it));
            let home = members.slice_of.remove(&pod).and_then(|id| slices.iter().find(|it| it.id == id));
            if let Some(home) = home {
                draft_of(&mut drafts, home).endpoints.retain(|it| it.pod != Some(pod));
            }
            let Some((ports, endpoint)) = wanted else { continue };
            let has_room = |slice: &&Arc<Object>| {
                let stored = slice.endpoint_slice().map(|it| (&it.ports, it.endpoints.len()));
                let drafted = drafts.get(&slice.id).map(|it| (&it.ports, it.endpoints.len()));
                drafted.or(stored).is_some_and(|(own, size)| size == 0 || *own == ports && size < MOST_ENDPOINTS)
            };
            let slice = match home.into_iter().chain(&slices).find(has_room).cloned() {
                Some(slice) => slice,
                None => create(cx, object, &mut slices)?,
            };
            let draft = draft_of(&mut drafts, &slice);
            let place = draft.endpoints.partition_point(|it| it.pod < Some(pod));
            draft.endpoints.insert(place, Arc::new(endpoint));
            draft.ports = ports;
            members.slice_of.insert(pod, slice.id);
        }
        if slices.is_empty() {
            create(cx, object, &mut slices)?;
        }
        write(cx, &slices, drafts)?;
        self.members.insert(key, members);
        Ok(())
    }
}

impl EndpointSlices {
    fn index(&mut self, change: &Change) {
        let keys = |it: &Object| {
            it.service().filter(|it| it.spec.has_selector()).map(|it| label_keys_for(&it.spec.selector.clone().into()))
        };
        for key in change.before.and_then(keys).unwrap_or_default() {
            self.by_label.entry(key).or_default().remove(&change.object.id);
        }
        for key in keys(change.object).filter(|_| !change.removed).unwrap_or_default() {
            self.by_label.entry(key).or_default().insert(change.object.id);
        }
    }
}

fn what_it_lists(object: &Object) -> Option<impl PartialEq> {
    let pod = object.pod().filter(|pod| !pod.is_finished())?;
    Some((pod.status.ip?, pod.status.ready, object.meta.is_deleting(), &object.meta.labels))
}

/// A pod is listed from when it has an address until it has ended. A named port that it lacks is left out.
fn endpoint(service: &ServiceSpec, object: &Object) -> Option<(List<EndpointPort>, Endpoint)> {
    let pod = object.pod().filter(|pod| !pod.is_finished() && service.selects(&object.meta.labels))?;
    let (serving, terminating) = (pod.status.ready, object.meta.is_deleting());
    let ready = service.publish_not_ready_addresses || serving && !terminating;
    let Meta { name, namespace, uid, .. } = &object.meta;
    let endpoint = Endpoint {
        addresses: vec![text!("{}", pod.status.ip?)],
        conditions: EndpointConditions { ready: Some(ready), serving: Some(serving), terminating: Some(terminating) },
        node_name: pod.node.clone(),
        target_ref: EndpointTarget { kind: "Pod".into(), name: name.clone(), namespace: namespace.clone(), uid: *uid },
        pod: Some(object.id),
        rest: Rest::new(),
    };
    let port = |it: &ServicePort| {
        Some(EndpointPort {
            name: it.name.clone(),
            port: Some(it.target_in(&pod.spec)?.1),
            protocol: it.protocol().into(),
        })
    };
    Some((service.ports.iter().filter_map(port).collect(), endpoint))
}

fn draft_of<'a>(drafts: &'a mut BTreeMap<Id, Draft>, slice: &Object) -> &'a mut Draft {
    let stored =
        || slice.endpoint_slice().map(|it| Draft { ports: it.ports.clone(), endpoints: it.endpoints.to_vec() });
    drafts.entry(slice.id).or_insert_with(|| stored().unwrap_or_default())
}

/// Its name and uid are not drawn, so that adding a Service to a scenario renames no pod.
fn create(cx: &mut Context, service: &Object, slices: &mut Vec<Arc<Object>>) -> WriteResult {
    let hash = fnv(format!("{}/{}", service.meta.uid, cx.server().journal().len()).as_bytes());
    let suffix: String =
        (0..5).map(|place| char::from(NAME_LETTERS[(hash >> (8 * place)) as usize % NAME_LETTERS.len()])).collect();
    let meta = Meta {
        generate_name: text!("{}-", service.name()),
        uid: Uid(hash, hash.rotate_left(29)),
        labels: service.meta.labels.with(SERVICE_NAME, service.name()).with(MANAGED_BY.0, MANAGED_BY.1),
        owner_references: vec![service.as_controller()].into(),
        ..Meta::named(&service.meta.namespace, text!("{}-{suffix}", service.name()))
    };
    let body = Body::EndpointSlice(EndpointSlice { address_type: "IPv4".into(), ..EndpointSlice::default() });
    let slice = cx.post(Object::new(meta, body), why!("{} needs a slice for its endpoints", service.id))?;
    slices.push(slice.clone());
    Ok(slice)
}

/// An empty slice is deleted, unless it is the last: a Service with no endpoints keeps one as a placeholder.
fn write(cx: &mut Context, slices: &[Arc<Object>], mut drafts: BTreeMap<Id, Draft>) -> Result<(), ApiError> {
    let mut left = slices.len();
    for (slice, Draft { ports, endpoints }) in slices.iter().filter_map(|it| Some((it, drafts.remove(&it.id)?))) {
        let why = why!("it lists {} {pod|pods} of its Service", endpoints.len());
        let is_empty = endpoints.is_empty();
        cx.put_status(slice, why, |it| {
            it.edit_endpoint_slice(|it| {
                (it.ports, it.endpoints) = (if is_empty { List::default() } else { ports }, endpoints.into())
            });
        })?;
        if is_empty && left > 1 {
            left -= 1;
            cx.remove(slice.id, Deletion::default(), why!("it has no endpoints left"))?;
        }
    }
    Ok(())
}

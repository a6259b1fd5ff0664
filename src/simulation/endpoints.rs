//! The history of each Service's endpoints, kept as the journal grows.

use std::{collections::BTreeMap, sync::Arc};

use rustc_hash::FxHashMap;

use crate::{
    api::{Endpoint, EndpointConditions, EndpointSlice, Id, Object, Text, Time},
    apiserver::ApiServer,
};

/// Follows one Service, and any later one of the same name.
#[derive(Clone, Debug, Default)]
pub struct ServiceHistory {
    pub service: Id,
    pub listings: Vec<Listing>,
    /// The place of each listing that has not ended, by slice and pod.
    open: FxHashMap<(Id, Id), usize>,
}

/// A time in which a pod could take a Service's requests.
#[derive(Clone, Copy, Debug)]
pub struct Listing {
    pub pod: Id,
    /// The container that the Service's first port reaches.
    pub container: usize,
    /// It is terminating and still serving, and not ready.
    pub is_draining: bool,
    pub from: Time,
    pub until: Time,
    /// When its containers became ready, which is when a load balancer begins to register it.
    pub containers_ready: Time,
}

#[derive(Clone, Debug, Default)]
pub struct Endpoints {
    /// By namespace and name.
    pub services: BTreeMap<(Text, Text), ServiceHistory>,
    /// Each slice as it was when it was last read.
    slices: FxHashMap<Id, EndpointSlice>,
}

impl Endpoints {
    /// Notes that a Service or an EndpointSlice exists, has changed or has gone.
    pub fn read(&mut self, server: &ApiServer, object: &Object, time: Time) {
        let service = if object.service().is_some() {
            Some(object)
        } else {
            object.meta.controller_id().and_then(|id| server.known(id)).map(Arc::as_ref)
        };
        let Some((service, port)) = service.and_then(|it| Some((it, it.service()?.spec.ports.first()?))) else {
            return;
        };
        let history = self.services.entry((service.meta.namespace.clone(), service.meta.name.clone())).or_default();
        history.service = history.service.max(service.id);
        let Some(slice) = object.endpoint_slice() else { return };
        let is_used = server.store().get(object.id).is_some() && slice.ports.iter().any(|it| it.name == port.name);
        let new = if is_used { slice.clone() } else { EndpointSlice::default() };
        let old = self.slices.remove(&object.id).unwrap_or_default();
        for pod in only_in(&old, &new).filter_map(|it| it.pod) {
            if let Some(place) = history.open.remove(&(object.id, pod)) {
                history.listings[place].until = time;
            }
        }
        for endpoint in only_in(&new, &old) {
            let EndpointConditions { ready, serving, .. } = endpoint.conditions;
            let Some((id, pod)) = endpoint.pod.and_then(|id| Some((id, server.known(id)?.pod()?))) else { continue };
            if let Some((container, _)) =
                port.target_in(&pod.spec).filter(|_| ready == Some(true) || serving == Some(true))
            {
                let (is_draining, containers_ready) =
                    (ready != Some(true), pod.status.containers_ready_since.unwrap_or(time).min(time));
                history.open.insert((object.id, id), history.listings.len());
                history.listings.push(Listing {
                    pod: id,
                    container,
                    is_draining,
                    from: time,
                    until: Time::NEVER,
                    containers_ready,
                });
            }
        }
        if is_used {
            self.slices.insert(object.id, new);
        }
    }

    /// Drops the listings that have ended.
    pub fn forget(&mut self) {
        for history in self.services.values_mut() {
            let all = std::mem::take(&mut history.listings);
            for place in history.open.values_mut() {
                history.listings.push(all[*place]);
                *place = history.listings.len() - 1;
            }
        }
    }
}

/// The controller keeps a slice's endpoints in the order of their pods.
fn only_in<'a>(slice: &'a EndpointSlice, other: &'a EndpointSlice) -> impl Iterator<Item = &'a Arc<Endpoint>> {
    let twin = |endpoint: &Endpoint| {
        Some(&other.endpoints[other.endpoints.binary_search_by_key(&endpoint.pod, |it| it.pod).ok()?])
    };
    slice.endpoints.iter().filter(move |it| twin(it).is_none_or(|twin| twin.conditions != it.conditions))
}

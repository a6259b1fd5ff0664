//! Events as a resource. Those of the simulated controllers are not in the store, so they live in the watch cache alone,
//! beside those that clients write. All of them get their versions here.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use rustc_hash::FxHashSet;

use super::watch_cache::{History, key_of};
use crate::{
    api::{Object, Text, Time},
    apiserver::{ApiServer, Correlator},
};

/// The real server's `--event-ttl`.
const LIFETIME: Duration = Duration::from_secs(3600);
const MOST: usize = 10_000;

#[derive(Default)]
pub struct Events {
    pub version: u64,
    correlator: Correlator,
    /// How many of the server's recorded events have been read.
    pub seen: usize,
    /// Each version of a simulated Event, oldest first, with its time and its key.
    simulated: VecDeque<(Time, Text, u64)>,
}

impl Events {
    pub fn push(&mut self, history: &mut History, event: &Object, removed: bool) {
        let mut event = event.clone();
        self.version += 1;
        event.meta.resource_version = self.version;
        history.push(Arc::new(event), removed);
    }

    /// Adds the Events that controllers have recorded since the last call, and drops those that have expired.
    pub fn follow(&mut self, history: &mut History, server: &ApiServer, removed: &[Arc<Object>]) {
        for recorded in &server.recorded_events()[self.seen..] {
            let mut events = Vec::new();
            self.correlator.record(server, recorded, |event| events.push(event.clone()));
            for event in events {
                let Some(about) = server.known(event.object) else { continue };
                let Ok(object) = Object::from_json(event.to_json(about)) else { continue };
                self.push(history, &object, false);
                self.simulated.push_back((recorded.time, key_of(&object), self.version));
            }
        }
        self.seen = server.recorded_events().len();
        let mut gone_namespaces = FxHashSet::default();
        for object in removed {
            self.correlator.forget(object.id);
            if object.kind() == "Namespace" {
                gone_namespaces.insert(object.name());
            }
        }
        if !gone_namespaces.is_empty() {
            let orphans =
                history.objects.values().filter(|it| gone_namespaces.contains(it.object.meta.namespace.as_str()));
            for orphan in orphans.cloned().collect::<Vec<_>>() {
                self.push(history, &orphan.object, true);
            }
        }
        while let Some((time, key, version)) = self.simulated.front()
            && (*time + LIFETIME <= server.now() || self.simulated.len() > MOST)
        {
            if let Some(expired) = history.objects.get(key).filter(|it| it.number() == *version).cloned() {
                self.push(history, &expired.object, true);
            }
            self.simulated.pop_front();
        }
    }
}

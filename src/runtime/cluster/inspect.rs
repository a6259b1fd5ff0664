//! Looking inside a cluster, for invariants and for the search.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::{Choice, Cluster, Timer, Work};
use crate::{
    api::{ApiError, Id, Object},
    apiserver::{Purpose, Store},
    runtime::worker::Worker,
};

impl Cluster {
    fn worker(&self, name: &str) -> Option<&Worker> {
        self.workers.iter().find(|worker| worker.name == name)
    }

    /// What a controller believes that there is.
    pub fn cache_of(&self, controller: &str) -> Option<&Store> {
        Some(&self.informers[self.worker(controller)?.informer].store)
    }

    /// Each controller, with the kind that it reconciles.
    pub fn duties(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.workers.iter().map(|worker| (worker.name, worker.watched.first().copied().unwrap_or_default()))
    }

    /// The kinds that a controller watches.
    pub fn watched_by(&self, controller: &str) -> &'static [&'static str] {
        self.worker(controller).map_or(&[], |worker| worker.watched)
    }

    /// Whether a controller has reconciled anything since the start of the run.
    pub fn has_reconciled(&self, controller: &str) -> bool {
        self.worker(controller).is_some_and(|worker| worker.reconciles > 0)
    }

    /// How many of a controller's reconciles have written, failed or asked for another.
    pub fn effort_of(&self, controller: &str) -> u64 {
        self.worker(controller).map_or(0, |worker| worker.effort)
    }

    /// The key that a controller is still retrying, and what it last failed with.
    pub fn failing(&self, controller: &str) -> Option<(Id, &ApiError)> {
        let worker = self.worker(controller)?;
        worker.last_error.as_ref().filter(|(key, _)| worker.is_retrying(*key)).map(|(key, error)| (*key, error))
    }

    /// A key for which a controller has set a timer that is not periodic.
    pub fn requeued_by(&self, controller: &str) -> Option<Id> {
        let mut timers = self.worker(controller)?.timers.iter();
        timers.find(|(_, slot)| !self.timer_queue.is_periodic(**slot)).map(|(key, _)| key)
    }

    /// Whether the last reconcile of an object failed, whether or not it is tried again.
    pub fn is_failing(&self, key: Id) -> bool {
        self.workers.iter().any(|worker| worker.is_retrying(key) || worker.dropped.contains(&key))
    }

    /// Whether a controller has an object in its queue, or failed when it last reconciled it.
    pub fn has_work_on(&self, controller: &str, key: Id) -> bool {
        let has = |it: &Worker| it.waiting.get(key).is_some() || it.is_retrying(key) || it.dropped.contains(&key);
        self.worker(controller).is_some_and(has)
    }

    pub fn has_had_conflict(&self) -> bool {
        self.workers.iter().any(|worker| worker.has_had_conflict)
    }

    /// Which of the present [choices](Self::choices) a shuffled cluster will take.
    pub fn drawn_choice(&self) -> Option<Choice> {
        let place = self.server.chooser.clone().pick(Purpose::Order, self.queue.len());
        self.choices().into_iter().find(|choice| self.queue[choice.place] == self.queue[place])
    }

    /// The queue, in its order.
    pub fn queue(&self) -> impl Hash {
        &self.queue
    }

    /// Hashes all that decides what happens next, but for the order of the queue and what controllers keep in memory.
    ///
    /// `content` hashes one version of an object, without its resource version.
    pub fn fingerprint(&self, hasher: &mut impl Hasher, content: &mut impl FnMut(&Arc<Object>) -> u64) {
        self.now().millis().hash(hasher);
        self.store().everything().for_each(|object| content(object).hash(hasher));
        for informer in &self.informers {
            let lagging = informer
                .store
                .everything()
                .filter(|it| !self.store().get(it.id).is_some_and(|own| Arc::ptr_eq(own, it)));
            lagging.map(&mut *content).collect::<Vec<_>>().hash(hasher);
            informer.arrived.iter().map(|it| (content(&it.object), it.removed)).collect::<Vec<_>>().hash(hasher);
        }
        let mut syncs: Vec<_> = self
            .queue
            .iter()
            .filter_map(|work| if let Work::Sync(by, key) = *work { Some((by, key)) } else { None })
            .collect();
        syncs.sort_unstable();
        (syncs, self.last.iter().map(|sync| (sync.worker, sync.key)).collect::<Vec<_>>()).hash(hasher);
        for (time, timer) in self.timer_queue.entries() {
            match timer {
                Timer::Sync(sync) => (time.millis(), sync.worker, sync.key).hash(hasher),
                Timer::Arrival { informer, write, .. } => {
                    (time.millis(), informer, content(&write.object)).hash(hasher)
                }
            }
        }
        self.workers.iter().for_each(|worker| worker.retries().hash(hasher));
        self.server.chooser.positions().for_each(|position| position.hash(hasher));
    }
}

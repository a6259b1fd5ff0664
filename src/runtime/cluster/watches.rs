//! How a write reaches each cache, and the controllers that read it.

use std::sync::Arc;

use super::{Cluster, Sync, Timer, Work};
use crate::{
    api::{Kind, Object},
    apiserver::Write,
    runtime::{Change, Queue, informer::Informer, worker::Worker},
};

impl Cluster {
    /// Sends the latest writes down every watch.
    pub(super) fn publish(&mut self) {
        for write in self.server.outbox.drain(..) {
            for (index, informer) in self.informers.iter_mut().enumerate() {
                let (now, faults) = (self.server.now, informer.reader.map(|it| &self.workers[usize::from(it)].faults));
                let arrival = match faults {
                    Some(faults) if faults.watch_broken => continue,
                    Some(faults) => {
                        informer.arrival(write.object.built_in_kind(), now, faults, &mut self.server.chooser)
                    }
                    None => now,
                };
                if arrival > now {
                    self.timer_queue.add(
                        arrival,
                        Timer::Arrival { informer: index, connection: informer.connection, write: write.clone() },
                        None,
                    );
                } else {
                    informer.arrived.push_back(write.clone());
                    self.queue.push_back(Work::Deliver(index));
                }
            }
            self.tap.iter_mut().for_each(|tap| tap.push(write.clone()));
        }
    }

    pub(super) fn deliver(&mut self, informer: usize) {
        let Some(Write { entry, object, removed }) = self.informers[informer].arrived.pop_front() else { return };
        let before = self.informers[informer].store.put(object.id, (!removed).then_some(&object));
        let (change, kind) = (Change { before: before.as_deref(), object: &object, removed }, object.built_in_kind());
        let mut wakes = std::mem::take(&mut self.wakes);
        let audience = self.take_audience(informer, kind, before.is_none() || removed);
        for &index in &audience {
            let worker = &mut self.workers[usize::from(index)];
            if kind == Kind::Other && !worker.watches(&object) {
                continue;
            }
            if removed {
                worker.waits.remove(object.id);
                worker.timers.remove(object.id).into_iter().for_each(|slot| self.timer_queue.cancel(slot));
            }
            let mut queue = Queue { store: &self.informers[informer].store, now: self.server.now, wakes: &mut wakes };
            worker.controller.observe(&change, &mut queue);
            for &(key, delay) in &wakes {
                self.schedule(Sync { worker: index, key, trigger: Some(entry) }, delay, false);
            }
            wakes.clear();
        }
        (self.wakes, self.informers[informer].audiences[kind as usize]) = (wakes, Some(audience));
    }

    /// The controllers on a informer that listen to a kind. The first of a kind to come, or the last to go, changes that.
    fn take_audience(&mut self, informer: usize, kind: Kind, came_or_went: bool) -> Vec<u8> {
        let Informer { store, audiences, .. } = &mut self.informers[informer];
        if came_or_went && store.count(kind) <= 1 {
            *audiences = Default::default();
        }
        audiences[kind as usize].take().unwrap_or_else(|| {
            let listens = |worker: &Worker| worker.informer == informer && worker.listens_to(kind, store);
            (0..).zip(&self.workers).filter(|(_, worker)| listens(worker)).map(|(index, _)| index).collect()
        })
    }

    /// Lets every cache catch up before any controller works, as when a control plane starts.
    pub fn fill_caches(&mut self) {
        for informer in 0..self.informers.len() {
            while !self.informers[informer].arrived.is_empty() {
                self.deliver(informer);
            }
        }
        self.queue.retain(|work| matches!(work, Work::Sync(..)));
    }

    /// Shows a controller every object again, as its informers do every few hours.
    pub fn resync(&mut self, name: &str) {
        if let Some(informer) =
            self.workers.iter().find(|worker| worker.name == name && worker.informer != 0).map(|it| it.informer)
        {
            self.relist(informer, true);
        }
    }

    pub(super) fn relist(&mut self, informer: usize, resync: bool) {
        let server = &self.server;
        let write = |object: &Arc<Object>, removed| {
            let entry = server.history(object.id).next().map_or(server.journal.next_id(), |entry| entry.id);
            Write { entry, object: object.clone(), removed }
        };
        self.informers[informer].relist(&server.store, resync, write);
        self.queue.extend(self.informers[informer].arrived.iter().map(|_| Work::Deliver(informer)));
    }
}

//! A watch on the API server, and the cache that it fills.

use std::collections::VecDeque;

use super::ActiveFaults;
use crate::{
    api::{Kind, Time},
    apiserver::{Chooser, Purpose, Span, Store, Write},
};

/// All controllers share one, as in the real controller manager, until a latency or a fault calls for one of their own.
#[derive(Clone, Debug, Default)]
pub struct Informer {
    pub store: Store,
    /// Writes that have arrived, and wait for their turn in the queue.
    pub arrived: VecDeque<Write>,
    /// The one controller that reads it, or `None` for the shared informer.
    pub reader: Option<u8>,
    /// Rises with each relist, which makes void what was still on its way.
    pub connection: u32,
    /// For each kind, the controllers that are shown its changes. It is worked out when first needed.
    pub audiences: [Option<Vec<u8>>; Kind::COUNT],
    /// When the last write of each kind arrives. Writes of one kind never overtake each other.
    last_arrival: [Time; Kind::COUNT],
}

impl Informer {
    /// When a write made now reaches this informer.
    pub fn arrival(&mut self, kind: Kind, now: Time, faults: &ActiveFaults, chooser: &mut Chooser) -> Time {
        let mut draw = |span: Span| chooser.within(Purpose::Latency, span);
        let earliest = now + draw(faults.latency) + draw(faults.staleness) + draw(faults.reordering);
        let ahead = match faults.reordering == Span::default() {
            true => self.last_arrival.into_iter().max().unwrap_or(now),
            false => self.last_arrival[kind as usize],
        };
        self.last_arrival[kind as usize] = earliest.max(ahead);
        earliest.max(ahead)
    }

    /// Drops what is on its way, and queues what makes the cache equal to `store`. With `resync`, what is equal too.
    pub fn relist(
        &mut self,
        store: &Store,
        resync: bool,
        write: impl Fn(&std::sync::Arc<crate::api::Object>, bool) -> Write,
    ) {
        (self.connection, self.last_arrival) = (self.connection + 1, Default::default());
        let gone = self.store.everything().filter(|cached| store.get(cached.id).is_none()).map(|it| write(it, true));
        let changed =
            store.everything().filter(|it| resync || self.store.get(it.id) != Some(it)).map(|it| write(it, false));
        self.arrived = gone.chain(changed).collect();
    }
}

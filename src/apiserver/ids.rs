//! A map and a set for ids that are counted in hundreds of thousands.
//!
//! Pods that are made together are worked on together. A hash map would scatter them, and miss the CPU's cache on
//! each; these keep neighbours side by side, and take next to no memory for ids that have gone.

use std::collections::{BTreeMap, btree_map::Entry};

use crate::api::Id;

const PAGE: usize = 64;

/// A map from ids, in their order.
#[derive(Clone, Debug)]
pub struct IdMap<T> {
    pages: Vec<Option<Box<Page<T>>>>,
    /// The last page that was emptied, so that an id which comes and goes allocates nothing.
    spare: Option<Box<Page<T>>>,
    len: usize,
}

#[derive(Clone, Debug)]
struct Page<T> {
    used: usize,
    slots: [Option<T>; PAGE],
}

impl<T> Default for IdMap<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), spare: None, len: 0 }
    }
}

impl<T> IdMap<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.pages.get(id.index() / PAGE)?.as_ref()?.slots[id.index() % PAGE].as_ref()
    }

    pub fn get_or_insert_with(&mut self, id: Id, make: impl FnOnce() -> T) -> &mut T {
        self.claim(id).get_or_insert_with(make)
    }

    pub fn insert(&mut self, id: Id, value: T) -> Option<T> {
        self.claim(id).replace(value)
    }

    pub fn remove(&mut self, id: Id) -> Option<T> {
        let place = self.pages.get_mut(id.index() / PAGE)?;
        let page = place.as_mut()?;
        let value = page.slots[id.index() % PAGE].take()?;
        (page.used, self.len) = (page.used - 1, self.len - 1);
        if page.used == 0 {
            self.spare = place.take();
        }
        Some(value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        (0..self.pages.len() * PAGE).map(|index| Id(index as u32)).filter_map(|id| Some((id, self.get(id)?)))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.pages.iter().flatten().flat_map(|page| page.slots.iter().flatten())
    }

    /// An id's slot, which from now on counts as used: the caller must leave it full.
    fn claim(&mut self, id: Id) -> &mut Option<T> {
        let number = id.index() / PAGE;
        if self.pages.len() <= number {
            self.pages.resize_with(number + 1, || None);
        }
        let page = self.pages[number].get_or_insert_with(|| self.spare.take().unwrap_or_else(Page::empty));
        let slot = &mut page.slots[id.index() % PAGE];
        page.used += usize::from(slot.is_none());
        self.len += usize::from(slot.is_none());
        slot
    }
}

impl<T> Page<T> {
    #[cold]
    fn empty() -> Box<Self> {
        Box::new(Self { used: 0, slots: [const { None }; PAGE] })
    }
}

/// A set of ids, in their order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IdSet {
    /// One bit for each id, in words that are never zero.
    words: BTreeMap<u32, u64>,
    len: usize,
}

fn word_and_bit(id: Id) -> (u32, u64) {
    (id.0 / u64::BITS, 1 << (id.0 % u64::BITS))
}

impl IdSet {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn contains(&self, id: Id) -> bool {
        let (number, bit) = word_and_bit(id);
        self.words.get(&number).is_some_and(|word| word & bit != 0)
    }

    pub fn insert(&mut self, id: Id) {
        let (number, bit) = word_and_bit(id);
        let word = self.words.entry(number).or_default();
        self.len += usize::from(*word & bit == 0);
        *word |= bit;
    }

    pub fn remove(&mut self, id: Id) {
        let (number, bit) = word_and_bit(id);
        let Entry::Occupied(mut word) = self.words.entry(number) else { return };
        self.len -= usize::from(word.get() & bit != 0);
        *word.get_mut() &= !bit;
        if *word.get() == 0 {
            word.remove();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Id> {
        let (mut words, mut number, mut rest) = (self.words.iter(), 0, 0_u64);
        std::iter::from_fn(move || {
            if rest == 0 {
                (number, rest) = words.next().map(|(&number, &word)| (number, word))?;
            }
            let id = Id(number * u64::BITS + rest.trailing_zeros());
            rest &= rest - 1;
            Some(id)
        })
    }
}

impl FromIterator<Id> for IdSet {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| set.insert(id));
        set
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        /// The ids lie on both sides of the edges of pages, and are few enough that pages empty and fill again.
        #[test]
        fn both_agree_with_a_plain_map(moves in prop::collection::vec((1..5_u32, 0..4_u32, 0..4_u8), 1..200)) {
            let (mut map, mut set, mut plain) = (IdMap::default(), IdSet::default(), BTreeMap::new());
            for (value, (edge, offset, kind)) in moves.into_iter().enumerate() {
                let id = Id(edge * 64 - 2 + offset);
                match kind {
                    0 => assert_eq!(map.insert(id, value), plain.insert(id, value)),
                    1 => assert_eq!(map.get_or_insert_with(id, || value), plain.entry(id).or_insert(value)),
                    _ => assert_eq!(map.remove(id), plain.remove(&id)),
                }
                if kind < 2 { set.insert(id) } else { set.remove(id) }
                assert_eq!((map.get(id), set.contains(id)), (plain.get(&id), plain.contains_key(&id)));
                assert_eq!([map.len(), set.len()], [plain.len(); 2]);
                assert!(map.values().eq(plain.values()) && set.iter().eq(plain.keys().copied()));
                assert!(map.iter().eq(plain.iter().map(|(&id, value)| (id, value))));
                assert!(map.pages.iter().flatten().all(|page| page.slots.iter().any(Option::is_some)));
            }
        }
    }
}

//! The held pods by label, so that a rule about other pods need not look at every one.

use rustc_hash::FxHashMap;

use super::topology::{anti_affinity, selectors};
use crate::{
    api::{Id, Object, PodSpec},
    controllers::headings::{Heading, headings_for, headings_of},
    engine::IdSet,
};

#[derive(Clone, Default)]
pub struct Directory {
    /// The pods that have a label.
    bearers: FxHashMap<Heading, IdSet>,
    /// The pods whose anti-affinity may be to those that have it.
    shunners: FxHashMap<Heading, IdSet>,
}

impl Directory {
    /// Lists a pod, or strikes it out.
    pub fn list(&mut self, id: Id, pod: &Object, is_held: bool) {
        let edit = |listing: &mut IdSet| if is_held { listing.insert(id) } else { listing.remove(id) };
        headings_of(pod).for_each(|heading| edit(self.bearers.entry(heading).or_default()));
        let terms = pod.pod_spec().into_iter().flat_map(|spec| anti_affinity(spec));
        for heading in terms.flat_map(|term| &term.label_selector).flat_map(headings_for) {
            edit(self.shunners.entry(heading).or_default());
        }
    }

    /// Every pod that one of this pod's rules may count, or that has a rule which may count this one.
    pub fn concerning(&self, pod: &Object, spec: &PodSpec) -> IdSet {
        let counted = selectors(spec).flat_map(headings_for).filter_map(|heading| self.bearers.get(&heading));
        let shunning = headings_of(pod).filter_map(|heading| self.shunners.get(&heading));
        counted.chain(shunning).flat_map(IdSet::iter).collect()
    }
}

//! The bound pods by label, so that a rule about other pods need not look at every one.

use rustc_hash::FxHashMap;

use super::topology::{anti_affinity, selectors};
use crate::{
    api::{Id, Object, PodSpec},
    apiserver::IdSet,
    runtime::label_index::{LabelKey, label_keys_for, label_keys_of},
};

#[derive(Clone, Default)]
pub struct PodsByLabel {
    /// The pods that have a label.
    labelled: FxHashMap<LabelKey, IdSet>,
    /// The pods whose anti-affinity may select that label.
    anti_affinity: FxHashMap<LabelKey, IdSet>,
}

impl PodsByLabel {
    /// Adds a pod to the index, or removes it.
    pub fn update(&mut self, id: Id, pod: &Object, is_bound: bool) {
        let edit = |listing: &mut IdSet| if is_bound { listing.insert(id) } else { listing.remove(id) };
        for label_key in label_keys_of(pod) {
            edit(self.labelled.entry(label_key).or_default());
        }
        let terms = pod.pod_spec().into_iter().flat_map(|spec| anti_affinity(spec));
        for label_key in terms.flat_map(|term| &term.label_selector).flat_map(label_keys_for) {
            edit(self.anti_affinity.entry(label_key).or_default());
        }
    }

    /// Every pod that one of this pod's rules may count, or that has a rule which may count this one.
    pub fn concerning(&self, pod: &Object, spec: &PodSpec) -> IdSet {
        let counted = selectors(spec).flat_map(label_keys_for).filter_map(|label_key| self.labelled.get(&label_key));
        let excluding = label_keys_of(pod).filter_map(|label_key| self.anti_affinity.get(&label_key));
        counted.chain(excluding).flat_map(IdSet::iter).collect()
    }
}

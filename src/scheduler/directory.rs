//! The held pods by label, so that a rule about other pods need not look at every one.

use rustc_hash::FxHashMap;

use super::topology::{anti_affinity, selectors};
use crate::{
    api::{Id, Object, PodSpec},
    apiserver::IdSet,
    runtime::label_index::{LabelKey, label_keys_for, label_keys_of},
};

#[derive(Clone, Default)]
pub struct Directory {
    /// The pods that have a label.
    bearers: FxHashMap<LabelKey, IdSet>,
    /// The pods whose anti-affinity may be to those that have it.
    shunners: FxHashMap<LabelKey, IdSet>,
}

impl Directory {
    /// Lists a pod, or strikes it out.
    pub fn list(&mut self, id: Id, pod: &Object, is_held: bool) {
        let edit = |listing: &mut IdSet| if is_held { listing.insert(id) } else { listing.remove(id) };
        label_keys_of(pod).for_each(|label_key| edit(self.bearers.entry(label_key).or_default()));
        let terms = pod.pod_spec().into_iter().flat_map(|spec| anti_affinity(spec));
        for label_key in terms.flat_map(|term| &term.label_selector).flat_map(label_keys_for) {
            edit(self.shunners.entry(label_key).or_default());
        }
    }

    /// Every pod that one of this pod's rules may count, or that has a rule which may count this one.
    pub fn concerning(&self, pod: &Object, spec: &PodSpec) -> IdSet {
        let counted = selectors(spec).flat_map(label_keys_for).filter_map(|label_key| self.bearers.get(&label_key));
        let shunning = label_keys_of(pod).filter_map(|label_key| self.shunners.get(&label_key));
        counted.chain(shunning).flat_map(IdSet::iter).collect()
    }
}

//! What `reverted` and `recreated` share: a write by hand, and a controller's answer to it.

use std::collections::BTreeMap;

use super::{Finding, RuleContext};
use crate::{
    api::{Id, Object},
    apiserver::Entry,
    workloads::workload_of,
};

/// A write by hand, and the controller's answer.
pub type Pair<'a> = (&'a Entry, &'a Entry);

/// One finding for each workload, from its pairs.
pub fn by_workload(
    cx: &RuleContext,
    pairs: Vec<Pair>,
    finding: impl Fn(&Object, &[Pair]) -> Option<Finding>,
) -> Vec<Finding> {
    let mut groups: BTreeMap<Id, Vec<Pair>> = BTreeMap::new();
    for pair in pairs {
        if let Some(workload) = workload_of(cx.server(), pair.1.object) {
            groups.entry(workload.id).or_default().push(pair);
        }
    }
    groups.into_iter().filter_map(|(id, pairs)| finding(cx.server().known(id)?, &pairs)).collect()
}

pub fn path(cx: &RuleContext, id: Id) -> String {
    cx.server().known(id).map(|it| it.short_path()).unwrap_or_default()
}

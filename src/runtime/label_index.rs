//! Keys for an index by label, so that a selector need not be tried on every pod, nor every selector on a pod.

use crate::api::{Object, Operator, Selector, Text};

/// A label with its value. `None` stands for any pod.
pub type LabelKey = Option<(Text, Text)>;

pub fn label_keys_of(pod: &Object) -> impl Iterator<Item = LabelKey> {
    pod.meta.labels.iter().map(|(key, value)| Some((key.into(), value.into()))).chain([None])
}

/// Whatever a selector matches stands under one of these.
pub fn label_keys_for(selector: &Selector) -> Vec<LabelKey> {
    let listed = selector.match_expressions.iter().find(|it| it.operator == Operator::In);
    match (selector.match_labels.iter().last(), listed) {
        (Some((key, value)), _) => vec![Some((key.into(), value.into()))],
        (None, Some(rule)) => rule.values.iter().map(|value| Some((rule.key.clone(), value.clone()))).collect(),
        (None, None) => vec![None],
    }
}

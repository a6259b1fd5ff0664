//! Pod templates and their hashes.

use std::sync::Arc;

use crate::api::{Labels, PodSpec, Rest, Text, annotation::TEMPLATE_HASH, resource::api_types};

api_types! {
    pub struct Template {
        pub metadata: TemplateMeta,
        pub spec: Arc<PodSpec>,
    }

    pub struct TemplateMeta {
        pub labels: Labels,
        pub annotations: Labels,
        #[serde(flatten)]
        pub rest: Rest,
    }
}

/// The letters of generated names: no vowels, so that they spell nothing.
pub const NAME_LETTERS: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";

impl Template {
    /// Equal but for the `pod-template-hash` label (upstream: `EqualIgnoreHash`).
    pub fn same_as(&self, other: &Self) -> bool {
        fn unhashed(template: &Template) -> impl Iterator<Item = (&str, &str)> {
            template.metadata.labels.iter().filter(|(key, _)| *key != TEMPLATE_HASH)
        }
        self.spec == other.spec
            && self.metadata.annotations == other.metadata.annotations
            && self.metadata.rest == other.metadata.rest
            && unhashed(self).eq(unhashed(other))
    }

    /// A hash of the same shape as the real one, which depends on Go's memory layout (upstream: `ComputeHash`).
    pub fn hash(&self, collisions: i64) -> Text {
        let pairs = self.metadata.labels.iter().chain(self.metadata.annotations.iter());
        let mut hash = fnv_from(self.spec.digest(), &collisions.to_le_bytes());
        for (key, value) in pairs {
            hash = fnv_from(fnv_from(hash, key.as_bytes()), value.as_bytes());
        }
        for (key, value) in &self.metadata.rest {
            hash = fnv_from(hash, format!("{key}{value}").as_bytes());
        }
        let digits = ((hash ^ hash >> 32) as u32).to_string();
        digits.bytes().map(|digit| char::from(NAME_LETTERS[usize::from(digit) % 27])).collect()
    }
}

/// FNV-1a, which gives the same number on every platform.
pub fn fnv(bytes: &[u8]) -> u64 {
    fnv_from(0xcbf2_9ce4_8422_2325, bytes)
}

fn fnv_from(start: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(start, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

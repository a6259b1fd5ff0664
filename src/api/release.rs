//! A Helm release, as the labels of its Secrets tell it.

use std::collections::BTreeMap;

use super::{Object, Text, Time};

pub struct StoredRelease {
    pub namespace: Text,
    pub name: Text,
    /// The oldest first.
    pub revisions: Vec<StoredRevision>,
}

pub struct StoredRevision {
    pub number: usize,
    /// As in `pending-upgrade`.
    pub status: Text,
    pub created: Time,
    /// The name of its Secret.
    pub secret: Text,
}

impl StoredRelease {
    pub fn all_among<'a>(objects: impl Iterator<Item = &'a Object>) -> Vec<Self> {
        let mut releases: BTreeMap<(&Text, &str), Vec<StoredRevision>> = BTreeMap::new();
        for secret in objects.filter(|it| it.kind() == "Secret" && it.meta.labels.get("owner") == Some("helm")) {
            let meta = &secret.meta;
            let number = meta.labels.number("version").and_then(|it| usize::try_from(it).ok()).filter(|&it| it > 0);
            if let (Some(name), Some(status), Some(number)) =
                (meta.labels.get("name"), meta.labels.get("status"), number)
            {
                let revision =
                    StoredRevision { number, status: status.into(), created: meta.created, secret: meta.name.clone() };
                releases.entry((&meta.namespace, name)).or_default().push(revision);
            }
        }
        let release = |((namespace, name), mut revisions): ((&Text, &str), Vec<StoredRevision>)| {
            revisions.sort_by_key(|it| it.number);
            Self { namespace: namespace.clone(), name: name.into(), revisions }
        };
        releases.into_iter().map(release).collect()
    }
}

//! Workloads that a release replaces by others of another name or kind.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::RuleContext;
use crate::{
    api::{Id, Kind, Object},
    apiserver::{Entry, EntryId, WriteKind},
};

pub struct Rename<'a> {
    pub old: &'a Object,
    pub new: &'a Object,
    /// `None` if the old one is left running.
    pub deletion: Option<&'a Entry>,
}

impl<'a> RuleContext<'a> {
    pub fn renames(&self) -> impl Iterator<Item = Rename<'a>> {
        let server = self.server();
        self.renames.get_or_init(|| find(self)).iter().filter_map(|&(old, new, deletion)| {
            let deletion = deletion.and_then(|id| server.journal().get(id));
            Some(Rename { old: server.known(old)?, new: server.known(new)?, deletion })
        })
    }

    /// What the old manifests of a plan hold and the new ones do not. A dump holds more than one release, so it has none.
    pub fn dropped(&self) -> Vec<&'a Object> {
        let compiled = &self.now.compiled;
        let Some(planned) = compiled.inputs.planned.as_ref().filter(|it| it.has_old) else { return Vec::new() };
        let kept: FxHashSet<_> = planned.manifests.iter().map(|it| it.identity()).collect();
        let old = compiled.start.running.iter().filter(|(_, manifest)| !kept.contains(&manifest.identity()));
        let live = old.filter_map(|(it, _)| self.store().find(it.group_kind(), it.namespace(), it.name()));
        live.filter(|it| !it.is_assumed() && it.built_in_kind() != Kind::Node && !it.meta.is_deleting())
            .map(|it| &**it)
            .collect()
    }
}

fn find<'a>(cx: &RuleContext<'a>) -> Vec<(Id, Id, Option<EntryId>)> {
    let (mut created, mut gone) = (BTreeMap::<_, Vec<(&Object, &Entry)>>::new(), Vec::new());
    for entry in cx.entries() {
        let Some(command) = cx.command_of(entry) else { continue };
        let Some(workload) = cx.server().known(entry.object).filter(|it| it.rolls_out()) else { continue };
        if entry.kind == WriteKind::Created {
            created.entry(program_of(workload)).or_default().push((workload, entry));
        } else if entry.kind.is_deletion() && command.prunes() {
            gone.push((&**workload, Some(entry)));
        }
    }
    if created.is_empty() {
        return Vec::new();
    }
    gone.extend(cx.dropped().into_iter().filter(|it| it.rolls_out()).map(|it| (it, None)));
    let one = |(old, deletion): (&'a Object, Option<&'a Entry>)| {
        let candidates = created.get_mut(&program_of(old))?;
        let of_that_release =
            candidates.iter().enumerate().filter(|(_, it)| deletion.is_none_or(|own| own.actor == it.1.actor));
        let (place, _) = of_that_release.min_by_key(|(_, it)| strsim::levenshtein(old.name(), it.0.name()))?;
        Some((old.id, candidates.remove(place).0.id, deletion.map(|it| it.id)))
    };
    gone.into_iter().filter_map(one).collect()
}

/// What tells that two workloads are the same application: the namespace, the image without its tag, and the command.
fn program_of(workload: &Object) -> Option<(&str, &str, String)> {
    let spec = workload.pod_spec()?;
    let (image, first) = (spec.containers.first()?.image.rsplit('/').next()?, &spec.json()["containers"][0]);
    let command = [&first["command"][0], &first["command"][1], &first["args"][0]].map(ToString::to_string).join(" ");
    Some((workload.namespace(), image.split([':', '@']).next()?, command))
}

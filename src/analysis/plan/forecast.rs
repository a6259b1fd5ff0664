//! The figures that only a plan has.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::{
    api::{Id, Object, Resources, Text},
    apiserver::WriteKind,
    environment::{Pattern, Wait},
    findings::RuleContext,
    scenario::file::{Image, Written},
    simulation::{Scenario, Simulation},
    workloads::{Outcome, is_current, pods_of, workload_of},
};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// The most that its pods request beyond what they did before, terminating ones included.
    pub extra_cpu_millicores: i64,
    pub extra_memory_bytes: i64,
    /// Where it comes to rest if the new version never gets ready. `None` if there is no new version.
    pub if_never_ready: Option<Rest>,
    /// Without one, a version that starts and cannot serve gets ready all the same.
    pub has_readiness_probe: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rest {
    pub outcome: Outcome,
    pub available: i64,
    pub pods: i64,
    pub new_pods: i64,
}

/// For each workload, the most by which its pods' requests have exceeded those at the start.
pub fn peaks(simulation: &Simulation) -> FxHashMap<Id, Resources> {
    let server = simulation.cluster.server();
    let mut sums: FxHashMap<Id, (Resources, Resources)> = FxHashMap::default();
    let mut ended = BTreeSet::new();
    for entry in server.journal().all() {
        let sign = match entry.kind {
            WriteKind::Created => 1,
            WriteKind::Finished | WriteKind::Removed | WriteKind::Deleted { gone: true }
                if ended.insert(entry.object) =>
            {
                -1
            }
            _ => continue,
        };
        if let Some((pod, workload)) =
            server.known(entry.object).and_then(|it| it.pod()).zip(workload_of(server, entry.object))
        {
            let (now, peak) = sums.entry(workload.id).or_default();
            now.add(&pod.spec.requests, sign);
            peak.raise_to(now);
        }
    }
    sums.into_iter().map(|(id, (_, peak))| (id, peak)).collect()
}

/// Runs the plan again with new pods that never get ready, and gives each rolled workload's rest by its path.
pub fn rests(scenario: &Scenario, well: &Simulation) -> FxHashMap<(Text, String), Rest> {
    let server = well.cluster.server();
    let retemplated = server.journal().all().iter().filter(|it| it.kind == WriteKind::Retemplated);
    let rolled: Vec<&Object> = retemplated.filter_map(|it| workload_of(server, it.object)).collect();
    let rule = |workload: &&Object| {
        let images = |it: &Object| {
            it.pod_spec().map(|spec| spec.containers.iter().map(|it| it.image.clone()).collect::<Vec<_>>())
        };
        let (new, old) = (images(workload)?, well.compiled.start.find(workload).and_then(images).unwrap_or_default());
        let image = new.iter().find(|it| !old.contains(it)).or(new.first())?;
        Some(Pattern::escape(image))
    };
    let images: BTreeSet<String> = rolled.iter().filter_map(rule).collect();
    let never = |name| Image { name, ready_in: Some(Written(Wait::Never)), ..Image::default() };
    let run = || scenario.edited(|file| file.image.extend(images.into_iter().map(never))).ok()?.run().ok();
    let Some(unwell) = (!rolled.is_empty()).then(run).flatten() else { return FxHashMap::default() };
    let (cx, store) = (RuleContext::of(&unwell), unwell.cluster.store());
    let rest = |workload: &&Object| {
        let workload = store.find(workload.group_kind(), &workload.meta.namespace, workload.name())?;
        let counts = unwell.counts_of(workload);
        let own = pods_of(store, workload.id).filter(|it| it.is_active_pod() && !it.is_deployer_pod());
        let new_pods = own.filter(|it| is_current(store, workload, it)).count() as i64;
        let rest = Rest { outcome: cx.outcome(workload.id), available: counts.available, pods: counts.pods, new_pods };
        Some(((workload.meta.namespace.clone(), workload.short_path()), rest))
    };
    rolled.iter().filter_map(rest).collect()
}

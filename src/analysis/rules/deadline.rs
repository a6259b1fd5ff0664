//! A rollout that gets there in the end, and misses its progress deadline on the way.

use std::collections::BTreeSet;

use crate::{
    analysis::{Code, Finding, Scene, advice::Remedy, scene, story},
    api::human_duration,
    engine::{Deed, Entry},
    scenario::Outcome,
};

pub fn find(scene: &Scene) -> Vec<Finding> {
    let mut seen = BTreeSet::new();
    let is_miss = |it: &&Entry| {
        it.deed == Deed::Status && it.why.notable && it.why.words(scene.server()).contains("ProgressDeadlineExceeded")
    };
    let one = |miss: &Entry| {
        let workload = scene.store().get(miss.object).filter(|it| scene.outcome(it.id) == Outcome::Complete)?;
        // One that was undone or rolled over has been told by the timeline.
        let mut later = scene.server().history(workload.id).take_while(|it| it.id > miss.id);
        later.all(|it| !matches!(it.deed, Deed::Retemplated | Deed::Respecified)).then_some(())?;
        let (it, when) = (workload.short_path(), human_duration(miss.time - scene.now.start()));
        let message = format!("{it} {} its progress deadline at {when}", scene.tense("missed", "would miss"));
        let mut finding = Finding::new(Code::Deadline, workload, message);
        let refusal = scene::holders(scene.store(), workload.id).find_map(|set| scene.warnings(set.id).last());
        finding.why.extend(refusal.map(|event| format!("{}: {}", event.reason, event.message)));
        finding
            .why
            .push(format!("it completes later, but `{}` fails then", story::command("rollout status", workload, &[])));
        finding.blame(scene, workload.id, "spec.progressDeadlineSeconds");
        let longer = workload.deployment()?.spec.progress_deadline_seconds.saturating_mul(2).to_string();
        finding.remedies.push(Remedy::beforehand(workload, &[("progressDeadlineSeconds", &longer)]));
        finding
            .remedies
            .extend(refusal.map(|_| Remedy::beforehand(workload, &[("maxSurge", "0"), ("maxUnavailable", "1")])));
        Some(finding)
    };
    scene.entries().iter().filter(is_miss).filter(|it| seen.insert(it.object)).filter_map(one).collect()
}

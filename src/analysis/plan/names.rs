//! Keeps the pod and ReplicaSet names that a plan has made up out of its answer: no cluster has them.

use regex_lite::{Captures, Regex};
use rustc_hash::FxHashMap;

use crate::{
    analysis::Summary,
    api::Kind,
    findings::RuleContext,
    workloads::{is_current, workload_of},
};

pub fn replace_invented(cx: &RuleContext, summary: &mut Summary) {
    let Ok(pattern) = Regex::new(r"\b(pod|rs)/[a-z0-9]([-a-z0-9.]*[a-z0-9])?") else { return };
    let mut words: FxHashMap<String, Option<String>> = FxHashMap::default();
    for object in cx.server().ever().filter(|it| matches!(it.built_in_kind(), Kind::Pod | Kind::ReplicaSet)) {
        let is_given = cx.origin(object.id).is_some();
        let workload = workload_of(cx.server(), object.id)
            .filter(|it| !is_given && it.stateful_set().is_none() && !object.is_deployer_pod());
        let word = workload.map(|workload| {
            match (object.pod(), cx.store().get(workload.id).is_some() && is_current(cx.store(), workload, object)) {
                (Some(_), _) if !workload.rolls_out() => "a pod",
                (Some(_), true) => "a new pod",
                (Some(_), false) => "an old pod",
                (None, true) => "the new ReplicaSet",
                (None, false) => "the old ReplicaSet",
            }
        });
        words.insert(object.short_path(), word.map(String::from));
    }
    let replace = |text: &mut String| {
        let word = |found: &Captures| match words.get(&found[0]) {
            Some(word) => word.clone().unwrap_or(found[0].into()),
            // It is from a copy on which something was tried.
            None => if &found[1] == "pod" { "a pod" } else { "a ReplicaSet" }.into(),
        };
        *text = pattern.replace_all(text, word).into_owned();
    };
    for finding in &mut summary.findings {
        let results = finding.tried.iter_mut().map(|it| &mut it.result);
        finding.why.iter_mut().chain([&mut finding.message]).chain(results).for_each(replace);
    }
    summary.release.drains.iter_mut().flatten().flat_map(|it| &mut it.costs).for_each(replace);
}

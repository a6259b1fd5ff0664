//! The ownership tree, with the reason for which each object exists.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;

use super::why::presence;
use crate::{
    api::{Kind, Object, Text, annotation::REVISION},
    findings::RuleContext,
};

/// One object, or several of one owner that are in the same state.
#[derive(Serialize)]
pub struct Branch {
    pub namespace: Text,
    pub objects: Vec<String>,
    pub state: String,
    pub why: String,
    /// It is not in the dump, which only tells of it.
    pub assumed: bool,
    pub dependents: Vec<Branch>,
}

pub fn of(cx: &RuleContext) -> Vec<Branch> {
    let store = cx.store();
    let is_owned = |it: &Object| {
        it.meta
            .owner_references
            .iter()
            .filter_map(|owner| store.get(owner.id?))
            .any(|owner| owner.built_in_kind().is_workload())
    };
    let roots = Kind::WORKLOADS.into_iter().chain([Kind::Pod]).flat_map(|kind| store.all(kind));
    branches(cx, roots.filter(|it| !is_owned(it)).collect(), 0)
}

fn branches(cx: &RuleContext, objects: Vec<&Arc<Object>>, depth: usize) -> Vec<Branch> {
    const MOST_APART: usize = 3;
    let mut groups: Vec<Vec<Branch>> = Vec::new();
    let mut places = BTreeMap::new();
    for object in objects {
        let own = cx.store().dependents(object.id).filter(|it| it.pod_spec().is_some() && depth < 4);
        let dependents = branches(cx, own.collect(), depth + 1);
        let is_plain = dependents.is_empty() && (object.pod().is_some() || depth > 0);
        let branch = Branch {
            namespace: object.meta.namespace.clone(),
            objects: vec![object.short_path()],
            state: state(cx, object),
            why: if depth == 0
                && object.meta.owner_references.is_empty()
                && !object.meta.is_deleting()
                && object.pod().is_none()
            {
                String::new()
            } else {
                presence(cx.now, object)
            },
            assumed: object.is_assumed(),
            dependents,
        };
        let short_message = branch.state.split([',', ' ']).take(3).collect::<String>();
        let likeness = (
            branch.namespace.clone(),
            short_message,
            branch.why.clone(),
            branch.assumed,
            (!is_plain).then_some(object.id),
        );
        let place = *places.entry(likeness).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(branch);
    }
    let fold = |mut group: Vec<Branch>| {
        if group.len() > MOST_APART {
            let others: Vec<String> = group.drain(1..).flat_map(|it| it.objects).collect();
            group[0].objects.extend(others);
            group[0].state = group[0].state.split(", ").next().unwrap_or_default().into();
        }
        group
    };
    groups.into_iter().flat_map(fold).collect()
}

fn state(cx: &RuleContext, object: &Object) -> String {
    if let Some(pod) = object.pod() {
        let status = match object.pod_status_column() {
            _ if object.is_assumed() => if pod.status.ready { "ready" } else { "not ready" }.into(),
            status if status == "Running" => {
                format!("Running and {}", if pod.status.ready { "ready" } else { "not ready" })
            }
            status => status,
        };
        return if pod.is_scheduled() { format!("{status}, on {}", pod.node) } else { status };
    }
    if let Some(job) = object.job() {
        let state = job.status.ending().map_or(format!("{} active", job.status.active), |it| it.name.to_string());
        return format!("{state}, {} succeeded, {} failed", job.status.succeeded, job.status.failed);
    }
    let counts = cx.now.counts_of(object);
    let revision = object.meta.annotations.get(REVISION).map(|it| format!(", revision {it}"));
    let phase = object.rollout_config().map(|_| format!(", {}", object.rollout_phase().name()));
    format!("{}/{} available{}", counts.available, counts.wanted, revision.or(phase).unwrap_or_default())
}

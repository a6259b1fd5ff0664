//! Pods that were created and then deleted without ever being ready.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    api::Text,
    apiserver::{Entry, IdMap, WriteKind},
    findings::story,
    scenario::file::FaultKind,
    simulation::Simulation,
    workloads::workload_of,
};

/// The pods of one workload that came and went for the same two steps.
#[derive(Clone, Debug, Serialize)]
pub struct Unserved {
    pub namespace: Text,
    pub pods: Vec<String>,
    /// What led to the creation of the first of them, and to its deletion.
    pub created: String,
    pub deleted: String,
}

pub fn of(simulation: &Simulation) -> Vec<Unserved> {
    let server = simulation.cluster.server();
    let mut waiting: IdMap<&Entry> = IdMap::default();
    let (mut places, mut groups) = (BTreeMap::new(), Vec::new());
    // A set only follows its size, so the write that set the size says more than the set's own.
    let decision = |entry: &Entry| {
        let goal = entry.goal.entry.and_then(|id| server.journal().get(id));
        story::tell(simulation, goal.unwrap_or(entry))
    };
    let origin = |creation: &Entry| {
        let goal = creation.goal.entry.and_then(|id| server.journal().get(id));
        let ending = if goal.is_some_and(|it| it.kind.is_deletion()) { ", and this pod replaced it" } else { "" };
        decision(creation) + ending
    };
    for entry in server.journal().all() {
        let pod = || server.known(entry.object).filter(|it| it.pod().is_some() && !it.is_deployer_pod());
        match entry.kind {
            WriteKind::Created if pod().is_some() => _ = waiting.insert(entry.object, entry),
            WriteKind::Ready | WriteKind::Finished => _ = waiting.remove(entry.object),
            WriteKind::Deleted { .. } => {
                let Some((creation, pod)) = waiting.remove(entry.object).zip(pod()) else { continue };
                let family = (workload_of(server, pod.id).map(|it| it.id), creation.step(), entry.step());
                let place = *places.entry(family).or_insert_with(|| {
                    let (namespace, pods) = (pod.meta.namespace.clone(), Vec::new());
                    let (created, deleted) = if creation.goal.entry.is_some() && creation.goal == entry.goal {
                        (surplus(simulation, creation), story::tell(simulation, entry))
                    } else {
                        (origin(creation), decision(entry))
                    };
                    groups.push(Unserved { namespace, pods, created, deleted });
                    groups.len() - 1
                });
                groups[place].pods.push(pod.name().into());
            }
            _ => {}
        }
    }
    groups
}

/// No new decision lies between a pod's creation and its deletion, so its controller made one too many.
fn surplus(simulation: &Simulation, creation: &Entry) -> String {
    let cause = match simulation.fault_during(creation) {
        Some(FaultKind::LostReply) => "the reply to an earlier create was lost, so it tried again",
        Some(FaultKind::Restart) => "it had restarted, and forgotten the pods that it had just created",
        Some(_) => "a fault kept it from seeing all of its pods",
        None => return story::tell(simulation, creation),
    };
    format!("{}: {cause}", story::act(simulation, creation))
}

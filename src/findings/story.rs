//! Journal entries as sentences, and the chain of causes behind one.

use std::time::Duration;

use crate::{
    api::{Kind, Object, human_duration},
    apiserver::{Actor, ApiServer, Entry, WriteKind},
    simulation::Simulation,
    words::{count, list},
};

/// The writes that set the goal of an entry, from the first cause down to the entry itself.
pub fn chain<'a>(server: &'a ApiServer, entry: &Entry) -> Vec<&'a Entry> {
    let mut chain: Vec<&Entry> = server.journal().chain(Some(entry.id), |it| it.goal.entry).collect();
    chain.reverse();
    chain
}

/// The change in a pod that let a controller act at this moment, if that was not its goal being set.
pub fn occasion<'a>(server: &'a ApiServer, entry: &Entry) -> Option<&'a Entry> {
    let is_pod = |it: &Entry| server.known(it.object).is_some_and(|object| object.pod().is_some());
    let echoes = |it: &&Entry| matches!(it.kind, WriteKind::Status | WriteKind::Relabelled | WriteKind::Scaled);
    let first = server.journal().chain(entry.trigger, |it| it.trigger).take(20).find(|it| !echoes(it))?;
    let frees = matches!(first.kind, WriteKind::Ready | WriteKind::Unready | WriteKind::Removed | WriteKind::Finished);
    (frees && is_pod(first) && first.object != entry.object && Some(first.id) != entry.goal.entry).then_some(first)
}

/// Who did what, as in `deployment-controller scaled rs/web-5d4b from 1 to 0`.
pub fn act(simulation: &Simulation, entry: &Entry) -> String {
    let object = simulation.cluster.server().known(entry.object);
    let it = object.map(|object| object.short_path()).unwrap_or_default();
    let (from, to) = entry.replicas;
    let actor = match entry.actor {
        Actor::Step(step) => format!("`{}`", simulation.command_of(step).line()),
        Actor::Fault => "a fault".into(),
        _ => simulation.actor_of(entry).into(),
    };
    match entry.kind {
        WriteKind::Created if object.is_some_and(|it| it.replicas().is_some()) => {
            format!("{actor} created {it} with {}", count(to, "replica"))
        }
        WriteKind::Created => format!("{actor} created {it}"),
        WriteKind::Deleted { .. } => format!("{actor} deleted {it}"),
        WriteKind::Retemplated => match template_changes(simulation.cluster.server(), entry) {
            fields if fields.is_empty() => format!("{actor} changed the pod template of {it}"),
            fields => format!("{actor} changed {fields} in the pod template of {it}"),
        },
        WriteKind::Scaled => format!("{actor} scaled {it} from {from} to {to}"),
        WriteKind::Adopted => format!("{actor} adopted {it}"),
        WriteKind::Released => format!("{actor} released {it}"),
        WriteKind::Bound => format!("{actor} assigned {it} to a node"),
        WriteKind::Relabelled if !entry.why.notable => format!("{actor} changed the metadata of {it}"),
        WriteKind::Respecified | WriteKind::Relabelled | WriteKind::Status => format!("{actor} changed {it}"),
        WriteKind::Removed => format!("{it} was gone"),
        WriteKind::Unschedulable => format!("{it} stayed Pending"),
        WriteKind::Finished => format!("{it} ended"),
        WriteKind::Ready => format!("{it} became ready"),
        WriteKind::Unready => format!("{it} turned unready"),
        WriteKind::Started => format!("{it} started"),
    }
}

/// The fields of a pod template that a write has changed, as a list in a sentence.
pub fn template_changes(server: &ApiServer, entry: &Entry) -> String {
    list(server.differences(entry).iter().filter_map(|it| Some(it.in_template()?.to_string())))
}

/// An [act] with its reason.
pub fn tell(simulation: &Simulation, entry: &Entry) -> String {
    match entry.why.sentence(simulation.cluster.server()) {
        reason if reason.is_empty() => act(simulation, entry),
        reason => format!("{}: {reason}", act(simulation, entry)),
    }
}

/// A chain of causes, a sentence for each.
pub fn tell_chain(simulation: &Simulation, entry: &Entry) -> Vec<String> {
    chain(simulation.cluster.server(), entry).into_iter().map(|it| tell(simulation, it)).collect()
}

/// ` at once` or ` after 7s`, to the next whole second.
pub fn after(wait: Duration) -> String {
    match wait.as_millis().div_ceil(1000) {
        0 => " at once".into(),
        seconds => format!(" after {}", human_duration(Duration::from_secs(seconds as u64))),
    }
}

/// A command line about an object, with the right program and namespace, and safe to paste into a shell.
pub fn command(verb: &str, object: &Object, flags: &[&str]) -> String {
    let openshift = object.built_in_kind() == Kind::DeploymentConfig || object.rollout_config().is_some();
    let line = line(verb, &object.short_path(), &object.meta.namespace, flags);
    if openshift { line.replacen("kubectl", "oc", 1) } else { line }
}

/// The command that shows the log of a pod's container. `place` counts init containers first.
pub fn logs(pod: &Object, place: usize, is_previous: bool) -> String {
    let containers: Vec<_> = pod.pod_spec().into_iter().flat_map(|it| it.all_containers()).collect();
    let named = containers.get(place).filter(|_| containers.len() > 1).map(|it| ["-c", it.name.as_str()]);
    let flags: Vec<&str> = named.into_iter().flatten().chain(is_previous.then_some("--previous")).collect();
    command("logs", pod, &flags)
}

pub fn line(verb: &str, target: &str, namespace: &str, flags: &[&str]) -> String {
    let is_plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || "-=/.,:_".contains(it));
    let quote = |word: &str| if is_plain(word) { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    let namespace = (!["", "default"].contains(&namespace)).then_some(["-n", namespace]);
    let words = [target].into_iter().chain(namespace.into_iter().flatten()).chain(flags.iter().copied());
    format!("kubectl {verb} {}", words.map(quote).collect::<Vec<String>>().join(" "))
}

//! Why one object was created, changed and deleted, why it is still here, and why nothing happened to it.

use std::{sync::Arc, time::Duration};

use crate::{
    api::{Id, Kind, Object, catalog, human_duration},
    apiserver::{Actor, Entry, WriteKind},
    findings::{Code, Finding, RuleContext, Scope, rules, story},
    manifest::Error,
    math::traffic::{Loss, Spell},
    simulation::{Run, Simulation},
    words::{list, nearest},
    workloads::{by_role, is_current, workload_of},
};

#[derive(Clone, Debug)]
pub struct Explanation {
    pub object: String,
    pub sections: Vec<Section>,
    /// Those that bear on it.
    pub findings: Vec<Finding>,
}

/// The answer to one question.
#[derive(Clone, Debug)]
pub struct Section {
    pub question: String,
    pub links: Vec<Link>,
}

#[derive(Clone, Debug)]
pub struct Link {
    /// Since the start. `None` for what is a state and not an event.
    pub time: Option<Duration>,
    /// For a write, its number, which orders the links of one instant.
    pub write: Option<usize>,
    pub text: String,
}

/// The object that a user means by `web-5d4b`, `pod/web-5d`, `shop/deploy/web` or `pod/web@newest`. It may have gone.
pub fn find(simulation: &Simulation, query: &str) -> Result<Id, Error> {
    let server = simulation.cluster.server();
    let mut parts = query.rsplit('/');
    let (name, kind, namespace) = (parts.next().unwrap_or_default(), parts.next(), parts.next());
    let entry = kind.and_then(catalog::by_spelling);
    let of_kind = |it: &Object| {
        kind.is_none_or(|kind| entry.map_or(it.kind().eq_ignore_ascii_case(kind), |entry| entry.name == it.kind()))
    };
    let all = || {
        server
            .ever()
            .filter(|it| it.kind() != "Event" && of_kind(it) && namespace.is_none_or(|own| own == it.meta.namespace))
    };
    let mut found: Vec<&Arc<Object>> = match name.split_once('@') {
        Some((workload, role)) => {
            let (kind, home) = (entry.map_or(Kind::Pod, |it| it.kind), server.ever().find(|it| it.name() == workload));
            let living = by_role(
                server.store(),
                kind,
                namespace.or(home.map(|it| it.meta.namespace.as_str())).unwrap_or("default"),
                name,
            );
            let members = all().filter(|it| it.built_in_kind() == kind && !it.is_deployer_pod());
            let mut members = members.filter(|it| server.lineage(it.id).skip(1).any(|above| above.name() == workload));
            // The question is often about a pod that has gone.
            match role {
                "newest" => members.last(),
                "oldest" => members.next(),
                "old" if living.is_none() => members.filter(|it| server.store().get(it.id).is_none()).last(),
                _ => living.and_then(|it| server.known(it.id)),
            }
            .into_iter()
            .collect()
        }
        None => all().filter(|it| it.name().starts_with(name)).collect(),
    };
    for narrow in [&(|it: &Object| it.name() == name) as &dyn Fn(&Object) -> bool, &|it| {
        it.name() == name && it.pod_spec().is_some()
    }] {
        if found.iter().any(|it| narrow(it)) {
            found.retain(|it| narrow(it));
        }
    }
    let full = |it: &Object| match it.meta.namespace.as_str() {
        "" | "default" => it.short_path(),
        namespace => format!("{namespace}/{}", it.short_path()),
    };
    match found[..] {
        [] => {
            let hint = nearest(name, all().map(|it| it.name())).map(|meant| format!(": did you mean {meant}?"));
            let known = || format!(": it has {}", list(simulation.workloads().map(|(it, _)| full(it))));
            Err(Error::new(format!("nothing in this run is called {query:?}{}", hint.unwrap_or_else(known))))
        }
        // Namesakes are one object to a user, and the last speaks for them.
        [.., last] if found.iter().all(|it| full(it) == full(last)) => Ok(last.id),
        _ => {
            const MOST: usize = 20;
            let state = |it: &Object| if server.store().get(it.id).is_some() { "" } else { " (deleted)" };
            let names: Vec<String> = found.iter().take(MOST).map(|it| format!("{}{}", full(it), state(it))).collect();
            let more = found.len().checked_sub(MOST + 1).map(|more| format!(" and {} more", more + 1));
            Err(Error::new(format!(
                "{query:?} could mean any of these: {}{}",
                names.join(", "),
                more.unwrap_or_default()
            )))
        }
    }
}

/// The whole answer, with the findings that bear on the object and their advice.
pub fn explain(simulation: &Simulation, id: Id) -> Explanation {
    let (cx, server) = (RuleContext::of(simulation), simulation.cluster.server());
    let top = |id| workload_of(server, id).map_or(id, |it| it.id);
    let is_settled =
        server.store().get(id).is_none() || server.known(id).and_then(|it| it.pod()).is_some_and(|it| it.status.ready);
    let mut findings = rules::apply(&cx, Scope::Run);
    findings.retain(|it| match it.code {
        Code::LostRequests => server.known(id).is_some_and(|own| {
            own.service().is_some() && it.services.contains(&(own.meta.namespace.clone(), own.meta.name.clone()))
        }),
        Code::Restarting | Code::LeftBehind => top(it.subject) == top(id),
        Code::Stuck | Code::Failed => top(it.subject) == top(id) && !is_settled,
        _ => it.subject == id && it.code != Code::OverSurge,
    });
    super::advice::try_all(&cx, &mut findings);
    Explanation { findings, ..causes(simulation, id) }
}

/// The chains of causes alone, which cost nothing to find.
pub fn causes(simulation: &Simulation, id: Id) -> Explanation {
    const MOST_CHANGES: usize = 12;
    let server = simulation.cluster.server();
    let Some(object) = server.known(id) else {
        return Explanation { object: String::new(), sections: Vec::new(), findings: Vec::new() };
    };
    let mut history: Vec<&Entry> = server.history(id).collect();
    history.reverse();
    let first = |test: fn(WriteKind) -> bool| history.iter().find(|it| test(it.kind));
    let is_change = |it: &&&Entry| match it.kind {
        WriteKind::Created | WriteKind::Deleted { .. } | WriteKind::Removed => false,
        WriteKind::Status | WriteKind::Relabelled | WriteKind::Started => {
            it.why.notable || matches!(it.actor, Actor::Step(_))
        }
        _ => first(WriteKind::is_deletion).is_none_or(|deletion| it.id < deletion.id),
    };
    let mut changes: Vec<Link> = history.iter().filter(is_change).map(|it| link(simulation, it)).collect();
    if changes.len() > MOST_CHANGES {
        let skipped = changes.drain(MOST_CHANGES / 2..changes.len() - MOST_CHANGES / 2).count();
        changes.insert(MOST_CHANGES / 2, state(format!("… {skipped} more changes")));
    }
    let created = first(|kind| kind == WriteKind::Created)
        .map_or(vec![state("it was there at the start".into())], |it| chain(simulation, it));
    let deleted = first(WriteKind::is_deletion).into_iter().flat_map(|it| chain(simulation, it));
    let gone = first(|kind| kind == WriteKind::Removed).map(|it| link(simulation, it));
    let sections = [
        ("Why it was created", created),
        ("What happened to it", changes),
        ("Requests that failed", failed_requests(simulation, object)),
        ("Why it was deleted", deleted.chain(gone).collect()),
        (
            "Why nothing happened",
            simulation.runs.iter().rev().take(100).rev().filter_map(|run| in_vain(simulation, object, run)).collect(),
        ),
        ("Why it is still here", still_here(simulation, id).into_iter().map(state).collect()),
    ];
    let sections = sections.into_iter().filter(|(_, links)| !links.is_empty());
    let sections = sections.map(|(question, links)| Section { question: question.into(), links }).collect();
    Explanation { object: object.short_path(), sections, findings: Vec::new() }
}

fn state(text: String) -> Link {
    Link { time: None, write: None, text }
}

fn link(simulation: &Simulation, entry: &Entry) -> Link {
    let time = Some(entry.time - simulation.start());
    Link { time, write: Some(entry.id.number()), text: story::tell(simulation, entry) }
}

/// From the first cause to an entry, with what let each controller act when it did.
fn chain(simulation: &Simulation, entry: &Entry) -> Vec<Link> {
    let server = simulation.cluster.server();
    let mut entries = story::chain(server, entry);
    let occasions: Vec<&Entry> = entries.iter().filter_map(|it| story::occasion(server, it)).collect();
    entries.extend(occasions);
    entries.sort_by_key(|it| it.id);
    entries.dedup_by_key(|it| it.id);
    let tie = entry
        .why
        .tie
        .then(|| state("the pods were tied, so a real cluster, or another --seed, may pick a different one".into()));
    entries.into_iter().map(|it| link(simulation, it)).chain(tie).collect()
}

/// Who wants it, and what it and they wait for.
pub(super) fn still_here(simulation: &Simulation, id: Id) -> Vec<String> {
    let (server, store) = (simulation.cluster.server(), simulation.cluster.store());
    let Some(object) = store.get(id) else { return Vec::new() };
    let mut reasons = vec![presence(simulation, object)];
    for above in server.lineage(id).filter(|it| store.get(it.id).is_some()) {
        let subject = if above.id == id { String::new() } else { format!("{}: ", above.short_path()) };
        reasons.extend(simulation.cluster.waits(above.id).map(|why| format!("{subject}{}", why.words(server))));
    }
    reasons
}

/// Why an object exists, in a clause.
pub(super) fn presence(simulation: &Simulation, object: &Object) -> String {
    let store = simulation.cluster.store();
    let owner = object.meta.controller().or(object.meta.owner_references.first().filter(|_| object.is_deployer_pod()));
    let Some(reference) = owner.filter(|_| !object.meta.is_deleting()) else {
        return match &object.meta.finalizers[..] {
            _ if !object.meta.is_deleting() => "nothing controls it, so it stays until it is deleted".into(),
            [] => "it has been deleted, and is stopping".into(),
            finalizers => format!("it has been deleted, and is held by {}", finalizers.join(", ")),
        };
    };
    let name = format!("{}/{}", reference.kind.to_lowercase(), reference.name);
    let Some(owner) = reference.id.and_then(|id| store.get(id)) else {
        let fate = if reference.id.is_some() {
            "is gone, and the garbage collector has not deleted it yet"
        } else {
            "is not in the dump"
        };
        return format!("its owner {name} {fate}");
    };
    let top = workload_of(simulation.cluster.server(), object.id).filter(|it| it.rolls_out());
    let is_old = top.map(|top| !is_current(store, top, object));
    let version = is_old.map_or("", |is_old| if is_old { "an old version: " } else { "the current version: " });
    let owner_name = owner.short_path();
    match (object.replicas(), owner.replicas(), object.pod()) {
        (.., Some(pod)) if pod.is_finished() => format!("it has ended, and is kept until {owner_name} goes"),
        _ if object.is_deployer_pod() => format!("it runs the rollout of {owner_name}"),
        (Some(0), ..) if is_old == Some(true) => {
            format!("{version}{owner_name} keeps it, empty, for `rollout undo`")
        }
        (Some(own), ..) => format!("{version}{owner_name} keeps it at {own}"),
        (None, Some(wanted), _) => format!("{version}{owner_name} wants {wanted}"),
        _ if owner.built_in_kind() == Kind::DaemonSet => {
            format!("{version}{owner_name} wants a pod on each of its nodes")
        }
        _ if owner.built_in_kind() == Kind::Job => format!("{owner_name} has not finished"),
        _ => format!("{owner_name} made it"),
    }
}

/// A command that was aimed at a workload, and started no rollout.
fn in_vain(simulation: &Simulation, workload: &Object, run: &Run) -> Option<Link> {
    // The verbs that people expect to start a rollout.
    const CHANGES: [&str; 11] = [
        "annotate",
        "apply",
        "label",
        "patch",
        "replace",
        "rollback",
        "rollout latest",
        "rollout restart",
        "rollout undo",
        "set",
        "upgrade",
    ];
    let (server, line, verb) = (simulation.cluster.server(), run.command.line(), run.command.verb());
    let is_target = run.task.targets.contains(&workload.id)
        || run
            .command
            .manifests()
            .iter()
            .any(|it| it.name() == workload.name() && it.group_kind() == workload.group_kind());
    if workload.template().is_none() || !is_target || !CHANGES.iter().any(|it| verb.starts_with(it)) {
        return None;
    }
    let later = server.journal().since(run.writes_before);
    let made_pods = later.iter().any(|it| {
        it.step() == Some(run.step)
            && it.object != workload.id
            && it.kind != WriteKind::Status
            && it.kind != WriteKind::Relabelled
            && server.lineage(it.object).any(|above| above.id == workload.id)
    });
    let own = later
        .iter()
        .take_while(|it| it.time == run.started)
        .find(|it| it.actor == Actor::Step(run.step) && it.object == workload.id);
    let cause = match own.map(|it| it.kind) {
        _ if made_pods => return None,
        _ if run.task.exit.is_some_and(|code| code != 0) => {
            format!("failed: {}", run.task.stderr.lines().last().unwrap_or_default())
        }
        Some(WriteKind::Created | WriteKind::Scaled) => return None,
        Some(WriteKind::Retemplated) => match workload.built_in_kind() {
            _ if workload.is_paused() => "changed the template while it was paused".into(),
            Kind::ReplicaSet | Kind::ReplicationController => {
                "changed the template, but this kind does not replace the pods that it has".into()
            }
            Kind::DeploymentConfig if !workload.deployment_config()?.spec.has_config_trigger() => {
                "changed the template, and it has no ConfigChange trigger".into()
            }
            _ => return None,
        },
        _ => "left the pod template unchanged, so it started no rollout".into(),
    };
    Some(Link {
        time: Some(run.started - simulation.start()),
        write: Some(run.writes_before),
        text: format!("`{line}` {cause}"),
    })
}

/// When a Service's requests failed and how, or when those did that went to a pod.
fn failed_requests(simulation: &Simulation, object: &Object) -> Vec<Link> {
    const MOST: usize = 12;
    let time = |millis: i64| Duration::from_millis(millis.max(0) as u64);
    let mut links = Vec::new();
    if let Some(traffic) = object.service().and_then(|_| simulation.traffic_of(object.namespace(), object.name())) {
        for spell in &traffic.losses.spells {
            let shares = Loss::ALL.into_iter().zip(spell.shares).filter(|it| it.1 > 0.0);
            let causes = list(shares.map(|(loss, share)| format!("{:.0}% {loss}", share * 100.0)));
            links.push(Link {
                time: Some(time(spell.during.start)),
                write: None,
                text: format!("for {}: {causes}", human_duration(time(spell.length()))),
            });
        }
    }
    for traffic in object.pod().into_iter().flat_map(|_| simulation.traffic()) {
        for (_, route) in traffic.routes.iter().filter(|(it, _)| it.pod == object.id) {
            let Some(loss) = route.loss else { continue };
            let spells = traffic
                .losses
                .spells
                .iter()
                .filter(|it| it.shares[loss as usize] > 0.0 && route.during.contains(&it.during.start));
            let is_used = traffic.routes_at(time(route.during.start)).iter().any(|(it, _)| it.pod == object.id);
            if let Some(length) = spells.map(Spell::length).reduce(|a, b| a + b).filter(|_| is_used) {
                let text = format!(
                    "for {}, the requests that {} sent to it failed: {loss}",
                    human_duration(time(length)),
                    traffic.service.short_path()
                );
                links.push(Link { time: Some(time(route.during.start)), write: None, text });
            }
        }
    }
    let more = links.len().checked_sub(MOST + 1).map(|more| state(format!("… and {} more", more + 1)));
    links.into_iter().take(MOST).chain(more).collect()
}

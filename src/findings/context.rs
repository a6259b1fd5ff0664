//! What the rules look at: a run as it stands, and as it will be if it is left alone.

use std::{cell::OnceCell, time::Duration};

use rustc_hash::FxHashMap;

use super::{Field, Finding};
use crate::{
    api::{Id, Kind, Object, Time},
    apiserver::{Actor, ApiServer, Entry, EntryId, Event, Store, WriteKind},
    clients::Command,
    manifest::Manifest,
    simulation::{End, Simulation},
    workloads::Outcome,
};

pub struct RuleContext<'a> {
    pub now: &'a Simulation,
    /// How many writes were made before the part of the run that is judged.
    pub since: usize,
    future: OnceCell<Simulation>,
    warnings: OnceCell<FxHashMap<Id, Vec<Event>>>,
    pub(super) renames: OnceCell<Vec<(Id, Id, Option<EntryId>)>>,
}

impl<'a> RuleContext<'a> {
    pub fn of(now: &'a Simulation) -> Self {
        Self { now, since: 0, future: OnceCell::new(), warnings: OnceCell::new(), renames: OnceCell::new() }
    }

    pub fn since(self, writes: usize) -> Self {
        Self { since: writes, ..self }
    }

    pub fn server(&self) -> &'a ApiServer {
        self.now.cluster.server()
    }

    pub fn store(&self) -> &'a Store {
        self.now.cluster.store()
    }

    pub fn entries(&self) -> &'a [Entry] {
        self.server().journal().since(self.since)
    }

    pub fn future(&self) -> &Simulation {
        match self.now.end {
            Some(End::AtRest | End::OnlyRetries) => self.now,
            _ => self.future.get_or_init(|| self.now.future()),
        }
    }

    pub fn outcome(&self, workload: Id) -> Outcome {
        self.now.standing(workload).unwrap_or_else(|| self.now.outcome_in(self.future(), workload))
    }

    /// Whether a dump has a waiting reason, a failure or a passed deadline to show for a workload or a lone pod.
    pub fn dump_shows_trouble(&self, id: Id) -> bool {
        self.store().get(id).is_some_and(|it| self.now.compiled.start.dump.shows_trouble(it.meta.uid))
    }

    pub fn is_plan(&self) -> bool {
        self.now.compiled.inputs.planned.is_some()
    }

    /// Whether this is a plan that was given what runs now.
    pub fn has_old_side(&self) -> bool {
        self.now.compiled.inputs.planned.as_ref().is_some_and(|it| it.has_old)
    }

    /// The command that made a write itself, if one did.
    pub fn command_of(&self, entry: &Entry) -> Option<&'a Command> {
        if let Actor::Step(step) = entry.actor { Some(self.now.command_of(step)) } else { None }
    }

    /// The latest write that changed a workload's pod template, in the part of the run that is judged.
    pub fn last_template_change(&self, workload: Id) -> Option<&'a Entry> {
        let mut judged = self.server().history(workload).take_while(|it| it.id.number() > self.since);
        judged.find(|it| it.kind == WriteKind::Retemplated)
    }

    /// The disruption budgets that select a pod, or a workload's pods.
    pub fn budgets_of(&self, object: &Object) -> impl Iterator<Item = &'a Object> {
        let budgets = self.store().all(Kind::PodDisruptionBudget).filter(|it| it.namespace() == object.namespace());
        budgets.filter(|it| it.selector().is_some_and(|own| own.matches(object.pod_labels()))).map(|it| &**it)
    }

    pub fn autoscaler_of(&self, workload: &Object) -> Option<&'a Object> {
        self.store().all(Kind::HorizontalPodAutoscaler).find(|it| it.scales(workload)).map(|it| &**it)
    }

    /// How long before the start, which for a dump is when it was taken.
    pub fn ago(&self, time: Time) -> Duration {
        self.now.start() - time
    }

    /// A verb for what has happened, or for a plan, in which nothing has yet.
    pub fn tense(&self, real: &'static str, planned: &'static str) -> &'static str {
        if self.is_plan() { planned } else { real }
    }

    /// The manifest that an object was last written from.
    pub fn origin(&self, id: Id) -> Option<&'a Manifest> {
        self.now.tools.origins.get(&id)
    }

    /// Whether an object came from a dump, so that its past is not in the journal.
    pub fn is_dumped(&self, object: &Object) -> bool {
        self.now.compiled.start.dump.holds(object.meta.uid)
    }

    /// An object as the dump gives it.
    pub fn dumped_json(&self, object: &Object) -> Option<&'a serde_json::Value> {
        self.origin(object.id).filter(|_| self.is_dumped(object)).map(|it| &*it.json)
    }

    /// The Warning events about an object so far, oldest first.
    pub fn warnings(&self, id: Id) -> &[Event] {
        let gather = || {
            let warned: rustc_hash::FxHashSet<Id> =
                self.server().recorded_events().iter().filter(|it| it.warning).map(|it| it.object).collect();
            let dumped = |id| self.store().get(id).is_some_and(|it| self.is_dumped(it));
            let mut all: FxHashMap<Id, Vec<Event>> = FxHashMap::default();
            let events = self.server().events(|id| warned.contains(&id) || dumped(id));
            for event in events.into_iter().filter(|it| it.warning) {
                all.entry(event.object).or_default().push(event);
            }
            all
        };
        self.warnings.get_or_init(gather).get(&id).map_or(&[], Vec::as_slice)
    }
}

impl Finding {
    /// Names a field of an object as responsible.
    pub fn blame(&mut self, cx: &RuleContext, object: Id, path: &str) {
        self.blamed = Some(object);
        self.field = Some(Field::of(cx.origin(object).map(|it| &it.origin), path));
    }
}

/// The path of a field of the spec of a pod, or of a workload's pods.
pub fn pod_field(object: &Object, name: &str) -> String {
    match object.built_in_kind() {
        Kind::Pod => format!("spec.{name}"),
        Kind::CronJob => format!("spec.jobTemplate.spec.template.spec.{name}"),
        _ => format!("spec.template.spec.{name}"),
    }
}

/// The path of a field of a container, whose place counts init containers first.
pub fn container_field(object: &Object, place: usize, name: &str) -> Option<String> {
    let field = match place.checked_sub(object.pod_spec()?.init_containers.len()) {
        Some(index) => format!("containers[{index}].{name}"),
        None => format!("initContainers[{place}].{name}"),
    };
    Some(pod_field(object, &field))
}

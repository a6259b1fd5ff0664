//! The writes of an operator under test, which meet its faults and go into its trace.

use super::Backend;
use crate::{
    api::{ApiError, Id},
    apiserver::{
        Actor,
        rest::{Method, Write, Written},
    },
    runtime::{
        Cluster,
        trace::{Activity, Attempt, Record},
    },
    serve::link::Fate,
    simulation::extensions::OPERATOR,
};

impl Backend {
    pub(super) fn write_as_operator(&mut self, actor: Actor, fate: Fate, write: Write) -> Result<Written, ApiError> {
        let server = self.simulation.cluster.server();
        let (attempt, writes_before) = (attempt(&write), server.journal().len());
        let unseen = self.link.as_ref().map(|link| link.unseen(&mut self.cache, server)).unwrap_or_default();
        // Libraries write these by themselves, and some go on for ever.
        let is_routine = write.target.resource.is_among(&["Event", "Lease"]);
        let mut send = || self.check_size(actor, &write).and_then(|()| self.send(actor, write.clone()));
        let written = match fate {
            Fate::Answered => send(),
            Fate::Refused(error) => Err(error),
            Fate::Unanswered(error) => send().map_or(Err(error.clone()), |_| Err(error)),
        };
        let (attempt, now) = (attempt.answered(self.server(), writes_before, written.as_ref().err()), self.now());
        if let Some(link) = self.link.as_mut().filter(|_| !is_routine) {
            link.note_answer(&attempt.subject, attempt.error.as_ref());
            if attempt.entry.is_some() {
                link.changes += 1;
                link.stir();
            }
            link.trace.push(Record { unseen, writes: vec![attempt], ..Record::new(now, OPERATOR, Activity::Wrote) });
        }
        self.settle();
        written
    }
}

fn attempt(write: &Write) -> Attempt {
    let verb = match write.method {
        _ if write.is_apply() => "apply",
        Method::Post => "create",
        Method::Put => "update",
        Method::Patch => "patch",
        Method::Delete => "delete",
    };
    let (target, word) = (&write.target, |key| write.body["metadata"][key].as_str().unwrap_or_default());
    let name = if target.name.is_empty() { word("name") } else { &target.name };
    Attempt::new(verb, &target.resource.kind, name, word("generateName"), &target.subresource)
}

/// The object that the operator is taken to be reconciling: the controller of what it writes, or else that itself.
///
/// It is never one that a built-in controller looks after. Such a write comes from outside, as a command's does.
pub(super) fn author(cluster: &Cluster, write: &Write) -> Option<Id> {
    let (store, live) = (cluster.store(), write.target.find(cluster.server()).ok());
    let owners = write.body["metadata"]["ownerReferences"].as_array();
    let named = owners.into_iter().flatten().find(|it| it["controller"] == true).and_then(|owner| {
        store.find_in_any_group(owner["kind"].as_str()?, &write.target.namespace, owner["name"].as_str()?)
    });
    let author = named.or_else(|| store.controller_of(live?)).or(live)?;
    cluster.duties().all(|(_, kind)| kind != author.kind()).then_some(author.id)
}

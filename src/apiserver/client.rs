//! The API as a command or a fault uses it: reads are fresh, and writes are validated.

use std::sync::Arc;

use super::{
    Actor, ApiServer, Deletion, Store, Why,
    journal::Goal,
    server::{Cause, WriteResult},
    validation::validate,
    why,
};
use crate::api::{ApiError, Id, Object, Time};

pub struct Client<'a> {
    pub server: &'a mut ApiServer,
    pub actor: Actor,
    /// What the journal gives as the reason for its writes. A command needs none but itself.
    pub why: Why,
}

impl Client<'_> {
    pub fn now(&self) -> Time {
        self.server.now
    }

    pub fn store(&self) -> &Store {
        &self.server.store
    }

    pub fn server(&self) -> &ApiServer {
        self.server
    }

    fn cause(&self) -> Cause {
        Cause::outside(self.actor, self.why.clone())
    }

    /// Creates an object. Its status, uid and timestamps are the server's to give.
    pub fn create(&mut self, object: Object) -> WriteResult {
        let object = self.server.prepare(object)?;
        self.server.create(object, self.cause())
    }

    /// Puts `object` in the place of the one with this id, keeping what only the server may write.
    pub fn replace(&mut self, id: Id, object: Object) -> WriteResult {
        self.edit(id, |live| live.replace_with(object))
    }

    /// Changes the current version of an object, in any part.
    pub fn edit(&mut self, id: Id, edit: impl FnOnce(&mut Object)) -> WriteResult {
        let old = self.server.current(id)?;
        let mut object = Object::clone(old);
        edit(&mut object);
        validate(&object, Some(old))?;
        self.server.update(object, false, self.cause())
    }

    pub fn delete(&mut self, id: Id, deletion: Deletion) -> WriteResult {
        self.server.delete(id, deletion, self.cause())
    }

    /// Deletes a pod if its budget allows. A refusal that is worth retrying has the reason `TooManyRequests`.
    pub fn evict(&mut self, id: Id, grace: Option<u32>) -> Result<(), ApiError> {
        self.server.evict(id, grace, self.actor)
    }

    /// Makes this client's last write answerable for what happens to an object next, although it changed no spec.
    pub fn take_blame(&mut self, id: Id) {
        let entry = self.server.journal.all().last().map(|entry| entry.id);
        self.server.set_goal(id, Goal { entry, ..self.cause().goal });
    }

    /// Adds an object exactly as it is, with its status and age, for a starting state. Owners must come first.
    pub fn restore(&mut self, mut object: Object) -> Arc<Object> {
        if !object.meta.uid.is_set() {
            object.meta.uid = self.server.draw_uid();
        }
        if object.meta.name.is_empty() {
            object.meta.name = self.server.generate_name(&object);
        }
        let object = self.server.insert(object, Cause::outside(self.actor, why!("there at the start")));
        self.server
            .unseen
            .extend(object.meta.owner_references.iter().filter(|owner| owner.id.is_none()).map(|owner| owner.uid));
        let failure = object.replica_set().and_then(|set| set.status.conditions.get("ReplicaFailure"));
        let refusal = failure.filter(|it| it.reason == "FailedCreate" && !it.message.contains("exceeded quota"));
        self.server.refusals.extend(refusal.map(|it| (object.id, it.message.clone())));
        object
    }
}

//! The API as a command or a fault uses it: reads are fresh, and writes are validated.

use std::sync::Arc;

use super::{
    Actor, ApiServer, Deletion, Options, Request, Response, Store, Subresource, Verb, Why,
    journal::Goal,
    server::{Cause, WriteResult},
    why,
};
use crate::api::{ApiError, DenialCause, Id, Object, Text, Time};

pub struct Client<'a> {
    pub server: &'a mut ApiServer,
    pub actor: Actor,
    /// The object that it is reconciling, if it is an operator.
    pub author: Option<Id>,
    /// What the journal gives as the reason for its writes. A command needs none but itself.
    pub why: Why,
    /// Who its requests write as, unless they say.
    pub field_manager: Text,
    /// None of its requests is stored.
    pub dry_run: bool,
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
        let cause = Cause::outside(self.actor, self.why.clone());
        Cause { author: self.author, goal: self.author.map_or(cause.goal, |id| self.server.goal(id)), ..cause }
    }

    pub fn send(&mut self, mut request: Request) -> Result<Response, ApiError> {
        if request.options.field_manager.is_empty() {
            request.options.field_manager = self.field_manager.clone();
        }
        request.options.dry_run |= self.dry_run;
        self.server.handle(request, self.cause())
    }

    /// Creates an object. Its status, uid and timestamps are the server's to give.
    pub fn create(&mut self, object: Object) -> WriteResult {
        Ok(self.send(Verb::Create(object.into()).into())?.object)
    }

    /// Reads an object, and sends back a changed copy.
    pub fn edit(&mut self, id: Id, edit: impl FnOnce(&mut Object)) -> WriteResult {
        self.edit_through(None, id, edit)
    }

    pub fn edit_subresource(&mut self, part: Subresource, id: Id, edit: impl FnOnce(&mut Object)) -> WriteResult {
        self.edit_through(Some(part), id, edit)
    }

    fn edit_through(
        &mut self,
        subresource: Option<Subresource>,
        id: Id,
        edit: impl FnOnce(&mut Object),
    ) -> WriteResult {
        let mut object = Object::clone(self.server.current(id)?);
        edit(&mut object);
        Ok(self.send(Verb::Update(id, object.into()).with(Options { subresource, ..Options::default() }))?.object)
    }

    pub fn delete(&mut self, id: Id, deletion: Deletion) -> WriteResult {
        Ok(self.send(Verb::Delete(id, deletion).into())?.object)
    }

    /// Deletes a pod if its budget allows. A refusal that is worth retrying has the reason `TooManyRequests`.
    pub fn evict(&mut self, id: Id, grace: Option<u32>) -> Result<(), ApiError> {
        self.send(Verb::Evict(id, grace).into()).map(drop)
    }

    pub fn declare_namespace(&mut self, implied: Object) -> Arc<Object> {
        self.server.declare_namespace(implied, self.cause())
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
        let dumped = (object.meta.resource_version, object.meta.generation);
        let object = self.server.insert(object, Cause::outside(self.actor, why!("there at the start")));
        self.server
            .unseen
            .extend(object.meta.owner_references.iter().filter(|owner| owner.id.is_none()).map(|owner| owner.uid));
        self.server.dumped_versions.insert(object.id, dumped);
        object
    }

    /// Takes over from a dump that admission has refused the pods of an object.
    ///
    /// If a set still says so, the refusal stands. Only a quota that is used up is simulated, and so can pass.
    pub fn restore_denial(&mut self, owner: &Object, error: &ApiError) {
        self.server.note_denial(owner.id, error);
        let failure = owner.replica_set().and_then(|set| set.status.conditions.get("ReplicaFailure"));
        let is_simulated = error.denial().is_some_and(|it| matches!(it.cause, DenialCause::QuotaExceeded(_)));
        if failure.is_some_and(|it| it.reason == "FailedCreate") && !is_simulated {
            self.server.standing_denials.insert(owner.id, error.clone());
        }
    }
}

//! The path of every request from a command or a user's controller: decode, check, admit, store.
//!
//! The built-in controllers make valid objects, so they go straight to the last two steps.
use super::{
    ApiServer, Cause, FieldValidation, Payload, Request, Response, Subresource, Verb, WriteResult, conflict, decode,
    fields, validation::validate,
};
use crate::api::{ApiError, Id, Object, StatusReason};

impl ApiServer {
    pub fn handle(&mut self, request: Request, cause: Cause) -> Result<Response, ApiError> {
        let Request { verb, subresource, resource_version, field_validation } = request;
        let mut warnings = Vec::new();
        let object = match verb {
            Verb::Create(payload) => {
                let object = self.read(payload, None, field_validation, &mut warnings)?;
                let object = self.prepare(object)?;
                self.create(object, cause)?
            }
            Verb::Update(id, payload) => {
                let old = self.current_at(id, resource_version)?;
                let given = self.read(payload, Some(&old), field_validation, &mut warnings)?;
                self.replace(&old, given, subresource, cause)?
            }
            Verb::Patch(id, patch) => {
                let old = self.current_at(id, resource_version)?;
                let patched = Payload::Json(patch.applied_to(&old)?);
                let given = self.read(patched, Some(&old), field_validation, &mut warnings)?;
                self.replace(&old, given, subresource, cause)?
            }
            Verb::Delete(id, deletion) => {
                self.current_at(id, resource_version)?;
                self.delete(id, deletion, cause)?
            }
            Verb::Evict(id, grace) => self.evict(id, grace, cause.actor)?,
        };
        Ok(Response { object, warnings })
    }

    /// The stored object, unless it has changed since it had this version.
    fn current_at(&self, id: Id, version: Option<u64>) -> WriteResult {
        let object = self.current(id)?;
        if version.is_some_and(|version| !self.is_at_version(object, version)) {
            return Err(conflict(object));
        }
        Ok(object.clone())
    }

    fn read(
        &self,
        payload: Payload,
        old: Option<&Object>,
        validation: FieldValidation,
        warnings: &mut Vec<String>,
    ) -> Result<Object, ApiError> {
        let mut json = match payload {
            Payload::Typed(object) => return Ok(*object),
            Payload::Json(json) => json,
        };
        let word = |key: &str| json[key].as_str().unwrap_or_default();
        if word("apiVersion").is_empty() || word("kind").is_empty() {
            return Err(ApiError::new(StatusReason::BadRequest, "a manifest needs an apiVersion and a kind"));
        }
        self.registry.require_served(word("apiVersion"), word("kind"))?;
        if validation == FieldValidation::Ignore {
            return decode(json);
        }
        let mut unknown = fields::unknown(&json);
        unknown.retain(|it| !it.tolerated);
        // What a dump of a newer cluster has brought is not the fault of this request.
        if let Some(old) = old.filter(|_| !unknown.is_empty()) {
            let stored = fields::unknown(&old.encode());
            unknown.retain(|it| !stored.contains(it));
        }
        if validation == FieldValidation::Strict {
            fields::refuse(&json, &unknown)?;
        }
        for field in unknown {
            warnings.push(format!("unknown field {:?}", field.path));
            field.remove_from(&mut json);
        }
        decode(json)
    }

    fn replace(&mut self, old: &Object, given: Object, part: Option<Subresource>, cause: Cause) -> WriteResult {
        let is_elsewhere = !old.namespace().is_empty() && given.namespace() != old.namespace();
        if given.group_kind() != old.group_kind() || given.name() != old.name() || is_elsewhere {
            let message = "the kind, name and namespace of the object do not match those on the URL";
            return Err(ApiError::new(StatusReason::BadRequest, message));
        }
        self.current_at(old.id, Some(given.meta.resource_version).filter(|&version| version != 0))?;
        let mut object = old.clone();
        if part.is_some() {
            object.copy_status(Some(&given));
            object.set_untyped_status(given.untyped("status").clone());
        }
        let is_status = part == Some(Subresource::Status);
        if !is_status {
            object.replace_with(given);
            validate(&object, Some(old))?;
        }
        self.update(object, is_status, cause)
    }
}

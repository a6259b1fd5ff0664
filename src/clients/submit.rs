//! Handing a manifest to the server: which APIs and fields it accepts, and the ways to write one.

use std::sync::Arc;

use serde_json::Value;

use super::call::{Call, Failure, failure};
use crate::{
    api::{
        ApiError, Object,
        catalog::{self, VersionSupport},
    },
    apiserver::{FieldValidation, Options, Payload, Request, Response, Verb, WriteResult, custom, fields},
    manifest::Manifest,
};

impl Call<'_, '_> {
    /// The manifest's JSON, in the namespace that it goes to.
    pub fn placed(&self, manifest: &Manifest) -> Value {
        let mut json = Value::clone(&manifest.json);
        if self.client.server().registry().is_namespaced(manifest.group_kind()) {
            json["metadata"]["namespace"] = manifest.namespace().unwrap_or(self.namespace()).into();
        }
        json
    }

    pub fn require_same_namespace(&self, manifest: &Manifest) -> Result<(), Failure> {
        match (manifest.namespace(), &self.task.namespace) {
            (Some(own), Some(given)) if own != given => Err(failure!(
                "the namespace from the provided object {own:?} does not match the namespace {given:?}. \
                 You must pass '--namespace={own}' to perform this operation."
            )),
            _ => Ok(()),
        }
    }

    /// The object that a manifest stands for, if it exists.
    pub fn live(&self, manifest: &Manifest) -> Option<Arc<Object>> {
        self.store()
            .find(manifest.group_kind(), manifest.namespace().unwrap_or(self.namespace()), manifest.name())
            .cloned()
    }

    /// Asks ahead of a write whether the server knows a manifest's API version and fields, and notes what looks wrong.
    pub fn vet(&mut self, manifest: &Manifest) -> Result<(), ApiError> {
        let (kind, api_version, registry) = (manifest.kind(), manifest.api_version(), self.client.server().registry());
        registry.require_served(api_version, kind)?;
        if let (VersionSupport::RetiredIn(minor), None) =
            (catalog::version_support(kind, api_version), registry.version)
            && !self.tools.is_planning
        {
            let note = format!(
                "Kubernetes 1.{minor} and later do not serve {api_version} {kind}. It is accepted here, with the defaults that it had."
            );
            self.note_on(manifest, "apiVersion", &note);
        }
        self.requests(kind);
        let unknown = fields::unknown(&manifest.json);
        for field in unknown.iter().filter(|it| it.meant.is_some()) {
            self.note_on(manifest, &field.path, &format!("unknown field {}{}", field.path, field.hint()));
        }
        fields::refuse(&manifest.json, &unknown)
    }

    fn note_on(&mut self, manifest: &Manifest, field: &str, note: &str) {
        self.tools.note(format!("{}: {note}", manifest.origin.place(field)));
    }

    /// Remembers what became of a manifest.
    pub fn record(&mut self, manifest: &Manifest, written: WriteResult) -> WriteResult {
        match &written {
            Ok(_) if self.client.dry_run => {}
            Ok(object) => drop(self.tools.origins.insert(object.id, manifest.clone())),
            Err(error) => self.task.refusals.push((manifest.clone(), error.clone())),
        }
        written
    }

    pub fn create(&mut self, json: Value) -> WriteResult {
        self.send(strictly(Verb::Create(Payload::Json(json))))
    }

    /// Puts `json` in the place of a live object.
    pub fn overwrite(&mut self, live: &Object, json: Value) -> WriteResult {
        self.send(strictly(Verb::Update(live.id, Payload::Json(json))))
    }

    /// Sends a request, and prints the warnings that come back.
    pub fn send(&mut self, request: Request) -> WriteResult {
        let Response { object, warnings, .. } = self.client.send(request)?;
        for warning in warnings {
            self.warn(warning);
        }
        for note in custom::not_run(&object) {
            self.tools.note(note);
        }
        Ok(object)
    }
}

/// The message that kubectl and helm share for an API that is not served.
pub fn unmapped(manifest: &Manifest, path: &str, error: &ApiError) -> String {
    format!(
        "resource mapping not found for name: {:?} namespace: {:?} from {path:?}: {error}\nensure CRDs are installed first",
        manifest.name(),
        manifest.namespace().unwrap_or_default()
    )
}

/// Sets a label or an annotation in JSON of any shape. What is not a map is left for the server to refuse.
pub fn mark(json: &mut Value, section: &str, key: &str, value: &str) {
    let marks = &mut json["metadata"][section];
    if marks.is_object() || marks.is_null() {
        marks[key] = value.into();
    }
}

fn strictly(verb: Verb) -> Request {
    verb.with(Options { field_validation: FieldValidation::Strict, ..Options::default() })
}

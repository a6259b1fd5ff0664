//! Handing a manifest to the server: which APIs and fields it accepts, and the ways to write one.

use std::sync::Arc;

use serde_json::Value;

use super::call::{Call, Failure, failure};
use crate::apiserver::decode;
use crate::{
    api::{
        ApiError, FieldError, Object,
        catalog::{self, VersionSupport},
    },
    apiserver::fields,
    manifest::Manifest,
};

pub type Written = Result<Arc<Object>, ApiError>;

/// The reason of a refusal that the client makes, because discovery does not list the API.
pub const NO_MATCH: &str = "NoMatch";

impl Call<'_, '_> {
    /// The manifest's JSON, in the namespace that it goes to.
    pub fn placed(&self, manifest: &Manifest) -> Value {
        let mut json = Value::clone(&manifest.json);
        if catalog::by_kind(manifest.kind()).is_none_or(|entry| entry.namespaced) {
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
        self.store().find(manifest.kind(), manifest.namespace().unwrap_or(self.namespace()), manifest.name()).cloned()
    }

    /// Refuses an API version that is not served, and a field that does not exist.
    pub fn vet(&mut self, manifest: &Manifest) -> Result<(), ApiError> {
        let (kind, api_version) = (manifest.kind(), manifest.api_version());
        match (catalog::version_support(kind, api_version), self.tools.kubernetes) {
            (VersionSupport::Current | VersionSupport::Foreign, _) => {}
            (VersionSupport::RetiredIn(retired), Some(minor)) if minor < retired => {}
            (VersionSupport::RetiredIn(retired), None) => self.note_on(
                manifest,
                "apiVersion",
                &format!("{api_version} {kind} is not served from Kubernetes 1.{retired} on; it is accepted here, with its own defaults"),
            ),
            _ => {
                let problem = format!("no matches for kind {kind:?} in version {api_version:?}");
                let field = FieldError { field: "apiVersion".into(), problem: problem.clone() };
                return Err(ApiError::about(NO_MATCH, problem, vec![field]));
            }
        }
        self.requests(kind);
        let is_foreign = |live: &Object| catalog::is_foreign(kind, live.api_version());
        if let Some(twin) = self.live(manifest).filter(|live| is_foreign(live) != manifest.is_foreign()) {
            let (path, other) = (twin.short_path(), twin.api_version());
            let note = format!("{path} exists in {other} too; a cluster keeps both, and rollsim takes them as one");
            self.note_on(manifest, "apiVersion", &note);
        }
        let mut refused = Vec::new();
        for unknown in fields::unknown(&manifest.json) {
            let hint = unknown.hint();
            if !hint.is_empty() {
                self.note_on(manifest, &unknown.path, &format!("unknown field {}{hint}", unknown.path));
            }
            if !unknown.tolerated {
                refused.push(FieldError { field: unknown.path, problem: format!("unknown field{hint}") });
            }
        }
        if refused.is_empty() {
            return Ok(());
        }
        let version = api_version.rsplit('/').next().unwrap_or_default();
        let message = format!("{kind} in version {version:?} cannot be handled as a {kind}: {}", strict(&refused));
        Err(ApiError::about("BadRequest", message, refused))
    }

    fn note_on(&mut self, manifest: &Manifest, field: &str, note: &str) {
        self.tools.note(format!("{}: {note}", manifest.origin.place(field)));
    }

    /// Remembers what became of a manifest.
    pub fn record(&mut self, manifest: &Manifest, written: Written) -> Written {
        match &written {
            Ok(object) => drop(self.tools.origins.insert(object.id, manifest.clone())),
            Err(error) => self.task.refusals.push((manifest.clone(), error.clone())),
        }
        written
    }

    pub fn create(&mut self, json: Value) -> Written {
        self.client.create(decode(json)?)
    }

    /// Puts `json` in the place of a live object.
    pub fn overwrite(&mut self, live: &Object, json: Value) -> Written {
        self.client.replace(live.id, decode(json)?)
    }
}

/// The server's words for fields that do not exist.
pub fn strict(unknown: &[FieldError]) -> String {
    let each: Vec<String> = unknown.iter().map(|it| format!("unknown field {:?}", it.field)).collect();
    format!("strict decoding error: {}", each.join(", "))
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

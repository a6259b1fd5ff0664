//! The options of a write, which come as parameters, and for a deletion also as its body.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Method, Query, Write};
use crate::{
    api::{ApiError, FieldError, StatusReason, Uid},
    apiserver::{Deletion, FieldValidation, Options, Propagation, Subresource},
};

/// `kind` is as in `ListOptions`.
pub fn invalid_options(kind: &str, error: FieldError) -> ApiError {
    ApiError::invalid(&format!("{kind}.meta.k8s.io"), "", vec![error])
}

fn unsupported(kind: &str, field: &str, given: Value, supported: &str) -> ApiError {
    let problem = format!("Unsupported value: {given}: supported values: {supported}");
    invalid_options(kind, FieldError { field: field.into(), problem })
}

fn is_dry_run<'a>(kind: &str, given: impl Iterator<Item = &'a str>) -> Result<bool, ApiError> {
    let given: Vec<&str> = given.collect();
    if given.iter().any(|&stage| stage != "All") {
        return Err(unsupported(kind, "dryRun", json!(given), "\"All\""));
    }
    Ok(!given.is_empty())
}

pub fn of(write: &Write) -> Result<Options, ApiError> {
    let (query, target) = (&write.query, &write.target);
    let kind = match write.method {
        Method::Post => "CreateOptions",
        Method::Put => "UpdateOptions",
        Method::Patch => "PatchOptions",
        Method::Delete => "DeleteOptions",
    };
    let field_validation = match query.text("fieldValidation") {
        "" | "Warn" => FieldValidation::Warn,
        "Strict" => FieldValidation::Strict,
        "Ignore" => FieldValidation::Ignore,
        other => return Err(unsupported(kind, "fieldValidation", json!(other), r#""", "Ignore", "Strict", "Warn""#)),
    };
    if write.method == Method::Patch && !write.is_apply() && query.switch("force").is_some() {
        let problem = "Forbidden: may not be specified for non-apply patch".into();
        return Err(invalid_options(kind, FieldError { field: "force".into(), problem }));
    }
    let field_manager = match query.text("fieldManager") {
        "" if !write.is_apply() => write.agent.split('/').next().unwrap_or_default(),
        given => given,
    };
    let parts = [Subresource::Status, Subresource::Scale, Subresource::Finalize];
    Ok(Options {
        subresource: parts.into_iter().find(|part| part.name() == target.subresource),
        api_version: target.resource.custom.is_some().then(|| target.resource.api_version.clone()),
        field_validation,
        field_manager: field_manager.into(),
        dry_run: is_dry_run(kind, query.all("dryRun"))?,
        ..Options::default()
    })
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    grace_period_seconds: Option<i64>,
    propagation_policy: Option<String>,
    orphan_dependents: Option<bool>,
    preconditions: Option<Preconditions>,
    dry_run: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Preconditions {
    uid: Option<Uid>,
    resource_version: Option<String>,
}

/// Reads a `DeleteOptions`, and adds its preconditions and its dry run to `options`.
pub fn deletion(body: &Value, query: &Query, options: &mut Options) -> Result<Deletion, ApiError> {
    const KIND: &str = "DeleteOptions";
    let given = Option::<DeleteOptions>::deserialize(body).map(Option::unwrap_or_default);
    let given = given.map_err(|error| ApiError::new(StatusReason::BadRequest, format!("{KIND}: {error}")))?;
    options.dry_run |= is_dry_run(KIND, given.dry_run.iter().flatten().map(String::as_str))?;
    if let Some(Preconditions { uid, resource_version }) = given.preconditions {
        options.uid = uid;
        // No object has the highest version, or one that is no number.
        options.resource_version = resource_version.map(|it| it.parse().ok().filter(|&it| it > 0).unwrap_or(u64::MAX));
    }
    let policy = given.propagation_policy.as_deref().or(query.all("propagationPolicy").next());
    let propagation = match (policy, given.orphan_dependents.or(query.switch("orphanDependents"))) {
        (None, None) => None,
        (Some("Foreground"), None) => Some(Propagation::Foreground),
        (Some("Background"), None) | (None, Some(false)) => Some(Propagation::Background),
        (Some("Orphan"), None) | (None, Some(true)) => Some(Propagation::Orphan),
        (Some(other), None) => {
            let supported = r#""Foreground", "Background", "Orphan", "nil""#;
            return Err(unsupported(KIND, "propagationPolicy", json!(other), supported));
        }
        (Some(policy), Some(_)) => {
            let problem =
                format!("Invalid value: {policy:?}: orphanDependents and deletionPropagation cannot be both set");
            return Err(invalid_options(KIND, FieldError { field: "propagationPolicy".into(), problem }));
        }
    };
    let grace = given.grace_period_seconds.or(query.number("gracePeriodSeconds")?);
    // The real server takes a negative grace period for one second.
    Ok(Deletion { propagation, grace: grace.map(|it| if it < 0 { 1 } else { it.min(i32::MAX.into()) as u32 }) })
}

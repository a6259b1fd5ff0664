//! `[[deployment]]` and `[[deployment_config]]` as the manifests that they stand for.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::file::{self, File, Strategy};
use crate::{
    api::strip_nulls,
    manifest::{Manifest, Origin, Source},
};

pub fn manifests(file: &File, source: Option<&Arc<Source>>) -> Vec<Manifest> {
    let mut manifests = Vec::new();
    for (table, workloads) in [("deployment", &file.deployment), ("deployment_config", &file.deployment_config)] {
        let keys = Arc::default();
        manifests.extend(workloads.iter().enumerate().map(|(index, it)| manifest(source, table, &keys, index, it)));
    }
    manifests
}

fn manifest(
    source: Option<&Arc<Source>>,
    table: &'static str,
    keys: &Arc<OnceLock<Keys>>,
    index: usize,
    it: &file::Workload,
) -> Manifest {
    let (labels, recreate) = (json!({"app": it.name}), it.strategy == Some(Strategy::Recreate));
    let mut limits =
        json!({"maxSurge": it.max_surge.map(|it| it.0), "maxUnavailable": it.max_unavailable.map(|it| it.0)});
    let mut container = json!({"name": it.name, "image": it.image});
    if it.cpu.or(it.memory).is_some() {
        container["resources"] =
            json!({"requests": {"cpu": it.cpu.map(|it| it.0), "memory": it.memory.map(|it| it.0)}});
    }
    let pod = json!({"containers": [container], "terminationGracePeriodSeconds": it.termination_grace_period_seconds});
    let mut spec = json!({
        "replicas": it.replicas.unwrap_or(1),
        "minReadySeconds": it.min_ready_seconds,
        "revisionHistoryLimit": it.revision_history_limit,
        "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    let (api_version, kind) = if table == "deployment" {
        let limits = if it.max_surge.or(it.max_unavailable).is_some() { limits } else { Value::Null };
        spec["strategy"] =
            json!({"type": if recreate { "Recreate" } else { "RollingUpdate" }, "rollingUpdate": limits});
        (spec["selector"], spec["progressDeadlineSeconds"]) =
            (json!({"matchLabels": labels}), json!(it.progress_deadline_seconds));
        ("apps/v1", "Deployment")
    } else {
        limits["timeoutSeconds"] = json!(it.progress_deadline_seconds);
        spec["strategy"] = if recreate {
            json!({"type": "Recreate", "recreateParams": limits})
        } else {
            json!({"rollingParams": limits})
        };
        spec["selector"] = labels;
        ("apps.openshift.io/v1", "DeploymentConfig")
    };
    let mut json = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": it.name, "namespace": it.namespace}, "spec": spec});
    strip_nulls(&mut json);
    let source = source.cloned().unwrap_or_else(|| Arc::new(Source::new("scenario", "")));
    let keys = keys.clone();
    let line = move |source: &Source, field: &str| {
        let keys = keys.get_or_init(|| keys_of(source, table).unwrap_or_default());
        let offset = keys.get(&(index, key_for(field))).or(keys.get(&(index, String::new())));
        offset.map_or(1, |&offset| source.line_of(offset))
    };
    Manifest::new(json, Origin::elsewhere(source, line))
}

/// Where each key of each entry of a table is in the file. The empty key stands for the entry itself.
type Keys = FxHashMap<(usize, String), usize>;

fn keys_of(source: &Source, table: &str) -> Option<Keys> {
    let (document, mut keys) = (toml::de::DeTable::parse(&source.text).ok()?, Keys::default());
    for (index, entry) in document.get_ref().get(table)?.get_ref().as_array()?.iter().enumerate() {
        keys.insert((index, String::new()), entry.span().start);
        let fields = entry.get_ref().as_table()?.iter();
        keys.extend(fields.map(|(key, value)| ((index, key.get_ref().to_string()), value.span().start)));
    }
    Some(keys)
}

/// The key that stands for a field: `max_surge` for `spec.strategy.rollingUpdate.maxSurge`.
fn key_for(field: &str) -> String {
    let letters = field.rsplit('.').next().unwrap_or_default().chars();
    letters.flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain(letter.to_lowercase())).collect()
}

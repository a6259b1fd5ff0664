//! The annotations with which a chart tells a plan about itself: `rollsim/allow`, and `rollsim/listens-in` and the like.

use std::collections::BTreeSet;

use clap::ValueEnum;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::{
    api::{
        Text,
        annotation::{ALLOW, ASSUMED},
    },
    apiserver::decode,
    environment::Pattern,
    findings::{Code, Finding, RuleContext},
    manifest::{Error, Manifest, yaml},
    scenario::file::Image,
    words::not_among,
    workloads::workload_of,
};

/// Each annotation of rollsim's with its field. A workload may have them on itself or on its pod template.
fn of(manifest: &Manifest) -> impl Iterator<Item = (&str, &str, String)> {
    ["metadata", "spec.template.metadata"].into_iter().flat_map(|holder| {
        let all =
            manifest.json.pointer(&format!("/{}/annotations", holder.replace('.', "/"))).and_then(Value::as_object);
        let ours = all.into_iter().flatten().filter(|(key, _)| key.starts_with("rollsim/") && *key != ASSUMED);
        ours.filter_map(move |(key, value)| {
            Some((key.as_str(), value.as_str()?, format!("{holder}.annotations.{key}")))
        })
    })
}

/// The codes that each object accepts, by its namespace and path.
pub struct Allowed(FxHashMap<(Text, String), Vec<Code>>);

impl Allowed {
    pub fn read<'a>(manifests: impl Iterator<Item = &'a Manifest>) -> Result<Self, Error> {
        let mut allowed: FxHashMap<_, Vec<Code>> = FxHashMap::default();
        for manifest in manifests {
            for (_, codes, field) in of(manifest).filter(|it| it.0 == ALLOW) {
                for word in codes.split([',', ' ', '\n']).filter(|it| !it.is_empty()) {
                    let unknown = |_| {
                        let known: Vec<String> = Code::value_variants().iter().map(Code::to_string).collect();
                        manifest.origin.error(
                            &field,
                            format!("{ALLOW}: {}", not_among("code", word, known.iter().map(String::as_str))),
                        )
                    };
                    let code = Code::from_str(word, true).map_err(unknown)?;
                    allowed.entry((manifest.identity().1, manifest.path())).or_default().push(code);
                }
            }
        }
        Ok(Self(allowed))
    }

    /// Whether the finding's object accepts it, or the workload above that, or the object with the field to blame.
    pub fn accepts(&self, cx: &RuleContext, finding: &Finding) -> bool {
        let above = workload_of(cx.server(), finding.subject).map(|it| it.path());
        let blamed = finding.blamed.and_then(|id| cx.server().known(id)).map(|it| it.path());
        let namespace = if finding.namespace.is_empty() { "default".into() } else { finding.namespace.clone() };
        let mut paths = [finding.object.clone()].into_iter().chain(above).chain(blamed);
        paths.any(|path| self.0.get(&(namespace.clone(), path)).is_some_and(|codes| codes.contains(&finding.code)))
    }
}

/// An `[[image]]` entry for each image, old or new, of each workload that has such annotations.
pub fn image_entries(new: &[Manifest], old: &[Manifest]) -> Result<Vec<Image>, Error> {
    let schema = schemars::schema_for!(Image);
    let keys = schema.get("properties").and_then(Value::as_object).into_iter().flat_map(|it| it.keys());
    let names: Vec<String> = keys
        .filter(|it| !["name", "labels"].contains(&it.as_str()))
        .map(|it| format!("rollsim/{}", it.replace('_', "-")))
        .collect();
    let earlier: FxHashMap<_, &Manifest> =
        old.iter().filter(|it| it.built_in_kind().is_workload()).map(|it| (it.identity(), it)).collect();
    let mut entries = Vec::new();
    for manifest in new {
        let mut entry = json!({"name": "*"});
        for (name, value, field) in of(manifest).filter(|it| it.0 != ALLOW) {
            let error = |problem: String| manifest.origin.error(&field, problem);
            if !names.iter().any(|known| known == name) {
                return Err(error(not_among("annotation", name, names.iter().map(String::as_str).chain([ALLOW]))));
            }
            let key = name["rollsim/".len()..].replace('-', "_");
            let is_typed = ["exit_code", "serves_after_sigterm"].contains(&key.as_str());
            entry[key] =
                yaml::documents(value).ok().filter(|_| is_typed).and_then(|mut it| it.pop()).unwrap_or(value.into());
            serde_json::from_value::<Image>(entry.clone()).map_err(|problem| error(format!("{name}: {problem}")))?;
        }
        if entry.as_object().is_some_and(|it| it.len() > 1) {
            entries.extend(for_each_image(&entry, manifest, earlier.get(&manifest.identity()).copied()));
        }
    }
    Ok(entries)
}

fn for_each_image(entry: &Value, new: &Manifest, old: Option<&Manifest>) -> Vec<Image> {
    let versions: Vec<_> = [new].into_iter().chain(old).filter_map(|it| decode(Value::clone(&it.json)).ok()).collect();
    let Some(workload) = versions.first() else { return Vec::new() };
    let labels = workload.selector().map_or(workload.pod_labels(), |it| &it.match_labels);
    let containers = versions.iter().filter_map(|it| it.pod_spec()).flat_map(|it| it.containers.iter().enumerate());
    let images: BTreeSet<(bool, &Text)> = containers.map(|(place, it)| (place == 0, &it.image)).collect();
    let one = |(is_first, image): (bool, &Text)| {
        let mut entry: Image = serde_json::from_value(entry.clone()).ok()?;
        entry.name = Pattern::escape(image);
        entry.labels = labels.iter().map(|(key, value)| (key.into(), value.into())).collect();
        // The containers beside the application have limits of their own.
        entry.needs_memory = entry.needs_memory.filter(|_| is_first);
        Some(entry)
    };
    images.into_iter().filter_map(one).collect()
}

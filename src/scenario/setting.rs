//! `--set PATH=VALUE`: one change to a scenario, or to the workloads in it, without editing a file.

use std::{fmt, str::FromStr};

use serde_json::{Value, json};

use super::{
    file::{File, with_suggestion},
    start::no_such_field,
};
use crate::{
    api::{Kind, Object, catalog},
    apiserver::fields,
    manifest::{Error, Manifest, Source, yaml},
    words::nearest,
    workloads::strategy_fields,
};

/// One change. Its path is a key of the scenario (`until`, `image.web:2.ready_in`), or a setting of workloads
/// (`maxSurge`, `spec.minReadySeconds`), which may be limited to one object (`deployment/web.replicas`).
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    path: String,
    value: String,
    /// The name of its object, if it is for only one.
    only_for: Option<String>,
}

/// The settings that have a short name, which is the same for every kind of workload.
const SHORT: [&str; 8] = [
    "replicas",
    "strategy",
    "maxSurge",
    "maxUnavailable",
    "minReadySeconds",
    "progressDeadlineSeconds",
    "revisionHistoryLimit",
    "terminationGracePeriodSeconds",
];

const TOP_KEYS: [&str; 16] = [
    "name",
    "until",
    "seed",
    "cluster",
    "start",
    "latency",
    "node",
    "image",
    "deployment",
    "deployment_config",
    "place",
    "load",
    "traffic",
    "step",
    "fault",
    "expect",
];

impl FromStr for Setting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (path, value) = text.split_once('=').ok_or("write it as PATH=VALUE, such as maxSurge=2")?;
        let setting = Self::new(path.trim(), value.trim());
        let first = path.trim().split(['.', '[']).next().unwrap_or_default();
        if setting.target().is_some() || TOP_KEYS.contains(&first) {
            return Ok(setting);
        }
        let hint = nearest(first, SHORT.into_iter().chain(TOP_KEYS)).map(|meant| format!(": did you mean `{meant}`?"));
        let list = || {
            format!(
                ". Give one of {}, a field such as spec.paused, or a key of the scenario such as image.web:2.ready_in",
                SHORT.join(", ")
            )
        };
        Err(format!("unknown setting `{path}`{}", hint.unwrap_or_else(list)))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.path, self.value)
    }
}

fn short_name(word: &str) -> Option<&'static str> {
    SHORT.into_iter().find(|name| name.eq_ignore_ascii_case(&word.replace(['_', '-'], "")))
}

impl Setting {
    pub fn new(path: impl Into<String>, value: impl Into<String>) -> Self {
        let setting = Self { path: path.into(), value: value.into(), only_for: None };
        let only_for = setting.target().and_then(|(object, _)| Some(object?.split_once('/')?.1.into()));
        Self { only_for, ..setting }
    }

    /// Whether it can be for an object of this name. This is quick, since a fix can have hundreds of settings.
    pub(super) fn may_be_for(&self, name: &str) -> bool {
        self.only_for.as_ref().is_none_or(|own| own == name)
    }

    /// Those under a file's key `set`.
    pub(super) fn in_file(file: &File, source: Option<&Source>) -> Result<Vec<Self>, Error> {
        let read = |text: &String| {
            let problem = match text.parse::<Self>() {
                Ok(setting) if setting.is_for_objects() => return Ok(setting),
                Ok(_) => format!("`set` is for workloads: write {text:?} as a key of the scenario"),
                Err(problem) => problem,
            };
            let place = source.and_then(|source| Some((source, source.text.find(text.as_str())?)));
            Err(place.map_or(Error::new(&problem), |(source, at)| source.error_at(at..at + text.len(), &problem)))
        };
        file.set.iter().map(read).collect()
    }

    /// For a setting of objects: the object meant, if only one is, and the short name or the path of the field.
    fn target(&self) -> Option<(Option<&str>, &str)> {
        let is_field =
            |field: &str| short_name(field).is_some() || field.starts_with("spec.") || field.starts_with("metadata.");
        let splits = self.path.match_indices('.').map(|(at, _)| (&self.path[..at], &self.path[at + 1..]));
        let mut of_one = splits
            .filter(|(object, _)| object.split_once('/').is_some_and(|(kind, _)| catalog::by_spelling(kind).is_some()));
        if is_field(&self.path) {
            Some((None, &self.path))
        } else {
            of_one.find(|(_, field)| is_field(field)).map(|(it, field)| (Some(it), field))
        }
    }

    /// Settings of one object, each a short name or a path with its value.
    pub fn all(object: &Object, changes: &[(&str, &str)]) -> Vec<Self> {
        changes.iter().map(|(field, value)| Self::new(format!("{}.{field}", object.short_path()), *value)).collect()
    }

    /// The merge patch that makes these settings in a live object.
    pub fn as_patch(settings: &[Self], object: &Object) -> Value {
        let (live, mut patch) = (object.encode(), Value::Null);
        let fields =
            settings.iter().filter_map(|it| it.patch_for(object.built_in_kind(), it.target()?.1, &live)).flatten();
        for (path, value) in
            fields.filter(|(path, value)| live.pointer(&format!("/{}", path.replace('.', "/"))) != Some(value))
        {
            path.split('.').try_fold(&mut patch, descend).into_iter().for_each(|field| *field = value.clone());
        }
        patch
    }

    /// Whether one of these later settings has the same path.
    pub(crate) fn is_overridden_by(&self, later: &[Self]) -> bool {
        later.iter().any(|it| it.path == self.path)
    }

    pub fn is_for_objects(&self) -> bool {
        self.target().is_some()
    }

    /// The value as YAML reads it, so that `2` is a number and `[a]` a list.
    fn json(&self) -> Value {
        yaml::documents(&self.value)
            .map_or_else(|_| self.value.as_str().into(), |mut all| all.pop().unwrap_or_default())
    }

    /// Changes a manifest if the setting is for it, and says whether it was.
    pub fn apply_to(&self, manifest: &mut Manifest) -> Result<bool, Error> {
        let (Some((object, field)), kind) = (self.target(), manifest.built_in_kind()) else { return Ok(false) };
        let is_its_kind = match object.and_then(|object| object.split_once('/')) {
            Some((spelling, _)) => catalog::by_spelling(spelling).is_some_and(|it| it.name == manifest.kind()),
            None => kind.is_workload(),
        };
        if !is_its_kind || !self.may_be_for(manifest.name()) {
            return Ok(false);
        }
        let Some(patch) = self.patch_for(kind, field, &manifest.json) else { return Ok(false) };
        let unknown_before = fields::unknown(&manifest.json);
        for (path, value) in patch {
            // An explicit null is not the same as no field: each apply would clear it again.
            if let Some((parent, key)) = path.rsplit_once('.').filter(|_| self.value == "null") {
                let parent =
                    manifest.json.pointer_mut(&format!("/{}", parent.replace(['.', '['], "/").replace(']', "")));
                parent.and_then(Value::as_object_mut).into_iter().for_each(|fields| _ = fields.remove(key));
                continue;
            }
            let steps = path.split(['.', '[']).map(|step| step.trim_end_matches(']'));
            *steps
                .into_iter()
                .try_fold(&mut *manifest.json, descend)
                .ok_or_else(|| self.error(format!("{path} leads nowhere")))? = value;
        }
        match fields::unknown(&manifest.json).into_iter().find(|field| !unknown_before.contains(field)) {
            Some(field) => Err(self.error(no_such_field(manifest, &field))),
            None => Ok(true),
        }
    }

    /// The fields to write, since each kind keeps its strategy in another place.
    fn patch_for(&self, kind: Kind, field: &str, manifest: &Value) -> Option<Vec<(String, Value)>> {
        let (value, one) = (self.json(), |path: String| Some(vec![(path, self.json())]));
        let Some(name) = short_name(field) else { return one(field.into()) };
        let fields = strategy_fields(kind);
        match (name, kind) {
            ("strategy", _) if self.value.starts_with("Rolling") => {
                Some(vec![(fields?.type_field(), fields?.rolling_type.into())])
            }
            ("strategy", _) => {
                let fields = fields.filter(|it| it.can_recreate || self.value != "Recreate")?;
                let params = format!("{}.{}", fields.strategy, fields.rolling_params);
                Some(vec![(fields.type_field(), value), (params, Value::Null)])
            }
            ("maxSurge" | "maxUnavailable", _) => {
                let fields = fields.filter(|it| it.has_limits)?;
                Some(vec![(fields.type_field(), fields.rolling_type.into()), (fields.limit_field(name), value)])
            }
            ("progressDeadlineSeconds", Kind::DeploymentConfig) => {
                let recreate = manifest["spec"]["strategy"]["type"] == "Recreate";
                one(format!(
                    "spec.strategy.{}.timeoutSeconds",
                    if recreate { "recreateParams" } else { "rollingParams" }
                ))
            }
            ("terminationGracePeriodSeconds", _) => one(format!("spec.template.spec.{name}")),
            ("replicas", Kind::DaemonSet) | (_, Kind::Job) => None,
            ("replicas" | "minReadySeconds", _) | ("progressDeadlineSeconds", Kind::Deployment) => {
                one(format!("spec.{name}"))
            }
            ("revisionHistoryLimit", _) if fields.is_some() => one(format!("spec.{name}")),
            _ => None,
        }
    }

    pub fn error(&self, problem: impl fmt::Display) -> Error {
        Error::new(format!("cannot set {self}: {problem}"))
    }

    /// Changes a key of the file. An entry of a list is named by its `name` or its number, or left out to mean all.
    pub fn apply_to_file(&self, file: &File) -> Result<File, Error> {
        let attempt = |value: Value| {
            let mut json = json!(file);
            let (top, rest) = self.path.split_once(['.', '[']).unwrap_or((&self.path, ""));
            let (entry, key) =
                rest.rsplit_once('.').map_or(("", rest), |(entry, key)| (entry.trim_end_matches(']'), key));
            match top {
                "name" | "until" | "seed" => json[top] = value,
                _ if rest.is_empty() => {
                    let example = if top == "image" { ", as in `image.web:2.ready_in=5s`" } else { "" };
                    return Err(format!("`{top}` is a table, so name one of its keys{example}"));
                }
                "cluster" | "start" | "latency" => json[top][rest] = value,
                _ => {
                    let mut entries = json[top].as_array().cloned().unwrap_or_default();
                    let is_meant = |(place, it): &(usize, &mut Value)| {
                        entry.is_empty()
                            || it["name"] == entry
                            || it["service"] == entry
                            || entry.parse() == Ok(place + 1)
                    };
                    let changed =
                        entries.iter_mut().enumerate().filter(is_meant).map(|(_, it)| it[key] = value.clone()).count();
                    match changed {
                        0 if top == "image" => {
                            entries.push(json!({"name": if entry.is_empty() { "*" } else { entry }, key: value}))
                        }
                        0 if top == "traffic" && !entry.is_empty() => {
                            entries.push(json!({"service": entry, key: value}))
                        }
                        0 => return Err(format!("the scenario has no such [[{top}]]")),
                        _ => {}
                    }
                    json[top] = entries.into();
                }
            }
            serde_json::from_value(json).map_err(|error| with_suggestion(&error.to_string()))
        };
        let typed = Some(self.json()).filter(|value| !value.is_f64()).and_then(|value| attempt(value).ok());
        typed.map_or_else(|| attempt(self.value.as_str().into()).map_err(|problem| self.error(problem)), Ok)
    }
}

/// One step into a JSON value, making the field if need be.
fn descend<'a>(json: &'a mut Value, step: &str) -> Option<&'a mut Value> {
    match json {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        Value::Object(_) | Value::Null => Some(&mut json[step]),
        _ => None,
    }
}

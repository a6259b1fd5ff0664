//! `get`: tables, names, YAML, JSON and JSONPath.

use std::{str::FromStr, sync::Arc};

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json, ser::PrettyFormatter};

use super::{
    columns::{self, Row, or_none},
    targets::Targets,
    watch,
};
use crate::{
    api::{Object, hide_secret},
    apiserver::decode,
    clients::{
        action::Action,
        call::{Call, Outcome, reference},
        jsonpath::{Path, Template, plain},
    },
    manifest::{Error, Files, yaml},
};

#[derive(Clone)]
enum Format {
    Wide,
    Name,
    Yaml,
    Json,
    JsonPath(Template),
    Columns(Vec<(String, Path)>),
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let column = |column: &str| {
            let (title, path) = column.split_once(':').ok_or("expected <header>:<json-path-expr>")?;
            Ok::<_, String>((title.into(), path.parse()?))
        };
        Ok(match text.split_once('=').unwrap_or((text, "")) {
            ("wide", "") => Self::Wide,
            ("name", "") => Self::Name,
            ("yaml", "") => Self::Yaml,
            ("json", "") => Self::Json,
            ("jsonpath", template) if !template.is_empty() => Self::JsonPath(template.parse()?),
            ("custom-columns", list) => Self::Columns(list.split(',').map(column).collect::<Result<_, _>>()?),
            _ => return Err("the formats are wide, name, yaml, json, jsonpath=… and custom-columns=…".into()),
        })
    }
}

#[derive(Args, Clone)]
pub struct Get {
    #[command(flatten)]
    pub(super) targets: Targets,
    #[arg(short, long)]
    output: Option<Format>,
    #[arg(long)]
    show_labels: bool,
    #[arg(short = 'L', long, value_delimiter = ',')]
    label_columns: Vec<String>,
    #[arg(long)]
    show_managed_fields: bool,
    #[arg(long)]
    pub(super) no_headers: bool,
    #[arg(long)]
    ignore_not_found: bool,
    #[arg(long)]
    sort_by: Option<Path>,
    #[arg(short, long, conflicts_with = "sort_by")]
    watch: bool,
    #[arg(long, conflicts_with = "sort_by")]
    pub(super) watch_only: bool,
}

impl Action for Get {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn is_watch(&self) -> bool {
        self.watch || self.watch_only
    }

    fn reads_history(&self) -> bool {
        self.targets.has_type("Event") || !matches!(self.output, None | Some(Format::Wide | Format::Name))
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let mut found = self.targets.look_up(call)?;
        if self.targets.named() == 0 && found.types.iter().any(|it| it.kind == "Event") {
            found.objects.retain(|object| object.kind() != "Event");
            found.objects.extend(self.events(call));
        }
        if self.is_watch() {
            return watch::start(self, found, call);
        }
        if let Some(path) = &self.sort_by {
            found.objects.sort_by_cached_key(|object| {
                let json = object.to_json();
                path.select(&json).first().map(|value| (value.as_i64(), plain(value)))
            });
        }
        let objects = &found.objects;
        let text = match &self.output {
            _ if objects.is_empty() && (self.targets.named() == 1 || self.ignore_not_found) => String::new(),
            Some(Format::Yaml) => yaml::write(&self.document(objects, call)),
            Some(Format::Json) => indented(&self.document(objects, call)),
            Some(Format::JsonPath(template)) => template.fill(&self.document(objects, call)),
            Some(Format::Name) => objects.iter().map(|object| reference(object) + "\n").collect(),
            Some(Format::Columns(_)) => self.table(objects, false, call),
            None | Some(Format::Wide) => {
                if objects.is_empty() && found.missing.is_empty() {
                    found.report_emptiness(&self.targets, call);
                }
                let kinds = || found.types.iter().map(|it| it.kind.as_str()).chain(objects.iter().map(|it| it.kind()));
                let mixed = kinds().min() != kinds().max();
                let groups = objects.chunk_by(|a, b| a.kind() == b.kind());
                let tables: Vec<_> = groups.map(|group| self.table(group, mixed, call)).collect();
                tables.join(if self.no_headers { "" } else { "\n" })
            }
        };
        call.task.stdout += &text;
        if !self.ignore_not_found {
            found.report_missing(call);
        }
        Ok(())
    }
}

impl Get {
    /// Events are made into objects only here. The server lists them by name, which is by object and then by age.
    fn events(&self, call: &Call) -> Vec<Arc<Object>> {
        let server = call.client.server();
        let events = server.events(|_| true).into_iter();
        let all = events.filter_map(|event| Some(event.to_json(server.known(event.object)?)));
        let wanted = all.filter(|json| self.targets.field_selector.as_ref().is_none_or(|fields| fields.matches(json)));
        let mut objects: Vec<_> = wanted.filter_map(|json| decode(json).ok()).map(Arc::new).collect();
        objects.retain(|event| self.targets.covers(&event.meta.namespace, call));
        objects.sort_by(|a, b| (&a.meta.namespace, a.name()).cmp(&(&b.meta.namespace, b.name())));
        objects
    }

    /// An object in its preferred API version. YAML and JSON leave out `managedFields` unless they are asked for.
    fn json(&self, object: &Object, call: &Call) -> Value {
        let server = call.client.server();
        let api_version = server.registry().get(object.group_kind()).map_or("", |it| &it.api_version);
        let mut json = match self.output {
            Some(Format::Yaml | Format::Json) if !self.show_managed_fields => {
                server.render_without_owners(object, api_version)
            }
            _ => server.render(object, api_version),
        };
        hide_secret(&mut json);
        json
    }

    /// One object that was asked for by name stands alone. Anything else is a list.
    fn document(&self, objects: &[Arc<Object>], call: &Call) -> Value {
        match objects {
            [only] if self.targets.named() == 1 => self.json(only, call),
            _ => {
                let items: Value = objects.iter().map(|object| self.json(object, call)).collect();
                json!({"apiVersion": "v1", "kind": "List", "items": items, "metadata": {"resourceVersion": ""}})
            }
        }
    }

    /// What a watch prints of one object, unless that is a row of a table.
    pub(super) fn in_full(&self, object: &Object, call: &Call) -> Option<String> {
        Some(match self.output.as_ref()? {
            Format::Yaml => format!("---\n{}", yaml::write(&self.json(object, call))),
            Format::Json => indented(&self.json(object, call)),
            Format::JsonPath(template) => template.fill(&self.json(object, call)),
            Format::Name => reference(object) + "\n",
            Format::Wide | Format::Columns(_) => return None,
        })
    }

    pub(super) fn row(&self, object: &Object, with_kind: bool, call: &Call) -> Row {
        if let Some(Format::Columns(wanted)) = &self.output {
            let json = self.json(object, call);
            let cell = |path: &Path| or_none(path.select(&json).into_iter().map(plain).collect::<Vec<_>>().join(","));
            return wanted.iter().map(|(title, path)| (title.clone(), cell(path))).collect();
        }
        let mut row = Row::new();
        if self.targets.all_namespaces && !object.meta.namespace.is_empty() {
            row.push(("NAMESPACE".into(), object.meta.namespace.to_string()));
        }
        if object.kind() != "Event" {
            row.push(("NAME".into(), if with_kind { reference(object) } else { object.name().into() }));
        }
        row.extend(columns::of(object, matches!(self.output, Some(Format::Wide)), call.client.server()));
        for key in &self.label_columns {
            let title = key.rsplit('/').next().unwrap_or_default().to_uppercase();
            row.push((title, object.meta.labels.get(key).unwrap_or_default().into()));
        }
        if self.show_labels {
            row.push(("LABELS".into(), or_none(&object.meta.labels)));
        }
        row
    }

    fn table(&self, objects: &[Arc<Object>], with_kind: bool, call: &Call) -> String {
        let rows: Vec<Row> = objects.iter().map(|object| self.row(object, with_kind, call)).collect();
        let titles = match &self.output {
            Some(Format::Columns(wanted)) => wanted.iter().map(|(title, _)| title.clone()).collect(),
            _ => rows.first().into_iter().flatten().map(|(title, _)| title.clone()).collect(),
        };
        self.aligned(titles, rows.into_iter().map(|row| row.into_iter().map(|(_, cell)| cell).collect()))
    }

    fn aligned(&self, titles: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
        let lines = (!self.no_headers).then_some(titles).into_iter().chain(rows);
        let text: String =
            lines.map(|cells| cells.iter().map(|it| cut(it)).collect::<Vec<_>>().join("\t") + "\n").collect();
        columns::align(&text, 6, 3)
    }
}

/// As in kubectl, a cell ends at its first line break.
pub(super) fn cut(cell: &str) -> String {
    cell.split_once(['\n', '\r']).map_or(cell.into(), |(first, _)| format!("{first}..."))
}

/// JSON as kubectl indents it.
pub(super) fn indented(json: &Value) -> String {
    let mut writer = serde_json::Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(b"    "));
    let _ = json.serialize(&mut writer);
    String::from_utf8(writer.into_inner()).unwrap_or_default() + "\n"
}

//! `set image`, `set env` and `set resources`. Each says nothing when it changes nothing.

use std::sync::Arc;

use clap::Args;
use serde_json::{Value, json};

use super::targets::Targets;
use crate::{
    api::{Object, PodSpec, Quantity},
    apiserver::edit_pod_spec,
    clients::{
        action::Action,
        call::{Call, Failure, Outcome, failure, group_kind, verbatim},
        line::pair,
    },
    manifest::{Error, Files},
};

#[derive(Args)]
pub struct Image {
    #[command(flatten)]
    targets: Targets,
    /// Container and image. The container `*` is every one.
    #[arg(skip)]
    images: Vec<(String, String)>,
}

impl Action for Image {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        let pairs = self.targets.take_changes().into_iter().map(|change| pair(&change).ok());
        let images = pairs.collect::<Option<Vec<_>>>().filter(|images| !images.is_empty());
        self.images = images.ok_or_else(|| Error::new("`set image` needs CONTAINER=IMAGE, as in web=web:2"))?;
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            let spec = spec_of(object)?;
            for (name, _) in self.images.iter().filter(|(name, _)| name != "*") {
                if !spec.all_containers().any(|container| container.name == name) {
                    call.report(Err(failure!("unable to find container named {name:?}")));
                }
            }
            let changed = spec.with_images(|container| {
                let given = self.images.iter().rfind(|(name, _)| name == "*" || container.name == name);
                given.map(|(_, image)| image.as_str())
            });
            write(call, object, changed, "image updated", "image update to pod template:")
        })
    }
}

#[derive(Args)]
pub struct Env {
    #[command(flatten)]
    targets: Targets,
    #[arg(short, long, default_value = "*")]
    containers: glob::Pattern,
    /// `NAME=VALUE` sets and `NAME-` removes.
    #[arg(short, long)]
    env: Vec<String>,
    #[arg(long)]
    list: bool,
}

impl Action for Env {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.env.extend(self.targets.take_changes());
        if self.env.is_empty() && !self.list || self.env.iter().any(|it| pair(it).is_err() && !it.ends_with('-')) {
            return Err(Error::new("`set env` needs NAME=VALUE, NAME- or --list"));
        }
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            let changed = edit_containers(object, &self.containers, |container| self.change(container))?;
            if !self.list {
                return write(call, object, changed, "env updated", "env update to pod template:");
            }
            for container in changed.all_containers().filter(|it| self.containers.matches(&it.name)) {
                call.say(format_args!("# {} {}, container {}", object.kind(), object.name(), container.name));
                container.env.iter().for_each(|it| call.say(format_args!("{}={}", it.name, it.value)));
            }
            Ok(())
        })
    }
}

impl Env {
    fn change(&self, container: &mut Value) {
        let mut variables = container["env"].as_array().cloned().unwrap_or_default();
        for change in &self.env {
            let Some((name, value)) = change.split_once('=') else {
                variables.retain(|it| it["name"].as_str() != change.strip_suffix('-'));
                continue;
            };
            let variable = json!({"name": name, "value": Some(value).filter(|value| !value.is_empty())});
            match variables.iter_mut().find(|it| it["name"] == name) {
                Some(old) => *old = variable,
                None => variables.push(variable),
            }
        }
        container["env"] = if variables.is_empty() { Value::Null } else { variables.into() };
    }
}

#[derive(Args)]
pub struct Needs {
    #[command(flatten)]
    targets: Targets,
    #[arg(short, long, default_value = "*")]
    containers: glob::Pattern,
    #[arg(long, value_delimiter = ',', value_parser = amount, required_unless_present = "limits")]
    requests: Vec<(String, Quantity)>,
    #[arg(long, value_delimiter = ',', value_parser = amount)]
    limits: Vec<(String, Quantity)>,
}

/// Reads `cpu=100m`.
pub fn amount(text: &str) -> Result<(String, Quantity), String> {
    let (name, quantity) = pair(text)?;
    Ok((name, quantity.parse()?))
}

impl Action for Needs {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            let changed = edit_containers(object, &self.containers, |container| {
                for (section, amounts) in [("requests", &self.requests), ("limits", &self.limits)] {
                    for (name, amount) in amounts {
                        json_patch::merge(container, &json!({"resources": {section: {name: amount}}}));
                    }
                }
            })?;
            write(call, object, changed, "resource requirements updated", "resources update to pod template")
        })
    }
}

fn spec_of(object: &Object) -> Result<&Arc<PodSpec>, Failure> {
    object
        .pod_spec()
        .ok_or_else(|| failure!("the object is not a pod or does not have a pod template: {}", object.path()))
}

fn edit_containers(
    object: &Object,
    wanted: &glob::Pattern,
    edit: impl Fn(&mut Value),
) -> Result<Arc<PodSpec>, Failure> {
    let spec = spec_of(object)?;
    if !spec.all_containers().any(|container| wanted.matches(&container.name)) {
        return Err(failure!("unable to find container named {wanted}"));
    }
    let edited = edit_pod_spec(spec, |json| {
        for list in ["initContainers", "containers"] {
            let containers = json.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            containers.filter(|it| it["name"].as_str().is_some_and(|name| wanted.matches(name))).for_each(&edit);
        }
    });
    edited.map_err(|problem| failure!("spec{problem}"))
}

fn write(call: &mut Call, object: &Object, spec: Arc<PodSpec>, result: &str, attempt: &str) -> Outcome {
    if object.pod_spec() != Some(&spec) {
        call.client.edit(object.id, |object| object.set_pod_spec(spec)).map_err(|error| {
            failure!("failed to patch {attempt} {}", verbatim(&error, &group_kind(object), object.name()))
        })?;
        call.announce(object, result);
    }
    Ok(())
}

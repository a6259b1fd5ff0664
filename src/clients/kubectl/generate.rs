//! The verbs that make an object out of flags: `create KIND`, `run`, `expose` and `autoscale`.

use clap::{ArgAction, Args};
use serde_json::{Map, Value, json};

use super::{created, set::amount, targets::Targets};
use crate::{
    api::{ApiError, Kind, Labels, Quantity, ReferenceKind, Selector, catalog},
    clients::{
        action::Action,
        call::{Call, Failure, Outcome, failure, group_kind, verbatim},
        line::pair,
    },
    manifest::{Error, Files, Pick},
    math::Amount,
};

/// Creates an object from the fields that follow its name, and prints `result`.
fn submit(call: &mut Call, kind: &str, name: &str, mut json: Value, result: &str) -> Result<(), ApiError> {
    let api_version = catalog::by_kind(kind).map(|entry| entry.api_version);
    let head =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": call.namespace()}});
    json_patch::merge(&mut json, &head);
    if call.task.writing.client_dry_run {
        created::print_unsent(call, json, result);
    } else {
        let object = call.create(json)?;
        created::print(call, &object, result);
    }
    Ok(())
}

/// `create KIND`, which wraps a refusal in words of its own.
fn create(call: &mut Call, kind: &str, name: &str, json: Value) -> Outcome {
    submit(call, kind, name, json, "created").map_err(|error| {
        let group_kind = catalog::with_group(kind, catalog::by_kind(kind).map_or("", |entry| entry.api_version));
        failure!("failed to create {}: {}", kind.to_lowercase(), verbatim(&error, &group_kind, name))
    })
}

/// An empty list is left out.
fn listed<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

fn ports(port: Option<u16>) -> Option<Value> {
    port.map(|port| json!([{"containerPort": port}]))
}

#[derive(Args)]
pub struct Deployment {
    name: String,
    #[arg(long, required = true, value_delimiter = ',')]
    image: Vec<String>,
    #[arg(short, long, default_value_t = 1)]
    replicas: i32,
    #[arg(long)]
    port: Option<u16>,
    #[arg(last = true)]
    command: Vec<String>,
}

impl Action for Deployment {
    fn run(&self, call: &mut Call) -> Outcome {
        let containers = self.image.iter().enumerate().map(|(index, image)| {
            let name = image.rsplit('/').next().and_then(|last| last.split([':', '@']).next()).unwrap_or_default();
            let (name, ports) = (name.to_lowercase().replace(['_', '.'], "-"), ports(self.port.filter(|_| index == 0)));
            json!({"name": name, "image": image, "command": listed(&self.command), "ports": ports})
        });
        let labels = json!({"app": self.name});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers.collect::<Value>()}});
        let spec = json!({"replicas": self.replicas, "selector": {"matchLabels": labels}, "template": template});
        create(call, "Deployment", &self.name, json!({"metadata": {"labels": labels}, "spec": spec}))
    }
}

#[derive(Args)]
pub struct Job {
    name: String,
    #[arg(long, required_unless_present = "from")]
    image: Option<String>,
    /// A CronJob whose template it takes, as in `cronjob/report`.
    #[arg(long, conflicts_with_all = ["image", "command"])]
    from: Option<String>,
    #[arg(last = true)]
    command: Vec<String>,
}

impl Action for Job {
    fn run(&self, call: &mut Call) -> Outcome {
        let Some(from) = &self.from else {
            let container = json!({"name": self.name, "image": self.image, "command": listed(&self.command)});
            let pod = json!({"containers": [container], "restartPolicy": "Never"});
            return create(call, "Job", &self.name, json!({"spec": {"template": {"spec": pod}}}));
        };
        Targets::of_word(from).each(call, |call, owner| {
            let cron_job = owner.cron_job().ok_or_else(|| failure!("unknown object type *v1.{}", owner.kind()))?;
            let by_hand = ("cronjob.kubernetes.io/instantiate", "manual");
            create(call, "Job", &self.name, cron_job.spec.job_template.manifest(owner, &self.name, by_hand))
        })
    }
}

#[derive(Args)]
pub struct CronJob {
    name: String,
    #[arg(long)]
    image: String,
    #[arg(long)]
    schedule: String,
    #[arg(long, default_value = "OnFailure", value_parser = ["OnFailure", "Never"])]
    restart: String,
    #[arg(last = true)]
    command: Vec<String>,
}

impl Action for CronJob {
    fn run(&self, call: &mut Call) -> Outcome {
        let container = json!({"name": self.name, "image": self.image, "command": listed(&self.command)});
        let pod = json!({"containers": [container], "restartPolicy": self.restart});
        let job = json!({"metadata": {"name": self.name}, "spec": {"template": {"spec": pod}}});
        create(call, "CronJob", &self.name, json!({"spec": {"schedule": self.schedule, "jobTemplate": job}}))
    }
}

#[derive(Args)]
pub struct PriorityClass {
    name: String,
    #[arg(long, default_value_t = 0, allow_hyphen_values = true)]
    value: i32,
    #[arg(long, default_value_t = false, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    global_default: bool,
    #[arg(long)]
    description: Option<String>,
    #[arg(long)]
    preemption_policy: Option<String>,
}

impl Action for PriorityClass {
    fn creates(&self) -> Option<(ReferenceKind, &str)> {
        Some((ReferenceKind::PriorityClass, &self.name))
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let class = json!({
            "value": self.value, "globalDefault": self.global_default, "description": self.description,
            "preemptionPolicy": self.preemption_policy,
        });
        create(call, "PriorityClass", &self.name, class)
    }
}

#[derive(Args)]
pub struct Namespace {
    name: String,
}

impl Action for Namespace {
    fn run(&self, call: &mut Call) -> Outcome {
        Ok(submit(call, "Namespace", &self.name, json!({}), "created")?)
    }
}

/// A ConfigMap or a Secret.
#[derive(Args)]
pub struct Data<const SECRET: bool> {
    name: String,
    #[arg(long)]
    from_literal: Vec<String>,
    #[arg(long)]
    from_file: Vec<String>,
    #[arg(skip)]
    data: Map<String, Value>,
}

impl<const SECRET: bool> Action for Data<SECRET> {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        for literal in &self.from_literal {
            let (key, value) = pair(literal).map_err(|problem| Error::new(format!("--from-literal: {problem}")))?;
            self.data.insert(key, value.into());
        }
        for given in &self.from_file {
            let (key, path) = given.split_once('=').unwrap_or((given.rsplit('/').next().unwrap_or_default(), given));
            for (within, source) in files.read(path, if SECRET { Pick::Secrets } else { Pick::Data })? {
                self.data.insert(if within.is_empty() { key.into() } else { within }, source.text.as_str().into());
            }
        }
        Ok(())
    }

    fn writes_secret(&self) -> bool {
        SECRET
    }

    fn creates(&self) -> Option<(ReferenceKind, &str)> {
        Some((if SECRET { ReferenceKind::Secret } else { ReferenceKind::ConfigMap }, &self.name))
    }

    fn run(&self, call: &mut Call) -> Outcome {
        if SECRET {
            create(call, "Secret", &self.name, json!({"type": "Opaque", "stringData": self.data}))
        } else {
            create(call, "ConfigMap", &self.name, json!({"data": self.data}))
        }
    }
}

#[derive(Args)]
pub struct Quota {
    name: String,
    #[arg(long, value_delimiter = ',', value_parser = amount)]
    hard: Vec<(String, Quantity)>,
    #[arg(long, value_delimiter = ',')]
    scopes: Vec<String>,
}

impl Action for Quota {
    fn run(&self, call: &mut Call) -> Outcome {
        let hard: Value = self.hard.iter().map(|(name, amount)| (name, amount.to_string())).collect();
        create(call, "ResourceQuota", &self.name, json!({"spec": {"hard": hard, "scopes": self.scopes}}))
    }
}

#[derive(Args)]
pub struct Budget {
    name: String,
    #[arg(long, value_parser = label_selector)]
    selector: Selector,
    #[arg(long, required_unless_present = "max_unavailable", conflicts_with = "max_unavailable")]
    min_available: Option<Amount>,
    #[arg(long)]
    max_unavailable: Option<Amount>,
}

/// Plain pairs become `matchLabels`.
fn label_selector(text: &str) -> Result<Selector, String> {
    let general: Selector = text.parse()?;
    let pairs =
        text.split(',').map(|term| pair(term).ok().filter(|_| !term.contains(['!', ' ']) && !term.contains("==")));
    Ok(pairs.collect::<Option<Labels>>().map_or(general, Selector::from))
}

impl Action for Budget {
    fn run(&self, call: &mut Call) -> Outcome {
        let spec = json!({"selector": self.selector, "minAvailable": self.min_available, "maxUnavailable": self.max_unavailable});
        create(call, "PodDisruptionBudget", &self.name, json!({"spec": spec}))
    }
}

#[derive(Args)]
pub struct Run {
    name: String,
    #[arg(long)]
    image: String,
    #[arg(long, default_value = "Always", value_parser = ["Always", "OnFailure", "Never"])]
    restart: String,
    #[arg(short, long, value_delimiter = ',', value_parser = pair)]
    labels: Vec<(String, String)>,
    #[arg(long, value_parser = pair)]
    annotations: Vec<(String, String)>,
    #[arg(long, value_parser = pair)]
    env: Vec<(String, String)>,
    #[arg(long)]
    port: Option<u16>,
    /// The words after `--` are the command, and not its arguments.
    #[arg(long)]
    command: bool,
    #[arg(last = true)]
    words: Vec<String>,
}

impl Action for Run {
    fn run(&self, call: &mut Call) -> Outcome {
        let own = [("run".to_string(), self.name.clone())];
        let labels: Labels = listed(&self.labels).unwrap_or(&own).iter().cloned().collect();
        let annotations: Labels = self.annotations.iter().cloned().collect();
        let env: Vec<_> = self.env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let words = if self.command { "command" } else { "args" };
        let container = json!({
            "name": self.name, "image": self.image, "env": listed(&env), "ports": ports(self.port), words: listed(&self.words),
        });
        let spec = json!({"containers": [container], "restartPolicy": self.restart});
        let pod = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec});
        Ok(submit(call, "Pod", &self.name, pod, "created")?)
    }
}

#[derive(Args)]
pub struct Expose {
    #[command(flatten)]
    targets: Targets,
    #[arg(long)]
    name: Option<String>,
    #[arg(long)]
    port: Option<u16>,
    #[arg(long)]
    target_port: Option<u16>,
    #[arg(long = "type", default_value = "ClusterIP", value_parser = ["ClusterIP", "NodePort", "LoadBalancer"])]
    kind: String,
}

impl Action for Expose {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        use Kind::*;
        self.targets.each(call, |call, object| {
            let exposable = matches!(
                object.built_in_kind(),
                Pod | Deployment | DeploymentConfig | ReplicaSet | ReplicationController
            );
            let pod = object
                .pod_spec()
                .filter(|_| exposable)
                .ok_or_else(|| failure!("cannot expose a {}", group_kind(object)))?;
            let declared = pod.containers.iter().flat_map(|it| &it.ports).map(|port| port.container_port).next();
            let port = self.port.map(i64::from).or(declared);
            let port = port.ok_or_else(|| failure!("couldn't find port via --port flag or introspection"))?;
            let ports =
                json!([{"port": port, "protocol": "TCP", "targetPort": self.target_port.map_or(port, i64::from)}]);
            let selector = object.selector().map_or(&object.meta.labels, |selector| &selector.match_labels);
            let spec = json!({"type": self.kind, "selector": selector, "ports": ports});
            let service = json!({"metadata": {"labels": object.meta.labels}, "spec": spec});
            Ok(submit(call, "Service", self.name.as_deref().unwrap_or(object.name()), service, "exposed")?)
        })
    }
}

#[derive(Args)]
pub struct Autoscale {
    #[command(flatten)]
    targets: Targets,
    #[arg(long)]
    name: Option<String>,
    #[arg(long)]
    min: Option<i32>,
    #[arg(long)]
    max: i32,
    /// `80%` of the pods' requests, or an amount such as `500m`.
    #[arg(long, value_parser = cpu_target)]
    cpu: Option<Value>,
    #[arg(long, conflicts_with = "cpu")]
    cpu_percent: Option<u32>,
}

fn cpu_target(text: &str) -> Result<Value, String> {
    match text.strip_suffix('%').and_then(|percent| percent.parse().ok()) {
        Some(percent) => Ok(utilization(percent)),
        // A bare number counts thousandths of a core.
        None if text.parse::<u32>().is_ok() => Ok(json!({"type": "AverageValue", "averageValue": format!("{text}m")})),
        None => Ok(json!({"type": "AverageValue", "averageValue": text.parse::<Quantity>()?})),
    }
}

fn utilization(percent: u32) -> Value {
    json!({"type": "Utilization", "averageUtilization": percent})
}

impl Action for Autoscale {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            if object.replicas().is_none() {
                return Err(failure!(
                    "cannot autoscale a {}: the server could not find the requested resource",
                    group_kind(object)
                ));
            }
            let target = self.cpu.clone().or(self.cpu_percent.map(utilization));
            let spec = json!({
                "scaleTargetRef": {"apiVersion": object.api_version(), "kind": object.kind(), "name": object.name()},
                "minReplicas": self.min, "maxReplicas": self.max,
                "metrics": target.map(|it| json!([{"type": "Resource", "resource": {"name": "cpu", "target": it}}])),
            });
            let name = self.name.as_deref().unwrap_or(object.name());
            submit(call, "HorizontalPodAutoscaler", name, json!({"spec": spec}), "autoscaled").map_err(Failure::from)
        })
    }
}

#[derive(Args)]
pub struct ServiceAccount {
    name: String,
}

impl Action for ServiceAccount {
    fn creates(&self) -> Option<(ReferenceKind, &str)> {
        Some((ReferenceKind::ServiceAccount, &self.name))
    }

    fn run(&self, call: &mut Call) -> Outcome {
        create(call, "ServiceAccount", &self.name, json!({}))
    }
}

//! The starting state: nodes, workloads that are already running, and dumps.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    Plan,
    compile::{Compiler, Mistake, error_in, locate},
    dump::Dump,
    file::{self, Strategy},
};
use crate::{
    api::{
        annotation::{HOSTNAME, LAST_APPLIED},
        manifest::{self, Manifest},
        source::{Error, Origin, Source},
        *,
    },
    clients::{Files, Tools},
    controllers::environment::ImageRule,
    engine::{Actor, Cluster},
};

/// The most nodes that a scenario may have: ten times what Kubernetes supports.
const MAX_NODES: usize = 50_000;

/// How long before the start the running workloads were created.
pub const WARM_UP: Duration = Duration::from_secs(86_400);

#[derive(Clone, Default)]
pub struct Start {
    pub time: Time,
    nodes: Vec<Object>,
    /// Created a day early, so that they are running and available at the start.
    running: Vec<(Object, Manifest)>,
    pub dump: Dump,
    /// How the dumped pods show that their kind behaves.
    pub habits: Vec<ImageRule>,
    notes: Vec<String>,
}

impl Start {
    pub(super) fn compile(compiler: &Compiler) -> Result<Self, Error> {
        let file = compiler.file;
        let mut manifests = compiler.folder.manifests.clone();
        for path in &file.start.files {
            let sources = compiler
                .shelf
                .read(path, false)
                .map_err(|error| error_in(compiler.source, "start", 0, "files", error))?;
            for (_, source) in sources {
                manifests.extend(manifest::process_templates(manifest::parse(source)?, &[])?);
            }
        }
        // One file is one or the other, although some objects in a dump may have lost their uids.
        let dumps: Vec<Arc<Source>> = manifests.iter().filter(|it| it.is_dumped()).fold(Vec::new(), |mut dumps, it| {
            dumps.extend(
                dumps.last().is_none_or(|last| !Arc::ptr_eq(last, &it.origin.source)).then(|| it.origin.source.clone()),
            );
            dumps
        });
        let is_dumped =
            |it: &Manifest| compiler.folder.all_dumped || dumps.iter().any(|dump| Arc::ptr_eq(dump, &it.origin.source));
        let (mut dumped, mut written): (Vec<_>, Vec<_>) = manifests.into_iter().partition(is_dumped);
        for (table, workloads) in [("deployment", &file.deployment), ("deployment_config", &file.deployment_config)] {
            written
                .extend(workloads.iter().enumerate().map(|(index, it)| short_form(compiler.source, table, index, it)));
        }
        dumped.iter_mut().chain(&mut written).try_for_each(|manifest| compiler.adjust(manifest))?;
        let now = file
            .start
            .now
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|error| error_in(compiler.source, "start", 0, "now", error))?;
        let mut start = Self { dump: Dump::read(dumped, now)?, ..Self::default() };
        (start.time, start.habits) = (start.dump.now.unwrap_or(Time::START), start.dump.habits());
        compiler.each("node", &file.node, |node| start.add_nodes(node))?;
        written.into_iter().try_for_each(|manifest| start.add_running(manifest))?;
        start.add_assumed_nodes();
        // Nodes, claims and quotas must be there before the pods that need them.
        start.running.sort_by_key(|(object, _)| object.pod_spec().is_some());
        Ok(start)
    }

    fn objects(&self) -> impl Iterator<Item = &Object> {
        self.nodes
            .iter()
            .chain(self.running.iter().map(|(object, _)| object))
            .chain(self.dump.objects.iter().map(|(object, _)| object))
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.objects().any(|object| object.class() == Kind::Node && object.name() == name)
    }

    fn add_nodes(&mut self, node: &file::Node) -> Result<(), Mistake> {
        if self.nodes.len() + node.count.unwrap_or(1) as usize > MAX_NODES {
            return Err(("count", format!("a cluster may have {MAX_NODES} nodes at most")));
        }
        let room = [("cpu", node.cpu), ("memory", node.memory), ("pods", node.pods)];
        let room = Resources(room.into_iter().filter_map(|(name, amount)| Some((name.into(), amount?.0))).collect());
        let taints = node.taints.iter().map(|taint| {
            parse_taint(taint).ok_or(("taints", format!("{taint:?} is not a taint such as \"key=value:NoSchedule\"")))
        });
        let spec = NodeSpec { taints: taints.collect::<Result<_, _>>()?, ..NodeSpec::default() };
        let body = Node { spec: spec.into(), status: NodeStatus { allocatable: room.into(), ..NodeStatus::default() } };
        let names = node.count.map_or(vec![node.name.as_str().into()], |count| {
            (1..=count).map(|number| text!("{}-{number}", node.name)).collect()
        });
        for name in names {
            let object = new_node(name, body.clone(), node.labels.clone().into_iter().collect());
            validation::validate(&object, None).map_err(|error| ("name", error.to_string()))?;
            self.nodes.push(object);
        }
        Ok(())
    }

    /// One node with room for everything if there is none, and those that only the pods of a dump tell of.
    fn add_assumed_nodes(&mut self) {
        let known: std::collections::BTreeSet<&str> =
            self.objects().filter(|it| it.class() == Kind::Node).map(Object::name).collect();
        let mut assumed = self.dump.implied_nodes();
        assumed.retain(|name, _| !known.contains(name.as_str()));
        if known.is_empty() && assumed.is_empty() {
            assumed.insert("node-1".into(), Labels::default());
        }
        self.nodes.extend(assumed.into_iter().map(|(name, labels)| new_node(name, Node::default(), labels)));
    }

    fn add_running(&mut self, manifest: Manifest) -> Result<(), Error> {
        let refused =
            |error: ApiError| manifest.origin.error(error.fields().first().map_or("", |fault| &fault.field), &error);
        for unknown in fields::unknown(&manifest.json) {
            let hint = unknown.meant.map(|meant| format!(": did you mean `{meant}`?")).unwrap_or_default();
            let problem = format!("a {} has no field {}{hint}", manifest.kind(), unknown.path);
            match unknown.tolerated {
                true => self
                    .notes
                    .extend(unknown.meant.map(|_| format!("{}: {problem}", manifest.origin.place(&unknown.path)))),
                false => return Err(manifest.origin.error(&unknown.path, problem)),
            }
        }
        let mut object = Object::decode(manifest.json.clone()).map_err(refused)?;
        if object.meta.namespace.is_empty() && catalog::by_kind(object.kind()).is_none_or(|entry| entry.namespaced) {
            object.meta.namespace = "default".into();
        }
        if object.class() != Kind::Job {
            validation::validate(&object, None).map_err(refused)?;
        }
        if object.class() != Kind::Node {
            object.meta.annotations.set(LAST_APPLIED, manifest.json.to_string());
        }
        self.running.push((object, manifest));
        Ok(())
    }
}

fn new_node(name: Text, mut body: Node, labels: Labels) -> Object {
    body.status.conditions.set(Condition::new("Ready", true, "KubeletReady", Text::default(), Time::default()));
    let usual = [(HOSTNAME, name.as_str()), ("kubernetes.io/os", "linux")];
    let labels = usual.into_iter().chain(labels.iter()).collect();
    Object::new(Meta { labels, ..Meta::named(&Text::default(), name) }, Body::Node(body))
}

fn parse_taint(text: &str) -> Option<Taint> {
    let (pair, effect) = text.rsplit_once(':').filter(|(_, effect)| !effect.is_empty())?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    serde_json::from_value(json!({"key": key, "value": value, "effect": effect})).ok()
}

/// The manifest that a `[[deployment]]` or `[[deployment_config]]` stands for.
fn short_form(source: Option<&Arc<Source>>, table: &'static str, index: usize, it: &file::Workload) -> Manifest {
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
    Manifest {
        json,
        origin: Origin::elsewhere(source, move |source, field| short_form_line(source, table, index, field)),
    }
}

/// The line of the key that stands for a field: `max_surge` for `spec.strategy.rollingUpdate.maxSurge`.
fn short_form_line(source: &Source, table: &str, index: usize, field: &str) -> usize {
    let letters = field.rsplit('.').next().unwrap_or_default().chars();
    let key: String = letters
        .flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain(letter.to_lowercase()))
        .collect();
    locate(source, table, index, &key).map_or(1, |span| source.line_of(span.start))
}

/// Fills a new cluster, whose clock stands [`WARM_UP`] before the start, and brings it to the start.
pub fn populate(plan: &Plan, cluster: &mut Cluster, tools: &mut Tools) -> Result<(), Error> {
    let start = &plan.start;
    tools.notes.extend(start.notes.iter().chain(&start.dump.notes).cloned());
    // These two would not stand still for a day.
    let is_restless = |object: &Object| matches!(object.class(), Kind::Job | Kind::Autoscaler);
    let mut create = |cluster: &mut Cluster, restless: bool| {
        for (object, manifest) in start.running.iter().filter(|(object, _)| is_restless(object) == restless) {
            let created = cluster.with_client(Actor::Start, |client| client.create(object.clone()));
            tools.origins.insert(created.map_err(|error| manifest.origin.error("", error))?.id, manifest.clone());
        }
        Ok::<(), Error>(())
    };
    for (index, node) in start.nodes.iter().enumerate() {
        let created = cluster.with_client(Actor::Start, |client| client.create(node.clone()));
        created.map_err(|error| error_in(plan.source.as_ref(), "node", index, "name", error))?;
    }
    let restore = |cluster: &mut Cluster, object: &Object| {
        cluster.with_client(Actor::Start, |client| client.restore(object.clone()).id)
    };
    let (nodes, others): (Vec<_>, Vec<_>) =
        start.dump.objects.iter().partition(|(object, _)| object.class() == Kind::Node);
    nodes.into_iter().for_each(|(node, _)| drop(restore(cluster, node)));
    create(cluster, false)?;
    let mut limits = super::limits::Limits::default();
    // A user's controller may poll all day, or never settle. The run itself is the place to find that out.
    let (own, mut instants) = (&plan.folder.own, 0);
    let most_effort = super::own::most_effort(start.running.iter().filter_map(|(object, _)| object.replicas()).sum());
    while cluster.now() < start.time {
        while own.effort(cluster) < most_effort && cluster.work() {
            limits.check(cluster).map_err(Error::new)?;
        }
        instants += usize::from(!own.controllers.is_empty());
        if instants < 200 && cluster.is_settled() { cluster.advance(start.time) } else { cluster.leap(start.time) }
    }
    create(cluster, true)?;
    for (object, manifest) in others {
        let id = restore(cluster, object);
        tools.origins.extend(manifest.clone().map(|manifest| (id, manifest)));
    }
    cluster.fill_caches();
    cluster.begin();
    Ok(())
}

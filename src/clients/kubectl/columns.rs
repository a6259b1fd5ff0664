//! The columns that the server gives each kind in a table, after its name.

use std::{fmt::Display, io::Write};

use serde_json::Value;
use tabwriter::TabWriter;

use crate::{
    api::{
        AccessMode, Body, ConfigSpec, HorizontalPodAutoscaler, Job, Object, Pod, ResourceQuota, Resources, ServicePort,
        ServiceSpec, Text, Time, Truth, catalog, human_age,
    },
    apiserver::{ApiServer, custom::PrinterColumn},
    clients::jsonpath::{Path, plain},
};

/// Pairs of a title and a cell.
pub type Row = Vec<(String, String)>;

macro_rules! row {
    ($($title:literal => $cell:expr),* $(,)?) => {
        vec![$(($title.to_string(), $cell.to_string())),*]
    };
}

pub fn of(object: &Object, wide: bool, server: &ApiServer) -> Row {
    let resource = server.registry().get(object.group_kind());
    let version = resource.and_then(|it| Some((it, it.version(&it.api_version)?)));
    if let Some((resource, version)) = version.filter(|(_, it)| !it.additional_printer_columns.is_empty()) {
        let json = server.in_version(object, &resource.api_version);
        let shown = version.additional_printer_columns.iter().filter(|it| wide || it.priority == 0);
        return shown.map(|it| (it.name.to_uppercase(), plain(&custom_cell(it, &json, server.now())))).collect();
    }
    let mut row = usual(object, server);
    if wide {
        row.extend(extra(object));
    }
    row
}

/// A cell of a column that a definition declares. It is null if the field is absent, or of another type.
pub fn custom_cell(column: &PrinterColumn, json: &Value, now: Time) -> Value {
    let found = column.json_path.parse::<Path>().ok().and_then(|path| path.select(json).first().copied());
    match (column.type_name.as_str(), found.unwrap_or(&Value::Null)) {
        (_, Value::Null) => Value::Null,
        ("string", value) => plain(value).into(),
        ("date", Value::String(text)) => {
            text.parse().map_or("<invalid>".into(), |time: Time| human_age(now - time)).into()
        }
        ("integer", Value::Number(number)) => number.as_i64().or(number.as_f64().map(|it| it as i64)).into(),
        ("number", value @ Value::Number(_)) | ("boolean", value @ Value::Bool(_)) => value.clone(),
        _ => Value::Null,
    }
}

fn usual(object: &Object, server: &ApiServer) -> Row {
    let now = server.now();
    let age = human_age(now - object.meta.created);
    match &object.body {
        Body::Pod(pod) => row! {
            "READY" => ready_containers(pod), "STATUS" => object.pod_status_column(), "RESTARTS" => restarts(pod, now),
            "AGE" => age,
        },
        Body::ReplicaSet(set) | Body::ReplicationController(set) => row! {
            "DESIRED" => set.spec.replicas, "CURRENT" => set.status.replicas, "READY" => set.status.ready_replicas,
            "AGE" => age,
        },
        Body::Deployment(it) => row! {
            "READY" => format!("{}/{}", it.status.ready_replicas, it.spec.replicas),
            "UP-TO-DATE" => it.status.updated_replicas, "AVAILABLE" => it.status.available_replicas, "AGE" => age,
        },
        Body::DeploymentConfig(it) => row! {
            "REVISION" => it.status.latest_version,
            "DESIRED" => format!("{}{}", it.spec.replicas, if it.spec.test { " (during test)" } else { "" }),
            "CURRENT" => it.status.updated_replicas, "TRIGGERED BY" => triggers(&it.spec),
        },
        Body::StatefulSet(it) => {
            row!("READY" => format!("{}/{}", it.status.ready_replicas, it.spec.replicas), "AGE" => age)
        }
        Body::DaemonSet(it) => row! {
            "DESIRED" => it.status.desired_number_scheduled, "CURRENT" => it.status.current_number_scheduled,
            "READY" => it.status.number_ready, "UP-TO-DATE" => it.status.updated_number_scheduled,
            "AVAILABLE" => it.status.number_available, "NODE SELECTOR" => or_none(&it.spec.template.spec.node_selector),
            "AGE" => age,
        },
        Body::Job(job) => row! {
            "STATUS" => job_status(object, job), "COMPLETIONS" => completions(job),
            "DURATION" => or(job.status.start_time.map(|it| human_age(job.status.completion_time.unwrap_or(now) - it)), ""),
            "AGE" => age,
        },
        Body::CronJob(it) => row! {
            "SCHEDULE" => it.spec.schedule, "TIMEZONE" => or(it.spec.time_zone.as_ref(), "<none>"),
            "SUSPEND" => Truth::from(it.spec.suspend), "ACTIVE" => it.status.active.len(),
            "LAST SCHEDULE" => or(it.status.last_schedule_time.map(|it| human_age(now - it)), "<none>"), "AGE" => age,
        },
        Body::ControllerRevision(it) => {
            let owner = object.meta.controller().map(|owner| {
                format!("{}/{}", catalog::with_group(&owner.kind.to_lowercase(), &owner.api_version), owner.name)
            });
            row!("CONTROLLER" => or(owner, "<none>"), "REVISION" => it.revision, "AGE" => age)
        }
        Body::Node(node) => {
            let state = if node.is_ready() { "Ready" } else { "NotReady" };
            let cordon = if node.spec.unschedulable { ",SchedulingDisabled" } else { "" };
            row!("STATUS" => format!("{state}{cordon}"), "ROLES" => node_roles(object), "AGE" => age, "VERSION" => "")
        }
        Body::PersistentVolumeClaim(claim) => {
            let field = |name: &str| claim.spec.rest.get(name).unwrap_or(&Value::Null);
            row! {
                "STATUS" => if claim.status.phase.is_empty() { "Bound" } else { &claim.status.phase },
                "VOLUME" => claim.spec.volume_name, "CAPACITY" => plain(&field("resources")["requests"]["storage"]),
                "ACCESS MODES" => access_modes(&claim.spec.access_modes),
                "STORAGECLASS" => plain(field("storageClassName")), "VOLUMEATTRIBUTESCLASS" => "<unset>", "AGE" => age,
            }
        }
        Body::PersistentVolume(it) => {
            row!("ACCESS MODES" => access_modes(&it.spec.access_modes), "STATUS" => it.status.phase, "AGE" => age)
        }
        Body::ResourceQuota(quota) => {
            let used = server.quota_used(object.id).unwrap_or(&quota.status.used);
            row!("REQUEST" => usage(quota, used, false), "LIMIT" => usage(quota, used, true), "AGE" => age)
        }
        Body::PodDisruptionBudget(it) => row! {
            "MIN AVAILABLE" => or(it.spec.min_available, "N/A"), "MAX UNAVAILABLE" => or(it.spec.max_unavailable, "N/A"),
            "ALLOWED DISRUPTIONS" => it.status.disruptions_allowed, "AGE" => age,
        },
        Body::HorizontalPodAutoscaler(it) => row! {
            "REFERENCE" => format!("{}/{}", it.spec.scale_target_ref.kind, it.spec.scale_target_ref.name),
            "TARGETS" => or(cpu(it).map(|(current, target)| format!("cpu: {current}/{target}")), "<none>"),
            "MINPODS" => it.spec.min_replicas, "MAXPODS" => it.spec.max_replicas,
            "REPLICAS" => it.status.current_replicas, "AGE" => age,
        },
        Body::ImageStream(it) => {
            row!("IMAGE REPOSITORY" => "", "TAGS" => joined(it.status.tags.iter().map(|it| &it.tag)), "UPDATED" => "")
        }
        Body::Service(it) => service(&it.spec, age),
        Body::EndpointSlice(it) => row! {
            "ADDRESSTYPE" => &it.address_type,
            "PORTS" => first_few(it.ports.iter().filter_map(|it| Some(it.port?.to_string())).collect(), "<unset>"),
            "ENDPOINTS" => first_few(it.endpoints.iter().flat_map(|it| &it.addresses).map(Text::to_string).collect(), "<unset>"),
            "AGE" => age,
        },
        Body::Other(_) => stored(object, age, now),
    }
}

/// The columns of the kinds that are only stored.
fn stored(object: &Object, age: String, now: Time) -> Row {
    let keys = |field: &str| object.untyped(field).as_object().map_or(0, |data| data.len());
    let text_or = |value: &Value, default: &str| value.as_str().unwrap_or(default).to_string();
    match object.kind() {
        "ConfigMap" => row!("DATA" => keys("data") + keys("binaryData"), "AGE" => age),
        "Secret" => row! {
            "TYPE" => text_or(object.untyped("type"), "Opaque"), "DATA" => keys("data") + keys("stringData"), "AGE" => age,
        },
        "Namespace" => row!("STATUS" => text_or(&object.untyped("status")["phase"], "Active"), "AGE" => age),
        "CustomResourceDefinition" | "LimitRange" => row!("CREATED AT" => object.meta.created),
        "PriorityClass" => row! {
            "VALUE" => object.untyped("value").as_i64().unwrap_or(0), "GLOBAL-DEFAULT" => object.untyped("globalDefault") == true,
            "AGE" => age, "PREEMPTIONPOLICY" => plain(object.untyped("preemptionPolicy")),
        },
        "Event" => {
            let about = object.untyped("involvedObject");
            let last = plain(object.untyped("lastTimestamp")).parse().unwrap_or(object.meta.created);
            row! {
                "LAST SEEN" => human_age(now - last), "TYPE" => plain(object.untyped("type")),
                "REASON" => plain(object.untyped("reason")),
                "OBJECT" => format!("{}/{}", plain(&about["kind"]).to_lowercase(), plain(&about["name"])),
                "MESSAGE" => plain(object.untyped("message")),
            }
        }
        _ => row!("AGE" => age),
    }
}

/// What `-o wide` adds.
fn extra(object: &Object) -> Row {
    match (&object.body, object.template()) {
        (Body::Pod(pod), _) => row! {
            "IP" => or(pod.status.ip, "<none>"), "NODE" => or_none(&pod.node), "NOMINATED NODE" => or(pod.status.nominated_node.as_ref(), "<none>"),
            "READINESS GATES" => readiness_gates(pod),
        },
        (Body::Service(it), _) => row!("SELECTOR" => or_none(it.spec.selector.to_string())),
        (Body::DeploymentConfig(_), _) | (_, None) => Row::new(),
        (body, Some(template)) => {
            let names = joined(template.spec.containers.iter().map(|container| &container.name));
            let mut row = row!("CONTAINERS" => names, "IMAGES" => template.spec.images());
            if !matches!(body, Body::StatefulSet(_)) {
                row.extend(row!("SELECTOR" => or(object.selector(), "<none>")));
            }
            row
        }
    }
}

fn ready_containers(pod: &Pod) -> String {
    let (ready, total) = pod.ready_column();
    format!("{ready}/{total}")
}

fn restarts(pod: &Pod, now: Time) -> String {
    match pod.restarts_column() {
        (count @ 1.., Some(last)) => format!("{count} ({} ago)", human_age(now - last)),
        (count, _) => count.to_string(),
    }
}

fn readiness_gates(pod: &Pod) -> String {
    let gates = &pod.spec.readiness_gates;
    let set = gates.iter().filter(|it| pod.status.conditions.is_true(&it.condition_type)).count();
    if gates.is_empty() { "<none>".into() } else { format!("{set}/{}", gates.len()) }
}

fn service(spec: &ServiceSpec, age: String) -> Row {
    let port = |it: &ServicePort| match it.node_port {
        0 => format!("{}/{}", it.port, it.protocol()),
        node_port => format!("{}:{node_port}/{}", it.port, it.protocol()),
    };
    let external = match spec.kind.as_str() {
        "LoadBalancer" => "<pending>",
        _ => spec.rest.get("externalName").and_then(Value::as_str).unwrap_or("<none>"),
    };
    row! {
        "TYPE" => if spec.kind.is_empty() { "ClusterIP" } else { &spec.kind }, "CLUSTER-IP" => or_none(&spec.cluster_ip),
        "EXTERNAL-IP" => external, "PORT(S)" => or_none(joined(spec.ports.iter().map(port))), "AGE" => age,
    }
}

/// The first three, and how many more there are.
pub fn first_few(all: Vec<String>, none: &str) -> String {
    match all.len() {
        0 => none.into(),
        1..=3 => all.join(","),
        count => format!("{} + {} more...", all[..3].join(","), count - 3),
    }
}

fn triggers(config: &ConfigSpec) -> String {
    let automatic = config.image_triggers().filter(|trigger| trigger.automatic);
    let mut all: Vec<String> = automatic.map(|trigger| format!("image({})", trigger.from.name)).collect();
    all.extend(config.has_config_trigger().then(|| "config".into()));
    all.sort();
    all.dedup();
    all.join(",")
}

fn job_status(object: &Object, job: &Job) -> &'static str {
    let first = |names: &[&'static str]| names.iter().copied().find(|name| job.status.conditions.is_true(name));
    first(&["Complete", "Failed"])
        .or(object.meta.is_deleting().then_some("Terminating"))
        .or(first(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]))
        .unwrap_or("Running")
}

fn completions(job: &Job) -> String {
    match (job.status.succeeded, job.spec.completions) {
        (done, None) if job.spec.parallelism > 1 => format!("{done}/1 of {}", job.spec.parallelism),
        (done, wanted) => format!("{done}/{}", wanted.unwrap_or(1)),
    }
}

pub fn node_roles(node: &Object) -> String {
    or_none(joined(node.meta.labels.iter().filter_map(|(key, _)| key.strip_prefix("node-role.kubernetes.io/"))))
}

fn access_modes(modes: &[AccessMode]) -> String {
    joined(modes.iter().map(|mode| match mode {
        AccessMode::ReadWriteOnce => "RWO",
        AccessMode::ReadWriteOncePod => "RWOP",
        AccessMode::ReadWriteMany => "RWX",
        AccessMode::ReadOnlyMany => "ROX",
    }))
}

fn usage(quota: &ResourceQuota, used: &Resources, limits: bool) -> String {
    let wanted = quota.spec.hard.0.iter().filter(|(name, _)| name.starts_with("limits.") == limits);
    wanted.map(|(name, hard)| format!("{name}: {}/{hard}", used.of(name))).collect::<Vec<_>>().join(", ")
}

/// An autoscaler's current and target CPU.
pub fn cpu(autoscaler: &HorizontalPodAutoscaler) -> Option<(String, String)> {
    let target = autoscaler.spec.cpu_target()?;
    Some(match target.average_utilization {
        Some(percent) => {
            (or(autoscaler.status.utilization.map(|it| format!("{it}%")), "<unknown>"), format!("{percent}%"))
        }
        None => ("<unknown>".into(), or(target.average_value, "<auto>")),
    })
}

pub fn joined(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

pub fn or(value: Option<impl Display>, absent: &str) -> String {
    value.map_or_else(|| absent.into(), |value| value.to_string())
}

pub fn or_none(value: impl Display) -> String {
    or(Some(value.to_string()).filter(|text| !text.is_empty()), "<none>")
}

/// Lines up tab-separated cells with spaces, as Go's tabwriter does. Its `narrowest` includes the gap.
pub fn align(text: &str, narrowest: usize, gap: usize) -> String {
    let mut writer = TabWriter::new(Vec::new()).minwidth(narrowest.saturating_sub(gap)).padding(gap);
    let _ = writer.write_all(text.as_bytes());
    writer.into_inner().ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
}

/// Lines up tab-separated cells with tabs eight wide, as oc does in places.
pub fn align_with_tabs(text: &str, gap: usize) -> String {
    let lines: Vec<Vec<&str>> = text.lines().map(|line| line.split('\t').collect()).collect();
    let mut aligned = vec![String::new(); lines.len()];
    for column in 0..lines.iter().map(Vec::len).max().unwrap_or(0) {
        let is_padded = |cells: &Vec<&str>| cells.len() > column + 1;
        let width = |cells: &Vec<&str>| cells.get(column).map_or(0, |cell| cell.chars().count());
        let mut outputs = aligned.iter_mut();
        for block in lines.chunk_by(|a, b| is_padded(a) && is_padded(b)) {
            let stop = (block.iter().map(width).max().unwrap_or(0) + gap).next_multiple_of(8);
            for (cells, output) in block.iter().zip(outputs.by_ref()) {
                *output += cells.get(column).unwrap_or(&"");
                *output += &"\t".repeat(if is_padded(cells) { (stop - width(cells)).div_ceil(8) } else { 0 });
            }
        }
    }
    aligned.into_iter().map(|line| line + "\n").collect()
}

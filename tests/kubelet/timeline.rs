//! Reduces a watch stream to the states that each pod and Service went through.

use std::collections::BTreeMap;

use serde_json::Value;

/// A state, which lasts until the next.
pub struct Spell {
    pub state: String,
    pub begins: f64,
}

pub struct Timeline {
    pub tracks: BTreeMap<String, Vec<Spell>>,
    /// How each step ended.
    pub steps: String,
}

struct PodTrack {
    uid: String,
    family: String,
    deleted: f64,
    spells: Vec<Spell>,
}

impl Timeline {
    /// Pods of one family are numbered in the order in which they are deleted, and then created.
    pub fn of(stream: &str, until: f64, steps: usize) -> Self {
        let (mut pods, mut tracks) = (Vec::<PodTrack>::new(), BTreeMap::new());
        let (mut slices, mut endings) = (BTreeMap::<String, BTreeMap<String, Value>>::new(), vec!["unfinished"; steps]);
        for line in stream.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let (object, time, is_gone) = (&line["object"], line["time"].as_f64().unwrap(), line["type"] == "DELETED");
            let (meta, uid) = (&object["metadata"], text(&object["metadata"]["uid"]));
            match text(&object["kind"]) {
                _ if time >= until => {}
                _ if line["type"] == "COMMAND" => {
                    endings[line["step"].as_u64().unwrap() as usize - 1] =
                        if line["exitCode"] == 0 { "ok" } else { "failed" };
                }
                "Pod" => {
                    if !pods.iter().any(|it| it.uid == uid) {
                        pods.push(PodTrack {
                            uid: uid.into(),
                            family: family(object),
                            deleted: f64::INFINITY,
                            spells: vec![],
                        });
                    }
                    let pod = pods.iter_mut().find(|it| it.uid == uid).unwrap();
                    note(&mut pod.spells, if is_gone { "gone".into() } else { columns(object) }, time);
                    if is_gone || !meta["deletionTimestamp"].is_null() {
                        pod.deleted = pod.deleted.min(time);
                    }
                }
                kind @ ("Service" | "EndpointSlice") => {
                    let service =
                        if kind == "Service" { &meta["name"] } else { &meta["labels"]["kubernetes.io/service-name"] };
                    let name = format!("service/{}", text(service));
                    let parts = slices.entry(name.clone()).or_default();
                    parts.insert(uid.into(), if is_gone { Value::Null } else { object.clone() });
                    note(tracks.entry(name).or_default(), endpoints(parts.values()), time);
                }
                _ => {}
            }
        }
        pods.sort_by(|a, b| a.deleted.total_cmp(&b.deleted));
        let mut numbers = BTreeMap::<String, u32>::new();
        for pod in pods {
            let number = numbers.entry(pod.family.clone()).or_default();
            *number += 1;
            tracks.insert(format!("{} #{number}", pod.family), pod.spells);
        }
        Self { tracks, steps: endings.join(" ") }
    }
}

fn note(spells: &mut Vec<Spell>, state: String, begins: f64) {
    if spells.last().is_none_or(|last| last.state != state) {
        spells.push(Spell { state, begins });
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A pod's name without its generated parts, and its images.
fn family(pod: &Value) -> String {
    let (meta, owner) = (&pod["metadata"], &pod["metadata"]["ownerReferences"][0]);
    let images: Vec<&str> = items(&pod["spec"]["containers"]).iter().map(|it| text(&it["image"])).collect();
    if owner.is_null() || owner["kind"] == "StatefulSet" {
        return format!("pod/{} {}", text(&meta["name"]), images.join(","));
    }
    let (name, hash) = (text(&owner["name"]), format!("-{}", text(&meta["labels"]["pod-template-hash"])));
    format!("pod/{}-* {}", name.strip_suffix(&hash).unwrap_or(name), images.join(","))
}

/// Endpoints in a slice without ports get no traffic, and are counted apart.
fn endpoints<'a>(slices: impl Iterator<Item = &'a Value>) -> String {
    let (portless, usable): (Vec<_>, Vec<_>) = slices.partition(|it| items(&it["ports"]).is_empty());
    let listed: Vec<&Value> = usable.iter().flat_map(|it| items(&it["endpoints"])).collect();
    let count = |name| format!("{name}={}", listed.iter().filter(|it| it["conditions"][name] == true).count());
    let counts = format!("{} listed={}", ["ready", "serving", "terminating"].map(count).join(" "), listed.len());
    match portless.iter().map(|it| items(&it["endpoints"]).len()).sum::<usize>() {
        0 => counts,
        portless => format!("{counts} portless={portless}"),
    }
}

/// READY, STATUS and RESTARTS, worked out from the JSON alone so that the simulator's own columns play no part.
fn columns(pod: &Value) -> String {
    let (status, inits) = (&pod["status"], items(&pod["spec"]["initContainers"]));
    let holds = |name| items(&status["conditions"]).iter().any(|it| it["type"] == name && it["status"] == "True");
    let restarts_of = |container: &Value| container["restartCount"].as_u64().unwrap_or(0);
    let ending =
        |ended: &Value| ended["reason"].as_str().map_or(format!("ExitCode:{}", ended["exitCode"]), String::from);
    let sidecars: Vec<&Value> =
        inits.iter().filter(|it| it["restartPolicy"] == "Always").map(|it| &it["name"]).collect();
    let phase = status["phase"].as_str().unwrap_or("Pending");
    let mut word = status["reason"].as_str().unwrap_or(phase).to_string();
    let (mut ready, mut restarts, mut sidecar_restarts, mut is_initializing) = (0, 0, 0, false);
    for (number, container) in items(&status["initContainerStatuses"]).iter().enumerate() {
        let (state, is_sidecar) = (&container["state"], sidecars.contains(&&container["name"]));
        restarts += restarts_of(container);
        sidecar_restarts += if is_sidecar { restarts_of(container) } else { 0 };
        if state["terminated"]["exitCode"] == 0 {
            continue;
        }
        if is_sidecar && container["started"] == true {
            ready += usize::from(container["ready"] == true);
            continue;
        }
        word = match state["waiting"]["reason"].as_str() {
            _ if !state["terminated"].is_null() => format!("Init:{}", ending(&state["terminated"])),
            None | Some("PodInitializing") => format!("Init:{number}/{}", inits.len()),
            Some(reason) => format!("Init:{reason}"),
        };
        is_initializing = true;
        break;
    }
    if !is_initializing || holds("Initialized") {
        let (mut is_running, mut failure) = (false, None);
        restarts = sidecar_restarts;
        for container in items(&status["containerStatuses"]).iter().rev() {
            let state = &container["state"];
            restarts += restarts_of(container);
            if let Some(reason) = state["waiting"]["reason"].as_str() {
                word = reason.into();
            } else if !state["terminated"].is_null() {
                word = ending(&state["terminated"]);
                failure = if state["terminated"]["exitCode"] == 0 { failure } else { Some(word.clone()) };
            } else if container["ready"] == true && !state["running"].is_null() {
                (ready, is_running) = (ready + 1, true);
            }
        }
        if word == "Completed" {
            word = match failure {
                _ if is_running && holds("Ready") => "Running".into(),
                Some(failure) => failure,
                None if is_running => "NotReady".into(),
                None => word,
            };
        }
    }
    if !pod["metadata"]["deletionTimestamp"].is_null() && !["Succeeded", "Failed"].contains(&phase) {
        word = "Terminating".into();
    }
    format!("{ready}/{} {word} {restarts}", items(&pod["spec"]["containers"]).len() + sidecars.len())
}

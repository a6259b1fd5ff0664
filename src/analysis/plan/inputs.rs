//! From the files that a user gives to the two sides of a rollout: what runs, and what is applied.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    api::{Kind, annotation::*, catalog},
    apiserver::{custom::DEFINITION, decode},
    clients::How,
    manifest::Manifest,
    scenario::admit,
    words::list,
    workloads::strategy_fields,
};

pub struct Sides {
    pub old: Vec<Manifest>,
    pub new: Vec<Manifest>,
    pub assumptions: Vec<String>,
}

fn kind(manifest: &Manifest) -> Kind {
    manifest.built_in_kind()
}

fn paths<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> String {
    list(manifests.into_iter().map(Manifest::path))
}

impl Sides {
    /// Without `from`, the old side is the new one with other images.
    pub fn of(given: Vec<Manifest>, mut from: Option<Vec<Manifest>>, namespace: Option<&str>, how: How) -> Self {
        let (nodes, new): (Vec<_>, Vec<_>) = given.into_iter().partition(|it| kind(it) == Kind::Node);
        let new: Vec<Manifest> = new.into_iter().filter_map(as_written).collect();
        let mut sides = Self { old: Vec::new(), new, assumptions: Vec::new() };
        sides.move_home(from.as_deref_mut().unwrap_or_default(), namespace);
        let live = from.as_deref().unwrap_or_default();
        let triggered: Vec<bool> = sides.new.iter_mut().map(|it| without_triggers(it, live)).collect();
        let triggered = paths(sides.new.iter().zip(triggered).filter(|it| it.1).map(|it| it.0));
        sides.assume(&triggered, "the rollout starts at once, whatever its triggers wait for");
        let knows_claims = from.as_ref().is_some_and(|from| !from.iter().any(Manifest::is_dumped));
        // What the server would refuse is not running, and the refusal is told when it is applied.
        let runs = |it: &Manifest| it.is_dumped() || admit(it).is_ok() && !how.is_hook(it);
        match from {
            Some(from) => {
                let any_dumped = from.iter().any(Manifest::is_dumped);
                sides.old = from.into_iter().filter(|it| any_dumped || runs(it)).collect();
                for manifest in sides.old.iter_mut().filter(|it| !it.is_dumped()) {
                    without_triggers(manifest, &[]);
                }
            }
            None => {
                // A custom resource is created afresh if its definition is given, so that its schema checks all of it.
                let definitions =
                    sides.new.iter().filter(|it| it.group_kind() == DEFINITION).map(|it| &it.json["spec"]);
                let defined: BTreeSet<_> =
                    definitions.map(|it| (it["group"].as_str(), it["names"]["kind"].as_str())).collect();
                let is_afresh = |it: &Manifest| {
                    kind(it) == Kind::Job || defined.contains(&(Some(it.group_kind().group), Some(it.kind())))
                };
                sides.old = sides.new.iter().filter(|it| runs(it) && !is_afresh(it)).cloned().map(earlier).collect();
                let rolled = paths(sides.new.iter().filter(|it| rolls(kind(it))));
                sides.assume(
                    &rolled,
                    "already running, and only the image changes; give the real old version with --from",
                );
                let jobs = paths(
                    sides
                        .new
                        .iter()
                        .filter(|it| kind(it) == Kind::Job && it.annotation(HELM_HOOK).is_none() && !how.is_hook(it)),
                );
                sides.assume(&jobs, "does not exist yet; if it does, the server refuses any change to its template");
                let unrolled = paths(
                    sides.new.iter().filter(|it| matches!(kind(it), Kind::ReplicaSet | Kind::ReplicationController)),
                );
                sides.assume(&unrolled, "no rollout, since a new template replaces no pod of this kind");
            }
        }
        if how == How::Argocd {
            sides
                .assumptions
                .push("Argo CD syncs the manifests, with hooks, waves and pruning; --on chooses another way".into());
        }
        sides.old.extend(nodes);
        sides.keep_last_of_each();
        sides.add_claims(knows_claims);
        sides
    }

    fn assume(&mut self, subjects: &str, what: &str) {
        self.assumptions.extend((!subjects.is_empty()).then(|| format!("{subjects}: {what}")));
    }

    /// Gives the manifests that name no namespace the one asked for, or else the only one that has their namesakes.
    fn move_home(&mut self, old: &mut [Manifest], asked: Option<&str>) {
        let is_homeless =
            |it: &Manifest| it.namespace().is_none() && catalog::by_kind(it.kind()).is_none_or(|it| it.namespaced);
        let names: BTreeSet<_> =
            self.new.iter().filter(|it| is_homeless(it)).map(|it| (it.kind(), it.name())).collect();
        let namesakes = old.iter().filter(|it| kind(it).is_workload() && names.contains(&(it.kind(), it.name())));
        let homes: Vec<String> =
            namesakes.map(|it| it.identity().1.into()).collect::<BTreeSet<_>>().into_iter().collect();
        let home = match (asked, &homes[..]) {
            (Some(asked), _) => asked.to_string(),
            (None, [only]) => only.clone(),
            (None, _) => "default".into(),
        };
        if asked.is_none() && homes.iter().any(|it| it != "default") {
            let found = list(homes);
            self.assume(
                "manifests without a namespace",
                &format!("applied in {home}; --from has them in {found}, and -n chooses"),
            );
        }
        for manifest in self.new.iter_mut().chain(old).filter(|it| home != "default" && is_homeless(it)) {
            manifest.json["metadata"]["namespace"] = home.as_str().into();
        }
    }

    /// Two files may hold the same object, and the later one wins.
    fn keep_last_of_each(&mut self) {
        let mut seen = BTreeSet::new();
        self.old.reverse();
        self.old
            .retain(|it| it.name().is_empty() && it.is_dumped() || !it.name().is_empty() && seen.insert(it.identity()));
        self.old.reverse();
    }

    /// Claims exist before the rollout: as the new side has them, or else as ones that can be shared.
    ///
    /// With `knows_claims`, one that the old manifests neither hold nor mount is new.
    fn add_claims(&mut self, knows_claims: bool) {
        let mut known: BTreeSet<_> = self.old.iter().map(Manifest::identity).collect();
        let volumes =
            self.old.iter().filter_map(|it| it.json["spec"]["template"]["spec"]["volumes"].as_array()).flatten();
        let mounted: BTreeSet<&str> =
            volumes.filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str()).collect();
        let is_claim = |it: &&Manifest| kind(it) == Kind::PersistentVolumeClaim && admit(it).is_ok();
        let unknown = self.new.iter().filter(is_claim).filter(|it| known.insert(it.identity()));
        let existing: Vec<Manifest> =
            unknown.filter(|it| !knows_claims || mounted.contains(it.name())).cloned().collect();
        self.old.extend(existing);
        let mut made_up = Vec::new();
        for manifest in self.new.iter().chain(&self.old).filter(|it| !it.is_dumped() && kind(it) != Kind::Other) {
            let Ok(object) = decode(Value::clone(&manifest.json)) else { continue };
            let templates = object.stateful_set().map_or(&[][..], |it| &it.spec.volume_claim_templates);
            let claims = object.pod_spec().into_iter().flat_map(|spec| spec.claims());
            for name in claims.filter(|name| templates.iter().all(|own| own.metadata.name != *name)) {
                let metadata =
                    json!({"name": name, "namespace": manifest.namespace(), "annotations": {ASSUMED: "true"}});
                let spec = json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}});
                let json =
                    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec});
                let claim = Manifest::new(json, manifest.origin.clone());
                made_up.extend((admit(&claim).is_ok() && known.insert(claim.identity())).then_some(claim));
            }
        }
        self.assume(
            &paths(&made_up),
            "ReadWriteMany, since it is not in the files; a ReadWriteOnce claim can block a rolling update for ever",
        );
        self.old.extend(made_up);
    }
}

fn rolls(kind: Kind) -> bool {
    strategy_fields(kind).is_some()
}

/// An object from a dump as its author would have written it, unless a controller made it.
fn as_written(mut manifest: Manifest) -> Option<Manifest> {
    if !manifest.is_dumped() {
        return Some(manifest);
    }
    let owners = manifest.json["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let is_made = owners.filter_map(|it| it["kind"].as_str()).any(|owner| Kind::named(owner).is_workload());
    if is_made || manifest.kind() == "Event" || manifest.annotation(ROLLOUT_PHASE).is_some() {
        return None;
    }
    manifest.json.as_object_mut()?.remove("status");
    let meta = manifest.json["metadata"].as_object_mut()?;
    meta.retain(|key, _| ["name", "generateName", "namespace", "labels", "annotations"].contains(&key.as_str()));
    if let Some(Value::Object(notes)) = meta.get_mut("annotations") {
        notes.retain(|key, _| !NOT_COPIED.contains(&key.as_str()));
    }
    Some(manifest)
}

fn containers(manifest: &mut Manifest) -> impl Iterator<Item = &mut Value> {
    let spec = manifest.json.pointer_mut("/spec/template/spec").and_then(Value::as_object_mut).into_iter().flatten();
    let lists = spec.filter(|(key, _)| *key == "containers" || *key == "initContainers");
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter(|it| it.is_object())
}

/// The version before: another first image, and not paused, or it would never have started.
fn earlier(mut manifest: Manifest) -> Manifest {
    if rolls(kind(&manifest)) {
        if let Some(Value::String(image)) = manifest.json.pointer_mut("/spec/template/spec/containers/0/image") {
            image.push_str("-previous");
        }
        if let Some(spec) = manifest.json["spec"].as_object_mut() {
            spec.remove("paused");
        }
    }
    manifest
}

/// Makes a DeploymentConfig roll when it is applied, with the images that its triggers have brought or would bring.
///
/// Returns whether that took a change.
fn without_triggers(manifest: &mut Manifest, live: &[Manifest]) -> bool {
    let on_config = json!([{"type": "ConfigChange"}]);
    let triggers = manifest.json["spec"]["triggers"].clone();
    if kind(manifest) != Kind::DeploymentConfig || !triggers.is_array() || triggers == on_config {
        return false;
    }
    let mut running = live.iter().find(|it| it.is_dumped() && it.identity() == manifest.identity()).cloned();
    let running: Vec<Value> = running.iter_mut().flat_map(containers).map(|it| it.clone()).collect();
    for container in containers(manifest) {
        let feeds =
            |it: &&Value| it["containerNames"].as_array().is_some_and(|names| names.contains(&container["name"]));
        let Some(trigger) = triggers.as_array().into_iter().flatten().map(|it| &it["imageChangeParams"]).find(feeds)
        else {
            continue;
        };
        let brought = running.iter().find(|it| it["name"] == container["name"]).map(|it| &it["image"]);
        container["image"] = brought.unwrap_or(&trigger["from"]["name"]).clone();
    }
    manifest.json["spec"]["triggers"] = on_config;
    true
}

//! A chart whose templates need no rendering, sorted into hooks and ordinary resources.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    api::annotation::HELM_HOOK,
    clients::jsonpath::plain,
    manifest::{self, Error, Files, Manifest, Pick, is_manifest_name, yaml},
};

/// The order in which Helm writes kinds. Others come after these, by name.
const ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod \
    ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress \
    APIService";

/// A kind's place in that order, which Argo CD follows too.
pub fn kind_rank(kind: &str) -> usize {
    ORDER.split(' ').position(|own| own == kind).unwrap_or(usize::MAX)
}

#[derive(Default)]
pub struct Chart {
    name: String,
    version: String,
    pub app_version: String,
    /// Everything in its templates.
    pub manifests: Vec<Manifest>,
    /// What is in `crds/`: created at the first install, and never touched again.
    pub definitions: Vec<Manifest>,
    /// In the order in which they are written.
    pub resources: Vec<Manifest>,
    /// In the order in which they run.
    hooks: Vec<Arc<Hook>>,
    /// The real chart is not known, and the objects of a dump stand in for it.
    pub is_stand_in: bool,
}

pub struct Hook {
    pub manifest: Manifest,
    /// As in `web/templates/hook.yaml`.
    pub path: String,
}

impl Hook {
    fn lists(&self, annotation: &str, word: &str) -> Option<bool> {
        Some(self.manifest.annotation(annotation)?.split(',').any(|own| own.trim().eq_ignore_ascii_case(word)))
    }

    /// `before-hook-creation` is the default only if no policy at all is given.
    pub fn has_policy(&self, policy: &str) -> bool {
        self.manifest.kind() != "CustomResourceDefinition"
            && self.lists("helm.sh/hook-delete-policy", policy).unwrap_or(policy == "before-hook-creation")
    }

    fn weight(&self) -> i64 {
        self.manifest.annotation("helm.sh/hook-weight").and_then(|weight| weight.parse().ok()).unwrap_or(0)
    }
}

impl Chart {
    /// Reads a chart's folder, or one file of `helm template` output.
    pub fn read(path: &str, files: &dyn Files) -> Result<Self, Error> {
        let all = files.read(path, Pick::Chart)?;
        if let [(within, source)] = &all[..]
            && within.is_empty()
        {
            manifest::require_rendered(source)?;
            let name = path.rsplit('/').next().and_then(|file| file.split('.').next()).unwrap_or_default();
            return Ok(Self::rendered(name, files.manifests(source.clone())?));
        }
        let (_, source) = all.iter().find(|(within, _)| within == "Chart.yaml").ok_or_else(|| {
            Error::new(format!("{path} has no Chart.yaml: give a chart's folder, or the output of `helm template`"))
        })?;
        let documents =
            yaml::documents(&source.text).map_err(|it| source.error_on(it.line, "this is not valid YAML"))?;
        let field = |name: &str| documents.first().map(|about| plain(&about[name])).unwrap_or_default();
        let mut chart = Self {
            name: field("name"),
            version: field("version"),
            app_version: field("appVersion"),
            ..Self::default()
        };
        let left_out = documents.first().map(|about| disabled(about, path, files)).unwrap_or_default();
        for (within, source) in all.iter().filter(|(within, _)| !left_out.iter().any(|it| within.starts_with(it))) {
            let (folders, file) = within.rsplit_once('/').unwrap_or(("", within));
            let is_in = |folder: &str| folders.split('/').any(|own| own == folder);
            if is_in("crds") && is_manifest_name(file) {
                chart.definitions.extend(files.manifests(source.clone())?);
            } else if is_in("templates") && !file.starts_with(['_', '.']) {
                manifest::require_rendered(source)?;
                let path = format!("{}/{within}", chart.name);
                files.manifests(source.clone())?.into_iter().for_each(|manifest| chart.add(manifest, &path));
            }
        }
        Ok(chart.sorted())
    }

    pub fn rendered(name: &str, manifests: Vec<Manifest>) -> Self {
        let mut chart = Self { name: name.into(), ..Self::default() };
        for manifest in manifests {
            let path = manifest.origin.source.name.clone();
            chart.add(manifest, &path);
        }
        chart.sorted()
    }

    fn add(&mut self, manifest: Manifest, path: &str) {
        self.manifests.push(manifest.clone());
        match manifest.annotation(HELM_HOOK) {
            Some(_) => self.hooks.push(Arc::new(Hook { manifest, path: path.into() })),
            None => self.resources.push(manifest),
        }
    }

    fn sorted(mut self) -> Self {
        let rank = |manifest: &Manifest| (kind_rank(manifest.kind()), manifest.kind().to_string());
        self.resources.sort_by_cached_key(rank);
        self.hooks.sort_by_cached_key(|hook| (hook.weight(), hook.manifest.name().to_string(), rank(&hook.manifest)));
        self
    }

    /// `web-1.0.0`.
    pub fn title(&self) -> String {
        format!("{}-{}", self.name, self.version).trim_end_matches('-').into()
    }

    /// The hooks of an event such as `pre-install`.
    pub fn hooks(&self, event: &str) -> Vec<Arc<Hook>> {
        self.hooks.iter().filter(|hook| hook.lists(HELM_HOOK, event) == Some(true)).cloned().collect()
    }
}

/// The folders of the dependencies that the chart's values turn off, by a condition or else by tags.
fn disabled(about: &Value, path: &str, files: &dyn Files) -> Vec<String> {
    let values = |folder: &str| {
        let (_, source) = files.read(&format!("{path}/{folder}values.yaml"), Pick::Chart).ok()?.pop()?;
        yaml::documents(&source.text).ok()?.pop()
    };
    let dependencies = about["dependencies"].as_array().map_or(&[][..], Vec::as_slice);
    let folder = |dependency: &Value| format!("charts/{}/", plain(&dependency["name"]));
    let is_enabled = |dependency: &Value| {
        if dependency["condition"].is_null() && dependency["tags"].is_null() {
            return true;
        }
        let name = plain(dependency.get("alias").unwrap_or(&dependency["name"]));
        let mut all = json!({name: values(&folder(dependency))});
        json_patch::merge(&mut all, &values("").unwrap_or(json!({})));
        let mut conditions = dependency["condition"].as_str().unwrap_or_default().split(',');
        let condition = conditions.find_map(|it| all.pointer(&format!("/{}", it.trim().replace('.', "/")))?.as_bool());
        let tags = dependency["tags"].as_array().into_iter().flatten();
        condition.or(tags.filter_map(|tag| all["tags"][plain(tag)].as_bool()).max()).unwrap_or(true)
    };
    let enabled: Vec<String> = dependencies.iter().filter(|it| is_enabled(it)).map(folder).collect();
    dependencies.iter().map(folder).filter(|it| !enabled.contains(it)).collect()
}

//! A fix that a finding proposes. `analysis` tries it before it is shown.

use serde_json::{Value, json};

use super::{RuleContext, context::container_field, story};
use crate::{
    api::{Kind, Object},
    scenario::Setting,
};

#[derive(Clone, Debug)]
pub struct Fix {
    pub action: Action,
    /// A price that the counts of pods do not show.
    pub catch: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Command lines, run on the cluster as it is now.
    Run(Vec<String>),
    /// A change to the manifests, with which the whole scenario is run again.
    Set { settings: Vec<Setting>, label: String },
}

impl Fix {
    pub fn run(lines: impl IntoIterator<Item = String>) -> Self {
        Self { action: Action::Run(lines.into_iter().collect()), catch: None }
    }

    pub fn set(label: String, settings: Vec<Setting>) -> Self {
        Self { action: Action::Set { settings, label }, catch: None }
    }

    /// Settings of a workload, made in its manifest from the start.
    pub fn beforehand(workload: &Object, changes: &[(&str, &str)]) -> Self {
        let label: Vec<String> = changes.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        Self::set(label.join(", "), Setting::all(workload, changes))
    }

    /// The same settings as a patch to the live workload.
    pub fn patch(workload: &Object, changes: &[(&str, &str)]) -> Self {
        let patch = Setting::as_patch(&Setting::all(workload, changes), workload).to_string();
        let again = (workload.built_in_kind() == Kind::DeploymentConfig)
            .then(|| story::command("rollout latest", workload, &[]));
        Self::run([story::command("patch", workload, &["--type=merge", "-p", &patch])].into_iter().chain(again))
    }

    /// In a plan, a change to the manifest. Otherwise a patch to the live workload.
    pub fn change(cx: &RuleContext, workload: &Object, changes: &[(&str, &str)]) -> Self {
        if cx.is_plan() { Self::beforehand(workload, changes) } else { Self::patch(workload, changes) }
    }

    /// Sets a field of one of a workload's containers, such as `startupProbe`. `place` counts init containers first.
    pub fn in_container(
        cx: &RuleContext,
        workload: &Object,
        place: usize,
        key: &str,
        value: Value,
        label: String,
    ) -> Option<Self> {
        let spec = workload.pod_spec()?;
        if cx.is_plan() || !workload.rolls_out() {
            return Some(Self::set(label, container_setting(workload, place, key, &value)?));
        }
        let list = if place < spec.init_containers.len() { "initContainers" } else { "containers" };
        let container = json!({"name": spec.all_containers().nth(place)?.name, key: value});
        let patch = json!({"spec": {"template": {"spec": {list: [container]}}}}).to_string();
        Some(Self::run([story::command("patch", workload, &["-p", &patch])]))
    }

    /// The same with one more command after its own.
    pub fn then(mut self, line: String) -> Self {
        if let Action::Run(lines) = &mut self.action {
            lines.push(line);
        }
        self
    }

    pub fn but(self, catch: impl Into<String>) -> Self {
        Self { catch: Some(catch.into()), ..self }
    }
}

/// The setting that gives a field of a container this value in the manifest.
pub fn container_setting(workload: &Object, place: usize, key: &str, value: &Value) -> Option<Vec<Setting>> {
    Some(Setting::all(workload, &[(&container_field(workload, place, key)?, &value.to_string())]))
}

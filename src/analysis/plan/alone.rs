//! One workload of a plan by itself, so that trying a fix costs the same however many others there are.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{
    api::{Id, Kind, Object, PodSpec},
    clients::How,
    manifest::Manifest,
    scenario::{Planned, ScenarioInputs},
    simulation::{Scenario, Simulation},
    workloads::workload_of,
};

/// Kind, namespace and name.
type Name<'a> = (Kind, &'a str, &'a str);

fn name_of(object: &Object) -> Name<'_> {
    (object.built_in_kind(), &object.meta.namespace, object.name())
}

fn claims_of(object: &Object) -> impl Iterator<Item = Name<'_>> {
    let claims = object.pod_spec().into_iter().flat_map(|spec| spec.claims());
    claims.map(|claim| (Kind::PersistentVolumeClaim, object.meta.namespace.as_str(), claim))
}

/// The objects of both sides of a plan, and what ties them together.
pub struct Parts<'a> {
    whole: &'a Simulation,
    planned: &'a Planned,
    /// The manifests of the old side and of the new, each with its place.
    sides: [FxHashMap<Name<'a>, Vec<(usize, &'a Manifest)>>; 2],
    /// What bears a name, or mounts or scales what does.
    concerning: FxHashMap<Name<'a>, Vec<&'a Object>>,
    /// What has an anti-affinity, or could be adopted.
    meddlers: Vec<&'a Object>,
}

impl<'a> Parts<'a> {
    /// `None` unless it is a plan of plain manifests, on nodes with room for anything.
    pub fn of(whole: &'a Simulation) -> Option<Self> {
        let (plan, store) = (&whole.compiled, whole.cluster.store());
        let is_plain = plan.start.dump.now.is_none() && store.all(Kind::Node).all(|it| it.is_assumed());
        let planned =
            plan.inputs.planned.as_ref().filter(|it| !matches!(it.how, How::Helm | How::Argocd) && is_plain)?;
        let sides = [&plan.inputs.manifests, &planned.manifests].map(|manifests| {
            let mut side: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for (place, it) in manifests.iter().enumerate() {
                let kind = it.built_in_kind();
                let namespace = if kind == Kind::PersistentVolume { "" } else { it.namespace().unwrap_or("default") };
                side.entry((kind, namespace, it.name())).or_default().push((place, it));
            }
            side
        });
        let mut parts = Self { whole, planned, sides, concerning: FxHashMap::default(), meddlers: Vec::new() };
        let both = plan.start.objects().chain(store.everything().map(|it| &**it));
        for object in both.filter(|it| it.meta.controller().is_none()) {
            let target = object.autoscaler().map(|it| &it.spec.scale_target_ref);
            let target = target.map(|it| (Kind::named(&it.kind), object.meta.namespace.as_str(), it.name.as_str()));
            for name in claims_of(object).chain(target).chain([name_of(object)]) {
                parts.concerning.entry(name).or_default().push(object);
            }
            let shuns = object.pod_spec().is_some_and(|it| !it.affinity.pod_anti_affinity.required.is_empty());
            parts
                .meddlers
                .extend((shuns || object.pod().is_some() || object.replica_set().is_some()).then_some(object));
        }
        Some(parts)
    }

    /// The plan of just the workload that `subject` belongs to, unless something else could change how that rolls.
    pub fn alone(&self, subject: Id) -> Option<Scenario> {
        let workload = workload_of(self.whole.cluster.server(), subject)?;
        let name = name_of(workload);
        let has_quota = self.whole.cluster.store().all(Kind::ResourceQuota).any(|it| it.meta.namespace == name.1);
        if has_quota
            || self.whole.cluster.server().has_limit_range(name.1)
            || !matches!(name.0, Kind::Deployment | Kind::DeploymentConfig)
        {
            return None;
        }
        let own = || self.about(name);
        let claims = || own().flat_map(claims_of);
        let shares_a_claim =
            claims().flat_map(|it| self.about(it)).any(|it| it.pod_spec().is_some() && name_of(it) != name);
        if shares_a_claim || own().any(|version| self.is_entangled(version)) {
            return None;
        }
        let bound_to = claims().flat_map(|it| self.about(it)).filter_map(|it| it.claim());
        let volumes = bound_to.map(|it| (Kind::PersistentVolume, "", it.spec.volume_name.as_str()));
        self.narrowed(&own().map(name_of).chain(claims()).chain(volumes).collect::<Vec<_>>())
    }

    fn about(&self, name: Name<'a>) -> impl Iterator<Item = &'a Object> {
        self.concerning.get(&name).into_iter().flatten().copied()
    }

    /// Whether it matters to a version of a workload which nodes there are, or which other pods.
    fn is_entangled(&self, version: &Object) -> bool {
        let is_choosy = |it: &PodSpec| it.is_unsociable() || !it.node_name.is_empty() || it.only_node().is_some();
        let meddles =
            |it: &&Object| version.selects(it) || it.pod_spec().is_some_and(|it| it.shuns(version.pod_labels()));
        version.pod_spec().is_some_and(|spec| is_choosy(spec) || self.meddlers.iter().any(meddles))
    }

    fn narrowed(&self, names: &[Name<'a>]) -> Option<Scenario> {
        let [old, new] = self.sides.each_ref().map(|side| {
            let kept: BTreeMap<_, _> = names.iter().filter_map(|name| side.get(name)).flatten().copied().collect();
            kept.into_values().cloned().collect()
        });
        let plan = &self.whole.compiled;
        let (planned, settings) = (Some(Planned { manifests: new, ..*self.planned }), plan.inputs.settings.clone());
        let folder = ScenarioInputs { manifests: old, planned, settings, ..ScenarioInputs::default() };
        Scenario::compile(
            plan.file.clone(),
            None,
            ScenarioInputs { tasks_run_for: plan.inputs.tasks_run_for, ..folder },
        )
        .ok()
    }
}

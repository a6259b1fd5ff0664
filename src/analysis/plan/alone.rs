//! One workload of a plan by itself, so that trying a fix costs the same however many others there are.

use crate::{
    api::{Id, Kind, Object, manifest::Manifest},
    clients::How,
    scenario::{Folder, Planned, Scenario, Simulation, workload_of},
};

/// The plan of just the workload that `subject` belongs to, unless something else in it could change how that rolls.
pub fn alone(whole: &Simulation, subject: Id) -> Option<Scenario> {
    let (plan, store) = (&whole.plan, whole.cluster.store());
    let planned = plan.folder.planned.as_ref().filter(|it| it.how != How::Helm && plan.start.dump.now.is_none())?;
    let workload = workload_of(whole.cluster.server(), subject)?;
    let is_near = |it: &Object| it.meta.namespace == workload.meta.namespace;
    let is_scarce = store.all(Kind::Node).any(|it| !it.is_assumed()) || store.all(Kind::Quota).any(|it| is_near(it));
    if is_scarce || !matches!(workload.class(), Kind::Deployment | Kind::DeploymentConfig) {
        return None;
    }
    let is_it = |it: &Object| it.class() == workload.class() && is_near(it) && it.name() == workload.name();
    let both_sides = || plan.start.objects().chain(store.everything().map(|it| &**it));
    let tenants = both_sides().filter(|it| it.pod_spec().is_some() && it.meta.controller().is_none());
    let (versions, others): (Vec<&Object>, Vec<&Object>) = tenants.partition(|it| is_it(it));
    if versions.iter().any(|own| is_choosy(own) || others.iter().any(|other| meet(own, other))) {
        return None;
    }
    let scalers: Vec<&str> = both_sides().filter(|it| it.scales(workload)).map(Object::name).collect();
    let matters = |it: &&Manifest| match Kind::named(it.kind()) {
        Kind::Volume => true,
        _ if it.namespace().unwrap_or("default") != workload.meta.namespace => false,
        Kind::Claim => versions.iter().any(|own| mounts(own, it.name())),
        Kind::Autoscaler => scalers.contains(&it.name()),
        kind => kind == workload.class() && it.name() == workload.name(),
    };
    let narrowed = |manifests: &[Manifest]| manifests.iter().filter(matters).cloned().collect();
    let planned = Some(Planned { manifests: narrowed(&planned.manifests), ..*planned });
    let (manifests, settings) = (narrowed(&plan.folder.manifests), plan.folder.settings.clone());
    let folder = Folder { manifests, planned, settings, tasks_run_for: plan.folder.tasks_run_for, ..Folder::default() };
    Scenario::compile(plan.file.clone(), None, folder).ok()
}

/// Whether it matters to its pods which nodes there are, or what runs on them.
fn is_choosy(workload: &Object) -> bool {
    workload.pod_spec().is_some_and(|it| it.is_unsociable() || !it.node_name.is_empty() || it.only_node().is_some())
}

fn mounts(tenant: &Object, claim: &str) -> bool {
    tenant.pod_spec().is_some_and(|spec| spec.claims().any(|own| own == claim))
}

/// Whether another keeps a workload's pods off its nodes, could be adopted by it, or uses a claim of its.
fn meet(own: &Object, other: &Object) -> bool {
    let shares_a_claim = || own.pod_spec().is_some_and(|spec| spec.claims().any(|claim| mounts(other, claim)));
    other.pod_spec().is_some_and(|spec| spec.shuns(own.pod_labels()))
        || own.selects(other)
        || own.meta.namespace == other.meta.namespace && shares_a_claim()
}

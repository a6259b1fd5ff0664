//! The fixes that start a new pod before the old one stops.

use serde_json::json;

use super::{Fix, RuleContext, context::pod_field};
use crate::{
    api::{Kind, Object},
    scenario::Setting,
    words::list,
};

/// Starting the new pod before the old one stops, and the same with volumes that both can have.
pub fn surge_first(cx: &RuleContext, workload: &Object, changes: &[(&str, &str)]) -> Vec<Fix> {
    let spare = workload.pod_spec().is_some_and(|it| it.is_unsociable());
    let plain = Fix::beforehand(workload, changes);
    let plain = if spare { plain.but("its pods cannot share a node, so it needs a spare one") } else { plain };
    [plain].into_iter().chain(with_shared_volumes(cx, workload, changes)).collect()
}

pub fn with_shared_volumes(cx: &RuleContext, workload: &Object, changes: &[(&str, &str)]) -> Option<Fix> {
    let spec = workload.pod_spec()?;
    let claims =
        spec.claims().filter_map(|name| cx.store().find(Kind::PersistentVolumeClaim, &workload.meta.namespace, name));
    let exclusive = claims.filter(|it| it.claim().is_some_and(|claim| claim.spec.is_exclusive()));
    let mut settings: Vec<Setting> =
        exclusive.flat_map(|claim| Setting::all(claim, &[("spec.accessModes", "[ReadWriteMany]")])).collect();
    for (index, volume) in
        spec.volumes.iter().enumerate().filter(|(_, it)| it.disk().is_some_and(|(_, shared)| !shared))
    {
        let shared = json!({"name": volume.name, "nfs": {"server": "files", "path": "/"}}).to_string();
        settings.extend(Setting::all(workload, &[(&pod_field(workload, &format!("volumes[{index}]")), &shared)]));
    }
    let label = changes.iter().map(|(name, value)| format!("{name}: {value}"));
    let label = list(label.chain(["a ReadWriteMany volume".into()]));
    let fix = |settings| Fix::set(label, settings);
    (!settings.is_empty()).then(|| {
        fix([Setting::all(workload, changes), settings].concat())
            .but("needs shared storage, and an application that can have two writers")
    })
}

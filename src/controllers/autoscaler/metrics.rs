//! From the CPU that pods use to a number of replicas (upstream: `ReplicaCalculator`).
//!
//! The ratios are floats as they are upstream, because their rounding shows: 110% of a 50% target on 25 pods gives 56.

use std::time::Duration;

use crate::{
    api::{AutoscalerSpec, Kind, Object, Phase, Pod, Quantity, Time},
    apiserver::Store,
};

pub struct Reading {
    /// How many pods were measured.
    pub pods: i64,
    /// Percent of their requests, or else thousandths of a CPU each.
    pub value: i64,
    pub target: i64,
    /// The value, if it is a percentage.
    pub utilization: Option<i64>,
    pub recommended: i64,
}

/// Some pods, and the CPU that they request.
#[derive(Clone, Copy, Default)]
struct Group {
    pods: i64,
    requested: i64,
}

impl Group {
    fn and(self, other: Self) -> Self {
        Self { pods: self.pods + other.pods, requested: self.requested.saturating_add(other.requested) }
    }
}

/// Shares `load` among the target's ready pods, old and surge ones too. The error is the real controller's.
pub fn read(
    store: &Store,
    workload: &Object,
    spec: &AutoscalerSpec,
    load: Option<i64>,
    current: i64,
    now: Time,
) -> Result<Reading, String> {
    const NO_METRICS: &str = "unable to get metrics for resource cpu: no metrics returned from resource metrics API";
    let (load, goal) = load.zip(spec.cpu_target()).ok_or(NO_METRICS)?;
    let by_share = goal.average_utilization.is_some();
    let target =
        goal.average_utilization.or(goal.average_value.map(|it| it.milli)).filter(|&it| it > 0).ok_or(NO_METRICS)?;
    let [mut counted, mut unready, mut finished] = [Group::default(); 3];
    let mut serving = false;
    for (object, pod) in selected_pods(store, workload) {
        let requested = if by_share { cpu_request(object, pod)? } else { 0 };
        let group = match pod.status.phase {
            _ if object.meta.is_deleting() => continue,
            Phase::Failed => continue,
            Phase::Succeeded => &mut finished,
            _ if is_warming_up(pod, now) => &mut unready,
            _ => &mut counted,
        };
        *group = group.and(Group { pods: 1, requested });
        serving |= pod.status.ready;
    }
    if counted.pods == 0 {
        return Err("did not receive metrics for targeted pods (pods might be unready)".into());
    }
    let load = if serving { load } else { 0 };
    let value_of = |load: i64, group: Group| {
        if by_share { load.saturating_mul(100) / group.requested.max(1) } else { load / group.pods }
    };
    let value = value_of(load, counted);
    // So that it does not overshoot, pods without metrics count as idle on the way up, and as busy on the way down.
    let (load, all) = if value > target {
        (load, counted.and(unready).and(finished))
    } else if by_share {
        (load.saturating_add(finished.requested.saturating_mul(target.max(100)) / 100), counted.and(finished))
    } else {
        (load.saturating_add(finished.pods.saturating_mul(target)), counted.and(finished))
    };
    let ratio = value_of(load, all) as f64 / target as f64;
    let scaled = (ratio * all.pods as f64).ceil().min(f64::from(i32::MAX)) as i64;
    let recommended = match ratio {
        0.9..=1.1 => current,
        _ if all.pods == counted.pods => scaled,
        _ if value > target && ratio > 1.0 => scaled.max(current),
        _ if value < target && ratio < 1.0 => scaled.min(current),
        _ => current,
    };
    Ok(Reading { pods: counted.pods, value, target, utilization: by_share.then_some(value), recommended })
}

/// Every pod that the target's selector takes in, whoever owns it.
fn selected_pods<'a>(store: &'a Store, workload: &'a Object) -> impl Iterator<Item = (&'a Object, &'a Pod)> {
    store.all(Kind::Pod).filter(|it| workload.selects(it)).filter_map(|it| Some((&**it, it.pod()?)))
}

/// In thousandths: the pod's own request, or else those of its containers and sidecars (upstream: `calculateRequests`).
fn cpu_request(object: &Object, pod: &Pod) -> Result<i64, String> {
    let own = &pod.spec.json()["resources"]["requests"]["cpu"];
    if let Some(amount) = own.as_str().and_then(|text| text.parse::<Quantity>().ok()) {
        return Ok(amount.milli);
    }
    let mut total: i64 = 0;
    for container in pod.spec.containers.iter().chain(pod.spec.init_containers.iter().filter(|it| it.is_sidecar())) {
        let missing = || format!("missing request for cpu in container {} of Pod {}", container.name, object.name());
        total = total.saturating_add(container.requests().0.get("cpu").ok_or_else(missing)?.milli);
    }
    Ok(total)
}

/// A pod that turns unready after its first five minutes still counts (upstream: `groupPods`).
fn is_warming_up(pod: &Pod, now: Time) -> bool {
    let status = &pod.status;
    let Some(started) = status.started.filter(|_| status.phase != Phase::Pending) else { return true };
    !status.ready
        && (now - started < Duration::from_secs(300) || status.ready_since - started < Duration::from_secs(30))
}

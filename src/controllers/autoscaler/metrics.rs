//! From the CPU that pods use to a number of replicas (upstream: `ReplicaCalculator`).
//!
//! The ratios are floats as they are upstream, because their rounding shows: 110% of a 50% target on 25 pods gives 56.

use std::time::Duration;

use crate::{
    api::{AutoscalerSpec, Kind, Object, Phase, Pod, Time},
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
    let (mut counted, mut unready, mut serving) = (Group::default(), Group::default(), false);
    for (object, pod) in pods_of(store, workload) {
        if by_share && let Some(container) = pod.spec.containers.iter().find(|it| !it.requests().0.contains_key("cpu"))
        {
            return Err(format!("missing request for cpu in container {} of Pod {}", container.name, object.name()));
        }
        let group = if is_warming_up(pod, now) { &mut unready } else { &mut counted };
        group.pods += 1;
        group.requested = group.requested.saturating_add(pod.spec.requests.of("cpu").milli);
        serving |= pod.status.ready;
    }
    if counted.pods == 0 {
        return Err("did not receive metrics for targeted pods (pods might be unready)".into());
    }
    let load = if serving { load } else { 0 };
    let value_over =
        |group: Group| if by_share { load.saturating_mul(100) / group.requested.max(1) } else { load / group.pods };
    let ratio_over = |group: Group| value_over(group) as f64 / target as f64;
    let scaled = |group: Group| (ratio_over(group) * group.pods as f64).ceil().min(f64::from(i32::MAX)) as i64;
    let all =
        Group { pods: counted.pods + unready.pods, requested: counted.requested.saturating_add(unready.requested) };
    let recommended = match ratio_over(counted) {
        // On the way up, unready pods count as idle, so that it does not overshoot while they start.
        ratio if ratio > 1.0 && unready.pods > 0 && ratio_over(all) <= 1.1 => current,
        ratio if ratio > 1.0 && unready.pods > 0 => scaled(all).max(current),
        0.9..=1.1 => current,
        _ => scaled(counted),
    };
    let value = value_over(counted);
    Ok(Reading { pods: counted.pods, value, target, utilization: by_share.then_some(value), recommended })
}

fn pods_of<'a>(store: &'a Store, workload: &'a Object) -> impl Iterator<Item = (&'a Object, &'a Pod)> {
    let sets = store.dependents(workload.id).filter(|it| it.replica_set().is_some()).map(|it| it.id);
    let pods = sets.chain([workload.id]).flat_map(|owner| store.controlled(owner, Kind::Pod));
    pods.filter(|it| it.is_active_pod()).filter_map(|it| Some((&**it, it.pod()?)))
}

/// A pod that turns unready after its first five minutes still counts (upstream: `groupPods`).
fn is_warming_up(pod: &Pod, now: Time) -> bool {
    let status = &pod.status;
    let Some(started) = status.started.filter(|_| status.phase != Phase::Pending) else { return true };
    !status.ready
        && (now - started < Duration::from_secs(300) || status.ready_since - started < Duration::from_secs(30))
}

//! How one pod will behave, drawn from the scenario's rules for its images and from its own probes and hooks.

use std::time::Duration;

use crate::{
    api::{Container, Object, Pod, Probe, RestartPolicy, annotation::DEPLOYER_TYPE, seconds},
    environment::{Behaviour, Environment, Stuck, Wait},
    runtime::Context,
};

pub const NEVER: Duration = Duration::MAX;
const SECOND: Duration = Duration::from_secs(1);

/// A pod with several containers takes the slowest one's timings.
#[derive(Clone, Debug, Default)]
pub struct Life {
    /// From having its volumes until its first container starts.
    pub starts: Duration,
    /// From then until each init container has finished.
    pub inits: Vec<Duration>,
    /// Why the last of those does not finish after all.
    pub init_stuck: Option<Stuck>,
    /// These three count from the start of its ordinary containers.
    pub ready: Duration,
    pub unready: Duration,
    pub exits: Duration,
    pub exit_code: i32,
    /// From its deletion until it has stopped, if its grace period allows.
    pub stops: Duration,
    pub stuck: Option<Stuck>,
}

impl Life {
    pub fn draw(object: &Object, pod: &Pod, environment: &Environment, cx: &mut Context) -> Self {
        let mut wait = |given: Option<Wait>, default: Duration| match given {
            Some(Wait::For(span)) => cx.draw(span),
            Some(Wait::Never) => NEVER,
            None => default,
        };
        let runs_for = environment.tasks_run_for.filter(|_| pod.spec.restart_policy != RestartPolicy::Always);
        let mut life = Self { unready: NEVER, ..Self::default() };
        let sidecars = pod.spec.init_containers.iter().filter(|container| container.is_sidecar());
        for container in pod.spec.containers.iter().chain(sidecars) {
            let rule = behaviour(object, container, environment);
            let starts = wait(rule.starts_in, 2 * SECOND);
            let ready = starts.saturating_add(wait(rule.ready_in, time_to_ready(container)));
            life.starts = life.starts.max(starts);
            life.ready = life.ready.max(ready);
            life.unready = life.unready.min(ready.saturating_add(wait(rule.ready_for, NEVER)));
            life.stops = life.stops.max(wait(rule.stops_in, SECOND + seconds(container.pre_stop_seconds())));
            life.stuck = life.stuck.or(rule.stuck);
            if !container.is_sidecar() {
                life.exits = life.exits.max(starts.saturating_add(wait(rule.exits_in, runs_for.unwrap_or(NEVER))));
                life.exit_code = life.exit_code.max(rule.exit_code.unwrap_or(0));
            }
        }
        for moment in [&mut life.ready, &mut life.unready, &mut life.exits].into_iter().filter(|it| **it != NEVER) {
            *moment = moment.saturating_sub(life.starts);
        }
        for container in &pod.spec.init_containers {
            let rule =
                if container.is_sidecar() { Behaviour::default() } else { behaviour(object, container, environment) };
            let before = life.inits.last().copied().unwrap_or_default();
            let takes = if rule.stuck.is_some() { Duration::ZERO } else { wait(rule.exits_in, Duration::ZERO) };
            life.inits.push(before.saturating_add(takes));
            life.init_stuck = rule.stuck.or(rule.exit_code.filter(|&code| code != 0).map(|_| Stuck::CrashLoopBackOff));
            if life.init_stuck.is_some() {
                break;
            }
        }
        life
    }

    /// The life of a pod that is to be running already when a scenario starts.
    pub fn without_start(self) -> Self {
        Self { starts: Duration::ZERO, inits: Vec::new(), init_stuck: None, ready: Duration::ZERO, stuck: None, ..self }
    }
}

/// A deployer goes by the rules for every image, and a lifecycle hook ends as the rules for `hook-pre` and so on say.
fn behaviour(pod: &Object, container: &Container, environment: &Environment) -> Behaviour {
    let rules = |image: &str| environment.behaviour(image, &pod.meta.labels);
    if !pod.is_deployer_pod() {
        return rules(&container.image);
    }
    let Some(hook) = pod.meta.labels.get(DEPLOYER_TYPE) else {
        let Behaviour { starts_in, stops_in, .. } = environment.behaviour("", &Default::default());
        return Behaviour { starts_in, stops_in, exits_in: Some(Wait::Never), ..Behaviour::default() };
    };
    let (Behaviour { starts_in, stops_in, stuck, .. }, ending) = (rules(&container.image), rules(hook));
    let (stuck, exits_in) =
        (stuck.filter(|&it| it != Stuck::CrashLoopBackOff), ending.exits_in.or(Some(SECOND.into())));
    Behaviour { starts_in, stops_in, stuck, exits_in, exit_code: ending.exit_code, ..Behaviour::default() }
}

/// How long a container that answers at once takes to pass its probes.
///
/// `initialDelaySeconds` only skips ticks, so a delay of 5 with a period of 10 gives 11 seconds, not 5.
fn time_to_ready(container: &Container) -> Duration {
    let first_tick = |probe: &Probe, from: i64, not_before: i64| {
        let period = probe.period_seconds.clamp(1, i32::MAX.into());
        from + ((not_before.clamp(from, from + i64::from(i32::MAX)) - from) as u64).div_ceil(period as u64) as i64
            * period
    };
    // A readiness probe is also fired as soon as the container has started; a startup probe only ever ticks.
    let started =
        container.startup_probe.as_ref().map(|probe| first_tick(probe, 1, probe.initial_delay_seconds.max(2)));
    seconds(container.readiness_probe.as_ref().map_or(started.unwrap_or(0), |probe| {
        let more = probe.success_threshold.saturating_sub(1).saturating_mul(probe.period_seconds);
        first_tick(probe, started.unwrap_or(1), probe.initial_delay_seconds).saturating_add(more)
    }))
}

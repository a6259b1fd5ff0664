//! How the application in each container of a pod behaves, drawn from the scenario's rules for its image.

use std::time::Duration;

use crate::{
    api::{Container, Labels, Object, Pod, RestartPolicy, annotation},
    environment::{Behaviour, Environment, Stuck, Wait},
    runtime::Context,
};

pub const NEVER: Duration = Duration::MAX;
pub const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Init,
    Sidecar,
    Main,
}

/// A length of [`NEVER`] means that it does not happen.
#[derive(Clone, Debug)]
pub struct Application {
    pub role: Role,
    pub pulls_in: Option<Duration>,
    /// What it adds to the start of the pod as a whole, if it has no `pulls_in`.
    pub starts_in: Duration,
    pub listens_in: Duration,
    pub listens_for: Duration,
    pub exits_in: Duration,
    pub exit_code: i32,
    pub runs_out_of_memory: bool,
    pub exits_after_sigterm: Duration,
    pub serves_after_sigterm: bool,
    /// These four state an outcome, in place of what probes and hooks would give.
    pub ready_in: Option<Duration>,
    pub ready_for: Duration,
    pub stops_in: Option<Duration>,
    pub stuck: Option<Stuck>,
}

impl Application {
    /// One for each container, init containers first.
    pub fn draw_all(object: &Object, pod: &Pod, environment: &Environment, cx: &mut Context) -> Vec<Self> {
        let mut draw = |container: &Container, role| Self::draw(object, container, role, environment, cx);
        let mut all: Vec<Self> = pod.spec.containers.iter().map(|it| draw(it, Role::Main)).collect();
        all.extend(
            pod.spec
                .init_containers
                .iter()
                .map(|it| draw(it, if it.is_sidecar() { Role::Sidecar } else { Role::Init })),
        );
        all.rotate_left(pod.spec.containers.len());
        all
    }

    fn draw(object: &Object, container: &Container, role: Role, environment: &Environment, cx: &mut Context) -> Self {
        let rule = behaviour(object, container, environment);
        let mut draw = |given: Option<Wait>| match given? {
            Wait::For(span) => Some(cx.draw(span)),
            Wait::Never => Some(NEVER),
        };
        let is_task = object.pod_spec().is_some_and(|it| it.restart_policy != RestartPolicy::Always);
        let usual_run = match role {
            Role::Init => Duration::ZERO,
            Role::Main if is_task => environment.tasks_run_for.unwrap_or(NEVER),
            _ => NEVER,
        };
        let lasting = |given: Option<Wait>| given.filter(|_| role != Role::Init);
        let adds_to_start = role != Role::Init && rule.pulls_in.is_none();
        let mut it = Self {
            role,
            starts_in: if adds_to_start { draw(rule.starts_in).unwrap_or(2 * SECOND) } else { Duration::ZERO },
            ready_in: draw(lasting(rule.ready_in)),
            ready_for: draw(lasting(rule.ready_for)).unwrap_or(NEVER),
            stops_in: draw(lasting(rule.stops_in)),
            exits_in: draw(rule.exits_in).unwrap_or(usual_run),
            exit_code: rule.exit_code.unwrap_or(0),
            pulls_in: draw(rule.pulls_in),
            listens_in: draw(rule.listens_in).unwrap_or_default(),
            listens_for: draw(rule.listens_for).unwrap_or(NEVER),
            exits_after_sigterm: draw(rule.exits_after_sigterm).unwrap_or(SECOND),
            serves_after_sigterm: rule.serves_after_sigterm == Some(true),
            runs_out_of_memory: false,
            stuck: rule.stuck,
        };
        match it.ready_in {
            Some(NEVER) | None => {}
            Some(ready_in) if rule.listens_in.is_some() => it.listens_in = it.listens_in.min(ready_in),
            // Until it is ready its readiness probe fails, and so must any other probe that asks the same.
            Some(ready_in) if container.liveness_repeats_readiness() => it.listens_in = ready_in,
            Some(_) => {}
        }
        let limit = container.resources.limits.0.get("memory").filter(|it| it.milli > 0);
        let dies_in = if it.listens_in == NEVER { SECOND } else { it.listens_in.max(SECOND) };
        if rule.needs_memory.zip(limit).is_some_and(|(needs, limit)| needs.milli > limit.milli) {
            (it.runs_out_of_memory, it.exits_in, it.exit_code, it.listens_in) = (true, dies_in, 137, NEVER);
        } else if it.stuck == Some(Stuck::CrashLoopBackOff) {
            (it.exits_in, it.exit_code) = (Duration::ZERO, it.exit_code.max(1));
        }
        it
    }
}

/// A deployer goes by the rules for every image, and a lifecycle hook ends as the rules for `hook-pre` and so on say.
fn behaviour(pod: &Object, container: &Container, environment: &Environment) -> Behaviour {
    let rules = |image: &str| environment.behaviour(image, &pod.meta.labels);
    if !pod.is_deployer_pod() {
        return rules(&container.image);
    }
    let Some(hook) = pod.meta.labels.get(annotation::DEPLOYER_TYPE) else {
        let Behaviour { starts_in, pulls_in, stops_in, .. } = environment.behaviour("", &Labels::default());
        return Behaviour { starts_in, pulls_in, stops_in, exits_in: Some(Wait::Never), ..Behaviour::default() };
    };
    let (Behaviour { starts_in, pulls_in, stops_in, stuck, .. }, ending) = (rules(&container.image), rules(hook));
    let (stuck, exits_in) =
        (stuck.filter(|&it| it != Stuck::CrashLoopBackOff), ending.exits_in.or(Some(SECOND.into())));
    Behaviour { starts_in, pulls_in, stops_in, stuck, exits_in, exit_code: ending.exit_code, ..Behaviour::default() }
}

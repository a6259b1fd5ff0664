//! One pod on its way from being bound to running, and on through exits, restarts and back-off.

use std::{hash::BuildHasher, time::Duration};

use rustc_hash::FxBuildHasher;

use super::{Life, NEVER};
use crate::{
    api::{ApiError, Containers, Object, Phase, Pod, RestartPolicy, Text, Time, seconds},
    apiserver::{Named, Why, why},
    environment::{Environment, Stuck},
    runtime::Context,
};

const SECOND: Duration = Duration::from_secs(1);
const CRASH_LOOP: &str = "CrashLoopBackOff";

/// What a kubelet remembers about a pod.
#[derive(Clone, Debug)]
pub struct Run {
    pub life: Life,
    /// Of the images for which the life was drawn.
    digest: u64,
    /// When its present stage began: when it had its volumes, or its containers started, or a back-off did.
    since: Option<Time>,
    /// It has passed its probes since its containers last started.
    was_ready: bool,
    /// Failed pulls, or exits, in a row.
    failures: u32,
    pub stopping_since: Option<Time>,
}

/// What happens to a pod next.
enum Next {
    /// It has just changed, for this reason.
    Changed(Why),
    After(Duration),
    /// The same, in a cycle that has no end.
    Periodically(Duration),
}

/// 10 s after the first failure, doubling to 5 minutes.
fn back_off(failures: u32) -> Duration {
    (10 * SECOND * (1 << failures.saturating_sub(1).min(5))).min(300 * SECOND)
}

fn images_digest(pod: &Pod) -> u64 {
    pod.spec.all_containers().fold(0, |digest, container| FxBuildHasher.hash_one((digest, &container.image)))
}

impl Run {
    pub fn new(object: &Object, pod: &Pod, environment: &Environment, cx: &mut Context) -> Self {
        let mut life = Life::draw(object, pod, environment, cx);
        let mut since = match pod.status.phase {
            Phase::Pending => pod.status.started.filter(|_| pod.status.attached || !pod.spec.needs_attachment()),
            _ if pod.status.ready => Some(cx.now() - life.ready),
            _ => Some(pod.status.since),
        };
        if cx.now() < environment.start && !object.is_deployer_pod() {
            let (ready, start) = (life.ready, environment.start - cx.now());
            life = life.without_start();
            // What would happen to it some time after it is ready counts from the start of the scenario.
            for moment in [&mut life.unready, &mut life.exits].into_iter().filter(|it| **it != NEVER) {
                *moment = start + moment.saturating_sub(ready);
            }
            since = None;
        }
        let (digest, was_ready, failures) = (images_digest(pod), pod.status.ready, pod.status.restarts);
        Self { life, digest, since, was_ready, failures, stopping_since: None }
    }

    /// Makes every change that is due, in one write, and sets a timer for the next.
    pub fn go_on(
        &mut self,
        object: &Object,
        stored: &Pod,
        environment: &Environment,
        cx: &mut Context,
    ) -> Result<(), ApiError> {
        let (mut pod, mut reason, now, before) = (stored.clone(), None, cx.now(), self.clone());
        if self.digest != images_digest(&pod) && !pod.is_finished() {
            (self.life, self.digest) = (Life::draw(object, &pod, environment, cx), images_digest(&pod));
            reason = Some(self.change_image(&mut pod, now));
        }
        let deadline =
            pod.spec.active_deadline_seconds.map(|limit| pod.status.started.unwrap_or(now) + seconds(limit) - now);
        while !pod.is_finished() {
            let next = match pod.status.phase {
                _ if deadline == Some(Duration::ZERO) => {
                    pod.finish(143, now);
                    Next::Changed(why!("it was active for longer than its activeDeadlineSeconds"))
                }
                Phase::Pending => self.start(object, &mut pod, cx),
                _ => self.keep_running(object, &mut pod, cx),
            };
            match next {
                Next::Changed(why) => {
                    reason = Some(why);
                    continue;
                }
                Next::After(NEVER) => {}
                Next::After(delay) => cx.requeue_after(delay),
                Next::Periodically(delay) => cx.requeue_periodically(delay),
            }
            deadline.into_iter().for_each(|left| cx.requeue_after(left));
            break;
        }
        let Some(why) = reason else { return Ok(()) };
        let written = cx.patch(object.id, why, |object| object.edit_pod(|own| own.status = pod.status));
        written.map(drop).inspect_err(|_| *self = before)
    }

    fn elapsed(&mut self, now: Time) -> Duration {
        now - *self.since.get_or_insert(now)
    }

    fn wait(pod: &mut Pod, reason: &'static str, now: Time) {
        pod.status.enter(Containers::Waiting(Text::new_static(reason)), now);
    }

    /// A pending pod: volumes, then the image, then init containers one by one.
    fn start(&mut self, object: &Object, pod: &mut Pod, cx: &mut Context) -> Next {
        let now = cx.now();
        if pod.status.started.is_none() {
            (pod.status.started, pod.status.ready_since) = (Some(now), now.stored());
            Self::wait(pod, "ContainerCreating", now);
            if !pod.spec.init_containers.is_empty() {
                pod.status.enter(Containers::Initializing(0), now);
            }
            return Next::Changed(why!("its node has begun to create it"));
        }
        if !pod.status.attached && pod.spec.needs_attachment() {
            return Next::After(NEVER);
        }
        match pod.waiting_for().map(|reason| reason.trim_start_matches("Init:")) {
            None | Some("ContainerCreating" | "PodInitializing") => {}
            Some("ImagePullBackOff" | "ErrImagePull") => return self.retry_pull(object, pod, cx),
            Some(_) => return Next::After(NEVER),
        }
        let elapsed = self.elapsed(now);
        let Some(elapsed) = elapsed.checked_sub(self.life.starts) else {
            return Self::after(self.life.starts, elapsed);
        };
        let done = self.life.inits.iter().take_while(|&&finished| finished <= elapsed).count();
        if let Some(&next) = self.life.inits.get(done) {
            if pod.status.containers == Containers::Initializing(done as u32) {
                return Self::after(next, elapsed);
            }
            pod.status.enter(Containers::Initializing(done as u32), now);
            return Next::Changed(why!("{} of its init containers have finished", done));
        }
        self.since = Some(now);
        pod.status.stuck_init = self.life.init_stuck.map_or(0, |_| done.saturating_sub(1) as u32);
        let (reason, why) = match (self.life.init_stuck, self.life.stuck) {
            (Some(Stuck::ContainerCreating), _) | (None, Some(Stuck::ContainerCreating)) => return Next::After(NEVER),
            (Some(Stuck::ImagePullBackOff), _) => {
                ("Init:ImagePullBackOff", "the image of an init container cannot be pulled")
            }
            (Some(Stuck::CrashLoopBackOff), _) if pod.spec.restart_policy == RestartPolicy::Never => {
                pod.status.phase = Phase::Failed;
                ("Init:Error", "an init container failed, and the pod's restartPolicy is Never")
            }
            (Some(Stuck::CrashLoopBackOff), _) => ("Init:CrashLoopBackOff", "an init container keeps failing"),
            (None, Some(Stuck::ImagePullBackOff)) => ("ImagePullBackOff", "its image cannot be pulled"),
            (None, Some(Stuck::CrashLoopBackOff)) => {
                pod.status.phase = Phase::Running;
                (CRASH_LOOP, "its container exits as soon as it starts")
            }
            (None, None) => {
                pod.status.phase = Phase::Running;
                self.start_containers(object, pod, cx);
                return Next::Changed(why!("its containers have started"));
            }
        };
        Self::wait(pod, reason, now);
        Next::Changed(why!(why).notable())
    }

    fn after(moment: Duration, elapsed: Duration) -> Next {
        Next::After(if moment == NEVER { NEVER } else { moment - elapsed })
    }

    fn retry_pull(&mut self, object: &Object, pod: &Pod, cx: &mut Context) -> Next {
        let elapsed = self.elapsed(cx.now());
        if self.failures > 0 && elapsed < back_off(self.failures) {
            return Next::Periodically(back_off(self.failures) - elapsed);
        }
        (self.failures, self.since) = (self.failures.saturating_add(1), Some(cx.now()));
        cx.warn(object.id, "Failed", why!("Failed to pull image \"{}\": not found", pod.spec.images()));
        cx.event(object.id, "BackOff", why!("Back-off pulling image \"{}\"", pod.spec.images()));
        Next::Periodically(back_off(self.failures))
    }

    fn start_containers(&mut self, object: &Object, pod: &mut Pod, cx: &mut Context) {
        (self.since, self.was_ready) = (Some(cx.now()), false);
        pod.status.enter(Containers::Running, cx.now());
        cx.event(object.id, "Started", why!("Started container <container>"));
    }

    /// A running pod: probes pass, later perhaps fail, and perhaps it exits.
    fn keep_running(&mut self, object: &Object, pod: &mut Pod, cx: &mut Context) -> Next {
        let (now, elapsed) = (cx.now(), self.elapsed(cx.now()));
        if pod.status.containers != Containers::Running && !pod.status.ready {
            return self.restart(object, pod, elapsed, cx);
        }
        let Life { ready, unready, exits, exit_code, .. } = self.life;
        if elapsed >= exits {
            let policy = pod.spec.restart_policy;
            pod.finish(exit_code, now);
            if policy == RestartPolicy::Always || policy == RestartPolicy::OnFailure && exit_code != 0 {
                pod.status.phase = Phase::Running;
                (self.since, self.failures) = (Some(now), if elapsed > 600 * SECOND { 0 } else { self.failures });
            }
            return Next::Changed(why!("its container exited with code {}", exit_code));
        }
        if !self.was_ready && elapsed >= ready {
            self.was_ready = true;
            pod.status.set_ready(true, now);
            return Next::Changed(if ready.is_zero() {
                why!("its containers have started")
            } else {
                why!("it passed its probes {} after it started", ready)
            });
        }
        if pod.status.ready && elapsed >= unready {
            pod.status.set_ready(false, now);
            cx.warn(object.id, "Unhealthy", why!("Readiness probe failed"));
            return Next::Changed(why!("its readiness probe fails"));
        }
        let next = [ready, unready, exits].into_iter().filter(|&moment| moment > elapsed).min().unwrap_or(NEVER);
        match Self::after(next, elapsed) {
            Next::After(delay) if delay != NEVER && pod.status.restarts > 0 => Self::cycle(pod, delay),
            next => next,
        }
    }

    /// Restarts go on for ever, except in a Job, which gives up.
    fn cycle(pod: &Pod, delay: Duration) -> Next {
        let endless = pod.spec.restart_policy == RestartPolicy::Always || pod.status.restarts > 20;
        if endless { Next::Periodically(delay) } else { Next::After(delay) }
    }

    /// The first restart comes as soon as the kubelet notices, and the later ones after a growing back-off.
    fn restart(&mut self, object: &Object, pod: &mut Pod, elapsed: Duration, cx: &mut Context) -> Next {
        let delay = if self.failures == 0 { SECOND } else { back_off(self.failures) };
        if pod.spec.restart_policy == RestartPolicy::Never
            || pod.waiting_for().is_some_and(|reason| reason != CRASH_LOOP)
        {
            return Next::After(NEVER);
        }
        if elapsed >= delay {
            (self.failures, pod.status.restarts) =
                (self.failures.saturating_add(1), pod.status.restarts.saturating_add(1));
            self.start_containers(object, pod, cx);
            if self.life.stuck.is_none() {
                return Next::Changed(why!("its container was restarted (restart {})", pod.status.restarts));
            }
        } else if elapsed < SECOND || pod.waiting_for().is_some() {
            return Self::cycle(pod, if pod.waiting_for().is_some() { delay } else { SECOND } - elapsed);
        }
        Self::wait(pod, CRASH_LOOP, cx.now());
        cx.warn(
            object.id,
            "BackOff",
            why!("Back-off restarting failed container <container> in pod {}", Named(object.id)),
        );
        Next::Changed(why!("it keeps exiting, so its next restart waits {}", back_off(self.failures)))
    }

    /// A pod whose image is changed in place starts over, as the same pod.
    fn change_image(&mut self, pod: &mut Pod, now: Time) -> Why {
        pod.status.restarts += u32::from(pod.status.phase == Phase::Running);
        (pod.status.phase, self.since, self.failures) = (Phase::Pending, None, 0);
        pod.status.set_ready(false, now);
        Self::wait(pod, "ContainerCreating", now);
        why!("its image was changed, so its containers start again")
    }
}

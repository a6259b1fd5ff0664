//! What a sync does: mounts, pulls, starts and restarts, each with its back-off.

use std::{sync::Arc, time::Duration};

use super::{
    application::{Application, Role, SECOND},
    container::ContainerWorker,
    stop::StopCause,
    worker::{PodSync, PodWorker},
};
use crate::{
    api::{
        Container, NeededBy, ObjectReference, ProbeKind, ReferenceKind, Terminated, Time, Waiting, WaitingReason,
        seconds, text,
    },
    apiserver::{ContainerImage, ContainerName, why},
    environment::Stuck,
};

/// A sync that has failed is repeated after 10 to 15 seconds, so every back-off ends at a multiple of that.
pub const RESYNC: Duration = Duration::from_secs(12);
/// How long the kubelet takes to notice that a container has exited.
const RELIST: Duration = SECOND;

/// Each has the place of its container.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Kill(usize),
    /// Starts it again in the sync that has killed it.
    Restart(usize),
    Start(usize),
    Pull(usize),
    FinishPull(usize),
    Run(usize),
    /// Has the next sync come at once, since this one has changed something.
    Resync,
}

/// 10 s at first, doubling to 5 minutes.
pub fn longer(back_off: Duration) -> Duration {
    (2 * back_off).clamp(10 * SECOND, 300 * SECOND)
}

impl PodSync<'_, '_> {
    /// Decides what this sync does (upstream: `computePodActions`).
    pub fn plan_actions(&mut self) {
        if !self.worker.has_sandbox && !self.create_sandbox() {
            return;
        }
        let (policy, PodWorker { containers, actions, .. }) = (self.pod.spec.restart_policy, &mut *self.worker);
        let main = || containers.iter().filter(|it| it.role() == Role::Main);
        let is_initialized = main().any(|it| it.run.is_some() || it.last_exit.is_some());
        let mut is_over = is_initialized && main().all(|it| it.run.is_none() && !it.should_start(policy));
        for (place, container) in containers.iter().enumerate() {
            match &container.run {
                _ if container.role() == Role::Init && is_initialized => continue,
                Some(run) if run.killed_by.is_some() => actions.extend([Action::Kill(place), Action::Restart(place)]),
                None if container.application.stuck == Some(Stuck::ContainerCreating) => {}
                None if container.should_start(policy) => actions.push_back(Action::Start(place)),
                _ => {}
            }
            let lets_next_start = match container.role() {
                Role::Init => {
                    container.run.is_none() && container.last_exit.as_ref().is_some_and(|it| it.exit_code == 0)
                }
                Role::Sidecar => is_initialized || container.run.as_ref().is_some_and(|it| it.has_started),
                Role::Main => true,
            };
            if !lets_next_start {
                is_over = container.run.is_none() && !container.should_start(policy);
                break;
            }
        }
        if is_over {
            self.stop(StopCause::Done, self.now, seconds(self.pod.spec.grace));
        }
    }

    /// Returns false while a volume is not there.
    fn create_sandbox(&mut self) -> bool {
        if !self.pod.status.attached && self.pod.spec.needs_attachment() {
            return false;
        }
        if self.now < self.environment.start && !self.object.is_deployer_pod() {
            self.start_at_once();
            return false;
        }
        if let Some(missing) = self.cx.server().first_missing(self.object, |it| matches!(it, NeededBy::Volume(_))) {
            self.fail_mount(missing);
            return false;
        }
        let applications = || self.worker.containers.iter().map(|it| &it.application);
        if applications().any(|it| it.stuck == Some(Stuck::ContainerCreating)) {
            return false;
        }
        // A pod from a dump has had some of its time already.
        let is_first_try =
            self.pod.status.given.is_some() && self.worker.mount_attempts == 0 && self.pod.status.attached;
        let since = if is_first_try || !self.pod.spec.needs_attachment() && self.worker.mount_attempts == 0 {
            self.started()
        } else {
            self.now
        };
        self.worker.busy_until = since + applications().map(|it| it.starts_in).max().unwrap_or_default();
        self.worker.has_sandbox = true;
        true
    }

    /// The retries of a mount double, up to about two minutes.
    fn fail_mount(&mut self, missing: &ObjectReference) {
        let (NeededBy::Volume(volume), kind) = (&missing.needed_by, missing.kind.name().to_lowercase()) else { return };
        let cause = match (&missing.key, missing.kind) {
            (None, _) => format!("{kind} {:?} not found", missing.name),
            (Some(key), ReferenceKind::Secret) => format!("references non-existent secret key: {key}"),
            (Some(key), _) => format!("configmap references non-existent config key: {key}"),
        };
        self.cx.warn(
            self.object.id,
            "FailedMount",
            why!("MountVolume.SetUp failed for volume \"{}\" : {}", volume, cause),
        );
        let wait = SECOND * (1 << self.worker.mount_attempts.saturating_sub(1).min(7)).min(122);
        (self.worker.mount_attempts, self.worker.next_sync) = (self.worker.mount_attempts + 1, self.now + wait);
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::Kill(place) => self.kill_for_probe(place),
            Action::Restart(place) => {
                // The kubelet still takes it for running, so it counts the back-off from the exit before this one.
                let container = &self.worker.containers[place];
                if container.should_start(self.pod.spec.restart_policy) {
                    self.start_unless_backing_off(place, container.exit_before.clone());
                }
            }
            Action::Start(place) => {
                let exit = self.worker.containers[place].last_exit.clone();
                if self.start_unless_backing_off(place, exit.clone())
                    && let Some(finished) = exit.and_then(|it| it.finished_at)
                {
                    self.worker.busy_until = finished + RELIST;
                }
            }
            Action::Pull(place) => self.pull(place),
            Action::FinishPull(place) => self.finish_pull(place),
            Action::Run(place) => self.run_container(place),
            Action::Resync => self.worker.next_sync = self.now,
        }
    }

    pub fn spec(&self, place: usize) -> &'_ Container {
        let (inits, spec) = (self.pod.spec.init_containers.len(), &self.pod.spec);
        if place < inits { &spec.init_containers[place] } else { &spec.containers[place - inits] }
    }

    /// Upstream: `doBackOff`. A run of ten minutes resets the back-off.
    fn start_unless_backing_off(&mut self, place: usize, exit: Option<Arc<Terminated>>) -> bool {
        let container = &mut self.worker.containers[place];
        if let Some((started, finished)) = exit.and_then(|it| Some((it.started_at, it.finished_at?))) {
            if started.is_some_and(|started| finished - started > 600 * SECOND) {
                container.restart_back_off = Duration::ZERO;
            }
            let (length, meta) = (container.restart_back_off, &self.object.meta);
            if self.now < finished + length {
                let pod = format!("{}_{}({})", meta.name, meta.namespace, meta.uid);
                let name = self.spec(place).name.clone();
                self.cx.warn(
                    self.object.id,
                    "BackOff",
                    why!("Back-off restarting failed container {} in pod {}", &name, pod.as_str()),
                );
                let length_as_go = if length < 60 * SECOND {
                    text!("{}s", length.as_secs())
                } else {
                    text!("{}m{}s", length.as_secs() / 60, length.as_secs() % 60)
                };
                let message = text!("back-off {length_as_go} restarting failed container={name} pod={pod}");
                self.fail(place, Waiting { reason: WaitingReason::CrashLoopBackOff, message }, finished + length);
                return false;
            }
            container.restart_back_off = longer(length);
        }
        self.worker.actions.push_front(Action::Pull(place));
        true
    }

    /// Notes why a container could not start. The next sync reports that, and none tries again before `retry`.
    fn fail(&mut self, place: usize, error: Waiting, retry: Time) {
        let is_reported =
            self.worker.reported.status.containers[place].waiting().is_some_and(|it| it.reason == error.reason);
        let syncs =
            if is_reported { (retry - self.now).as_millis().div_ceil(RESYNC.as_millis()).max(1) as u32 } else { 1 };
        // The new sandbox is a change too, and brings a sync at once.
        let is_first_sync = self.worker.reported.status.ip.is_none();
        let next = if is_first_sync { self.now } else { self.now + RESYNC * syncs };
        self.worker.next_sync = self.worker.next_sync.min(next);
        self.worker.containers[place].error = Some(error);
    }

    fn pull(&mut self, place: usize) {
        let (id, image) = (self.object.id, self.spec(place).image.clone());
        let same_image = |(it, spec): (&ContainerWorker, &Container)| it.is_pulled && spec.image == image;
        let is_pulled = self.worker.containers.iter().zip(self.pod.spec.all_containers()).any(same_image);
        let container = &self.worker.containers[place];
        if is_pulled {
            self.cx.event(
                id,
                "Pulled",
                why!("Container image \"{}\" already present on machine", ContainerImage(id, place)),
            );
            self.worker.actions.push_front(Action::Run(place));
        } else if let Some((failed, length)) = container.pull_back_off.filter(|it| self.now < it.0 + it.1) {
            self.cx.event(id, "BackOff", why!("Back-off pulling image \"{}\"", &image));
            self.cx.warn(id, "Failed", why!("Error: ImagePullBackOff"));
            self.fail(place, pull_back_off(&image), failed + length);
        } else {
            self.cx.event(id, "Pulling", why!("Pulling image \"{}\"", ContainerImage(id, place)));
            self.worker.busy_until = self.now + container.application.pulls_in.unwrap_or_default();
            self.worker.actions.push_front(Action::FinishPull(place));
        }
    }

    fn finish_pull(&mut self, place: usize) {
        let (id, image) = (self.object.id, self.spec(place).image.clone());
        let container = &mut self.worker.containers[place];
        if container.application.stuck != Some(Stuck::ImagePullBackOff) {
            container.is_pulled = true;
            let took = container.application.pulls_in.unwrap_or(container.application.starts_in);
            self.cx.event(
                id,
                "Pulled",
                why!("Successfully pulled image \"{}\" in {}", ContainerImage(id, place), took),
            );
            return self.worker.actions.push_front(Action::Run(place));
        }
        let length = longer(container.pull_back_off.map_or(Duration::ZERO, |it| it.1));
        container.pull_back_off = Some((self.now, length));
        let failure = Waiting {
            reason: WaitingReason::ErrImagePull,
            message: text!("failed to pull and unpack image {image:?}: not found"),
        };
        // Without `pulls_in` the scenario states only the outcome, and the two reasons do not alternate.
        let error = if container.application.pulls_in.is_some() { failure } else { pull_back_off(&image) };
        self.cx.warn(id, "Failed", why!("Failed to pull image \"{}\": not found", &image));
        self.cx.warn(id, "Failed", why!("Error: ErrImagePull"));
        self.fail(place, error, self.now + length);
    }

    fn run_container(&mut self, place: usize) {
        let (id, now, pod_started) = (self.object.id, self.now, self.started());
        let Some(spec) = self.pod.spec.all_containers().nth(place) else { return };
        if let Some(missing) = self
            .cx
            .server()
            .first_missing(self.object, |it| matches!(it, NeededBy::Container(name) if *name == spec.name))
        {
            let (kind, name) = (missing.kind.name(), &missing.name);
            let message = match &missing.key {
                Some(key) => text!("couldn't find key {key} in {kind} {}/{name}", self.object.namespace()),
                None => text!("{} {name:?} not found", kind.to_lowercase()),
            };
            self.cx.warn(id, "Failed", why!("Error: {}", &message));
            return self.fail(place, Waiting { reason: WaitingReason::CreateContainerConfigError, message }, now);
        }
        let container = &mut self.worker.containers[place];
        container.restart_count += u32::from(container.last_exit.is_some());
        let process = container.start(place, spec, pod_started, now).process;
        self.cx.report_process(id, process);
        self.cx.event(id, "Created", why!("Created container: {}", ContainerName(id, place)));
        self.cx.event(id, "Started", why!("Started container {}", ContainerName(id, place)));
        for kind in ProbeKind::ALL {
            if let Some(port) = spec.unknown_probe_port(kind) {
                let rule =
                    "{} probe errored and resulted in unknown state: strconv.Atoi: parsing \"{}\": invalid syntax";
                self.cx.warn(id, "Unhealthy", why!(rule, format!("{kind:?}"), port));
            }
        }
        self.worker.busy_until = now + seconds(spec.hook_seconds("postStart"));
        self.worker.actions.push_front(Action::Resync);
    }

    /// A container whose image is changed in place is stopped and started again, in the same pod.
    pub fn follow_spec(&mut self) {
        let old = std::mem::replace(&mut self.worker.reported.spec, self.pod.spec.clone());
        if !self.worker.has_sandbox {
            self.worker.next_sync =
                self.worker.next_sync.min(if self.worker.mount_attempts == 0 { self.now } else { Time::NEVER });
        }
        if Arc::ptr_eq(&old, &self.pod.spec)
            || old.all_containers().map(|it| &it.image).eq(self.pod.spec.all_containers().map(|it| &it.image))
        {
            return;
        }
        let applications = Application::draw_all(self.object, self.pod, self.environment, self.cx);
        for (place, (before, mut application)) in old.all_containers().zip(applications).enumerate() {
            if before.image == self.spec(place).image {
                continue;
            }
            application.pulls_in =
                application.pulls_in.or(Some(application.starts_in).filter(|_| self.worker.has_sandbox));
            let container = &mut self.worker.containers[place];
            (container.application, container.is_pulled, container.pull_back_off) = (application, false, None);
            (container.restart_back_off, self.worker.next_sync) = (Duration::ZERO, self.now);
            if container.run.is_some() {
                self.worker.actions.extend([Action::Kill(place), Action::Restart(place)]);
            }
        }
    }
}

fn pull_back_off(image: &str) -> Waiting {
    Waiting { reason: WaitingReason::ImagePullBackOff, message: text!("Back-off pulling image {image:?}") }
}

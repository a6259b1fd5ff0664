//! The descriptions of the kinds that make pods.

use std::sync::Arc;

use super::page::{Date, Page, put};
use crate::{
    api::{
        CronJob, DaemonSet, Deployment, DeploymentConfig, Job, Kind, Object, Phase, ReplicaSet, StatefulSet, Truth,
        human_age,
    },
    apiserver::{ApiServer, Store},
    clients::{
        kubectl::columns::{joined, or, or_none},
        oc::spoken_age,
    },
    workloads::{is_current, revisions},
};

fn pods_status(owner: &Object, store: &Store) -> String {
    let pods = || store.controlled(owner.id, Kind::Pod).filter_map(|it| it.pod());
    let [running, waiting, succeeded, failed] = [Phase::Running, Phase::Pending, Phase::Succeeded, Phase::Failed]
        .map(|phase| pods().filter(|pod| pod.status.phase == phase).count());
    format!("Pods Status:\t{running} Running / {waiting} Waiting / {succeeded} Succeeded / {failed} Failed")
}

fn selector(object: &Object) -> String {
    format!("Selector:\t{}", or(object.selector(), "<none>"))
}

fn replicas(set: &ReplicaSet) -> String {
    format!("Replicas:\t{} current / {} desired", set.status.replicas, set.spec.replicas)
}

impl Page {
    pub fn deployment(&mut self, object: &Object, Deployment { spec, status }: &Deployment, store: &Store) {
        self.created(object);
        self.marks(object);
        self.line(selector(object));
        put!(
            self,
            "Replicas:\t{} desired | {} updated | {} total | {} available | {} unavailable",
            spec.replicas,
            status.updated_replicas,
            status.replicas,
            status.available_replicas,
            status.unavailable_replicas
        );
        put!(self, "StrategyType:\t{:?}\nMinReadySeconds:\t{}", spec.strategy.kind, spec.min_ready_seconds);
        if !spec.is_recreate() {
            let (surge, unavailable) = spec.strategy.limits();
            put!(self, "RollingUpdateStrategy:\t{unavailable} max unavailable, {surge} max surge");
        }
        self.template(&spec.template);
        self.conditions(&status.conditions);
        for (title, new) in [("OldReplicaSets", false), ("NewReplicaSet", true)] {
            let sets =
                store.controlled(object.id, Kind::ReplicaSet).filter(|set| is_current(store, object, set) == new);
            let counted = sets
                .filter_map(|it| Some((it.name(), it.replica_set()?)))
                .map(|(name, set)| format!("{name} ({}/{} replicas created)", set.status.replicas, set.spec.replicas));
            put!(self, "{title}:\t{}", or_none(counted.collect::<Vec<_>>().join(", ")));
        }
    }

    pub fn replica_set(&mut self, object: &Object, set: &ReplicaSet, store: &Store) {
        self.line(selector(object));
        self.marks(object);
        if object.built_in_kind() == Kind::ReplicaSet {
            self.controlled_by(object);
        }
        self.line(replicas(set));
        self.line(pods_status(object, store));
        self.template(&set.spec.template);
        self.conditions(&set.status.conditions);
    }

    pub fn config(
        &mut self,
        object: &Object,
        DeploymentConfig { spec, status }: &DeploymentConfig,
        server: &ApiServer,
    ) {
        put!(self, "Created:\t{} ago", spoken_age(server.now() - object.meta.created));
        self.labels("Labels", &object.meta.labels);
        self.labels("Annotations", &object.meta.annotations);
        put!(self, "Latest Version:\t{}", or(Some(status.latest_version).filter(|it| *it > 0), "Not deployed"));
        put!(self, "{}\nReplicas:\t{}", selector(object), spec.replicas);
        if spec.paused {
            put!(self, "Paused:\tyes");
        }
        let triggers = spec.triggers.iter().map(|trigger| match &trigger.image_change_params {
            Some(it) => format!("Image({}, auto={})", it.from.name.replace(':', "@"), it.automatic),
            None => "Config".into(),
        });
        put!(self, "Triggers:\t{}", or_none(triggers.collect::<Vec<_>>().join(", ")));
        put!(self, "Strategy:\t{:?}\nTemplate:", spec.strategy.kind);
        self.template(&spec.template);
        put!(self, "");
        let all = revisions(server.store(), object);
        if all.is_empty() {
            put!(self, "Latest Deployment:\t<none>");
        }
        for rollout in all.iter().rev().take(3) {
            self.rollout(rollout, rollout.rollout_version() == status.latest_version, server);
        }
        put!(self, "");
    }

    fn rollout(&mut self, object: &Arc<Object>, latest: bool, server: &ApiServer) {
        put!(self, "Deployment #{}{}:", object.rollout_version(), if latest { " (latest)" } else { "" });
        if latest {
            put!(self, "\tName:\t{}", object.name());
        }
        put!(self, "\tCreated:\t{} ago", spoken_age(server.now() - object.meta.created));
        put!(self, "\tStatus:\t{}\n\t{}", object.rollout_phase().name(), or(object.replica_set().map(replicas), ""));
        if latest {
            put!(self, "\t{}\n\tLabels:\t{}", selector(object), or_none(&object.meta.labels));
            put!(self, "\t{}", pods_status(object, server.store()));
        }
    }

    pub fn stateful_set(&mut self, object: &Object, StatefulSet { spec, status }: &StatefulSet, store: &Store) {
        self.created(object);
        self.line(selector(object));
        self.marks(object);
        put!(self, "Replicas:\t{} desired | {} total", spec.replicas, status.replicas);
        put!(self, "Update Strategy:\t{:?}", spec.update_strategy.kind);
        if spec.update_strategy.rolling_update.is_some() {
            put!(self, "  Partition:\t{}", spec.update_strategy.partition());
        }
        self.line(pods_status(object, store));
        self.template(&spec.template);
        put!(self, "Volume Claims:{}", if spec.volume_claim_templates.is_empty() { "\t<none>" } else { "" });
        for claim in &spec.volume_claim_templates {
            let modes = joined(claim.spec.access_modes.iter().map(|mode| format!("{mode:?}")));
            put!(self, "  Name:\t{}\n  Access Modes:\t[{modes}]", claim.metadata.name);
        }
    }

    pub fn daemon_set(&mut self, object: &Object, DaemonSet { spec, status }: &DaemonSet, store: &Store) {
        put!(self, "{}\nNode-Selector:\t{}", selector(object), or_none(&spec.template.spec.node_selector));
        self.marks(object);
        put!(self, "Desired Number of Nodes Scheduled: {}", status.desired_number_scheduled);
        put!(self, "Current Number of Nodes Scheduled: {}", status.current_number_scheduled);
        put!(self, "Number of Nodes Scheduled with Up-to-date Pods: {}", status.updated_number_scheduled);
        put!(self, "Number of Nodes Scheduled with Available Pods: {}", status.number_available);
        put!(self, "Number of Nodes Misscheduled: {}", status.number_misscheduled);
        self.line(pods_status(object, store));
        self.template(&spec.template);
    }

    pub fn job(&mut self, object: &Object, Job { spec, status }: &Job) {
        self.line(selector(object));
        self.marks(object);
        self.controlled_by(object);
        put!(self, "Parallelism:\t{}\nCompletions:\t{}", spec.parallelism, or(spec.completions, "<unset>"));
        put!(self, "Completion Mode:\t{}\nSuspend:\t{}", spec.completion_mode, spec.suspend);
        put!(self, "Backoff Limit:\t{}", spec.backoff_limit);
        let date = |time| Date::of(time).rfc1123();
        let optional = [
            ("TTL Seconds After Finished", spec.ttl_seconds_after_finished.map(|it| it.to_string())),
            ("Start Time", status.start_time.map(date)),
            ("Completed At", status.completion_time.map(date)),
            ("Duration", status.start_time.zip(status.completion_time).map(|(start, end)| human_age(end - start))),
            ("Active Deadline Seconds", spec.active_deadline_seconds.map(|it| format!("{it}s"))),
        ];
        for (title, value) in optional {
            value.into_iter().for_each(|value| put!(self, "{title}:\t{value}"));
        }
        let (active, ready, succeeded, failed) = (status.active, status.ready, status.succeeded, status.failed);
        put!(self, "Pods Statuses:\t{active} Active ({ready} Ready) / {succeeded} Succeeded / {failed} Failed");
        if spec.is_indexed() {
            put!(self, "Completed Indexes:\t{}", or_none(status.completed_indexes.to_string()));
        }
        self.template(&spec.template);
    }

    pub fn cron_job(&mut self, object: &Object, CronJob { spec, status }: &CronJob) {
        self.marks(object);
        put!(self, "Schedule:\t{}\nConcurrency Policy:\t{:?}", spec.schedule, spec.concurrency_policy);
        put!(self, "Suspend:\t{}", Truth::from(spec.suspend));
        put!(self, "Successful Job History Limit:\t{}", spec.successful_jobs_history_limit);
        put!(self, "Failed Job History Limit:\t{}", spec.failed_jobs_history_limit);
        let deadline = spec.starting_deadline_seconds.map(|it| format!("{it}s"));
        put!(self, "Starting Deadline Seconds:\t{}\nSelector:\t<unset>", or(deadline, "<unset>"));
        let job = &spec.job_template.spec;
        put!(self, "Parallelism:\t{}", or(job.rest.get("parallelism"), "<unset>"));
        put!(self, "Completions:\t{}", or(job.rest.get("completions"), "<unset>"));
        if let Some(deadline) = job.rest.get("activeDeadlineSeconds") {
            put!(self, "Active Deadline Seconds:\t{deadline}s");
        }
        self.template(&job.template);
        put!(
            self,
            "Last Schedule Time:\t{}",
            or(status.last_schedule_time.map(|it| Date::of(it).rfc1123()), "<unset>")
        );
        let active: Vec<&str> = status.active.iter().map(|it| it.name.as_str()).collect();
        put!(self, "Active Jobs:\t{}", or_none(active.join(", ")));
    }
}

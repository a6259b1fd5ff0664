//! `describe`: an object, what it controls and its events, for people to read.

mod cluster;
mod page;
mod pods;
mod services;
mod workloads;

use clap::{ArgAction, Args};

use self::page::{Page, put};
use super::{
    columns::{align, align_with_tabs},
    targets::Targets,
};
use crate::{
    api::{Body, Kind, Object, Template, human_age},
    apiserver::ApiServer,
    clients::{
        action::Action,
        call::{Call, Outcome},
        jsonpath::plain,
    },
    manifest::{Error, Files, yaml},
};

pub use self::page::Date;

#[derive(Args)]
pub struct Describe {
    #[command(flatten)]
    targets: Targets,
    #[arg(long, action = ArgAction::Set, default_value_t = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    show_events: bool,
}

impl Action for Describe {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let mut found = self.targets.look_up(call)?;
        if found.objects.is_empty() && found.missing.is_empty() {
            found.report_emptiness(&self.targets, call);
        }
        // A name that nothing has is taken for a prefix.
        if let ([of], [_]) = (&found.types[..], &found.missing[..]) {
            let prefixes = self.targets.names_of(&of.kind);
            found.objects = self.targets.list(call, of);
            found.objects.retain(|object| prefixes.iter().any(|prefix| object.name().starts_with(prefix)));
            found.missing.retain(|_| found.objects.is_empty());
        }
        let pages: Vec<_> = found.objects.iter().map(|object| self.page(object, call.client.server())).collect();
        call.task.stdout += &pages.join("\n\n");
        found.report_missing(call);
        Ok(())
    }
}

impl Describe {
    fn page(&self, object: &Object, server: &ApiServer) -> String {
        let mut page = Page::default();
        put!(page, "Name:\t{}", object.name());
        if !object.meta.namespace.is_empty() {
            put!(page, "Namespace:\t{}", object.meta.namespace);
        }
        match &object.body {
            Body::Pod(pod) => page.pod(object, pod, server.now()),
            Body::Deployment(it) => page.deployment(object, it, server.store()),
            Body::ReplicaSet(it) | Body::ReplicationController(it) => page.replica_set(object, it, server.store()),
            Body::DeploymentConfig(it) => page.config(object, it, server),
            Body::StatefulSet(it) => page.stateful_set(object, it, server.store()),
            Body::DaemonSet(it) => page.daemon_set(object, it, server.store()),
            Body::Service(it) => page.service(object, &it.spec, server.store()),
            Body::Job(it) => page.job(object, it),
            Body::CronJob(it) => page.cron_job(object, it),
            Body::Node(it) => page.node(object, it, server),
            Body::PodDisruptionBudget(it) => page.budget(it),
            Body::HorizontalPodAutoscaler(it) => page.autoscaler(object, it),
            Body::ResourceQuota(it) => page.quota(it, server.quota_used(object.id).unwrap_or(&it.status.used)),
            _ if let Some(limits) = object.limit_range() => page.limit_range(&limits),
            _ if object.kind() == "PriorityClass" => page.priority_class(object),
            _ => page.anything(object),
        }
        if self.show_events && !matches!(object.kind(), "ResourceQuota" | "LimitRange") {
            page.events(object, server);
        }
        if object.built_in_kind() == Kind::DeploymentConfig {
            align_with_tabs(&page.text, 2)
        } else {
            align(&page.text, 0, 2)
        }
    }
}

/// A pod template with its tabs left in, as `rollout history --revision` prints it.
pub fn template(template: &Template) -> String {
    let mut page = Page::default();
    page.template(template);
    page.text
}

impl Page {
    /// A kind with no page of its own shows its fields as YAML.
    fn anything(&mut self, object: &Object) {
        self.marks(object);
        let mut json = object.to_json();
        put!(self, "API Version:\t{}\nKind:\t{}", plain(&json["apiVersion"]), plain(&json["kind"]));
        if let Some(fields) = json.as_object_mut() {
            fields.retain(|key, _| !["apiVersion", "kind", "metadata"].contains(&key.as_str()));
            if !fields.is_empty() {
                self.text += &yaml::write(&json);
            }
        }
    }

    fn events(&mut self, object: &Object, server: &ApiServer) {
        let events = server.events(|id| id == object.id);
        if events.is_empty() {
            return put!(self, "Events:\t<none>");
        }
        put!(self, "Events:\n  Type\tReason\tAge\tFrom\tMessage\n  ----\t------\t----\t----\t-------");
        for event in events {
            let mut age = human_age(server.now() - event.last);
            if event.count > 1 {
                age += &format!(" (x{} over {})", event.count, human_age(server.now() - event.first));
            }
            put!(self, "  {}\t{}\t{age}\t{}\t{}", event.kind(), event.reason, event.source, event.message.trim());
        }
    }
}

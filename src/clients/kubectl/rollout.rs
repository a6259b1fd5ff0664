//! `rollout history`, `undo`, `pause`, `resume` and `restart`. All of them work in the client, by plain writes.

use std::sync::Arc;

use clap::Args;

use super::{
    columns::{align, align_with_tabs},
    describe,
    targets::Targets,
};
use crate::{
    api::{
        Kind, Object, Template,
        annotation::{CHANGE_CAUSE, NOT_COPIED, RESTARTED_AT, ROLLOUT_REASON, TEMPLATE_HASH},
    },
    clients::{
        action::Action,
        call::{Call, Failure, Outcome, failure, group_kind, reference},
        oc,
    },
    manifest::{Error, Files},
    workloads::{revision_of, revisions},
};

fn has_history(object: &Object) -> bool {
    object.rolls_out()
}

fn stored_template(revision: &Object) -> Option<&Template> {
    revision.template().or(revision.revision().map(|it| &it.data.spec.template))
}

/// `error: deployments.apps "web" is already paused`.
pub fn objection(object: &Object, problem: &str) -> Failure {
    failure!("{} {:?} {problem}", object.resource(), object.name())
}

#[derive(Args)]
pub struct History {
    #[command(flatten)]
    targets: Targets,
    #[arg(long, default_value_t = 0)]
    revision: u32,
}

impl Action for History {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| {
            if !has_history(object) {
                return Err(failure!("no history viewer has been implemented for {:?}", group_kind(object)));
            }
            let all = revisions(call.store(), object);
            let (title, text) = match self.revision {
                _ if all.is_empty() => (String::new(), "No rollout history found.".into()),
                0 => (String::new(), overview(object, &all)),
                number => (format!("with revision #{number}"), details(&all, number.into())?),
            };
            call.say(format_args!("{} {title}\n{text}", reference(object)));
            Ok(())
        })
    }
}

fn overview(workload: &Object, revisions: &[Arc<Object>]) -> String {
    if workload.built_in_kind() == Kind::DeploymentConfig {
        let rows = revisions.iter().map(|it| {
            let cause = it.meta.annotations.get(ROLLOUT_REASON).unwrap_or("<unknown>");
            format!("{}\t{}\t{cause}\n", revision_of(it), it.rollout_phase().name())
        });
        return align_with_tabs(&format!("REVISION\tSTATUS\tCAUSE\n{}", rows.collect::<String>()), 1);
    }
    let rows = revisions
        .iter()
        .map(|it| format!("{}\t{}\n", revision_of(it), it.meta.annotations.get(CHANGE_CAUSE).unwrap_or("<none>")));
    align(&format!("REVISION\tCHANGE-CAUSE\n{}", rows.collect::<String>()), 0, 2)
}

fn details(revisions: &[Arc<Object>], number: i64) -> Result<String, Failure> {
    let found = revisions.iter().find(|it| revision_of(it) == number).and_then(|it| Some((it, stored_template(it)?)));
    let (revision, template) = found.ok_or_else(|| failure!("unable to find the specified revision"))?;
    let mut template = template.clone();
    if let Some(cause) =
        revision.meta.annotations.get(CHANGE_CAUSE).filter(|_| revision.built_in_kind() == Kind::ReplicaSet)
    {
        template.metadata.annotations.set(CHANGE_CAUSE, cause);
    }
    Ok(describe::template(&template))
}

#[derive(Args)]
pub struct Undo {
    #[command(flatten)]
    targets: Targets,
    #[arg(long, default_value_t = 0)]
    to_revision: u32,
}

impl Action for Undo {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.targets.each(call, |call, object| match object.built_in_kind() {
            Kind::DeploymentConfig => oc::undo(call, object, self.to_revision.into()),
            _ if has_history(object) => self.undo(call, object),
            _ => Err(failure!("no rollbacker has been implemented for {:?}", group_kind(object))),
        })
    }
}

impl Undo {
    /// Copies an old template back. Replicas and strategy stay as they are, and an ordinary rollout follows.
    fn undo(&self, call: &mut Call, workload: &Object) -> Outcome {
        let (all, wanted) = (revisions(call.store(), workload), self.to_revision);
        let is_deployment = workload.built_in_kind() == Kind::Deployment;
        let found = match wanted {
            0 => all.iter().nth_back(1),
            _ => all.iter().find(|it| revision_of(it) == i64::from(wanted)),
        };
        let (revision, template) =
            found.and_then(|it| Some((it, stored_template(it)?))).ok_or_else(|| match wanted {
                0 if is_deployment => failure!("no rollout history found for deployment {:?}", workload.name()),
                0 => failure!("no last revision to roll back to"),
                _ => failure!("unable to find specified revision {wanted} in history"),
            })?;
        if workload.is_paused() {
            return Err(failure!(
                "you cannot rollback a paused deployment; resume it first with 'kubectl rollout resume' and try again"
            ));
        }
        if workload.template().is_some_and(|current| current.same_as(template)) {
            call.announce(workload, &format!("skipped rollback (current template already matches revision {wanted})"));
            return Ok(());
        }
        let mut template = template.clone();
        template.metadata.labels.remove(TEMPLATE_HASH);
        template.metadata.rest.remove("$patch");
        call.client.edit(workload.id, |object| {
            if is_deployment {
                let own = workload.meta.annotations.iter().filter(|(key, _)| NOT_COPIED.contains(key));
                let copied = revision.meta.annotations.iter().filter(|(key, _)| !NOT_COPIED.contains(key));
                object.meta.annotations = own.chain(copied).collect();
            }
            if let Some(current) = object.template_mut() {
                *current = template;
            }
        })?;
        call.announce(workload, "rolled back");
        Ok(())
    }
}

/// `pause`, or else `resume`.
#[derive(Args)]
pub struct Pause<const PAUSED: bool> {
    #[command(flatten)]
    targets: Targets,
}

impl<const PAUSED: bool> Action for Pause<PAUSED> {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let (unsupported, repeated, result) = match PAUSED {
            true => ("pausing is not supported", "is already paused", "paused"),
            false => ("resuming is not supported", "is not paused", "resumed"),
        };
        self.targets.each(call, |call, object| {
            if !matches!(object.built_in_kind(), Kind::Deployment | Kind::DeploymentConfig) {
                return Err(objection(object, unsupported));
            } else if object.is_paused() == PAUSED {
                return Err(objection(object, repeated));
            }
            call.client.edit(object.id, |object| {
                object.edit_deployment(|it| it.spec_mut().paused = PAUSED);
                object.edit_deployment_config(|it| it.spec_mut().paused = PAUSED);
            })?;
            call.announce(object, result);
            Ok(())
        })
    }
}

#[derive(Args)]
pub struct Restart {
    #[command(flatten)]
    targets: Targets,
}

impl Action for Restart {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        self.targets.prepare(files)
    }

    /// Alone among the verbs that write, this takes a bare type for all of its objects.
    fn run(&self, call: &mut Call) -> Outcome {
        let (found, stamp) = (self.targets.look_up(call)?, call.now().to_string());
        call.each(&found.objects, |call, object| {
            if !has_history(object) || object.built_in_kind() == Kind::DeploymentConfig {
                return Err(objection(object, "restarting is not supported"));
            } else if object.is_paused() {
                return Err(objection(object, "can't restart paused deployment (run rollout resume first)"));
            } else if object.template().is_some_and(|it| it.metadata.annotations.get(RESTARTED_AT) == Some(&stamp)) {
                return Err(failure!(
                    "failed to create patch for {}: if restart has already been triggered within the past second, \
                     please wait before attempting to trigger another",
                    object.name()
                ));
            }
            call.client.edit(object.id, |object| {
                if let Some(template) = object.template_mut() {
                    template.metadata.annotations.set(RESTARTED_AT, &stamp);
                }
            })?;
            call.announce(object, "restarted");
            Ok(())
        });
        found.report_missing(call);
        Ok(())
    }
}

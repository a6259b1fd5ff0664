//! A command that has been started, and what outlives it.

use std::collections::BTreeMap;

use super::{
    action::{Action, Progress, Waiter},
    call::Call,
    helm::Releases,
    writing::Writing,
};
use crate::{
    api::{ApiError, Id, StoredRelease, Text, Time},
    apiserver::Client,
    manifest::Manifest,
};

/// What the tools remember from one command to the next.
#[derive(Clone, Default)]
pub struct Tools {
    /// The manifest from which each object was last written.
    pub origins: BTreeMap<Id, Manifest>,
    /// Remarks of rollsim's own, which the real tools would not make.
    pub notes: Vec<String>,
    /// A plan reports a removed API as a finding, so it needs no note.
    pub is_planning: bool,
    pub(super) releases: Releases,
}

impl Tools {
    pub fn has_release(&self, namespace: &str, name: &str) -> bool {
        !self.releases.history(namespace, name).is_empty()
    }

    /// Takes these manifests to be what Helm installed, for [`How::Helm`](super::How::Helm) to upgrade.
    pub fn assume_release(&mut self, manifests: Vec<Manifest>, now: Time) {
        self.releases.assume(manifests, now);
    }

    /// Takes over a release that a dump shows, with the dumped objects that belong to it.
    pub fn restore_release(&mut self, release: &StoredRelease, members: Vec<Manifest>) {
        self.releases.restore(release, members);
    }

    /// The release that made this object as a hook, even if it has been uninstalled since.
    pub fn release_of_hook(&self, id: Id) -> Option<&str> {
        self.releases.hooks.get(&id).map(Text::as_str)
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// One run of a command.
#[derive(Clone, Default)]
pub struct Task {
    pub stdout: String,
    pub stderr: String,
    /// `None` while it waits.
    pub exit: Option<i32>,
    /// The manifests that the server refused.
    pub refusals: Vec<(Manifest, ApiError)>,
    /// The objects that its arguments named or selected.
    pub targets: Vec<Id>,
    /// What rollsim can add about the conflicts of a server-side apply, by the identity of the manifest.
    pub explanations: Vec<((Text, Text, Text), String)>,
    /// The workloads in the waves that a sync has not come to.
    pub unapplied: Vec<String>,
    pub(super) writing: Writing,
    /// As given with `-n`.
    pub(super) namespace: Option<Text>,
    /// It has reported an error and gone on.
    pub(super) failed: bool,
    /// What it exits with if it has failed.
    pub(super) failure_code: i32,
    pub(super) waiter: Option<Box<dyn Waiter>>,
}

impl Task {
    pub(super) fn start(
        action: &dyn Action,
        namespace: Option<Text>,
        writing: Writing,
        client: &mut Client,
        tools: &mut Tools,
    ) -> Self {
        let mut task = Self { namespace, writing, failure_code: 1, ..Self::default() };
        task.lend(client);
        let mut call = Call { client, tools, task: &mut task };
        let outcome = action.run(&mut call);
        call.report(outcome);
        task.poll(client, tools);
        task
    }

    /// Goes on as far as the cluster allows. Polling again before anything has changed does nothing.
    pub fn poll(&mut self, client: &mut Client, tools: &mut Tools) {
        if let Some(mut waiter) = self.waiter.take() {
            self.lend(client);
            let mut call = Call { client, tools, task: self };
            match waiter.poll(&mut call) {
                Ok(Progress::Waiting) => return self.waiter = Some(waiter),
                ended => call.report(ended.map(drop)),
            }
        }
        self.exit = Some(if self.failed { self.failure_code } else { 0 });
    }

    /// Makes a client write as this command does.
    fn lend(&self, client: &mut Client) {
        (client.field_manager, client.dry_run) = (self.writing.field_manager.clone(), self.writing.dry_run);
    }

    /// Whether it must see every version of this object, and not only those in which the cluster settles.
    pub fn watches(&self, id: Id) -> bool {
        self.waiter.as_ref().is_some_and(|waiter| waiter.watches(id))
    }

    /// Its next retry or timeout.
    pub fn alarm(&self) -> Option<Time> {
        self.waiter.as_ref()?.alarm()
    }

    /// Whether its alarm is a retry that may go on for ever.
    pub fn is_periodic(&self) -> bool {
        self.waiter.as_ref().is_some_and(|waiter| waiter.is_periodic())
    }

    /// One clause, such as "pod/web-1 to go".
    pub fn waits_for(&self) -> Option<String> {
        self.waiter.as_ref()?.waits_for()
    }

    /// A pod that it wants to evict, and the budget that does not allow it.
    pub fn blocked_by_budget(&self) -> Option<(Id, Id)> {
        self.waiter.as_ref()?.blocked_by_budget()
    }
}

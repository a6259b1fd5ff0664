//! The verbs, and a command line parsed into one of them.

use std::sync::Arc;

use clap::Args;

use super::{
    Task, Tools,
    action::Action,
    argocd,
    curl::{Curl, Done},
    helm,
    help::{self, Help},
    kubectl::{
        apply, delete, describe, diff, drain, events, explain, generate, get, label, logs, patch, rollout,
        rollout_status, set, taint, wait,
    },
    line::{Line, split_words},
    oc, secret_words,
    writing::{CLIENT_SIDE_APPLY, Writing},
};
use crate::{
    api::{Text, annotation},
    apiserver::{self, Client, Presence},
    manifest::{Error, Files, Manifest},
    words::nearest,
};

type Verb = (&'static str, fn(&Line, &str, &dyn Files) -> Result<Arc<dyn Action>, Error>);

const KUBECTL: &[Verb] = &[
    ("annotate", verb::<label::Annotate>),
    ("apply", verb::<apply::Apply>),
    ("autoscale", verb::<generate::Autoscale>),
    ("cordon", verb::<drain::Cordon<true>>),
    ("create", verb::<apply::Create>),
    ("create configmap", verb::<generate::Data<false>>),
    ("create cronjob", verb::<generate::CronJob>),
    ("create deployment", verb::<generate::Deployment>),
    ("create job", verb::<generate::Job>),
    ("create namespace", verb::<generate::Namespace>),
    ("create poddisruptionbudget", verb::<generate::Budget>),
    ("create priorityclass", verb::<generate::PriorityClass>),
    ("create resourcequota", verb::<generate::Quota>),
    ("create secret generic", verb::<generate::Data<true>>),
    ("create serviceaccount", verb::<generate::ServiceAccount>),
    ("delete", verb::<delete::Delete>),
    ("describe", verb::<describe::Describe>),
    ("diff", verb::<diff::Diff>),
    ("drain", verb::<drain::Drain>),
    ("edit", edit),
    ("events", verb::<events::Events>),
    ("explain", verb::<explain::Explain>),
    ("expose", verb::<generate::Expose>),
    ("get", verb::<get::Get>),
    ("label", verb::<label::Label>),
    ("logs", verb::<logs::Logs>),
    ("patch", verb::<patch::Patch>),
    ("replace", verb::<apply::Replace>),
    ("rollout history", verb::<rollout::History>),
    ("rollout pause", verb::<rollout::Pause<true>>),
    ("rollout restart", verb::<rollout::Restart>),
    ("rollout resume", verb::<rollout::Pause<false>>),
    ("rollout status", verb::<rollout_status::Status>),
    ("rollout undo", verb::<rollout::Undo>),
    ("run", verb::<generate::Run>),
    ("scale", verb::<patch::Scale>),
    ("set env", verb::<set::Env>),
    ("set image", verb::<set::Image>),
    ("set resources", verb::<set::Needs>),
    ("taint", verb::<taint::Taints>),
    ("uncordon", verb::<drain::Cordon<false>>),
    ("wait", verb::<wait::WaitFor>),
];

/// What oc has on top of kubectl's verbs.
const OC: &[Verb] = &[
    ("rollback", verb::<oc::Rollback>),
    ("rollout cancel", verb::<oc::Cancel>),
    ("rollout latest", verb::<oc::Latest>),
    ("rollout retry", verb::<oc::Retry>),
    ("set triggers", verb::<oc::SetTriggers>),
    ("tag", verb::<oc::Tag>),
];

const HELM: &[Verb] = &[
    ("history", verb::<helm::History>),
    ("install", verb::<helm::Install>),
    ("list", verb::<helm::List>),
    ("rollback", verb::<helm::Rollback>),
    ("status", verb::<helm::Status>),
    ("uninstall", verb::<helm::Uninstall>),
    ("upgrade", verb::<helm::Upgrade>),
];

/// Only the flags of the verb at hand are ever built, which keeps parsing cheap.
fn verb<A: Action + Args + 'static>(line: &Line, name: &str, files: &dyn Files) -> Result<Arc<dyn Action>, Error> {
    if line.asks_for_help() {
        return Ok(Arc::new(Help::of_verb(line.program, name, &A::augment_args(clap::Command::new(line.program)))));
    }
    let mut action: A = line.flags(name)?;
    action.prepare(files)?;
    Ok(Arc::new(action))
}

/// The shell takes this verb before it gets here.
fn edit(line: &Line, name: &str, _: &dyn Files) -> Result<Arc<dyn Action>, Error> {
    if line.asks_for_help() {
        return Ok(Arc::new(Help::of_verb(line.program, name, &clap::Command::new(line.program))));
    }
    Err(Error::new("`edit` needs someone at an editor, as in `rollsim shell`: use `patch` here"))
}

fn verbs_of(program: &str) -> impl Iterator<Item = &'static Verb> + use<> {
    let tables: &[&[Verb]] = match program {
        "helm" => &[HELM],
        "oc" => &[KUBECTL, OC],
        _ => &[KUBECTL],
    };
    tables.iter().copied().flatten()
}

/// A program's verbs, such as `rollout undo`, for completion.
pub fn verbs(program: &str) -> impl Iterator<Item = &'static str> {
    verbs_of(program).map(|(name, _)| *name)
}

/// The way in which manifests are put into a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum How {
    /// `kubectl apply`
    Apply,
    /// `kubectl replace`, creating what is missing
    Replace,
    /// `helm upgrade`, hooks included
    Helm,
    /// `kubectl apply --server-side`
    ServerSide,
    /// A sync by Argo CD, with hooks, waves and pruning
    Argocd,
}

impl How {
    /// Argo CD if a manifest says how that should sync it, and otherwise `kubectl apply`.
    pub fn usual_for(manifests: &[Manifest]) -> Self {
        if manifests.iter().any(argocd::is_annotated) { Self::Argocd } else { Self::Apply }
    }

    /// Whether a manifest is a hook, which runs during a release and not between two.
    pub fn is_hook(self, manifest: &Manifest) -> bool {
        match self {
            Self::Helm => manifest.annotation(annotation::HELM_HOOK).is_some(),
            Self::Argocd => argocd::is_left_out_of_steady_state(manifest),
            _ => false,
        }
    }
}

/// A command line that has been understood, with its files read.
#[derive(Clone)]
pub struct Command {
    line: Arc<str>,
    program: &'static str,
    verb: &'static str,
    namespace: Option<Text>,
    writing: Writing,
    action: Arc<dyn Action>,
}

impl Command {
    /// Whatever is not understood is an error here, before anything runs.
    pub fn parse(text: &str, files: &dyn Files) -> Result<Self, Error> {
        let mut line = Line::split(text)?;
        if line.program == "curl" {
            let curl: Curl = line.flags("")?;
            return Ok(Self { action: Arc::new(curl.clone()), ..Self::standing_for(&curl.title()) });
        }
        let found = verbs_of(line.program).filter(|(name, _)| line.begins_with(name)).max_by_key(|it| it.0.len());
        let found = found.filter(|it| it.0 != "create" || !line.has_sub_verb());
        if line.asks_for_help() {
            let (name, action) = match found {
                Some((name, parse)) => (name.to_string(), parse(&line, name, files)?),
                None => (line.leading_words(), Arc::new(help::of_program(&line).ok_or_else(|| unknown(&line))?) as _),
            };
            // The other words of the line are dropped, since they may hold a password.
            let shown = format!("{} {name}", line.program).trim_end().to_string() + " --help";
            return Ok(Self { program: line.program, verb: "help", action, ..Self::standing_for(&shown) });
        }
        let (name, parse) = found.ok_or_else(|| unknown(&line))?;
        let writing = Writing::take(&mut line, name)?;
        let action = parse(&line, name, files)?;
        let shown = secret_words::shown(text, &split_words(text)?, action.writes_secret());
        Ok(Self { line: shown.into(), writing, program: line.program, verb: name, namespace: line.namespace, action })
    }

    /// A command that does nothing, and has the title of a client's request.
    pub fn standing_for(title: &str) -> Self {
        let (line, writing, action) = (title.into(), Writing::default(), Arc::new(Done));
        Self { line, program: "curl", verb: "request", namespace: None, writing, action }
    }

    /// A command that writes manifests which have been read already.
    pub fn applying(manifests: Vec<Manifest>, how: How) -> Self {
        let (program, verb, manager, action): (_, _, _, Arc<dyn Action>) = match how {
            How::Apply => ("kubectl", "apply", CLIENT_SIDE_APPLY, Arc::new(apply::Apply::of(manifests))),
            How::Replace => ("kubectl", "replace", "kubectl-replace", Arc::new(apply::Replace::of(manifests))),
            How::ServerSide => {
                ("kubectl", "apply", apiserver::KUBECTL, Arc::new(apply::Apply::server_side(manifests, false)))
            }
            How::Argocd => ("argocd", "app sync", "argocd-controller", Arc::new(argocd::Sync(manifests))),
            How::Helm => ("helm", "upgrade", "helm", Arc::new(helm::Upgrade::of(manifests))),
        };
        let flag = if how == How::ServerSide { " --server-side" } else { "" };
        Self {
            line: format!("{program} {verb}{flag}").into(),
            program,
            verb,
            namespace: None,
            writing: Writing::by(manager),
            action,
        }
    }

    /// The line as it was typed, but for the values of a Secret.
    pub fn line(&self) -> &str {
        &self.line
    }

    /// `kubectl`, `oc` or `helm`.
    pub fn program(&self) -> &'static str {
        self.program
    }

    /// As in `rollout undo`, however it was spelt.
    pub fn verb(&self) -> &'static str {
        self.verb
    }

    /// Whether it returns to an earlier revision.
    pub fn goes_back(&self) -> bool {
        matches!(self.verb, "rollout undo" | "rollback")
    }

    /// Whether it deletes what a release no longer holds.
    pub fn prunes(&self) -> bool {
        matches!((self.program, self.verb), ("helm", "upgrade" | "rollback") | ("argocd", _))
    }

    /// Whether its own words, or its `--patch-file`, hold the values of a Secret.
    pub fn writes_secret(&self) -> bool {
        self.action.writes_secret()
    }

    /// Whether it prints changes as they come, until it is interrupted.
    pub fn is_watch(&self) -> bool {
        self.action.is_watch()
    }

    /// False if what it prints depends only on the objects that exist.
    pub fn reads_history(&self) -> bool {
        self.action.reads_history()
    }

    /// What it would write, if that comes from files.
    pub fn manifests(&self) -> &[Manifest] {
        self.action.manifests()
    }

    /// Tells the server which objects it will create, so that pods miss them until then.
    ///
    /// Without `with_hooks`, Helm's hooks are left out: an earlier install may have created them.
    pub fn announce_objects(&self, presence: &mut Presence, with_hooks: bool) {
        if self.writing.client_dry_run {
            return;
        }
        let namespace = self.namespace.as_deref().unwrap_or("default");
        for manifest in
            self.manifests().iter().filter(|it| with_hooks || it.annotation(annotation::HELM_HOOK).is_none())
        {
            presence.mention(manifest.group_kind(), manifest.namespace().unwrap_or(namespace), manifest.name());
        }
        if let Some((kind, name)) = self.action.creates() {
            presence.mention(kind.group_kind(), namespace, name);
        }
    }

    /// Does all that needs no waiting.
    pub fn start(&self, client: &mut Client, tools: &mut Tools) -> Task {
        Task::start(self.action.as_ref(), self.namespace.clone(), self.writing.clone(), client, tools)
    }
}

fn unknown(line: &Line) -> Error {
    let program = line.program;
    let first = line.words.first().map_or("", String::as_str);
    let names = || verbs_of(program).map(|(name, _)| *name);
    let mut known: Vec<&str> = names().filter_map(|name| name.strip_prefix(first)?.strip_prefix(' ')).collect();
    let (parent, word) = if known.is_empty() {
        known = names().filter_map(|name| name.split(' ').next()).collect();
        (program.to_string(), first)
    } else {
        (format!("{program} {first}"), line.words.get(1).map_or("", String::as_str))
    };
    known.sort_unstable();
    known.dedup();
    let typed = format!("{parent} {word}");
    Error::new(match nearest(word, known.iter().copied()) {
        _ if word.is_empty() => format!("`{parent}` needs one of: {}", known.join(", ")),
        _ if program == "kubectl" && OC.iter().any(|(name, _)| line.begins_with(name)) => {
            format!("`{typed}` does not exist: it is a command of oc")
        }
        Some(meant) => format!("unknown command `{typed}`: did you mean `{parent} {meant}`?"),
        None => format!("`{typed}` is not simulated; `{parent}` takes: {}", known.join(", ")),
    })
}

//! `delete`, which waits for the objects that it names and for nothing that they own.

use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum};

use super::{
    targets::Targets,
    wait::{Awaited, Goal},
};
use crate::clients::line::duration;
use crate::{
    api::Object,
    apiserver::{Deletion, Propagation},
    clients::{
        action::Action,
        call::{Call, Failure, Outcome, qualified_kind},
    },
    manifest::{Error, Files},
};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Cascade {
    #[default]
    Background,
    Foreground,
    Orphan,
    /// Up to 1.19 the flag was a boolean.
    #[value(hide = true)]
    True,
    #[value(hide = true)]
    False,
}

impl Cascade {
    pub fn deletion(self, grace: Option<u32>) -> Deletion {
        let propagation = match self {
            Self::Background | Self::True => Propagation::Background,
            Self::Foreground => Propagation::Foreground,
            Self::Orphan | Self::False => Propagation::Orphan,
        };
        Deletion { propagation: Some(propagation), grace }
    }

    fn deprecation(self) -> Option<String> {
        let (old, new) = match self {
            Self::True => (true, "background"),
            Self::False => (false, "orphan"),
            _ => return None,
        };
        Some(format!(
            "warning: --cascade={old} is deprecated (boolean value) and can be replaced with --cascade={new}."
        ))
    }
}

#[derive(Args)]
pub struct Delete {
    #[command(flatten)]
    targets: Targets,
    #[arg(long, value_enum, default_value_t, num_args = 0..=1, require_equals = true, default_missing_value = "background")]
    cascade: Cascade,
    #[arg(long, default_value_t = -1, allow_negative_numbers = true)]
    grace_period: i32,
    #[arg(long, conflicts_with = "grace_period")]
    now: bool,
    #[arg(long)]
    force: bool,
    #[arg(long)]
    ignore_not_found: bool,
    #[arg(long, action = ArgAction::Set, default_value_t = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    wait: bool,
    #[arg(long, value_parser = duration, default_value = "0")]
    timeout: Duration,
}

impl Delete {
    /// Only `--force` gives no grace at all: `--grace-period=0` alone means one second.
    fn grace(&self) -> Option<u32> {
        match u32::try_from(self.grace_period).ok() {
            _ if self.now => Some(1),
            None | Some(0) if self.force => Some(0),
            given => given.map(|seconds| seconds.max(1)),
        }
    }
}

impl Action for Delete {
    fn prepare(&mut self, files: &dyn Files) -> Result<(), Error> {
        if self.force && self.grace_period > 0 {
            return Err(Error::new("--force and --grace-period greater than 0 cannot be specified together"));
        }
        self.targets.prepare(files)
    }

    fn run(&self, call: &mut Call) -> Outcome {
        self.cascade.deprecation().into_iter().for_each(|warning| call.complain(warning));
        self.targets.require_choice()?;
        let found = self.targets.look_up(call)?;
        if self.grace() == Some(0) {
            call.warn(
                "Immediate deletion does not wait for confirmation that the running resource has been terminated. \
                 The resource may continue to run on the cluster indefinitely.",
            );
        }
        call.each(&found.objects, |call, object| remove(call, object, self.cascade.deletion(self.grace())));
        let (going, missing) = (found.objects, found.missing);
        for (path, error) in missing.iter().filter(|_| !self.ignore_not_found) {
            let context = path.as_ref().map_or(String::new(), |path| format!("error when deleting {path:?}: "));
            call.report(Err(Failure::from_server(error, &context)));
        }
        if going.is_empty() && self.targets.named() == 0 {
            call.say("No resources found");
        }
        if self.wait && !call.task.failed {
            call.wait(Awaited::silent(Goal::Deletion, going, call.deadline(self.timeout)));
        }
        Ok(())
    }
}

/// Deletes one object, and says so.
pub fn remove(call: &mut Call, object: &Object, deletion: Deletion) -> Outcome {
    call.client.delete(object.id, deletion)?;
    let force = if deletion.grace == Some(0) { "force " } else { "" };
    let place = match object.meta.namespace.as_str() {
        "" => String::new(),
        namespace => format!(" from {namespace} namespace"),
    };
    call.say(format_args!(
        "{} {:?} {force}deleted{place}{}",
        qualified_kind(object),
        object.name(),
        call.dry_run_suffix()
    ));
    Ok(())
}

//! The flags that every verb that writes has: `--field-manager` and `--dry-run=server`.

use super::line::Line;
use crate::{
    api::{Text, text},
    apiserver::KUBECTL,
    manifest::Error,
};

/// The manager that `kubectl apply` is without `--server-side`.
pub const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";

/// How a command's requests are made. A command that only reads has no manager.
#[derive(Clone, Default)]
pub struct Writing {
    pub field_manager: Text,
    pub dry_run: bool,
}

impl Writing {
    pub fn by(manager: &str) -> Self {
        Self { field_manager: manager.into(), dry_run: false }
    }

    /// Takes its flags out of a line.
    pub fn take(line: &mut Line, verb: &str) -> Result<Self, Error> {
        let is_server_side = line.words.iter().any(|word| word == "--server-side" || word == "--server-side=true");
        let field_manager = match (line.program, verb) {
            (_, "get" | "describe" | "wait" | "rollout status" | "rollout history") => return Ok(Self::default()),
            ("helm", _) | (_, "drain" | "rollback" | "tag" | "rollout latest" | "rollout cancel" | "rollout retry") => {
                return Ok(Self::by(line.program));
            }
            (_, "apply" | "diff") => if is_server_side { KUBECTL } else { CLIENT_SIDE_APPLY }.into(),
            (program, "scale" | "cordon" | "uncordon" | "delete" | "rollout undo") => program.into(),
            _ => text!("kubectl-{}", verb.split(' ').next().unwrap_or_default()),
        };
        let mut writing = Self { field_manager, dry_run: verb == "diff" };
        let mut words = std::mem::take(&mut line.words).into_iter();
        while let Some(word) = words.next() {
            match word.split_once('=').unwrap_or((&word, "")) {
                ("--", "") => line.words.extend([word].into_iter().chain(words.by_ref())),
                ("--dry-run", "server") => writing.dry_run = true,
                ("--dry-run", "none") => {}
                ("--field-manager", "") => {
                    let name = words.next().ok_or_else(|| Error::new("flag needs an argument: --field-manager"))?;
                    writing.field_manager = name.into();
                }
                ("--field-manager", name) => writing.field_manager = name.into(),
                _ => line.words.push(word),
            }
        }
        Ok(writing)
    }
}

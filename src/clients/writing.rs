//! The flags that every verb that writes has: `--field-manager` and `--dry-run=server`.
//! Those that create an object also have `--dry-run=client` and `-o`.

use super::line::Line;
use crate::{
    api::{Text, text},
    apiserver::KUBECTL,
    manifest::Error,
};

/// The manager that `kubectl apply` is without `--server-side`.
pub const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";

/// The manager that `kubectl edit` is.
pub const EDIT: &str = "kubectl-edit";

/// What to print of a new object, in place of "created".
#[derive(Clone, Copy)]
pub enum Output {
    Yaml,
    Json,
    Name,
}

impl Output {
    fn named(name: &str) -> Result<Self, Error> {
        match name {
            "yaml" => Ok(Self::Yaml),
            "json" => Ok(Self::Json),
            "name" => Ok(Self::Name),
            _ => Err(Error::new("the formats of -o here are yaml, json and name")),
        }
    }
}

/// How a command's requests are made. A command that only reads has no manager.
#[derive(Clone, Default)]
pub struct Writing {
    pub field_manager: Text,
    pub dry_run: bool,
    /// Nothing is sent.
    pub client_dry_run: bool,
    pub output: Option<Output>,
}

impl Writing {
    pub fn by(manager: &str) -> Self {
        Self { field_manager: manager.into(), ..Self::default() }
    }

    /// Takes its flags out of a line.
    pub fn take(line: &mut Line, verb: &str) -> Result<Self, Error> {
        let is_server_side = line.words.iter().any(|word| word == "--server-side" || word == "--server-side=true");
        let field_manager = match (line.program, verb) {
            (_, "get" | "describe" | "events" | "explain" | "logs" | "wait" | "rollout status" | "rollout history") => {
                return Ok(Self::default());
            }
            ("helm", _) | (_, "drain" | "rollback" | "tag" | "rollout latest" | "rollout cancel" | "rollout retry") => {
                return Ok(Self::by(line.program));
            }
            (_, "apply" | "diff") => if is_server_side { KUBECTL } else { CLIENT_SIDE_APPLY }.into(),
            (program, "scale" | "cordon" | "uncordon" | "delete" | "rollout undo") => program.into(),
            _ => text!("kubectl-{}", verb.split(' ').next().unwrap_or_default()),
        };
        let mut writing = Self { field_manager, dry_run: verb == "diff", ..Self::default() };
        let creates = creates(verb);
        let mut words = std::mem::take(&mut line.words).into_iter();
        while let Some(word) = words.next() {
            match word.split_once('=').unwrap_or((&word, "")) {
                ("--", "") => line.words.extend([word].into_iter().chain(words.by_ref())),
                ("--dry-run", "server") => writing.dry_run = true,
                ("--dry-run", "none") => {}
                ("--dry-run", "client" | "") if creates => writing.client_dry_run = true,
                ("-o" | "--output", "") if creates => {
                    writing.output = Some(Output::named(&words.next().unwrap_or_default())?);
                }
                ("-o" | "--output", name) if creates => writing.output = Some(Output::named(name)?),
                ("-oyaml" | "-ojson" | "-oname", "") if creates => writing.output = Some(Output::named(&word[2..])?),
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

pub fn creates(verb: &str) -> bool {
    verb.starts_with("create") || ["run", "expose", "autoscale"].contains(&verb)
}

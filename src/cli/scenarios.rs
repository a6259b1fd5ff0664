//! `rollsim scenarios`.

use super::output::{Exit, Outcome, Streams};
use crate::{
    manifest::Source,
    report::style::table,
    scenario::{built_in_text, built_ins, file::File},
};

/// List the built-in scenarios, or print one to start from.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rollsim scenarios\n  rollsim scenarios single-replica > mine.toml")]
pub struct Scenarios {
    /// The scenario to print
    name: Option<String>,
}

impl Scenarios {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        let text = match &self.name {
            Some(name) => built_in_text(name)?.into(),
            None => {
                let row = |(name, text): (&str, &str)| {
                    Ok(vec![name.into(), File::parse(&Source::new(name, text))?.name.unwrap_or_default()])
                };
                table(&built_ins().map(row).collect::<Result<Vec<_>, _>>()?)
            }
        };
        streams.print(&text)?;
        Ok(Exit::Success)
    }
}

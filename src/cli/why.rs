//! `rollsim why`.

use super::{
    output::{Exit, Outcome, Streams},
    progress,
    simulate::Choice,
};
use crate::{analysis::why, report};

/// Give the chain of causes behind one object's creation, changes and deletion.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rollsim why single-replica pod/wordpress@oldest\n  rollsim why manual-rc-scale rc/myapp-1\n  rollsim why web.toml web-5d4b"
)]
pub struct Why {
    #[command(flatten)]
    choice: Choice,
    /// A name or its beginning, with or without a kind, or a role such as pod/web@newest
    object: String,
}

impl Why {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        let mut simulation = self.choice.load()?.start()?;
        progress::run(&mut simulation);
        simulation.within_limits()?;
        let object = why::find(&simulation, &self.object)?;
        simulation.tools.notes.iter().for_each(|note| streams.note(note));
        streams.print(&report::why::text(&why::explain(&simulation, object)))?;
        Ok(Exit::Well)
    }
}

//! `rollsim why`.

use super::{
    output::{Exit, Outcome, Streams},
    progress,
    simulate::Choice,
};
use crate::{analysis::why, report};

/// Explain why one object was created, changed or deleted.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rollsim why single-replica pod/wordpress@oldest\n  rollsim why manual-rc-scale rc/myapp-1\n  rollsim why web.toml web-5d4b"
)]
pub struct Why {
    #[command(flatten)]
    choice: Choice,
    /// A name or the start of one, such as web-5d4b or rs/web-5d4b, or a role such as pod/web@newest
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
        Ok(Exit::Success)
    }
}

//! What the shell needs from the program or the page around it.

use std::path::PathBuf;

use crate::manifest::Error;

/// Moves the cursor to the top, and erases the screen.
pub const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

pub trait Frontend {
    /// Shows what a line has produced.
    fn print(&mut self, text: &str) -> Result<(), Error>;

    /// Shows what a command wrote to its standard error.
    fn complain(&mut self, text: &str);

    /// Shows a remark of rollsim's own.
    fn note(&mut self, note: &str);

    /// Shows why a line did nothing.
    fn error(&mut self, error: Error);

    fn clear(&mut self) -> Result<(), Error> {
        self.print(CLEAR_SCREEN)
    }

    /// Keeps a scenario under a name that the user gave, unless that is one of the files that the session has read.
    fn save(&mut self, name: &str, scenario: &str, inputs: &[PathBuf]) -> Result<(), Error>;
}

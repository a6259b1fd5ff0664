//! The shell: a line in, text out. It has no terminal and no disk of its own: a [`Frontend`] gives it those.

mod curl;
mod frontend;
mod session;
mod verbs;

pub use frontend::Frontend;
pub use session::Session;
pub use verbs::{PROGRAMS, Shell, Stop, names};

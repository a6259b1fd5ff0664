//! The signals that ask this process to end.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::manifest::Error;

/// Ctrl-C, `kill`, and a terminal that is closed. Once they are caught, none of them ends the process by itself.
pub struct Interrupts([Signal; 3]);

impl Interrupts {
    /// Call it inside a runtime.
    pub fn catch() -> Result<Self, Error> {
        let catch = |kind| signal(kind).map_err(|error| Error::new(format!("cannot catch signals: {error}")));
        Ok(Self([catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?, catch(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    }
}

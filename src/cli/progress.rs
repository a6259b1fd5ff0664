//! A line on the terminal that shows long work going on.

use std::{fmt::Write, io::IsTerminal, time::Duration};

use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};

use crate::simulation::Simulation;

/// Work that is over sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);

/// Shows what is being done, for how long, and its position as a count of writes. Dropping it clears the line.
fn show(doing: &'static str) -> ProgressBar {
    if !std::io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let line = move |state: &ProgressState, out: &mut dyn Write| {
        if state.elapsed() >= PATIENCE {
            let writes = if state.pos() > 0 { format!(", {} writes", HumanCount(state.pos())) } else { String::new() };
            let _ = write!(out, "{doing}… {:.1}s{writes}", state.elapsed().as_secs_f64());
        }
    };
    let style = ProgressStyle::with_template("{line}").unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = ProgressBar::new_spinner().with_style(style.with_key("line", line));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

/// Does some work under such a line.
pub fn during<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
    let _line = show(doing);
    work()
}

pub fn run(simulation: &mut Simulation) {
    let line = show("running");
    while (0..1000).all(|_| simulation.step()) {
        line.set_position(simulation.cluster.server().journal().len() as u64);
    }
}

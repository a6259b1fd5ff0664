//! Running a line of kubectl, oc or helm, and moving the clock for as long as it waits.

use std::time::Duration;

use super::{Frontend, Shell, edit};
use crate::{
    api::human_duration,
    clients::Command,
    manifest::Error,
    report::{style::Tone, timeline::Cursor},
    simulation::{End, Run},
};

impl<F: Frontend> Shell<F> {
    /// Unless `to_its_end`, it stops before anything reacts to the command.
    pub(super) fn command(&mut self, line: &str, to_its_end: bool) -> Result<(), Error> {
        if let Some(getting) = edit::as_get(line) {
            return self.open_draft(&getting);
        }
        let command = self.session.parse(line)?;
        if command.is_watch() {
            return self.watch(command);
        }
        let is_about_cluster = !matches!(command.verb(), "help" | "explain");
        if let Some(run) = self.session.peek(command) {
            return self.answer(&run);
        }
        let run = self.run_command(line, to_its_end)?;
        if to_its_end && is_about_cluster && run.task.exit == Some(0) && run.started == self.simulation().cluster.now()
        {
            self.remind_of_clock(run.command.line());
        }
        Ok(())
    }

    /// Adds a command to the session, and shows what it prints and what it leads to.
    pub(super) fn run_command(&mut self, line: &str, to_its_end: bool) -> Result<Run, Error> {
        self.session.wait(Duration::ZERO);
        self.show(None)?;
        let place = self.session.enter(line)?;
        if to_its_end && self.session.run_until(|it| it.runs[place].ended.is_some()) {
            self.session.wait(Duration::ZERO);
        }
        let run = self.simulation().runs[place].clone();
        match run.ended {
            None if !to_its_end => self.show(None)?,
            // What a command prints comes before the controllers' decisions, unless it has waited for them.
            Some((time, _)) if time == run.started => {
                self.simulation().within_limits().and_then(|()| self.answer(&run))?;
                self.show(Some(&run))?;
            }
            Some(_) => self.show(Some(&run)).and_then(|()| self.answer(&run))?,
            None => {
                self.show(Some(&run)).and_then(|()| self.answer(&run))?;
                let what = run.task.waits_for().map(|what| format!(" for {what}")).unwrap_or_default();
                self.frontend
                    .note(&format!("nothing more happens, so the command keeps waiting{what} in the background"));
            }
        }
        Ok(run)
    }

    pub(super) fn answer(&mut self, run: &Run) -> Result<(), Error> {
        // JSONPath prints no newline, and the prompt would overwrite its line.
        let lines: String = run.task.stdout.lines().map(|line| Tone::Plain.paint(line) + "\n").collect();
        self.frontend.print(&lines)?;
        self.frontend.complain(&run.task.stderr);
        Ok(())
    }

    /// A watch would never end, so it runs in a copy until nothing more happens. Then the clock catches up with that.
    fn watch(&mut self, command: Command) -> Result<(), Error> {
        let mut copy = self.session.aside(command);
        let place = copy.runs.len() - 1;
        while copy.runs[place].ended.is_none() && copy.step() {}
        copy.within_limits()?;
        copy.poll_run(place);
        let (run, began) = (&copy.runs[place], self.simulation().cluster.now());
        self.answer(run)?;
        copy.tools.notes.iter().for_each(|note| self.session.simulation.tools.note(note.clone()));
        let end = run.ended.map_or(copy.end_time(), |(time, _)| time).max(began);
        if run.task.exit.is_none_or(|code| code == 0) {
            self.session.wait(end - began);
            self.shown = Cursor::of(self.simulation());
        }
        if run.ended.is_none() {
            let time = human_duration(self.simulation().elapsed());
            let rest = if copy.end == Some(End::OnlyRetries) {
                "only retries and restarts go on"
            } else {
                "nothing more happens"
            };
            self.frontend.note(&format!("after {time} {rest}, so the watch has ended"));
        }
        Ok(())
    }

    /// Says that the cluster waits for the clock: once at each time, and again to whoever repeats a command.
    pub(super) fn remind_of_clock(&mut self, line: &str) {
        let now = Some(self.simulation().elapsed());
        let is_repeated = std::mem::replace(&mut self.reminded.1, line.into()) == line;
        if (is_repeated || self.reminded.0 != now)
            && let Some(pause) = self.session.time_to_next_write()
        {
            let pause = human_duration(pause);
            self.reminded.0 = now;
            self.frontend.note(&format!(
                "the cluster is waiting for the clock, and the next change comes in {pause}: type `wait {pause}` or `run`"
            ));
        }
    }
}

//! A shell in which a lesson's task is done.

use std::ptr;

use super::{Frontend, Session, Shell, session::Bookmark, verbs::unless_interrupted};
use crate::{
    course::{Task, lessons},
    manifest::Error,
    report::{lesson, timeline::Cursor},
};

pub const VERBS: [(&str, &str); 6] = [
    ("task", "Show the task again"),
    ("check", "Judge what you have done, and what follows if the cluster is left alone"),
    ("hint", "Show the next hint"),
    ("answer", "Show one way to do the task"),
    ("restart", "Go back to the start of the task"),
    ("further", "Show the lesson's last question, with its answer"),
];

pub struct Attempt {
    task: &'static Task,
    start: Bookmark,
    hints_shown: usize,
    has_passed: bool,
}

impl<F: Frontend> Shell<F> {
    pub fn for_task(task: &'static Task, frontend: F, echoes: bool) -> Result<Self, Error> {
        let scenario = task.scenario()?;
        let handover = scenario.compiled.file.until.map(|it| it.get());
        let mut session = Session::new(scenario)?;
        session.wait(handover.unwrap_or_default());
        let attempt = Some(Attempt { task, start: session.bookmark(), hints_shown: 0, has_passed: false });
        Ok(Self { attempt, shown: Cursor::of(&session.simulation), ..Self::new(session, frontend, echoes) })
    }

    /// Whether any `check` has passed.
    pub fn has_passed(&self) -> bool {
        self.attempt.as_ref().is_some_and(|it| it.has_passed)
    }

    /// `verb` is one of [`VERBS`].
    pub(super) fn obey_in_task(&mut self, verb: &str) -> Result<(), Error> {
        let Some(attempt) = &mut self.attempt else { return Ok(()) };
        let task = attempt.task;
        let Some(own) = lessons().iter().find(|it| ptr::eq(&it.task, task)) else { return Ok(()) };
        let text = match verb {
            "check" => {
                let verdict = task.check(&self.session.simulation);
                unless_interrupted()?;
                attempt.has_passed |= verdict.passed;
                let advice = "Not yet. Go on, or take lines back with `undo` or `restart`. `hint` helps.\n";
                lesson::verdict(&verdict)
                    + &if verdict.passed { lesson::conclusion(&own.further) } else { advice.into() }
            }
            "hint" => {
                attempt.hints_shown += 1;
                match task.hints.get(attempt.hints_shown - 1) {
                    Some(hint) => {
                        lesson::markdown(&format!("Hint {} of {}: {hint}", attempt.hints_shown, task.hints.len()))
                    }
                    None => "There are no more hints. `answer` shows one way to do the task.\n".into(),
                }
            }
            "restart" => {
                self.session.go_back(attempt.start.clone());
                self.past.clear();
                self.shown = Cursor::of(&self.session.simulation);
                "The cluster and the clock are as they were at the start of the task.\n".into()
            }
            "answer" => lesson::answer(task),
            "further" => lesson::markdown(&format!("{}\n\n{}", own.further.question, own.further.answer)),
            _ => lesson::task(task),
        };
        self.frontend.print(&text)
    }
}

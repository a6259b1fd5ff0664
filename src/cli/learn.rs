//! `rollsim learn`.

use std::io;

use super::{
    output::{Exit, Outcome, Streams},
    shell::{Console, Terminal, converse},
};
use crate::{
    course::{self, Prediction},
    manifest::Error,
    report::lesson,
};

/// Take a lesson: predict what a rollout does, then do a task that is checked.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rollsim learn\n  rollsim learn 1\n  rollsim learn bad-image --task < lines.txt")]
pub struct Learn {
    /// A lesson's number or name [default: list them]
    lesson: Option<String>,
    /// Go straight to the task
    #[arg(long, requires = "lesson")]
    task: bool,
}

impl Learn {
    pub fn run(self, streams: &mut Streams) -> Outcome {
        let Some(key) = &self.lesson else {
            return streams.print(&lesson::list(course::lessons())).map(|()| Exit::Success);
        };
        let chosen = course::lesson(key)?;
        if !self.task {
            streams.print(&lesson::question(chosen))?;
            let Some(choice) = ask(&chosen.prediction, streams)? else { return Ok(Exit::Failure) };
            streams.print(&lesson::reveal(chosen, choice))?;
        }
        streams.print(&lesson::task(&chosen.task))?;
        let mut terminal = Terminal::new(streams);
        terminal.after_task = Some(match course::lessons().get(chosen.number) {
            Some(next) => format!("for the next lesson, type `exit` and run `rollsim learn {}`", next.number),
            None => "this was the last lesson".into(),
        });
        let echoes = !terminal.is_typed;
        let mut console = Console::for_task(&chosen.task, terminal, echoes)?;
        converse(&mut console)?;
        Ok(Exit::failure_if(!console.has_passed()))
    }
}

/// The place of the student's choice, unless they leave.
fn ask(prediction: &Prediction, streams: &mut Streams) -> Result<Option<usize>, Error> {
    let letters: Vec<String> = (0..prediction.choices.len()).map(|place| course::letter(place).into()).collect();
    loop {
        streams.print(&format!("Your prediction ({}): ", letters.join(", ")))?;
        let mut line = String::new();
        let length =
            io::stdin().read_line(&mut line).map_err(|error| Error::new(format!("cannot read a line: {error}")))?;
        streams.print("\n")?;
        match line.trim().trim_end_matches('.') {
            word if length == 0 || word == "exit" || word == "quit" => return Ok(None),
            word => match letters.iter().position(|it| it.eq_ignore_ascii_case(word)) {
                None => streams.note("type one of the letters, or `exit`. With --task, a lesson begins at its task."),
                choice => return Ok(choice),
            },
        }
    }
}

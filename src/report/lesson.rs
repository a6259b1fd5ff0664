//! The parts of a lesson, as text for a terminal.

use super::{
    style::{Tone, table},
    wrap::prose,
};
use crate::course::{Further, Lesson, Task, Verdict, letter};

pub fn list(lessons: &[Lesson]) -> String {
    let row = |it: &Lesson| vec![format!("{:>2}", it.number), it.name.clone(), it.title.clone()];
    format!("{}\nStart with: rollsim learn 1\n", table(&lessons.iter().map(row).collect::<Vec<_>>()))
}

pub fn question(lesson: &Lesson) -> String {
    let choices = lesson.prediction.choices.iter().enumerate();
    let choices: String = choices.map(|(place, it)| format!("  {}. {}\n", letter(place), prose(it))).collect();
    let title = Tone::Bold.paint(format!("Lesson {}. {}", lesson.number, lesson.title));
    format!("{title}\n\n{}\n{}\n{choices}\n", markdown(&lesson.situation), markdown(&lesson.prediction.question))
}

/// The answer to the prediction, for a student who has made this choice.
pub fn reveal(lesson: &Lesson, choice: usize) -> String {
    let right = letter(lesson.prediction.right);
    let verdict = match choice == lesson.prediction.right {
        true => Tone::Green.paint(format!("{right} is right.")),
        false => Tone::Yellow.paint(format!("The answer is {right}, and not {}.", letter(choice))),
    };
    let explanation = markdown(&lesson.prediction.explanation);
    format!("{verdict}\n\n{explanation}\nTo see each decision, run: rollsim simulate {}\n\n", lesson.scenario)
}

pub fn task(task: &Task) -> String {
    let goals: String = task.goals.iter().map(|goal| format!("  - {}\n", prose(goal))).collect();
    let advice = "Type kubectl commands, and move the clock with `wait 10s` or `run`. Then type `check`. \
                  There are also `hint`, `undo` and `help`.";
    format!("{}\n\n{}\n{goals}\n{}\n", Tone::Bold.paint("Task"), markdown(&task.brief), prose(advice))
}

pub fn verdict(verdict: &Verdict) -> String {
    let mut text = String::new();
    for it in &verdict.goals {
        let sign = if it.met { Tone::Green.paint('✓') } else { Tone::Red.paint('✗') };
        text += &format!("  {sign} {}\n", prose(&it.goal));
        if !it.met {
            text += &format!("    {}\n", prose(Tone::Plain.paint(&it.seen)));
        }
    }
    text
}

/// What follows a task that has been passed.
pub fn conclusion(further: &Further) -> String {
    let (verdict, heading) = (Tone::Green.paint("You have passed."), Tone::Bold.paint("Going further"));
    format!("{verdict}\n\n{heading}\n\n{}\nType `further` for the answer.\n", markdown(&further.question))
}

pub fn answer(task: &Task) -> String {
    let lines: String = task.answer.iter().map(|line| format!("    {line}\n")).collect();
    format!("From the start of the task, which `restart` goes back to:\n\n{lines}\n{}", markdown(&task.explanation))
}

/// Each paragraph as prose to be wrapped, and each fenced block indented.
pub fn markdown(text: &str) -> String {
    let mut blocks = Vec::new();
    for (index, part) in text.split("```").enumerate() {
        if index % 2 == 1 {
            let lines = part.trim_end().lines().skip(1).filter(|line| *line != "...");
            blocks.push(lines.map(|line| format!("    {line}").trim_end().to_string() + "\n").collect());
        } else {
            let paragraphs = part.split("\n\n").map(str::trim).filter(|it| !it.is_empty());
            blocks.extend(paragraphs.map(|it| prose(it.replace('\n', " ").replace("**", "")) + "\n"));
        }
    }
    blocks.join("\n")
}

//! The course. Its pages in `docs/course/` are the one source for the docs, the playground and `rollsim learn`.

mod page;
mod task;

use std::sync::LazyLock;

use serde::Serialize;
pub use task::{Task, Verdict};

use crate::{manifest::Error, words::suggestion};

macro_rules! pages {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../docs/course/", $name, ".md")))),*]
    };
}

const PAGES: [(&str, &str); 12] = pages![
    "01-rounding",
    "02-single-replica",
    "03-over-surge",
    "04-bad-image",
    "05-scale-mid-rollout",
    "06-missed-deadline",
    "07-undo-twice",
    "08-who-owns-replicas",
    "09-blocked-surge",
    "10-deployment-or-config",
    "11-lost-requests",
    "12-slow-starter",
];

/// Its prose is Markdown, without links and pictures.
#[derive(Serialize)]
pub struct Lesson {
    pub number: usize,
    pub name: String,
    pub title: String,
    pub situation: String,
    pub prediction: Prediction,
    /// The built-in scenario that shows the answer to the prediction.
    pub scenario: String,
    pub task: Task,
    pub further: Further,
}

#[derive(Serialize)]
pub struct Prediction {
    pub question: String,
    pub choices: Vec<String>,
    /// A place in `choices`.
    pub right: usize,
    pub explanation: String,
}

/// A last question, for those who have finished the task.
#[derive(Serialize)]
pub struct Further {
    pub question: String,
    pub answer: String,
}

/// The letter of a choice.
pub fn letter(place: usize) -> char {
    ('A'..='Z').nth(place).unwrap_or('?')
}

/// In order. The pages are part of the program, and a test reads each of them.
pub fn lessons() -> &'static [Lesson] {
    static LESSONS: LazyLock<Vec<Lesson>> = LazyLock::new(|| {
        let read = |(name, text)| page::read(name, text).unwrap_or_else(|problem| panic!("{name}.md: {problem}"));
        PAGES.into_iter().map(read).collect()
    });
    &LESSONS
}

/// A lesson by its number or its name.
pub fn lesson(key: &str) -> Result<&'static Lesson, Error> {
    lessons().iter().find(|it| key.parse() == Ok(it.number) || it.name == key).ok_or_else(|| {
        let hint = suggestion(key, lessons().iter().map(|it| it.name.as_str()));
        Error::new(format!("the lessons are numbered 1 to {}, and none is called {key:?}{hint}", lessons().len()))
    })
}

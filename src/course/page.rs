//! Reading a lesson's page. `docs/contributing.md` describes its parts.

use regex_lite::Regex;

use super::{
    Further, Lesson, Prediction, letter,
    task::{Condition, Task},
};

/// `file` is the page's name, as in `03-over-surge`.
pub fn read(file: &str, text: &str) -> Result<Lesson, String> {
    let text = text.replace("\r\n", "\n");
    let (number, name) = cut(file, "-")?;
    let (heading, rest) = cut(&text, "\n")?;
    let (situation, rest) = cut(rest, "\n## Predict\n")?;
    let (predict, rest) = cut(rest, "\n## Task\n")?;
    let (task, rest) = cut(rest, "\n## Going further\n")?;
    let (further, cluster) = cut(rest, "<!-- The task's cluster\n")?;
    let (prediction, scenario) = read_prediction(predict)?;
    Ok(Lesson {
        number: number.parse().map_err(|_| "its name does not begin with a number")?,
        name: name.into(),
        title: cut(heading, ". ")?.1.into(),
        situation: prose(situation),
        prediction,
        scenario,
        task: read_task(task, cut(cluster, "-->")?.0)?,
        further: Further { question: prose(cut(further, "<details>")?.0), answer: prose(answer_in(further)?) },
    })
}

/// The prediction, and the name of the scenario that shows its answer.
fn read_prediction(text: &str) -> Result<(Prediction, String), String> {
    let (asked, rest) = cut(text, "Then check with `rollsim simulate ")?;
    let (question, items) = with_list(asked)?;
    let choices = items.iter().map(|item| Ok(cut(item, ".** ")?.1.into())).collect::<Result<Vec<_>, String>>()?;
    let (marked, explanation) = cut(answer_in(rest)?, ".** ")?;
    let right = (0..choices.len()).find(|&place| marked == format!("**{}", letter(place)));
    let right = right.ok_or("the answer does not begin with the letter of a choice")?;
    Ok((Prediction { question, choices, right, explanation: prose(explanation) }, cut(rest, "`")?.0.into()))
}

fn read_task(text: &str, cluster: &str) -> Result<Task, String> {
    let (brief, items) = with_list(cut(text, "Try it with `rollsim learn ")?.0)?;
    let (mut goals, mut conditions) = (Vec::new(), Vec::new());
    for item in items {
        let (goal, comment) = cut(&item, "<!--")?;
        goals.push(goal.trim().into());
        conditions.push(cut(comment, "-->")?.0.split(';').map(read_condition).collect::<Result<_, _>>()?);
    }
    let (lines, explanation) = cut(cut(answer_in(text)?, "```sh\n")?.1, "```")?;
    Ok(Task {
        brief,
        goals,
        hints: folded(text, "A hint").map(prose).collect(),
        answer: lines.lines().map(String::from).collect(),
        explanation: prose(explanation),
        cluster: cluster.into(),
        conditions,
    })
}

/// As in `always deployment/web: available >= 6`.
fn read_condition(text: &str) -> Result<Condition, String> {
    let always = text.trim().strip_prefix("always ");
    let (object, that) = cut(always.unwrap_or(text.trim()), ": ")?;
    Ok(Condition { always: always.is_some(), object: object.into(), that: that.into() })
}

fn cut<'a>(text: &'a str, mark: &str) -> Result<(&'a str, &'a str), String> {
    text.split_once(mark).ok_or_else(|| format!("{mark:?} is missing"))
}

/// Prose, and the items of the list that ends it, each on one line.
fn with_list(text: &str) -> Result<(String, Vec<String>), String> {
    let (before, list) = cut(text, "\n- ")?;
    let items = list.split("\n- ").map(|item| item.split_whitespace().collect::<Vec<_>>().join(" "));
    Ok((prose(before), items.collect()))
}

/// What each `<details>` with this summary hides.
fn folded<'a>(text: &'a str, summary: &str) -> impl Iterator<Item = &'a str> {
    let start = format!("\n<summary>{summary}</summary>");
    let bodies = text.split("<details>").filter_map(move |part| part.strip_prefix(&start)?.split_once("</details>"));
    bodies.map(|(body, _)| body.trim())
}

fn answer_in(text: &str) -> Result<&str, String> {
    folded(text, "The answer").next().ok_or_else(|| "a question has no answer".into())
}

/// Markdown without its pictures, and with only the words of its links.
fn prose(text: &str) -> String {
    let paragraphs: Vec<&str> = text.trim().split("\n\n").filter(|it| !it.starts_with("![")).collect();
    let link = Regex::new(r"\[([^\]]+)\]\([^)]+\)").expect("the pattern is valid");
    link.replace_all(&paragraphs.join("\n\n"), "$1").into()
}

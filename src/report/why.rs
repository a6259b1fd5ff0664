//! The answer of `why` as text.

use super::{style::Tone, summary, wrap::prose};
use crate::{
    analysis::why::{Explanation, Link, Section},
    api::human_duration,
};

pub fn text(explanation: &Explanation) -> String {
    let links = explanation.sections.iter().flat_map(|section| &section.links);
    let time = |link: &Link| link.time.map(human_duration).unwrap_or_default();
    let width = links.map(|link| time(link).len()).max().unwrap_or(0);
    let section = |section: &Section| {
        let indent = |time: &str| if width == 0 { String::new() } else { format!("{time:>width$}  ") };
        let links = section
            .links
            .iter()
            .map(|link| format!("  {}{}\n", indent(&time(link)), prose(Tone::Plain.paint(&link.text))));
        format!("{}\n{}", Tone::Bold.paint(&section.question), links.collect::<String>())
    };
    let title = Tone::Bold.paint(&explanation.object) + "\n";
    let sections = explanation.sections.iter().map(section);
    summary::paragraphs([title].into_iter().chain(sections).chain([summary::findings(&explanation.findings, false)]))
}

//! The answer of `diagnose` as text.

use super::{
    style::{Tone, table},
    summary, text, timeline,
};
use crate::{
    analysis::{Branch, Diagnosis},
    findings::Code,
    words::count,
};

pub fn text(diagnosis: &Diagnosis) -> String {
    let Diagnosis { summary, now, tree, left_alone, rehearsal, trial, .. } = diagnosis;
    let mut rows = Vec::new();
    let mixed = tree.iter().any(|it| it.namespace != tree[0].namespace);
    for branch in tree {
        add_rows(branch, if mixed { &branch.namespace } else { "" }, "", &mut rows);
    }
    let tree = if rows.is_empty() { "The dump holds no workload and no pod.\n".into() } else { table(&rows) };
    let future = summary::bullets(left_alone);
    let mut findings = summary.findings.clone();
    findings.retain(|it| !matches!(it.code, Code::Recreated | Code::Reverted));
    let healthy = if findings.is_empty() { Tone::Green.paint("Nothing is wrong.") + "\n" } else { String::new() };
    let rehearsed = rehearsal.as_ref().zip(trial.as_ref()).map(|(rehearsal, trial)| {
        let state = |it: &crate::analysis::Figures| {
            format!("{} is {}, with {} of {} available", it.path, it.outcome, it.available, it.replicas)
        };
        let touched = |it: &&crate::analysis::Figures| {
            summary.workloads.len() <= 5 || trial.metrics.get(it.id).is_some_and(|it| it.created + it.deleted > 0)
        };
        let states = rehearsal.workloads.iter().filter(touched).map(state);
        let left = rehearsal.findings.iter().map(|it| format!("{}: {}", summary::tag(it), it.message));
        let after = summary::bullets(states.chain(left));
        format!(
            "{}\n{}\nAfterwards:\n{after}",
            Tone::Bold.paint("Tried on a copy:"),
            text::timeline(trial, &timeline::all(trial), false)
        )
    });
    summary::paragraphs([
        format!("{}\n{tree}", Tone::Dim.paint(format!("As of {now}:"))),
        summary::assumptions(summary),
        format!("If you do nothing:\n{future}"),
        summary::findings(&findings, mixed),
        healthy,
        rehearsed.unwrap_or_default(),
    ])
}

/// `lead` goes before this branch's name, and `indent` before those below it.
fn add_rows(branch: &Branch, lead: &str, indent: &str, rows: &mut Vec<Vec<String>>) {
    let lead = if lead.is_empty() || lead.ends_with(' ') { lead.into() } else { format!("{lead}/") };
    let name = match &branch.objects[..] {
        [only] => only.clone(),
        all => count(
            all.len(),
            if all[0].starts_with("pod/") {
                "pod"
            } else if all[0].starts_with("rs/") {
                "ReplicaSet"
            } else {
                "object"
            },
        ),
    };
    let assumed = if branch.assumed { " (assumed)" } else { "" };
    rows.push(vec![format!("{lead}{name}{assumed}"), branch.state.clone(), branch.why.clone()]);
    for (index, dependent) in branch.dependents.iter().enumerate() {
        let (fork, rail) = if index + 1 == branch.dependents.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        add_rows(dependent, &format!("{indent}{fork}"), &format!("{indent}{rail}"), rows);
    }
}

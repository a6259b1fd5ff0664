//! The answer of `diagnose` as text.

use super::{
    style::{Tone, table},
    summary, text, timeline,
    wrap::prose,
};
use crate::{
    analysis::{Branch, Coverage, Diagnosis},
    api::catalog,
    findings::{Code, Severity},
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
    let has_trouble = findings.iter().any(|it| it.severity > Severity::Note);
    let healthy = if has_trouble { String::new() } else { all_clear(&diagnosis.coverage, findings.is_empty()) };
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

/// Says how far "nothing is wrong" goes.
fn all_clear(coverage: &Coverage, has_no_notes: bool) -> String {
    let verdict = if has_no_notes {
        "Nothing is wrong in what the dump holds"
    } else {
        "There is no error or warning in what the dump holds"
    };
    let objects = |(kind, &number): (&String, &usize)| {
        format!("{number} {}", if number == 1 { kind.to_lowercase() } else { catalog::plural(kind) })
    };
    let kinds: Vec<String> = coverage.looked_at.iter().map(objects).collect();
    let text =
        prose(format!("{} {}.", Tone::Green.paint(format!("{verdict}:")), Tone::Plain.paint(kinds.join(", ")))) + "\n";
    let lacks = summary::bullets(
        coverage.not_in_dump.iter().map(|it| format!("{}, which would show {}", it.resource, it.hides)),
    );
    if lacks.is_empty() { text } else { format!("{text}If your cluster has these, add them to the dump:\n{lacks}") }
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

//! Several rollouts' arithmetic in one table.

use super::Working;
use crate::{
    math::{Amount, waves::Roller},
    report::style::{Tone, table},
};

/// One row for each number of replicas. All have the same kind and limits.
pub fn by_replicas(all: &[Working]) -> String {
    let Some(Working { kind, written, .. }) = all.first() else { return String::new() };
    let size = if *kind == Roller::DaemonSet { "nodes" } else { "replicas" };
    let mut rows = vec![[size, "surge", "unavailable", "ceiling", "floor", "waves"].map(String::from).to_vec()];
    for it in all {
        let remarks = [(it.both_zero, "both round to 0, so 1 may be unavailable"), (it.min_available == 0, "downtime")];
        let remarks: Vec<_> = remarks.iter().filter(|(holds, _)| *holds && it.replicas > 0).map(|it| it.1).collect();
        let waves = it.waves.len() as i64;
        let numbers = [it.replicas, it.max_surge, it.max_unavailable, it.max_pods, it.min_available, waves];
        rows.push(numbers.iter().map(i64::to_string).chain([remarks.join("; ")]).collect());
    }
    let title = format!("{kind:?}: maxSurge {}, maxUnavailable {}", written.max_surge, written.max_unavailable);
    Tone::Bold.paint(title) + "\n\n" + &table(&rows)
}

/// One column for each kind.
pub fn by_kind(all: &[Working]) -> String {
    let row =
        |name: &str, cell: fn(&Working) -> String| [name.into()].into_iter().chain(all.iter().map(cell)).collect();
    table(&[
        row("", |it| format!("{:?}", it.kind)),
        row("pods wanted", |it| it.replicas.to_string()),
        row("maxSurge", |it| in_pods(it.written.max_surge, it.max_surge)),
        row("maxUnavailable", |it| in_pods(it.written.max_unavailable, it.max_unavailable)),
        row("  a percentage rounds", |it| if it.kind == Roller::DaemonSet { "up" } else { "down" }.into()),
        row("ceiling", |it| it.max_pods.to_string()),
        row("floor", |it| it.min_available.to_string()),
        row("waves", |it| it.waves.len().to_string()),
        row("first wave", |it| it.waves.first().map_or("none".into(), |it| format!("{} old, {} new", it.old, it.new))),
        row("if never ready", |it| format!("{} old, {} new", it.if_never_ready.old, it.if_never_ready.new)),
        row("  the failure is", |it| {
            match it.kind {
                Roller::Deployment => "reported",
                Roller::DeploymentConfig if it.if_never_ready.old == 0 => "reported as complete",
                Roller::DeploymentConfig => "rolled back",
                Roller::DaemonSet => "not reported",
            }
            .into()
        }),
    ])
}

fn in_pods(written: Amount, pods: i64) -> String {
    if written == Amount::Count(pods) { pods.to_string() } else { format!("{written} → {pods}") }
}

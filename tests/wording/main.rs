//! Every recorded command prints what the real tool printed, once generated names, dates and ages are masked.
#![cfg(feature = "cli")]

mod mask;

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use mask::comparable;
use serde_json::Value;

/// Cases and the starts of commands whose recorded output cannot be reproduced, each for the reason above it.
const EXCUSED: &[(&str, &str)] = &[
    // Pods that got ready in the same second were seen one by one, or in groups, as the race went.
    ("dc-first-rollout", "oc rollout status"),
    ("deployment-defaults", "kubectl rollout status"),
    ("deployment-defaults", "kubectl describe"),
    ("daemonset-percent-surge", "kubectl rollout status"),
    ("daemonset-percent-unavailable", "kubectl rollout status"),
    // The deployer controller lost a race with its cache; the budget was first synced after its pods were made.
    ("dc-scale-rc-reverted", "oc describe dc"),
    ("kubectl-describe", "kubectl describe pdb"),
    // These show the recorder's own nodes, node selector and silent kubelet.
    ("kubectl-describe", "kubectl describe node"),
    ("kubectl-describe", "kubectl describe pod -l"),
    ("kubectl-describe", "kubectl describe pod huge"),
    ("kubectl-describe", "kubectl get pod db-0 -o yaml"),
    ("kubectl-get-formats", "kubectl get events"),
    // Bookkeeping fields and annotations that are not kept.
    ("daemonset-node-label", "kubectl describe"),
    ("dc-scale-rc-reverted", "oc describe replicationcontrollers"),
    ("kubectl-describe", "kubectl get job task -o yaml"),
    // The real messages are a dump of a Go struct, and a fault in kubectl's fall-back to autoscaling/v1.
    ("kubectl-create-and-autoscale", "kubectl set image job/task"),
    ("kubectl-create-and-autoscale", "kubectl autoscale deployment web --min=2 --max=5"),
];

/// The output of each command line, once for each time that it was run.
type Outputs = BTreeMap<String, Vec<String>>;

fn recorded(log: &str) -> Outputs {
    let (mut outputs, mut current) = (Outputs::new(), None);
    for line in log.lines() {
        if let Some(text) = line.strip_prefix("        ") {
            if let Some(output) = current.and_then(|command| outputs.get_mut(command)?.last_mut()) {
                *output += &format!("{text}\n");
            }
            continue;
        }
        let ended = line.split_once("s $ ").and_then(|(_, rest)| rest.rsplit_once("  # "));
        current = ended.filter(|(command, _)| !command.starts_with('(')).map(|(command, exit)| {
            outputs.entry(command.into()).or_default().push(format!("{exit}\n"));
            command
        });
    }
    outputs
}

fn simulated(case: &Path) -> Outputs {
    let run =
        Command::new(env!("CARGO_BIN_EXE_rollsim")).arg("simulate").arg(case).args(["--output", "watch"]).output();
    let mut outputs = Outputs::new();
    for line in String::from_utf8(run.unwrap().stdout).unwrap().lines().filter(|line| line.contains("\"COMMAND\"")) {
        let json: Value = serde_json::from_str(line).unwrap();
        let text = |field: &str| json[field].as_str().unwrap();
        let stdout: String = text("stdout").lines().map(|line| format!("{line}\n")).collect();
        let output = format!("exit {}\n{stdout}{}", json["exitCode"], text("stderr"));
        outputs.entry(text("command").into()).or_default().push(output);
    }
    outputs
}

/// Each with the excuse that covers it, if one does.
fn differences(case: &Path) -> Vec<(Option<usize>, String)> {
    let name = case.file_stem().unwrap().to_str().unwrap();
    let (real, ours) = (recorded(&fs::read_to_string(case.with_extension("log.txt")).unwrap()), simulated(case));
    let excuse =
        |command: &str| EXCUSED.iter().position(|(case, start)| name.starts_with(case) && command.starts_with(start));
    let mut found = Vec::new();
    for (command, outputs) in &real {
        for (index, output) in outputs.iter().enumerate() {
            let real = comparable(output);
            let ours = comparable(ours.get(command).and_then(|all| all.get(index)).map_or("", String::as_str));
            let only = |sign: char, these: &[String], those: &[String]| -> String {
                let count = |lines: &[String], line: &String| lines.iter().filter(|other| *other == line).count();
                these
                    .iter()
                    .filter(|it| count(these, it) > count(those, it))
                    .map(|it| format!("\n  {sign} {it}"))
                    .collect()
            };
            if real != ours {
                let mut lines = only('-', &real, &ours) + &only('+', &ours, &real);
                if lines.is_empty() {
                    lines = format!(" has another order\n  - {}\n  + {}", real.join("\n  - "), ours.join("\n  + "));
                }
                found.push((excuse(command), format!("{name}: {command}{lines}")));
            }
        }
    }
    found
}

#[test]
fn commands_print_what_the_real_tools_printed() {
    let pattern = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance/*/*.toml");
    let cases: Vec<_> =
        glob::glob(pattern).unwrap().flatten().filter(|it| it.with_extension("log.txt").exists()).collect();
    let all: Vec<_> = cases.iter().flat_map(|case| differences(case)).collect();
    let needless: Vec<_> = (0..).zip(EXCUSED).filter(|(place, _)| all.iter().all(|it| it.0 != Some(*place))).collect();
    assert!(needless.is_empty(), "these need no excuse: {needless:?}");
    let found: Vec<String> = all.into_iter().filter(|it| it.0.is_none()).map(|it| it.1).collect();
    assert!(found.is_empty(), "{} differ (- real, + simulated):\n{}", found.len(), found.join("\n"));
}

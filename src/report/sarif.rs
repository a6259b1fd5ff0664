//! The findings of a plan as SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::style;
use crate::{analysis::Summary, findings::Finding};

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn of_plan(plan: &Summary) -> String {
    let codes: BTreeSet<_> = plan.findings.iter().map(|it| it.code).collect();
    let rules: Vec<Value> = codes.into_iter().map(|code| json!({"id": code})).collect();
    let assumed = plan.assumptions.iter().map(|it| format!("assumed: {it}"));
    let notes: Vec<Value> =
        plan.notes.iter().cloned().chain(assumed).map(|it| json!({"level": "note", "message": message(&it)})).collect();
    let run = json!({
        "tool": {"driver": {"name": "rollsim", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notes}],
        "results": plan.findings.iter().rev().map(result).collect::<Vec<_>>(),
    });
    style::json(&json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}))
}

fn result(finding: &Finding) -> Value {
    let fixes = finding.tried.iter().map(|it| format!("Tried {} {}: {}", it.sign(), it.fix, it.verdict()));
    let lines: Vec<String> = [finding.message.clone()].into_iter().chain(finding.why.clone()).chain(fixes).collect();
    let mut location =
        json!({"logicalLocations": [{"fullyQualifiedName": format!("{}/{}", finding.namespace, finding.object)}]});
    if let Some((file, line)) = &finding.place {
        let path = file.replace('\\', "/");
        let uri = utf8_percent_encode(path.trim_start_matches("./"), NOT_IN_A_PATH).to_string();
        location["physicalLocation"] = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
    }
    let suppressions: Vec<Value> =
        finding.accepted.then(|| json!({"kind": "inSource", "status": "accepted"})).into_iter().collect();
    json!({
        "ruleId": finding.code, "level": finding.severity, "message": message(&lines.join("\n")), "locations": [location],
        "suppressions": suppressions, "properties": {"certainty": finding.certainty},
    })
}

/// In a message, `[text](target)` would be a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "] (")})
}

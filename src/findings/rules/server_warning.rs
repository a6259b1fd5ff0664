//! `server-warning`: a planned manifest that the API server would store, and warn about.

use serde_json::Value;

use crate::{
    apiserver::{decode, validation},
    findings::{Code, Field, Finding, Rule, RuleContext, Scope, Severity},
};

pub const RULE: Rule = Rule { code: Code::ServerWarning, severity: Severity::Note, scope: Scope::Plan, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut findings = Vec::new();
    for manifest in cx.now.compiled.inputs.planned.iter().flat_map(|planned| &planned.manifests) {
        let Ok(object) = decode(Value::clone(&manifest.json)) else { continue };
        let warnings = validation::warnings(&object.encode(), None);
        let slip = warnings.iter().find(|it| is_in_thousandths(&manifest.json, &it.field));
        let Some(first) = slip.or(warnings.first()) else { continue };
        let message = format!("the API server would accept {} with a warning", object.path());
        let mut finding = RULE.finding_about(manifest.namespace().unwrap_or("default"), object.path(), message);
        finding.why = warnings.iter().map(ToString::to_string).collect();
        if slip.is_some() {
            finding.severity = Severity::Warning;
            finding.why.push("`m` means thousandths of a byte; `Mi` means mebibytes".into());
        }
        let field = first.field.replace("limits[", "limits.").replace("requests[", "requests.");
        let field = if field == first.field { &field } else { field.trim_end_matches(']') };
        finding.field = Some(Field::of(Some(&manifest.origin), if field.is_empty() { "spec" } else { field }));
        findings.push(finding);
    }
    findings
}

/// Whether a field is an amount of less than a kilobyte or so, such as `512m`. `1.1Gi` is warned about too, and works.
fn is_in_thousandths(manifest: &Value, field: &str) -> bool {
    let amount = manifest.pointer(&format!("/{}", field.replace(['.', '['], "/").replace(']', "")));
    amount.and_then(|it| it.as_str()?.strip_suffix('m')?.parse::<u32>().ok()).is_some_and(|milli| milli < 1_000_000)
}

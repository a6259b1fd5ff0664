//! `node-down`: a node that is not ready.

use std::sync::Arc;

use crate::{
    api::{Kind, Object, human_duration},
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, story},
};

pub const RULE: Rule = Rule { code: Code::NodeDown, severity: Severity::Warning, scope: Scope::Dump, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let down = cx.store().all(Kind::Node).filter(|it| !it.is_assumed());
    let one = |node: &Arc<Object>| {
        let ready = node.node().filter(|it| !it.is_ready())?.status.conditions.get("Ready")?;
        let lasted = human_duration(cx.now.start() - ready.since);
        let mut finding = RULE.finding(node, format!("{} has not been ready for {lasted}", node.short_path()));
        finding.why.push("no pod on it can start or finish stopping until it is back or deleted".into());
        finding.check.push(story::command("describe", node, &[]));
        Some(finding)
    };
    down.filter_map(one).collect()
}

//! `uneven-spread`: a workload whose pods end up further apart than its topology spread constraint allows.

use std::collections::BTreeMap;

use crate::{
    api::{Kind, Object, Spread, annotation::TEMPLATE_HASH},
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, context::pod_field},
    scenario::Setting,
    words::list,
    workloads::{Outcome, pods_of},
};

pub const RULE: Rule = Rule { code: Code::UnevenSpread, severity: Severity::Warning, scope: Scope::Run, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (workload, _) in cx.now.workloads() {
        let constraints =
            workload.pod_spec().into_iter().flat_map(|it| it.topology_spread_constraints.iter().enumerate());
        let mut hard = constraints.filter(|(_, it)| it.when_unsatisfiable == "DoNotSchedule");
        findings.extend(hard.find_map(|(index, constraint)| of(cx, workload, index, constraint)));
    }
    findings
}

fn of(cx: &RuleContext, workload: &Object, index: usize, constraint: &Spread) -> Option<Finding> {
    // Without a rollout, it was given so or the nodes have changed.
    cx.last_template_change(workload.id).filter(|_| cx.outcome(workload.id) == Outcome::Complete)?;
    let (store, spec, selector) = (cx.store(), workload.pod_spec()?, constraint.label_selector.as_ref()?);
    let mut domains: BTreeMap<&str, i64> = BTreeMap::new();
    for node in store.all(Kind::Node).filter(|it| spec.accepts_node(it.name(), &it.meta.labels)) {
        if node.is_assumed() && cx.is_dumped(workload) {
            return None;
        }
        let Some(domain) = node.meta.labels.get(&constraint.topology_key) else { continue };
        let counts = |pod: &Object| {
            pod.is_active_pod() && pod.namespace() == workload.namespace() && selector.matches(&pod.meta.labels)
        };
        *domains.entry(domain).or_default() += store.pods_on(node.name()).filter(|it| counts(it.0)).count() as i64;
    }
    let skew = domains.values().max()? - domains.values().min()?;
    let has_pods = pods_of(store, workload.id).next().is_some();
    if skew <= constraint.max_skew || !has_pods {
        return None;
    }
    let (it, ends) = (workload.short_path(), cx.tense("ended", "would end"));
    let message = format!(
        "{it} {ends} with a skew of {skew} over {}, although its maxSkew is {}",
        constraint.topology_key, constraint.max_skew
    );
    let mut finding = RULE.finding(workload, message);
    let mut shares: Vec<_> = domains.into_iter().collect();
    shares.sort_by_key(|it| it.1);
    finding.why = vec![
        format!("its pods: {}", list(shares.into_iter().map(|(domain, pods)| format!("{pods} in {domain}")))),
        "the scheduler counts the old pods too when it places a new one, and nothing moves a pod after they have gone"
            .into(),
    ];
    let field = pod_field(workload, &format!("topologySpreadConstraints[{index}]"));
    finding.blame(cx, workload.id, &field);
    if workload.deployment().is_some() && constraint.match_label_keys.is_empty() {
        let keys = format!("[{TEMPLATE_HASH}]");
        let settings = Setting::all(workload, &[(&format!("{field}.matchLabelKeys"), &keys)]);
        finding.fixes.push(Fix::set(format!("matchLabelKeys: {keys}"), settings));
    }
    finding.if_mended = Some("the pods are spread evenly");
    Some(finding)
}

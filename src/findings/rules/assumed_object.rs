//! `assumed-object`: pods need a ConfigMap, Secret or ServiceAccount that is not in the input, and one with nearly its name is.

use std::{cell::LazyCell, collections::BTreeSet};

use rustc_hash::FxHashSet;

use crate::{
    api::{Kind, Object, ObjectReference, ReferenceKind},
    apiserver::Existence,
    findings::{Certainty, Code, Finding, Rule, RuleContext, Scope, Severity, context::pod_field, story},
    words::nearest,
};

pub const RULE: Rule = Rule { code: Code::AssumedObject, severity: Severity::Warning, scope: Scope::Run, check };

/// What the workloads and lone pods need and the input does not have. The pods in a dump have shown that theirs exist.
pub fn assumed<'a>(cx: &RuleContext<'a>) -> impl Iterator<Item = (&'a Object, &'a ObjectReference)> {
    let is_assumed = |(user, it): &(&Object, &ObjectReference)| {
        cx.server().existence(&user.meta.namespace, it) == Existence::Assumed
    };
    let is_written = |user: &Object| cx.origin(user.id).is_none_or(|it| !it.is_dumped()) && !user.is_assumed();
    references(cx).filter(move |it| is_written(it.0)).filter(is_assumed)
}

fn references<'a>(cx: &RuleContext<'a>) -> impl Iterator<Item = (&'a Object, &'a ObjectReference)> + use<'a> {
    let store = cx.store();
    let users = Kind::WORKLOADS.into_iter().chain([Kind::Pod]).flat_map(|kind| store.orphans(kind)).map(|it| &**it);
    users.flat_map(|user| user.pod_spec().into_iter().flat_map(|it| it.references.iter()).map(move |it| (user, it)))
}

fn check(cx: &RuleContext) -> Vec<Finding> {
    // One that other pods use is there for them, and is no sign of a slip.
    let unused = LazyCell::new(|| {
        let used: FxHashSet<_> = references(cx)
            .map(|(user, it)| (it.kind, it.kind.namespace_for(user.namespace()), it.name.as_str()))
            .collect();
        let stored = cx
            .store()
            .all(Kind::Other)
            .filter_map(|it| Some((ReferenceKind::of(it.group_kind())?, it.namespace(), it.name())));
        stored.filter(|it| !used.contains(it)).collect::<Vec<_>>()
    });
    let (mut findings, mut seen) = (Vec::new(), BTreeSet::new());
    for (user, reference) in
        assumed(cx).filter(|(user, it)| it.key.is_none() && seen.insert((user.namespace(), it.path())))
    {
        let namesakes = unused
            .iter()
            .filter(|it| (it.0, it.1) == (reference.kind, reference.kind.namespace_for(user.namespace())))
            .map(|it| it.2);
        let Some(meant) = nearest(&reference.name, namesakes) else { continue };
        let message = format!(
            "{} needs {}, which is not in the input: did you mean {meant}?",
            user.short_path(),
            reference.path()
        );
        let mut finding = RULE.finding(user, message);
        finding.certainty = Certainty::Likely;
        finding.why.push("it is assumed to exist; if it does not, no new pod starts".into());
        finding.blame(cx, user.id, &pod_field(user, &reference.field));
        finding.check.push(story::line("get", &reference.path(), user.namespace(), &[]));
        findings.push(finding);
    }
    findings
}

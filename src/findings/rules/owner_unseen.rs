//! `owner-unseen`: an owner that the dump names and does not hold. It is not known to be missing.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::{Kind, Object, Text},
    findings::{Code, Finding, Rule, RuleContext, Scope, Severity, story},
    words::list,
};

pub const RULE: Rule = Rule { code: Code::OwnerUnseen, severity: Severity::Note, scope: Scope::Dump, check };

fn check(cx: &RuleContext) -> Vec<Finding> {
    let mut owners: BTreeMap<_, Vec<&Object>> = BTreeMap::new();
    for object in cx.store().everything().filter(|it| it.pod_spec().is_some()) {
        let Some(owner) = object.meta.controller().filter(|it| it.id.is_none() && Kind::named(&it.kind).is_workload())
        else {
            continue;
        };
        if cx.store().find(owner.group_kind(), &object.meta.namespace, &owner.name).is_none() {
            owners.entry((&object.meta.namespace, &owner.kind)).or_default().push(object);
        }
    }
    let one = |((namespace, kind), objects): ((&Text, &Text), Vec<&Object>)| {
        let name = |it: &&Object| Some(format!("{}/{}", kind.to_lowercase(), it.meta.controller()?.name));
        let names: BTreeSet<String> = objects.iter().filter_map(name).collect();
        let check = names.first().map(|name| story::line("get", name, namespace, &["-o", "yaml"]));
        let (dependents, owners) = (list(objects.iter().map(|it| it.short_path())), list(names));
        let mut finding =
            RULE.finding(objects[0], format!("the dump leaves out {owners}, the controller of {dependents}"));
        finding.why.push("rollsim assumes that it exists, but cannot simulate it: add it to the dump".into());
        finding.why.push(
            "if it is NotFound, the garbage collector is stalled, and deletes these objects when it recovers".into(),
        );
        Finding { check: check.into_iter().collect(), ..finding }
    };
    owners.into_iter().map(one).collect()
}

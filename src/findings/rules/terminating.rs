//! `terminating`: an object in a dump that was deleted minutes ago, and is still there.

use std::{collections::BTreeMap, time::Duration};

use serde::Deserialize;

use crate::{
    api::{Conditions, Kind, Object, Truth, annotation::CLAIM_PROTECTION, human_duration},
    findings::{Code, Finding, Fix, Rule, RuleContext, Scope, Severity, condition, story},
    words::list,
};

pub const RULE: Rule = Rule { code: Code::Terminating, severity: Severity::Warning, scope: Scope::Dump, check };

const OVERDUE: Duration = Duration::from_secs(300);

fn check(cx: &RuleContext) -> Vec<Finding> {
    let is_overdue = |it: &Object| match it.pod() {
        Some(_) => it.lingers(cx.now.start()),
        None => it.meta.deletion_timestamp.is_some_and(|time| cx.ago(time) > OVERDUE),
    };
    let mut alike: BTreeMap<_, Vec<&Object>> = BTreeMap::new();
    for object in cx.store().everything().filter(|it| is_overdue(it)) {
        let owner = object.meta.controller().map_or(object.meta.uid, |it| it.uid);
        alike.entry((object.kind(), owner, &object.meta.finalizers[..])).or_default().push(object);
    }
    // What rollsim's own controllers finish is held by nothing. A namespace may hold more than the dump does.
    let stays = |it: &Object| it.is_namespace() || cx.future().cluster.store().get(it.id).is_some();
    alike.values().filter(|all| stays(all[0])).filter_map(|all| of(cx, all)).collect()
}

fn of(cx: &RuleContext, all: &[&Object]) -> Option<Finding> {
    let (object, names) = (all[0], list(all.iter().map(|it| it.short_path())));
    let (has, lasted) =
        (if all.len() == 1 { "has" } else { "have" }, human_duration(cx.ago(object.meta.deletion_requested()?)));
    let mut finding = RULE.finding(object, format!("{names} {has} been Terminating for {lasted}"));
    let uses_it = |pod: &Object| {
        pod.namespace() == object.namespace()
            && pod.pod().is_some_and(|it| !it.is_finished() && it.spec.claims().any(|name| name == object.name()))
    };
    let users = || list(cx.store().all(Kind::Pod).filter(|it| uses_it(it)).map(|it| it.short_path()));
    match &object.meta.finalizers[..] {
        [] if object.is_namespace() => {}
        [] => finding
            .why
            .push(format!("the kubelet of node/{} has not confirmed that it has stopped", object.pod()?.node)),
        [only] if only == CLAIM_PROTECTION => {
            let users = Some(users()).filter(|it| !it.is_empty()).unwrap_or("a pod that is not in the dump".into());
            finding.why.push(format!(
                "{only} keeps it while a pod uses it, as {users} does; after that it goes, and its data may go too"
            ));
        }
        finalizers => {
            finding.why.push(format!(
                "it stays until the controller behind the finalizer {} removes that",
                finalizers.join(", ")
            ));
            let removal = |it: &&Object| {
                story::command("patch", it, &["--type=merge", "-p", r#"{"metadata":{"finalizers":null}}"#])
            };
            finding
                .fixes
                .extend((all.len() <= 5).then(|| {
                    Fix::run(all.iter().map(removal)).but("skips the clean-up that the finalizer stands for")
                }));
        }
    }
    if object.is_namespace() {
        let conditions = Conditions::deserialize(&object.untyped("status")["conditions"]).unwrap_or_default();
        finding.why.extend(conditions.iter().filter(|it| it.status == Truth::True).map(|it| condition::tell(cx, it)));
        finding.why.push("a namespace goes only when all that is in it has gone".into());
    }
    finding.why.extend(cx.warnings(object.id).last().map(|it| condition::tell_event(cx, it)));
    finding.check.push(story::command("describe", object, &[]));
    finding.if_mended = Some("it is gone");
    Some(finding)
}

//! `replicas-reset`: a manifest that overwrites a replica count which was set another way.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{
    api::{Id, Kind, Object, annotation::LAST_APPLIED},
    apiserver::{Actor, Entry, WriteKind},
    clients::How,
    findings::{Certainty, Code, Field, Finding, Fix, Rule, RuleContext, Scope, Severity, story},
    manifest::Manifest,
    scenario::Setting,
    simulation::Simulation,
    words::count,
};

pub const RULE: Rule = Rule { code: Code::ReplicasReset, severity: Severity::Warning, scope: Scope::Run, check };

/// Who had set the count.
enum Setter<'a> {
    Write(&'a Entry),
    /// It differed from the last applied one at the start, or there is no telling.
    Before(Certainty),
    /// The file before, and this one leaves `replicas` out.
    Dropped,
}

fn check(cx: &RuleContext) -> Vec<Finding> {
    let sources = Sources::of(cx.now);
    let mut setters: FxHashMap<Id, &Entry> = FxHashMap::default();
    let mut resets: BTreeMap<Id, (usize, &Entry, Setter, &Manifest)> = BTreeMap::new();
    for entry in cx.server().journal().all().iter().filter(|it| it.replicas.0 != it.replicas.1) {
        let previous = setters.insert(entry.object, entry);
        let Some(manifest) = sources.of_write(cx, entry).filter(|_| entry.kind != WriteKind::Created) else { continue };
        let dropped = manifest.json["spec"]["replicas"].is_null().then_some(Setter::Dropped);
        let setter = match previous {
            Some(previous) => sources.of_write(cx, previous).is_none().then_some(Setter::Write(previous)),
            None => set_before(cx, entry),
        };
        if let Some(setter) = setter.or(dropped).filter(|_| entry.id.number() > cx.since) {
            resets.entry(entry.object).or_insert((0, entry, setter, manifest)).0 += 1;
        }
    }
    let shared = shared_with_autoscaler(cx).filter(|it| !resets.contains_key(&it.subject)).collect::<Vec<_>>();
    resets.into_values().filter_map(|it| finding(cx, it)).chain(shared).collect()
}

/// The manifests of each step by kind and name, of which there is one for each namespace.
struct Sources<'a>(FxHashMap<(u32, &'a str, &'a str), Vec<&'a Manifest>>);

impl<'a> Sources<'a> {
    fn of(simulation: &'a Simulation) -> Self {
        let mut all: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (number, step) in (1..).zip(simulation.steps.iter()) {
            for manifest in step.command.manifests() {
                all.entry((number, manifest.kind(), manifest.name())).or_default().push(manifest);
            }
        }
        Self(all)
    }

    /// The manifest that a write came from, if it came from one.
    fn of_write(&self, cx: &RuleContext<'a>, entry: &Entry) -> Option<&'a Manifest> {
        let (Actor::Step(step), object) = (entry.actor, cx.server().known(entry.object)?) else { return None };
        let mut namesakes = self.0.get(&(step, object.kind(), object.name()))?.iter().copied();
        namesakes
            .find(|it| it.namespace().is_none_or(|it| it == object.meta.namespace))
            .filter(|_| !entry.kind.is_deletion())
    }
}

fn set_before<'a>(cx: &RuleContext, entry: &Entry) -> Option<Setter<'a>> {
    let object = cx.server().known(entry.object)?;
    let at_start = cx.now.compiled.start.find(object)?;
    let Some(applied) = at_start.meta.annotations.get(LAST_APPLIED) else {
        return Some(Setter::Before(Certainty::Likely));
    };
    let applied = serde_json::from_str::<serde_json::Value>(applied).ok()?["spec"]["replicas"].as_i64();
    (applied.unwrap_or(1) != i64::from(entry.replicas.0)).then_some(Setter::Before(Certainty::Proven))
}

fn finding(cx: &RuleContext, (times, entry, setter, manifest): (usize, &Entry, Setter, &Manifest)) -> Option<Finding> {
    let (object, (from, to)) = (cx.server().known(entry.object)?, entry.replicas);
    let line = cx.now.command_of(entry.step()?).line();
    let took = cx.tense("took", "would take");
    let again = if times > 1 { format!(", and reset it {times} times in all") } else { String::new() };
    let message = format!("`{line}` {took} {} from {} to {to}{again}", object.short_path(), count(from, "replica"));
    let mut finding = RULE.finding(object, message);
    finding.field = Some(Field::of(Some(&manifest.origin), "spec.replicas"));
    let autoscaler = cx.autoscaler_of(object);
    match (setter, autoscaler) {
        (Setter::Write(write), _) => finding.why.push(story::tell(cx.now, write)),
        (Setter::Before(_), Some(it)) => finding.why.push(format!("{} had set it to {from}", it.short_path())),
        (Setter::Before(certainty), None) => {
            finding.certainty = certainty;
            finding.why.push(format!("{from} is not the count that was last applied, so it was set another way"));
        }
        (Setter::Dropped, _) => {}
    }
    if manifest.json["spec"]["replicas"].is_null() {
        finding
            .why
            .push(format!("the file has no replicas, so the field is removed and falls back to its default of {to}"));
        if autoscaler.is_some() {
            finding.why.push(format!(
                "this happens once; to avoid it, first remove replicas with `{}`",
                story::command("apply edit-last-applied", object, &[])
            ));
        } else {
            finding.fixes.push(Fix::beforehand(object, &[("replicas", &from.to_string())]));
        }
    } else {
        finding.why.push(format!("the file says {to}, so each apply sets the count back to {to}"));
        finding.fixes.push(leave_out(object));
    }
    Some(finding)
}

fn leave_out(object: &Object) -> Fix {
    Fix::set("leave replicas out of the manifest".into(), Setting::all(object, &[("replicas", "null")])).but(
        "the next apply drops the count to 1, unless you first remove replicas with `kubectl apply edit-last-applied`",
    )
}

/// In a plan, a count that two will write is worth a warning before they disagree.
fn shared_with_autoscaler(cx: &RuleContext) -> impl Iterator<Item = Finding> {
    let planned = cx.store().all(Kind::HorizontalPodAutoscaler).filter(|_| cx.is_plan());
    planned.filter_map(|autoscaler| {
        let target = &autoscaler.autoscaler()?.spec.scale_target_ref;
        let object = cx.store().find(target.group_kind(), &autoscaler.meta.namespace, &target.name)?;
        let manifest = cx.origin(object.id).filter(|it| !it.is_dumped())?;
        let replicas = manifest.json["spec"]["replicas"].as_i64()?;
        let message = format!(
            "the replicas of {} are set both by its manifest and by {}",
            object.short_path(),
            autoscaler.short_path()
        );
        let mut finding = RULE.finding(object, message);
        finding.why.push(match cx.now.compiled.inputs.planned.as_ref().map(|it| it.how) {
            Some(How::ServerSide) => {
                format!("once the load has changed the count from {replicas}, each apply is refused as a conflict")
            }
            _ => format!("each apply puts the count back to {replicas}, whatever the load has made it"),
        });
        finding.blame(cx, object.id, "spec.replicas");
        finding.fixes.push(leave_out(object));
        Some(finding)
    })
}

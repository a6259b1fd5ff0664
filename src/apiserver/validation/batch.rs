//! Jobs and CronJobs.

use jiff::tz::TimeZone;
use serde_json::Value;

use super::{
    apps, core,
    field::{Field, same, same_but_for},
    formats, meta,
};
use crate::api::{Schedule, time_zone};

const MOST_INDEXES: i64 = 100_000;
const NEEDS_INDEXES: &str = "requires indexed completion mode";

pub fn job(object: Field) {
    let (spec, name) = (object.at("spec"), object.at("metadata").at("name"));
    // A manifest has no uid yet, and so lacks the labels that are made from it.
    let (is_manual, has_uid) = (spec.value["manualSelector"] == true, object.at("metadata").has("uid"));
    if has_uid && !is_manual {
        generated_labels(object);
    }
    job_spec(spec);
    if (has_uid || is_manual) && spec.at("selector").required().is_none_or(meta::selector) {
        apps::selects_template(spec);
    }
    let completions = spec.at("completions").int();
    if is_indexed(spec) && completions > 0 {
        let last = format!("{}-{}", name.text(), completions - 1);
        if !formats::dns_label(&last).is_empty() {
            name.invalid_as(name.text(), format_args!("will not able to create pod with invalid DNS label: {last}"));
        }
    }
}

/// Unless `manualSelector` is set, a Job's pods are told by its uid and name alone.
fn generated_labels(object: Field) {
    let (own, spec) = (&object.value["metadata"], object.at("spec"));
    let labels = spec.at("template").at("metadata").at("labels");
    let mut generated = serde_json::Map::new();
    for (key, source) in [
        ("controller-uid", "uid"),
        ("job-name", "name"),
        ("batch.kubernetes.io/controller-uid", "uid"),
        ("batch.kubernetes.io/job-name", "name"),
    ] {
        let wanted = super::text(&own[source]);
        generated.insert(key.into(), wanted.into());
        match labels.value.get(key) {
            None => labels.key(key).missing_because(format_args!("must be '{wanted}'")),
            Some(value) if value != wanted => {
                labels.key(key).invalid_as(labels.value, format_args!("must be '{wanted}'"))
            }
            Some(_) => {}
        }
    }
    if !meta::selects(&spec.value["selector"], &generated.into()) {
        spec.at("selector").invalid("`selector` not auto-generated");
    }
}

fn is_indexed(spec: Field) -> bool {
    spec.value["completionMode"] == "Indexed"
}

fn job_spec(spec: Field) {
    spec.not_negative(&[
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "ttlSecondsAfterFinished",
        "backoffLimitPerIndex",
        "maxFailedIndexes",
    ]);
    if spec.has("maxFailedIndexes") && !spec.has("backoffLimitPerIndex") {
        spec.at("backoffLimitPerIndex").missing_because("when maxFailedIndexes is specified");
    }
    if let Some(manager) = spec.get("managedBy").and_then(Field::required) {
        match manager.text().split_once('/').filter(|(domain, path)| !domain.is_empty() && !path.is_empty()) {
            Some((domain, _)) => manager.check_text(domain, formats::subdomain),
            None => manager.invalid("must be a domain-prefixed path (such as \"acme.io/foo\")"),
        }
        manager.too_long(63);
    }
    spec.optional_choice("completionMode", &["NonIndexed", "Indexed"]);
    indexes(spec);
    if let Some(policy) = spec.get("podFailurePolicy") {
        policy.at("rules").too_many(20);
        policy.each("rules").for_each(|rule| failure_rule(rule, spec));
    }
    if let Some(policy) = spec.get("successPolicy") {
        success_policy(policy, spec);
    }
    let replacements = if spec.has("podFailurePolicy") { &["Failed"][..] } else { &["Failed", "TerminatingOrFailed"] };
    spec.optional_choice("podReplacementPolicy", replacements);
    core::template(spec.at("template"));
    let restarts = spec.at("template").at("spec").at("restartPolicy");
    match restarts.text() {
        "Always" | "" => restarts.missing_because(r#"valid values: "OnFailure", "Never""#),
        "OnFailure" if spec.has("podFailurePolicy") => {
            restarts.invalid(r#"only "Never" is supported when podFailurePolicy is specified"#);
        }
        _ => restarts.one_of(&["OnFailure", "Never"]),
    }
}

fn indexes(spec: Field) {
    if !is_indexed(spec) {
        for (_, field) in spec.present(&["backoffLimitPerIndex", "maxFailedIndexes"]) {
            field.invalid(NEEDS_INDEXES);
        }
        return;
    }
    let completions = spec.at("completions");
    if !completions.is_set() {
        completions.missing_because("when completion mode is Indexed");
    }
    for (_, field) in spec.present(&["parallelism"]).filter(|(_, field)| field.int() > MOST_INDEXES) {
        field.invalid(format_args!("must be less than or equal to {MOST_INDEXES} when completion mode is Indexed"));
    }
    if let Some(most) =
        spec.get("maxFailedIndexes").filter(|most| completions.is_set() && most.int() > completions.int())
    {
        most.invalid("must be less than or equal to completions");
    }
}

/// A choice whose absence the server reports with the list of values.
fn listed_choice(field: Field, supported: &[&str]) {
    match field.text() {
        "" => field.missing_because(format_args!("valid values: [\"{}\"]", supported.join("\" \""))),
        _ => field.one_of(supported),
    }
}

fn failure_rule(rule: Field, spec: Field) {
    let action = rule.at("action");
    listed_choice(action, &["Count", "FailIndex", "FailJob", "Ignore"]);
    if action.text() == "FailIndex" && !spec.has("backoffLimitPerIndex") {
        action.invalid("requires the backoffLimitPerIndex to be set");
    }
    if let Some(codes) = rule.get("onExitCodes") {
        exit_codes(codes, &spec.value["template"]["spec"]);
    }
    let conditions = rule.at("onPodConditions");
    conditions.too_many(20);
    for condition in conditions.items() {
        condition.at("type").must_be(formats::qualified_name);
        listed_choice(condition.at("status"), &["False", "True", "Unknown"]);
    }
    match (rule.has("onExitCodes"), !conditions.list().is_empty()) {
        (true, true) => rule.report("Invalid value: specifying both OnExitCodes and OnPodConditions is not supported"),
        (false, false) => rule.report("Invalid value: specifying one of OnExitCodes and OnPodConditions is required"),
        _ => {}
    }
}

fn exit_codes(codes: Field, pod: &Value) {
    listed_choice(codes.at("operator"), &["In", "NotIn"]);
    if let Some(name) = codes.get("containerName")
        && !core::containers(pod).any(|container| container["name"] == *name.value)
    {
        name.invalid("must be one of the container or initContainer names in the pod template");
    }
    let values = codes.at("values");
    if values.list().is_empty() {
        values.invalid_as(Value::Null, "at least one value is required");
    }
    values.too_many(255);
    for (index, code) in values.items().enumerate().take(256) {
        if code.int() == 0 && codes.value["operator"] == "In" {
            code.invalid("must not be 0 for the In operator");
        }
        if values.list()[..index].contains(code.value) {
            code.duplicate();
        }
    }
    if !values.list().iter().map(Value::as_i64).is_sorted() {
        values.invalid("must be ordered");
    }
}

fn success_policy(policy: Field, spec: Field) {
    if !is_indexed(spec) {
        return policy.invalid(NEEDS_INDEXES);
    }
    let rules = policy.at("rules");
    if rules.list().is_empty() {
        rules.missing_because("at least one rules must be specified when the successPolicy is specified");
    }
    rules.too_many(20);
    let completions = spec.at("completions").int();
    for rule in rules.items() {
        if !rule.has("succeededCount") && !rule.has("succeededIndexes") {
            rule.missing_because("at least one of succeededCount or succeededIndexes must be specified");
        }
        let mut listed = None;
        if let Some(indexes) = rule.get("succeededIndexes") {
            let count = count_indexes(indexes.text(), completions);
            listed = Some(count.clone().unwrap_or(0));
            if let Err(fault) = count {
                indexes.invalid(format_args!("error parsing succeededIndexes: {fault}"));
            }
        }
        rule.not_negative(&["succeededCount"]);
        let count = rule.at("succeededCount");
        if count.is_set() && count.int() > completions {
            count.invalid(format_args!(
                "must be less than or equal to {completions} (the number of specified completions)"
            ));
        }
        if let Some(listed) = listed.filter(|listed| count.int() > *listed) {
            count.invalid(format_args!(
                "must be less than or equal to {listed} (the number of indexes in the specified succeededIndexes field)"
            ));
        }
    }
}

/// How many indexes a list such as `1,3-5` has. They must rise, and stay below `completions`.
fn count_indexes(text: &str, completions: i64) -> Result<i64, String> {
    let (mut count, mut previous) = (0, -1);
    for range in text.split(',').filter(|_| !text.is_empty()) {
        if range.matches('-').count() > 1 {
            return Err(format!(
                "the fragment {range:?} violates the requirement that an index interval can have at most two parts separated by '-'"
            ));
        }
        for (place, end) in range.split('-').enumerate() {
            let index: i64 = end.parse().map_err(|_| format!("cannot convert string to integer for index: {end:?}"))?;
            if index >= completions {
                return Err(format!("too large index: {end:?}"));
            } else if index <= previous {
                return Err(format!("non-increasing order, previous: {previous}, current: {index}"));
            }
            count += if place == 0 { 1 } else { index - previous };
            previous = index;
        }
    }
    Ok(count)
}

pub fn job_update(object: Field, old: &Value) {
    let (spec, before) = (object.at("spec"), &old["spec"]);
    let completions = spec.at("completions");
    if !is_indexed(spec) {
        spec.immutable(&["completions"], before);
    } else if completions.is_set()
        && *completions.value != before["completions"]
        && *completions.value != spec.value["parallelism"]
    {
        completions.invalid("can only be modified in tandem with spec.parallelism");
    }
    spec.immutable(&["selector"], before);
    let has_not_started = before["suspend"] == true && old["status"]["startTime"].is_null();
    if !(has_not_started && differs_only_in_placement(&spec.value["template"], &before["template"])) {
        spec.immutable(&["template"], before);
    }
    spec.immutable(
        &["completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy"],
        before,
    );
}

/// A queue may still choose where a suspended Job will run.
fn differs_only_in_placement(new: &Value, old: &Value) -> bool {
    same_but_for(&new["metadata"], &old["metadata"], &["labels", "annotations"])
        && same_but_for(&new["spec"], &old["spec"], &["nodeSelector", "tolerations", "schedulingGates", "affinity"])
        && ["podAffinity", "podAntiAffinity"]
            .iter()
            .all(|it| same(&new["spec"]["affinity"][it], &old["spec"]["affinity"][it]))
}

pub fn cron_job(object: Field) {
    let spec = object.at("spec");
    if let Some(schedule) = spec.at("schedule").required() {
        if let Err(fault) = Schedule::parse(schedule.text(), TimeZone::UTC) {
            schedule.invalid(fault);
        }
        if schedule.text().contains("TZ") && spec.has("timeZone") {
            schedule.invalid("cannot use both timeZone field and TZ or CRON_TZ in schedule");
        } else if schedule.text().contains("TZ") {
            schedule.invalid("cannot use TZ or CRON_TZ in schedule, use timeZone field instead");
        }
    }
    spec.not_negative(&["startingDeadlineSeconds"]);
    spec.optional("timeZone", |name| time_zone(name).err().into_iter().collect());
    spec.needs_choice("concurrencyPolicy", &["Allow", "Forbid", "Replace"]);
    let job = spec.at("jobTemplate").at("spec");
    job_spec(job);
    if let Some(selector) = job.get("selector") {
        selector.invalid("`selector` will be auto-generated");
    }
    if job.value["manualSelector"] == true {
        job.at("manualSelector").unsupported(&["nil", "false"]);
    }
    spec.not_negative(&["successfulJobsHistoryLimit", "failedJobsHistoryLimit"]);
    // The name of each Job has 11 more, and must fit in a label.
    let name = object.at("metadata").at("name");
    if name.text().len() > 52 {
        name.invalid("must be no more than 52 characters");
    }
}

//! `check --output json`.

use serde_json::{Value, json};

use crate::check::{
    Counterexample, Report, Search,
    search::Coverage,
    tally::{Range, Tally},
};

pub fn sweep(report: &Report) -> Value {
    json!({
        "runs": report.runs(),
        "failed": report.tally.failed,
        "interrupted": report.was_interrupted,
        "shard": report.shard().map(|(index, count)| json!({"index": index, "count": count})),
        "faults": report.faults(),
        "workloads": workloads(&report.tally, true),
        "services": services(&report.tally, true),
        "properties": report.tally.properties,
        "warnings": report.warnings(),
    })
}

pub fn search(search: &Search) -> Value {
    let races = search.races.iter().filter(|(_, ways)| ways.len() > 1).map(|(occasion, ways)| {
        let ways = ways.iter().map(|(way, pins)| {
            json!({"first": way.first, "podsCreated": way.pods_created, "podsDeleted": way.pods_deleted, "sizes": way.sizes, "pins": pins})
        });
        let time = seconds(occasion.time.as_millis() as i64);
        json!({"time": time, "withoutLatency": occasion.without_latency, "ways": ways.collect::<Vec<_>>()})
    });
    let properties = search.tally.properties.iter().map(
        |it| json!({"name": it.name, "when": it.when, "reached": it.is_met(), "broken": !it.failing_seeds.is_empty()}),
    );
    json!({
        "interleavings": if search.interleavings < 1e15 { json!(search.interleavings as u64) } else { json!(search.interleavings) },
        "states": search.states,
        "complete": search.is_complete(),
        "bound": if let Coverage::UpTo(bound) = search.coverage { Some(bound) } else { None },
        "races": races.collect::<Vec<_>>(),
        "endings": search.endings,
        "workloads": workloads(&search.tally, false),
        "services": services(&search.tally, false),
        "warnings": search.warnings,
        "properties": properties.collect::<Vec<_>>(),
    })
}

/// `saved` is the file that holds it, and the command that replays that.
pub fn counterexample(found: &Counterexample, saved: Option<&(String, String)>) -> Value {
    let mut json = json!({
        "seed": found.seed(),
        "property": found.property(),
        "message": found.violation.message,
        "size": found.size(),
        "story": found.to_string(),
        "file": saved.map(|it| &it.0),
        "replay": saved.map(|it| &it.1),
    });
    if let Some((failed, runs)) = found.repeats {
        json["repeats"] = json!({"runs": runs, "failed": failed});
    }
    json
}

fn seconds(millis: i64) -> Value {
    if millis % 1000 == 0 { json!(millis / 1000) } else { json!(millis as f64 / 1000.0) }
}

/// `of_runs` is false for a search, whose tally counts end states and has no seeds.
fn range(range: Option<Range>, show: fn(i64) -> Value, of_runs: bool) -> Option<Value> {
    let Range { least, most } = range?;
    Some(if of_runs {
        json!({"least": show(least.0), "leastSeed": least.1, "most": show(most.0), "mostSeed": most.1})
    } else {
        json!({"least": show(least.0), "most": show(most.0)})
    })
}

fn services(tally: &Tally, of_runs: bool) -> Vec<Value> {
    let each = tally.services.iter().map(|([namespace, name], spread)| {
        json!({
            "namespace": namespace,
            "name": name,
            "failedRequests": range(spread.failed_requests, Value::from, of_runs),
            "outageSeconds": range(spread.outage, seconds, of_runs),
        })
    });
    each.collect()
}

fn workloads(tally: &Tally, of_runs: bool) -> Vec<Value> {
    let range = |figure, show| range(figure, show, of_runs);
    let one = |([namespace, kind, name], spread): (&[crate::api::Text; 3], &crate::check::tally::Spread)| {
        json!({
            "kind": kind,
            "namespace": namespace,
            "name": name,
            "outcomes": if of_runs { json!(spread.outcomes) } else { json!(spread.outcomes.keys().collect::<Vec<_>>()) },
            "downtimeSeconds": range(spread.downtime, seconds),
            "minAvailable": range(spread.min_available, Value::from),
            "maxPods": range(spread.max_pods, Value::from),
            "durationSeconds": range(spread.duration, seconds),
        })
    };
    tally.workloads.iter().map(one).collect()
}

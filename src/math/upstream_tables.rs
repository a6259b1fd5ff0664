//! The formulas against the numbers in Kubernetes' and OpenShift's own table tests.
//!
//! The tables that take a whole sync are in `controllers/upstream_tables.rs`, which reads them through this module.

use serde_json::{Value, json};

use super::{Amount, Bounds, rolling::*};

/// Requires `outcome` to give, for each row of a table, what upstream expects.
pub fn check(table: &str, outcome: impl Fn(&Value) -> Value) {
    let kubernetes: Value = serde_json::from_str(include_str!("../../tests/tables/upstream-tables.json")).unwrap();
    let openshift: Value = serde_json::from_str(include_str!("../../tests/tables/openshift-tables.json")).unwrap();
    let (rows, given, expected) = match openshift["tables"].as_array().unwrap().iter().find(|it| it["name"] == table) {
        Some(table) => (&table["rows"], "input", "expected"),
        None => (&kubernetes["tables"][table], "in", "out"),
    };
    for row in rows.as_array().unwrap() {
        assert_eq!(outcome(&row[given]), row[expected], "{table}, case {}", row["case"]);
    }
}

pub fn number(value: &Value) -> i64 {
    value.as_i64().unwrap()
}

/// A limit as either file writes it. An absent one is 0.
pub fn amount(value: &Value) -> Amount {
    match (value["count"].as_i64(), value["percent"].as_i64()) {
        (Some(count), _) => Amount::Count(count),
        (_, Some(percent)) => Amount::Percent(percent),
        _ => serde_json::from_value::<Option<Amount>>(value.clone()).unwrap().unwrap_or_default(),
    }
}

fn bounds(row: &Value) -> Bounds {
    let replicas = row["replicas"].as_i64().or(row["desired"].as_i64()).unwrap_or(0);
    match row["recreate"] == true {
        true => Bounds::recreate(replicas),
        false => Bounds::rolling(replicas, amount(&row["max_surge"]), amount(&row["max_unavailable"])),
    }
}

fn size(row: &Value, set: &str) -> Size {
    Size { wanted: number(&row[format!("{set}_spec")]), available: number(&row[format!("{set}_available")]) }
}

fn after_cuts(row: &Value, cuts: &[Cut]) -> Value {
    json!({"scaled": !cuts.is_empty(), "old_spec": cuts.last().map_or(number(&row["old_spec"]), |cut| cut.to)})
}

#[test]
fn limits_are_rounded_and_capped() {
    check("fenceposts", |row| json!({"surge": bounds(row).surge, "unavailable": bounds(row).unavailable}));
    check("effective_max_unavailable", |row| json!({"unavailable": bounds(row).max_unavailable()}));
}

#[test]
fn the_new_set_grows() {
    check("new_rs_target", |row| {
        // Recreate asks only once the old sets are empty.
        let new = number(&row["new_spec"]);
        let asked_for = if row["recreate"] == true { new } else { number(&row["total_spec"]) };
        json!({"new_spec": grow_new(bounds(row), asked_for, new)})
    });
}

#[test]
fn the_old_set_shrinks() {
    check("reconcile_old", |row| after_cuts(row, &shrink_old(bounds(row), size(row, "new"), &[size(row, "old")])));
    check("cleanup_unhealthy", |row| {
        let mut old = [size(row, "old")];
        cut_unhealthy(&mut old, number(&row["budget"]), &mut Vec::new());
        json!({"removed": number(&row["old_spec"]) - old[0].wanted})
    });
    check("scale_down_old", |row| {
        let (mut active, mut cuts) = (vec![size(row, "old")], Vec::new());
        active.retain(|set| set.wanted > 0);
        cut_spare(bounds(row), 0, &active, &mut cuts);
        after_cuts(row, &cuts)
    });
}

#[test]
fn a_deployer_rolls() {
    check("rolling_updater", |row| {
        let (bounds, mut old, mut new) = (bounds(row), number(&row["old"]), number(&row["new"]));
        let (mut available, mut scales) = (row["new_available"].as_array().unwrap().iter().map(number), Vec::new());
        let mut scale = |name: &str, size: &mut i64, to: i64| {
            scales.extend((std::mem::replace(size, to) != to).then(|| json!([name, to])));
        };
        while (old, new) != (0, bounds.replicas) {
            let to = deployer_grow(bounds, old, new);
            scale("new", &mut new, to);
            if old > 0 {
                let to = deployer_shrink(bounds, old, available.next().unwrap());
                scale("old", &mut old, to);
            }
        }
        json!({"keep": bounds.min_available(), "ceiling": bounds.max_pods(), "scales": scales})
    });
}

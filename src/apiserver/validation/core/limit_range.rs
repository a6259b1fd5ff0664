//! LimitRanges.

use super::field::{Field, quantity};

/// Each row has a smaller and a greater amount, the one that is blamed if they are not so, and the one that is quoted.
const ORDERS: [(&str, &str, &str, &str); 6] = [
    ("min", "max", "min", "min"),
    ("min", "defaultRequest", "defaultRequest", "defaultRequest"),
    ("defaultRequest", "max", "defaultRequest", "defaultRequest"),
    ("defaultRequest", "default", "defaultRequest", "defaultRequest"),
    ("min", "default", "default", "min"),
    ("default", "max", "default", "max"),
];

pub fn limit_range(object: Field) {
    let limits = object.at("spec").at("limits");
    let mut seen = Default::default();
    for limit in limits.items() {
        let kind = limit.at("type");
        if !kind.text().contains('/') && !["Pod", "Container", "PersistentVolumeClaim"].contains(&kind.text()) {
            kind.invalid("must be a standard limit type or fully qualified");
        }
        kind.unique_among(&mut seen);
        for name in ["default", "defaultRequest"].into_iter().filter(|name| kind.text() == "Pod" && limit.has(name)) {
            limit.at(name).forbidden("may not be specified when `type` is 'Pod'");
        }
        for (smaller, greater, blamed, quoted) in ORDERS {
            check_order(limit, [smaller, greater, blamed, quoted]);
        }
        for (_, ratio) in limit.at("maxLimitRequestRatio").entries().filter(|(_, ratio)| ratio.milli() < 1000) {
            ratio.invalid(format_args!("ratio {} is less than 1", quantity(ratio.value)));
        }
    }
}

fn check_order(limit: Field, [smaller, greater, blamed, quoted]: [&'static str; 4]) {
    let word = |name| match (name, smaller) {
        ("defaultRequest", _) => "default request",
        ("default", "defaultRequest") => "default limit",
        _ => name,
    };
    for (resource, low) in limit.at(smaller).entries() {
        let (low, high) = (quantity(low.value), &limit.value[greater][resource]);
        if !high.is_null() && low.milli > quantity(high).milli {
            limit.at(blamed).key(resource).invalid_as(
                &limit.value[quoted][resource],
                format_args!(
                    "{} value {low} is greater than {} value {}",
                    word(smaller),
                    word(greater),
                    quantity(high)
                ),
            );
        }
    }
}

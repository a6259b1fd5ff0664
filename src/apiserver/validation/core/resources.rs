//! Requests, limits and resource claims.

use super::{
    field::{self, Field, NOT_NEGATIVE, Seen},
    formats,
};
use crate::api::Quantity;

const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
const COUNTED: [&str; 9] = [
    "pods",
    "resourcequotas",
    "services",
    "replicationcontrollers",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
    "services.nodeports",
    "services.loadbalancers",
];

/// One such as `example.com/gpu`, which comes in whole units and is never overcommitted.
fn is_extended(name: &str) -> bool {
    name.contains('/') && !name.contains("kubernetes.io/") && !name.starts_with("requests.")
}

fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

/// A name without a domain that a quota may have.
pub fn is_standard_for_quota(name: &str) -> bool {
    let bare = name.strip_prefix("requests.").or(name.strip_prefix("limits.")).unwrap_or(name);
    COMPUTE.contains(&bare)
        || COUNTED.contains(&name)
        || name == "requests.storage"
        || is_huge_pages(name.strip_prefix("requests.").unwrap_or(name))
}

pub fn resource_name(field: Field, name: &str) {
    let is_standard = name.contains('/') || name == "storage" || is_standard_for_quota(name);
    if field.passes(|field| field.check_text(name, formats::qualified_name)) && !is_standard {
        field.invalid_as(name, "must be a standard resource type or fully qualified");
    }
}

pub fn container_resource_name(field: Field, name: &str) {
    resource_name(field, name);
    if !name.contains('/') && !COMPUTE.contains(&name) && !is_huge_pages(name) {
        field.invalid_as(name, "must be a standard resource for containers");
    } else if name.starts_with("requests.") && name.contains('/') && !name.contains("kubernetes.io/") {
        field.invalid_as(name, "doesn't follow extended resource name standard");
    }
}

pub fn quantity(amount: Field, name: &str) {
    let milli = amount.milli();
    if milli < 0 {
        amount.invalid(NOT_NEGATIVE);
    }
    let page = name.strip_prefix("hugepages-").and_then(|size| size.parse::<Quantity>().ok());
    if page.is_some_and(|page| page.milli <= 0 || milli % page.milli != 0) {
        amount.invalid(format_args!("{} is not positive integer multiple of {name}", amount.text()));
    }
    if milli % 1000 != 0 && milli != i64::MAX && (COUNTED.contains(&name) || is_extended(name)) {
        amount.invalid("must be an integer");
    }
}

pub fn requirements(resources: Field, claims: &Seen) {
    amounts(resources, container_resource_name);
    let mut used = std::collections::BTreeSet::new();
    for claim in resources.each("claims") {
        let Some(name) = claim.holding(&claim.value["name"]).required() else { continue };
        if !used.insert((name.text(), claim.at("request").text())) {
            name.duplicate();
        }
        claim.optional("request", formats::dns_label);
        if !claims.contains(name.text()) {
            let known = if claims.is_empty() {
                " which is empty".into()
            } else {
                format!(": {}", Vec::from_iter(claims.clone()).join(", "))
            };
            name.report(format_args!(
                "Not found: {}: must be one of the names in pod.spec.resourceClaims{known}",
                name.value
            ));
        }
    }
}

fn amounts(resources: Field, check_name: fn(Field, &str)) {
    let (limits, requests) = (resources.at("limits"), resources.at("requests"));
    for (name, limit) in limits.entries() {
        check_name(limit, name);
        quantity(limit, name);
    }
    for (name, request) in requests.entries() {
        check_name(request, name);
        quantity(request, name);
        let (limit, is_exact) = (limits.key(name), is_extended(name) || is_huge_pages(name));
        if !limit.is_set() && is_exact {
            limits.missing_because("Limit must be set for non overcommitable resources");
        } else if is_exact && request.milli() != limit.milli() {
            requests.invalid_as(request.value, format_args!("must be equal to {name} limit of {}", limit.text()));
        } else if limit.is_set() && request.milli() > limit.milli() {
            let why = format!("must be less than or equal to {name} limit of {}", limit.text());
            requests.invalid_as(request.value, why);
        }
    }
    let names = || limits.entries().chain(requests.entries()).map(|(name, _)| name);
    if names().any(is_huge_pages) && !names().any(|name| name == "cpu" || name == "memory") {
        resources.forbidden("HugePages require cpu or memory");
    }
}

/// The resources that a pod's containers share.
pub fn pod_level<'a>(resources: Field<'a>, spec: Field<'a>) {
    if let Some(claims) = resources.get("claims") {
        claims.forbidden("claims may not be set for Resources at pod-level");
    }
    amounts(resources, |field, name| {
        if field.passes(|field| resource_name(field, name)) && !matches!(name, "cpu" | "memory") && !is_huge_pages(name)
        {
            field.report(format_args!(
                r#"Unsupported value: {name:?}: supported values: "cpu", "hugepages-", "memory""#
            ));
        }
    });
    for (name, request) in resources.at("requests").entries() {
        let own = |container: Field| field::quantity(&container.value["resources"]["requests"][name]);
        let running = spec.each("containers").chain(spec.each("initContainers").filter(|it| it.has("restartPolicy")));
        let together = running.map(own).fold(Quantity::default(), |sum, amount| sum.plus(amount, 1));
        let total =
            spec.each("initContainers").map(own).chain([together]).max_by_key(|it| it.milli).unwrap_or_default();
        if total.milli > request.milli() {
            request.invalid(format_args!("must be greater than or equal to aggregate container requests of {total}"));
        }
    }
    for (index, container) in spec.each("containers").enumerate() {
        for (name, limit) in container.at("resources").at("limits").entries() {
            let shared = resources.at("limits").key(name);
            if shared.is_set() && limit.milli() > shared.milli() {
                let why = format!("must be less than or equal to pod limits of {}", shared.text());
                resources.at("containers").index(index).key(name).at("limits").invalid_as(limit.value, why);
            }
        }
    }
}

/// Checks a pod spec's resource claims, and gives their names.
pub fn claims(spec: Field<'_>) -> Seen<'_> {
    let mut names = Seen::new();
    for claim in spec.each("resourceClaims") {
        if let Some(name) = claim.at("name").required() {
            name.unique_among(&mut names);
            name.must_be(formats::dns_label);
        }
        match (claim.has("resourceClaimName"), claim.has("resourceClaimTemplateName")) {
            (true, true) => {
                claim.invalid("at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified")
            }
            (false, false) => claim.invalid("must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"),
            _ => {}
        }
        claim.optional("resourceClaimName", formats::subdomain);
        claim.optional("resourceClaimTemplateName", formats::subdomain);
    }
    names
}

//! PersistentVolumeClaims.

use serde_json::Value;

use super::{
    field::{Field, quantity, same_but_for},
    formats, meta,
};

pub fn claim_spec(spec: Field) {
    const MODES: [&str; 4] = ["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"];
    let modes = spec.at("accessModes");
    if modes.list().is_empty() {
        modes.missing_because("at least 1 access mode is required");
    }
    meta::selector(spec.at("selector"));
    for mode in modes.list() {
        modes.holding(mode).one_of(&MODES);
    }
    let has = |wanted: &[&str]| modes.items().any(|mode| wanted.contains(&mode.text()));
    if has(&MODES[3..]) && has(&MODES[..3]) {
        modes.forbidden("may not use ReadWriteOncePod with other access modes");
    }
    let size = spec.at("resources").holding(&spec.value["resources"]["requests"]).key("storage");
    if size.required().is_some() && size.milli() <= 0 {
        size.invalid("must be greater than zero");
    }
    class_name(spec.at("storageClassName"));
    spec.optional_choice("volumeMode", &["Block", "Filesystem"]);
    for (_, source) in spec.present(&["dataSource", "dataSourceRef"]) {
        source.at("name").required();
        source.at("kind").required();
        if source.at("apiGroup").text().is_empty() && source.value["kind"] != "PersistentVolumeClaim" {
            let why = "must be 'PersistentVolumeClaim' when referencing the default apiGroup";
            source.invalid_as(source.at("kind").text(), why);
        }
    }
    class_name(spec.at("volumeAttributesClassName"));
}

/// An empty name stands for no class.
fn class_name(name: Field) {
    if !name.text().is_empty() {
        name.must_be(formats::subdomain);
    }
}

pub fn claim_update(object: Field, old: &Value) {
    let (spec, before) = (object.at("spec"), &old["spec"]);
    // The volume and the class can each be set once.
    let mut free = vec!["volumeName", "storageClassName"];
    free.retain(|name| before[name].is_null());
    // A claim with no phase is one that the simulation takes to be bound.
    let is_bound = old["status"]["phase"].as_str().is_none_or(|phase| phase == "Bound");
    if is_bound {
        free.extend(["resources", "volumeAttributesClassName"]);
    }
    let resized_only = same_but_for(&spec.value["resources"], &before["resources"], &["requests"]);
    if !resized_only || !same_but_for(spec.value, before, &free) {
        spec.forbidden(
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims",
        );
    }
    // A request may be taken back only as far as the volume has not grown.
    let size = spec.at("resources").at("requests").at("storage");
    let asked = quantity(&before["resources"]["requests"]["storage"]).milli;
    let capacity = old["status"]["capacity"].get("storage").map(|it| quantity(it).milli);
    let held = capacity.unwrap_or(if is_bound { asked } else { 0 });
    if size.milli() < asked && size.milli() <= held {
        size.forbidden("field can not be less than status.capacity");
    }
    if spec.value["volumeMode"] != before["volumeMode"] {
        object.holding(spec.value).at("volumeMode").invalid("field is immutable");
    }
}

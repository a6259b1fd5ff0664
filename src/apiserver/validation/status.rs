//! What the server refuses in a write to a workload's status.

use super::field::Report;
use crate::api::{ApiError, Kind, Object};

const PARTS: [&str; 5] =
    ["updatedReplicas", "currentReplicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas"];

pub fn validate_status(object: &Object) -> Result<(), ApiError> {
    use Kind::{Deployment, ReplicaSet, ReplicationController, StatefulSet};
    if !matches!(object.built_in_kind(), Deployment | ReplicaSet | ReplicationController | StatefulSet) {
        return Ok(());
    }
    let (json, report) = (object.encode(), Report::default());
    let status = report.root(&json).at("status");
    status.not_negative(&["observedGeneration", "replicas", "unavailableReplicas"]);
    status.not_negative(&PARTS);
    for (_, part) in status.present(&PARTS).filter(|(_, part)| part.int() > status.at("replicas").int()) {
        part.invalid("cannot be greater than status.replicas");
    }
    let faults = report.faults();
    if faults.is_empty() { Ok(()) } else { Err(ApiError::invalid(object.kind(), object.name(), faults)) }
}

//! The most pods that rollsim simulates.

use crate::api::Object;

/// The most pods that may exist, or be asked for by one workload: over three times what Kubernetes supports.
pub const MAX_PODS: usize = 500_000;

/// How many pods a workload asks for, unless that depends on the nodes.
pub fn asked_of(object: &Object) -> Option<i64> {
    object.replicas().or(object.job().map(|it| it.spec.completions.unwrap_or(it.spec.parallelism)))
}

/// Refuses a workload that asks for more pods than may exist.
pub fn check_size(object: &Object) -> Result<(), String> {
    match asked_of(object).filter(|&asked| asked > MAX_PODS as i64) {
        Some(asked) => Err(format!("{} asks for {asked} pods, and the limit is {MAX_PODS}", object.path())),
        None => Ok(()),
    }
}

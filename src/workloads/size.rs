//! The most pods that rollsim simulates.

use crate::api::Object;

/// The most pods that may exist, or be asked for by one workload: over three times what Kubernetes supports.
pub const MAX_PODS: usize = 500_000;

/// Refuses a workload that asks for more pods than may exist.
pub fn check_size(object: &Object) -> Result<(), String> {
    let of_job = object.job().map(|it| it.spec.completions.unwrap_or(it.spec.parallelism));
    match object.replicas().or(of_job).filter(|&asked| asked > MAX_PODS as i64) {
        Some(asked) => Err(format!("{} asks for {asked} pods, and the limit is {MAX_PODS}", object.path())),
        None => Ok(()),
    }
}

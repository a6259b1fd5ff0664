//! Deleting a finished Job after its `ttlSecondsAfterFinished`.

use crate::{
    api::{ApiError, Id, seconds, unless_gone},
    apiserver::{Deletion, Propagation, why},
    runtime::{Context, Controller},
};

#[derive(Clone)]
pub struct TimeToLive;

impl Controller for TimeToLive {
    fn name(&self) -> &'static str {
        "ttl-after-finished-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Job"]
    }

    /// Upstream: `processJob`. It asks the server, in case the time to live has just been raised.
    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let job = cx.server().store().get(key).filter(|it| !it.meta.is_deleting()).and_then(|it| it.job());
        let timing =
            job.and_then(|job| Some((job.status.ending()?.since, seconds(job.spec.ttl_seconds_after_finished?))));
        let Some((finished, time_to_live)) = timing else { return Ok(()) };
        if cx.now() < finished + time_to_live {
            cx.requeue_at(finished + time_to_live);
            return Ok(());
        }
        let why = why!("it finished {} ago, and ttlSecondsAfterFinished is {}", cx.now() - finished, time_to_live);
        unless_gone(cx.remove(key, Deletion { propagation: Some(Propagation::Foreground), grace: None }, why)).map(drop)
    }
}

//! The quota controller. Admission counts the usage, and this controller writes it to each ResourceQuota's status.

use crate::{
    api::{ApiError, Id, Kind, QuotaStatus},
    apiserver::why,
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone)]
pub struct ResourceQuotas;

impl Controller for ResourceQuotas {
    fn name(&self) -> &'static str {
        "resourcequota-controller"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["ResourceQuota", "*"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        if change.alters(|it| (it.quota(), it.pod().map(|pod| pod.is_finished()))) {
            let quotas =
                queue.store.all(Kind::ResourceQuota).filter(|it| it.meta.namespace == change.object.meta.namespace);
            for quota in quotas {
                queue.wake(quota.id);
            }
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        let Some((object, quota)) = cx.store().get(key).and_then(|it| Some((it, it.quota()?))) else { return Ok(()) };
        let Some(used) = cx.server().quota_used(key).cloned() else { return Ok(()) };
        let status = QuotaStatus { hard: quota.spec.hard.clone(), used };
        if status != quota.status {
            cx.put_status(object, why!("the usage of its namespace was counted again"), |it| {
                it.edit_quota(|quota| quota.status = status);
            })?;
        }
        Ok(())
    }
}

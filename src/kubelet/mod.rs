//! The kubelets of all nodes: they take each pod through its life, and report what its containers do.

mod life;
mod run;

use std::{sync::Arc, time::Duration};

use life::{Life, NEVER};
use run::Run;

use super::environment::Environment;
use crate::{
    api::{ApiError, Id, Kind, Object, Phase, Pod, RestartPolicy, seconds, unless_gone},
    apiserver::{Deletion, IdMap, why},
    runtime::{Change, Context, Controller, Queue},
};

#[derive(Clone)]
pub struct Kubelet {
    environment: Arc<Environment>,
    runs: IdMap<Run>,
    /// Whether any node has ever been down. Until then no pod's node needs looking up.
    outages: bool,
}

impl Controller for Kubelet {
    fn name(&self) -> &'static str {
        "kubelet"
    }

    fn watches(&self) -> &'static [&'static str] {
        &["Pod", "Node"]
    }

    fn observe(&mut self, change: &Change, queue: &mut Queue) {
        let object = change.object;
        if let Some(node) = object.node() {
            self.outages |= !node.is_ready();
            if change.before.and_then(Object::node).is_some_and(|before| !before.is_ready() && node.is_ready()) {
                for (pod, _) in queue.store.pods_on(object.name()) {
                    self.runs.remove(pod.id);
                    queue.wake(pod.id);
                }
            }
        } else if change.removed {
            self.runs.remove(object.id);
        } else if object.pod().is_some_and(Pod::is_scheduled)
            && change.alters(|it| {
                it.pod().map(|pod| {
                    (pod.is_scheduled(), pod.status.attached, it.meta.deletion_grace_period_seconds, pod.spec.digest())
                })
            })
        {
            queue.wake(object.id);
        }
    }

    fn reconcile(&mut self, key: Id, cx: &mut Context) -> Result<(), ApiError> {
        // A kubelet knows its own pods better than any cache does.
        let Some(object) = cx.server().store().get(key).cloned() else { return Ok(()) };
        let Some(pod) = object.pod().filter(|pod| pod.is_scheduled()) else { return Ok(()) };
        let node = self.outages.then(|| cx.server().store().find(Kind::Node, "", &pod.node)).flatten();
        if let Some(node) = node.filter(|it| it.node().is_some_and(|node| !node.is_ready())).map(|node| node.id) {
            cx.waits(why!("{} is down, so no kubelet can start or stop it", node));
            return Ok(());
        }
        let environment = &self.environment;
        let run = self.runs.get_or_insert_with(key, || Run::new(&object, pod, environment, cx));
        match object.meta.deletion_grace_period_seconds {
            _ if !object.meta.is_deleting() => run.go_on(&object, pod, environment, cx),
            grace => stop(run, &object, pod, seconds(grace.unwrap_or(0).into()), cx),
        }
    }
}

impl Kubelet {
    pub fn new(environment: &Arc<Environment>) -> Self {
        Self { environment: environment.clone(), runs: IdMap::default(), outages: false }
    }
}

/// Stops a deleted pod's containers, reports that, and removes it. One that is not running goes at once.
fn stop(run: &mut Run, object: &Object, pod: &Pod, grace: Duration, cx: &mut Context) -> Result<(), ApiError> {
    let (id, now, running) = (object.id, cx.now(), pod.status.phase == Phase::Running);
    let takes = if running { run.life.stops.min(grace) } else { Duration::ZERO };
    let asked = *run.stopping_since.get_or_insert_with(|| {
        if running {
            cx.event(id, "Killing", why!("Stopping container <container>"));
        }
        object.meta.deletion_requested().filter(|&stored| stored != now.stored()).unwrap_or(now)
    });
    if now < asked + takes {
        cx.waits(why!("it takes {} to stop, and holds its room, ports and volumes until then", takes));
        cx.requeue_at(asked + takes);
        return Ok(());
    }
    let killed = running && run.life.stops > grace;
    let why = match running {
        true if killed => why!("it was killed at the end of its grace period of {}", grace),
        true => why!("it stopped {} after it was deleted", takes),
        false => why!("it was not running, so there was nothing to stop"),
    };
    if !pod.is_finished() {
        let code = match () {
            () if killed => 137,
            () if running && pod.spec.restart_policy == RestartPolicy::Always => 0,
            () => 143,
        };
        cx.patch(id, why.clone(), |object| object.edit_pod(|pod| pod.finish(code, now)))?;
    }
    unless_gone(cx.remove(id, Deletion { propagation: None, grace: Some(0) }, why)).map(drop)
}

//! A run's faults, as they begin and end.

use super::{Action, Simulation, strike};
use crate::{
    api::{Id, Time},
    apiserver::Entry,
    scenario::file::FaultKind,
};

/// A controller's fault as it began or ended.
#[derive(Clone, Copy)]
pub struct FaultEdge {
    pub time: Time,
    /// How many writes there had been.
    pub writes: usize,
    /// Its place in the file.
    pub fault: usize,
    pub began: bool,
}

impl Simulation {
    pub(super) fn begin_fault(&mut self, index: usize) {
        let (compiled, now) = (self.compiled.clone(), self.cluster.now());
        let fault = &compiled.file.fault[index];
        let victim = if fault.kind.hits_controller() { None } else { strike::strike(&mut self.cluster, fault) };
        if let Some(object) = fault.object.as_ref().filter(|_| victim.is_none()) {
            let kind = fault.kind.name();
            self.tools.note(format!("fault {} (`{kind}`) found nothing to hit in {object}", index + 1));
        }
        self.actions.extend(fault.lasts.map(|lasts| (now + lasts.get(), Action::EndFault(index, victim))));
        self.set_fault(index, true);
    }

    pub(super) fn end_fault(&mut self, index: usize, victim: Option<Id>) {
        let now = self.cluster.now();
        let kind = self.compiled.file.fault[index].kind;
        victim
            .filter(|_| kind != FaultKind::KillPod)
            .into_iter()
            .for_each(|it| strike::set_health(&mut self.cluster, kind, it, true));
        self.actions
            .extend((kind == FaultKind::MissedEvents).then_some((now + strike::RESYNC_AFTER, Action::Resync(index))));
        self.set_fault(index, false);
    }

    /// The fault that the author of a write was suffering when it made it.
    pub(crate) fn fault_during(&self, write: &Entry) -> Option<FaultKind> {
        let earlier = || self.fault_log.iter().filter(|edge| edge.writes < write.id.number());
        let lasts = |edge: &&FaultEdge| edge.began && earlier().all(|it| it.began || it.fault != edge.fault);
        let edge =
            earlier().filter(lasts).rfind(|edge| self.fault_targets(edge.fault).contains(&self.actor_of(write)))?;
        Some(self.compiled.file.fault[edge.fault].kind)
    }

    /// Whether some controller suffers a fault now.
    pub(super) fn is_under_fault(&self) -> bool {
        !self.active_faults.is_empty()
    }

    pub(super) fn fault_targets(&self, fault: usize) -> Vec<&'static str> {
        self.compiled.file.fault[fault]
            .controller
            .as_ref()
            .and_then(|name| strike::controllers(&self.cluster, name).ok())
            .unwrap_or_default()
    }

    fn set_fault(&mut self, index: usize, active: bool) {
        if !self.compiled.file.fault[index].kind.hits_controller() {
            return;
        }
        let (time, writes) = (self.cluster.now(), self.cluster.server().journal().len());
        self.fault_log.push(FaultEdge { time, writes, fault: index, began: active });
        self.active_faults.retain(|&other| other != index);
        self.active_faults.extend(active.then_some(index));
        for name in self.fault_targets(index) {
            let own: Vec<_> = self
                .active_faults
                .iter()
                .filter(|&&it| self.fault_targets(it).contains(&name))
                .map(|&it| &self.compiled.file.fault[it])
                .collect();
            self.cluster.inject_fault(name, |faults| strike::activate(faults, own.into_iter()));
        }
    }
}

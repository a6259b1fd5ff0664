//! The READY, STATUS and RESTARTS that kubectl shows for a pod (upstream: `printPod`).

use crate::api::{ContainerState, ContainerStatus, Pod, Time, WaitingReason};

impl Pod {
    /// How many of its containers and sidecars are ready, and how many it has.
    pub fn ready_column(&self) -> (usize, usize) {
        let sidecars = self.spec.init_containers.iter().filter(|it| it.is_sidecar()).count();
        let ready = self.lasting_statuses().filter(|it| it.ready && it.is_running()).count();
        (ready, self.spec.containers.len() + sidecars)
    }

    /// Its restarts, and when the last container that was restarted had ended.
    pub fn restarts_column(&self) -> (u32, Option<Time>) {
        let counted: Vec<&ContainerStatus> = match self.pending_init_container() {
            Some(place) => self.status.containers[..=place].iter().collect(),
            None => self.lasting_statuses().collect(),
        };
        let last = counted.iter().filter_map(|it| it.last_state.as_ref()?.finished_at).max();
        (counted.iter().map(|it| it.restart_count).sum(), last)
    }

    pub fn status_column(&self) -> String {
        if let Some(place) = self.pending_init_container() {
            return match &self.status.containers[place].state {
                ContainerState::Terminated(it) => format!("Init:{}", it.word()),
                ContainerState::Waiting(it) if it.reason != WaitingReason::PodInitializing => {
                    format!("Init:{}", it.reason)
                }
                _ => format!("Init:{place}/{}", self.spec.init_containers.len()),
            };
        }
        let statuses = self.main_statuses();
        let failed = statuses.iter().filter_map(|it| it.terminated()).find(|it| it.exit_code != 0);
        let is_serving = statuses.iter().any(|it| it.ready && it.is_running());
        match statuses.iter().find(|it| !it.is_running()).map(|it| &it.state) {
            Some(ContainerState::Waiting(it)) => it.reason.to_string(),
            Some(ContainerState::Terminated(it)) if it.exit_code != 0 => it.word(),
            Some(_) if is_serving && self.status.ready => "Running".into(),
            Some(_) if let Some(failed) = failed => failed.word(),
            Some(_) => if is_serving { "NotReady" } else { "Completed" }.into(),
            None if let Some(reason) = &self.status.reason => reason.to_string(),
            None if !self.is_scheduled() && !self.spec.scheduling_gates.is_empty() => "SchedulingGated".into(),
            None => format!("{:?}", self.status.phase),
        }
    }

    /// Those of its sidecars and its ordinary containers.
    fn lasting_statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        let sidecars = self.spec.init_containers.iter().zip(self.init_statuses()).filter(|it| it.0.is_sidecar());
        sidecars.map(|it| it.1).chain(self.main_statuses())
    }
}

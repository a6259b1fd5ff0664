//! The figures of each Service.
use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;

use super::figures::in_seconds;
use crate::{
    api::{Text, human_duration},
    math::traffic::Loss,
    simulation::{ServiceTraffic, Simulation},
    words::{count, list},
};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceFigures {
    pub namespace: Text,
    pub name: Text,
    pub failed_requests: u64,
    /// The time in which every request fails.
    #[serde(rename = "outageSeconds", serialize_with = "in_seconds")]
    pub outage: Option<Duration>,
    pub causes: BTreeMap<Loss, u64>,
    /// It has never worked, or no request succeeds when the run ends.
    pub ends_in_outage: bool,
}

pub fn of(simulation: &Simulation) -> Vec<ServiceFigures> {
    let one = |it: ServiceTraffic| ServiceFigures {
        namespace: it.service.meta.namespace.clone(),
        name: it.service.meta.name.clone(),
        failed_requests: it.failed_requests(),
        outage: Some(it.outage()),
        causes: Loss::ALL.into_iter().map(|loss| (loss, it.failed(loss))).collect(),
        ends_in_outage: it.losses.ends_in_outage,
    };
    simulation.traffic().map(one).collect()
}

/// What the traffic model takes for each Service. Those with the same inputs share a line.
pub fn assumptions(simulation: &Simulation) -> Vec<String> {
    let mut groups: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for ServiceTraffic { service, traffic, .. } in simulation.traffic() {
        let mut inputs = vec![format!("{} a second", count(traffic.rate, "request"))];
        inputs.extend(
            (!traffic.takes.is_zero()).then(|| format!("requests that take {}", human_duration(traffic.takes))),
        );
        inputs.extend(
            traffic.register_in.map(|it| format!("a load balancer that registers a pod in {}", human_duration(it))),
        );
        inputs.push(format!("proxies that notice a change after {}", human_duration(traffic.lag)));
        groups.entry(list(inputs)).or_default().push(service.short_path());
    }
    let stated = simulation.compiled.environment.traffic.iter();
    let unmatched = stated.filter(|it| simulation.traffic_of(&it.namespace, &it.service).is_none()).map(|it| {
        format!(
            "[[traffic]] names service/{} in namespace {}, which does not exist, so none of it is counted",
            it.service, it.namespace
        )
    });
    let models =
        groups.into_iter().map(|(inputs, services)| format!("{}: traffic is estimated, with {inputs}", list(services)));
    models.chain(unmatched).collect()
}

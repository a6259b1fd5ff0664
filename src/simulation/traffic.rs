//! What becomes of each Service's requests. This is a model with stated inputs: no recording judges it.

use std::{sync::Arc, time::Duration};

use super::{End, Listing, Simulation, endpoints::ServiceHistory};
use crate::{
    api::{Id, Object, Time},
    environment::Traffic,
    math::traffic::{Loss, Losses, Route},
};

pub struct ServiceTraffic {
    pub service: Arc<Object>,
    pub traffic: Traffic,
    /// The scenario has a `[[traffic]]` for it.
    pub is_stated: bool,
    /// In milliseconds since the start.
    pub losses: Losses,
    /// Each route with its listing.
    pub routes: Vec<(Listing, Route)>,
}

impl ServiceTraffic {
    pub fn failed(&self, loss: Loss) -> u64 {
        self.losses.failed(loss, self.traffic.rate)
    }

    pub fn failed_requests(&self) -> u64 {
        Loss::ALL.into_iter().map(|loss| self.failed(loss)).sum()
    }

    /// The time in which every request fails.
    pub fn outage(&self) -> Duration {
        Duration::from_millis(self.losses.outage_millis() as u64)
    }

    /// The first pod to which requests are lost in this way.
    pub fn first_loser(&self, loss: Loss) -> Option<&Listing> {
        let during = &self.losses.spells.iter().find(|it| it.shares[loss as usize] > 0.0)?.during;
        self.routes.iter().find(|(_, it)| it.loss == Some(loss) && it.during.contains(&during.start)).map(|it| &it.0)
    }

    /// The routes that a request could take at a time since the start.
    pub fn routes_at(&self, time: Duration) -> Vec<&(Listing, Route)> {
        let all = || self.routes.iter().filter(|(_, it)| it.during.contains(&(time.as_millis() as i64)));
        let is_fallback = all().all(|(_, it)| it.is_fallback);
        all().filter(|(_, it)| it.is_fallback == is_fallback).collect()
    }
}

impl Simulation {
    /// Of each Service that has had an endpoint, or whose traffic the scenario states.
    pub(crate) fn traffic(&self) -> impl Iterator<Item = ServiceTraffic> {
        let all = self.endpoints.services.values().filter_map(|history| self.measure_traffic(history));
        all.filter(|it| it.is_stated || !it.routes.is_empty())
    }

    pub(crate) fn traffic_of(&self, namespace: &str, name: &str) -> Option<ServiceTraffic> {
        self.measure_traffic(self.endpoints.services.get(&(namespace.into(), name.into()))?)
    }

    fn measure_traffic(&self, history: &ServiceHistory) -> Option<ServiceTraffic> {
        let service = self.cluster.server().known(history.service)?.clone();
        let stated = self.compiled.environment.stated_traffic(&service);
        let traffic = stated.cloned().unwrap_or_default();
        let each = history
            .listings
            .iter()
            .flat_map(|listing| self.routes(listing, &traffic).into_iter().map(|it| (*listing, it)));
        let routes: Vec<(Listing, Route)> = each.collect();
        let plain: Vec<Route> = routes.iter().map(|it| it.1.clone()).collect();
        // At rest, proxies and applications still have to catch up with the last write.
        let edges =
            plain.iter().flat_map(|it| [it.during.start, it.during.end]).filter(|&it| it < self.offset(Time::NEVER));
        let is_at_rest = matches!(self.end, Some(End::AtRest | End::OnlyRetries));
        let end = edges.filter(|_| is_at_rest).fold(self.offset(self.end_time()), i64::max);
        // A Service that worked until the start has worked, even if its pods stop in the first instant.
        let mut losses = Losses::of(&plain, -1..end.min(self.offset(self.removal_of(service.id))));
        losses.spells.iter_mut().for_each(|it| it.during.start = it.during.start.max(0));
        losses.spells.retain(|it| !it.during.is_empty());
        Some(ServiceTraffic { service, is_stated: stated.is_some(), traffic, losses, routes })
    }

    fn offset(&self, time: Time) -> i64 {
        time.millis() - self.start().millis()
    }

    fn removal_of(&self, id: Id) -> Time {
        let server = self.cluster.server();
        let last = || server.history(id).next().map_or(self.start(), |it| it.time);
        if server.store().get(id).is_some() { Time::NEVER } else { last() }
    }

    /// Cuts the time in which proxies route to a pod wherever its requests end differently.
    fn routes(&self, listing: &Listing, traffic: &Traffic) -> Vec<Route> {
        let from = match traffic.register_in {
            Some(_) if listing.is_draining => return Vec::new(),
            Some(register_in) => listing.from.max(listing.containers_ready + register_in),
            None => listing.from + traffic.lag,
        };
        let (until, removed) = (listing.until + traffic.lag, self.removal_of(listing.pod));
        let mut changes = vec![(from, Some(Loss::NotListening))];
        for process in self.cluster.processes().of(listing.pod, listing.container) {
            let exits = process.exits.min(removed);
            let stops = process.closes.min(exits);
            let (listens, hangs) = (process.listens.min(stops), process.hangs.min(stops));
            let is_cut_from = if exits == Time::NEVER { exits } else { exits - traffic.takes };
            changes.extend([
                (process.started.min(stops), Some(Loss::NotListening)),
                (listens, None),
                (is_cut_from.clamp(listens, hangs.max(listens)), Some(Loss::Cut)),
                (hangs.max(listens), Some(Loss::NotListening)),
                (stops, Some(Loss::Stopped)),
            ]);
        }
        let ends = changes.iter().skip(1).map(|it| it.0).chain([until]);
        let route = |(&(start, loss), end): (&(Time, Option<Loss>), Time)| {
            let during = self.offset(start.max(from))..self.offset(end.min(until));
            (!during.is_empty()).then_some(Route { during, is_fallback: listing.is_draining, loss })
        };
        changes.iter().zip(ends).filter_map(route).collect()
    }
}

//! `curl SERVICE`: what becomes of one request, in the traffic model.

use crate::{
    manifest::Error,
    math::traffic::Loss,
    simulation::Simulation,
    words::{count, nearest},
};

/// `turn` counts the requests so far, which go to the pods in turn.
pub fn request(simulation: &Simulation, url: &str, turn: usize) -> Result<String, Error> {
    let (name, namespace) = service_in(url);
    let server = simulation.cluster.server();
    let services = || server.store().everything().filter(|it| it.service().is_some() && it.namespace() == namespace);
    let Some(service) = services().find(|it| it.name() == name) else {
        let advice = match nearest(name, services().map(|it| it.name())) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "`kubectl expose deployment NAME --port=80` makes one".into(),
        };
        return Err(Error::new(format!("there is no Service {name:?} in namespace {namespace}: {advice}")));
    };
    let traffic = simulation.traffic_of(namespace, name);
    let routes = traffic.as_ref().map(|it| it.routes_at(simulation.elapsed())).unwrap_or_default();
    let chosen = routes.get(turn % routes.len().max(1));
    let Some((listing, route, pod)) = chosen.and_then(|(it, route)| Some((it, route, server.known(it.pod)?))) else {
        return Ok(format!("failed ({}): proxies have no pod for {}", Loss::NoEndpoint, service.short_path()));
    };
    let image = pod.pod().and_then(|it| it.spec.all_containers().nth(listing.container)).map_or("", |it| &it.image);
    let (who, among) = (format!("{} ({image})", pod.short_path()), count(routes.len(), "pod"));
    let result = match route.loss {
        None => format!("answered by {who}"),
        Some(loss @ Loss::Stopped) => format!("failed ({loss}): {who} has stopped, and proxies still route to it"),
        Some(loss @ Loss::Cut) => format!("failed ({loss}): {who} exits before the request ends"),
        Some(loss) => format!("failed ({loss}): {who} is routed to, but does not answer"),
    };
    Ok(format!("{result}; proxies route to {among}"))
}

/// The name and namespace in `web`, `service/web` or `http://web.shop.svc:8080/path`.
fn service_in(url: &str) -> (&str, &str) {
    let prefixes = ["http://", "https://", "service/", "svc/"];
    let rest = prefixes.iter().find_map(|prefix| url.strip_prefix(prefix)).unwrap_or(url);
    let mut labels = rest.split([':', '/']).next().unwrap_or_default().split('.');
    (labels.next().unwrap_or_default(), labels.next().unwrap_or("default"))
}

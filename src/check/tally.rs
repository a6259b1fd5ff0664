//! What many runs add up to. However the seeds are split among threads, the tallies merge to the same result.

use std::collections::BTreeMap;

use super::{
    trial::{PANIC, Trial},
    warnings::Warnings,
};
use crate::{
    api::{Object, Text},
    manifest::Error,
    scenario::{
        file::When,
        invariant::{Invariant, PropertyKind},
    },
    simulation::{Scenario, Simulation},
    workloads::Outcome,
};

#[derive(Clone)]
pub struct Tally {
    pub runs: u64,
    pub failed: u64,
    /// The built-in ones in their order, then the closures, then the expectations, and last that nothing panics.
    pub properties: Vec<Property>,
    /// By namespace, kind and name, over the runs that came to their end.
    pub workloads: BTreeMap<[Text; 3], Spread>,
    /// By namespace and name, over the same runs.
    pub services: BTreeMap<[Text; 2], ServiceSpread>,
    pub warnings: Warnings,
    /// The error of the lowest seed that could not be run.
    pub error: Option<(u64, Error)>,
}

#[derive(Clone, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Property {
    pub name: String,
    pub when: PropertyKind,
    /// The runs that met its precondition, or that reached it.
    pub runs: u64,
    pub failing_seeds: Vec<u64>,
}

impl Property {
    pub fn is_met(&self) -> bool {
        self.runs > 0 || !self.failing_seeds.is_empty()
    }
}

/// How one workload has fared. Times are in milliseconds.
#[derive(Clone, Default)]
pub struct Spread {
    pub path: String,
    pub outcomes: BTreeMap<String, u64>,
    pub downtime: Option<Range>,
    pub min_available: Option<Range>,
    pub max_pods: Option<Range>,
    pub duration: Option<Range>,
}

/// How one Service has fared. The outage is in milliseconds.
#[derive(Clone, Default)]
pub struct ServiceSpread {
    pub failed_requests: Option<Range>,
    pub outage: Option<Range>,
}

impl ServiceSpread {
    fn merge(&mut self, other: Self) {
        widen(&mut self.failed_requests, other.failed_requests);
        widen(&mut self.outage, other.outage);
    }
}

/// The least and the most of a figure, each with the lowest seed that gives it.
#[derive(Clone, Copy)]
pub struct Range {
    pub least: (i64, u64),
    pub most: (i64, u64),
}

fn widen(range: &mut Option<Range>, other: Option<Range>) {
    *range = range.iter().copied().chain(other).reduce(|a, b| Range {
        least: a.least.min(b.least),
        most: std::cmp::min_by_key(a.most, b.most, |&(figure, seed)| (-figure, seed)),
    });
}

impl Spread {
    fn merge(&mut self, other: Self) {
        self.path = other.path;
        for (outcome, runs) in other.outcomes {
            *self.outcomes.entry(outcome).or_default() += runs;
        }
        widen(&mut self.downtime, other.downtime);
        widen(&mut self.min_available, other.min_available);
        widen(&mut self.max_pods, other.max_pods);
        widen(&mut self.duration, other.duration);
    }
}

/// A generated name is another in each run, so objects that have one go by its prefix: `backup-*`.
fn lasting_name(simulation: &Simulation, object: &Object) -> Text {
    if object.meta.generate_name.is_empty() || simulation.compiled.start.find(object).is_some() {
        object.meta.name.clone()
    } else {
        format!("{}*", object.meta.generate_name).into()
    }
}

impl Tally {
    pub fn new(scenario: &Scenario) -> Self {
        let built_in = Invariant::EACH.iter().map(|it| (it.name(), it.kind()));
        let closures = scenario.extensions.properties.iter().map(|it| (it.name.as_str(), it.kind));
        let expected = scenario.compiled.expectations.iter().filter(|it| it.is_property);
        let kind_of = |when| if when == When::Always { PropertyKind::Always } else { PropertyKind::Eventually };
        let all = built_in
            .chain(closures)
            .chain(expected.map(|it| (it.text(), kind_of(it.when))))
            .chain([(PANIC, PropertyKind::Always)]);
        let properties =
            all.map(|(name, when)| Property { name: name.into(), when, runs: 0, failing_seeds: Vec::new() });
        Self {
            runs: 0,
            failed: 0,
            properties: properties.collect(),
            workloads: BTreeMap::new(),
            services: BTreeMap::new(),
            warnings: Warnings::default(),
            error: None,
        }
    }

    /// Seeds must come in rising order.
    pub fn add(&mut self, seed: u64, trial: Result<Trial, Error>) {
        let mut trial = match trial {
            Ok(trial) => trial,
            Err(error) => return self.error = Some((seed, error)),
        };
        self.runs += 1;
        let is_whole = trial.finish();
        let monitor = trial.simulation.as_ref().and_then(|it| it.monitor.as_deref());
        for (index, property) in self.properties.iter_mut().enumerate() {
            let is_met = match (Invariant::EACH.get(index), monitor) {
                (Some(&invariant), _) => monitor.is_some_and(|it| it.met().has(invariant)),
                (None, Some(monitor)) if property.when == PropertyKind::Sometimes => {
                    monitor.decided()[index - Invariant::EACH.len()]
                }
                (None, _) => is_whole && property.when != PropertyKind::Sometimes,
            };
            property.runs += u64::from(is_met);
        }
        let later = trial.simulation.iter().flat_map(|it| &it.failures).filter_map(|it| it.property());
        let broken: Vec<&str> = trial.violation.iter().map(|it| it.property.as_str()).chain(later).collect();
        for property in &mut self.properties {
            let is_broken = property.when != PropertyKind::Sometimes && broken.contains(&property.name.as_str());
            property.failing_seeds.extend(is_broken.then_some(seed));
        }
        self.failed += u64::from(!broken.is_empty());
        if is_whole && let Some(simulation) = &trial.simulation {
            self.measure(seed, simulation);
            self.warnings.add(simulation);
        }
    }

    fn measure(&mut self, seed: u64, simulation: &Simulation) {
        let point = |figure: i64| Range { least: (figure, seed), most: (figure, seed) };
        for traffic in simulation.traffic() {
            let spread = ServiceSpread {
                failed_requests: Some(point(traffic.failed_requests() as i64)),
                outage: Some(point(traffic.outage().as_millis() as i64)),
            };
            let key = [traffic.service.meta.namespace.clone(), lasting_name(simulation, &traffic.service)];
            self.services.entry(key).or_default().merge(spread);
        }
        let durations = crate::analysis::durations(simulation);
        for (workload, metrics) in simulation.workloads() {
            // The run is at rest, so there is no need to simulate what happens next.
            let outcome = simulation.outcome_in(simulation, workload.id);

            let counted = |figure: i64| metrics.established.map(|_| point(figure));
            let duration = durations.get(&workload.id).filter(|_| outcome == Outcome::Complete);
            let (name, path) = (lasting_name(simulation, workload), workload.short_path());
            let spread = Spread {
                path: format!("{}{name}", path.strip_suffix(workload.name()).unwrap_or_default()),
                outcomes: [(outcome.to_string(), 1)].into(),
                downtime: counted(metrics.downtime(simulation.end_time()).as_millis() as i64),
                min_available: counted(metrics.min_available),
                max_pods: counted(metrics.max_pods),
                duration: duration.map(|it| point(it.as_millis() as i64)),
            };
            let key = [workload.meta.namespace.clone(), workload.kind().into(), name];
            self.workloads.entry(key).or_default().merge(spread);
        }
    }

    /// Once all runs are in, drops the invariant that is only about a user's controllers if there are none.
    pub fn close(mut self, scenario: &Scenario) -> Self {
        if scenario.extensions.controllers.is_empty() {
            self.properties.remove(Invariant::NoneTerminating as usize);
        }
        self
    }

    /// `later` must have the higher seeds.
    pub fn merge(mut self, later: Self) -> Self {
        self.runs += later.runs;
        self.failed += later.failed;
        self.warnings.merge(later.warnings);
        for (own, other) in self.properties.iter_mut().zip(later.properties) {
            own.runs += other.runs;
            own.failing_seeds.extend(other.failing_seeds);
        }
        for (key, spread) in later.workloads {
            self.workloads.entry(key).or_default().merge(spread);
        }
        for (key, spread) in later.services {
            self.services.entry(key).or_default().merge(spread);
        }
        Self { error: self.error.or(later.error), ..self }
    }
}

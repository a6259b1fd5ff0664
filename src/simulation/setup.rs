//! From a scenario to a run at time zero.

use std::collections::BTreeSet;

use super::serving::Absent;
use super::{
    Action, Scenario, Simulation, control_plane,
    endpoints::Endpoints,
    invariants::{Moment, Monitor},
    limits::Limits,
    metrics::Metrics,
    populate::{WARM_UP, populate},
    strike,
};
use crate::{
    api::{Kind, Version},
    clients::Tools,
    controllers::cron_job,
    environment::Wait,
    manifest::Error,
    runtime::{Cluster, QueueOptions},
    scenario::{
        CompiledScenario, error_in,
        file::{Order, When, Written},
    },
};

impl Scenario {
    /// Starts a run, at time zero.
    pub fn start(&self) -> Result<Simulation, Error> {
        let compiled = &self.compiled;
        let mut cluster = Cluster::new(self.seed, compiled.start.time - WARM_UP);
        control_plane::install(&mut cluster, &compiled.environment);
        self.extensions.controllers.iter().for_each(|own| (own.install)(&mut cluster));
        if compiled.inputs.planned.is_some() {
            // Nobody knows at what time of day a plan will be carried out.
            cluster.add(Absent(cron_job::NAME), QueueOptions::default());
        }
        let mut tools = Tools::default();
        if let Some(Written(version)) = compiled.file.cluster.kubernetes {
            cluster.serve_version(version);
            if version != Version::SIMULATED {
                let simulated = Version::SIMULATED;
                tools.note(format!(
                    "the APIs served are those of Kubernetes {version}, but the controllers behave as in {simulated}"
                ));
            }
        }
        let created_early = populate(self, &mut cluster, &mut tools)?.into();
        for name in &compiled.file.cluster.without {
            let turned_off =
                strike::controllers(&cluster, name).map_err(|it| Error::new(format!("without {name}: {it}")))?;
            for name in turned_off {
                cluster.add(Absent(name), QueueOptions::default());
            }
        }
        cluster.presence_mut().is_complete = compiled.environment.is_complete;
        for step in &compiled.steps {
            step.command.announce_objects(cluster.presence_mut(), compiled.inputs.planned.is_none());
        }
        note_healthy_starts(compiled, &mut tools);
        cluster.shuffled = compiled.file.cluster.order == Some(Order::Shuffled);
        for (name, latency) in &compiled.file.latency {
            let controllers = strike::controllers(&cluster, name)
                .map_err(|it| error_in(compiled.source.as_ref(), "latency", 0, name, it))?;
            controllers.into_iter().for_each(|name| cluster.inject_fault(name, |faults| faults.latency = latency.0));
        }
        let faults = compiled.file.fault.iter().map(|it| ("fault", &it.controller)).enumerate();
        let pins = compiled.file.pin.iter().map(|it| ("pin", &it.controller)).enumerate();
        for (index, (table, name)) in faults.chain(pins) {
            let known = name.as_ref().map(|name| strike::controllers(&cluster, name)).transpose();
            known.map_err(|it| error_in(compiled.source.as_ref(), table, index, "controller", it))?;
        }
        Ok(Simulation { created_early, ..Simulation::new(self, cluster, tools) })
    }

    /// Runs it to its end. A run that goes past a limit on pods or work is an error.
    pub fn run(&self) -> Result<Simulation, Error> {
        let mut simulation = self.start()?;
        simulation.run_to_end();
        simulation.within_limits().map(|()| simulation)
    }
}

impl Simulation {
    fn new(scenario: &Scenario, cluster: Cluster, tools: Tools) -> Self {
        let Scenario { compiled, extensions, seed } = scenario.clone();
        let start = compiled.start.time;
        let steps = compiled
            .steps
            .iter()
            .enumerate()
            .filter(|(_, it)| it.count > 0)
            .map(|(index, it)| (start + it.at, Action::Step(index, it.count - 1)));
        let faults =
            compiled.file.fault.iter().enumerate().map(|(index, it)| (start + it.at.get(), Action::BeginFault(index)));
        let (mut actions, mut standing_expectations): (BTreeSet<_>, _) = (steps.chain(faults).collect(), Vec::new());
        for (index, expectation) in compiled.expectations.iter().enumerate() {
            match expectation.when {
                When::At(time) => drop(actions.insert((start + time, Action::Expect(index)))),
                When::Always => standing_expectations.push((index, Some("there is no such object"))),
                When::End => {}
            }
        }
        let mut simulation = Self {
            steps: compiled.steps.clone().into(),
            until: compiled.until.map(|until| start + until),
            seen: cluster.server().journal().len(),
            compiled,
            extensions,
            seed,
            cluster,
            tools,
            actions,
            standing_expectations,
            last_change: start,
            metrics: Metrics::default(),
            endpoints: Endpoints::default(),
            runs: Vec::new(),
            ended: Vec::new(),
            failures: Vec::new(),
            fault_log: Vec::new(),
            end: None,
            monitor: None,
            is_operator_behind: false,
            created_early: Default::default(),
            waiting: Default::default(),
            active_faults: Vec::new(),
            turn: 0,
            limits: Limits::default(),
        };
        let server = simulation.cluster.server();
        server
            .store()
            .everything()
            .filter(|it| it.built_in_kind().is_workload())
            .for_each(|it| _ = simulation.metrics.touch(server, it.id));
        simulation.metrics.measure(server);
        for object in server.store().all(Kind::Service).chain(server.store().all(Kind::EndpointSlice)) {
            simulation.endpoints.read(server, object, start - WARM_UP);
        }
        simulation.judge_standing();
        simulation.monitor = Monitor::of(&simulation);
        simulation.monitor(Moment::Start);
        while let Some(&(_, action)) =
            simulation.actions.first().filter(|it| it.0 == start && matches!(it.1, Action::BeginFault(_)))
        {
            simulation.actions.pop_first();
            simulation.act(action);
        }
        simulation
    }
}

/// Says so if an `[[image]]` entry would have broken a workload that is running at the start.
fn note_healthy_starts(compiled: &CompiledScenario, tools: &mut Tools) {
    for (object, _) in compiled
        .start
        .running
        .iter()
        .filter(|(it, _)| it.job().is_none() && it.cron_job().is_none() && compiled.inputs.planned.is_none())
    {
        let containers = object.pod_spec().into_iter().flat_map(|spec| spec.all_containers());
        let mut rules = containers.map(|it| compiled.environment.behaviour(&it.image, object.pod_labels()));
        if rules.any(|it| it.stuck.is_some() || [it.ready_in, it.listens_in].contains(&Some(Wait::Never))) {
            let path = object.short_path();
            tools.note(format!(
                "{path} is healthy at the start: its [[image]] entry breaks only pods that are created later"
            ));
        }
    }
}

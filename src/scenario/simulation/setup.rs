//! From a scenario to a run at time zero.

use std::{collections::BTreeSet, sync::Arc};

use super::{Action, Simulation};
use crate::{
    api::source::Error,
    clients::Tools,
    controllers,
    engine::Cluster,
    scenario::{
        Plan, Scenario,
        compile::error_in,
        fault,
        file::{Order, When},
        gauge::Gauges,
        invariants::{Moment, Monitor},
        limits::Limits,
        start,
    },
};

impl Scenario {
    /// Starts a run, at time zero.
    pub fn start(&self) -> Result<Simulation, Error> {
        let plan = &self.plan;
        let mut cluster = Cluster::new(self.seed, plan.start.time - start::WARM_UP);
        controllers::install(&mut cluster, &plan.environment);
        plan.folder.own.controllers.iter().for_each(|own| (own.install)(&mut cluster));
        let mut tools = Tools::default();
        tools.kubernetes = plan.file.cluster.kubernetes.map(|version| version.0.0);
        if let Some(minor) = tools.kubernetes.filter(|&minor| minor != 34) {
            tools.notes.push(format!(
                "the APIs served are those of Kubernetes 1.{minor}, but the controllers behave as in 1.34"
            ));
        }
        start::populate(plan, &mut cluster, &mut tools)?;
        cluster.shuffled = plan.file.cluster.order == Some(Order::Shuffled);
        for (name, latency) in &plan.file.latency {
            let controllers = fault::controllers(&cluster, name)
                .map_err(|it| error_in(plan.source.as_ref(), "latency", 0, name, it))?;
            controllers.into_iter().for_each(|name| cluster.afflict(name, |troubles| troubles.latency = latency.0));
        }
        let faults = plan.file.fault.iter().map(|it| ("fault", &it.controller)).enumerate();
        let pins = plan.file.pin.iter().map(|it| ("pin", &it.controller)).enumerate();
        for (index, (table, name)) in faults.chain(pins) {
            let known = name.as_ref().map(|name| fault::controllers(&cluster, name)).transpose();
            known.map_err(|it| error_in(plan.source.as_ref(), table, index, "controller", it))?;
        }
        Ok(Simulation::new(plan.clone(), self.seed, cluster, tools))
    }

    /// Runs it to its end. A run that goes past a limit on pods or work is an error.
    pub fn run(&self) -> Result<Simulation, Error> {
        let mut simulation = self.start()?;
        simulation.run_to_end();
        simulation.within_limits().map(|()| simulation)
    }
}

impl Simulation {
    fn new(plan: Arc<Plan>, seed: u64, cluster: Cluster, tools: Tools) -> Self {
        let start = plan.start.time;
        let steps = plan
            .steps
            .iter()
            .enumerate()
            .filter(|(_, it)| it.count > 0)
            .map(|(index, it)| (start + it.at, Action::Step(index, it.count - 1)));
        let faults =
            plan.file.fault.iter().enumerate().map(|(index, it)| (start + it.at.get(), Action::BeginFault(index)));
        let (mut actions, mut standing_expectations): (BTreeSet<_>, _) = (steps.chain(faults).collect(), Vec::new());
        for (index, expectation) in plan.expectations.iter().enumerate() {
            match expectation.when {
                When::At(time) => drop(actions.insert((start + time, Action::Expect(index)))),
                When::Always => standing_expectations.push((index, Some("there is no such object"))),
                When::End => {}
            }
        }
        let mut simulation = Self {
            steps: plan.steps.clone(),
            until: plan.until.map(|until| start + until),
            seen: cluster.server().journal().len(),
            plan,
            seed,
            cluster,
            tools,
            actions,
            standing_expectations,
            last_change: start,
            gauges: Gauges::default(),
            runs: Vec::new(),
            ended: Vec::new(),
            failures: Vec::new(),
            fault_log: Vec::new(),
            end: None,
            monitor: None,
            waiting: Vec::new(),
            active_faults: Vec::new(),
            turn: 0,
            limits: Limits::default(),
        };
        let server = simulation.cluster.server();
        server
            .store()
            .everything()
            .filter(|it| it.class().is_workload())
            .for_each(|it| _ = simulation.gauges.touch(server, it.id));
        simulation.gauges.measure(server);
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

//! What one seed of a sweep is: the scenario's file with an order, latencies and faults written into it.

use std::{sync::Arc, time::Duration};

use super::trial::Trial;
use crate::{
    api::Kind,
    apiserver::{Actor, Chooser, Purpose, Span},
    environment::Placement,
    manifest::Error,
    scenario::{
        file::{Expect, Fault, FaultKind, File, Order, VERSION, Written},
        invariant,
    },
    simulation::{Scenario, Simulation, extensions::OPERATOR},
};

/// A scenario prepared for a sweep. One plain run shows which controllers and times are worth a fault.
pub struct Baseline {
    /// It has no `until`, needs no other file, and expects only what a check looks at.
    pub scenario: Scenario,
    /// The controllers that can get a latency or a fault. The important ones are listed several times, as a weight.
    controllers: Vec<&'static str>,
    /// The times at which something happens.
    moments: Vec<Duration>,
    /// The times at which an operator that is another program writes. Those of steps come first.
    operator_moments: Vec<Duration>,
    has_several_nodes: bool,
}

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Drops the steps, faults and loads after `until`, and then removes `until`, so that the run can come to rest.
fn open_ended(file: &mut File) {
    let mut at = Duration::ZERO.into();
    for step in &mut file.step {
        at = *step.at.get_or_insert(at);
        step.until = step.every.and(step.until.into_iter().chain(file.until).min_by_key(|until| until.get()));
    }
    if let Some(until) = file.until.take().map(Written::get) {
        file.step.retain(|step| step.at.is_some_and(|at| at.get() < until));
        file.fault.retain(|fault| fault.at.get() < until);
        file.load.retain(|load| load.at.get() < until);
    }
    file.expect.retain(|expect| expect.when.0.is_property && expect.invariant.is_none());
    file.expect.push(Expect { invariant: Some(invariant::ALL.into()), ..Expect::default() });
    file.version = Some(VERSION);
}

impl Baseline {
    pub fn of(scenario: &Scenario) -> Result<Self, Error> {
        // Some mistakes show only at the start, and only the file as it was written has their lines.
        Trial::start(scenario)?;
        let mut file = scenario.self_contained();
        file.hide_secrets();
        open_ended(&mut file);
        let scenario = scenario.recompile(file, None, scenario.remaining_inputs())?;
        let mut baseline = Self {
            scenario,
            controllers: Vec::new(),
            moments: vec![Duration::ZERO],
            operator_moments: Vec::new(),
            has_several_nodes: false,
        };
        if let Some(simulation) = &Trial::of(&baseline.scenario)?.simulation {
            baseline.find_targets(simulation);
        }
        Ok(baseline)
    }

    fn find_targets(&mut self, simulation: &Simulation) {
        let (cluster, own) = (&simulation.cluster, &simulation.extensions.controllers);
        let writes = cluster.server().journal().all();
        let mut writers = [false; 256];
        for entry in writes {
            if let Actor::Controller(index) = entry.actor {
                writers[usize::from(index)] = true;
            }
        }
        for ((name, kind), has_written) in cluster.duties().zip(writers) {
            let weight = match () {
                // Its runs are slow, so there are few, and nearly all of them must put it to the test.
                () if name == OPERATOR && simulation.extensions.operator.is_some() => 250,
                () if own.iter().any(|it| it.name == name) => 8,
                () if has_written => 4,
                () => usize::from(kind == "*" || cluster.server().ever().any(|object| object.kind() == kind)),
            };
            self.controllers.extend(std::iter::repeat_n(name, weight));
        }
        // A crash loop repeats for days, so only its first hour is used.
        let last = simulation.runs.last().map_or(simulation.start(), |run| run.started) + Duration::from_secs(3600);
        let times = writes.iter().map(|entry| entry.time).take_while(|&time| time <= last);
        self.moments.extend(times.map(|time| time - simulation.start()));
        self.moments.dedup();
        self.moments.extend(simulation.runs.iter().map(|run| run.started - simulation.start()));
        if simulation.extensions.operator.is_some() {
            let own = writes.iter().filter(|entry| cluster.actor_name(entry.actor) == OPERATOR);
            let mut times: Vec<_> = own.map(|entry| entry.time).collect();
            times.dedup();
            times.sort_by_key(|&time| simulation.runs.iter().all(|run| run.started != time));
            self.operator_moments = times.into_iter().map(|time| time - simulation.start()).collect();
        }
        self.has_several_nodes = cluster.store().count(Kind::Node) > 1;
    }

    pub fn variation(&self, seed: u64, faults: &[FaultKind]) -> Scenario {
        if seed == 0 || self.controllers.is_empty() {
            return self.scenario.clone();
        }
        let aimed = self.aimed_fault(seed, faults);
        let seed = seed.wrapping_add(self.scenario.seed);
        // Only the placement affects compiling, so the compiled scenario is edited in place.
        let (mut scenario, mut random) = (self.scenario.with_seed(seed), Random(Chooser::new(!seed)));
        let plan = Arc::make_mut(&mut scenario.compiled);
        let file = &mut plan.file;
        file.seed = Some(seed);
        if let Some(fault) = aimed {
            file.fault.push(fault);
            return scenario;
        }
        if random.below(3) > 0 {
            (file.cluster.order, file.pin) = (Some(Order::Shuffled), Vec::new());
        }
        if self.has_several_nodes && file.cluster.placement.is_none() && random.below(2) > 0 {
            let placement = random.pick(&[Placement::Random, Placement::Pack]);
            (file.cluster.placement, Arc::make_mut(&mut plan.environment).placement) = (Some(placement), placement);
        }
        // A scenario that sets its own latencies keeps them.
        for _ in 0..if file.latency.is_empty() { random.below(4) } else { 0 } {
            let most = millis(random.pick(&[10, 100, 500, 2000]));
            file.latency.insert(random.pick(&self.controllers).into(), Written(random.span(most)));
        }
        let mut kinds: Vec<FaultKind> = faults.iter().copied().filter(|_| random.below(3) == 0).collect();
        if kinds.is_empty() && !faults.is_empty() {
            kinds.push(random.pick(faults));
        }
        for _ in 0..if kinds.is_empty() { 0 } else { 1 + random.below(6) } {
            let kind = random.pick(&kinds);
            file.fault.push(self.fault(kind, &mut random));
        }
        scenario
    }

    /// An operator gets too few runs to leave all to chance. So the odd seeds first try each kind of fault alone, at each
    /// time at which it writes.
    fn aimed_fault(&self, seed: u64, faults: &[FaultKind]) -> Option<Fault> {
        let kinds = faults.iter().copied().filter(|kind| kind.hits_controller());
        let mut pairs = self.operator_moments.iter().flat_map(|&at| kinds.clone().map(move |kind| (at, kind)));
        let (at, kind) = pairs.nth(usize::try_from(seed / 2).ok()?).filter(|_| seed % 2 == 1)?;
        Some(Fault {
            kind,
            at: at.into(),
            lasts: Some(millis(5000).into()),
            controller: Some(OPERATOR.into()),
            delay: match kind {
                FaultKind::StaleCache => Some(Written(millis(3000).into())),
                FaultKind::Reorder => Some(Written(Span { least: Duration::ZERO, most: millis(10_000) })),
                _ => None,
            },
            percent: (kind == FaultKind::Restart).then_some(100),
            ..Fault::default()
        })
    }

    /// A fault that begins at or shortly before a moment at which something happens, and that ends.
    fn fault(&self, kind: FaultKind, random: &mut Random) -> Fault {
        use FaultKind::*;
        let at = random.pick(&self.moments).saturating_sub(millis(random.pick(&[0, 0, 500, 2000])));
        let lasts = match kind {
            KillPod => None,
            // The longest outlasts the five minutes after which a node's pods are evicted.
            NodeFailure => Some(random.pick(&[5000, 30_000, 400_000])),
            _ => Some(random.pick(&[500, 2000, 5000, 10_000, 30_000])),
        };
        // The kubelet and the deployer run on nodes. Pod and node faults affect them, and controller faults do not.
        let controller = Some(random.pick(&self.controllers)).filter(|name| !matches!(*name, "kubelet" | "deployer"));
        let most = millis(random.pick(&[200, 1000, 3000, 10_000]));
        Fault {
            kind,
            at: at.into(),
            lasts: lasts.map(|lasts| millis(lasts).into()),
            controller: kind.hits_controller().then(|| controller.unwrap_or("*").into()),
            delay: matches!(kind, StaleCache | Reorder).then(|| Written(random.span(most))),
            percent: match kind {
                Conflict | WriteFailure | LostReply => random.pick(&[None, Some(50), Some(20)]),
                Restart => random.pick(&[None, Some(50)]),
                _ => None,
            },
            ..Fault::default()
        }
    }
}

struct Random(Chooser);

impl Random {
    fn below(&mut self, count: usize) -> usize {
        self.0.pick(Purpose::Faults, count)
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Exactly this long, or anything up to it.
    fn span(&mut self, most: Duration) -> Span {
        Span { least: self.pick(&[Duration::ZERO, most]), most }
    }
}

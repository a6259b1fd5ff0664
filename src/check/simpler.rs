//! The ways in which a scenario file can be made simpler. None undoes another, so shrinking ends.

use std::time::Duration;

use crate::{
    apiserver::Span,
    scenario::file::{Fault, FaultKind, File, Length, Workload, Written},
};

pub type Edit = Box<dyn Fn(&mut File)>;

/// How much of a scenario may change without changing what a failure means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The order, latencies, faults and steps, but not the workloads, for which a user's property was written.
    Steps,
    /// A built-in invariant is meant to hold for any scenario.
    Everything,
}

/// The edits to try on a file, the largest first.
pub fn edits(file: &File, scope: Scope) -> Vec<Edit> {
    let mut edits = Edits(Vec::new());
    edits.drop_from(file.fault.len(), |file| &mut file.fault);
    edits.add(|file| file.cluster.order = None);
    edits.add(|file| file.latency.clear());
    for name in file.latency.keys().cloned() {
        edits.add(move |file| file.latency.retain(|other, _| *other != name));
    }
    let mut instants: Vec<_> = file.pin.iter().map(|pin| pin.at).collect();
    instants.dedup();
    for at in instants {
        edits.add(move |file| file.pin.retain(|pin| pin.at != at));
    }
    edits.drop_from(file.pin.len(), |file| &mut file.pin);
    edits.add(|file| file.cluster.placement = None);
    edits.simplify_steps(file);
    if scope == Scope::Everything {
        edits.simplify_start(file);
    }
    for name in file.files.keys().cloned() {
        edits.add(move |file| file.files.retain(|other, _| *other != name));
    }
    for index in 0..file.fault.len() {
        edits.simplify_fault(index);
    }
    for (name, way) in file.latency.keys().flat_map(|name| SPANS.map(|way| (name.clone(), way))) {
        edits.add(move |file| {
            if let Some(span) = file.latency.get_mut(&name) {
                span.0 = way(span.0);
            }
        });
    }
    edits.add(|file| file.seed = None);
    edits.0
}

const SECOND: Duration = Duration::from_secs(1);

/// A range becomes one duration, and that a round one.
const SPANS: [fn(Span) -> Span; 3] =
    [|span| span.most.into(), |span| span.most.min(SECOND).into(), |span| span.most.min(SECOND / 10).into()];

/// A time becomes zero or a whole second.
const TIMES: [fn(Duration) -> Duration; 2] = [|_| Duration::ZERO, |time| Duration::from_secs(time.as_secs())];

struct Edits(Vec<Edit>);

impl Edits {
    fn add(&mut self, edit: impl Fn(&mut File) + 'static) {
        self.0.push(Box::new(edit));
    }

    /// Drops all of a list, then its halves, and so on down to single entries.
    fn drop_from<T: 'static>(&mut self, length: usize, list: fn(&mut File) -> &mut Vec<T>) {
        for size in std::iter::successors(Some(length).filter(|&it| it > 0), |&it| (it > 1).then(|| it.div_ceil(2))) {
            for from in (0..length).step_by(size).rev() {
                self.add(move |file| drop(list(file).drain(from..length.min(from + size))));
            }
        }
    }

    fn simplify_steps(&mut self, file: &File) {
        self.drop_from(file.step.len(), |file| &mut file.step);
        for index in 0..file.step.len() {
            self.add(move |file| {
                let step = &mut file.step[index];
                (step.every, step.count, step.until) = (None, None, None);
            });
        }
    }

    fn simplify_start(&mut self, file: &File) {
        self.drop_from(file.deployment.len(), |file| &mut file.deployment);
        self.drop_from(file.deployment_config.len(), |file| &mut file.deployment_config);
        self.drop_from(file.start.files.len(), |file| &mut file.start.files);
        self.drop_from(file.place.len(), |file| &mut file.place);
        self.drop_from(file.node.len(), |file| &mut file.node);
        self.drop_from(file.image.len(), |file| &mut file.image);
        self.drop_from(file.load.len(), |file| &mut file.load);
        let ways: [fn(&mut Workload); 10] = [
            |it| it.replicas = it.replicas.min(Some(1)),
            |it| it.replicas = it.replicas.map(|replicas| (replicas + 1) / 2),
            |it| it.replicas = it.replicas.map(|replicas| (replicas - 1).max(replicas.min(1))),
            |it| (it.max_surge, it.max_unavailable) = (None, None),
            |it| it.strategy = None,
            |it| it.min_ready_seconds = None,
            |it| it.progress_deadline_seconds = None,
            |it| it.revision_history_limit = None,
            |it| it.termination_grace_period_seconds = None,
            |it| (it.cpu, it.memory) = (None, None),
        ];
        for index in 0..file.deployment.len() + file.deployment_config.len() {
            for way in ways {
                self.add(move |file| {
                    if let Some(workload) = file.deployment.iter_mut().chain(&mut file.deployment_config).nth(index) {
                        way(workload);
                    }
                });
            }
        }
    }

    fn simplify_fault(&mut self, index: usize) {
        let mut add = |edit: Box<dyn Fn(&mut Fault)>| self.add(move |file| edit(&mut file.fault[index]));
        add(Box::new(|it| it.percent = None));
        add(Box::new(|it| it.kind = if it.kind == FaultKind::Reorder { FaultKind::StaleCache } else { it.kind }));
        for way in SPANS {
            add(Box::new(move |it| it.delay = it.delay.map(|delay| Written(way(delay.0)))));
        }
        for way in TIMES {
            add(Box::new(move |it| it.at = way(it.at.get()).into()));
        }
        for most in [1, 5, 10, 60] {
            add(Box::new(move |it| it.lasts = it.lasts.map(|lasts| Written(Length(lasts.get().min(most * SECOND))))));
        }
    }
}

//! One workload's pods over time, in seconds since the start.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Change, Replay, Stage, Track};
use crate::{
    api::{Id, Object, Text, Time, human_duration},
    simulation::WorkloadMetrics,
};

#[derive(Serialize)]
pub struct Chart {
    pub name: String,
    /// Its extremes and its downtime, in words.
    pub figures: String,
    /// What to call each version, in the order in which they first had pods.
    pub versions: Vec<String>,
    /// The most pods that it shows or allows.
    pub height: i64,
    pub spans: Vec<Span>,
    pub outages: Vec<Outage>,
    #[serde(skip)]
    pub lanes: Vec<Lane>,
    /// The workload, and any other that had its name.
    #[cfg(test)]
    #[serde(skip)]
    workloads: Vec<Id>,
}

/// How things stand from one instant, once it has settled, until the next.
#[derive(Serialize)]
pub struct Span {
    pub from: f64,
    /// The stage, the version and the number of each group of pods, from the bottom of the stack up.
    pub bands: Vec<(Stage, usize, i64)>,
    /// How many pods there were at the most during the instant, if some came and went within it.
    pub spike: Option<i64>,
    /// The floor and the ceiling.
    pub bounds: Option<(i64, i64)>,
}

#[derive(Serialize)]
pub struct Outage {
    pub from: f64,
    /// None if it never ends.
    pub to: Option<f64>,
    pub label: String,
}

pub struct Lane {
    pub pod: Id,
    pub name: Text,
    /// None for a pod that no controller made, such as a deployer.
    pub version: Option<usize>,
    /// It existed at the start.
    pub was_there: bool,
    /// Each stage, and when it began.
    pub stages: Vec<(f64, Stage)>,
    /// What is unusual about it at the end.
    pub remark: Text,
}

impl Span {
    /// How many pods are in the stages up to and including this one.
    pub fn up_to(&self, last: Stage) -> i64 {
        self.bands.iter().filter(|(stage, ..)| *stage <= last).map(|(.., pods)| pods).sum()
    }
}

impl Chart {
    /// Whether anything happens in it.
    pub fn is_eventful(&self) -> bool {
        self.spans.len() > 1 || self.lanes.iter().any(|lane| lane.stages.len() > 1)
    }
}

/// The objects of one chart.
#[derive(Default)]
struct Cast {
    workloads: Vec<Id>,
    pods: BTreeSet<Id>,
}

impl Replay {
    /// A chart for each workload that ever has pods, and last one for the pods that belong to none.
    pub fn charts(&self) -> Vec<Chart> {
        let mut casts: BTreeMap<Option<Id>, Cast> = BTreeMap::new();
        for (&id, track) in &self.tracks {
            for state in track.changes.iter().map(|change| &change.state) {
                let cast = casts.entry(self.latest_namesake(state.workload)).or_default();
                if state.goal.is_none() {
                    cast.pods.insert(id);
                } else if state.workload == Some(id) && !cast.workloads.contains(&id) {
                    cast.workloads.push(id);
                }
            }
        }
        let mut casts: Vec<_> = casts.into_iter().filter(|(_, cast)| !cast.pods.is_empty()).collect();
        casts.sort_by_key(|(workload, _)| workload.is_none());
        casts.into_iter().map(|(workload, cast)| self.chart(workload, cast)).collect()
    }

    fn latest_namesake(&self, workload: Option<Id>) -> Option<Id> {
        workload.map(|id| self.simulation.metrics.get(id).map_or(id, |metrics| metrics.workload))
    }

    pub fn object(&self, id: Id) -> Option<&Object> {
        self.simulation.cluster.server().known(id).map(|object| &**object)
    }

    fn chart(&self, workload: Option<Id>, cast: Cast) -> Chart {
        let pods = || cast.pods.iter().map(|id| (*id, &self.tracks[id]));
        let mut firsts: Vec<_> = pods().filter_map(|(_, it)| Some((it.changes.first()?.time, it.version?))).collect();
        firsts.sort_by_cached_key(|&(time, version)| (time, self.revisions(version).first().copied(), version));
        let (mut versions, mut places) = (Vec::new(), BTreeMap::new());
        for (_, version) in firsts {
            if *places.entry(version).or_insert(versions.len()) == versions.len() {
                versions.push(version);
            }
        }
        let version = |track: &Track| track.version.map(|version| places[&version]);
        let mut lanes: Vec<Lane> = pods().map(|(id, track)| self.lane(id, track, version(track))).collect();
        let micros = |time: f64| (time * 1e6) as u64;
        lanes.sort_by_cached_key(|lane| {
            let left = lane.stages.iter().find(|(_, stage)| *stage >= Stage::Terminating);
            let born = lane.stages.first().map(|it| micros(it.0));
            (lane.version.unwrap_or(usize::MAX), born, left.map_or(u64::MAX, |it| micros(it.0)))
        });
        let (metrics, end) = (workload.and_then(|id| self.simulation.metrics.get(id)), self.simulation.end_time());
        let outages = metrics.iter().flat_map(|metrics| &metrics.outages).map(|outage| Outage {
            from: self.seconds(outage.from),
            to: outage.to.map(|to| self.seconds(to)),
            label: outage
                .to
                .map_or("down until the end".into(), |to| format!("down {}", human_duration(to - outage.from))),
        });
        let name = |it: &Object| match it.meta.namespace.as_str() {
            "default" => it.short_path(),
            namespace => format!("{} in {namespace}", it.short_path()),
        };
        let spans = self.spans(workload, &cast, &lanes, versions.len());
        let tops = |span: &Span| [Some(span.up_to(Stage::Terminating)), span.spike, span.bounds.map(|it| it.1)];
        Chart {
            name: workload.and_then(|id| self.object(id)).map_or("pods with no workload".into(), name),
            figures: metrics.map(|metrics| figures(metrics, end)).unwrap_or_default(),
            versions: self.names_of(&versions),
            height: spans.iter().flat_map(tops).flatten().fold(1, i64::max),
            spans,
            outages: outages.collect(),
            lanes,
            #[cfg(test)]
            workloads: cast.workloads,
        }
    }

    fn lane(&self, pod: Id, track: &Track, version: Option<usize>) -> Lane {
        let mut stages: Vec<_> = track.changes.iter().map(|it| (self.seconds(it.time), it.state.stage)).collect();
        stages.dedup_by_key(|(_, stage)| *stage);
        let remark = track.changes.last().map(|Change { state, .. }| match state.stage {
            Stage::Gone => Text::default(),
            Stage::Running if state.status == "Running" && version.is_some() => "not ready".into(),
            Stage::Available | Stage::Ready if version.is_some() && !state.controlled => "no owner".into(),
            Stage::Available | Stage::Ready => Text::default(),
            _ => state.status.clone(),
        });
        let name = self.object(pod).map(|it| it.meta.name.clone()).unwrap_or_default();
        let was_there = track.changes.first().is_some_and(|change| change.writes == 0);
        Lane { pod, name, version, was_there, stages, remark: remark.unwrap_or_default() }
    }

    /// The revision numbers that a version has had. It gets a new one each time that it is rolled back to.
    fn revisions(&self, version: Id) -> Vec<i64> {
        let changes = self.tracks.get(&version).into_iter().flat_map(|track| &track.changes);
        let mut numbers: Vec<i64> = changes.filter_map(|change| change.state.goal.as_ref()?.revision).collect();
        numbers.dedup();
        numbers
    }

    /// "revision 1, 3 (web:1)", with an image that tells it from the others if there is one.
    fn names_of(&self, versions: &[Id]) -> Vec<String> {
        let images = |&version: &Id| -> Vec<Text> {
            let object = self.object(version);
            let stored = || Some(&object?.revision()?.data.spec.template.spec);
            let spec = object.and_then(Object::pod_spec).or_else(stored);
            spec.into_iter().flat_map(|spec| &spec.containers).map(|container| container.image.clone()).collect()
        };
        let images: Vec<_> = versions.iter().map(images).collect();
        let name = |(&version, own): (&Id, &Vec<Text>)| {
            let numbers: Vec<_> = self.revisions(version).iter().map(i64::to_string).collect();
            let name = match &numbers[..] {
                [] => self.object(version).map(Object::short_path).unwrap_or_default(),
                [first, _, _, .., last] => format!("revision {first}, …, {last}"),
                _ => format!("revision {}", numbers.join(", ")),
            };
            let image = own.iter().find(|image| !images.iter().all(|other| other.contains(image))).or(own.first());
            image.and_then(|image| image.rsplit('/').next()).map_or(name.clone(), |image| format!("{name} ({image})"))
        };
        versions.iter().zip(&images).map(name).collect()
    }

    fn spans(&self, workload: Option<Id>, cast: &Cast, lanes: &[Lane], no_version: usize) -> Vec<Span> {
        let pods = lanes.iter().map(|lane| (lane.pod, Some(lane.version.unwrap_or(no_version))));
        let objects = pods.chain(cast.workloads.iter().map(|&id| (id, None)));
        let mut changes: Vec<_> = objects
            .flat_map(|(id, version)| self.tracks[&id].changes.iter().map(move |it| (it, id, version)))
            .collect();
        changes.sort_by_key(|(change, ..)| (change.time, change.writes));
        let (mut bands, mut places) = (BTreeMap::<(Stage, usize), i64>::new(), BTreeMap::new());
        let (mut spans, mut bounds) = (Vec::<Span>::new(), None);
        if changes.first().is_some_and(|(change, ..)| change.writes > 0) {
            spans.push(Span { from: 0.0, bands: Vec::new(), spike: None, bounds });
        }
        // What is there at the start is a span of its own, even if a command changes it at 0s.
        for instant in changes.chunk_by(|(a, ..), (b, ..)| a.time == b.time && (a.writes == 0) == (b.writes == 0)) {
            let mut peak = 0;
            for &(Change { state, .. }, id, version) in instant {
                let Some(version) = version else {
                    let goal = state.goal.as_ref().filter(|_| state.stage == Stage::Available);
                    bounds = goal.and_then(|goal| goal.bounds).map(|it| (it.min_available(), it.max_pods()));
                    continue;
                };
                let is_ours =
                    self.latest_namesake(state.workload) == workload && (state.controlled || workload.is_none());
                let place = (is_ours && state.stage <= Stage::Terminating).then_some((state.stage, version));
                for (place, step) in [(places.insert(id, place).flatten(), -1), (place, 1)] {
                    place.into_iter().for_each(|place| *bands.entry(place).or_default() += step);
                }
                bands.retain(|_, pods| *pods > 0);
                peak = peak.max(bands.range(..(Stage::Terminating, 0)).map(|(_, pods)| pods).sum());
            }
            let bands = bands.iter().map(|(&(stage, version), &pods)| (stage, version, pods)).collect();
            let mut span = Span { from: self.seconds(instant[0].0.time), bands, spike: None, bounds };
            let before = spans.last().map_or(0, |last| last.up_to(Stage::Pending));
            span.spike = (peak > before.max(span.up_to(Stage::Terminating))).then_some(peak);
            let is_news = |last: &Span| last.bands != span.bands || last.bounds != span.bounds || span.spike.is_some();
            if spans.last().is_none_or(is_news) {
                spans.push(span);
            }
        }
        spans
    }
}

fn figures(metrics: &WorkloadMetrics, end: Time) -> String {
    if metrics.established.is_none() {
        return "never fully available".into();
    }
    let mut text = format!("fewest available {}, most pods {}", metrics.min_available, metrics.max_pods);
    if metrics.max_with_terminating > metrics.max_pods {
        text += &format!(" ({} with terminating ones)", metrics.max_with_terminating);
    }
    if !metrics.outages.is_empty() {
        text += &format!(", down for {}", human_duration(metrics.downtime(end)));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        scenario::{Setting, built_ins},
        simulation::Scenario,
    };

    /// The metrics count from the store's indexes, and a chart from the objects that were written.
    #[test]
    fn a_chart_counts_what_the_gauges_do() {
        let mut compared = 0;
        for (name, _) in built_ins() {
            let scenario = Scenario::built_in(name).unwrap();
            let slower = scenario.with_settings(&[Setting::new("minReadySeconds", "3")]);
            for replay in [Ok(scenario), slower].into_iter().flatten().map(|it| Replay::of(&it).unwrap()) {
                for chart in replay.charts() {
                    let Some(metrics) = chart.workloads.first().and_then(|&id| replay.simulation.metrics.get(id))
                    else {
                        continue;
                    };
                    // Once a workload is deleted its metrics lets go of the pods, and its chart does not.
                    let instants = metrics.samples.chunk_by(|a, b| a.time == b.time).filter_map(|it| it.last());
                    for sample in instants.filter(|sample| sample.counts.wanted > 0) {
                        let span = chart.spans.iter().rfind(|span| span.from <= replay.seconds(sample.time)).unwrap();
                        let it = sample.counts;
                        assert_eq!(
                            [Stage::Available, Stage::Ready, Stage::Pending, Stage::Terminating]
                                .map(|it| span.up_to(it)),
                            [it.available, it.ready, it.pods, it.pods + it.terminating],
                            "{name} at {}s",
                            replay.seconds(sample.time)
                        );
                        compared += 1;
                    }
                }
            }
        }
        assert!(compared > 10);
    }
}

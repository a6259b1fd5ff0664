//! A run as the JSON that the page's scripts read. `run.d.ts` describes it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    analysis::{Summary, why},
    api::{Id, Kind, Text},
    findings::RuleContext,
    manifest::Error,
    report::{
        math::{Limits, sums},
        replay::{Chart, Goal, Replay, Stage, State, Track},
        timeline,
    },
    simulation::{ServiceTraffic, Simulation},
    workloads::Outcome,
};

/// A browser keeps a tile for every pod that there ever was.
const MAX_OBJECTS: usize = 25_000;

/// In a cluster with more nodes, those that never get a pod are left out.
const FEW_NODES: usize = 24;

/// What the views draw.
pub fn run(title: &str, replay: &Replay) -> Result<Value, Error> {
    Ok(Page::new(replay)?.run(title))
}

/// The same with the summary and the causes of each object, for a page that has no simulator to ask.
pub fn in_full(title: &str, replay: &Replay) -> Result<Value, Error> {
    let page = Page::new(replay)?;
    // Many pods share the first links of their chains, so each sentence is written once.
    let (mut sentences, mut places) = (Vec::new(), BTreeMap::new());
    let mut place_of = |sentence: &str| {
        *places.entry(sentence.to_string()).or_insert_with(|| {
            sentences.push(sentence.to_string());
            sentences.len() - 1
        })
    };
    let causes: Vec<_> =
        page.places.keys().map(|&id| causes(&replay.simulation, id, |sentence| place_of(sentence).into())).collect();
    Ok(
        json!({"run": page.run(title), "summary": summary(&replay.simulation), "causes": causes, "sentences": sentences}),
    )
}

/// The JSON of `simulate`, and how the run ended.
pub fn summary(simulation: &Simulation) -> Value {
    let summary = Summary::of(simulation);
    let mut json = json!(summary);
    json["ending"] = json!(summary.ending);
    json
}

/// The chains of causes of one object, with each sentence as `write` gives it.
pub fn causes(simulation: &Simulation, id: Id, mut write: impl FnMut(&str) -> Value) -> Value {
    let mut link = |link: &why::Link| json!([link.time.map(|time| time.as_secs_f64()), link.write, write(&link.text)]);
    let section = |it: &why::Section| json!([it.question, it.links.iter().map(&mut link).collect::<Vec<_>>()]);
    why::causes(simulation, id).sections.iter().map(section).collect()
}

struct Page<'a> {
    replay: &'a Replay,
    rules: RuleContext<'a>,
    /// The place of each object in the page's list of them.
    places: BTreeMap<Id, usize>,
    nodes: BTreeMap<&'a Text, usize>,
}

impl<'a> Page<'a> {
    fn new(replay: &'a Replay) -> Result<Self, Error> {
        if replay.tracks.len() > MAX_OBJECTS {
            return Err(Error::new(format!(
                "this run has {} pods and workloads in all, and a page holds at most {MAX_OBJECTS}: use --plot, or an earlier `until`",
                replay.tracks.len()
            )));
        }
        let is_shown = |id: &Id| replay.object(*id).is_some_and(|it| it.built_in_kind() != Kind::ControllerRevision);
        let places = replay.tracks.keys().copied().filter(is_shown).zip(0..).collect();
        let changes = replay.tracks.values().flat_map(|track| &track.changes);
        let mut nodes: BTreeSet<&Text> = changes.map(|it| &it.state.node).filter(|it| !it.is_empty()).collect();
        let store = replay.simulation.cluster.store();
        if store.count(Kind::Node) <= FEW_NODES {
            nodes.extend(store.all(Kind::Node).map(|node| &node.meta.name));
        }
        let nodes = nodes.into_iter().zip(0..).collect();
        Ok(Self { replay, rules: RuleContext::of(&replay.simulation), places, nodes })
    }

    fn run(&self, title: &str) -> Value {
        let (simulation, charts) = (&self.replay.simulation, self.replay.charts());
        let lanes = charts.iter().flat_map(|chart| &chart.lanes);
        let versions: BTreeMap<Id, Option<usize>> = lanes.map(|lane| (lane.pod, lane.version)).collect();
        json!({
            "title": title,
            "length": self.replay.length(),
            "charts": worst_first(&charts),
            "services": simulation.traffic().map(service).collect::<Vec<_>>(),
            "nodes": self.nodes.keys().collect::<Vec<_>>(),
            "decisions": timeline::all(simulation).into_iter().map(|line| self.decision(line)).collect::<Vec<_>>(),
            "objects": self.places.keys().filter_map(|&id| self.object(id, versions.get(&id))).collect::<Vec<_>>(),
        })
    }

    fn decision(&self, line: timeline::Line) -> Value {
        let objects: Vec<_> = line.objects.iter().filter_map(|id| self.places.get(id)).collect();
        json!({
            "time": self.replay.seconds(line.time), "writes": line.writes, "mark": line.mark, "sign": line.mark.sign(),
            "subject": line.subject, "reason": line.reason, "output": line.output, "objects": objects,
        })
    }

    fn object(&self, id: Id, version: Option<&Option<usize>>) -> Option<Value> {
        let (object, track) = (self.replay.object(id)?, &self.replay.tracks[&id]);
        let stays_stuck = self.stays_stuck(track);
        let states = track.changes.iter().enumerate().map(|(place, change)| {
            let (state, time) = (&change.state, self.replay.seconds(change.time));
            let owner = state.owner.and_then(|owner| self.places.get(&owner));
            let is_stuck = state.is_held_up || stays_stuck && place + 1 == track.changes.len();
            let pod = || json!([state.status, self.nodes.get(&state.node), is_stuck]);
            let detail = state.goal.as_deref().map_or_else(pod, goal);
            json!([time, change.writes, state.stage, owner, state.controlled, detail])
        });
        let namespace = Some(&object.meta.namespace).filter(|it| *it != "default");
        Some(json!({
            "id": id.index(), "kind": object.kind(), "name": object.short_path(), "namespace": namespace,
            "version": version, "states": states.collect::<Vec<_>>(),
        }))
    }

    /// Whether a pod ends the run on its way to being ready or gone, and would never get there.
    fn stays_stuck(&self, track: &Track) -> bool {
        let Some(State { stage, workload, .. }) = track.changes.last().map(|change| &change.state) else {
            return false;
        };
        matches!(stage, Stage::Pending | Stage::Running | Stage::Terminating)
            && (!self.replay.is_cut_off()
                || *stage != Stage::Terminating && workload.is_some_and(|id| self.rules.outcome(id) == Outcome::Stuck))
    }
}

/// Those with downtime, the longest first, then those in which something happens, and then the rest.
fn worst_first(charts: &[Chart]) -> Vec<&Chart> {
    let downtime = |it: &Chart| it.outages.iter().fold(0.0, |sum, it| sum + it.to.unwrap_or(f64::INFINITY) - it.from);
    let mut charts: Vec<&Chart> = charts.iter().collect();
    charts.sort_by(|a, b| downtime(b).total_cmp(&downtime(a)).then(b.is_eventful().cmp(&a.is_eventful())));
    charts
}

fn goal(goal: &Goal) -> Value {
    let limits = goal.limits.map(|(max_surge, max_unavailable)| Limits { max_surge, max_unavailable });
    json!({
        "replicas": goal.replicas,
        "revision": goal.revision,
        "limits": limits,
        "bounds": goal.bounds.map(|bounds| (bounds.min_available(), bounds.max_pods())),
        "sums": limits.zip(goal.bounds).map(|(limits, bounds)| sums(limits, bounds)).unwrap_or_default(),
    })
}

fn service(it: ServiceTraffic) -> Value {
    let seconds = |millis: i64| millis.max(0) as f64 / 1000.0;
    let spells = it.losses.spells.iter().enumerate().map(|(place, spell)| {
        let never_ends = it.losses.ends_in_outage && spell.is_outage && place + 1 == it.losses.spells.len();
        let to = (!never_ends).then(|| seconds(spell.during.end));
        json!({"from": seconds(spell.during.start), "to": to, "share": spell.shares.iter().sum::<f64>()})
    });
    let name = match it.service.meta.namespace.as_str() {
        "default" => it.service.short_path(),
        namespace => format!("{} in {namespace}", it.service.short_path()),
    };
    json!({
        "name": name, "rate": it.traffic.rate, "from": it.losses.first_success.map(seconds),
        "spells": spells.collect::<Vec<_>>(),
    })
}

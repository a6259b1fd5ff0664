//! `--html`: one page that replays a run. All that it shows is worked out here, and its scripts only look it up.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    math::sums,
    replay::{Chart, Goal, Replay, Track},
    style::{printable, unpainted},
    summary, timeline,
};
use crate::{
    analysis::{Summary, why},
    api::{Id, Kind},
    manifest::Error,
};

/// A browser keeps a tile for every pod that there ever was.
const MAX_OBJECTS: usize = 25_000;

const SCRIPT: &str = concat!(
    include_str!("dom.js"),
    include_str!("player.js"),
    include_str!("tree.js"),
    include_str!("chart.js"),
    include_str!("causes.js"),
    include_str!("main.js"),
);

pub fn html(title: &str, replay: &Replay) -> Result<String, Error> {
    if replay.tracks.len() > MAX_OBJECTS {
        return Err(Error::new(format!(
            "this run has {} pods and workloads in all, and a page holds at most {MAX_OBJECTS}: use --plot, or an earlier `until`",
            replay.tracks.len()
        )));
    }
    // Inside a script element only `<` means anything, and JSON has another way to write it.
    let data = printable(&Page::new(replay).data(title).to_string()).replace('<', "\\u003c");
    let page =
        include_str!("page.html").replace("/* style */", include_str!("page.css")).replace("/* script */", SCRIPT);
    Ok(page.replace("/* data */", &data))
}

struct Page<'a> {
    replay: &'a Replay,
    charts: Vec<Chart>,
    /// The place of each object in the page's list of them.
    places: BTreeMap<Id, usize>,
    /// Many pods share the first links of their chains of causes, so each sentence is written once.
    sentences: BTreeMap<String, usize>,
}

impl<'a> Page<'a> {
    fn new(replay: &'a Replay) -> Self {
        let is_shown = |id: &Id| replay.object(*id).is_some_and(|it| it.built_in_kind() != Kind::ControllerRevision);
        let places = replay.tracks.keys().copied().filter(is_shown).zip(0..).collect();
        Self { replay, charts: replay.charts(), places, sentences: BTreeMap::new() }
    }

    fn data(mut self, title: &str) -> Value {
        let (replay, simulation) = (self.replay, &self.replay.simulation);
        let lanes = self.charts.iter().flat_map(|chart| &chart.lanes);
        let versions: BTreeMap<Id, Option<usize>> = lanes.map(|lane| (lane.pod, lane.version)).collect();
        let ids: Vec<Id> = self.places.keys().copied().collect();
        let objects: Vec<_> = ids.iter().map(|id| self.object(*id, &replay.tracks[id], versions.get(id))).collect();
        let decision = |line: timeline::Line| {
            let objects: Vec<_> = line.objects.iter().filter_map(|id| self.places.get(id)).collect();
            json!({
                "time": replay.seconds(line.time), "writes": line.writes, "mark": line.mark, "sign": line.mark.sign(),
                "subject": line.subject, "reason": line.reason, "output": line.output, "objects": objects,
            })
        };
        let decisions: Vec<_> = timeline::all(simulation).into_iter().map(decision).collect();
        let eventful: Vec<_> = self.charts.iter().filter(|chart| chart.is_eventful()).collect();
        let charts = if eventful.is_empty() { self.charts.iter().collect() } else { eventful };
        let mut sentences: Vec<_> = self.sentences.iter().collect();
        sentences.sort_by_key(|(_, place)| **place);
        json!({
            "title": title,
            "length": replay.length(),
            "summary": unpainted(&summary::text(&Summary::of(simulation))),
            "charts": charts,
            "decisions": decisions,
            "objects": objects,
            "sentences": sentences.iter().map(|(sentence, _)| sentence).collect::<Vec<_>>(),
        })
    }

    fn object(&mut self, id: Id, track: &Track, version: Option<&Option<usize>>) -> Value {
        let states = track.changes.iter().map(|change| {
            let (state, time) = (&change.state, self.replay.seconds(change.time));
            let owner = state.owner.and_then(|owner| self.places.get(&owner));
            let detail = state.goal.as_ref().map_or(json!(state.status), goal);
            json!([time, change.writes, state.stage, owner, state.controlled, detail])
        });
        let states: Vec<_> = states.collect();
        let explanation = why::causes(&self.replay.simulation, id);
        let mut link = |link: &why::Link| {
            let place = self.sentences.len();
            let time = link.time.map(|time| time.as_secs_f64());
            json!([time, self.sentences.entry(link.text.clone()).or_insert(place)])
        };
        let section = |it: &why::Section| json!([it.question, it.links.iter().map(&mut link).collect::<Vec<_>>()]);
        let causes: Vec<_> = explanation.sections.iter().map(section).collect();
        let namespace = self.replay.object(id).map(|it| &it.meta.namespace).filter(|it| *it != "default");
        json!({
            "name": explanation.object, "namespace": namespace, "isPod": version.is_some(), "version": version,
            "states": states, "causes": causes,
        })
    }
}

fn goal(goal: &Arc<Goal>) -> Value {
    let working = goal
        .limits
        .zip(goal.bounds)
        .map(|((max_surge, max_unavailable), bounds)| sums(super::math::Limits { max_surge, max_unavailable }, bounds));
    json!({
        "replicas": goal.replicas,
        "revision": goal.revision,
        "bounds": goal.bounds.map(|bounds| (bounds.min_available(), bounds.max_pods())),
        "sums": working.unwrap_or_default(),
    })
}

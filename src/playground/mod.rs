//! What the page in `web/` asks of the simulator, as JSON. It is no part of the public API.
//!
//! The page owns the session, as a [`Log`], and sends it with each request. So it can end the worker that runs this code
//! at any time, and lose nothing. `web/src/protocol.ts` describes the same requests and their replies.

mod live;
mod log;
mod origin;
mod secrets;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};

use live::Live;
use log::{Entry, Log, Moment};
use origin::{Origin, Texts};

use crate::{
    api::Id,
    course,
    manifest::{Error, Source},
    math::{Amount, waves::Roller},
    report::{
        math::{Limits, Working},
        page::{self, data},
        replay::Replay,
        style::printable_error,
    },
    scenario::{built_ins, file::File},
    simulation::End,
};

/// The sums list every wave, and a rollout can have one for each replica.
const MOST_REPLICAS: u32 = 10_000;

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Request {
    Catalog,
    Open { log: Log, columns: usize },
    Enter { log: Log, entry: Entry, columns: usize },
    Complete { log: Log, at: Moment, text: String },
    Causes { log: Log, at: Moment, id: u32 },
    Summary { log: Log, at: Moment },
    Check { log: Log, at: Moment },
    Analyse { origin: Origin },
    Sums { kind: String, replicas: u32, max_surge: String, max_unavailable: String },
    WithoutSecrets { log: Log, files: Texts },
    ReplayFile { log: Log },
}

/// Answers the page's requests.
#[derive(Default)]
pub struct Playground {
    /// The session of the last request, which the next one probably continues.
    live: Option<Live>,
}

impl Playground {
    /// Gives `{"ok": …}` or `{"error": "…"}`.
    pub fn answer(&mut self, request: &str) -> String {
        let request =
            serde_json::from_str(request).map_err(|error| Error::new(format!("cannot read this session: {error}")));
        match request.and_then(|request| self.reply(request)) {
            Ok(reply) => format!(r#"{{"ok":{reply}}}"#),
            Err(error) => json!({"error": printable_error(&error.to_string())}).to_string(),
        }
    }

    fn reply(&mut self, request: Request) -> Result<Value, Error> {
        match request {
            Request::Catalog => catalog(),
            Request::Open { log, columns } => {
                let live = self.live.insert(Live::of(log)?);
                let (output, files) = (live.take_output(columns), origin::manifests(live.simulation()));
                Ok(json!({"output": output, "files": files, "now": live.now(), "run": run_of(live)?}))
            }
            Request::Enter { log, entry, columns } => self.enter(log, entry, columns),
            Request::Complete { log, at, text } => Ok(json!(self.at(log, at)?.shell.completion().last_word(&text))),
            Request::Causes { log, at, id } => Ok(data::causes(self.at(log, at)?.simulation(), Id(id), |it| it.into())),
            Request::Summary { log, at } => Ok(data::summary(self.at(log, at)?.simulation())),
            Request::Check { log, at } => {
                let Origin::Task { name } = &log.origin else { return Err(Error::new("this session has no task")) };
                let (task, last) = (&course::lesson(name)?.task, log.entries.last().map_or(at, |it| it.end));
                Ok(json!(task.check(self.at(log, at.max(last))?.simulation())))
            }
            Request::Analyse { origin } => origin.analyse(),
            Request::Sums { kind, replicas, max_surge, max_unavailable } => {
                sums(&kind, replicas, &max_surge, &max_unavailable)
            }
            Request::WithoutSecrets { log, files } => Ok(json!(secrets::hide(log, files)?)),
            Request::ReplayFile { log } => {
                let scenario = if log.entries.is_empty() { log.scenario()? } else { Live::of(log)?.scenario() };
                page::html(scenario.title(), &Replay::of(&scenario)?).map(Value::from)
            }
        }
    }

    /// The session as it is at a moment, without the lines that came later.
    fn at(&mut self, mut log: Log, moment: Moment) -> Result<&mut Live, Error> {
        log.go_back_to(moment);
        let known = self.live.take().filter(|live| live.log == log && live.now() <= moment);
        let live = self.live.insert(known.map_or_else(|| Live::of(log), Ok)?);
        live.go_to(moment);
        Ok(live)
    }

    /// A line that is typed in the past takes back the later ones, unless it only looks.
    fn enter(&mut self, log: Log, entry: Entry, columns: usize) -> Result<Value, Error> {
        let is_in_past = log.entries.last().is_some_and(|last| last.end > entry.at);
        let had = log.entries.len();
        let live = self.at(log, entry.at)?;
        let (before, taken_back) = (live.now(), had - live.log.entries.len());
        live.take_output(columns);
        live.shell.frontend.saved = None;
        let draft = live.enter(entry);
        let (output, saved) = (live.take_output(columns), live.shell.frontend.saved.take());
        let mut reply = json!({"output": output, "saved": saved, "draft": draft, "hasPassed": live.shell.has_passed()});
        if draft.is_none() && (!is_in_past || live.now() != before) {
            reply["change"] = json!({"log": live.log, "takenBack": taken_back, "now": live.now()});
            reply["change"]["run"] = run_of(live)?;
        }
        Ok(reply)
    }
}

/// All that has happened, and all that will if no further line is typed. So the page can play it with no more questions.
fn run_of(live: &Live) -> Result<Value, Error> {
    let (mut scenario, now) = (live.scenario(), live.simulation().elapsed());
    let mut replay = Replay::of(&scenario)?;
    // A run ends once only retries and polls are left, but the shell's clock may have gone further.
    if replay.simulation.end == Some(End::OnlyRetries) && replay.simulation.elapsed() < now {
        Arc::make_mut(&mut scenario.compiled).until = Some(now + Duration::from_millis(1));
        replay = Replay::of(&scenario)?;
    }
    data::run(scenario.title(), &replay)
}

fn catalog() -> Result<Value, Error> {
    let listed = |(name, text)| Ok(json!({"name": name, "title": File::parse(&Source::new(name, text))?.name}));
    let scenarios = built_ins().map(listed).collect::<Result<Vec<_>, Error>>()?;
    Ok(json!({"scenarios": scenarios, "lessons": course::lessons()}))
}

fn sums(kind: &str, replicas: u32, surge: &str, unavailable: &str) -> Result<Value, Error> {
    if replicas > MOST_REPLICAS {
        return Err(Error::new(format!("these sums go up to {MOST_REPLICAS} replicas")));
    }
    let roller = match kind {
        "DeploymentConfig" => Roller::DeploymentConfig,
        "DaemonSet" => Roller::DaemonSet,
        _ => Roller::Deployment,
    };
    let amount = |text: &str| text.trim().parse::<Amount>().map(Some).map_err(Error::new);
    let limits = Limits::admit(roller, amount(surge)?, amount(unavailable)?).map_err(|error| {
        let faults: Vec<_> = error.fields().iter().map(ToString::to_string).collect();
        Error::new(format!("the API server refuses such a {roller:?}: {}", faults.join("; ")))
    })?;
    let working = Working::new(roller, replicas.into(), limits);
    Ok(json!({"sums": working.sums(), "working": working}))
}

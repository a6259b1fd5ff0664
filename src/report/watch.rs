//! `--output watch`: every change as JSON Lines, streamed as the run goes.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

use super::style::printable;
use crate::{
    api::Time,
    apiserver::{Actor, Correlator, Entry, WriteKind},
    scenario::Expectation,
    simulation::Simulation,
};

#[derive(Serialize)]
struct Line {
    time: f64,
    #[serde(rename = "type")]
    kind: &'static str,
    #[serde(flatten)]
    rest: Value,
}

/// Runs a simulation that has not begun to its end, and writes each change as it happens.
pub fn stream(simulation: &mut Simulation, out: &mut dyn Write) -> io::Result<()> {
    let start = simulation.start();
    let mut emit = |time: Time, kind, rest| {
        let line = Line { time: (time - start).as_millis() as f64 / 1000.0, kind, rest };
        writeln!(out, "{}", printable(&serde_json::to_string(&line)?))
    };
    for object in simulation.cluster.store().everything() {
        let cause = json!({"actor": "start", "text": "there at the start", "step": null});
        emit(start, "ADDED", json!({"object": object.to_json(), "cause": cause}))?;
    }
    let may_forget = !simulation.compiled.expectations.iter().any(Expectation::needs_history);
    let (mut correlator, mut events_shown, mut commands_shown) = (Correlator::default(), 0, 0);
    simulation.cluster.tap.get_or_insert_default();
    loop {
        let goes_on = simulation.step();
        let writes = simulation.cluster.tap.replace(Vec::new()).unwrap_or_default();
        let server = simulation.cluster.server();
        for (write, entry) in writes.iter().filter_map(|write| Some((write, server.journal().get(write.entry)?))) {
            let kind = if write.removed {
                "DELETED"
            } else if entry.kind == WriteKind::Created {
                "ADDED"
            } else {
                "MODIFIED"
            };
            emit(entry.time, kind, json!({"object": write.object.to_json(), "cause": cause(simulation, entry)}))?;
        }
        for recorded in
            &server.recorded_events()[std::mem::replace(&mut events_shown, server.recorded_events().len())..]
        {
            let mut events = Vec::new();
            correlator.record(server, recorded, |event| events.push(event.clone()));
            for (event, about) in events.iter().filter_map(|event| Some((event, server.known(event.object)?))) {
                let cause = json!({"actor": event.source, "text": event.message, "step": recorded.step});
                emit(
                    event.last,
                    if event.count == 1 { "ADDED" } else { "MODIFIED" },
                    json!({"object": event.to_json(about), "cause": cause}),
                )?;
            }
        }
        writes.iter().filter(|write| write.removed).for_each(|write| correlator.forget(write.object.id));
        for &index in &simulation.ended[std::mem::replace(&mut commands_shown, simulation.ended.len())..] {
            let (run, task) = (&simulation.runs[index], &simulation.runs[index].task);
            let rest = json!({"step": run.step, "command": run.command.line(), "exitCode": task.exit, "stdout": task.stdout, "stderr": task.stderr});
            emit(server.now(), "COMMAND", rest)?;
        }
        if !goes_on {
            return Ok(());
        }
        if may_forget && simulation.cluster.is_settled() && server.journal().all().len() > 1000 {
            simulation.forget();
            (events_shown, commands_shown) = (0, simulation.ended.len());
        }
    }
}

fn cause(simulation: &Simulation, entry: &Entry) -> Value {
    let text = match entry.actor {
        Actor::Step(step) => simulation.command_of(step).line().into(),
        _ => entry.why.sentence(simulation.cluster.server()),
    };
    json!({"actor": simulation.actor_of(entry), "text": text, "step": entry.step()})
}

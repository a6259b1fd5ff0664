//! What `check` prints: the spread of outcomes, the properties, a search's races and the story of a failure.

use std::{fmt, time::Duration};

use super::{
    style::{Tone, table, unpainted},
    text, timeline, trace,
    wrap::prose,
};
use crate::{
    api::human_duration,
    check::{
        Counterexample, Report, Search,
        races::RaceResult,
        search::Coverage,
        tally::{Property, Range, Spread, Tally},
    },
    scenario::{
        file::{Fault, FaultKind, Order, Pin},
        invariant::{Invariant, PropertyKind},
    },
    words::count,
};

/// A sweep, without its counterexample.
pub fn sweep(report: &Report) -> String {
    let faults = match report.faults() {
        [] => "no faults".into(),
        all if all.len() == FaultKind::EACH.len() => "every kind of fault".into(),
        some => format!("these faults: {}", some.iter().map(|kind| kind.name()).collect::<Vec<_>>().join(", ")),
    };
    let shard = report.shard().map(|(index, of)| format!(" (shard {index}/{of})")).unwrap_or_default();
    let (tally, runs) = (&report.tally, count(report.runs(), "run"));
    let warnings = report.warnings();
    let verdict = match tally.failed {
        0 if !warnings.is_empty() => {
            Tone::Yellow.paint(format!("No counterexample in {runs}, but see {}.", count(warnings.len(), "warning")))
        }
        0 => Tone::Green.paint(format!("No counterexample in {runs}.")),
        failed => Tone::Red.paint(format!("{failed} of {runs} failed.")),
    };
    let heading =
        Tone::Bold.paint(format!("{runs}{shard} with random controller order, latency and tie-breaks, and {faults}"));
    let hint = Tone::Dim.paint("To save the run of one seed as a scenario, add --seed N --save FILE.");
    let (spreads, properties) = (spreads(tally, true), properties(tally, true));
    let hint = if spreads.contains("with seed") { hint + "\n" } else { String::new() };
    format!("{heading}\n\n{spreads}{properties}\n{hint}{}{verdict}\n", warned(&warnings))
}

fn warned(warnings: &[String]) -> String {
    let line = |it: &String| format!("{} {}\n", Tone::Yellow.paint("warning:"), prose(Tone::Plain.paint(it)));
    warnings.iter().map(line).collect()
}

/// A search, without its counterexample.
pub fn search(search: &Search) -> String {
    let mut text = String::new();
    let races: Vec<_> = search.races.iter().filter(|(_, ways)| ways.len() > 1).collect();
    for (occasion, ways) in races.iter().take(MOST_LISTED) {
        let (time, aside) =
            (human_duration(occasion.time), if occasion.without_latency { " with no latency" } else { "" });
        text += &(Tone::Bold.paint(format!("A race at {time}{aside}, which can go {} ways:", ways.len())) + "\n");
        let mut rows =
            vec![["  what happens first", "pods created", "pods deleted", "result"].map(String::from).to_vec()];
        let row = |it: &RaceResult| {
            vec![format!("  {}", it.first), it.pods_created.to_string(), it.pods_deleted.to_string(), it.sizes.clone()]
        };
        rows.extend(ways.keys().take(MOST_LISTED).map(row));
        text += &(table(&rows) + &more(ways.len(), "way") + "\n");
    }
    text += &more(races.len(), "race");
    text += &spreads(&search.tally, false);
    let endings: Vec<&str> = search.endings.iter().map(|it| if it.is_empty() { "no replicas" } else { it }).collect();
    if search.endings.iter().any(|it| !it.is_empty()) {
        let lead = if endings.len() == 1 {
            "After the last step, every order ends with"
        } else {
            "After the last step, the orders end with"
        };
        text += &Tone::Plain.paint(format!("{lead} {}.", endings[..endings.len().min(MOST_LISTED)].join("; or ")));
        text += "\n\n";
    }
    let covered = match search.interleavings {
        exact if exact < 1e15 => count(exact, "interleaving"),
        vast if vast == f64::MAX => "more than 1e308 interleavings".into(),
        large => format!("{large:.1e} interleavings"),
    };
    let extent = match search.coverage {
        Coverage::All => "That is all of them".into(),
        Coverage::UpTo(bound) => {
            format!("That is every order with at most {} from the default order", count(bound, "change"))
        }
        Coverage::Partial if search.counterexample.is_some() => "The search stopped at the first failure".into(),
        Coverage::Partial if crate::simulation::is_interrupted() => "The search was interrupted".into(),
        Coverage::Partial => "The scenario is too large to cover them all".into(),
    };
    let verdict =
        if search.counterexample.is_none() { Tone::Green.paint(" No counterexample.") } else { String::new() };
    format!(
        "{text}{}\n{}Covered {covered} through {}. {extent}.{verdict}\n",
        properties(&search.tally, false),
        warned(&search.warnings),
        count(search.states, "state")
    )
}

const MOST_LISTED: usize = 12;

fn more(all: usize, noun: &str) -> String {
    if all > MOST_LISTED {
        format!("and {}\n", count(all - MOST_LISTED, &format!("more {noun}")))
    } else {
        String::new()
    }
}

/// `of_runs` is false for a search, whose tally counts end states and has no seeds.
fn spreads(tally: &Tally, of_runs: bool) -> String {
    let time: fn(i64) -> String = |millis| human_duration(Duration::from_millis(millis as u64));
    let row = |label: &str, range: Option<Range>, show: fn(i64) -> String, is_low_worst: bool| {
        let Range { least, most } = range?;
        let ((best, _), (worst, seed)) = if is_low_worst { (most, least) } else { (least, most) };
        let note = match best == worst {
            true => "in every run".into(),
            false if of_runs => format!("with seed {seed}; at best {}", show(best)),
            false => format!("at best {}", show(best)),
        };
        Some(vec![format!("  {label}"), show(worst), note])
    };
    let in_namespace =
        |name: &str| Tone::Plain.paint(if name == "default" { String::new() } else { format!(" -n {name}") });
    let one = |(key, spread): (&[crate::api::Text; 3], &Spread)| {
        let rows = [
            row("worst downtime", spread.downtime, time, false),
            row("fewest available", spread.min_available, |it| it.to_string(), true),
            row("most pods", spread.max_pods, |it| it.to_string(), false),
            row("longest duration", spread.duration, time, false),
        ];
        let outcome =
            |(outcome, runs): (&String, &u64)| if of_runs { format!("{outcome} in {runs}") } else { outcome.clone() };
        let outcomes = spread.outcomes.iter().map(outcome).collect::<Vec<_>>().join(", ");
        let namespace = in_namespace(&key[0]);
        let rows: Vec<_> = rows.into_iter().flatten().collect();
        format!("{}{namespace}  {outcomes}\n{}\n", Tone::Bold.paint(&spread.path), table(&rows))
    };
    let service = |([namespace, name], spread): (&[crate::api::Text; 2], &crate::check::tally::ServiceSpread)| {
        let rows = [
            row("most failed requests", spread.failed_requests, |it| it.to_string(), false),
            row("worst outage", spread.outage, time, false),
        ];
        let rows: Vec<_> = rows.into_iter().flatten().collect();
        format!(
            "{}{}  in the traffic model\n{}\n",
            Tone::Bold.paint(format!("service/{name}")),
            in_namespace(namespace),
            table(&rows)
        )
    };
    let workloads: String = tally.workloads.iter().take(MOST_LISTED).map(one).collect();
    let services: String = tally.services.iter().take(MOST_LISTED).map(service).collect();
    workloads + &more(tally.workloads.len(), "workload") + &services + &more(tally.services.len(), "Service")
}

fn properties(tally: &Tally, of_runs: bool) -> String {
    let is_shown = |it: &&Property| it.name != crate::check::PANIC || !it.failing_seeds.is_empty();
    let row = |it: &Property| {
        let result = match (it.failing_seeds.as_slice(), it.when) {
            ([], PropertyKind::Sometimes) if of_runs => format!("reached in {}", it.runs),
            ([], PropertyKind::Sometimes) => "reached".into(),
            ([], _) if of_runs => format!("held in {}", it.runs),
            ([], _) => "held".into(),
            (seeds @ [first, ..], _) if of_runs => format!("BROKEN in {}, first with seed {first}", seeds.len()),
            _ => "BROKEN".into(),
        };
        vec![format!("{:?}", it.when).to_lowercase(), it.name.clone(), result]
    };
    let (mut met, unmet): (Vec<_>, Vec<_>) = tally.properties.iter().filter(is_shown).partition(|it| it.is_met());
    met.sort_by_key(|it| it.when);
    let list = |label: &str, sometimes: bool| {
        let names: Vec<&str> = unmet
            .iter()
            .filter(|it| (it.when == PropertyKind::Sometimes) == sometimes)
            .map(|it| it.name.as_str())
            .collect();
        if names.is_empty() { String::new() } else { Tone::Dim.paint(format!("{label}: {}", names.join(", "))) + "\n" }
    };
    table(&met.into_iter().map(row).collect::<Vec<_>>())
        + &list("not tested, because their preconditions never held", false)
        + &list("not reached", true)
}

/// What it takes, the end of the timeline, and what is broken.
pub fn story(found: &Counterexample) -> String {
    const LONGEST: usize = 30;
    let file = &found.scenario.compiled.file;
    let at = |time: Duration, what: String| vec![format!("  at {}", human_duration(time)), what];
    let always = |what: String| vec!["  throughout".into(), what];
    let mut rows: Vec<_> =
        file.latency.iter().map(|(name, it)| always(format!("{name} sees changes {} late", it.0))).collect();
    rows.extend(
        (file.cluster.order == Some(Order::Shuffled)).then(|| always("controllers act in a shuffled order".into())),
    );
    let steps = found.scenario.compiled.steps.iter().map(|step| (step.at, step.command.line().to_string()));
    let faults = file.fault.iter().map(|it| (it.at.get(), fault(it)));
    let mut timed: Vec<_> = faults.chain(steps).chain(file.pin.iter().map(|it| (it.at.get(), pin(it)))).collect();
    timed.sort_by_key(|it| it.0);
    rows.extend(timed.into_iter().map(|(time, what)| at(time, what)));
    let lead = if rows.is_empty() { "It needs no step and no fault." } else { "The smallest case that fails:" };
    let culprit = found.seed().map_or("One controller order".into(), |seed| format!("Seed {seed}"));
    let mut text = Tone::Bold.paint(format!("{culprit} breaks {}. {lead}", found.property())) + "\n";
    text += &(table(&rows[..rows.len().min(LONGEST)]) + if rows.len() > LONGEST { "  …\n\n" } else { "\n" });
    if let Some(simulation) = &found.simulation {
        let lines = timeline::all(simulation);
        let skipped = lines.len().saturating_sub(LONGEST);
        text += &text::headings(simulation);
        if skipped > 0 {
            text += &(Tone::Dim.paint(format!("… {} not shown", count(skipped, "earlier line"))) + "\n");
        }
        text += &(text::timeline(simulation, &lines[skipped..], true) + "\n");
        text += &trace::story(simulation);
    }
    text += &(Tone::Red.paint(&found.violation.message) + "\n");
    text.extend(found.simulation.as_ref().map(trace::suspects));
    if let Some((failed, all)) = found.repeats {
        text += &format!(
            "It failed again in {failed} of {all} repeats. The operator runs on the real clock, so runs can differ.\n"
        );
    }
    let is_own = found.scenario().extensions.properties.iter().any(|it| it.name == found.property());
    let invariant = Invariant::EACH.iter().find(|it| it.name() == found.property() && !is_own);
    text + &invariant.map(|it| format!("This invariant says that {}.\n", it.promise())).unwrap_or_default()
}

fn fault(fault: &Fault) -> String {
    let victim = fault.controller.as_deref().or(fault.object.as_deref());
    let parts = [
        Some(format!("fault {}", fault.kind.name())),
        victim.map(|name| format!("in {}", if name == "*" { "every controller" } else { name })),
        fault.delay.map(|delay| format!("by {}", delay.0)),
        fault.percent.map(|percent| format!("on {percent}% of writes")),
        fault.lasts.map(|lasts| format!("for {}", lasts.0)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn pin(pin: &Pin) -> String {
    let work = match (&pin.controller, &pin.object) {
        (Some(controller), Some(object)) => format!("{controller} reconciles {object}"),
        (Some(controller), None) => format!("a change reaches the cache of {controller}"),
        (None, _) => "a change reaches the caches".into(),
    };
    format!("{work} out of turn (turn {})", pin.turn)
}

fn with_story(f: &mut fmt::Formatter, text: String, found: Option<&Counterexample>) -> fmt::Result {
    f.write_str(&unpainted(&found.map_or(text.clone(), |found| format!("{text}\n{}", story(found)))))
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&unpainted(&story(self)))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        with_story(f, sweep(self), self.counterexample())
    }
}

impl fmt::Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        with_story(f, search(self), self.counterexample())
    }
}

/// These show as they display, so that `unwrap` and `assert!` in a test print something readable.
macro_rules! debug_as_display {
    ($($type:ty),*) => {$(
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

debug_as_display!(Counterexample, Report, Search);

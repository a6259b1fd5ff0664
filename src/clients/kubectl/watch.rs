//! `get --watch`: a row for each change, for as long as the run goes on.

use std::sync::Arc;

use super::{
    columns::Row,
    events::EventFeed,
    get::{Get, cut},
    targets::Found,
};
use crate::{
    api::{Id, Object, Time},
    apiserver::{ResourceDef, decode},
    clients::{
        action::{Progress, Waiter},
        call::{Call, Failure, Outcome, failure},
    },
};

/// A table that is printed as its rows come. As in kubectl, a column never gets narrower again.
#[derive(Clone, Default)]
pub struct GrowingTable {
    widths: Vec<usize>,
    needs_titles: bool,
}

impl GrowingTable {
    pub fn new(with_titles: bool) -> Self {
        Self { widths: Vec::new(), needs_titles: with_titles }
    }

    pub fn print(&mut self, rows: &[Row], call: &mut Call) {
        let titles = rows.first().filter(|_| std::mem::take(&mut self.needs_titles));
        let titles = titles.map(|row| row.iter().map(|(title, _)| title.clone()).collect());
        let cells = rows.iter().map(|row| row.iter().map(|(_, cell)| cut(cell)).collect());
        let lines: Vec<Vec<String>> = titles.into_iter().chain(cells).collect();
        for line in &lines {
            self.widths.resize(self.widths.len().max(line.len()), 3);
            for (width, cell) in self.widths.iter_mut().zip(line) {
                *width = cell.chars().count().max(*width);
            }
        }
        for line in lines {
            let padded: String =
                line.iter().zip(&self.widths).map(|(cell, width)| format!("{cell:width$}   ")).collect();
            call.say(padded.trim_end());
        }
    }
}

#[derive(Clone)]
struct Watch {
    get: Get,
    of: ResourceDef,
    /// The one object that was named.
    named: Option<Arc<Object>>,
    table: GrowingTable,
    /// How many writes it has looked at.
    seen: usize,
    events: EventFeed,
}

/// Prints what has been found, and then waits for changes.
pub fn start(get: &Get, found: Found, call: &mut Call) -> Outcome {
    if !found.missing.is_empty() {
        found.report_missing(call);
        return Ok(());
    }
    let named = found.objects.first().filter(|_| get.targets.named() == 1).cloned();
    let of = match (&found.types[..], &named) {
        ([only], _) => Some(only),
        (_, Some(object)) => call.client.server().registry().get(object.group_kind()),
        _ => None,
    };
    let of = of.filter(|_| get.targets.named() <= 1).cloned();
    let of = of.ok_or_else(|| failure!("you may only specify a single resource type"))?;
    let (table, seen) = (GrowingTable::new(!get.no_headers), call.client.server().journal().len());
    let mut watch = Watch { get: get.clone(), of, named, table, seen, events: EventFeed::from_now(call) };
    if !get.watch_only {
        watch.print(&found.objects, call);
    }
    call.wait(watch);
    Ok(())
}

impl Watch {
    fn print(&mut self, objects: &[Arc<Object>], call: &mut Call) {
        let mut rows = Vec::new();
        for object in objects {
            match self.get.in_full(object, call) {
                Some(text) => call.task.stdout += &text,
                None => rows.push(self.get.row(object, false, call)),
            }
        }
        self.table.print(&rows, call);
    }

    fn changed(&mut self, call: &Call) -> Vec<Arc<Object>> {
        let server = call.client.server();
        if self.of.kind == "Event" {
            let as_json =
                self.events.fresh(call).into_iter().filter_map(|it| Some(it.to_json(server.known(it.object)?)));
            return as_json.filter_map(|json| decode(json).ok()).map(Arc::new).collect();
        }
        let writes = server.journal().since(std::mem::replace(&mut self.seen, server.journal().len()));
        let mut ids: Vec<Id> = writes.iter().map(|entry| entry.object).collect();
        ids.dedup();
        ids.into_iter().filter_map(|id| server.known(id)).cloned().collect()
    }
}

impl Waiter for Watch {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        let mut changed = self.changed(call);
        changed.retain(|it| {
            let is_named = |named: &Arc<Object>| named.name() == it.name() && named.meta.namespace == it.meta.namespace;
            match &self.named {
                Some(named) => it.group_kind() == named.group_kind() && is_named(named),
                None => self.get.targets.selects(call, &self.of, it),
            }
        });
        self.print(&changed, call);
        Ok(Progress::Waiting)
    }

    fn alarm(&self) -> Option<Time> {
        None
    }

    fn waits_for(&self) -> Option<String> {
        Some("changes to print".into())
    }

    fn watches(&self, _id: Id) -> bool {
        true
    }
}

//! `events`: the Events in the order of time.

use clap::Args;

use super::{columns::Row, targets::Targets, watch::GrowingTable};
use crate::{
    api::{Id, Object, Time, human_age},
    apiserver::{Correlator, Event},
    clients::{
        action::{Action, Progress, Waiter},
        call::{Call, Failure, Outcome, failure},
    },
    manifest::{Error, Files},
};

#[derive(Args, Clone)]
pub struct Events {
    #[arg(long = "for")]
    object: Option<String>,
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = ["Normal", "Warning"])]
    types: Vec<String>,
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[arg(short, long)]
    watch: bool,
    #[arg(long)]
    no_headers: bool,
}

/// The kind and the name that `--for` gives. The object need not exist any more.
type Subject = (String, String);

impl Action for Events {
    fn prepare(&mut self, _: &dyn Files) -> Result<(), Error> {
        match &self.object {
            Some(object) if !object.contains('/') => Err(Error::new("--for must be in resource/name form")),
            _ => Ok(()),
        }
    }

    fn is_watch(&self) -> bool {
        self.watch
    }

    fn run(&self, call: &mut Call) -> Outcome {
        let subject = self.subject(call)?;
        let mut listing = Listing {
            flags: self.clone(),
            subject,
            table: GrowingTable::new(!self.no_headers),
            feed: EventFeed::default(),
        };
        listing.print(&call.client.server().events(|_| true), call);
        if self.watch {
            listing.feed = EventFeed::from_now(call);
            call.wait(listing);
        } else if call.task.stdout.is_empty() {
            let place = if self.all_namespaces { String::new() } else { format!(" in {} namespace", call.namespace()) };
            call.complain(format_args!("No events found{place}."));
        }
        Ok(())
    }
}

impl Events {
    fn subject(&self, call: &mut Call) -> Result<Option<Subject>, Failure> {
        let Some(text) = &self.object else { return Ok(None) };
        let found = Targets::of(vec![text.clone()], None).look_up(call)?;
        let kind = found.types.first().ok_or_else(|| failure!("--for must be in resource/name form"))?.kind.to_string();
        let written = text.split_once('/').map_or("", |(_, name)| name);
        Ok(Some((kind, found.objects.first().map_or(written, |it| it.name()).into())))
    }
}

#[derive(Clone)]
struct Listing {
    flags: Events,
    subject: Option<Subject>,
    table: GrowingTable,
    feed: EventFeed,
}

impl Listing {
    fn print(&mut self, events: &[Event], call: &mut Call) {
        let row = |event: &Event| self.row(event, call.client.server().known(event.object)?, call);
        let rows: Vec<Row> = events.iter().filter_map(row).collect();
        self.table.print(&rows, call);
    }

    /// None for an Event that is not asked for.
    fn row(&self, event: &Event, about: &Object, call: &Call) -> Option<Row> {
        let Events { types, all_namespaces, .. } = &self.flags;
        let is_wanted = (*all_namespaces || about.namespace() == call.namespace())
            && (types.is_empty() || types.iter().any(|it| it.eq_ignore_ascii_case(event.kind())))
            && self.subject.as_ref().is_none_or(|(kind, name)| kind == about.kind() && name == about.name());
        let mut seen = human_age(call.now() - event.last);
        if event.count > 1 {
            seen += &format!(" (x{} over {})", event.count, human_age(call.now() - event.first));
        }
        let namespace = all_namespaces.then(|| ("NAMESPACE", about.namespace().into()));
        let cells = [
            ("LAST SEEN", seen),
            ("TYPE", event.kind().into()),
            ("REASON", event.reason.to_string()),
            ("OBJECT", format!("{}/{}", about.kind(), about.name())),
            ("MESSAGE", event.message.trim().into()),
        ];
        is_wanted.then(|| namespace.into_iter().chain(cells).map(|(title, cell)| (title.into(), cell)).collect())
    }
}

impl Waiter for Listing {
    fn poll(&mut self, call: &mut Call) -> Result<Progress, Failure> {
        let fresh = self.feed.fresh(call);
        self.print(&fresh, call);
        Ok(Progress::Waiting)
    }

    fn alarm(&self) -> Option<Time> {
        None
    }

    fn waits_for(&self) -> Option<String> {
        Some("Events to print".into())
    }

    fn watches(&self, _id: Id) -> bool {
        true
    }
}

/// The Events as a watch gets them: each one again whenever its count goes up.
#[derive(Clone, Default)]
pub struct EventFeed {
    correlator: Correlator,
    /// How many recorded events it has read.
    seen: usize,
}

impl EventFeed {
    pub fn from_now(call: &Call) -> Self {
        let mut feed = Self::default();
        feed.fresh(call);
        feed
    }

    pub fn fresh(&mut self, call: &Call) -> Vec<Event> {
        let (server, mut events) = (call.client.server(), Vec::new());
        let all = server.recorded_events();
        for recorded in all.iter().skip(std::mem::replace(&mut self.seen, all.len())) {
            self.correlator.record(server, recorded, |event| events.push(event.clone()));
        }
        events
    }
}

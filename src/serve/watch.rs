//! A watch: the changes after a version, streamed until the client leaves or its time is up.

use std::{collections::VecDeque, rc::Rc, time::Duration};

use serde_json::json;
use tokio::{
    task::spawn_local,
    time::{Instant, sleep_until},
};

use super::{
    backend::{Backend, Shared},
    format::Format,
    http::{Reply, Request, Stream},
    link::Subscription,
    list,
    selection::Selection,
    status,
    watch_cache::{Change, Cursor, Version},
};
use crate::{
    api::ApiError,
    apiserver::rest::{Query, Resource, Target},
    runtime::trace::Activity,
};

const LONGEST: Duration = Duration::from_secs(3600);
const BOOKMARK_EVERY: Duration = Duration::from_secs(60);
/// The real server sends a last bookmark this long before a watch's time is up.
const LAST_BOOKMARK: Duration = Duration::from_secs(2);
/// Events are sent in chunks of about this many bytes, so that a slow client holds little memory.
const CHUNK: usize = 64 << 10;
/// After [`BURST`] chunks in quick succession, a watch sends one every [`GAP`]. A write to a socket costs more than all
/// else that a change needs, and under load many changes then share one.
const BURST: u32 = 50;
const GAP: Duration = Duration::from_millis(25);

struct Watch {
    resource: Resource,
    selection: Selection,
    format: Format,
    /// The objects that were there at the start, and that have yet to be sent.
    initial: VecDeque<Rc<Version>>,
    /// A bookmark is owed that says that the initial objects are complete.
    marks_initial_end: bool,
    cursor: Cursor,
    has_ended: bool,
    /// It is there for an operator under test.
    subscription: Option<Rc<Subscription>>,
}

pub fn start(shared: &Shared, request: &Request, target: &Target, query: &Query) -> Result<Reply, ApiError> {
    list::check_options(query, true)?;
    let backend = &mut *shared.borrow_mut();
    let (asked, current) = (list::asked_version(query)?.filter(|&it| it > 0), backend.version(&target.resource));
    let send_initial = query.switch("sendInitialEvents");
    let wants_bookmarks = query.switch("allowWatchBookmarks") == Some(true);
    let timeout = query.number("timeoutSeconds")?.filter(|&seconds| seconds > 0);
    let timeout = timeout.map_or(LONGEST, |seconds| Duration::from_secs(seconds as u64).min(LONGEST));
    let history = backend.cache.of(&target.resource);
    history.is_followed = true;
    let (initial, from) = if send_initial.unwrap_or(asked.is_none()) {
        list::check_reached(asked, current)?;
        (history.objects.values().cloned().collect(), current)
    } else {
        (VecDeque::new(), asked.unwrap_or(current))
    };
    let mut watch = Watch {
        resource: target.resource.clone(),
        selection: Selection::read(target, query)?,
        format: Format::negotiate(request, query, &target.resource)?,
        initial,
        marks_initial_end: send_initial == Some(true) && wants_bookmarks,
        cursor: history.cursor(from),
        has_ended: false,
        subscription: None,
    };
    let now = backend.now();
    if let Some(link) = &mut backend.link {
        let (selection, cursor) = (Selection::read(target, query)?, watch.cursor.clone());
        if send_initial.unwrap_or(asked.is_none()) {
            link.note_list(target, watch.initial.iter().filter(|it| selection.matches(it)).count(), current, now);
        }
        let (breaks, deaths) = (link.breaks, link.deaths);
        watch.subscription =
            Some(link.subscribe(Subscription { target: target.clone(), selection, cursor, breaks, deaths }));
    }
    let (stream, reply) = request.stream();
    spawn_local(watch.run(shared.clone(), stream, Instant::now() + timeout, wants_bookmarks));
    Ok(reply)
}

impl Watch {
    async fn run(mut self, backend: Shared, stream: Stream, deadline: Instant, wants_bookmarks: bool) {
        let changed = backend.borrow_mut().cache.of(&self.resource).changed.clone();
        let next_bookmark = || {
            let next = (Instant::now() + BOOKMARK_EVERY).min(deadline - LAST_BOOKMARK);
            Some(next).filter(|&next| wants_bookmarks && next > Instant::now())
        };
        let (mut bookmark_at, mut paid_until) = (next_bookmark(), Instant::now());
        while !self.has_ended && Instant::now() < deadline {
            let mut chunk = self.next_chunk(&mut backend.borrow_mut());
            if bookmark_at.is_some_and(|time| time <= Instant::now()) && self.initial.is_empty() && !self.has_ended {
                self.add_bookmark(&mut chunk, &backend.borrow(), false);
                bookmark_at = next_bookmark();
            }
            if chunk.is_empty() && !self.has_ended {
                tokio::select! {
                    () = changed.notified() => continue,
                    () = sleep_until(bookmark_at.unwrap_or(deadline)) => continue,
                    () = stream.closed() => return,
                }
            }
            let is_behind = chunk.len() >= CHUNK;
            if !chunk.is_empty() && !stream.send(chunk).await {
                return;
            }
            if !is_behind {
                paid_until = paid_until.max(Instant::now()) + GAP;
                if paid_until > Instant::now() + BURST * GAP {
                    sleep_until(paid_until - BURST * GAP).await;
                }
            }
        }
    }

    fn next_chunk(&mut self, backend: &mut Backend) -> Vec<u8> {
        let mut chunk = Vec::new();
        while let Some(version) = self.initial.pop_front() {
            if self.selection.matches(&version) {
                add_event(&mut chunk, "ADDED", &self.format.one(backend.server(), &version));
            }
            if chunk.len() >= CHUNK {
                return chunk;
            }
        }
        if std::mem::take(&mut self.marks_initial_end) {
            self.add_bookmark(&mut chunk, backend, true);
        }
        let current = backend.version(&self.resource);
        let server = backend.simulation.cluster.server();
        let changes = match backend.link.as_ref().zip(self.subscription.as_ref()) {
            Some((link, own)) if link.deaths > own.deaths => {
                self.has_ended = true;
                return chunk;
            }
            Some((link, _)) if link.faults.watch_broken => return chunk,
            Some((link, own)) if link.breaks > own.breaks => Err(current),
            _ => backend.cache.of(&self.resource).since(self.cursor.get()),
        };
        let changes = match changes {
            Ok(changes) => changes,
            Err(oldest) => {
                let status = status::of(&list::too_old(self.cursor.get(), oldest));
                add_event(&mut chunk, "ERROR", status.to_string().as_bytes());
                self.has_ended = true;
                if let Some(link) = &mut backend.link {
                    link.note(server.now(), Activity::Expired(self.resource.plural.to_string()));
                }
                return chunk;
            }
        };
        for change in changes {
            let is_held = backend.link.as_ref().is_some_and(|link| link.held.contains(&change.after.number()));
            if chunk.len() >= CHUNK || change.arrives > server.now() || is_held {
                return chunk;
            }
            if let Some((event, version)) = self.event_of(change) {
                add_event(&mut chunk, event, &self.format.one(server, version));
                if let Some(link) = backend.link.as_mut().filter(|_| !self.resource.is_among(&["Event", "Lease"])) {
                    link.note(server.now(), Activity::Shown(vec![(version.object.id, version.number())]));
                    link.stir();
                }
            }
            self.cursor.set(change.after.number());
        }
        self.cursor.set(self.cursor.get().max(current));
        self.has_ended = self.resource.custom.is_some() && !self.resource.is_served(server);
        chunk
    }

    /// An object that comes to match the selectors is added, and one that ceases to is deleted.
    fn event_of<'a>(&self, change: &'a Change) -> Option<(&'static str, &'a Version)> {
        let matched = change.before.as_ref().is_some_and(|before| self.selection.matches(before));
        match (matched, !change.removed && self.selection.matches(&change.after)) {
            (false, false) => None,
            (false, true) => Some(("ADDED", &change.after)),
            (true, true) => Some(("MODIFIED", &change.after)),
            (true, false) => Some(("DELETED", change.parting())),
        }
    }

    fn add_bookmark(&self, chunk: &mut Vec<u8>, backend: &Backend, ends_initial: bool) {
        let mut metadata = json!({"resourceVersion": self.cursor.get().to_string()});
        if ends_initial {
            metadata["annotations"] = json!({"k8s.io/initial-events-end": "true"});
        }
        add_event(chunk, "BOOKMARK", &self.format.bookmark(backend.server(), metadata));
    }
}

fn add_event(chunk: &mut Vec<u8>, event: &str, object: &[u8]) {
    for part in [br#"{"type":""#, event.as_bytes(), br#"","object":"#, object, b"}\n"] {
        chunk.extend_from_slice(part);
    }
}

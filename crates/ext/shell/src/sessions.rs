//! The commands of one thread. They live in its data, so they end with it and no other thread can reach them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use toolyard_base::lock;
use toolyard_extension_api::{ToolInvocation, TruncationPolicy, cut_middle};

use crate::session::Session;

/// How many ended sessions keep their unread output, and how many closed ones their script.
const REMEMBERED: usize = 64;

#[derive(Default)]
pub(crate) struct Sessions(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// Oldest first.
    open: Vec<Entry>,
    /// Post hooks ask for a session's script after its last call.
    closed: VecDeque<Entry>,
}

struct Entry {
    id: u32,
    script: String,
    /// `None` while it waits for approval, and once it is closed.
    session: Option<Arc<Session>>,
    /// Whether a call waits on it, and so would collect its end.
    is_leased: bool,
    /// Who has been told of its end.
    told: Vec<Audience>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Audience {
    Model,
    Host,
}

impl Entry {
    fn is_live(&self) -> bool {
        self.session.as_ref().is_none_or(|session| !session.has_ended())
    }
}

impl Table {
    fn find(&self, id: u32) -> Option<&Entry> {
        self.open.iter().chain(&self.closed).find(|entry| entry.id == id)
    }

    fn change(&mut self, id: u32, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.open.iter_mut().find(|entry| entry.id == id) {
            change(entry);
        }
    }

    fn listing(&self) -> String {
        self.running()
            .map_or_else(|| "No session is running.".into(), |lines| format!("Running sessions:{lines}"))
    }

    /// A line for each, if there is any.
    fn running(&self) -> Option<String> {
        let running = self.open.iter().filter(|entry| entry.is_live() && entry.session.is_some());
        let line = |entry: &Entry| {
            let script = cut_middle(&entry.script, TruncationPolicy::Bytes(80)).replace('\n', " ");
            format!("\n{}: {script}", entry.id)
        };
        Some(running.map(line).collect::<String>()).filter(|lines| !lines.is_empty())
    }
}

impl Sessions {
    pub(crate) fn of(call: &ToolInvocation) -> Arc<Self> {
        call.thread().data().get_or_default()
    }

    /// Takes a place before the command starts, so that parallel calls cannot pass the limit together.
    pub(crate) fn reserve(self: Arc<Self>, script: &str, limit: usize) -> Result<Lease, String> {
        let mut table = lock(&self.0);
        let live = table.open.iter().filter(|entry| entry.is_live()).count();
        if live >= limit {
            return Err(format!(
                "this thread is at its limit of {limit} live processes. Wait for one with write_stdin, or stop \
                 one by writing \\u0003 to it. {}",
                table.listing()
            ));
        }
        if table.open.len() - live > REMEMBERED
            && let Some(oldest) = table.open.iter().position(|entry| !entry.is_live())
        {
            table.open.remove(oldest);
        }
        // Random, so that an id in a resumed history is unlikely to name another command.
        let mut id = fastrand::u32(10_000..100_000);
        while table.find(id).is_some() {
            id += 1;
        }
        table.open.push(Entry {
            id,
            script: script.into(),
            session: None,
            is_leased: true,
            told: Vec::new(),
        });
        drop(table);
        Ok(Lease { sessions: self, id, kept: false })
    }

    pub(crate) fn get(&self, id: u32) -> Option<Arc<Session>> {
        lock(&self.0).find(id)?.session.clone()
    }

    pub(crate) fn script(&self, id: u32) -> Option<String> {
        Some(lock(&self.0).find(id)?.script.clone())
    }

    pub(crate) fn running(&self) -> Option<String> {
        lock(&self.0).running()
    }

    /// The running sessions, for a model.
    pub(crate) fn listing(&self) -> String {
        lock(&self.0).listing()
    }

    /// The id, script and session of each command that has ended with no call waiting, unknown to `audience`.
    pub(crate) fn untold(&self, audience: Audience) -> Vec<(u32, String, Arc<Session>)> {
        let is_news =
            |entry: &&Entry| !entry.is_leased && !entry.is_live() && !entry.told.contains(&audience);
        let table = lock(&self.0);
        let news = table.open.iter().filter(is_news);
        news.filter_map(|entry| Some((entry.id, entry.script.clone(), entry.session.clone()?))).collect()
    }

    pub(crate) fn mark_told(&self, id: u32, audience: Audience) {
        lock(&self.0).change(id, |entry| entry.told.push(audience));
    }

    /// Makes a call answerable for a session that is already open.
    pub(crate) fn lease(self: Arc<Self>, id: u32) -> Lease {
        lock(&self.0).change(id, |entry| entry.is_leased = true);
        Lease { sessions: self, id, kept: false }
    }
}

/// A call's hold on a session. Unless the call hands the id to its caller, the session closes with it.
pub(crate) struct Lease {
    sessions: Arc<Sessions>,
    id: u32,
    kept: bool,
}

impl Lease {
    pub(crate) fn fill(&self, session: &Arc<Session>) {
        lock(&self.sessions.0).change(self.id, |entry| entry.session = Some(Arc::clone(session)));
    }

    pub(crate) fn keep(mut self) -> u32 {
        lock(&self.sessions.0).change(self.id, |entry| entry.is_leased = false);
        self.kept = true;
        self.id
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut table = lock(&self.sessions.0);
        let Some(index) = table.open.iter().position(|entry| entry.id == self.id && !self.kept) else {
            return;
        };
        let mut entry = table.open.remove(index);
        let session = entry.session.take();
        table.closed.truncate(REMEMBERED - 1);
        table.closed.push_front(entry);
        // The environment's code runs without the lock.
        drop(table);
        drop(session);
    }
}

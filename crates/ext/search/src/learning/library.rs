//! Keeps each tenant's book apart, and writes in it what that tenant's threads do.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use toolyard_extension_api::{
    CallOutcome, Feature, Observer, Secrets, Tenant, ThreadContext, ToolInvocation, ToolName,
};

use super::book::Book;
use super::evidence::words;
use super::file::EvidenceFile;
use super::trail::{Asked, Trail};
use crate::{Part, lock};

/// `ThreadOptions::ephemeral` turns it off by this key. The thread then uses what is known, and adds nothing.
const LEARNING: Feature = Feature::on("learn_from_use");

/// How many tenants' books stay in memory. Another is read again at its next search.
const MAX_OPEN: usize = 64;

pub(crate) struct Library {
    folder: PathBuf,
    /// By tenant, the last used first.
    open: Mutex<VecDeque<(Option<String>, Arc<Book>)>>,
}

impl Library {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, open: Mutex::default() }
    }

    /// It reads no file.
    pub(crate) fn book(&self, thread: &ThreadContext) -> Arc<Book> {
        let tenant = Tenant::of(thread);
        let tenant = tenant.as_ref().map(Tenant::id);
        let mut open = lock(&self.open);
        let known = open.iter().position(|(id, _)| id.as_deref() == tenant).and_then(|at| open.remove(at));
        let (id, book) = known.unwrap_or_else(|| {
            (tenant.map(str::to_owned), Arc::new(Book::new(EvidenceFile::new(&self.folder, tenant))))
        });
        // One that is being searched or saved stays.
        while open.len() >= MAX_OPEN
            && let Some(idle) = open.iter().rposition(|(_, book)| Arc::strong_count(book) == 1)
        {
            open.remove(idle);
        }
        open.push_front((id, Arc::clone(&book)));
        book
    }

    /// Gives the faults that have not been told yet.
    pub(crate) async fn save(&self) -> Vec<String> {
        let books: Vec<_> = lock(&self.open).iter().map(|(_, book)| Arc::clone(book)).collect();
        if books.is_empty() {
            return Vec::new();
        }
        let save =
            move || books.iter().inspect(|book| book.save()).filter_map(|book| book.warning()).collect();
        tokio::task::spawn_blocking(save).await.unwrap_or_default()
    }
}

/// Notes a search in its thread. `query` is `None` if it only named or listed tools, and `missed` has the tools
/// among which it found none.
pub(crate) fn note_search(
    call: &ToolInvocation,
    query: Option<&str>,
    hits: impl Iterator<Item = ToolName>,
    missed: Vec<Part>,
) {
    if !call.step().enabled(LEARNING) {
        return;
    }
    let query = query.map(|query| call.thread().secrets().mask(query).replace(Secrets::MASK, " "));
    let asked = Asked::new(call.step(), query.as_deref().map(words).unwrap_or_default(), hits, missed);
    call.thread().data().update(|trail: &mut Trail| trail.push(asked));
}

/// Learns from the calls that succeed.
pub(crate) struct Pupil(pub(crate) Arc<Library>);

impl Observer for Pupil {
    fn call_finished(&self, call: &ToolInvocation, outcome: CallOutcome) {
        if outcome != CallOutcome::Completed {
            return;
        }
        let Some(trail) = call.thread().data().get::<Mutex<Trail>>() else { return };
        let lessons = lock(&trail).called(call.planned_name(), call.step());
        if !lessons.is_empty() {
            self.0.book(call.thread()).teach(lessons);
        }
    }

    fn name(&self) -> &str {
        "Search"
    }
}

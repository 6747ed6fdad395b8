//! What the spans of turns, requests and calls have in common.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};

use tokio::time::Instant;
use toolyard_base::lock;
use toolyard_tools::ThreadContext;
use tracing::{Instrument, Span, Value};

use super::settings::takes_content;
use super::{content, metrics, names};

/// What the code under an operation has said of it. The last word on each field is recorded, once and at the end: an
/// exporter keeps every value that a field is given, and a retry would give it two.
type Notes = Arc<Mutex<BTreeMap<&'static str, Box<dyn Value + Send>>>>;

tokio::task_local! {
    static NOTES: Notes;
}

pub(super) struct Operation {
    pub(super) span: Span,
    began: Instant,
    notes: Notes,
}

impl Operation {
    /// `None` if neither its span nor its measurements can have a reader.
    pub(super) fn begin(span: Span) -> Option<Self> {
        (!span.is_disabled() || metrics::may_be_taken()).then(|| Self::new(span))
    }

    pub(super) fn new(span: Span) -> Self {
        Self { span, began: Instant::now(), notes: Notes::default() }
    }

    pub(super) fn seconds(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub(super) fn scope(&self) -> Scope {
        Scope(self.span.clone(), Arc::clone(&self.notes))
    }

    /// Takes the notes that `describe` makes.
    pub(super) fn noting(&self, describe: impl FnOnce()) {
        NOTES.sync_scope(Arc::clone(&self.notes), describe);
    }

    /// `kind` is one of a few fixed words. An error's own text may quote anything, and so is content.
    pub(super) fn fail(&self, kind: &str, text: Option<(&dyn Display, &ThreadContext)>) {
        self.span.record(names::ERROR_TYPE, kind);
        match text.filter(|_| takes_content(&self.span)) {
            Some((text, thread)) => {
                self.span.record(names::STATUS_TEXT, content::text(&text.to_string(), &thread.secrets()))
            }
            None => self.span.record(names::STATUS, "error"),
        };
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        // An exported span ends when it was last left.
        let _entered = self.span.enter();
        for (field, value) in std::mem::take(&mut *lock(&self.notes)) {
            self.span.record(field, &*value);
        }
    }
}

/// The inside of an operation.
pub(super) struct Scope(Span, Notes);

impl Scope {
    /// Runs `work` in the span, and takes its notes.
    pub(super) fn around<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        NOTES.scope(self.1, work.instrument(self.0))
    }
}

/// Says something of the operation that this task is in, if it is in one.
pub(super) fn note<V: Value + Send + 'static>(field: &'static str, value: impl FnOnce() -> V) {
    _ = NOTES.try_with(|notes| lock(notes).insert(field, Box::new(value())));
}

/// Whether this task is in an operation.
pub(super) fn takes_notes() -> bool {
    NOTES.try_with(|_| ()).is_ok()
}

/// Says which server the request under way goes to.
pub fn note_server(host: Option<&str>, port: Option<u16>) {
    note(names::ADDRESS, || host.map(str::to_owned));
    note(names::PORT, || port.map(i64::from));
}

/// A `u64` would be exported as text.
pub(super) fn count(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

//! One tenant's evidence: what its file holds, and the lessons that are on their way there.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use super::evidence::{Evidence, Lesson, today};
use super::file::{EvidenceFile, Stamp};
use crate::lock;

/// How many lessons may wait for a file that is slow or cannot be written.
const MAX_WAITING: usize = 1024;

pub(crate) struct Book {
    file: EvidenceFile,
    /// Never held during I/O, since the async runtime takes it.
    inbox: Mutex<Inbox>,
    pages: Mutex<Pages>,
    saving: Mutex<()>,
}

#[derive(Default)]
struct Inbox {
    lessons: Vec<Lesson>,
    is_save_due: bool,
    /// The last fault, and whether it has been told.
    fault: Option<(String, bool)>,
}

#[derive(Default)]
struct Pages {
    /// Of the file as it was last read or written.
    stamp: Option<Stamp>,
    /// The file's, with the lessons since.
    evidence: Arc<Evidence>,
    unsaved: Vec<Lesson>,
    /// How often this process has written the file.
    writes: u64,
}

impl Book {
    pub(super) fn new(file: EvidenceFile) -> Self {
        let (inbox, pages, saving) = Default::default();
        Self { file, inbox, pages, saving }
    }

    /// Returns at once. The next search has the lessons, whether or not the file has by then.
    pub(super) fn teach(self: &Arc<Self>, lessons: Vec<Lesson>) {
        let mut inbox = lock(&self.inbox);
        let room = MAX_WAITING - inbox.lessons.len();
        inbox.lessons.extend(lessons.into_iter().take(room));
        if !inbox.is_save_due
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            inbox.is_save_due = true;
            let book = Arc::clone(self);
            runtime.spawn_blocking(move || book.save());
        }
    }

    /// All that is known, with what other processes have saved. It blocks.
    pub(crate) fn evidence(&self) -> Arc<Evidence> {
        let stamp = self.file.stamp();
        let is_current = lock(&self.pages).stamp == Some(stamp);
        let fresh = if is_current { None } else { self.reread() };
        let mut pages = fresh.unwrap_or_else(|| lock(&self.pages));
        self.take_lessons(&mut pages);
        Arc::clone(&pages.evidence)
    }

    /// A fault that has not been told yet.
    pub(crate) fn warning(&self) -> Option<String> {
        let mut inbox = lock(&self.inbox);
        let (fault, is_told) = inbox.fault.as_mut()?;
        (!std::mem::replace(is_told, true)).then(|| fault.clone())
    }

    /// Adds the waiting lessons to the file. It blocks.
    pub(super) fn save(&self) {
        let _saving = lock(&self.saving);
        lock(&self.inbox).is_save_due = false;
        if let Err(error) = self.write() {
            self.report(self.file.unsaved(&error));
        }
    }

    fn write(&self) -> io::Result<()> {
        let mut pages = lock(&self.pages);
        self.take_lessons(&mut pages);
        if pages.unsaved.is_empty() {
            return Ok(());
        }
        // Searches go on while this waits for the lock, and again while it waits for the disk.
        drop(pages);
        let writer = self.file.lock()?;
        // Whatever the stamp says: two writes may share one.
        let Some(pages) = self.reread() else { return Ok(()) };
        let (evidence, count) = (Arc::clone(&pages.evidence), pages.unsaved.len());
        drop(pages);
        writer.draft(&evidence)?;
        let mut pages = lock(&self.pages);
        pages.stamp = Some(writer.commit()?);
        pages.unsaved.drain(..count);
        pages.writes += 1;
        lock(&self.inbox).fault = None;
        Ok(())
    }

    /// Gives the pages if the file is sound. If not, what is in memory stays. No lock is held while it is parsed.
    fn reread(&self) -> Option<MutexGuard<'_, Pages>> {
        let writes = lock(&self.pages).writes;
        let (stamp, read) = (self.file.stamp(), self.file.read());
        let mut pages = lock(&self.pages);
        // What was read may lack the lessons that have been saved meanwhile.
        if pages.writes != writes {
            return Some(pages);
        }
        match read {
            Ok(mut evidence) => {
                pages.unsaved.iter().for_each(|lesson| evidence.learn(lesson, today()));
                (pages.stamp, pages.evidence) = (Some(stamp), Arc::new(evidence));
                Some(pages)
            }
            Err(error) => {
                // Damage lasts until the file changes, but a failure to read may pass.
                pages.stamp = (error.kind() == io::ErrorKind::InvalidData).then_some(stamp);
                self.report(error.to_string());
                None
            }
        }
    }

    fn take_lessons(&self, pages: &mut Pages) {
        let lessons = std::mem::take(&mut lock(&self.inbox).lessons);
        for lesson in lessons {
            Arc::make_mut(&mut pages.evidence).learn(&lesson, today());
            if pages.unsaved.len() < MAX_WAITING {
                pages.unsaved.push(lesson);
            }
        }
    }

    fn report(&self, fault: String) {
        let mut inbox = lock(&self.inbox);
        if inbox.fault.as_ref().is_none_or(|(last, _)| *last != fault) {
            inbox.fault = Some((fault, false));
        }
    }
}

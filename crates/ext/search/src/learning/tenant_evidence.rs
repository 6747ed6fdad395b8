//! One tenant's evidence: what its file holds, and the lessons that are on their way there.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use toolyard_base::lock;

use super::evidence::{Evidence, Lesson, today};
use super::file::{EvidenceFile, Stamp};

/// How many lessons may wait for a file that is slow or cannot be written.
const MAX_WAITING: usize = 1024;

pub(crate) struct TenantEvidence {
    file: EvidenceFile,
    /// Never held during I/O, since the async runtime takes it.
    inbox: Mutex<Inbox>,
    loaded: Mutex<Loaded>,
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
struct Loaded {
    /// Of the file as it was last read or written.
    stamp: Option<Stamp>,
    /// The file's, with the lessons since.
    evidence: Arc<Evidence>,
    unsaved: Vec<Lesson>,
    /// How often this process has written the file.
    writes: u64,
}

impl TenantEvidence {
    pub(super) fn new(file: EvidenceFile) -> Self {
        let (inbox, loaded, saving) = Default::default();
        Self { file, inbox, loaded, saving }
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
            let learned = Arc::clone(self);
            runtime.spawn_blocking(move || learned.save());
        }
    }

    /// All that is known, with what other processes have saved. It blocks.
    pub(crate) fn evidence(&self) -> Arc<Evidence> {
        let stamp = self.file.stamp();
        let is_current = lock(&self.loaded).stamp == Some(stamp);
        let fresh = if is_current { None } else { self.reread() };
        let mut loaded = fresh.unwrap_or_else(|| lock(&self.loaded));
        self.take_lessons(&mut loaded);
        Arc::clone(&loaded.evidence)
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
        let mut loaded = lock(&self.loaded);
        self.take_lessons(&mut loaded);
        if loaded.unsaved.is_empty() {
            return Ok(());
        }
        // Searches go on while this waits for the lock, and again while it waits for the disk.
        drop(loaded);
        let writer = self.file.lock()?;
        // Whatever the stamp says: two writes may share one.
        let Some(loaded) = self.reread() else { return Ok(()) };
        let (evidence, count) = (Arc::clone(&loaded.evidence), loaded.unsaved.len());
        drop(loaded);
        writer.draft(&evidence)?;
        let mut loaded = lock(&self.loaded);
        loaded.stamp = Some(writer.commit()?);
        loaded.unsaved.drain(..count);
        loaded.writes += 1;
        lock(&self.inbox).fault = None;
        Ok(())
    }

    /// Gives what is loaded if the file is sound. If not, what is in memory stays. No lock is held while it is parsed.
    fn reread(&self) -> Option<MutexGuard<'_, Loaded>> {
        let writes = lock(&self.loaded).writes;
        let (stamp, read) = (self.file.stamp(), self.file.read());
        let mut loaded = lock(&self.loaded);
        // What was read may lack the lessons that have been saved meanwhile.
        if loaded.writes != writes {
            return Some(loaded);
        }
        match read {
            Ok(mut evidence) => {
                loaded.unsaved.iter().for_each(|lesson| evidence.learn(lesson, today()));
                (loaded.stamp, loaded.evidence) = (Some(stamp), Arc::new(evidence));
                Some(loaded)
            }
            Err(error) => {
                // Damage lasts until the file changes, but a failure to read may pass.
                loaded.stamp = (error.kind() == io::ErrorKind::InvalidData).then_some(stamp);
                self.report(error.to_string());
                None
            }
        }
    }

    fn take_lessons(&self, loaded: &mut Loaded) {
        let lessons = std::mem::take(&mut lock(&self.inbox).lessons);
        for lesson in lessons {
            Arc::make_mut(&mut loaded.evidence).learn(&lesson, today());
            if loaded.unsaved.len() < MAX_WAITING {
                loaded.unsaved.push(lesson);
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

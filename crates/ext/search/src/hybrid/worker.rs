//! The background thread: it gets the model, and then embeds each catalog that is still in use.

use std::collections::HashSet;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;

use tokio::sync::watch;

use super::encoder::Encoder;
use super::hub::Hub;
use super::progress::HybridProgress;
use super::store::{Store, Vector};

/// How many texts are embedded between two saves, and so between two reports.
pub(super) const BATCH: usize = 32;

pub(super) type Listener = Box<dyn Fn(&HybridProgress) + Send>;

/// The parts of one index.
pub(super) type Job = Vec<Weak<Corpus>>;

/// The texts of one part and, once all are embedded, their vectors.
pub(super) struct Corpus {
    pub(super) texts: Vec<String>,
    pub(super) dense: OnceLock<(Arc<Encoder>, Vec<Vector>)>,
}

#[derive(Default)]
pub(super) struct State {
    /// The loading of the model and the jobs that are queued or under way.
    pub(super) pending: usize,
    pub(super) failure: Option<String>,
    pub(super) stopped: bool,
    pub(super) progress: Option<HybridProgress>,
    /// Those that no turn has been told yet.
    pub(super) warnings: Vec<String>,
}

pub(super) enum Source {
    Folder(PathBuf),
    Hub(Hub),
}

pub(super) struct Worker {
    pub(super) source: Source,
    pub(super) cache_dir: Option<PathBuf>,
    pub(super) listener: Option<Listener>,
    pub(super) state: watch::Sender<State>,
    pub(super) jobs: Receiver<Job>,
}

impl Worker {
    pub(super) fn run(self) {
        let result = catch_unwind(AssertUnwindSafe(|| self.work()));
        if let Err(cause) = result.unwrap_or_else(|_| Err("its thread panicked".into())) {
            self.warn(format!("tool search goes by words alone, without its embedding model: {cause}"));
            self.state.send_modify(|state| (state.failure, state.progress) = (Some(cause), None));
        }
    }

    fn work(&self) -> Result<(), String> {
        let encoder = match &self.source {
            Source::Folder(folder) => Some(Encoder::load(folder, None)?),
            Source::Hub(hub) => self.fetch(hub)?,
        };
        let Some(encoder) = encoder.map(Arc::new) else { return Ok(()) };
        let mut store = Store::new(self.cache_dir.as_deref(), &encoder.fingerprint, encoder.dimensions);
        self.finish_one();
        for job in &self.jobs {
            self.embed(job, &encoder, &mut store)?;
            self.finish_one();
        }
        Ok(())
    }

    /// `None` if the ranker is dropped meanwhile.
    fn fetch(&self, hub: &Hub) -> Result<Option<Encoder>, String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| format!("cannot start a download: {error}"))?;
        let mut state = self.state.subscribe();
        let mut stopped = pin!(state.wait_for(|state| state.stopped));
        let mut loaded =
            pin!(hub.encoder(|done, total| self.report(HybridProgress::Downloading { done, total })));
        runtime.block_on(poll_fn(|context| match stopped.as_mut().poll(context) {
            Poll::Ready(_) => Poll::Ready(Ok(None)),
            Poll::Pending => loaded.as_mut().poll(context).map_ok(Some),
        }))
    }

    fn embed(&self, mut job: Job, encoder: &Arc<Encoder>, store: &mut Store) -> Result<(), String> {
        job.retain(|corpus| corpus.upgrade().is_some_and(|corpus| corpus.dense.get().is_none()));
        let unwanted = || job.iter().all(|corpus| corpus.strong_count() == 0) || self.state.borrow().stopped;
        let texts: Vec<_> =
            job.iter().filter_map(Weak::upgrade).flat_map(|corpus| corpus.texts.clone()).collect();
        if texts.iter().any(|text| store.get(text).is_none()) {
            store.load().unwrap_or_else(|warning| self.warn(warning));
        }
        let mut seen = HashSet::new();
        let missing: Vec<_> =
            texts.iter().filter(|text| store.get(text).is_none() && seen.insert(*text)).collect();
        let (mut done, total) = (0, missing.len() as u64);
        for batch in missing.chunks(BATCH) {
            self.report(HybridProgress::Embedding { done, total });
            for text in batch.iter().take_while(|_| !unwanted()) {
                store.insert(text, encoder.embed(text)?.into());
                done += 1;
            }
            store.save().unwrap_or_else(|warning| self.warn(warning));
            if unwanted() {
                return Ok(());
            }
        }
        for corpus in job.iter().filter_map(Weak::upgrade) {
            let vectors = corpus.texts.iter().filter_map(|text| store.get(text)).collect();
            let _ = corpus.dense.set((Arc::clone(encoder), vectors));
        }
        if total > 0 {
            self.report(HybridProgress::Embedding { done, total });
        }
        Ok(())
    }

    fn finish_one(&self) {
        self.state.send_modify(|state| {
            state.pending -= 1;
            state.progress = None;
        });
    }

    fn warn(&self, message: String) {
        self.state.send_modify(|state| state.warnings.push(message.clone()));
        self.tell(&HybridProgress::Warning { message });
    }

    fn report(&self, progress: HybridProgress) {
        self.state.send_modify(|state| state.progress = Some(progress.clone()));
        self.tell(&progress);
    }

    fn tell(&self, progress: &HybridProgress) {
        if let Some(listener) = &self.listener {
            listener(progress);
        }
    }
}

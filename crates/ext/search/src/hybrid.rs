//! A ranker that adds the meaning of a text to its words.

mod encoder;
mod hub;
mod index;
mod progress;
mod store;
mod wordpiece;
mod worker;

use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use tokio::sync::watch;
use toolyard_extension_api::{Diagnostic, EventKind, Progress};

use self::encoder::Checksums;
use self::hub::Hub;
use self::index::HybridIndex;
pub use self::progress::HybridProgress;
use self::worker::{BATCH, Job, Listener, Source, State, Worker};
use crate::{Document, Index, Lexical, Part, Ranker};

/// How long a new index waits for vectors that are nearly at hand, so that a warm start has no lexical answer.
const GRACE: Duration = Duration::from_secs(2);

/// Ranks by 0.7 × the similarity of all-MiniLM-L6-v2 embeddings + 0.3 × the [`Lexical`] score.
///
/// A background thread gets the model and embeds the tools. Until it is done, or if it fails, answers are lexical.
/// Clones share that thread, and dropping the last one stops it.
///
/// ```no_run
/// use toolyard_search::{Hybrid, Search};
///
/// let hybrid = Hybrid::builder().cache_dir("cache/search").on_progress(|step| eprintln!("{step}")).build();
/// let search = Search::new().ranker(hybrid);
/// ```
///
/// # The model
///
/// The download is one pinned revision of `Xenova/all-MiniLM-L6-v2`, kept in Hugging Face's cache layout. Its files
/// move into place only when they have their stated size (256 MiB at most) and their SHA-256. A kept copy needs no
/// network. It is checked at each start, and fetched again if it differs. A `model_dir` is yours, and is not
/// checked.
///
/// An interrupted download starts over. `HF_HUB_OFFLINE=1` forbids downloading, unless `hub_endpoint` is set. No
/// token is sent, and the network settings apply.
///
/// # While it works
///
/// `build()` starts a thread that gets the model. Deferred tools are embedded as soon as a step plans them, on half
/// the cores and at most four.
///
/// | Situation | Searches | The host |
/// |---|---|---|
/// | Downloading or embedding | Lexical | The listener hears progress, and each `tool_search` emits a `Progress` event |
/// | The cache lacks at most 32 tools | The first waits up to 2 s for the vectors | |
/// | A failed download or a bad folder | Lexical for the life of this `Hybrid` | One warning, to the listener and as a `Diagnostic` event of the next `tool_search` |
/// | An unusable cache folder | Hybrid, from memory | One warning, likewise |
///
/// # Ranking
///
/// A score is 0.7 × cosine similarity + 0.3 × the lexical score, each scaled from its lowest to its highest value
/// over the catalog. Exact names still come first. Nearly every tool has some similarity, so a search fills its
/// limit even when nothing fits.
///
/// The embedded text is `<source> <name in words>: <description> <keywords>`, cut at 128 tokens. The source is left
/// out if all tools share it. The model was trained on English.
///
/// The tokenizer is BERT's uncased WordPiece. It differs from Python's `tokenizers` in two ways: a literal marker
/// such as `[SEP]` stays text, and some 600 rare characters are classed as marks, punctuation or controls by newer
/// Unicode tables.
///
/// # The cache
///
/// Each model has one file, `embeddings-v1-<hash of the model's files>.bin`. It starts with the line
/// `toolyard embeddings 1`. Records follow:
///
/// | Bytes | Content |
/// |---|---|
/// | 16 | The start of the text's SHA-256 |
/// | 4 × 384 | The vector, as little-endian `f32` |
/// | 8 | The start of the SHA-256 of the two fields above |
///
/// Processes share the file under a lock, and save after every 32 texts. A damaged record is dropped and computed
/// again. Reading the file trims it to its newest 50,000 records (78 MB). It is safe to delete.
#[derive(Clone)]
pub struct Hybrid(Arc<Handle>);

struct Handle {
    state: watch::Sender<State>,
    jobs: mpsc::Sender<Job>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.state.send_modify(|state| state.stopped = true);
    }
}

impl Hybrid {
    /// By default the model comes from Hugging Face, and embeddings are kept in memory alone.
    pub fn builder() -> HybridBuilder {
        HybridBuilder::default()
    }

    /// Waits until the model is loaded and every tool indexed so far is embedded. It needs no particular runtime.
    pub async fn ready(&self) -> Result<(), HybridError> {
        let mut receiver = self.0.state.subscribe();
        let state = receiver.wait_for(|state| state.pending == 0 || state.failure.is_some()).await;
        state.ok().and_then(|state| state.failure.clone()).map_or(Ok(()), |cause| Err(HybridError(cause)))
    }
}

impl Ranker for Hybrid {
    fn index(&self, documents: Arc<[Document]>) -> Box<dyn Index> {
        self.index_parts(&[Part::new(documents)])
    }

    fn index_parts(&self, parts: &[Part]) -> Box<dyn Index> {
        let corpora = index::corpora(parts);
        self.0.state.send_modify(|state| state.pending += 1);
        // A worker that has gone has left its reason in the state.
        let _ = self.0.jobs.send(corpora.iter().map(Arc::downgrade).collect());
        let lexical = Lexical::new().index_parts(parts);
        self.0.wait_briefly();
        Box::new(HybridIndex { lexical, corpora })
    }

    fn is_eager(&self) -> bool {
        true
    }

    fn events(&self) -> Vec<EventKind> {
        let mut events = Vec::new();
        self.0.state.send_modify(|state| {
            events.extend(
                state.warnings.drain(..).map(|warning| EventKind::from(Diagnostic::warning(warning))),
            );
            if let Some(
                step @ (HybridProgress::Downloading { done, total }
                | HybridProgress::Embedding { done, total }),
            ) = &state.progress
            {
                let mut progress = Progress::new(*done as f64);
                (progress.total, progress.message) = (Some(*total as f64), Some(step.to_string()));
                events.push(progress.into());
            }
        });
        events
    }
}

impl Handle {
    /// Blocks until the work is done or turns out to be long.
    fn wait_briefly(&self) {
        let mut receiver = self.state.subscribe();
        let mut settled = pin!(receiver.wait_for(|state| {
            let long = match state.progress {
                Some(HybridProgress::Embedding { total, .. }) => total > BATCH as u64,
                ref other => other.is_some(),
            };
            long || state.pending == 0 || state.failure.is_some()
        }));
        // The caller may be inside a runtime, where starting another one would panic.
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let start = Instant::now();
        while settled.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
            && let Some(left) = GRACE.checked_sub(start.elapsed())
        {
            thread::park_timeout(left);
        }
    }
}

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl fmt::Debug for Hybrid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hybrid").finish_non_exhaustive()
    }
}

/// The settings of a [`Hybrid`].
#[derive(Default)]
#[must_use]
pub struct HybridBuilder {
    model_dir: Option<PathBuf>,
    cache_dir: Option<PathBuf>,
    hub_endpoint: Option<String>,
    hub_home: Option<PathBuf>,
    hub_checksums: Option<Checksums>,
    listener: Option<Listener>,
}

impl HybridBuilder {
    /// Downloads nothing, and reads `vocab.txt` and `onnx/model.onnx` or `model.onnx` from this folder.
    pub fn model_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.model_dir = Some(folder.into());
        self
    }

    /// Keeps embeddings in this folder, which processes may share.
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache_dir = Some(folder.into());
        self
    }

    /// Downloads from this mirror, whatever `HF_ENDPOINT` and `HF_HUB_OFFLINE` say.
    pub fn hub_endpoint(mut self, url: impl Into<String>) -> Self {
        self.hub_endpoint = Some(url.into());
        self
    }

    /// Keeps the download under this folder, whatever `HF_HOME` and `HF_HUB_CACHE` say.
    pub fn hub_home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.hub_home = Some(folder.into());
        self
    }

    /// Expects these SHA-256 sums, in hexadecimal, from a mirror that serves a build of its own.
    pub fn hub_sha256(mut self, vocabulary: impl Into<String>, weights: impl Into<String>) -> Self {
        self.hub_checksums = Some(Checksums { vocabulary: vocabulary.into(), weights: weights.into() });
        self
    }

    /// Hears of progress and warnings, on the background thread.
    pub fn on_progress(mut self, listener: impl Fn(&HybridProgress) + Send + 'static) -> Self {
        self.listener = Some(Box::new(listener));
        self
    }

    /// Starts to get the model, and returns at once.
    pub fn build(self) -> Hybrid {
        let source = match self.model_dir {
            Some(folder) => Source::Folder(folder),
            None => Source::Hub(Hub::new(self.hub_endpoint, self.hub_home, self.hub_checksums)),
        };
        let state = watch::Sender::new(State { pending: 1, ..State::default() });
        let (sender, jobs) = mpsc::channel();
        let worker =
            Worker { source, cache_dir: self.cache_dir, listener: self.listener, state: state.clone(), jobs };
        if let Err(error) = thread::Builder::new().name("toolyard-embed".into()).spawn(|| worker.run()) {
            let cause = format!("cannot start a thread to embed tools: {error}");
            state.send_modify(|state| (state.warnings, state.failure) = (vec![cause.clone()], Some(cause)));
        }
        Hybrid(Arc::new(Handle { state, jobs: sender }))
    }
}

impl fmt::Debug for HybridBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HybridBuilder").finish_non_exhaustive()
    }
}

/// Why a [`Hybrid`] gives lexical answers for good.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HybridError(String);

impl fmt::Display for HybridError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for HybridError {}

//! What a thread's model has seen of each file. It is saved with the thread, and a child starts with none.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toolyard_extension_api::{
    CallSource, Environment, PatchWatcher, SavedState, ToolInvocation, async_trait, json, serde_json,
};

const VERSION: u64 = 1;
/// More than this at a time would hold up other threads.
const QUICK_BYTES: usize = 64 << 10;

fn hex(hasher: Sha256) -> String {
    toolyard_base::hex(&hasher.finalize()[..16])
}

/// It gives way between pieces, since to leave the worker would take a copy of the content.
pub(crate) async fn digest(content: &[u8]) -> String {
    let mut hasher = Sha256::new();
    for piece in content.chunks(QUICK_BYTES) {
        hasher.update(piece);
        if piece.len() == QUICK_BYTES {
            tokio::task::yield_now().await;
        }
    }
    hex(hasher)
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Known {
    version: u64,
    pub(crate) digest: String,
    /// The first line that it has not seen, from 1. `None` if it has seen all.
    pub(crate) unseen_from: Option<usize>,
    /// The call that showed the start of the file.
    call_id: String,
    /// The turn of that call, and how long the history was.
    step: (String, usize),
}

/// For a thread that saves nothing, such as a session of an MCP server.
#[derive(Default)]
struct Unsaved(HashMap<String, Known>);

fn step(call: &ToolInvocation) -> (String, usize) {
    (call.turn().id().to_owned(), call.step().history().len())
}

fn key(environment: &dyn Environment, path: &Path) -> String {
    let id = environment.info().id;
    let name = [id.as_bytes(), b"\0", path.as_os_str().as_encoded_bytes()].concat();
    format!("files.known.{}", hex(Sha256::new_with_prefix(name)))
}

impl Known {
    pub(crate) fn new(call: &ToolInvocation, digest: String, unseen_from: Option<usize>) -> Self {
        let call_id = match call.source() {
            CallSource::Nested { parent_call_id, .. } => parent_call_id,
            _ => call.call_id(),
        };
        Self { version: VERSION, digest, unseen_from, call_id: call_id.to_owned(), step: step(call) }
    }

    /// After a change to a part of the file, which has moved the lines that were not seen.
    pub(crate) fn edited(self, digest: String) -> Self {
        Self { digest, unseen_from: self.unseen_from.map(|_| 1), ..self }
    }

    /// One that cannot be read counts as none, which costs only another read.
    pub(crate) fn get(call: &ToolInvocation, environment: &dyn Environment, path: &Path) -> Option<Self> {
        let key = key(environment, path);
        match call.capability::<dyn SavedState>() {
            Some(saved) => {
                serde_json::from_value(saved.get(&key)?).ok().filter(|known: &Self| known.version == VERSION)
            }
            None => call.thread().data().update(|Unsaved(all)| all.get(&key).cloned()),
        }
    }

    pub(crate) async fn set(self, call: &ToolInvocation, environment: &dyn Environment, path: &Path) {
        let key = key(environment, path);
        match call.capability::<dyn SavedState>() {
            // It fails only once the thread is closed.
            Some(saved) => _ = saved.set_later(&key, json!(self)).await,
            None => _ = call.thread().data().update(|Unsaved(all)| all.insert(key, self)),
        }
    }

    /// Whether the model still has what it saw, and no compaction has taken it. A call that no model made has no step
    /// in any history.
    pub(crate) fn is_in_context(&self, call: &ToolInvocation) -> bool {
        let history = call.step().history();
        history.is_empty()
            || self.step == step(call)
            || history
                .iter()
                .rfind(|entry| entry.item.call_id() == Some(&self.call_id))
                .is_some_and(|output| !output.failed)
    }

    /// Whether the model wrote `call` before it had the result. A script has results at once.
    pub(crate) fn is_later_than(&self, call: &ToolInvocation) -> bool {
        let is_models =
            !call.step().history().is_empty() && !matches!(call.source(), CallSource::Nested { .. });
        is_models && self.step == step(call)
    }
}

pub(crate) struct LearnFromPatches;

#[async_trait]
impl PatchWatcher for LearnFromPatches {
    async fn patched(
        &self,
        call: &ToolInvocation,
        environment: &dyn Environment,
        path: &Path,
        old: Option<&[u8]>,
        content: &[u8],
    ) {
        if call.step().model().file_tools != Some(true) {
            return;
        }
        let new = digest(content).await;
        let known = match (old, Known::get(call, environment, path)) {
            (None, _) => Known::new(call, new, None),
            (Some(old), Some(known)) if known.digest == digest(old).await => known.edited(new),
            _ => Known::new(call, new, Some(1)),
        };
        known.set(call, environment, path).await;
    }
}

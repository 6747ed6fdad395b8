use std::collections::HashSet;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;
use toolyard_base::lock;
use toolyard_extension_api::{ToolName, TurnContext};

/// A tool broke an internal contract. Its call has a failed output, calls that have not started are not run, and the
/// turn should end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the tool `{tool}` broke its contract: {message}")]
#[non_exhaustive]
pub struct FatalError {
    /// The tool.
    pub tool: ToolName,
    /// Its call.
    pub call_id: Arc<str>,
    /// What it said, or what it did wrong.
    pub message: String,
}

/// What the calls of a turn share. A nested call can outlive the step that began it, so this is not the runtime's.
#[derive(Default)]
pub(crate) struct TurnCalls {
    tasks: TaskTracker,
    pub(super) nested_count: AtomicU64,
    context: Mutex<Vec<String>>,
    pub(super) fatal: Mutex<Option<FatalError>>,
    pub(super) warned: Mutex<HashSet<ToolName>>,
}

impl TurnCalls {
    pub(crate) fn of(turn: &TurnContext) -> Arc<Self> {
        turn.data().get_or_default()
    }

    pub(super) fn spawn<T: Send + 'static>(
        &self,
        call: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.tasks.spawn(call)
    }

    /// Waits until every call has published its outcome, also one whose caller has stopped waiting.
    pub(crate) async fn settled(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub(super) fn add_context(&self, text: String) {
        lock(&self.context).push(text);
    }

    /// The messages that hooks have added since this was last asked.
    pub(super) fn take_context(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.context))
    }
}

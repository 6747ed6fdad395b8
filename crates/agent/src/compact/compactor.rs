//! What a host implements to replace compaction.

use std::fmt;
use std::sync::{Arc, Mutex};

use toolyard_base::lock;
use toolyard_extension_api::{History, ModelClient, ModelError, StepContext, TokenUsage, async_trait};

/// Makes a conversation shorter. Install one with [`AgentBuilder::compactor`](crate::AgentBuilder::compactor).
///
/// ```
/// use toolyard_agent::{Compaction, CompactionError, Compactor};
/// use toolyard_extension_api::{History, ResponseItem, async_trait};
///
/// struct SummaryOnly;
///
/// #[async_trait]
/// impl Compactor for SummaryOnly {
///     async fn compact(&self, compaction: &Compaction) -> Result<History, CompactionError> {
///         let summary = compaction.summarize(compaction.history()).await?;
///         Ok(History::from_iter([ResponseItem::user(format!("So far: {summary}"))]))
///     }
/// }
/// ```
///
/// # What the default one leaves
///
/// | In order | Holds |
/// |---|---|
/// | The situation | Its newest statement, if the host has given one |
/// | The summary | A user message in `<conversation_summary>` tags |
/// | Earlier searches | The tools that they found, which stay callable. Past half the limit, the oldest go, with a warning |
/// | The latest request | Verbatim, with its images and any input added by `steer` |
/// | Recent work | The newest responses that fit a quarter of the limit and of the old history, each whole: reasoning, calls and outputs. Those that came before the request stay before it |
///
/// With any compactor, the situation comes back, and bound reasoning is dropped from the first changed item on.
/// Keeping other reasoning with the item that follows it is up to the compactor.
#[async_trait]
pub trait Compactor: Send + Sync + 'static {
    /// The conversation to go on with. An unchanged one declines to compact.
    ///
    /// The agent pairs its calls and outputs, and puts back the user's latest request and the tools that searches
    /// found. An error or a panic leaves the history as it was. A cancel drops the future.
    async fn compact(&self, compaction: &Compaction) -> Result<History, CompactionError>;
}

#[async_trait]
impl<C: Compactor + ?Sized> Compactor for Arc<C> {
    async fn compact(&self, compaction: &Compaction) -> Result<History, CompactionError> {
        (**self).compact(compaction).await
    }
}

/// What a [`Compactor`] works from.
pub struct Compaction {
    pub(super) step: StepContext,
    pub(super) reason: CompactionReason,
    /// The places in the history of the user's latest request.
    pub(super) request: Vec<usize>,
    /// How many tokens of recent work may stay verbatim.
    pub(super) recent: u64,
    pub(super) window: Option<u64>,
    pub(super) model: Arc<dyn ModelClient>,
    pub(super) usage: Mutex<Vec<TokenUsage>>,
}

impl Compaction {
    pub(crate) fn new(
        step: StepContext,
        reason: CompactionReason,
        request: Vec<usize>,
        recent: u64,
        window: Option<u64>,
        model: Arc<dyn ModelClient>,
    ) -> Self {
        Self { step, reason, request, recent, window, model, usage: Mutex::default() }
    }

    /// What its summaries have used.
    pub(crate) fn take_usage(&self) -> Vec<TokenUsage> {
        std::mem::take(&mut lock(&self.usage))
    }

    /// The conversation, with one output for each call.
    pub fn history(&self) -> &History {
        self.step.history()
    }

    /// Why it is being compacted.
    pub fn reason(&self) -> CompactionReason {
        self.reason
    }

    /// The model's facts, the turn, and the thread with its data and capabilities.
    pub fn step(&self) -> &StepContext {
        &self.step
    }
}

impl fmt::Debug for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compaction").field("reason", &self.reason).finish_non_exhaustive()
    }
}

/// Why a conversation is being compacted.
///
/// A failure at `Limit` is a warning, and the turn goes on with the whole history. Any other is
/// `TurnError::Compaction`. Each compaction emits `EventKind::Compacted`, and starts a new window for the token
/// count.
///
/// - If compaction at the limit fails, or the next request is still at the limit, the turn warns once and then
///   compacts only after an overflow.
/// - A step compacts at most twice for overflows. The second time it keeps no recent work, and searches only up to
///   half the old history. If it still does not fit, or the history holds only the request, the turn ends with
///   `TurnError::Model` of the kind `ContextOverflow`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompactionReason {
    /// No tokens are left before the model's `auto_compact_token_limit`.
    Limit,
    /// The provider found a request too long.
    Overflow,
    /// The host called [`Thread::compact`](crate::Thread::compact).
    Requested,
}

/// Why a conversation could not be compacted. Its history is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CompactionError {
    /// The request for a summary failed, after any retries.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The summary, or the conversation that a compactor returned, was empty.
    #[error("the result was empty")]
    Empty,
    /// Any other cause, in words.
    #[error("{0}")]
    Other(String),
}

impl CompactionError {
    /// A failure with this cause.
    pub fn other(cause: impl fmt::Display) -> Self {
        Self::Other(cause.to_string())
    }
}

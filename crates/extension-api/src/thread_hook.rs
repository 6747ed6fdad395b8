use std::time::Duration;

use async_trait::async_trait;
use toolyard_protocol::Message;
use toolyard_tools::{StepContext, ThreadContext, ToolError};

/// Has a say at the moments of a conversation: its start and end, the user's input, the model's answer and compaction.
/// Hooks run in the order of registration, and a thread that is only planned, or only makes calls, runs none.
///
/// A hook that fails, panics or runs out of time costs a warning. At [`Self::prompt`] it also blocks the input, unless it
/// is advisory. A cancel drops the future. Text for the model is masked, and cut like an output.
///
/// ```
/// use toolyard_extension_api::{OnStop, StepContext, ThreadHook, ToolError, async_trait};
///
/// struct SayWhatWasTested;
///
/// #[async_trait]
/// impl ThreadHook for SayWhatWasTested {
///     async fn stopping(&self, _step: &StepContext, answer: &str, sent_back: u32) -> Result<OnStop, ToolError> {
///         Ok(if sent_back == 0 && !answer.contains("test") {
///             OnStop::GoOn("Say which tests you ran.".into())
///         } else {
///             OnStop::Allow
///         })
///     }
/// }
/// ```
#[async_trait]
pub trait ThreadHook: Send + Sync + 'static {
    /// Runs before a thread's first turn in this process, and before the first request of a new context. Children too.
    ///
    /// It may give a message for the model. That is left out if it is the hook's last one, and still in the history.
    async fn started(&self, step: &StepContext, cause: StartCause) -> Result<Option<String>, ToolError> {
        let _ = (step, cause);
        Ok(None)
    }

    /// Runs on the host's input, steered too, before any of it is on record. Not on a child's, or on what tools post.
    async fn prompt(&self, step: &StepContext, input: &Message) -> Result<OnPrompt, ToolError> {
        let _ = (step, input);
        Ok(OnPrompt::Allow)
    }

    /// Runs when a turn has its answer, a child's too. Hooks have sent this turn back to work `sent_back` times.
    async fn stopping(&self, step: &StepContext, answer: &str, sent_back: u32) -> Result<OnStop, ToolError> {
        let _ = (step, answer, sent_back);
        Ok(OnStop::Allow)
    }

    /// Runs before a compaction, which `is_requested` by the host or else due. It may give a reason not to compact.
    async fn compacting(&self, step: &StepContext, is_requested: bool) -> Result<Option<String>, ToolError> {
        let _ = (step, is_requested);
        Ok(None)
    }

    /// Runs once the history has been replaced. `summary` is empty if the compactor wrote none.
    async fn compacted(
        &self,
        step: &StepContext,
        is_requested: bool,
        summary: &str,
    ) -> Result<(), ToolError> {
        let _ = (step, is_requested, summary);
        Ok(())
    }

    /// Runs when the host closes a thread that has [started](Self::started), after its log is free. Not for a child.
    ///
    /// These run side by side, and for no longer than a tool may clean up.
    async fn ended(&self, step: &StepContext) -> Result<(), ToolError> {
        let _ = step;
        Ok(())
    }

    /// Names it in messages. By default, its type's name.
    fn name(&self) -> &str {
        crate::short_type_name::<Self>()
    }

    /// Whether input passes although [`Self::prompt`] broke. Its decisions count either way.
    fn is_advisory(&self) -> bool {
        false
    }

    /// How long each of its methods may take.
    fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(60))
    }
}

/// Why a model is about to read a context for the first time in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StartCause {
    /// The thread has had no turn.
    New,
    /// It has had turns before it was opened here.
    Resumed,
    /// Its history has been compacted.
    Compacted,
    /// A tool has asked for an empty context window.
    NewWindow,
}

/// A hook's decision on the user's input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnPrompt {
    /// Go on.
    Allow,
    /// Go on, and give the model this message from the host with it.
    AddContext(String),
    /// Drop it. The user reads this reason, and the model nothing.
    Block(String),
}

/// A hook's decision on a turn's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnStop {
    /// No objection.
    Allow,
    /// The model reads this and works on, within the turn's limits.
    GoOn(String),
    /// The turn ends, whatever other hooks want.
    End,
}

/// In a child's data, the id of the thread at the top of its family.
#[derive(Clone, Debug)]
pub struct RootThread(String);

impl RootThread {
    /// What a child of `parent` gets.
    pub fn above(parent: &ThreadContext) -> Self {
        Self(Self::id_of(parent))
    }

    /// The id of the user's own thread, for which `thread` works or which it is.
    pub fn id_of(thread: &ThreadContext) -> String {
        thread.data().get::<Self>().map_or_else(|| thread.id().to_owned(), |root| root.0.clone())
    }
}

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{OpenQuestion, PatchPreview, StopReason, TokenUsage, ToolName, TurnDiff};

record! {
    /// Something that happened in a turn, for the host to show or record. Serialises to one flat object.
    #[derive(Serialize, Deserialize)]
    pub struct Event {
        /// The thread.
        pub thread_id: Arc<str>,
        /// The turn.
        pub turn_id: Arc<str>,
        /// What happened.
        #[serde(flatten)]
        pub kind: EventKind,
        ..
        /// The call that it belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub call_id: Option<Arc<str>>,
    }
}

/// What happened. Serialised as the event's `type`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// The first event of a turn.
    TurnStarted(TurnStarted),
    /// More of the model's message.
    TextDelta(Text),
    /// More of the model's reasoning.
    ReasoningDelta(Text),
    /// A whole message of the model, whether or not it came as deltas before.
    Message(Text),
    /// A call has left the queue.
    CallStarted(CallStarted),
    /// Slow work has moved on: that of a call, if the event names one.
    Progress(Progress),
    /// A script has something to say while it runs. The model reads it with the script's next output.
    Notification(Text),
    /// A call has left a question open, for the host to answer.
    Waiting(Waiting),
    /// A call has ended, or is put aside until its turn goes on. Each `CallStarted` has exactly one.
    CallFinished(CallFinished),
    /// A command that had outlived its call has ended. Sent before the next request, or at the end of the turn.
    CommandEnded(CommandEnded),
    /// A hook of the operator's has run.
    HookRan(HookRan),
    /// The model has changed its plan.
    PlanUpdated(PlanUpdate),
    /// The model is writing a patch.
    PatchPreview(PatchPreview),
    /// A patch has been applied.
    TurnDiff(TurnDiff),
    /// What the last response cost. Sent once its calls have ended.
    TokenCount(TokenCount),
    /// The stream broke, and the step will be tried again. Deltas of an unfinished message are void.
    Retrying(Retrying),
    /// A new context window has started.
    ContextReset(ContextReset),
    /// The conversation has been replaced by a shorter one.
    Compacted(Compacted),
    /// A problem that the host should see.
    Diagnostic(Diagnostic),
    /// An extension's own event.
    Custom(CustomEvent),
    /// The last event of a turn.
    TurnFinished(TurnFinished),
}

record! {
    /// The start of a turn. It has no fields yet.
    #[derive(Default, Serialize, Deserialize)]
    pub struct TurnStarted {}
}

record! {
    /// The start of a new context window. It has no fields yet.
    #[derive(Default, Serialize, Deserialize)]
    pub struct ContextReset {}
}

record! {
    /// A call has left a question open.
    #[derive(Serialize, Deserialize)]
    pub struct Waiting {
        /// The question.
        pub question: OpenQuestion,
    }
}

record! {
    /// Text from the model.
    #[derive(Serialize, Deserialize)]
    pub struct Text {
        /// The text.
        pub text: String,
    }
}

record! {
    /// The conversation has been replaced by a shorter one.
    #[derive(Serialize, Deserialize)]
    pub struct Compacted {
        /// The estimated size of the context before.
        pub tokens_before: u64,
        /// Its estimated size now.
        pub tokens_after: u64,
    }
}

/// Who made a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallSource {
    /// The model.
    Direct,
    /// A running tool, such as a script in code mode.
    #[non_exhaustive]
    Nested {
        /// The call of that tool.
        parent_call_id: Arc<str>,
        /// The script's cell.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cell_id: Option<Arc<str>>,
    },
}

impl CallSource {
    /// The source of a call that a running tool makes.
    pub fn nested(parent_call_id: impl Into<Arc<str>>, cell_id: Option<Arc<str>>) -> Self {
        Self::Nested { parent_call_id: parent_call_id.into(), cell_id }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallOutcome {
    /// The tool succeeded, even if a hook then withheld its result.
    Completed,
    /// A hook kept it from running.
    Blocked,
    /// It was refused, failed, panicked or ran out of time.
    Failed,
    /// It was cancelled.
    Aborted,
    /// It waits for an answer, and starts again when its turn goes on.
    Waiting,
}

impl fmt::Display for CallOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Completed => "completed",
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Aborted => "aborted",
            Self::Waiting => "waiting",
        })
    }
}

record! {
    /// A call has left the queue.
    #[derive(Serialize, Deserialize)]
    pub struct CallStarted {
        /// The tool.
        pub tool: ToolName,
        /// Who called it.
        pub source: CallSource,
        /// The input, cut to the size of a log preview.
        pub input: String,
    }
}

record! {
    /// Slow work has moved on.
    #[derive(Serialize, Deserialize)]
    pub struct Progress {
        /// How much is done, in the work's own unit.
        #[serde(deserialize_with = "crate::json::float::required")]
        pub progress: f64,
        ..
        /// How much there is to do, if that is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[serde(deserialize_with = "crate::json::float::optional")]
        pub total: Option<f64>,
        /// What is being done, for a person.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub message: Option<String>,
    }
}

record! {
    /// A call has ended.
    #[derive(Serialize, Deserialize)]
    pub struct CallFinished {
        /// The tool.
        pub tool: ToolName,
        /// Who called it.
        pub source: CallSource,
        /// How it ended.
        pub outcome: CallOutcome,
        /// Milliseconds since it left the queue.
        #[serde(deserialize_with = "crate::json::float::required")]
        pub duration_ms: f64,
        /// The output, cut to the size of a log preview.
        pub output: String,
    }
}

record! {
    /// A command that had outlived its call has ended.
    #[derive(Serialize, Deserialize)]
    pub struct CommandEnded {
        /// The id by which the model knows it.
        pub session_id: u32,
        /// Its script, cut to the size of a log preview.
        pub command: String,
        /// Its exit code, or -1 if its environment lost it.
        pub exit_code: i32,
    }
}

record! {
    /// A hook of the operator's has run.
    #[derive(Serialize, Deserialize)]
    pub struct HookRan {
        /// Names the hook for a person.
        pub hook: String,
        /// The point at which it ran, as its configuration names it.
        pub point: String,
        /// What came of it.
        pub outcome: HookOutcome,
        /// How long it took, in milliseconds.
        #[serde(deserialize_with = "crate::json::float::required")]
        pub duration_ms: f64,
        ..
        /// Its reason or message, or what went wrong.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub message: Option<String>,
    }
}

/// What came of a hook's run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HookOutcome {
    /// It had no objection.
    Passed,
    /// It changed the input.
    Rewrote,
    /// It blocked a call, a result, input, a compaction or the end of a turn.
    Blocked,
    /// It crashed, ran out of time or gave an answer that means nothing.
    Failed,
}

record! {
    /// The model's plan.
    #[derive(Serialize, Deserialize)]
    pub struct PlanUpdate {
        /// Its steps.
        pub plan: Vec<PlanStep>,
        ..
        /// Why it changed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub explanation: Option<String>,
    }
}

record! {
    /// One step of the model's plan.
    #[derive(Serialize, Deserialize)]
    pub struct PlanStep {
        /// What is to be done.
        pub step: String,
        /// How far it is.
        pub status: PlanStepStatus,
    }
}

/// How far a step of the model's plan is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlanStepStatus {
    /// Not begun.
    Pending,
    /// Begun.
    InProgress,
    /// Done.
    Completed,
}

record! {
    /// What a response cost.
    #[derive(Serialize, Deserialize)]
    pub struct TokenCount {
        /// The response's usage.
        pub usage: TokenUsage,
        /// What is left of the context window, if a limit is known.
        pub tokens_left: Option<u64>,
    }
}

record! {
    /// A step will be tried again.
    #[derive(Serialize, Deserialize)]
    pub struct Retrying {
        /// Which retry this is, from 1.
        pub attempt: u32,
        /// The wait before it.
        pub delay_ms: u64,
        /// What went wrong.
        pub reason: String,
    }
}

/// How grave a diagnostic is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// The work goes on.
    Warning,
    /// The plan should not be used.
    Error,
}

record! {
    /// A problem that the host should see. The model does not.
    #[derive(Eq, Hash, Serialize, Deserialize)]
    pub struct Diagnostic {
        /// How grave it is.
        pub severity: Severity,
        /// What is wrong, and the way out.
        pub message: String,
    }
}

impl Diagnostic {
    /// A problem that does not stop the work.
    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

record! {
    /// An extension's own event.
    #[derive(Serialize, Deserialize)]
    pub struct CustomEvent {
        /// Its name, by convention `extension.what`.
        pub name: String,
        /// Its content.
        pub data: Value,
    }
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TurnOutcome {
    /// The model answered.
    Completed,
    /// The host cancelled it.
    Cancelled,
    /// An error ended it.
    Failed,
    /// It waits for answers, and can go on once it has them.
    Waiting,
}

record! {
    /// A turn has ended.
    #[derive(Serialize, Deserialize)]
    pub struct TurnFinished {
        /// How.
        pub outcome: TurnOutcome,
        /// What all its responses cost.
        pub usage: TokenUsage,
        ..
        /// Why the model's last response ended, if the turn completed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub stop: Option<StopReason>,
        /// The error, if it failed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<String>,
    }
}

macro_rules! into_kind {
    ($($variant:ident($type:ty)),*) => {$(
        impl From<$type> for EventKind {
            fn from(event: $type) -> Self {
                Self::$variant(event)
            }
        }
    )*};
}

into_kind!(
    TurnStarted(TurnStarted),
    CallStarted(CallStarted),
    Progress(Progress),
    Waiting(Waiting),
    CallFinished(CallFinished),
    CommandEnded(CommandEnded),
    HookRan(HookRan),
    PlanUpdated(PlanUpdate),
    PatchPreview(PatchPreview),
    TurnDiff(TurnDiff),
    TokenCount(TokenCount),
    Retrying(Retrying),
    ContextReset(ContextReset),
    Compacted(Compacted),
    Diagnostic(Diagnostic),
    Custom(CustomEvent),
    TurnFinished(TurnFinished)
);

//! What passes through Temporal. A running workflow's history holds these, so a field is only ever added, with a default.
#![allow(unreachable_pub, reason = "the SDK's macros name these in public items")]

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolyard_agent::Answer;
use toolyard_extension_api::telemetry::traceparent;
use toolyard_extension_api::{
    Asks, Decision, OpenQuestion, Resolution, Schema, StopReason, TokenUsage, TruncationPolicy, cut_middle,
};

/// Temporal refuses a payload of 2 MB, and then runs its activity again.
pub(crate) const MAX_BYTES: usize = 1 << 20;
/// For all the answers that wait for an activity, and again for steered input. A new run takes both as its input.
pub(crate) const MAX_BATCH_BYTES: usize = 256 << 10;
const MAX_QUESTIONS: usize = 64;
const PREVIEW: TruncationPolicy = TruncationPolicy::Bytes(1024);

pub(crate) fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |json| json.len())
}

/// What starts a turn: the input of the workflow `ToolyardTurn`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct TurnRequest {
    pub(crate) thread_id: String,
    pub(crate) prompt: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) input_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Schema>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) question_timeout_seconds: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) traceparent: Option<String>,
}

impl TurnRequest {
    /// A turn of this thread, which is made if it is new. Its trace goes on under the current span.
    pub fn new(thread_id: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self {
            thread_id: thread_id.into(),
            prompt: prompt.into(),
            input_id: None,
            output_schema: None,
            question_timeout_seconds: None,
            traceparent: traceparent(),
        }
    }

    /// Names the input, so that starting it again adds nothing: its turn goes on instead, or gives its answer again.
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { input_id: Some(id.into()), ..self }
    }

    /// Asks that the answer be JSON of this shape.
    pub fn with_output_schema(self, schema: impl Into<Schema>) -> Self {
        Self { output_schema: Some(schema.into()), ..self }
    }

    /// Denies each question that has no answer after this long, in whole seconds. By default it waits for ever.
    pub fn with_question_timeout(self, timeout: Duration) -> Self {
        Self { question_timeout_seconds: Some(timeout.as_secs().max(1)), ..self }
    }
}

/// How a completed turn came out: the result of the workflow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnResult {
    /// The model's answer.
    pub text: String,
    /// Whether the text was over 1 MiB, and has lost its middle. The thread's log has all of it.
    pub is_cut: bool,
    /// Why its last response ended.
    pub stop: StopReason,
    /// What all its responses used.
    pub usage: TokenUsage,
    /// Steered input that came after the answer, and so has not reached the thread.
    pub late_input: Vec<String>,
}

impl From<Answer> for TurnResult {
    fn from(Answer { text: whole, stop, usage, .. }: Answer) -> Self {
        let (mut text, mut room) = (whole.as_str().into(), MAX_BYTES);
        // Escapes may make its JSON six times as long.
        while json_bytes(&text) > MAX_BYTES {
            room /= 2;
            text = cut_middle(&whole, TruncationPolicy::Bytes(room));
        }
        Self { text: text.into_owned(), is_cut: room < MAX_BYTES, stop, usage, late_input: Vec::new() }
    }
}

/// A call that waits for an answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaitingCall {
    /// What is asked.
    #[serde(flatten)]
    pub question: OpenQuestion,
    /// Whether that was too large for Temporal, and is only a preview. `Threads::questions` has all of it.
    pub is_cut: bool,
    /// When it will be denied, in seconds since 1970.
    pub deadline: Option<u64>,
    /// Stands for the whole question, so that an answer reaches no other.
    pub(crate) digest: String,
}

pub(crate) fn digest(question: &OpenQuestion) -> String {
    toolyard_thread::digest([&*serde_json::to_vec(question).unwrap_or_default()])
}

impl WaitingCall {
    /// The first of `questions`, within the limit of a payload. The others follow once these have answers.
    pub(crate) fn list(questions: Vec<OpenQuestion>) -> Vec<Self> {
        let share = MAX_BYTES / 2 / questions.len().clamp(1, MAX_QUESTIONS);
        let fitted = |mut question: OpenQuestion| {
            let (digest, is_cut) = (digest(&question), json_bytes(&question) > share);
            if is_cut {
                question.input = cut_middle(&question.input, PREVIEW).into_owned();
            }
            match (is_cut && json_bytes(&question) > share, &mut question.asks) {
                (true, Asks::Approval { reasons, subjects, standing }) => {
                    (*reasons, *subjects, *standing) = Default::default();
                }
                (true, Asks::Answers { questions }) => questions.clear(),
                _ => {}
            }
            Self { question, is_cut, deadline: None, digest }
        };
        questions.into_iter().take(MAX_QUESTIONS).map(fitted).collect()
    }
}

/// What the signal and the update `answer` take.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub(crate) call_id: String,
    allow: Option<bool>,
    /// What the model reads of a denial.
    reason: Option<String>,
    /// In place of `allow`, for any kind of answer.
    resolution: Option<Resolution>,
}

impl Reply {
    pub(crate) fn new(call_id: String, resolution: Resolution) -> Self {
        Self { call_id, allow: None, reason: None, resolution: Some(resolution) }
    }

    pub(crate) fn resolution(&self) -> Option<Resolution> {
        match (self.allow, &self.resolution) {
            (Some(true), None) => Some(Decision::Allow.into()),
            (Some(false), None) => Some(Decision::Deny(self.reason.clone().unwrap_or_default()).into()),
            (None, resolution) => resolution.clone(),
            (Some(_), Some(_)) => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Given {
    pub(crate) call_id: String,
    pub(crate) digest: String,
    pub(crate) resolution: Resolution,
}

/// Steered input, each with its number in the turn.
pub(crate) type Steered = Vec<(u64, String)>;

/// Names a turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TurnKey {
    pub(crate) thread_id: String,
    /// Under which the log has its prompt. By default the id of the workflow's first run.
    pub(crate) input_id: String,
    /// Of the run in which the count of steered input began.
    pub(crate) run_id: String,
    pub(crate) traceparent: Option<String>,
}

/// The input of the activity that drives a turn until it waits or ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stretch {
    pub(crate) turn: TurnKey,
    /// Until the log is known to have it.
    pub(crate) request: Option<TurnRequest>,
    /// Which copy of the log has the turn, if workers keep their own.
    pub(crate) copy: Option<String>,
    pub(crate) answers: Vec<Given>,
    pub(crate) steered: Steered,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stretched {
    pub(crate) stop: Stop,
    pub(crate) copy: Option<String>,
    /// The steered input below this number is in the log.
    pub(crate) steered_below: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    Answered(TurnResult),
    /// With no question, it has only paused.
    Waiting(Vec<WaitingCall>),
}

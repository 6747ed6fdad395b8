//! What each scripted API implements, and what it is given.

use serde_json::{Value, json};
use toolyard_extension_api::{ModelError, Prompt, TokenUsage};

use super::field::{Checked, Field};
use super::model::Model;
use super::options::Options;
use super::segment::Segment;
use crate::loopback::{self, Step};
use crate::reply::Beat;

/// A request, with all that decides which rules hold for it.
pub(super) struct Incoming<'a> {
    pub(super) http: &'a loopback::Request,
    pub(super) body: Field<'a>,
    /// The model's name, as it was sent.
    pub(super) name: &'a str,
    pub(super) model: Model,
    pub(super) segments: Vec<Segment<'a>>,
    pub(super) options: Options,
}

pub(super) struct Answer {
    /// Counts the server's responses, for ids.
    pub(super) number: usize,
    pub(super) beats: Vec<Beat>,
    pub(super) usage: Option<TokenUsage>,
}

/// One model API, from the server's side.
pub(super) trait Api: Send + Sync {
    /// The path that it serves, below the base URL.
    fn path(&self) -> &'static str;

    /// Whether every call must be a plain function call.
    fn only_functions(&self) -> bool {
        true
    }

    /// Whether Claude's limits hold under any model's name, and an output says that its call failed.
    fn is_anthropic(&self) -> bool {
        false
    }

    /// Reads a request, or says what is wrong with its form.
    fn read(&self, request: &Incoming<'_>) -> Checked<Prompt>;

    /// The further rules, for a request that could be read.
    fn check(&self, request: &Incoming<'_>) -> Checked;

    /// The body of a refusal.
    fn error(&self, error: &ModelError) -> Value;

    /// The message for a request that is over the context window.
    fn overflow(&self, tokens: u64, window: u64) -> String;

    /// A model in `/models`. OpenAI's own has no window, so this has the fields of OpenRouter and vLLM.
    fn listed(&self, name: &str, window: u64) -> Value {
        json!({"id": name, "object": "model", "context_length": window, "max_model_len": window})
    }

    /// The event stream that answers `request`.
    fn stream(&self, request: &Incoming<'_>, answer: Answer) -> Vec<Step>;
}

pub(super) fn require_stream(body: &Value) -> Checked {
    if body["stream"] == true {
        Ok(())
    } else {
        Err("the scripted server only streams: send `stream: true`".into())
    }
}

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolyard_extension_api::{Schema, ToolSpec};

use super::content::{Block, Cacheable};
use super::conversation::{Conversation, Turn};
use super::output_schema::enforceable;
use super::tools;
use crate::api::Request;

/// The API has no default of its own.
const DEFAULT_MAX_TOKENS: u64 = 32_000;
/// What the default leaves for the answer beyond a thinking budget.
const ANSWER_TOKENS: u64 = 4096;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: u64,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Cacheable<Block<'a>>>,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinking: Option<Thinking>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    output_config: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Disabled,
    Adaptive,
    Enabled { budget_tokens: u64 },
}

pub(super) fn body(request: &Request<'_>) -> serde_json::Result<Vec<u8>> {
    let Request { model, sampling, prompt, lowered } = request;
    let mut output_config = Map::new();
    let mut schema_in_words = None;
    if let Some(schema) = &prompt.output_schema {
        if let Some(schema) = enforceable(schema) {
            output_config.insert("format".into(), json!({"type": "json_schema", "schema": schema}));
        } else {
            schema_in_words =
                Some(format!("Give your final answer as bare JSON of this schema: {}", **schema));
        }
    }
    let instructions = prompt.instructions.as_deref().into_iter().chain(schema_in_words.as_deref());
    let Conversation { system, messages, has_calls, .. } = Conversation::new(instructions, lowered.input());

    let (offered, placeholder);
    let (tools, tool_choice) = if !lowered.tools().is_empty() {
        offered = tools::json(lowered.tools());
        let tools = offered.as_deref().map_err(serde::ser::Error::custom)?;
        let parallel = prompt.parallel_tool_calls && model.supports_parallel_tool_calls;
        (Some(tools), Some(json!({"type": "auto", "disable_parallel_tool_use": !parallel})))
    } else if has_calls {
        // Some servers refuse calls in the history of a request that declares no tool.
        let spec = ToolSpec::function("no_tools", "No tool can be called now.", Schema::no_parameters());
        placeholder = tools::json(&vec![spec].into());
        (Some(placeholder.as_deref().map_err(serde::ser::Error::custom)?), Some(json!({"type": "none"})))
    } else {
        (None, None)
    };

    let thinking = sampling.reasoning_effort.as_deref().map(|effort| match effort.parse() {
        Ok(budget_tokens) => Thinking::Enabled { budget_tokens },
        Err(_) if effort == "none" => Thinking::Disabled,
        Err(_) => {
            output_config.insert("effort".into(), effort.into());
            Thinking::Adaptive
        }
    });
    serde_json::to_vec(&Body {
        model: &model.name,
        max_tokens: sampling.max_output_tokens.unwrap_or_else(|| max_tokens(model.context_window, thinking)),
        stream: true,
        tools,
        tool_choice,
        system,
        messages,
        thinking,
        output_config,
        // The API refuses a temperature while the model thinks.
        temperature: sampling.temperature.filter(|_| thinking.is_none_or(|mode| mode == Thinking::Disabled)),
    })
}

fn max_tokens(context_window: Option<u64>, thinking: Option<Thinking>) -> u64 {
    // Some servers refuse a request whose input and limit together pass the window.
    let tokens =
        context_window.map_or(DEFAULT_MAX_TOKENS, |window| (window / 4).clamp(1, DEFAULT_MAX_TOKENS));
    match thinking {
        Some(Thinking::Enabled { budget_tokens }) => tokens.max(budget_tokens.saturating_add(ANSWER_TOKENS)),
        _ => tokens,
    }
}

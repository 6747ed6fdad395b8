use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use toolyard_extension_api::{Schema, ToolSpec, strict_mode_fault};

use super::Dialect;
use super::messages::{self, WireMessage};
use crate::api::Request;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<WireMessage<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parallel_tool_calls: Option<bool>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Schema,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    strict: bool,
}

/// The key under which a tool list keeps its JSON for this API.
#[derive(Clone, PartialEq)]
struct ChatTools;

fn tools_json(specs: &[ToolSpec]) -> serde_json::Result<Box<RawValue>> {
    let tools = specs.iter().flat_map(ToolSpec::functions).map(|spec| Tool {
        function: Function {
            name: &spec.name,
            description: &spec.description,
            parameters: &spec.parameters,
            strict: spec.strict,
        },
    });
    to_raw_value(&tools.collect::<Vec<_>>())
}

pub(super) fn body(request: &Request<'_>, dialect: Dialect) -> serde_json::Result<Vec<u8>> {
    let Request { model, sampling, prompt, lowered } = request;
    let openai = dialect == Dialect::OpenAi;
    let json = lowered.tools().derived(&ChatTools, tools_json);
    let json = (*json).as_deref().map_err(serde::ser::Error::custom)?;
    // An empty list is refused, and so is `parallel_tool_calls` without a list.
    let tools = (!lowered.tools().is_empty()).then_some(json);
    let response_format = prompt.output_schema.as_ref().map(|schema| {
        let strict = strict_mode_fault(schema).is_none();
        json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": strict, "schema": schema}})
    });
    let items = lowered.input().map(|entry| &entry.item);
    serde_json::to_vec(&Body {
        model: &model.name,
        messages: messages::write(prompt.instructions.as_deref(), items, dialect),
        tools,
        parallel_tool_calls: tools.map(|_| prompt.parallel_tool_calls && model.supports_parallel_tool_calls),
        stream: true,
        stream_options: (dialect != Dialect::Mistral).then(|| json!({"include_usage": true})),
        prompt_cache_key: prompt.cache_key.as_deref().filter(|_| openai),
        reasoning_effort: sampling.reasoning_effort.as_deref(),
        response_format,
        temperature: sampling.temperature,
        max_tokens: sampling.max_output_tokens.filter(|_| !openai),
        max_completion_tokens: sampling.max_output_tokens.filter(|_| openai),
    })
}

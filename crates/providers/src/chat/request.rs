use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use toolyard_extension_api::{Json, Schema, ToolSpec};

use super::messages::{self, WireMessage};
use crate::api::Request;
use crate::draft::{Choice, Draft, Fields, Format, Named, Thinking};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<WireMessage<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a RawValue>,
    stream: bool,
    #[serde(flatten)]
    fields: Fields,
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

pub(super) fn body(request: &Request<'_>) -> serde_json::Result<Vec<u8>> {
    let Request { model, draft, lowered } = request;
    let Draft { prompt, settings, quirks, .. } = draft;
    let json = lowered.tools().derived(&ChatTools, tools_json);
    let json = (*json).as_deref().map_err(serde::ser::Error::custom)?;
    // An empty list is refused, and so are `tool_choice` and `parallel_tool_calls` without a list.
    let tools = (!lowered.tools().is_empty()).then_some(json);
    let parallel = prompt.parallel_tool_calls && model.supports_parallel_tool_calls;
    let response_format = draft.format.as_ref().map(|format| match format {
        Format::Schema(schema) => {
            Json::object([("json_schema", Format::described(schema))]).with("type", "json_schema")
        }
        Format::AnyObject => Json::object([("type", "json_object")]),
    });
    let reasoning = match settings.thinking {
        Thinking::Off if quirks.thinking_switch => ("thinking", json!({"type": "disabled"})),
        _ => ("reasoning_effort", settings.thinking.effort().into()),
    };
    serde_json::to_vec(&Body {
        model: &model.name,
        messages: messages::write(draft, lowered.input().map(|entry| &entry.item)),
        tools,
        stream: true,
        fields: draft.fields(
            [
                ("tool_choice", tools.map(|_| tool_choice(&draft.choice)).into()),
                (
                    "parallel_tool_calls",
                    (tools.is_some() && quirks.parallel_tool_calls).then_some(parallel).into(),
                ),
                ("stream_options", quirks.stream_options.then(|| json!({"include_usage": true})).into()),
                (quirks.limit_field, settings.max_output_tokens.into()),
                reasoning,
            ],
            ("response_format", response_format),
        ),
    })
}

fn tool_choice(choice: &Choice) -> Value {
    let named = |tool: &Named| json!({"type": "function", "function": {"name": tool.name}});
    match choice {
        Choice::Auto => Value::Null,
        Choice::None => "none".into(),
        Choice::Required => "required".into(),
        Choice::Tool(tool) => named(tool),
        Choice::Subset(tools) => {
            let tools: Value = tools.iter().map(named).collect();
            json!({"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools}})
        }
    }
}

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};
use toolyard_extension_api::{Carried, Json, Schema, ToolSpec};
use toolyard_lowering::Lowered;

use super::messages::Messages;
use crate::api::Request;
use crate::body::{Body, Elements};
use crate::draft::{Choice, Draft, Format, Named, Thinking};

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

fn write_tools(specs: &[ToolSpec]) -> serde_json::Result<Elements> {
    let tools = specs.iter().flat_map(ToolSpec::functions).map(|spec| Tool {
        function: Function {
            name: &spec.name,
            description: &spec.description,
            parameters: &spec.parameters,
            strict: spec.strict,
        },
    });
    Elements::of(tools)
}

/// The messages that are kept from one request to the next, and the rest.
fn messages(draft: &Draft, lowered: &Lowered<'_>) -> serde_json::Result<[Elements; 2]> {
    let settled = lowered.settled_input();
    draft.carry(settled, |written: &mut Carried<Elements>| {
        let new = settled.shared_from(written.entries).map(|entry| &entry.item);
        let new = Messages::write(draft, written.entries, new);
        if let Some((messages, entries)) = new.before_last_response() {
            let mut longer = std::mem::take(written);
            longer.value.extend(messages)?;
            longer.entries += entries;
            *written = longer;
        }
        let open = lowered.input_from(written.entries).map(|entry| &entry.item);
        Ok([written.value.clone(), Elements::of(Messages::write(draft, written.entries, open).all())?])
    })
}

pub(super) fn body(request: &Request<'_>) -> serde_json::Result<Vec<Bytes>> {
    let Request { model, draft, lowered } = request;
    let Draft { prompt, settings, quirks, .. } = draft;
    // An empty list is refused, and so are `tool_choice` and `parallel_tool_calls` without a list.
    let has_tools = !lowered.tools().is_empty();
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
    let mut body = Body::default();
    body.field("model", &model.name)?;
    body.list("messages", messages(draft, lowered)?)?;
    if has_tools {
        body.list("tools", [Elements::of_tools(lowered.tools(), "chat", write_tools)?])?;
    }
    body.field("stream", &true)?;
    body.finish(&draft.fields(
        [
            ("tool_choice", has_tools.then(|| tool_choice(&draft.choice)).into()),
            ("parallel_tool_calls", (has_tools && quirks.parallel_tool_calls).then_some(parallel).into()),
            ("stream_options", quirks.stream_options.then(|| json!({"include_usage": true})).into()),
            (quirks.limit_field, settings.max_output_tokens.into()),
            reasoning,
        ],
        ("response_format", response_format),
    ))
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

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolyard_extension_api::{Json, Schema, ToolSpec};

use super::content::{Block, Cacheable};
use super::conversation::{Conversation, Turn};
use super::tools;
use crate::api::Request;
use crate::draft::{Choice, Draft, Fields, Format, Settings, Thinking, group};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Cacheable<Block<'a>>>,
    messages: Vec<Turn<'a>>,
    #[serde(flatten)]
    fields: Fields,
}

pub(super) fn body(request: &Request<'_>) -> serde_json::Result<Vec<u8>> {
    let Request { model, draft, lowered } = request;
    let Draft { prompt, settings, .. } = draft;
    let instructions = draft.instructions().into_iter();
    let Conversation { system, messages, has_calls, .. } = Conversation::new(instructions, lowered.input());

    let (offered, placeholder);
    let (tools, tool_choice) = if !lowered.tools().is_empty() {
        offered = tools::json(lowered.tools());
        let tools = offered.as_deref().map_err(serde::ser::Error::custom)?;
        let parallel = prompt.parallel_tool_calls && model.supports_parallel_tool_calls;
        (Some(tools), Some(tool_choice(&draft.choice, parallel)))
    } else if has_calls {
        // Some servers refuse calls in the history of a request that declares no tool.
        let spec = ToolSpec::function("no_tools", "No tool can be called now.", Schema::no_parameters());
        placeholder = tools::json(&vec![spec].into());
        (Some(placeholder.as_deref().map_err(serde::ser::Error::custom)?), Some(json!({"type": "none"})))
    } else {
        (None, None)
    };

    let format = match &draft.format {
        Some(Format::Schema(schema)) => {
            Some(Json::object([("schema", schema.json())]).with("type", "json_schema"))
        }
        _ => None,
    };
    let effort = settings.thinking.effort().filter(|_| settings.thinking != Thinking::Off);
    let output = [("effort", effort.map(Json::from)), ("format", format)];
    let output: Vec<_> = output.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    serde_json::to_vec(&Body {
        model: &model.name,
        stream: true,
        tools,
        system,
        messages,
        fields: draft.fields(
            [
                ("max_tokens", settings.max_output_tokens.into()),
                ("tool_choice", tool_choice.into()),
                ("thinking", thinking(settings)),
            ],
            ("output_config", (!output.is_empty()).then(|| Json::object(output))),
        ),
    })
}

fn tool_choice(choice: &Choice, parallel: bool) -> Value {
    let (kind, name) = match choice {
        Choice::None => return json!({"type": "none"}),
        Choice::Auto | Choice::Subset(_) => ("auto", None),
        Choice::Required => ("any", None),
        Choice::Tool(tool) => ("tool", Some(&*tool.name)),
    };
    group([("type", kind.into()), ("name", name.into()), ("disable_parallel_tool_use", (!parallel).into())])
}

fn thinking(settings: &Settings) -> Value {
    let (kind, budget) = match settings.thinking {
        Thinking::Unset if settings.summary.is_none() => return Value::Null,
        Thinking::Unset | Thinking::Level(_) => ("adaptive", None),
        Thinking::Off => ("disabled", None),
        Thinking::Budget(tokens) => ("enabled", Some(tokens)),
    };
    let display = settings.summary.map(|_| "summarized");
    group([("type", kind.into()), ("budget_tokens", budget.into()), ("display", display.into())])
}

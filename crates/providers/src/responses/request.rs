use serde::Serialize;
use serde_json::{Value, json};
use toolyard_extension_api::{Json, ResponseItem, ToolList};

use crate::api::Request;
use crate::draft::{Choice, Draft, Fields, Format, Named, group};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: Vec<Input<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a ToolList>,
    stream: bool,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Input<'a> {
    AdditionalTools {
        role: &'static str,
        tools: &'a ToolList,
    },
    /// The instructions, where the field of that name will not do.
    Message {
        role: &'static str,
        content: [Value; 1],
    },
    #[serde(untagged)]
    Item(&'a ResponseItem),
}

pub(super) fn body(request: &Request<'_>, lite: bool) -> serde_json::Result<Vec<u8>> {
    let Request { model, draft, lowered } = request;
    let Draft { prompt, settings, .. } = draft;
    let tools = lowered.tools();
    let as_message = lite || draft.marks_instructions();
    let opening = draft.instructions().filter(|_| as_message).map(|text| {
        let breakpoint = draft.marks_instructions().then(|| json!({"mode": "explicit"}));
        let part = [
            ("type", "input_text".into()),
            ("text", text.into()),
            ("prompt_cache_breakpoint", breakpoint.into()),
        ];
        Input::Message { role: "developer", content: [group(part)] }
    });
    let lite_tools = lite.then_some(Input::AdditionalTools { role: "developer", tools });
    let items = lowered.input().map(|entry| Input::Item(&entry.item));
    let format = draft.format.as_ref().map(|format| match format {
        Format::Schema(schema) => Format::described(schema).with("type", "json_schema"),
        Format::AnyObject => Json::object([("type", "json_object")]),
    });
    let reasoning = group([
        ("effort", settings.thinking.effort().into()),
        ("summary", json!(settings.summary)),
        ("context", lite.then_some("all_turns").into()),
    ]);
    serde_json::to_vec(&Body {
        model: &model.name,
        instructions: draft.instructions().filter(|_| !as_message),
        input: lite_tools.into_iter().chain(opening).chain(items).collect(),
        tools: (!lite).then_some(tools),
        stream: true,
        fields: draft.fields(
            [
                ("tool_choice", (!tools.is_empty()).then(|| tool_choice(&draft.choice)).into()),
                (
                    "parallel_tool_calls",
                    (prompt.parallel_tool_calls && model.supports_parallel_tool_calls && !lite).into(),
                ),
                // The server keeps nothing, so reasoning must come back in a form that can be sent again.
                ("store", false.into()),
                ("include", json!(["reasoning.encrypted_content"])),
                ("reasoning", reasoning),
                ("max_output_tokens", settings.max_output_tokens.into()),
            ],
            ("text", format.map(|format| Json::object([("format", format)]))),
        ),
    })
}

fn tool_choice(choice: &Choice) -> Value {
    let named = |tool: &Named| json!({"type": tool.kind, "name": tool.name});
    match choice {
        Choice::Auto => "auto".into(),
        Choice::None => "none".into(),
        Choice::Required => "required".into(),
        Choice::Tool(tool) => named(tool),
        Choice::Subset(tools) => {
            json!({"type": "allowed_tools", "mode": "auto", "tools": tools.iter().map(named).collect::<Value>()})
        }
    }
}

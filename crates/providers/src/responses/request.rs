use std::sync::Mutex;

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};
use toolyard_base::lock;
use toolyard_extension_api::{Carried, Json, ToolList};
use toolyard_lowering::Lowered;

use crate::api::Request;
use crate::body::{Body, Elements};
use crate::draft::{Choice, Draft, Format, Named, group};

struct ToolsJson(ToolList);

impl AsRef<[u8]> for ToolsJson {
    fn as_ref(&self) -> &[u8] {
        self.0.json().get().as_bytes()
    }
}

/// What precedes the conversation.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Opening<'a> {
    AdditionalTools {
        role: &'static str,
        tools: &'a ToolList,
    },
    /// The instructions, where the field of that name will not do.
    Message {
        role: &'static str,
        content: [Value; 1],
    },
}

/// The instructions of a client's last request, as JSON. Most of its threads have the same.
#[derive(Default)]
pub(super) struct Instructions(Mutex<(String, Elements)>);

impl Instructions {
    fn encoded(&self, text: &str) -> serde_json::Result<Elements> {
        let mut last = lock(&self.0);
        if last.0 != text {
            *last = (text.to_owned(), Elements::of([text])?);
        }
        Ok(last.1.clone())
    }
}

pub(super) fn body(
    request: &Request<'_>,
    lite: bool,
    instructions: &Instructions,
) -> serde_json::Result<Vec<Bytes>> {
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
        Opening::Message { role: "developer", content: [group(part)] }
    });
    let lite_tools = lite.then_some(Opening::AdditionalTools { role: "developer", tools });
    let format = draft.format.as_ref().map(|format| match format {
        Format::Schema(schema) => Format::described(schema).with("type", "json_schema"),
        Format::AnyObject => Json::object([("type", "json_object")]),
    });
    let reasoning = group([
        ("effort", settings.thinking.effort().into()),
        ("summary", json!(settings.summary)),
        ("context", lite.then_some("all_turns").into()),
    ]);
    let mut body = Body::default();
    body.field("model", &model.name)?;
    if let Some(text) = draft.instructions().filter(|_| !as_message) {
        body.shared_field("instructions", instructions.encoded(text)?)?;
    }
    let [settled, open] = items(lowered)?;
    body.list("input", [Elements::of(lite_tools.into_iter().chain(opening))?, settled, open])?;
    if !lite {
        body.shared_field("tools", ToolsJson(tools.clone()))?;
    }
    body.field("stream", &true)?;
    body.finish(&draft.fields(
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
    ))
}

fn items(lowered: &Lowered<'_>) -> serde_json::Result<[Elements; 2]> {
    let settled = lowered.settled_input();
    settled.carry(&(), |written: &mut Carried<Elements>| {
        for entry in settled.shared_from(written.entries) {
            written.value.extend([&entry.item])?;
            written.entries += 1;
        }
        let open = lowered.input_from(written.entries).map(|entry| &entry.item);
        Ok([written.value.clone(), Elements::of(open)?])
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

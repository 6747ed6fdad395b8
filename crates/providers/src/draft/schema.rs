//! An answer's schema goes to the server where it can be enforced, and else to the model in words.

use toolyard_extension_api::{Json, Prompt, ResponseItem, Schema, ToolChoice, ToolList, strict_mode_fault};
use toolyard_lowering::has_rich_pattern;

use crate::WireApi;
use crate::messages::enforceable;
use crate::quirks::Schemas;

/// What the server is to hold an answer to.
pub(crate) enum Format {
    Schema(Schema),
    AnyObject,
}

impl Format {
    /// The fields that describe a schema on both of OpenAI's APIs.
    pub(crate) fn described(schema: &Schema) -> Json {
        Json::object([("name", "answer")])
            .with("schema", schema.json())
            .with("strict", strict_mode_fault(schema).is_none())
    }
}

/// Takes the prompt's schema. Where it excludes tools and the model may call none, the tools go too.
pub(super) fn fit(prompt: &mut Prompt, api: WireApi, schemas: Schemas) -> Option<Format> {
    let schema = prompt.output_schema.take()?;
    let root = schema.json().view();
    let is_object = root.at("type") == "object" && ROOT_KEYWORDS.iter().all(|key| root.get(key).is_none());
    let mut format = match (api, schemas) {
        (_, Schemas::Never) => None,
        (WireApi::Messages, _) => enforceable(&schema).map(Format::Schema),
        (WireApi::Chat, Schemas::ObjectOnChat) => is_object.then_some(Format::AnyObject),
        (_, Schemas::WithTools) if !is_object => None,
        _ => (!has_rich_pattern(&schema)).then(|| Format::Schema(schema.clone())),
    };
    let clashes = schemas != Schemas::WithTools && !prompt.tools.is_empty();
    if clashes && prompt.tool_choice != ToolChoice::None {
        format = None;
    } else if clashes && format.is_some() {
        take_tools(prompt);
    }
    if clashes || !matches!(format, Some(Format::Schema(_))) {
        let words = format!("Give your final answer as bare JSON of this schema: {schema}");
        let before = prompt.instructions.as_deref().filter(|text| !text.trim().is_empty());
        prompt.instructions =
            Some(before.into_iter().chain([&*words]).collect::<Vec<_>>().join("\n\n").into());
    }
    format
}

/// The hits of earlier searches would join the list, so they go too.
fn take_tools(prompt: &mut Prompt) {
    prompt.tools = ToolList::default();
    let entries = prompt.input.iter().cloned().map(|mut entry| {
        if let ResponseItem::ToolSearchOutput(search) = &mut entry.item {
            search.tools.clear();
            entry.note.get_or_insert_with(|| "The tools that this found are not on offer now.".into());
        }
        entry
    });
    prompt.input = entries.collect();
}

/// OpenAI refuses these at a schema's root.
const ROOT_KEYWORDS: [&str; 5] = ["anyOf", "oneOf", "allOf", "enum", "not"];

//! Writes lowered items as messages. Text is borrowed, since the whole history is written at every step.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;
use toolyard_extension_api::{ContentItem, FunctionCall, Message, MessageRole, OutputBody, ResponseItem};

use super::reasoning::Replay;
use super::{Dialect, EXTRA_CONTENT};

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub(super) enum WireMessage<'a> {
    System { content: Cow<'a, str> },
    User { content: Content<'a> },
    Assistant(Assistant<'a>),
    Tool { tool_call_id: &'a str, content: Cow<'a, str> },
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Part<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: Image<'a> },
}

#[derive(Serialize)]
pub(super) struct Image<'a> {
    url: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<&'a str>,
}

/// All the items of one response.
#[derive(Default, Serialize)]
pub(super) struct Assistant<'a> {
    content: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(flatten)]
    reasoning: Replay<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(super) fn write<'a>(
    instructions: Option<&'a str>,
    items: impl Iterator<Item = &'a ResponseItem>,
    dialect: Dialect,
) -> Vec<WireMessage<'a>> {
    let instructions = instructions.filter(|text| !text.is_empty());
    let mut wire = Vec::from_iter(instructions.map(|text| WireMessage::System { content: text.into() }));
    let mut assistant = Assistant::default();
    for item in items {
        match item {
            ResponseItem::Reasoning(item) => assistant.reasoning.add(&item.extra),
            ResponseItem::FunctionCall(call) => assistant.tool_calls.push(Call::of(call)),
            ResponseItem::Message(message) if message.role == MessageRole::Assistant => {
                assistant.say(joined(&message.content, ""));
            }
            ResponseItem::Message(message) => {
                assistant.end(&mut wire);
                add_message(&mut wire, message, dialect);
            }
            ResponseItem::FunctionCallOutput(output) => {
                assistant.end(&mut wire);
                let content = match &output.output {
                    OutputBody::Text(text) => text.into(),
                    body => body.text().into(),
                };
                wire.push(WireMessage::Tool { tool_call_id: &output.call_id, content });
            }
            _ => {}
        }
    }
    assistant.end(&mut wire);
    wire
}

/// Many chat templates take one system message, at the head, so later words of the host go as the user's.
fn add_message<'a>(wire: &mut Vec<WireMessage<'a>>, message: &'a Message, dialect: Dialect) {
    if message.content.iter().any(|part| matches!(part, ContentItem::InputImage(_))) {
        let content = Content::Parts(message.content.iter().filter_map(Part::of).collect());
        return wire.push(WireMessage::User { content });
    }
    let text = joined(&message.content, "\n");
    let from_host = message.role != MessageRole::User;
    match wire.as_mut_slice() {
        [WireMessage::System { content }] if from_host => add_paragraph(content, &text),
        before if from_host && (before.is_empty() || dialect == Dialect::OpenAi) => {
            wire.push(WireMessage::System { content: text });
        }
        _ => wire.push(WireMessage::User { content: Content::Text(text) }),
    }
}

fn joined<'a>(parts: &'a [ContentItem], separator: &str) -> Cow<'a, str> {
    match parts {
        [part] => part.as_text().unwrap_or_default().into(),
        _ => parts.iter().filter_map(ContentItem::as_text).collect::<Vec<_>>().join(separator).into(),
    }
}

fn add_paragraph(text: &mut Cow<'_, str>, more: &str) {
    text.to_mut().extend(["\n\n", more]);
}

impl<'a> Assistant<'a> {
    fn say(&mut self, text: Cow<'a, str>) {
        match &mut self.content {
            _ if text.is_empty() => {}
            Some(content) => add_paragraph(content, &text),
            None => self.content = Some(text),
        }
    }

    /// A message with neither text nor calls is refused, so it is left out.
    fn end(&mut self, wire: &mut Vec<WireMessage<'a>>) {
        let message = std::mem::take(self);
        if message.content.is_some() || !message.tool_calls.is_empty() {
            wire.push(WireMessage::Assistant(message));
        }
    }
}

impl<'a> Call<'a> {
    fn of(call: &'a FunctionCall) -> Self {
        let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        Self {
            id: &call.call_id,
            function: Function { name: &call.name, arguments },
            extra_content: call.extra.get(EXTRA_CONTENT),
        }
    }
}

impl<'a> Part<'a> {
    fn of(part: &'a ContentItem) -> Option<Self> {
        let ContentItem::InputImage(image) = part else {
            return part.as_text().filter(|text| !text.is_empty()).map(|text| Self::Text { text });
        };
        // Only the Responses API knows `original`.
        let detail = image.detail.as_deref().map(|detail| if detail == "original" { "high" } else { detail });
        Some(Self::ImageUrl { image_url: Image { url: &image.image_url, detail } })
    }
}

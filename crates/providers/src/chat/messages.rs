//! Writes lowered items as messages.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};
use toolyard_extension_api::{ContentItem, FunctionCall, Message, MessageRole, OutputBody, ResponseItem};

use super::fields::EXTRA_CONTENT;
use super::reasoning::Replay;
use crate::api::{CLOSING, OPENING};
use crate::draft::Draft;
use crate::quirks::Quirks;

/// Where roles must alternate, it parts outputs from a user message.
const AFTER_OUTPUTS: &str = "I have the results.";
/// Gemini's signature for a call that it did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub(super) enum WireMessage<'a> {
    System { content: Content<'a> },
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
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        prompt_cache_breakpoint: Option<Value>,
    },
    ImageUrl {
        image_url: Image<'a>,
    },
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
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}

/// The messages of a conversation, or of its end from one response on.
pub(super) struct Messages<'a> {
    wire: Vec<WireMessage<'a>>,
    /// The response that is being gathered.
    assistant: Assistant<'a>,
    quirks: &'a Quirks,
    has_head: bool,
    /// How many items have been added, and how many of them precede the response that is being gathered.
    items: usize,
    response_start: usize,
    /// How many messages and items precede the last response.
    last_response: Option<(usize, usize)>,
}

impl<'a> Messages<'a> {
    /// `skipped` items precede these.
    pub(super) fn write(
        draft: &'a Draft,
        skipped: usize,
        items: impl Iterator<Item = &'a ResponseItem>,
    ) -> Self {
        let has_head = skipped == 0;
        let head = draft.instructions().filter(|_| has_head).map(|text| match text.into() {
            text if draft.marks_instructions() => Content::Parts(vec![Part::Text {
                text,
                prompt_cache_breakpoint: Some(json!({"mode": "explicit"})),
            }]),
            text => Content::Text(text),
        });
        let mut this = Self {
            wire: Vec::from_iter(head.map(|content| WireMessage::System { content })),
            assistant: Assistant::default(),
            quirks: &draft.quirks,
            has_head,
            items: 0,
            response_start: 0,
            last_response: None,
        };
        for item in items {
            this.add(item);
            this.items += 1;
        }
        this.end_response();
        if !draft.quirks.free_roles && matches!(this.wire.last(), Some(WireMessage::Assistant(_))) {
            this.wire.push(WireMessage::User { content: Content::Text(CLOSING.into()) });
        }
        this
    }

    pub(super) fn all(&self) -> &[WireMessage<'a>] {
        &self.wire
    }

    /// The messages that no later item can change, and the number of items that they stand for.
    pub(super) fn before_last_response(&self) -> Option<(&[WireMessage<'a>], usize)> {
        let (messages, items) = self.last_response.filter(|(_, items)| *items > 0)?;
        Some((&self.wire[..messages], items))
    }

    fn add(&mut self, item: &'a ResponseItem) {
        match item {
            ResponseItem::Reasoning(item) => self.assistant.reasoning.add(&item.extra),
            ResponseItem::FunctionCall(call) => self.assistant.tool_calls.push(Call::of(call)),
            ResponseItem::Message(message) if message.role == MessageRole::Assistant => {
                self.assistant.say(joined(&message.content, ""));
            }
            ResponseItem::Message(message) => self.add_message(message),
            ResponseItem::FunctionCallOutput(output) => {
                self.end_response();
                let content = match &output.output {
                    OutputBody::Text(text) => text.into(),
                    body => body.text().into(),
                };
                self.wire.push(WireMessage::Tool { tool_call_id: &output.call_id, content });
            }
            _ => {}
        }
    }

    /// Many chat templates take one system message, at the head, so later words of the host go as the user's.
    fn add_message(&mut self, message: &'a Message) {
        let has_image = message.content.iter().any(|part| matches!(part, ContentItem::InputImage(_)));
        let more = match joined(&message.content, "\n") {
            _ if has_image => Content::Parts(message.content.iter().filter_map(Part::of).collect()),
            text if text.trim().is_empty() => return,
            text => Content::Text(text),
        };
        self.end_response();
        let as_system =
            message.role != MessageRole::User && !has_image && (self.quirks.free_roles || self.is_at_head());
        if !self.quirks.free_roles && matches!(self.wire.last(), Some(WireMessage::Tool { .. })) {
            self.push_response(Assistant { content: Some(AFTER_OUTPUTS.into()), ..Assistant::default() });
        }
        match (self.wire.last_mut(), as_system) {
            (Some(WireMessage::System { content }), true) | (Some(WireMessage::User { content }), false) => {
                content.append(more);
            }
            (_, true) => self.wire.push(WireMessage::System { content: more }),
            (_, false) => self.wire.push(WireMessage::User { content: more }),
        }
    }

    fn is_at_head(&self) -> bool {
        self.has_head && matches!(self.wire[..], [] | [WireMessage::System { .. }])
    }

    /// A message with neither text nor calls is refused, so it is left out.
    fn end_response(&mut self) {
        let message = std::mem::take(&mut self.assistant);
        // The item that ends a response is no part of the next.
        let start = std::mem::replace(&mut self.response_start, self.items + 1);
        if message.content.is_some() || !message.tool_calls.is_empty() {
            self.push_response(message);
            self.last_response = Some((self.wire.len() - 1, start));
        }
    }

    fn push_response(&mut self, mut message: Assistant<'a>) {
        if !self.quirks.free_roles && self.is_at_head() {
            self.wire.push(WireMessage::User { content: Content::Text(OPENING.into()) });
        }
        // What another model made, or this one without thinking, lacks what these servers insist on.
        if self.quirks.thinking_switch {
            message.reasoning.require_content();
        }
        if let Some(call) = message.tool_calls.first_mut().filter(|_| self.quirks.signed_calls) {
            call.extra_content
                .get_or_insert_with(|| Cow::Owned(json!({"google": {"thought_signature": UNSIGNED}})));
        }
        self.wire.push(WireMessage::Assistant(message));
    }
}

impl<'a> Content<'a> {
    fn append(&mut self, more: Self) {
        if let (Self::Text(text), Self::Text(more)) = (&mut *self, &more) {
            return add_paragraph(text, more);
        }
        let mut parts = std::mem::replace(self, Self::Parts(Vec::new())).into_parts();
        parts.extend(more.into_parts());
        *self = Self::Parts(parts);
    }

    fn into_parts(self) -> Vec<Part<'a>> {
        match self {
            Self::Text(text) => vec![Part::text(text)],
            Self::Parts(parts) => parts,
        }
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
            _ if text.trim().is_empty() => {}
            Some(content) => add_paragraph(content, &text),
            None => self.content = Some(text),
        }
    }
}

impl<'a> Call<'a> {
    fn of(call: &'a FunctionCall) -> Self {
        let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        Self {
            id: &call.call_id,
            function: Function { name: &call.name, arguments },
            extra_content: call.extra.get(EXTRA_CONTENT).map(Cow::Borrowed),
        }
    }
}

impl<'a> Part<'a> {
    fn text(text: Cow<'a, str>) -> Self {
        Self::Text { text, prompt_cache_breakpoint: None }
    }

    fn of(part: &'a ContentItem) -> Option<Self> {
        let ContentItem::InputImage(image) = part else {
            return part.as_text().filter(|text| !text.trim().is_empty()).map(|text| Self::text(text.into()));
        };
        // Only the Responses API knows `original`.
        let detail = image.detail.as_deref().map(|detail| if detail == "original" { "high" } else { detail });
        Some(Self::ImageUrl { image_url: Image { url: &image.image_url, detail } })
    }
}

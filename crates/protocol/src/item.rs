use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::{ContentItem, Json, OutputBody, PayloadKind, TextContent, ToolName, ToolSearchSpec};

/// One item of a conversation, in the JSON of the Responses API.
///
/// An item of unknown type, and unknown fields of a known one, survive a round trip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ResponseItem {
    /// Words of the user, the model or the host.
    Message(Message),
    /// The model's reasoning, to be sent back unchanged to the provider that made it.
    Reasoning(OpaqueItem),
    /// A call of a function.
    FunctionCall(FunctionCall),
    /// Its output.
    FunctionCallOutput(CallOutput),
    /// A call of a freeform tool.
    CustomToolCall(CustomToolCall),
    /// Its output.
    CustomToolCallOutput(CallOutput),
    /// A search for deferred tools.
    ToolSearchCall(ToolSearchCall),
    /// Its output.
    ToolSearchOutput(ToolSearchOutput),
    /// A web search that the provider has already run.
    WebSearchCall(OpaqueItem),
    /// An item of another type, kept whole.
    #[serde(untagged)]
    Other(Value),
}

impl ResponseItem {
    /// A message from the user.
    pub fn user(text: impl Into<String>) -> Self {
        Self::Message(Message::new(MessageRole::User, vec![ContentItem::text(text)]))
    }

    /// A message from the host.
    pub fn developer(text: impl Into<String>) -> Self {
        Self::Message(Message::new(MessageRole::Developer, vec![ContentItem::text(text)]))
    }

    /// A message from the model.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Message(Message::new(
            MessageRole::Assistant,
            vec![ContentItem::OutputText(TextContent::new(text))],
        ))
    }

    /// A call of a function, with its arguments as JSON text.
    pub fn function_call(
        call_id: impl Into<String>,
        tool: impl Into<ToolName>,
        arguments: impl Into<String>,
    ) -> Self {
        let tool = tool.into();
        let namespace = tool.namespace().map(str::to_owned);
        Self::FunctionCall(FunctionCall { namespace, ..FunctionCall::new(call_id, tool.name(), arguments) })
    }

    /// The output of a call of the given form. A search output has no text, and so comes out empty.
    pub fn output(kind: PayloadKind, call_id: impl Into<String>, body: impl Into<OutputBody>) -> Self {
        match kind {
            PayloadKind::Function => Self::FunctionCallOutput(CallOutput::new(call_id, body)),
            PayloadKind::Custom => Self::CustomToolCallOutput(CallOutput::new(call_id, body)),
            PayloadKind::ToolSearch => {
                Self::ToolSearchOutput(ToolSearchOutput::completed(call_id, Vec::<Json>::new()))
            }
        }
    }

    /// The form of the call, if this is one that the client must answer.
    pub fn call_kind(&self) -> Option<PayloadKind> {
        match self {
            Self::FunctionCall(_) => Some(PayloadKind::Function),
            Self::CustomToolCall(_) => Some(PayloadKind::Custom),
            Self::ToolSearchCall(call) if call.execution == CLIENT => Some(PayloadKind::ToolSearch),
            _ => None,
        }
    }

    /// The form of the call that this answers, if it is a client's output.
    pub fn output_kind(&self) -> Option<PayloadKind> {
        match self {
            Self::FunctionCallOutput(_) => Some(PayloadKind::Function),
            Self::CustomToolCallOutput(_) => Some(PayloadKind::Custom),
            Self::ToolSearchOutput(output) if output.execution == CLIENT => Some(PayloadKind::ToolSearch),
            _ => None,
        }
    }

    /// Whether a response can hold it: it is no client's output, and no message of the user or the host.
    pub fn is_from_model(&self) -> bool {
        self.output_kind().is_none()
            && !matches!(self, Self::Message(message) if message.role != MessageRole::Assistant)
    }

    /// The id that pairs a call with its output. Empty if the model gave a function or freeform call none.
    pub fn call_id(&self) -> Option<&str> {
        match self {
            Self::FunctionCall(FunctionCall { call_id, .. })
            | Self::CustomToolCall(CustomToolCall { call_id, .. })
            | Self::FunctionCallOutput(CallOutput { call_id, .. })
            | Self::CustomToolCallOutput(CallOutput { call_id, .. }) => Some(call_id),
            Self::ToolSearchCall(ToolSearchCall { call_id, .. })
            | Self::ToolSearchOutput(ToolSearchOutput { call_id, .. }) => call_id.as_deref(),
            _ => None,
        }
    }

    /// Changes the id of a call or an output. Other items stay as they are.
    pub fn set_call_id(&mut self, id: impl Into<String>) {
        match self {
            Self::FunctionCall(FunctionCall { call_id, .. })
            | Self::CustomToolCall(CustomToolCall { call_id, .. })
            | Self::FunctionCallOutput(CallOutput { call_id, .. })
            | Self::CustomToolCallOutput(CallOutput { call_id, .. }) => *call_id = id.into(),
            Self::ToolSearchCall(ToolSearchCall { call_id, .. })
            | Self::ToolSearchOutput(ToolSearchOutput { call_id, .. }) => *call_id = Some(id.into()),
            _ => {}
        }
    }

    /// The tool that is called, if this is a call that the client must answer.
    pub fn tool_name(&self) -> Option<ToolName> {
        match self {
            Self::FunctionCall(FunctionCall { namespace, name, .. })
            | Self::CustomToolCall(CustomToolCall { namespace, name, .. }) => {
                Some(match namespace.as_deref() {
                    None | Some("") => ToolName::plain(name.as_str()),
                    Some(namespace) => ToolName::namespaced(namespace, name.as_str()),
                })
            }
            _ => self.call_kind().map(|_| ToolName::plain(ToolSearchSpec::NAME)),
        }
    }

    /// What the model sent with a call that the client must answer: JSON text, or a freeform tool's raw input.
    pub fn call_input(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::FunctionCall(call) => Some((&call.arguments).into()),
            Self::CustomToolCall(call) => Some((&call.input).into()),
            Self::ToolSearchCall(call) if call.execution == CLIENT => {
                Some(call.arguments.view().as_str().unwrap_or(call.arguments.text().into()))
            }
            _ => None,
        }
    }

    /// The fields that Toolyard does not interpret, such as `id` and `status`.
    pub fn extra(&self) -> Option<&Map<String, Value>> {
        match self {
            Self::Message(Message { extra, .. })
            | Self::Reasoning(OpaqueItem { extra })
            | Self::WebSearchCall(OpaqueItem { extra })
            | Self::FunctionCall(FunctionCall { extra, .. })
            | Self::CustomToolCall(CustomToolCall { extra, .. })
            | Self::FunctionCallOutput(CallOutput { extra, .. })
            | Self::CustomToolCallOutput(CallOutput { extra, .. })
            | Self::ToolSearchCall(ToolSearchCall { extra, .. })
            | Self::ToolSearchOutput(ToolSearchOutput { extra, .. }) => Some(extra),
            Self::Other(value) => value.as_object(),
        }
    }

    /// [`Self::extra`], to change them.
    pub fn extra_mut(&mut self) -> Option<&mut Map<String, Value>> {
        match self {
            Self::Message(Message { extra, .. })
            | Self::Reasoning(OpaqueItem { extra })
            | Self::WebSearchCall(OpaqueItem { extra })
            | Self::FunctionCall(FunctionCall { extra, .. })
            | Self::CustomToolCall(CustomToolCall { extra, .. })
            | Self::FunctionCallOutput(CallOutput { extra, .. })
            | Self::CustomToolCallOutput(CallOutput { extra, .. })
            | Self::ToolSearchCall(ToolSearchCall { extra, .. })
            | Self::ToolSearchOutput(ToolSearchOutput { extra, .. }) => Some(extra),
            Self::Other(value) => value.as_object_mut(),
        }
    }

    /// What reasoning is [bound to](OpaqueItem::BOUND_TO), if this is such reasoning.
    pub fn bound_to(&self) -> Option<&str> {
        let Self::Reasoning(reasoning) = self else { return None };
        reasoning.extra.get(OpaqueItem::BOUND_TO)?.as_str()
    }

    /// Whether the provider marked it `"status": "incomplete"`. Such a call is never run.
    pub fn is_incomplete(&self) -> bool {
        self.extra().and_then(|extra| extra.get("status")).is_some_and(|status| status == "incomplete")
    }
}

/// The key of the saved value with which a call's output ends if the host dies during the call.
pub fn call_note_key(call_id: &str) -> String {
    format!("call_note.v1.{call_id}")
}

/// Who speaks in a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MessageRole {
    /// The person.
    User,
    /// The model.
    Assistant,
    /// The host.
    Developer,
    /// The host, in the older spelling.
    System,
}

record! {
    /// Words of the user, the model or the host.
    #[derive(Serialize, Deserialize)]
    pub struct Message {
        /// Who speaks.
        pub role: MessageRole,
        /// What is said.
        pub content: Vec<ContentItem>,
        ..
        /// Fields that Toolyard does not interpret.
        #[serde(flatten)]
        pub extra: Map<String, Value>,
    }
}

impl Message {
    /// Its text parts, joined.
    pub fn text(&self) -> String {
        self.content.iter().filter_map(ContentItem::as_text).collect()
    }
}

impl From<String> for Message {
    /// A message from the user.
    fn from(text: String) -> Self {
        Self::new(MessageRole::User, vec![ContentItem::text(text)])
    }
}

impl From<&str> for Message {
    /// A message from the user.
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

record! {
    /// An item that only its provider understands.
    #[derive(Serialize, Deserialize)]
    pub struct OpaqueItem {
        /// Every field but `type`.
        #[serde(flatten)]
        pub extra: Map<String, Value>,
    }
}

impl OpaqueItem {
    /// The field that marks reasoning which its provider takes back only after unchanged instructions, tools and
    /// messages. It holds a digest of what the model was shown, and is not for the wire.
    pub const BOUND_TO: &'static str = "bound_to";
}

record! {
    /// A call of a function.
    #[derive(Serialize, Deserialize)]
    pub struct FunctionCall {
        /// The id that its output repeats.
        #[serde(default, deserialize_with = "any_as_text")]
        pub call_id: String,
        /// The function's name.
        #[serde(default, deserialize_with = "any_as_text")]
        pub name: String,
        /// JSON text, which may be malformed.
        #[serde(default, deserialize_with = "any_as_text")]
        pub arguments: String,
        ..
        /// The function's namespace.
        #[serde(default, deserialize_with = "any_as_optional_text", skip_serializing_if = "Option::is_none")]
        pub namespace: Option<String>,
        /// Fields that Toolyard does not interpret.
        #[serde(flatten)]
        pub extra: Map<String, Value>,
    }
}

record! {
    /// A call of a freeform tool.
    #[derive(Serialize, Deserialize)]
    pub struct CustomToolCall {
        /// The id that its output repeats.
        #[serde(default, deserialize_with = "any_as_text")]
        pub call_id: String,
        /// The tool's name.
        #[serde(default, deserialize_with = "any_as_text")]
        pub name: String,
        /// The raw input.
        #[serde(default, deserialize_with = "any_as_text")]
        pub input: String,
        ..
        /// The namespace that the model named.
        #[serde(default, deserialize_with = "any_as_optional_text", skip_serializing_if = "Option::is_none")]
        pub namespace: Option<String>,
        /// Fields that Toolyard does not interpret.
        #[serde(flatten)]
        pub extra: Map<String, Value>,
    }
}

record! {
    /// The output of a function or of a freeform tool.
    #[derive(Serialize, Deserialize)]
    pub struct CallOutput {
        /// The id of the call.
        pub call_id: String,
        /// What the model reads.
        pub output: OutputBody,
        ..
        /// Fields that Toolyard does not interpret.
        #[serde(flatten)]
        pub extra: Map<String, Value>,
    }
}

const CLIENT: &str = "client";

/// A search for deferred tools.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolSearchCall {
    /// The id that its output repeats. A search that the provider ran has none.
    #[serde(default, deserialize_with = "any_as_optional_text")]
    pub call_id: Option<String>,
    /// Who runs it: `client` or `server`.
    pub execution: String,
    /// An object with `query` and perhaps `limit`.
    #[serde(default)]
    pub arguments: Json,
    /// Fields that Toolyard does not interpret.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl ToolSearchCall {
    /// A search that the client runs.
    pub fn new(call_id: impl Into<String>, arguments: impl Into<Json>) -> Self {
        let arguments = arguments.into();
        Self { call_id: Some(call_id.into()), execution: CLIENT.into(), arguments, extra: Map::new() }
    }
}

/// The tools that a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolSearchOutput {
    /// The id of the call.
    #[serde(default)]
    pub call_id: Option<String>,
    /// Who ran it: `client` or `server`.
    pub execution: String,
    /// The specs, as JSON so that a provider's own survive whole.
    pub tools: Vec<Json>,
    /// Fields that Toolyard does not interpret.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl ToolSearchOutput {
    /// The result of a search that the client ran.
    pub fn completed(call_id: impl Into<String>, tools: Vec<impl Into<Json>>) -> Self {
        let tools = tools.into_iter().map(Into::into).collect();
        let extra = Map::from_iter([("status".into(), "completed".into())]);
        Self { call_id: Some(call_id.into()), execution: CLIENT.into(), tools, extra }
    }
}

/// A call must stay a call, to be answered, even if a server sends null or JSON where text belongs.
fn any_as_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    any_as_optional_text(deserializer).map(Option::unwrap_or_default)
}

fn any_as_optional_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => Some(text),
        Value::Null => None,
        other => Some(Json::from(other).to_string()),
    })
}

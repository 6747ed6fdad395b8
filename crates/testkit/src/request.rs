use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use toolyard_extension_api::{History, HistoryEntry, MessageRole, Prompt, ResponseItem, ToolName, ToolSpec};

use crate::fail;

/// A request that a scripted model or server received. Clones share it.
///
/// Accessors that a test asserts on panic with what the request does hold, in place of returning `None`.
#[derive(Clone)]
pub struct Request(Arc<Inner>);

struct Inner {
    prompt: Prompt,
    http: Option<Http>,
}

pub(crate) struct Http {
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Arc<Value>,
    pub(crate) text: String,
    pub(crate) flags_failure: bool,
    pub(crate) reading: Reading,
}

/// How much of a request a server's model read.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) tokens: u64,
    pub(crate) cached: u64,
    pub(crate) dropped: usize,
}

impl Request {
    pub(crate) fn new(prompt: Prompt, http: Option<Http>) -> Self {
        Self(Arc::new(Inner { prompt, http }))
    }

    /// The whole request. One that came over HTTP is as it was on the wire, so lowered names stay lowered.
    pub fn prompt(&self) -> &Prompt {
        &self.0.prompt
    }

    /// The conversation.
    pub fn history(&self) -> &History {
        &self.0.prompt.input
    }

    /// The conversation's items, oldest first.
    pub fn items(&self) -> Vec<ResponseItem> {
        self.history().items().cloned().collect()
    }

    /// One short line for each item, to assert on order: `user: Hi`, `call call_1 ping`, `output call_1`.
    pub fn outline(&self) -> Vec<String> {
        self.history().items().map(outline).collect()
    }

    /// The tools on offer, as `tool` or `namespace.tool`, in the request's order.
    pub fn tool_names(&self) -> Vec<String> {
        self.0.prompt.tools.iter().flat_map(ToolSpec::tool_names).map(|name| name.to_string()).collect()
    }

    /// Whether this tool is on offer.
    pub fn offers(&self, tool: impl Into<ToolName>) -> bool {
        let tool = tool.into();
        self.0.prompt.tools.iter().any(|spec| spec.tool_names().contains(&tool))
    }

    /// The text of the user's last message. Empty if there is none.
    pub fn user_text(&self) -> String {
        let last = self.history().items().rev().find_map(|item| match item {
            ResponseItem::Message(message) if message.role == MessageRole::User => Some(message.text()),
            _ => None,
        });
        last.unwrap_or_default()
    }

    /// The text of every output, oldest first.
    pub fn outputs(&self) -> Vec<String> {
        self.output_entries().map(HistoryEntry::output_text).collect()
    }

    /// The text of a call's output. For a search, the tools found as JSON, or why it failed.
    ///
    /// # Panics
    /// If there is no such output.
    #[track_caller]
    pub fn output(&self, call_id: &str) -> String {
        self.output_entry(call_id).output_text()
    }

    /// A call's output, read as JSON.
    ///
    /// # Panics
    /// If there is no such output, or it is not JSON.
    #[track_caller]
    pub fn output_json(&self, call_id: &str) -> Value {
        let text = self.output(call_id);
        match serde_json::from_str(&text) {
            Ok(value) => value,
            Err(error) => fail(format!("the output of `{call_id}` is not JSON ({error}): {text}")),
        }
    }

    /// Whether a call failed, was blocked or was aborted.
    ///
    /// # Panics
    /// If there is no such output, or the request came over an API that has no flag for failure.
    #[track_caller]
    pub fn failed(&self, call_id: &str) -> bool {
        if self.0.http.as_ref().is_some_and(|http| !http.flags_failure) {
            fail("this API has no flag for failure: assert on `output` instead");
        }
        self.output_entry(call_id).failed
    }

    /// A call's output, with its images and flags.
    ///
    /// # Panics
    /// If there is no such output.
    #[track_caller]
    pub fn output_entry(&self, call_id: &str) -> &HistoryEntry {
        match self.output_entries().find(|entry| entry.item.call_id() == Some(call_id)) {
            Some(entry) => entry,
            None => fail(format!(
                "the request has no output for `{call_id}`. It holds:\n  {}",
                self.outline().join("\n  ")
            )),
        }
    }

    /// The JSON body of a request that came over HTTP. Null for one made in process.
    pub fn body(&self) -> &Value {
        self.0.http.as_ref().map_or(&Value::Null, |http| &http.body)
    }

    /// The body as it was sent, with the order and digits that [`Self::body`] may lose. Empty for one made in process.
    pub fn body_text(&self) -> &str {
        self.0.http.as_ref().map_or("", |http| &http.text)
    }

    /// An HTTP header, by its name in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.0.http.as_ref()?.headers.iter();
        headers.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The tokens that a scripted server's model read, at four bytes each and 1,500 for an image.
    ///
    /// # Panics
    /// If the request was made in process, like the next two.
    #[track_caller]
    pub fn input_tokens(&self) -> u64 {
        self.reading().tokens
    }

    /// The share of those tokens that came from the server's prompt cache, from 0 to 1. That cache has no minimum
    /// size and never expires, so a real one serves at most this.
    #[track_caller]
    pub fn cached_share(&self) -> f64 {
        let Reading { tokens, cached, .. } = self.reading();
        cached as f64 / tokens.max(1) as f64
    }

    /// How many of the oldest messages the model never saw, under [`Quirk::DropsOldMessages`](crate::Quirk).
    #[track_caller]
    pub fn dropped_messages(&self) -> usize {
        self.reading().dropped
    }

    #[track_caller]
    fn reading(&self) -> Reading {
        let Some(http) = &self.0.http else { fail("only a `ScriptedServer` measures requests") };
        http.reading
    }

    fn output_entries(&self) -> impl Iterator<Item = &HistoryEntry> {
        self.history().iter().filter(|entry| entry.item.output_kind().is_some())
    }
}

fn outline(item: &ResponseItem) -> String {
    let id = item.call_id().unwrap_or_default();
    if let Some(tool) = item.tool_name() {
        return format!("call {id} {tool}");
    }
    if item.output_kind().is_some() {
        return format!("output {id}");
    }
    let json = serde_json::to_value(item).unwrap_or_default();
    match item {
        ResponseItem::Message(message) => {
            format!("{}: {}", json["role"].as_str().unwrap_or_default(), message.text())
        }
        _ => json["type"].as_str().unwrap_or("unknown").to_owned(),
    }
}

/// Leaves the headers out, since they may hold a key.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut request = f.debug_struct("Request");
        request.field("tools", &self.tool_names()).field("items", &self.outline()).finish_non_exhaustive()
    }
}

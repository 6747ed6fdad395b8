//! A request in the order that a model reads it. The window, the cache and the signatures of thinking work on this.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

pub(super) const BYTES_PER_TOKEN: u64 = 4;
const IMAGE_TOKENS: u64 = 1500;
const MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];
/// Below these keys, a key is the user's own and no marker.
const FREE_FORM: [&str; 4] = ["input", "input_schema", "parameters", "arguments"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Tool,
    Instructions,
    /// An item of the conversation, and a part of its content.
    Item(usize, usize),
}

/// A tool, or one part of a message.
pub(super) struct Segment<'a> {
    pub(super) place: Place,
    pub(super) role: &'a str,
    pub(super) value: &'a Value,
    /// Blind to cache markers, to the order of keys, and to whether a text is a string or a block.
    pub(super) digest: u64,
    pub(super) tokens: u64,
    pub(super) marked: bool,
}

impl Segment<'_> {
    /// Whether it is the host's, and not the user's or the model's.
    pub(super) fn is_system(&self) -> bool {
        matches!(self.role, "system" | "developer")
    }
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The digest that a block of a response has when it comes back.
pub(super) fn replayed(block: &Value) -> u64 {
    Walk::new(&[]).segment(Place::Item(0, 0), "assistant", block, |walk| walk.content(block)).digest
}

pub(super) fn split(body: &Value) -> Vec<Segment<'_>> {
    let tools = body["tools"].as_array().map_or(&[][..], Vec::as_slice);
    let mut segments = Vec::new();
    for tool in tools.iter().filter(|tool| tool["defer_loading"] != true) {
        segments.push(Walk::new(tools).segment(Place::Tool, "system", tool, |walk| walk.value(tool, true)));
    }
    for part in parts(&body["system"]).iter().chain(parts(&body["instructions"])) {
        segments
            .push(Walk::new(tools).segment(Place::Instructions, "system", part, |walk| walk.content(part)));
    }
    for (index, item) in parts(body.get("messages").unwrap_or(&body["input"])).iter().enumerate() {
        let role = item["role"].as_str().unwrap_or_default();
        let fields = item.as_object().into_iter().flatten();
        let fields: Vec<_> = fields.filter(|(key, _)| !matches!(key.as_str(), "role" | "content")).collect();
        let place = Place::Item(index, 0);
        if !fields.is_empty() {
            segments.push(Walk::new(tools).segment(place, role, item, |walk| walk.fields(fields, true)));
        }
        let content = if item.is_string() { item } else { &item["content"] };
        for (number, part) in parts(content).iter().enumerate() {
            let place = Place::Item(index, number);
            segments.push(Walk::new(tools).segment(place, role, part, |walk| walk.content(part)));
        }
    }
    segments
}

/// A string stands for a list of one part.
fn parts(content: &Value) -> &[Value] {
    match content {
        Value::Array(parts) => parts,
        Value::Null => &[],
        single => std::slice::from_ref(single),
    }
}

struct Walk<'t> {
    tools: &'t [Value],
    hasher: DefaultHasher,
    bytes: u64,
    marked: bool,
}

impl<'t> Walk<'t> {
    fn new(tools: &'t [Value]) -> Self {
        Self { tools, hasher: DefaultHasher::new(), bytes: 0, marked: false }
    }

    fn segment<'a>(
        mut self,
        place: Place,
        role: &'a str,
        value: &'a Value,
        read: impl FnOnce(&mut Self),
    ) -> Segment<'a> {
        role.hash(&mut self.hasher);
        read(&mut self);
        let tokens = self.bytes.div_ceil(BYTES_PER_TOKEN);
        Segment { place, role, value, digest: self.hasher.finish(), tokens, marked: self.marked }
    }

    fn content(&mut self, part: &Value) {
        match part {
            Value::String(text) => self.value(&json!({"type": "text", "text": text}), true),
            block => self.value(block, true),
        }
    }

    fn text(&mut self, text: &str) {
        text.hash(&mut self.hasher);
        self.bytes += text.len() as u64 + 2;
    }

    /// `ours` is whether the value is of the API's own making.
    fn value(&mut self, value: &Value, ours: bool) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(list) => {
                list.len().hash(&mut self.hasher);
                list.iter().for_each(|element| self.value(element, ours));
            }
            Value::Object(fields) => {
                let before = self.bytes;
                self.fields(fields.iter().collect(), ours);
                match value["type"].as_str().filter(|_| ours) {
                    Some("image" | "input_image" | "image_url") => {
                        self.bytes = before + IMAGE_TOKENS * BYTES_PER_TOKEN;
                    }
                    // The model reads a deferred tool where it is referenced.
                    Some("tool_reference") => {
                        let tools = std::mem::take(&mut self.tools);
                        let tool = tools.iter().find(|tool| tool["name"] == value["tool_name"]);
                        let marked = self.marked;
                        tool.into_iter().for_each(|tool| self.value(tool, true));
                        (self.tools, self.marked) = (tools, marked);
                    }
                    _ => {}
                }
            }
            plain => self.text(&plain.to_string()),
        }
    }

    fn fields(&mut self, mut fields: Vec<(&String, &Value)>, ours: bool) {
        fields.sort_unstable_by_key(|(key, _)| *key);
        for (key, value) in fields {
            if ours && MARKERS.contains(&key.as_str()) {
                self.marked |= !value.is_null();
                continue;
            }
            self.text(key);
            if ours && key == "content" {
                parts(value).iter().for_each(|part| self.content(part));
            } else {
                self.value(value, ours && !FREE_FORM.contains(&key.as_str()));
            }
        }
        self.hasher.write_u8(0);
    }
}

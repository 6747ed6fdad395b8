//! Reads a Messages request as a prompt, and refuses what the API refuses.

use std::collections::HashSet;

use toolyard_extension_api::{
    ContentItem, FunctionSpec, History, HistoryEntry, Message, MessageRole, PayloadKind, Prompt,
    ResponseItem, ToolName, ToolSpec,
};

use super::signature;
use crate::server::field::{Checked, Field};
use crate::server::flatten::reasoning;
use crate::server::{require_stream, schema};

const MAX_NAME: usize = 128;
const MAX_CACHE_MARKERS: usize = 4;
const MAX_STRICT_TOOLS: usize = 20;

pub(super) fn prompt(body: &Field<'_>) -> Checked<Prompt> {
    body.get("model").text()?;
    require_stream(body.value)?;
    let limit = body.get("max_tokens");
    limit.require(limit.value.as_u64().is_some_and(|tokens| tokens > 0), "expected a positive integer")?;
    let mut reader = Reader::default();
    reader.count_marker(body);
    let tools = reader.tools(&body.get("tools"))?;
    let choice = body.get("tool_choice");
    choice.require(!choice.is_set() || !tools.is_empty(), "is allowed only with `tools`")?;
    let system = body.get("system");
    let instructions = if system.is_set() { Some(reader.parts(&system)?) } else { None };
    let messages = body.get("messages");
    for (index, message) in messages.filled_list()?.iter().enumerate() {
        message.only(&["role", "content"])?;
        match message.get("role").text()? {
            "user" => reader.user(&message.get("content"))?,
            "assistant" if index == 0 => return message.refuse("the first message must be the user's"),
            "assistant" => reader.assistant(&message.get("content"))?,
            other => return message.refuse(format_args!("unknown role `{other}`")),
        }
    }
    reader.all_answered(&messages)?;
    let Reader { history, markers, .. } = reader;
    let fault = format!("{markers} is over {MAX_CACHE_MARKERS} blocks with `cache_control`");
    body.require(markers <= MAX_CACHE_MARKERS, fault)?;
    let mut prompt = Prompt::new(history, tools);
    prompt.instructions = instructions.map(|parts| Message::new(MessageRole::System, parts).text().into());
    prompt.parallel_tool_calls = choice.value["disable_parallel_tool_use"] != true;
    prompt.output_schema = body.value.pointer("/output_config/format/schema").cloned().map(Into::into);
    Ok(prompt)
}

#[derive(Default)]
struct Reader<'a> {
    history: History,
    /// The calls of the last assistant message that still await their results.
    open: Vec<&'a str>,
    markers: usize,
}

impl<'a> Reader<'a> {
    fn count_marker(&mut self, block: &Field<'_>) {
        self.markers += usize::from(block.get("cache_control").is_set());
    }

    fn all_answered(&self, place: &Field<'_>) -> Checked {
        let Some(id) = self.open.first() else { return Ok(()) };
        place.refuse(format_args!("the `tool_result` for `{id}` must open the message after its call"))
    }

    fn tools(&mut self, tools: &Field<'_>) -> Checked<Vec<ToolSpec>> {
        let (mut names, mut specs) = (HashSet::new(), Vec::new());
        for tool in tools.list()? {
            tool.require(matches!(tool.kind(), "" | "custom"), "expected the type `custom`, or none")?;
            self.count_marker(&tool);
            let (name, input) = (tool.get("name").new_name(MAX_NAME, &mut names)?, tool.get("input_schema"));
            let description = tool.value["description"].as_str().unwrap_or_default();
            let mut spec = FunctionSpec::new(name, description, input.value.clone());
            spec.strict = tool.value["strict"] == true;
            spec.defer_loading = tool.value["defer_loading"] == true;
            schema::anthropic(&input, spec.strict)?;
            specs.push(spec);
        }
        let strict = specs.iter().filter(|spec| spec.strict).count();
        tools.require(strict <= MAX_STRICT_TOOLS, format_args!("over {MAX_STRICT_TOOLS} strict tools"))?;
        let all_deferred = !specs.is_empty() && specs.iter().all(|spec| spec.defer_loading);
        tools.require(!all_deferred, "at least one tool must not be deferred")?;
        Ok(specs.into_iter().map(Into::into).collect())
    }

    fn user(&mut self, content: &Field<'a>) -> Checked {
        let blocks = if content.value.is_string() { vec![content.clone()] } else { content.filled_list()? };
        for block in &blocks {
            if block.kind() == "tool_result" {
                self.result(block)?;
            } else {
                self.all_answered(block)?;
                // The API joins neighbouring messages, so each block is recorded as a message of its own.
                let message = Message::new(MessageRole::User, vec![self.part(block)?]);
                self.history.push(ResponseItem::Message(message));
            }
        }
        self.all_answered(content)
    }

    fn result(&mut self, block: &Field<'a>) -> Checked {
        block.only(&["type", "tool_use_id", "content", "is_error", "cache_control"])?;
        self.count_marker(block);
        let (id, content) = (block.get("tool_use_id").name(usize::MAX)?, block.get("content"));
        let Some(place) = self.open.iter().position(|call| *call == id) else {
            return block.refuse(format_args!("`{id}` answers no call of the message before"));
        };
        self.open.remove(place);
        let parts = match content.value.as_str() {
            Some(text) => vec![ContentItem::text(text)],
            None => self.parts(&content)?,
        };
        let mut entry = HistoryEntry::new(ResponseItem::output(PayloadKind::Function, id, parts));
        entry.failed = block.value["is_error"] == true;
        self.history.push(entry);
        Ok(())
    }

    fn assistant(&mut self, content: &Field<'a>) -> Checked {
        self.all_answered(content)?;
        let blocks = if content.value.is_string() { vec![content.clone()] } else { content.filled_list()? };
        for block in &blocks {
            let item = match block.kind() {
                "tool_use" => {
                    block.only(&["type", "id", "name", "input", "cache_control"])?;
                    self.count_marker(block);
                    let (id, input) = (block.get("id").name(usize::MAX)?, block.get("input"));
                    input.require(input.value.is_object(), "expected an object")?;
                    self.open.push(id);
                    let name = ToolName::plain(block.get("name").name(MAX_NAME)?);
                    ResponseItem::function_call(id, name, input.value.to_string())
                }
                "thinking" => {
                    block.only(&["type", "thinking", "signature"])?;
                    let (thinking, signed) = (block.get("thinking").text()?, block.get("signature"));
                    let fault = "invalid signature: the block was changed, or another provider made it";
                    signed.require(signed.text()? == signature(thinking), fault)?;
                    reasoning(thinking)
                }
                "redacted_thinking" => return block.refuse("invalid data: another provider made the block"),
                _ => match self.part(block)?.as_text() {
                    Some(text) => ResponseItem::assistant(text),
                    None => return block.refuse("only a user message may hold an image"),
                },
            };
            self.history.push(item);
        }
        Ok(())
    }

    fn parts(&mut self, content: &Field<'_>) -> Checked<Vec<ContentItem>> {
        let blocks = if content.value.is_string() { vec![content.clone()] } else { content.list()? };
        blocks.iter().map(|block| self.part(block)).collect()
    }

    /// A text or image block, or the string that stands for one text block.
    fn part(&mut self, block: &Field<'_>) -> Checked<ContentItem> {
        self.count_marker(block);
        let text = match block.kind() {
            _ if block.value.is_string() => block.clone(),
            "text" => {
                block.only(&["type", "text", "cache_control", "citations"])?;
                block.get("text")
            }
            "image" => return image_url(&block.get("source")).map(ContentItem::image),
            other => return block.refuse(format_args!("the type `{other}` is not allowed here")),
        };
        text.require(!text.text()?.trim().is_empty(), "text must not be empty or blank")?;
        text.text().map(ContentItem::text)
    }
}

fn image_url(source: &Field<'_>) -> Checked<String> {
    if source.kind() == "url" {
        let url = source.get("url");
        url.require(url.text()?.starts_with("http"), "expected an HTTP URL")?;
        return url.text().map(Into::into);
    }
    source.require(source.kind() == "base64", "expected the type `base64` or `url`")?;
    let media = source.get("media_type");
    let known = matches!(media.text()?, "image/jpeg" | "image/png" | "image/gif" | "image/webp");
    media.require(known, "expected a JPEG, PNG, GIF or WebP image")?;
    Ok(format!("data:{};base64,{}", media.text()?, source.get("data").sized(usize::MAX)?))
}

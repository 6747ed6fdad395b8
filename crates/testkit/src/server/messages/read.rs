//! Reads a Messages request as a prompt, and refuses what the API refuses.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::json;
use toolyard_extension_api::{
    ContentItem, FunctionSpec, History, HistoryEntry, Message, MessageRole, PayloadKind, Prompt,
    ResponseItem, ToolName, ToolSpec,
};

use crate::server::api::require_stream;
use crate::server::content::not_blank;
use crate::server::field::{Checked, Field};
use crate::server::flatten::reasoning;
use crate::server::model::Model;
use crate::server::schema;

const MAX_NAME: usize = 128;
const MAX_STRICT_TOOLS: usize = 20;
const MAX_DEFERRED_TOOLS: usize = 10_000;

/// Its tools are those that the model can see, so a deferred one is there only once it is referenced.
pub(super) fn prompt(body: &Field<'_>, model: &Model) -> Checked<Prompt> {
    body.get("model").text()?;
    require_stream(body.value)?;
    let limit = body.get("max_tokens");
    limit.require(limit.value.as_u64().is_some_and(|tokens| tokens > 0), "expected a positive integer")?;
    let tools = tools(&body.get("tools"), model)?;
    let mut reader =
        Reader { model, tools, referenced: HashSet::new(), history: History::new(), open: Vec::new() };
    let system = body.get("system");
    let instructions = if system.is_set() { Some(parts(&system)?) } else { None };
    let messages = body.get("messages");
    for (index, message) in messages.filled_list()?.iter().enumerate() {
        message.only(&["role", "content"])?;
        let content = message.get("content");
        match message.get("role").text()? {
            "user" => reader.user(&content)?,
            "assistant" if index == 0 => return message.refuse("the first message must be the user's"),
            "assistant" => reader.assistant(&content)?,
            "system" if index > 0 && model.claude_in((4, 8)..) => {
                reader.all_answered(&content)?;
                reader
                    .history
                    .push(ResponseItem::Message(Message::new(MessageRole::Developer, parts(&content)?)));
            }
            other => return message.refuse(format_args!("unknown role `{other}`")),
        }
    }
    reader.all_answered(&messages)?;
    let Reader { history, tools, referenced, .. } = reader;
    let seen = tools.into_iter().filter(|(name, spec)| !spec.defer_loading || referenced.contains(name));
    let mut prompt = Prompt::new(history, Vec::from_iter(seen.map(|(_, spec)| ToolSpec::from(spec))));
    prompt.instructions = instructions.map(|parts| Message::new(MessageRole::System, parts).text().into());
    prompt.parallel_tool_calls = body.value["tool_choice"]["disable_parallel_tool_use"] != true;
    prompt.output_schema = body.value.pointer("/output_config/format/schema").cloned().map(Into::into);
    Ok(prompt)
}

fn tools<'a>(tools: &Field<'a>, model: &Model) -> Checked<IndexMap<&'a str, FunctionSpec>> {
    let (mut names, mut specs) = (HashSet::new(), IndexMap::new());
    for tool in tools.list()? {
        tool.require(matches!(tool.kind(), "" | "custom"), "expected the type `custom`, or none")?;
        let (name, input) = (tool.get("name").new_name(MAX_NAME, &mut names)?, tool.get("input_schema"));
        let description = tool.value["description"].as_str().unwrap_or_default();
        let mut spec = FunctionSpec::new(name, description, input.value.clone());
        spec.strict = tool.value["strict"] == true;
        spec.defer_loading = tool.value["defer_loading"] == true;
        if spec.defer_loading {
            tool.require(!model.claude_in(..(4, 5)), "`defer_loading` is not supported for this model")?;
            let fault =
                format_args!("Tool '{name}' cannot have both defer_loading=true and cache_control set.");
            tool.require(!tool.get("cache_control").is_set(), fault)?;
        }
        schema::anthropic(&input, spec.strict)?;
        specs.insert(name, spec);
    }
    let strict = specs.values().filter(|spec| spec.strict).count();
    tools.require(strict <= MAX_STRICT_TOOLS, format_args!("over {MAX_STRICT_TOOLS} strict tools"))?;
    let deferred = specs.values().filter(|spec| spec.defer_loading).count();
    tools
        .require(deferred <= MAX_DEFERRED_TOOLS, format_args!("over {MAX_DEFERRED_TOOLS} deferred tools"))?;
    tools.require(
        deferred == 0 || deferred < specs.len(),
        "At least one tool must have defer_loading=false.",
    )?;
    Ok(specs)
}

struct Reader<'a> {
    model: &'a Model,
    tools: IndexMap<&'a str, FunctionSpec>,
    referenced: HashSet<&'a str>,
    history: History,
    /// The calls of the last assistant message that still await their results.
    open: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    fn all_answered(&self, place: &Field<'_>) -> Checked {
        let Some(id) = self.open.first() else { return Ok(()) };
        place.refuse(format_args!("the `tool_result` for `{id}` must open the message after its call"))
    }

    fn user(&mut self, content: &Field<'a>) -> Checked {
        let blocks = if content.value.is_string() { vec![content.clone()] } else { content.filled_list()? };
        for block in &blocks {
            if block.kind() == "tool_result" {
                self.result(block)?;
            } else {
                self.all_answered(block)?;
                // The API joins neighbouring messages, so each block is recorded as a message of its own.
                let message = Message::new(MessageRole::User, vec![part(block)?]);
                self.history.push(ResponseItem::Message(message));
            }
        }
        self.all_answered(content)
    }

    fn result(&mut self, block: &Field<'a>) -> Checked {
        block.only(&["type", "tool_use_id", "content", "is_error", "cache_control"])?;
        let (id, content) = (block.get("tool_use_id").name(usize::MAX)?, block.get("content"));
        let Some(place) = self.open.iter().position(|call| *call == id) else {
            return block.refuse(format_args!("`{id}` answers no call of the message before"));
        };
        self.open.remove(place);
        let blocks = content.list().unwrap_or_default();
        let failed = block.value["is_error"] == true;
        let text_only =
            !(failed && self.model.is_claude()) || blocks.iter().all(|part| part.kind() == "text");
        block.require(text_only, "all content must be type `text` if `is_error` is true")?;
        let parts = match content.value.as_str() {
            Some(text) => vec![ContentItem::text(text)],
            None if blocks.iter().any(|part| part.kind() == "tool_reference") => {
                vec![self.references(&blocks)?]
            }
            None => parts(&content)?,
        };
        let mut entry = HistoryEntry::new(ResponseItem::output(PayloadKind::Function, id, parts));
        entry.failed = failed;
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
                    let (id, input) = (block.get("id").name(usize::MAX)?, block.get("input"));
                    input.require(input.value.is_object(), "expected an object")?;
                    self.open.push(id);
                    let name = ToolName::plain(block.get("name").name(MAX_NAME)?);
                    ResponseItem::function_call(id, name, input.value.to_string())
                }
                "thinking" => {
                    block.only(&["type", "thinking", "signature"])?;
                    block.get("signature").text()?;
                    reasoning(block.get("thinking").text()?)
                }
                "redacted_thinking" => return block.refuse("invalid data: another provider made the block"),
                _ => match part(block)?.as_text() {
                    Some(text) => ResponseItem::assistant(text),
                    None => return block.refuse("only a user message may hold an image"),
                },
            };
            self.history.push(item);
        }
        Ok(())
    }

    /// Recorded as the output of a native search is: the tools found, as JSON.
    fn references(&mut self, blocks: &[Field<'a>]) -> Checked<ContentItem> {
        let mut found = Vec::new();
        for block in blocks {
            let fault = "Tool definitions/code execution functions cannot be mixed with other content";
            block.require(block.kind() == "tool_reference", fault)?;
            block.only(&["type", "tool_name", "cache_control"])?;
            let name = block.get("tool_name").text()?;
            let Some(spec) = self.tools.get(name) else {
                return Err(format!("Tool reference '{name}' not found in available tools"));
            };
            found.push(ToolSpec::from(spec.clone()));
            self.referenced.insert(name);
        }
        Ok(ContentItem::text(json!(found).to_string()))
    }
}

fn parts(content: &Field<'_>) -> Checked<Vec<ContentItem>> {
    let blocks = if content.value.is_string() { vec![content.clone()] } else { content.list()? };
    blocks.iter().map(part).collect()
}

/// A text or image block, or the string that stands for one text block.
fn part(block: &Field<'_>) -> Checked<ContentItem> {
    match block.kind() {
        _ if block.value.is_string() => not_blank(block).map(ContentItem::text),
        "text" => {
            block.only(&["type", "text", "cache_control", "citations"])?;
            not_blank(&block.get("text")).map(ContentItem::text)
        }
        "image" => image_url(&block.get("source")).map(ContentItem::image),
        other => block.refuse(format_args!("the type `{other}` is not allowed here")),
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

//! Reads a Chat Completions request as a prompt, and refuses what the API refuses.

use std::collections::HashSet;

use serde_json::Value;
use toolyard_extension_api::{
    ContentItem, FunctionSpec, History, Message, MessageRole, PayloadKind, Prompt, ResponseItem, Schema,
    ToolName, ToolSpec,
};

use crate::server::api::require_stream;
use crate::server::field::{Checked, Field};
use crate::server::flatten::reasoning;
use crate::server::schema;

const MAX_TOOLS: usize = 128;
const MAX_NAME: usize = 64;
const MAX_CALL_ID: usize = 40;

pub(super) fn prompt(body: &Field<'_>) -> Checked<Prompt> {
    body.get("model").text()?;
    require_stream(body.value)?;
    let (mut history, mut instructions) = (History::new(), None);
    // The calls of the last assistant message that still await their tool messages.
    let mut open: Vec<&str> = Vec::new();
    let messages = body.get("messages");
    for (index, message) in messages.filled_list()?.iter().enumerate() {
        let (role, content) = (message.get("role").text()?, message.get("content"));
        if let Some(id) = open.first().filter(|_| role != "tool") {
            return message.refuse(format_args!("a tool message for `{id}` must directly follow its call"));
        }
        match role {
            "system" | "developer" | "user" => {
                message.only(&["role", "content", "name"])?;
                let role = if role == "user" { MessageRole::User } else { MessageRole::Developer };
                let message = Message::new(role, parts(&content, role == MessageRole::User)?);
                if index == 0 && role != MessageRole::User {
                    instructions = Some(message.text());
                } else {
                    history.push(ResponseItem::Message(message));
                }
            }
            "assistant" => open = assistant(message, &mut history)?,
            "tool" => {
                message.only(&["role", "content", "tool_call_id"])?;
                let id = message.get("tool_call_id").sized(MAX_CALL_ID)?;
                let Some(place) = open.iter().position(|call| *call == id) else {
                    return message.refuse(format_args!("`{id}` answers no call of the message before"));
                };
                open.remove(place);
                history.push(ResponseItem::output(PayloadKind::Function, id, parts(&content, false)?));
            }
            other => return message.refuse(format_args!("unknown role `{other}`")),
        }
    }
    if let Some(id) = open.first() {
        return messages.refuse(format_args!("a tool message for `{id}` must directly follow its call"));
    }
    let mut prompt = Prompt::new(history, tools(body)?);
    prompt.instructions = instructions.map(Into::into);
    prompt.parallel_tool_calls = body.value["parallel_tool_calls"] != false;
    prompt.cache_key = body.value["prompt_cache_key"].as_str().map(Into::into);
    prompt.output_schema = body.value.pointer("/response_format/json_schema/schema").cloned().map(Into::into);
    Ok(prompt)
}

/// Gives the ids of its calls.
fn assistant<'a>(message: &Field<'a>, history: &mut History) -> Checked<Vec<&'a str>> {
    // Compatible servers add the fields for reasoning.
    let standard = ["role", "content", "name", "refusal", "tool_calls"];
    message.only(&[&standard[..], &["reasoning_content", "reasoning", "reasoning_details"]].concat())?;
    let (content, calls) = (message.get("content"), message.get("tool_calls"));
    message.require(content.is_set() || calls.is_set(), "needs `content` or `tool_calls`")?;
    for field in ["reasoning_content", "reasoning"].map(|name| message.get(name)) {
        if field.is_set() && !field.text()?.is_empty() {
            history.push(reasoning(field.text()?));
        }
    }
    if content.is_set() {
        let text: String = parts(&content, false)?.iter().filter_map(ContentItem::as_text).collect();
        history.extend((!text.is_empty()).then(|| ResponseItem::assistant(text)));
    }
    let mut ids = Vec::new();
    for call in if calls.is_set() { calls.filled_list()? } else { Vec::new() } {
        call.only(&["id", "type", "function", "extra_content"])?;
        call.require(call.kind() == "function", "expected the type `function`")?;
        let (id, function) = (call.get("id").sized(MAX_CALL_ID)?, call.get("function"));
        function.only(&["name", "arguments"])?;
        let name = ToolName::plain(function.get("name").name(MAX_NAME)?);
        history.push(ResponseItem::function_call(id, name, function.get("arguments").text()?));
        ids.push(id);
    }
    Ok(ids)
}

fn parts(content: &Field<'_>, images: bool) -> Checked<Vec<ContentItem>> {
    if let Value::String(text) = content.value {
        return Ok(vec![ContentItem::text(text)]);
    }
    let read = |part: &Field<'_>| match part.kind() {
        "text" => Ok(ContentItem::text(part.get("text").text()?)),
        "image_url" if images => {
            let detail = part.get("image_url").get("detail");
            let known = !detail.is_set() || matches!(detail.text()?, "auto" | "low" | "high");
            detail.require(known, "expected `auto`, `low` or `high`")?;
            Ok(ContentItem::image(part.get("image_url").get("url").text()?))
        }
        "image_url" => part.refuse("only a user message may hold an image"),
        other => part.refuse(format_args!("unknown type `{other}`")),
    };
    content.filled_list()?.iter().map(read).collect()
}

fn tools(body: &Field<'_>) -> Checked<Vec<ToolSpec>> {
    let tools = body.get("tools");
    if !tools.is_set() {
        for setting in ["tool_choice", "parallel_tool_calls"].map(|name| body.get(name)) {
            setting.require(!setting.is_set(), "is allowed only with `tools`")?;
        }
        return Ok(Vec::new());
    }
    let list = tools.filled_list()?;
    tools.require(list.len() <= MAX_TOOLS, format_args!("{} is over {MAX_TOOLS} tools", list.len()))?;
    let (mut names, mut specs) = (HashSet::new(), Vec::new());
    for tool in list {
        tool.require(tool.kind() == "function", "expected the type `function`")?;
        let function = tool.get("function");
        function.only(&["name", "description", "parameters", "strict"])?;
        let name = function.get("name").new_name(MAX_NAME, &mut names)?;
        let description = function.value["description"].as_str().unwrap_or_default();
        let mut spec = FunctionSpec::new(name, description, Schema::no_parameters());
        spec.strict = function.value["strict"] == true;
        let parameters = function.get("parameters");
        if parameters.is_set() {
            schema::openai(&parameters, spec.strict)?;
            spec.parameters = parameters.value.clone().into();
        }
        specs.push(spec.into());
    }
    Ok(specs)
}

//! The prompts that a server offers to a person.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use toolyard_extension_api::{ContentItem, Json, JsonRef, Secrets};

use crate::json::{off_worker, pick};
use crate::server::Server;
use crate::tools::content_item;

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 10_000;

/// A template of messages that a server fills in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct McpPrompt {
    /// Its name on the server.
    pub name: String,
    /// Its name for people, if it has one.
    pub title: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// What it takes.
    pub arguments: Vec<PromptArgument>,
}

/// A text that an [`McpPrompt`] takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PromptArgument {
    /// Its name.
    pub name: String,
    /// What to give.
    pub description: Option<String>,
    /// Whether it must be given.
    pub required: bool,
}

/// One message of a prompt that is filled in. It is the server's text, and may hold another's instructions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PromptMessage {
    /// Whether it stands for the model's words, and not the user's.
    pub from_assistant: bool,
    /// Text or an image. Other data is a note of its type and size.
    pub content: ContentItem,
}

fn text(value: JsonRef<'_>) -> Option<String> {
    value.as_str().map(Into::into)
}

impl McpPrompt {
    fn read(listed: JsonRef<'_>) -> Option<Self> {
        let [name, title, description, arguments] =
            pick(listed, ["name", "title", "description", "arguments"]);
        let arguments = arguments.items().filter_map(|argument| {
            let [name, description, required] = pick(argument, ["name", "description", "required"]);
            Some(PromptArgument {
                name: text(name)?,
                description: text(description),
                required: required.as_bool() == Some(true),
            })
        });
        Some(Self {
            name: text(name)?,
            title: text(title),
            description: text(description),
            arguments: arguments.collect(),
        })
    }
}

fn masked(result: Json, secrets: Vec<String>) -> Json {
    let mut known = Secrets::default();
    known.extend(secrets);
    Json::parse_within(&known.mask(result.text()), usize::MAX).unwrap_or_default()
}

pub(crate) async fn list(server: &Arc<Server>) -> Result<Vec<McpPrompt>, String> {
    let (mut prompts, mut cursors, mut cursor, mut bytes) = (Vec::new(), HashSet::new(), None::<String>, 0);
    let mut names = HashSet::new();
    loop {
        let page = server.for_host(|session| session.list_prompts(cursor.clone())).await?;
        bytes += page.text().len();
        let secrets = server.settings.secrets();
        let listed: Vec<McpPrompt>;
        (listed, cursor) = off_worker(page.text().len(), move || {
            let page = masked(page, secrets);
            let listed = page.at("prompts").items().filter_map(McpPrompt::read).take(MAX_ITEMS + 1);
            (listed.collect(), text(page.at("nextCursor")))
        })
        .await;
        // A server that repeats its cursor, or ends with an empty one, gives a page twice.
        prompts.extend(listed.into_iter().filter(|prompt| names.insert(prompt.name.clone())));
        let max_bytes = server.max_message_bytes();
        if prompts.len() > MAX_ITEMS || cursors.len() >= MAX_PAGES || bytes > max_bytes {
            return Err(format!(
                "its listing is past the limit of {MAX_ITEMS} prompts, {MAX_PAGES} pages or {max_bytes} bytes"
            ));
        } else if !cursor.clone().is_some_and(|cursor| cursors.insert(cursor)) {
            return Ok(prompts);
        }
    }
}

pub(crate) async fn get(
    server: &Arc<Server>,
    name: &str,
    arguments: Json,
) -> Result<Vec<PromptMessage>, String> {
    let result = server.for_host(|session| session.get_prompt(name, arguments.clone())).await?;
    let secrets = server.settings.secrets();
    off_worker(result.text().len(), move || {
        let result = masked(result, secrets);
        let messages = result.at("messages");
        if !messages.is_array() {
            return Err("the server's result has no `messages` array".into());
        } else if messages.items().count() > MAX_ITEMS {
            return Err(format!("it has more messages than the limit of {MAX_ITEMS}"));
        }
        let read = |message: JsonRef<'_>| PromptMessage {
            from_assistant: message.at("role") == "assistant",
            content: content_item(message.at("content")),
        };
        Ok(messages.items().map(read).collect())
    })
    .await
}

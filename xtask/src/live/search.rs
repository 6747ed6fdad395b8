//! A deferred tool is found by `tool_search`, and then called.

use anyhow::{Result, ensure};
use toolyard::ToolExposure;

use super::conversation::{CELSIUS, Conversation, WEATHER};
use super::target::Target;
use super::transcript::{text, tool_name};
use super::verdict::FellShort;

const SEARCH: &str = "tool_search";
/// A turn of its own, because a tiny model answers in words after any result.
const REQUEST: &str = "Search for tools with the query \"weather\".";
/// It does not name the tool, or a tiny model repeats its last answer.
const QUESTION: &str = "Make a tool call to get the weather in Paris.";

pub(super) async fn check(target: &Target<'_>) -> Result<String> {
    let conversation = Conversation::new(target, ToolExposure::Deferred)?;
    let search = conversation.ask(REQUEST, None).await?;
    ensure!(conversation.offered(&search.prompts[0], SEARCH), "`{SEARCH}` was not offered");
    ensure!(!conversation.offered(&search.prompts[0], WEATHER), "`{WEATHER}` was offered before any search");
    let asked = search.events.iter().any(|event| {
        event["type"] == "call_started"
            && tool_name(&event["tool"]) == SEARCH
            && event["input"].to_string().to_lowercase().contains("weather")
    });
    ensure!(asked && search.called(SEARCH), FellShort("it made no successful search for \"weather\"".into()));
    let found = |event| text(event).contains(WEATHER);
    ensure!(search.events.iter().map(|event| &event["output"]).any(found), "the search missed `{WEATHER}`");

    let call = conversation.ask(QUESTION, None).await?;
    let mut after_search = search.prompts.last().into_iter().chain(&call.prompts);
    ensure!(
        after_search.all(|prompt| conversation.offered(prompt, WEATHER)),
        "`{WEATHER}` was found, and then not offered"
    );
    ensure!(
        search.called(WEATHER) || call.called(WEATHER),
        FellShort(format!("`{WEATHER}` was found and offered, and it made no successful call of it"))
    );
    ensure!(
        call.answer.contains(&CELSIUS.to_string()),
        FellShort(format!("it found and called `{WEATHER}`, and its answer lacks the result, {CELSIUS}"))
    );
    Ok(format!("the model found `{WEATHER}`, called it, and its answer has the result, {CELSIUS}"))
}

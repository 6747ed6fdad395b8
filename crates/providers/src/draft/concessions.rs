//! No table knows every model, gateway and account, so a refusal that names an optional field takes it out.

use toolyard_extension_api::{ModelError, ModelErrorKind};

use super::{Draft, Thinking};
use crate::WireApi;
use crate::quirks::{Cache, Quirks, Schemas};

const SUMMARY: &[&str] = &["reasoning summar", "reasoning.summary", ".display"];
const FORMAT: &[&str] = &[
    "response_format",
    "response format",
    "text.format",
    "output_config.format",
    "output format",
    "json_schema",
    "schema is too complex",
    "grammar",
];
/// A value out of range is the user's to mend.
const UNSUPPORTED: &[&str] = &["unsupported", "not support", "deprecated", "not permitted"];

/// The quirks for the next try, or the error if there is none. Each concession can be made only once.
pub(super) fn after(error: ModelError, draft: &Draft) -> Result<Quirks, ModelError> {
    if error.kind() != ModelErrorKind::InvalidRequest {
        return Err(error);
    }
    let message = error.to_string().to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let (settings, on_chat, mut quirks) = (&draft.settings, draft.api == WireApi::Chat, draft.quirks);
    let with_chat_tools = on_chat && !draft.prompt.tools.is_empty();

    if settings.summary.is_some() && says(SUMMARY) {
        quirks.summaries = false;
    } else if settings.temperature.is_some() && says(&["temperature"]) && says(UNSUPPORTED) {
        quirks.temperature = false;
    } else if draft.api == WireApi::Messages
        && quirks.tool_references
        && says(&["defer_loading", "tool_reference"])
    {
        quirks.tool_references = false;
    } else if with_chat_tools
        && settings.thinking != Thinking::Off
        && says(&["set reasoning_effort to 'none'"])
    {
        quirks.thinks_with_tools = false;
    } else if with_chat_tools && quirks.parallel_tool_calls && says(&["parallel_tool_calls"]) {
        quirks.parallel_tool_calls = false;
    } else if on_chat && quirks.stream_options && says(&["stream_options"]) {
        quirks.stream_options = false;
    } else if draft.marks_instructions() && says(&["prompt_cache_breakpoint", "instructions are required"]) {
        quirks.cache = Cache::Key;
    } else if let Some(plainer) = draft.choice.plainer().filter(|_| says(&["tool_choice", "tool choice"])) {
        quirks.choices = plainer;
    } else if draft.format.is_some() && says(FORMAT) {
        quirks.schemas = Schemas::Never;
    } else if with_chat_tools && !quirks.thinks_with_tools && says(&["reasoning_effort"]) {
        let advice = "this model takes tools only on the Responses API, so set wire_api to `responses`";
        return Err(ModelError::new(error.kind(), format!("{error}; {advice}")));
    } else {
        return Err(error);
    }
    Ok(quirks)
}

/// Keeps what made a request pass. A refused choice or schema says nothing about the next one.
pub(super) fn remember(known: &mut Quirks, passed: Quirks) {
    *known = Quirks { choices: known.choices, schemas: known.schemas, ..passed };
}

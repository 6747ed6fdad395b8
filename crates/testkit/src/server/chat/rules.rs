//! What Chat Completions refuses for some models or servers only, and of `tool_choice`.

use crate::server::api::Incoming;
use crate::server::choice::{self, Form};
use crate::server::field::{Checked, Field};
use crate::server::{Quirk, schema};

pub(super) fn check(request: &Incoming<'_>) -> Checked {
    let Incoming { body, model, .. } = request;
    let (tools, choice) = (body.get("tools").list()?, body.get("tool_choice"));
    if !(model.is_mistral() && choice.value == "any") {
        choice::check(&choice, &tools, Form::Nested)?;
    }
    if model.is_gpt() {
        for tool in &tools {
            schema::no_look_around(&tool.get("function").get("parameters"))?;
        }
        schema::no_look_around(&body.get("response_format").get("json_schema").get("schema"))?;
    }
    let reasons =
        body.value["reasoning_effort"].as_str().map_or(model.gpt_in((5, 6)..), |effort| effort != "none");
    if reasons && model.gpt_in((5, 4)..) && !tools.is_empty() {
        return Err(format!(
            "Function tools with reasoning_effort are not supported for {} in /v1/chat/completions. \
             To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            request.name
        ));
    }
    if model.is_mistral() || request.options.has(Quirk::RolesAlternate) {
        alternate(&body.get("messages").list()?)?;
    }
    Ok(())
}

/// Mistral's templates pass over calls and outputs, so a user message after an output needs an answer between.
fn alternate(messages: &[Field<'_>]) -> Checked {
    let opening = usize::from(messages.first().is_some_and(|first| first.value["role"] == "system"));
    let counted = messages[opening..].iter();
    let counted =
        counted.filter(|message| message.value["role"] != "tool" && !message.get("tool_calls").is_set());
    for (message, role) in counted.zip(["user", "assistant"].into_iter().cycle()) {
        let fault = "After the optional system message, conversation roles must alternate \
                     user/assistant/user/assistant/...";
        message.require(message.value["role"] == role, fault)?;
    }
    Ok(())
}

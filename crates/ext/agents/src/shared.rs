//! What the tools of both families have in common.

use std::ops::RangeInclusive;

use serde::Serialize;
use toolyard_extension_api::{ChildOptions, JsonSchema, ToolError, schemars};

use crate::gate::Settings;
use crate::tree::Status;

pub(crate) const DEFAULT_WAIT_MS: u64 = 30_000;
pub(crate) const WAIT_MS: RangeInclusive<u64> = 10_000..=3_600_000;

const BRIEF: &str = "You work for another agent, which sends you tasks. The last message of each of your turns goes \
                     to that agent and to no person, so put all that it needs in that message. Other agents may be \
                     changing the same files: leave their changes in place.";

#[derive(Serialize, JsonSchema)]
pub(crate) struct Stopped {
    pub(crate) previous_status: Status,
}

pub(crate) fn child_options(settings: &Settings, model: Option<String>) -> Result<ChildOptions, ToolError> {
    if let Some(model) = model.as_ref().filter(|model| !settings.models.contains(model)) {
        let choice = model_choice(settings);
        return Err(ToolError::respond(format!("There is no model `{model}` for agents.{choice}")));
    }
    let mut options = ChildOptions::new("subagent");
    options.model = model;
    options.instructions = Some(BRIEF.to_owned());
    options.may_wait = true;
    Ok(options)
}

/// A sentence to append, if the host offers models.
pub(crate) fn model_choice(settings: &Settings) -> String {
    if settings.models.is_empty() {
        return String::new();
    }
    format!(" Leave `model` out to use your own, or name one of: {}.", settings.models.join(", "))
}

/// Takes `model` out of a schema where no value of it would work.
pub(crate) fn offer_model<const OFFERED: bool>(schema: &mut schemars::Schema) {
    if !OFFERED && let Some(properties) = schema.get_mut("properties").and_then(|all| all.as_object_mut()) {
        properties.retain(|name, _| name != "model");
    }
}

pub(crate) fn non_blank(text: &str) -> Result<&str, ToolError> {
    if text.trim().is_empty() {
        return Err(ToolError::respond("The message is empty. Say what the agent should do or know."));
    }
    Ok(text)
}

//! What a hook's exit status and output mean.

use std::process::Output;

use serde::Deserialize;
use toolyard_extension_api::{Json, JsonError, serde_json};

use crate::config::Point;

const NO_REASON: &str = "the hook gave no reason";

#[derive(Default)]
pub(crate) enum Verdict {
    #[default]
    Pass,
    Rewrite(Json),
    Block(String),
    /// `continue: false`.
    Stop(String),
}

#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) verdict: Verdict,
    /// For the model.
    pub(crate) context: Option<String>,
    /// For the user.
    pub(crate) message: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Reply {
    #[serde(rename = "continue")]
    _continue: Option<bool>,
    #[serde(rename = "stopReason")]
    _stop_reason: Option<String>,
    #[serde(rename = "suppressOutput")]
    _suppress_output: Option<bool>,
    #[serde(rename = "decision")]
    _decision: Option<Consent>,
    #[serde(rename = "reason")]
    _reason: Option<String>,
    #[serde(rename = "systemMessage")]
    _system_message: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Specific {
    hook_event_name: Option<String>,
    permission_decision: Option<Consent>,
    #[serde(rename = "permissionDecisionReason")]
    _reason: Option<String>,
    #[serde(rename = "additionalContext")]
    _context: Option<String>,
    updated_input: Option<Json>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Consent {
    Allow,
    Approve,
}

/// The error says how the hook broke.
pub(crate) fn read(point: Point, output: &Output) -> Result<Answer, String> {
    match output.status.code() {
        Some(0) => {}
        Some(2) => {
            let reason = reason(Some(&String::from_utf8_lossy(&output.stderr)));
            return Ok(Answer { verdict: Verdict::Block(reason), ..Answer::default() });
        }
        Some(code) => return Err(format!("it exited with code {code}")),
        None => return Err(format!("it was ended by {}", output.status)),
    }
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    match Json::parse(stdout) {
        Ok(reply) if reply.view().is_object() => interpret(point, &reply),
        Ok(_) => Err("its answer is JSON, but not an object".into()),
        Err(limit @ (JsonError::TooDeep | JsonError::TooManyValues(_))) => {
            Err(format!("in its answer, {limit}"))
        }
        // A refusal among lines of logging must not pass for logging.
        Err(error) if stdout.contains("{\"") || stdout.lines().any(|line| line.trim().starts_with('{')) => {
            Err(format!("its answer is not one JSON object: {error}"))
        }
        Err(_) => Ok(Answer { message: text(Some(stdout)), ..Answer::default() }),
    }
}

fn interpret(point: Point, reply: &Json) -> Result<Answer, String> {
    let specific = reply.at("hookSpecificOutput");
    let mut message = text(reply.at("systemMessage").as_str().as_deref());
    let why = || reason(specific.at("permissionDecisionReason").as_str().as_deref());
    // A refusal counts whatever else is wrong with the answer. Only consent has to be well formed.
    let verdict = if specific.at("permissionDecision") == "deny" {
        Verdict::Block(why())
    } else if specific.at("permissionDecision") == "ask" {
        Verdict::Block(format!("{} (it wants the user to be asked, which a hook cannot do)", why()))
    } else if reply.at("decision") == "block" {
        Verdict::Block(reason(reply.at("reason").as_str().as_deref()))
    } else if reply.at("continue").as_bool() == Some(false) {
        Verdict::Stop(reason(reply.at("stopReason").as_str().as_deref()))
    } else {
        let reply: Reply =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(reply.text()))
                .map_err(|error| format!("its answer is not understood: {error}"))?;
        let specific = reply.hook_specific_output.unwrap_or_default();
        if let Some(other) = specific.hook_event_name.filter(|name| name != point.name()) {
            return Err(format!("its answer is for {other}, not {}", point.name()));
        }
        match (specific.updated_input, specific.permission_decision) {
            (None, _) => Verdict::Pass,
            (Some(_), _) if point != Point::Pre => return Err("`updatedInput` came after the call".into()),
            (Some(input), _) if !input.view().is_object() => {
                return Err("`updatedInput` is not an object".into());
            }
            (Some(input), Some(_)) => Verdict::Rewrite(input),
            (Some(_), None) => {
                message = Some("`updatedInput` is ignored without `permissionDecision: \"allow\"`".into());
                Verdict::Pass
            }
        }
    };
    Ok(Answer { verdict, context: text(specific.at("additionalContext").as_str().as_deref()), message })
}

fn text(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn reason(given: Option<&str>) -> String {
    text(given).unwrap_or_else(|| NO_REASON.into())
}

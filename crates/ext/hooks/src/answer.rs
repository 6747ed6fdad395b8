//! What a hook's exit status and output mean.

use std::process::Output;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toolyard_extension_api::{Json, JsonError, serde_json};

use crate::point::Point;

const NO_REASON: &str = "the hook gave no reason";
const DECISIVE: [&str; 3] = ["\"decision\"", "\"continue\"", "\"hookSpecificOutput\""];

#[derive(Default)]
pub(crate) enum Verdict {
    #[default]
    Pass,
    Rewrite(Json),
    /// An approval, with the input that it is for, if it names one.
    Allow(Option<Json>),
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
    #[serde(rename = "terminalSequence")]
    _terminal_sequence: Option<IgnoredAny>,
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
    decision: Option<Approval>,
    // These steer Claude Code's own screen, and have no effect here.
    #[serde(rename = "sessionTitle")]
    _title: Option<IgnoredAny>,
    #[serde(rename = "suppressOriginalPrompt")]
    _suppress_prompt: Option<IgnoredAny>,
    #[serde(rename = "watchPaths")]
    _watch_paths: Option<IgnoredAny>,
    #[serde(rename = "reloadSkills")]
    _reload_skills: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Approval {
    #[serde(rename = "behavior")]
    _behavior: Consent,
    #[serde(rename = "message")]
    _message: Option<String>,
    updated_input: Option<Json>,
    updated_permissions: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Consent {
    Allow,
    Approve,
}

/// The error says how the hook broke.
pub(crate) fn read(point: Point, output: &Output) -> Result<Answer, String> {
    let answer = parse(point, output)?;
    if !point.can_block() && matches!(answer.verdict, Verdict::Block(_) | Verdict::Stop(_)) {
        return Err(format!("it wants to block, which a {} hook cannot do", point.name()));
    }
    Ok(answer)
}

fn parse(point: Point, output: &Output) -> Result<Answer, String> {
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
    let has_object = stdout.lines().any(|line| line.trim().starts_with('{'));
    match Json::parse(stdout) {
        Ok(reply) if reply.view().is_object() => interpret(point, &reply),
        // Text for the model may well quote JSON, but a refusal among other lines must not pass for that.
        _ if point.takes_text()
            && !stdout.starts_with('{')
            && !(has_object && DECISIVE.iter().any(|key| stdout.contains(key))) =>
        {
            Ok(Answer { context: text(Some(stdout)), ..Answer::default() })
        }
        Ok(_) => Err("its answer is JSON, but not an object".into()),
        Err(limit @ (JsonError::TooDeep | JsonError::TooManyValues(_))) => {
            Err(format!("in its answer, {limit}"))
        }
        // A refusal among lines of logging must not pass for logging.
        Err(error) if has_object || stdout.contains("{\"") => {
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
    let (approval, context) =
        (specific.at("decision"), text(specific.at("additionalContext").as_str().as_deref()));
    let stop = (reply.at("continue").as_bool() == Some(false))
        .then(|| Verdict::Stop(reason(reply.at("stopReason").as_str().as_deref())));
    let verdict = if point.is_stop() && stop.is_some() {
        stop.unwrap_or_default()
    } else if approval.at("behavior") == "deny" {
        Verdict::Block(reason(approval.at("message").as_str().as_deref()))
    } else if specific.at("permissionDecision") == "deny" {
        Verdict::Block(why())
    } else if specific.at("permissionDecision") == "ask" && point == Point::Permission {
        Verdict::Pass
    } else if specific.at("permissionDecision") == "ask" {
        Verdict::Block(format!("{} (it wants the user to be asked, which a hook cannot do)", why()))
    } else if reply.at("decision") == "block" {
        Verdict::Block(reason(reply.at("reason").as_str().as_deref()))
    } else if let Some(stop) = stop {
        stop
    } else {
        let reply: Reply =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(reply.text()))
                .map_err(|error| format!("its answer is not understood: {error}"))?;
        let specific = reply.hook_specific_output.unwrap_or_default();
        if let Some(other) = specific.hook_event_name.filter(|name| name != point.name()) {
            return Err(format!("its answer is for {other}, not {}", point.name()));
        }
        match (specific.updated_input, specific.permission_decision) {
            (None, _) => match specific.decision {
                Some(_) if point != Point::Permission => {
                    return Err("it approves, and nothing was asked".into());
                }
                Some(Approval { updated_input, updated_permissions, .. }) => {
                    let once = "it approved this one call, and `updatedPermissions` is ignored";
                    message = updated_permissions.map(|_| once.into()).or(message);
                    Verdict::Allow(updated_input)
                }
                // The model can only read it if the turn goes on.
                None => context.clone().filter(|_| point.is_stop()).map_or(Verdict::Pass, Verdict::Block),
            },
            (Some(_), _) if point != Point::Pre => {
                return Err("only a PreToolUse hook has `updatedInput`".into());
            }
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
    Ok(Answer { verdict, context, message })
}

fn text(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn reason(given: Option<&str>) -> String {
    text(given).unwrap_or_else(|| NO_REASON.into())
}

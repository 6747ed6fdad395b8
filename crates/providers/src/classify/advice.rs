//! Which setting mends which refusal.

use toolyard_extension_api::ModelErrorKind as Kind;

use super::{Complaint, overflow};

const ANY: &[&str] = &[""];
const UNKNOWN: &[&str] = &[
    "not support",
    "unsupported",
    "supported values",
    "unknown",
    "unrecognized",
    "unexpected",
    "not permitted",
    "does not match any",
    "type must be",
    "type should be",
];
const LOWER_THE_OUTPUT: &str = "set max_output_tokens to a number that the model takes";

/// A phrase of the subject, a phrase of the fault, and the advice. The first row that fits is taken.
const ADVICE: &[(&[&str], &[&str], &str)] = &[
    (
        &["use /v1/responses", "in v1/responses", "use the responses api"],
        ANY,
        "set wire_api to \"responses\"",
    ),
    (&["temperature"], ANY, "remove temperature, or set one that the model takes"),
    (
        &["reasoning.summary", "reasoning summar", "thinking.display", "adaptive.display", "enabled.display"],
        ANY,
        "set model_reasoning_summary to \"none\"",
    ),
    (overflow::OUTPUT, ANY, LOWER_THE_OUTPUT),
    (
        &["effort", "thinking.type", "budget_tokens", "thinking budget", "thinking level"],
        ANY,
        "remove model_reasoning_effort, or set a value that the model takes",
    ),
    (
        &[
            "tool_search",
            "namespace",
            "defer_loading",
            "tool_reference",
            ": custom",
            "custom tool",
            "type custom",
        ],
        UNKNOWN,
        "set native_tools to false",
    ),
    (
        &["thinking", "reasoning"],
        UNKNOWN,
        "remove model_reasoning_effort, or set a value that the model takes",
    ),
    (
        &["tools", "functions", "function declarations"],
        &["array too long", "too many", "maximum number", "tools limit", "at most"],
        "set max_tools to a number that the server takes",
    ),
    (
        &["not support tool", "support tool use", "not support function"],
        ANY,
        "set model to one that can call tools",
    ),
    (&["parameter", "argument", "field", "extra inputs", "unknown name", "property"], UNKNOWN, FIELDS),
    (
        &["model"],
        &[
            "not found",
            "not exist",
            "unknown model",
            "invalid model",
            "valid model",
            "access to model",
            "decommissioned",
        ],
        MODEL,
    ),
];
const FIELDS: &str = "if extra_body sets that field, remove it there";
const MODEL: &str = "set model to one that the provider offers this account";

pub(crate) fn advice(kind: Kind, complaint: &Complaint) -> Option<&'static str> {
    match kind {
        Kind::InvalidRequest if complaint.has_code(&["data_residency_mismatch"]) => {
            Some("set base_url to the address of the project's region")
        }
        Kind::InvalidRequest if complaint.has_code(&["model_not_found"]) => Some(MODEL),
        Kind::InvalidRequest if complaint.has_code(&["not_found_error"]) && complaint.says(&["model:"]) => {
            Some(MODEL)
        }
        // The length of the prompt and the output's limit count together against a limit for a minute.
        Kind::InvalidRequest if complaint.says(&["request too large"]) => {
            Some("waiting does not help: set model_context_window to that limit, or lower max_output_tokens")
        }
        Kind::InvalidRequest if complaint.says(&["data policy"]) => {
            Some("allow the model's providers in the account's privacy settings, or set another model")
        }
        Kind::InvalidRequest if complaint.says(&["cache_control"]) => Some(FIELDS),
        Kind::Quota if complaint.says(&["fewer max_tokens"]) => {
            Some("add credit, or lower max_output_tokens")
        }
        // The fields of a tool's schema may have any name.
        Kind::InvalidRequest if complaint.says(&["schema"]) => None,
        Kind::InvalidRequest => ADVICE
            .iter()
            .find(|(subject, fault, _)| complaint.says(subject) && complaint.says(fault))
            .map(|row| row.2),
        Kind::ContextOverflow if complaint.says(overflow::OUTPUT) => {
            Some("a lower max_output_tokens leaves more room")
        }
        Kind::InvalidImage
            if complaint.says(&["support", "multimodal", "unknown variant", "must be a string"]) =>
        {
            Some("if the model takes no images, set input_modalities to [\"text\"]")
        }
        Kind::Authentication
            if complaint.status == Some(403)
                && !complaint.says(&["key", "token", "credential", "authentic"]) =>
        {
            Some(
                "besides the key, check that the account may use this model, and that no proxy is in the way",
            )
        }
        _ => None,
    }
}

//! Reads the error shapes of all three APIs, and of the servers that imitate them.

use serde_json::Value;
use toolyard_extension_api::ModelErrorKind as Kind;

/// Servers give an overflow all kinds of codes, `server_error` among them, so the message decides too.
const OVERFLOW_WORDS: &[&str] = &[
    "context window",
    "context length",
    "context size",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "maximum model length",
    "maximum prompt length",
    "maximum number of tokens allowed",
    "reduce the length of the messages",
    "exceeded model token limit",
];
const OVERFLOW_CODES: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "model_max_prompt_tokens_exceeded",
    "request_too_large",
];
const QUOTA_WORDS: &[&str] =
    &["credit balance is too low", "insufficient balance", "specified api usage limits"];
const QUOTA_CODES: &[&str] = &[
    "insufficient_quota",
    "usage_limit_reached",
    "billing_hard_limit_reached",
    "billing_error",
    "exceeded_current_quota_error",
];
/// Gemini and xAI answer a bad key with 400.
const KEY_WORDS: &[&str] = &["api key not valid", "pass a valid api key", "incorrect api key"];
const KEY_CODES: &[&str] =
    &["invalid_api_key", "authentication_error", "permission_error", "UNAUTHENTICATED"];
const RATE_CODES: &[&str] =
    &["rate_limit_exceeded", "rate_limit_error", "too_many_requests", "RESOURCE_EXHAUSTED"];
const INVALID_CODES: &[&str] = &["invalid_request_error", "invalid_prompt", "not_found_error"];

/// The kind and the message of an error body, or without a status of an error event.
pub(crate) fn classify(status: Option<u16>, body: &Value) -> (Kind, String) {
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
    let text = |key| error.get(key).and_then(Value::as_str);
    let detail = text("message").or(text("detail")).or(error.as_str());
    let mut detail = detail.map_or_else(|| error.to_string(), str::to_owned);
    // OpenRouter's own message says only that the provider behind it failed.
    if let Some(cause) = error["metadata"]["raw"].as_str() {
        detail = format!("{detail}: {cause}");
    }
    let message = detail.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let coded =
        |codes: &[&str]| ["code", "type", "status"].into_iter().filter_map(text).any(|c| codes.contains(&c));
    let stated = ["code", "status_code", "status"].into_iter().find_map(|key| {
        error[key].as_u64().or_else(|| text(key)?.parse().ok()).filter(|number| (400..600).contains(number))
    });
    let number = status.filter(|status| *status >= 300).map(u64::from).or(stated);
    let rate_limited = number == Some(429) || coded(RATE_CODES);

    let kind = if coded(OVERFLOW_CODES) || (!rate_limited && says(OVERFLOW_WORDS)) {
        Kind::ContextOverflow
    } else if number == Some(402) || coded(QUOTA_CODES) || says(QUOTA_WORDS) {
        Kind::Quota
    } else if matches!(number, Some(401 | 403)) || coded(KEY_CODES) || says(KEY_WORDS) {
        Kind::Authentication
    } else if rate_limited && message.starts_with("request too large") {
        // One request is over the limit for a minute, so waiting does not help.
        Kind::InvalidRequest
    } else if rate_limited {
        Kind::RateLimit
    } else {
        match number {
            Some(408 | 409 | 500..) => Kind::Server,
            Some(_) => Kind::InvalidRequest,
            None if coded(INVALID_CODES) => Kind::InvalidRequest,
            None => Kind::Server,
        }
    };
    (kind, detail)
}

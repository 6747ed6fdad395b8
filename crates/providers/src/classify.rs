//! What kind of failure a server's complaint is, and what mends it.

mod advice;
mod complaint;
mod overflow;

use toolyard_extension_api::ModelErrorKind as Kind;

pub(crate) use self::advice::advice;
pub(crate) use self::complaint::{Complaint, is_error};

const POLICY_CODES: &[&str] = &[
    "_policy_violation",
    "bio_policy",
    "cyber_policy",
    "content_filter",
    "data_inspection_failed",
    "moderation_blocked",
    "refusal",
    "responsibleaipolicyviolation",
    "unsupported_country_region_territory",
];
const POLICY_WORDS: &[&str] = &[
    "usage policy",
    "usage policies",
    "usage guidelines",
    "content policy",
    "content management policy",
    "content filtering policy",
    "content exists risk",
    "was flagged",
    "safety system",
    "safety reasons",
];
const IMAGE_CODES: &[&str] = &[
    "empty_image_file",
    "failed_to_download_image",
    "image_content_policy_violation",
    "image_download_failed",
    "image_file_not_found",
    "image_file_too_large",
    "image_not_found",
    "image_parse_error",
    "image_too_large",
    "image_too_small",
    "invalid_base64_image",
    "invalid_image",
    "invalid_image_format",
    "invalid_image_mode",
    "invalid_image_url",
    "unsupported_image_format",
    "unsupported_image_media_type",
];
const IMAGE_WORDS: &[&str] =
    &["image", "images", "image_url", "input_image", "multimodal", "multi-modal", "vision", "text-only"];
const QUOTA_CODES: &[&str] = &[
    "_spend_limit_exceeded",
    "_spend_limit_reached",
    "_usage_limit_exceeded",
    "billing_error",
    "billing_hard_limit_reached",
    "billing_not_active",
    "credit_balance_exhausted",
    "exceeded_current_quota_error",
    "insufficient_quota",
    "payment_required",
    "usage_limit_reached",
    "usage_not_included",
];
const QUOTA_WORDS: &[&str] = &[
    "credit balance is too low",
    "insufficient balance",
    "insufficient credits",
    "key limit exceeded",
    "specified api usage limits",
    "spending cap",
    "spending limit",
];
/// Gemini and xAI answer a bad key with 400.
const KEY_WORDS: &[&str] = &["api key not valid", "pass a valid api key", "incorrect api key"];
const KEY_CODES: &[&str] = &[
    "authentication",
    "authentication_error",
    "invalid_api_key",
    "permission_denied",
    "permission_error",
    "unauthenticated",
];
const RATE_CODES: &[&str] =
    &["rate_limit_exceeded", "rate_limit_error", "too_many_requests", "resource_exhausted"];
/// Refusals that may come under the status of a bad key.
const SETTING_CODES: &[&str] = &["data_residency_mismatch", "model_not_found"];
/// Inside a stream, nothing else tells these from a failure of the server.
const INVALID_CODES: &[&str] = &[
    "badrequesterror",
    "invalid_argument",
    "invalid_prompt",
    "invalid_request",
    "invalid_request_error",
    "not_found",
    "not_found_error",
];

/// Servers give one cause all kinds of statuses and codes, `server_error` among them, so the words decide too.
pub(crate) fn classify(complaint: &Complaint) -> Kind {
    let status = complaint.status;
    if complaint.has_code(IMAGE_CODES) {
        Kind::InvalidImage
    } else if complaint.has_code(POLICY_CODES) {
        policy_block(complaint)
    } else if overflow::is_coded(complaint) {
        Kind::ContextOverflow
    } else if status == Some(402) || complaint.has_code(QUOTA_CODES) || complaint.says(QUOTA_WORDS) {
        Kind::Quota
    } else if status == Some(429) || complaint.has_code(RATE_CODES) {
        // If one request is over the limit for a minute, waiting does not help.
        if complaint.says(&["request too large"]) { Kind::InvalidRequest } else { Kind::RateLimit }
    } else if complaint.says(POLICY_WORDS) {
        policy_block(complaint)
    } else if complaint.has_code(SETTING_CODES) {
        Kind::InvalidRequest
    } else if status != Some(401) && overflow::is_worded(complaint) {
        Kind::ContextOverflow
    } else if matches!(status, Some(401 | 403)) || complaint.has_code(KEY_CODES) || complaint.says(KEY_WORDS)
    {
        Kind::Authentication
    } else if refuses_reasoning(complaint) {
        Kind::StaleReasoning
    } else if refuses_an_image(complaint) {
        Kind::InvalidImage
    } else {
        match status {
            Some(413) => Kind::ContextOverflow,
            Some(408 | 409 | 500..) => Kind::Server,
            Some(_) => Kind::InvalidRequest,
            None if complaint.has_code(INVALID_CODES) => Kind::InvalidRequest,
            None => Kind::Server,
        }
    }
}

/// A forbidden image would otherwise block every later request of its thread.
fn policy_block(complaint: &Complaint) -> Kind {
    let of_an_image =
        complaint.says(&["input image"]) && !complaint.has_code(&["misalignment_policy_violation"]);
    if of_an_image { Kind::InvalidImage } else { Kind::PolicyBlock }
}

fn refuses_reasoning(complaint: &Complaint) -> bool {
    let of_thinking = complaint.names(&["thinking", "redacted_thinking", "thought", "thought_signature"]);
    // Leaving out more reasoning cannot supply a signature that a call lacks.
    let bad_signature = complaint.says(&["signature"]) && !complaint.says(&["missing a thought"]);
    complaint.has_code(&["invalid_encrypted_content", "thinking_signature_invalid"])
        || complaint.says(&[
            "bound to a different",
            "of type reasoning",
            "required reasoning item",
            "with id rs_",
        ])
        || (of_thinking
            && (bad_signature
                || complaint.says(&["invalid data", "cannot be modified", "must contain thinking"])))
        || (complaint.says(&["encrypted content", "encrypted_content"])
            && complaint.says(&["decrypt", "verified"]))
}

/// llama.cpp and Ollama refuse an image with 500.
fn refuses_an_image(complaint: &Complaint) -> bool {
    let of_a_tool = complaint.names(&["tools", "tool_choice"]) || complaint.says(&["schema"]);
    let wants_text =
        complaint.says(&["content must be a string", "allowed values: [text]", "too much media"]);
    // The images would go for good, so a passing fault that mentions one must not count.
    let is_final = match complaint.status {
        Some(400 | 413 | 415 | 422) => true,
        None | Some(200 | 404 | 500) => {
            complaint.says(&["decode", "load image", "invalid", "support", "missing data", "unknown format"])
        }
        Some(_) => false,
    };
    (wants_text || (is_final && complaint.names(IMAGE_WORDS))) && !of_a_tool
}

//! An overflow has no one code or sentence, but it has a shape: the input is over a limit of tokens or length.

use super::Complaint;

const CODES: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size_error",
    "model_context_window_exceeded",
    "model_max_prompt_tokens_exceeded",
    "payload_too_large",
    "request_too_large",
];
const WINDOW: &[&str] = &[
    "context window",
    "context length",
    "context size",
    "context limit",
    "context overflow",
    "model length",
];
const INPUT: &[&str] =
    &["input", "inputs", "input_tokens", "prompt", "prompt_tokens", "messages", "conversation"];
const REQUEST: &[&str] = &["request", "payload", "message", "context"];
const TOKENS: &[&str] = &["tokens", "token count", "token limit", "token length"];
const LENGTH: &[&str] = &["length", "long", "longer", "large", "larger", "big", "size", "characters"];
const EXCESS: &[&str] = &[
    "exceed",
    "too ",
    "more than",
    "er than",
    "max",
    "limit",
    "at most",
    "should be",
    "must be",
    "reduce",
    ">",
];
/// The names that servers give the limit on the output.
pub(super) const OUTPUT: &[&str] = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "max_new_tokens",
    "maxoutputtokens",
    "output token",
    "completion token",
];
/// What waiting mends.
const PACE: &[&str] = &[
    "rate limit",
    "too many requests",
    "per min",
    "per hour",
    "per day",
    "daily",
    "month",
    "quota",
    "throttl",
    "please wait",
];
/// Other things that have a length, which compaction does not shorten.
const OTHER: &[&str] = &[
    "id",
    "call_id",
    "tool_call_id",
    "name",
    "description",
    "tools",
    "schema",
    "grammar",
    "header",
    "headers",
    "uri",
    "image",
    "images",
    "image_url",
    "empty",
    "least",
    "minimum",
    "took",
    "taking",
    "timeout",
    "timed",
    "time",
];

pub(super) fn is_coded(complaint: &Complaint) -> bool {
    complaint.has_code(CODES)
}

pub(super) fn is_worded(complaint: &Complaint) -> bool {
    let of_input = complaint.names(INPUT);
    let of_output_alone = !of_input && (complaint.says(OUTPUT) || complaint.says(&["budget"]));
    let of_length =
        (of_input || complaint.names(REQUEST)) && complaint.names(LENGTH) && !complaint.names(OTHER);
    let has_the_shape =
        complaint.says(WINDOW) || (complaint.says(EXCESS) && (complaint.says(TOKENS) || of_length));
    has_the_shape && !of_output_alone && !complaint.says(PACE)
}

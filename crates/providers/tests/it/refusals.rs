//! The kind and the advice of each refusal. The wordings are those of real servers.

use ModelErrorKind::{
    Authentication, ContextOverflow, InvalidImage, InvalidRequest, PolicyBlock, Quota, RateLimit,
    StaleReasoning,
};
use toolyard_providers::WireApi;

use crate::wire::{APIS, assembled};
use crate::*;

fn worded(message: &str) -> Value {
    json!({"error": {"message": message}})
}

fn coded(code: &str) -> Value {
    json!({"error": {"code": code, "message": "No."}})
}

fn through_a_gateway(body: &Value) -> Value {
    json!({"error": {"message": "Provider returned error", "metadata": {"raw": body.to_string()}}})
}

async fn refused(status: u16, body: &Value) -> ModelError {
    let server = Server::start([Reply::status(status, "", body)]).await;
    error_of(server.provider().api_key("sk-secret").request_max_retries(0)).await
}

/// Directly, and through a gateway.
async fn assert_kind(kind: ModelErrorKind, status: u16, messages: &[&str]) {
    for message in messages {
        for body in [worded(message), through_a_gateway(&worded(message))] {
            assert_eq!(refused(status, &body).await.kind(), kind, "{body}");
        }
    }
}

#[tokio::test]
async fn an_overflow_is_known_by_its_shape() {
    let messages = [
        "tokens in request more than max tokens allowed",
        "prompt token count of 140000 exceeds the limit of 128000",
        "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 129024]",
        "Input is too long for requested model.",
        "Input tokens exceed the configured limit of 272000 tokens.",
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        "Please reduce the length of the messages or completion.",
        "Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length",
        "Prompt exceeds max length",
        "Invalid request: Your request exceeded model token limit: 262144",
        "too many tokens: total number of tokens in the prompt cannot exceed 4081",
        "Total tokens of image and text exceed max message tokens.",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192.",
        "Input length 9000 exceeds the maximum allowed input length of 8192",
        "The number of tokens to keep from the initial prompt is greater than the context length.",
        "'max_tokens' is too large: 4096. The maximum context length is 8192 tokens and your request has 5000 input tokens",
        "Invalid 'input[5].output': string too long. Expected a string with maximum length 10485760",
        "Request body too large",
    ];
    assert_kind(ContextOverflow, 400, &messages).await;
    for bare in [json!(""), json!("<html><h1>413</h1></html>")] {
        assert_eq!(refused(413, &bare).await.kind(), ContextOverflow);
    }
}

#[tokio::test]
async fn other_limits_are_no_overflow() {
    let messages = [
        "max_tokens is too large: 10000. This model supports at most 4096 completion tokens.",
        "max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens for this model",
        "max_tokens: Input should be less than or equal to 8192",
        "Range of max_tokens should be [1, 8192]",
        "`max_tokens` must be less than or equal to `8192`, the maximum value is less than the context window",
        "The thinking budget must be at most 24576 tokens",
        "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64",
        "Invalid 'messages[1].tool_calls[0].id': string too long. Expected a string with maximum length 40",
        "Invalid 'prompt_cache_key': string too long. Expected a string with maximum length 64",
        "Invalid 'tools': array too long. Expected an array with maximum length 128.",
        "Invalid 'messages': empty array. Expected an array with minimum length 1",
        "Too many tokens, please wait before trying again.",
        "This request would exceed the limit of 30,000 input tokens per minute.",
        "The request took too long",
        "[{'type': 'missing', 'msg': 'Field required', 'input': {'content': 'The prompt is too long for an image'}}]",
    ];
    assert_kind(InvalidRequest, 400, &messages).await;
    assert_kind(RateLimit, 429, &["Input tokens exceed the limit of 30000"]).await;
    let for_a_minute =
        json!({"error": {"code": "rate_limit_exceeded", "message": "Request too large for model `m`"}});
    assert_eq!(refused(413, &for_a_minute).await.kind(), InvalidRequest);
}

#[tokio::test]
async fn a_refused_image_is_told_from_other_refusals() {
    let messages = [
        "Could not process image",
        "messages.2.content.0.image.source.base64.data: At least one of the image dimensions exceed max allowed size: 8000 pixels",
        "messages.0.content.1.image.source.base64: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes",
        "Too many images and documents: 601 > 600",
        "Invalid content type. image_url is only supported by certain models.",
        "Invalid 'input[0].content[1].image_url': string too long.",
        "Unable to process input image. Please retry or report",
        "At most 1 image(s) may be provided in one prompt. Set `--limit-mm-per-prompt` to increase this limit.",
        "some-model is not a multimodal model",
        "Failed to deserialize the JSON body: messages[3]: unknown variant `image_url`, expected `text`",
        "messages[3].content must be a string",
        "Your input image may contain content that is not allowed by our safety system.",
    ];
    assert_kind(InvalidImage, 400, &messages).await;
    assert_kind(InvalidImage, 404, &["No endpoints found that support image input"]).await;
    let local =
        ["image input is not supported - hint: provide the mmproj", "Failed to load image or audio file"];
    assert_kind(InvalidImage, 500, &local).await;
    let others = [
        "Invalid schema for function 'draw': In context=('properties', 'image'), a type is needed",
        "Function 'image_gen.imagegen' is reserved for use by this model",
        "No tool output found for view_image",
        "The model `llama-3.2-11b-vision` does not exist",
    ];
    assert_kind(InvalidRequest, 400, &others).await;
    assert_kind(RateLimit, 429, &["Limit reached for images per minute"]).await;
}

#[tokio::test]
async fn stale_reasoning_keeps_its_place_however_it_is_wrapped() {
    let bound = "messages.3.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.";
    let messages = [
        bound,
        "messages.1.content.0: Invalid `data` in `redacted_thinking` block",
        "messages.1.content.2: `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
        "The encrypted content gAAA could not be verified.",
        "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
        "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false.",
        "Corrupted thought signature.",
    ];
    assert_kind(StaleReasoning, 400, &messages).await;
    let others = [
        "Encrypted content is not supported with this model.",
        "Function call is missing a thought_signature",
    ];
    assert_kind(InvalidRequest, 400, &others).await;

    let after_a_trace = worded(&format!("{} {}", "in gateway.py ".repeat(40), worded(bound)));
    for body in [through_a_gateway(&worded(bound)), after_a_trace] {
        let error = refused(400, &body).await;
        assert!(
            error.kind() == StaleReasoning && error.to_string().contains("messages.3.content.0"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_final_code_is_final_under_any_status_and_inside_any_stream() {
    let capped = json!({"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}});
    let typed = |kind| json!({"error": {"message": "No.", "metadata": {"error_type": kind}}});
    for (body, kind) in [
        (coded("misalignment_policy_violation"), PolicyBlock),
        (coded("bio_policy"), PolicyBlock),
        (coded("cyber_policy"), PolicyBlock),
        (coded("content_filter"), PolicyBlock),
        (typed("content_policy_violation"), PolicyBlock),
        (through_a_gateway(&coded("bio_policy")), PolicyBlock),
        (coded("image_parse_error"), InvalidImage),
        (coded("image_content_policy_violation"), InvalidImage),
        (typed("unsupported_image_format"), InvalidImage),
        (capped, Quota),
        (coded("credit_balance_exhausted"), Quota),
        (coded("project_spend_limit_exceeded"), Quota),
        (coded("organization_usage_limit_exceeded"), Quota),
    ] {
        for status in [200, 403, 429, 500] {
            let server = Server::start(vec![Reply::status(status, "retry-after: 0", &body); 2]).await;
            let error = error_of(server.provider()).await;
            assert_eq!((error.kind(), server.requests().len()), (kind, 1), "{status} {body}");
        }
        for api in APIS {
            assert_eq!(assembled(api, &format!("data: {body}\n\n")).1, Some(kind), "{api:?} {body}");
        }
    }
    for (code, kind) in [
        ("misalignment_policy_violation", PolicyBlock),
        ("data_residency_mismatch", InvalidRequest),
        ("invalid_encrypted_content", StaleReasoning),
    ] {
        let failed = json!({"type": "response.failed", "response": coded(code)});
        assert_eq!(assembled(WireApi::Responses, &format!("data: {failed}")).1, Some(kind));
    }
}

#[tokio::test]
async fn a_403_blames_the_key_only_where_it_may_be_the_key() {
    let explanation =
        format!("It sent the input image and sk-secret away. {}The end", "Then more. ".repeat(60));
    let mut block = coded("misalignment_policy_violation");
    block["error"]["misalignment"] = json!({"detailed_explanation": explanation});
    let text = refused(403, &block).await.to_string();
    assert!(text.starts_with("provider `test` blocked the request under its policy (HTTP 403)"), "{text}");
    assert!(text.ends_with(&explanation.replace("sk-secret", "[hidden]")), "{text}");

    for (body, kind, ending) in [
        (
            worded("The model requires moderation. Your input was flagged for violence"),
            PolicyBlock,
            "violence",
        ),
        (coded("unsupported_country_region_territory"), PolicyBlock, "No"),
        (worded("Your team has reached its monthly spending limit"), Quota, "billing"),
        (coded("model_not_found"), InvalidRequest, "offers this account"),
        (coded("data_residency_mismatch"), InvalidRequest, "region"),
        (worded("Forbidden"), Authentication, "no proxy is in the way"),
        (worded("This API key is revoked"), Authentication, "; check the key"),
    ] {
        let error = refused(403, &body).await;
        assert!(error.kind() == kind && error.to_string().ends_with(ending), "{error}");
    }
}

#[tokio::test]
async fn a_refusal_names_the_setting_that_mends_it() {
    let effort = "model_reasoning_effort";
    for (message, setting) in [
        ("`temperature` is deprecated for this model.", "temperature"),
        ("temperature: Extra inputs are not permitted", "temperature"),
        ("\"thinking.type.disabled\" is not supported for this model.", effort),
        ("adaptive thinking is not supported on this model", effort),
        ("Unsupported parameter: 'reasoning.effort' is not supported with this model.", effort),
        ("Your organization must be verified to generate reasoning summaries.", "model_reasoning_summary"),
        ("max_tokens is too large: 10000.", "max_output_tokens"),
        ("`max_tokens` must be greater than `thinking.budget_tokens`.", "max_output_tokens"),
        ("Tool 'tool_search' is not supported with gpt-5.2.", "native_tools"),
        ("Invalid value: 'custom'. Supported values are: 'function'.", "native_tools"),
        ("tools[2]: unknown variant `namespace`, expected `function`", "native_tools"),
        ("tools.3.custom.defer_loading: Extra inputs are not permitted", "native_tools"),
        ("Invalid 'tools': array too long. Expected an array with maximum length 128.", "max_tools"),
        (
            "Function tools with reasoning_effort are not supported. To use them, use /v1/responses.",
            "wire_api",
        ),
        ("Unknown parameter: 'top_k'.", "extra_body"),
        ("Unrecognized request argument supplied: seed2", "extra_body"),
        ("top_a: Extra inputs are not permitted", "extra_body"),
        ("model 'qwen' not found", "set model"),
        ("qwen-thinking is not a valid model ID", "set model"),
        ("gemma does not support tools", "set model"),
        ("this model does not support image input", "input_modalities"),
    ] {
        let text = refused(400, &worded(message)).await.to_string();
        assert!(text.rsplit_once("; ").is_some_and(|(_, advice)| advice.contains(setting)), "{text}");
    }
    let by_param = json!({"error": {"message": "Unsupported value.", "param": "reasoning.summary"}});
    assert!(
        refused(400, &by_param)
            .await
            .to_string()
            .contains("(at `reasoning.summary`); set model_reasoning_summary")
    );
    let of_a_schema = "Invalid schema for function 'f': 'temperature' is not of type 'object'";
    assert!(refused(400, &worded(of_a_schema)).await.to_string().ends_with(of_a_schema));
}

#[tokio::test]
async fn a_passing_fault_that_mentions_an_image_is_no_refusal_of_one() {
    for status in [500, 502, 529] {
        let body = json!({"error": {"message": "upstream timed out processing image"}});
        let server = Server::start([Reply::status(status, "", body)]).await;
        assert!(
            error_of(Provider::new("test", &server.url).request_max_retries(0)).await.is_transient(),
            "{status}"
        );
    }
}

use std::time::Duration;

use ModelErrorKind::*;

use crate::*;

const KEY: &str = "sk-very-secret";
const NO_WAIT: &str = "retry-after: 0\r\n";

fn body(code: &str, message: &str) -> Value {
    json!({"error": {"code": code, "message": message}})
}

#[tokio::test]
async fn refusals_are_typed_and_only_transient_ones_are_retried() {
    for (status, body, kind, requests) in [
        (400, body("context_length_exceeded", "No."), ContextOverflow, 1),
        (500, body("server_error", "The input exceeds the context window."), ContextOverflow, 1),
        (429, body("insufficient_quota", "No."), Quota, 1),
        (429, body("rate_limit_exceeded", "Request too large for the model"), InvalidRequest, 1),
        (401, json!("No."), Authentication, 1),
        (400, json!([body("", "No.")]), InvalidRequest, 1),
        (429, body("rate_limit_exceeded", "No."), RateLimit, 3),
        (503, json!(null), Server, 3),
    ] {
        let server = server::Server::start(vec![Reply::status(status, NO_WAIT, &body); 4]).await;
        let error = error_of(server.provider().request_max_retries(2)).await;
        assert_eq!((error.kind(), server.requests().len()), (kind, requests), "{body}");
    }
}

#[tokio::test]
async fn each_kind_of_server_is_understood_in_its_own_words() {
    let typed =
        |kind: &str, message: &str| json!({"type": "error", "error": {"type": kind, "message": message}});
    let invalid = |message| typed("invalid_request_error", message);
    let google = |status: &str, message: &str| json!([{"error": {"status": status, "message": message}}]);
    let routed =
        json!({"error": {"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}}});
    for (status, body, kind) in [
        (400, invalid("prompt is too long: 9 tokens > 8 maximum"), ContextOverflow),
        (400, invalid("input length and `max_tokens` exceed context limit: 9 + 1 > 8"), ContextOverflow),
        (413, typed("request_too_large", "No."), ContextOverflow),
        (400, typed("exceed_context_size_error", "No."), ContextOverflow),
        (
            400,
            json!({"object": "error", "message": "It is longer than the maximum model length"}),
            ContextOverflow,
        ),
        (
            400,
            google("INVALID_ARGUMENT", "It exceeds the maximum number of tokens allowed (8)."),
            ContextOverflow,
        ),
        (400, routed, ContextOverflow),
        (400, invalid("Your credit balance is too low to access the API."), Quota),
        (400, google("INVALID_ARGUMENT", "API key not valid."), Authentication),
        (200, google("RESOURCE_EXHAUSTED", "No."), RateLimit),
        (429, typed("rate_limit_error", "Reduce the length of the messages, or wait."), RateLimit),
        (529, typed("overloaded_error", "Overloaded"), Server),
    ] {
        let reply = Reply::status(status, "content-type: application/json\r\n", &body);
        let server = server::Server::start([reply]).await;
        assert_eq!(error_of(server.provider().request_max_retries(0)).await.kind(), kind, "{body}");
    }
}

#[tokio::test]
async fn errors_inside_a_stream_are_typed_and_left_to_the_turn_loop() {
    let failed = |code, message| json!({"type": "response.failed", "response": body(code, message)});
    for (event, kind, wait) in [
        (failed("server_error", "Your input exceeds the context window."), ContextOverflow, None),
        (failed("server_error", "Oops."), Server, None),
        (failed("rate_limit_exceeded", "Please try again in 1.5s."), RateLimit, Some(1500)),
        (json!({"type": "error", "error": {"type": "insufficient_quota"}}), Quota, None),
        (json!({"type": "error", "code": "invalid_prompt", "message": "No."}), InvalidRequest, None),
    ] {
        let server = server::Server::start([Reply::events([event])]).await;
        let error = error_of(server.provider()).await;
        assert_eq!((error.kind(), error.retry_after()), (kind, wait.map(Duration::from_millis)));
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_retry_sends_the_same_request_on_the_same_connection() {
    let server = server::Server::start([Reply::status(500, "", "Oops."), Reply::events([completed()])]).await;
    assert_eq!(ask(&client(server.provider()), &hello()).await, (vec![finished()], None));
    let requests = server.requests();
    assert_eq!((&requests[1].body, requests[1].connection), (&requests[0].body, 0));
}

#[tokio::test]
async fn a_retry_waits_as_long_as_the_server_asks() {
    let replies = [Reply::status(429, "retry-after: 100\r\n", ""), Reply::events([completed()])];
    let server = server::Server::start(replies).await;
    let client = client(server.provider());
    tokio::time::pause();
    let asking = tokio::spawn(async move { ask(&client, &hello()).await });
    // Never idle, so the paused clock moves only when it is told to.
    let settle = async || {
        for _ in 0..2000 {
            tokio::task::yield_now().await;
        }
    };
    while server.requests().is_empty() {
        settle().await;
    }
    settle().await;
    tokio::time::advance(Duration::from_secs(99)).await;
    settle().await;
    assert_eq!(server.requests().len(), 1);
    tokio::time::advance(Duration::from_secs(2)).await;
    tokio::time::resume();
    assert_eq!(asking.await.unwrap(), (vec![finished()], None));
}

#[tokio::test]
async fn a_very_long_wait_or_a_ban_on_retries_is_reported_at_once() {
    let in_an_hour = httpdate::fmt_http_date(std::time::SystemTime::now() + Duration::from_secs(3600));
    for (header, minutes) in [
        ("retry-after: 3600".to_owned(), Some(60)),
        ("retry-after-ms: 3600000".to_owned(), Some(60)),
        (format!("retry-after: {in_an_hour}"), Some(60)),
        ("x-should-retry: false".to_owned(), None),
    ] {
        let server = server::Server::start([Reply::status(429, &format!("{header}\r\n"), "")]).await;
        let error = error_of(server.provider()).await;
        assert_eq!(error.retry_after().map(|wait| wait.as_secs().div_ceil(60)), minutes, "{header}");
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn an_unreachable_server_gets_one_line_however_many_retries_are_allowed() {
    // Bound but not listening, so the port is ours and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let provider = Provider::new("local", format!("http://user:{KEY}@{address}/v1?key={KEY}"));
    let error = error_of(provider.request_max_retries(u32::MAX)).await;
    let text = error.to_string();
    assert_eq!(error.kind(), Unreachable);
    assert!(
        text.starts_with(&format!("provider `local` cannot be reached at http://{address}/v1: ")),
        "{text}"
    );
    assert!(
        text.ends_with("check that the server is running and that base_url is right") && !text.contains(KEY)
    );
}

#[tokio::test]
async fn a_page_instead_of_a_stream_points_at_the_base_url() {
    let server = server::Server::start([Reply::status(200, "content-type: text/html\r\n", "<html>")]).await;
    let error = error_of(server.provider()).await;
    assert!(!error.is_transient() && error.to_string().contains("check base_url"), "{error}");
}

#[test]
fn bad_settings_say_what_to_do_and_show_no_key() {
    let provider = || Provider::new("p", "http://127.0.0.1/v1");
    for (provider, advice) in [
        (provider().env_key("TOOLYARD_UNSET"), "needs a key: set the environment variable TOOLYARD_UNSET"),
        (provider().env_key(KEY), "not the key itself"),
        (provider().env_key(format!("gsk_{}", "a1".repeat(20))), "not the key itself"),
        (provider().api_key(format!("{KEY}\nmore")), "holds a line break"),
        (provider().header(format!("X-Key: {KEY}"), ""), "`X-Key` is not valid"),
        (provider().base_url(format!("localhost:8080?key={KEY}")), "`localhost:8080` is not an HTTP URL"),
    ] {
        let error = provider.client(ModelInfo::new("model")).unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
        assert!(!format!("{error:?} {provider:?}").contains(KEY));
    }
    assert_eq!(Provider::openai().env_header("X-Org", "ORG").key_variables(), ["OPENAI_API_KEY", "ORG"]);
}

#[tokio::test]
async fn a_key_that_the_server_repeats_is_hidden() {
    let echo = body("invalid_api_key", &format!("Wrong key:\n{KEY}"));
    let in_stream = Reply::events([json!({"type": "response.failed", "response": echo})]);
    for reply in [Reply::status(401, "", &echo), in_stream] {
        let server = server::Server::start(vec![reply; 3]).await;
        let bare = server.provider();
        let in_header = bare.clone().header("Authorization", format!("Bearer {KEY}"));
        for provider in [bare.clone().api_key(KEY), in_header, bare.query_param("key", KEY)] {
            assert!(!format!("{provider:?} {:?}", client(provider.clone())).contains(KEY));
            let error = error_of(provider).await;
            assert!(error.to_string().contains("Wrong key: [hidden];"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin() {
    let other = server::Server::start([Reply::events([completed()])]).await;
    let server = server::Server::start([
        Reply::status(307, "location: /v2/responses\r\n", ""),
        Reply::status(307, &format!("location: {}/responses\r\n", other.url), ""),
    ])
    .await;
    let error = error_of(server.provider().api_key(KEY).header("X-Key", KEY)).await;
    assert!(error.to_string().contains(&other.url), "{error}");
    assert_eq!(server.requests()[1].headers["authorization"], format!("Bearer {KEY}"));
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn a_tool_refused_by_its_place_is_named_as_it_was_declared() {
    let tools = ["first", "clock.now"].map(|name| ToolSpec::function(name, "", Schema::no_parameters()));
    let prompt = Prompt::new(hello().input, tools.to_vec());
    for (message, ending) in [
        ("tools.1.custom.input_schema: invalid", "; tool 1 is `clock.now`"),
        ("Invalid 'tools[0].function.parameters'", "; tool 0 is `first`"),
        ("tools.2: invalid", "tools.2: invalid"),
    ] {
        let server = server::Server::start([Reply::status(400, "", body("", message))]).await;
        let error = ask(&client(server.provider()), &prompt).await.1.unwrap();
        assert!(error.kind() == InvalidRequest && error.to_string().ends_with(ending), "{error}");
    }
}

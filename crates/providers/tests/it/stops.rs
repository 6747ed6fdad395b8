//! Responses that a filter, a policy or a schema stops.

use toolyard_providers::WireApi::{Chat, Messages, Responses};

use crate::wire::*;
use crate::*;

const X: &str = r#"{"x":1}"#;

fn filtered() -> ModelEvent {
    ModelEvent::Completed(Completion::new(StopReason::ContentFilter))
}

/// Text and two closed calls, and then these fields of `message_delta`.
fn messages_until(stop: Value) -> Vec<Value> {
    let close = |index| json!({"type": "content_block_stop", "index": index});
    let call = |n| [open_call(Messages, n), arguments(Messages, n, X), close(n + 1)];
    let ending = [json!({"type": "message_delta", "delta": stop}), end(Messages)];
    [text(Messages, "Hi"), close(0)].into_iter().chain(call(0)).chain(call(1)).chain(ending).collect()
}

#[tokio::test]
async fn a_refusal_on_messages_passes_on_no_call_and_says_why() {
    let details = json!({"type": "refusal", "category": "cyber", "explanation": "It uses\nsk-secret."});
    let events = messages_until(json!({"stop_reason": "refusal", "stop_details": details}));
    let server = Server::start([Reply::events(events)]).await;
    let (events, _) = ask(&client(server.provider().wire_api(Messages).api_key("sk-secret")), &hello()).await;
    assert_eq!(items(&events), [ResponseItem::assistant("Hi")]);
    let why = Diagnostic::warning("the provider refused the response as `cyber`: It uses [hidden]");
    assert!(events.ends_with(&[ModelEvent::Diagnostic(why), filtered()]), "{events:?}");
}

#[test]
fn a_missed_schema_voids_the_response() {
    let reason = "schema_enforcement_failed";
    let routed = json!({"choices": [{"finish_reason": "stop", "native_finish_reason": reason}]});
    for (api, body) in [
        (Messages, sse(messages_until(json!({"stop_reason": reason})))),
        (Messages, json!({"content": [{"type": "text", "text": "{"}], "stop_reason": reason}).to_string()),
        (Chat, sse([text(Chat, "{"), open_call(Chat, 0), arguments(Chat, 0, X), routed])),
    ] {
        let (events, error) = assembled(api, &body);
        assert_eq!((items(&events), error), (vec![], Some(ModelErrorKind::UnmetSchema)), "{body}");
    }
}

#[test]
fn a_call_that_is_still_held_never_leaves_after_a_filter() {
    let held = |api, ending| sse([text(api, "Hi"), open_call(api, 0), arguments(api, 0, X), ending]);
    let call = |id| json!({"id": id, "function": {"name": "f", "arguments": X}});
    let message = json!({"content": "Hi", "tool_calls": [call("a"), call("b")]});
    let response = json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"},
        "output": [ResponseItem::assistant("Hi"), ResponseItem::function_call("c0", "f", X)]});
    for (api, body) in [
        (Chat, held(Chat, chat_streams::stop("content_filter"))),
        (Chat, held(Chat, chat_streams::stop("content_filter: PROHIBITED_CONTENT"))),
        (
            Chat,
            held(Chat, json!({"choices": [{"finish_reason": "stop", "native_finish_reason": "refusal"}]})),
        ),
        (Chat, json!({"choices": [{"message": message, "finish_reason": "content_filter"}]}).to_string()),
        (Responses, held(Responses, json!({"type": "response.incomplete", "response": response}))),
        (Responses, response.to_string()),
    ] {
        let (events, _) = assembled(api, &body);
        assert_eq!(
            (items(&events), events.last()),
            (vec![ResponseItem::assistant("Hi")], Some(&filtered())),
            "{body}"
        );
    }
    for api in APIS {
        let (events, error) = assembled(api, &held(api, json!({"error": {"code": "bio_policy"}})));
        assert_eq!((items(&events), error), (vec![], Some(ModelErrorKind::PolicyBlock)));
    }
}

#[test]
fn thinking_that_the_server_left_out_is_reported() {
    let changes =
        json!([{"type": "novel"}, {"type": "thinking_dropped", "reason": "prefix_binding_mismatch"}]);
    let start = json!({"type": "message_start", "message": {"input_transformations": changes}});
    let warning = Diagnostic::warning("the server left out earlier thinking (prefix_binding_mismatch)");
    assert_eq!(
        assembled(Messages, &sse([start, end(Messages)])).0,
        [ModelEvent::Diagnostic(warning), finished()]
    );
}

#[tokio::test]
async fn no_call_of_a_response_that_claude_refuses_is_passed_on_by_a_gateway() {
    use toolyard_testkit::{Reply, ScriptedServer};
    let calls = Reply::call("a", json!({})).and(Reply::call("b", json!({})));
    let server = ScriptedServer::chat([calls.stop(StopReason::ContentFilter)]).unwrap();
    let provider = Provider::openrouter().base_url(server.base_url()).api_key("key");
    let (events, error) = ask(&provider.client("anthropic/claude-haiku-4.5").unwrap(), &hello()).await;
    assert!(
        error.is_none() && !events.iter().any(|event| matches!(event, ModelEvent::Item(_))),
        "{events:?}"
    );
}

use super::*;

const BOUND: &str =
    "Invalid `signature` in `thinking` block. The block is bound to a different conversation.";

/// The content of the response, as a client sends it back.
fn blocks(events: &[Value]) -> Vec<Value> {
    let mut blocks: Vec<Value> = Vec::new();
    for event in events {
        blocks.extend(event.get("content_block").cloned());
        for field in ["text", "thinking", "signature"] {
            if let (Some(more), Some(block)) = (event["delta"][field].as_str(), blocks.last_mut()) {
                block[field] = format!("{}{more}", block[field].as_str().unwrap_or_default()).into();
            }
        }
    }
    blocks
}

/// Asks, and adds the response and a result for its last call.
fn step(peer: &Peer, body: &mut Value, output: Value) {
    let blocks = blocks(&peer.takes(OPUS, body));
    let id = blocks.last().unwrap()["id"].as_str().unwrap().to_owned();
    push(body, "messages", assistant(blocks));
    push(body, "messages", result(&id, output));
}

/// Three steps, whose thinking opens messages 1, 3 and 5.
fn thread() -> (Peer, Value) {
    let peer = Api::Messages.playing([Reply::call("f", json!({})).repeated()]);
    let mut body =
        json!({"system": "Be brief.", "tools": [peer.api.plain_tool("f")], "messages": [user("Go")]});
    (0..3).for_each(|_| step(&peer, &mut body, json!("ok")));
    (peer, body)
}

fn without(body: &Value, messages: &[usize]) -> Value {
    let mut body = body.clone();
    for &index in messages {
        body["messages"][index]["content"].as_array_mut().unwrap().remove(0);
    }
    body
}

#[test]
fn claude_thinks_unasked_from_version_5_on() {
    let peer = Api::Messages.peer();
    let thought =
        |model, fields| blocks(&peer.takes(model, &fields))[0]["thinking"].as_str().map(str::is_empty);
    assert_eq!(thought(OPUS, json!({})), Some(true));
    assert_eq!(
        thought(OPUS, json!({"thinking": {"type": "adaptive", "display": "summarized"}})),
        Some(false)
    );
    assert_eq!(thought("claude-opus-5", json!({"thinking": {"type": "disabled"}})), None);
    assert_eq!(thought("claude-opus-4-6", json!({})), None);
    assert_eq!(thought("claude-opus-4-6", json!({"thinking": {"type": "adaptive"}})), Some(false));
    assert_eq!(thought("m", json!({"thinking": {"type": "adaptive"}})), None);
}

#[test]
fn a_change_before_a_block_is_refused_at_that_block() {
    let (peer, body) = thread();
    for (spoilt, message) in [
        (changed(&body, "/system", json!("Be long.")), 1),
        (changed(&body, "/tools/0/description", json!("New.")), 1),
        (changed(&body, "/tools", json!([body["tools"][0], peer.api.plain_tool("g")])), 1),
        (changed(&body, "/messages/0/content", json!("Stop")), 1),
        (changed(&body, "/messages/1/content/1/input", json!({"cache_control": 1})), 3),
        (changed(&body, "/messages/4/content/0/content", json!("cut")), 5),
        (without(&body, &[3]), 5),
    ] {
        let cause = format!("messages.{message}.content.0: {BOUND}");
        peer.divides(spoilt, &cause, &[OPUS, "claude-fable-5-1"], &["claude-opus-5", "m"]);
    }
}

#[test]
fn harmless_changes_pass_even_at_another_server() {
    let (peer, body) = (Api::Messages.peer(), thread().1);
    let marked = |text| json!([{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]);
    for sound in [
        changed(&body, "/system", marked("Be brief.")),
        changed(&body, "/messages/2/content/0/content", marked("ok")),
        changed(&body, "/tool_choice", json!({"type": "none"})),
        changed(&body, "/tools", json!([deferred("late"), body["tools"][0]])),
        changed(&body, "/messages/6/content/0/content", json!("after the last block")),
        without(&body, &[1]),
        without(&body, &[5]),
        changed(&without(&body, &[1, 3, 5]), "/system", json!("Be long.")),
    ] {
        peer.takes(OPUS, &sound);
    }
}

#[test]
fn a_deferred_tool_is_bound_once_it_is_referenced() {
    let (peer, mut body) = thread();
    push(&mut body, "tools", deferred("late"));
    step(&peer, &mut body, json!([reference("late")]));
    let reworded = |body: &Value| changed(body, "/tools/1/description", json!("New."));
    peer.takes(OPUS, &reworded(&body));
    step(&peer, &mut body, json!("ok"));
    peer.takes(OPUS, &body);
    peer.refuses(OPUS, &reworded(&body), &format!("messages.9.content.0: {BOUND}"));
}

#[test]
fn thinking_between_the_blocks_of_one_response_comes_back() {
    let call = || Reply::call("f", json!({}));
    let peer = Api::Messages.playing([
        Reply::reasoning("One.").and(Reply::text("Let me see.")).and(Reply::reasoning("Two.")).and(call()),
        call(),
    ]);
    let mut body = json!({"messages": [user("Go")]});
    step(&peer, &mut body, json!("ok"));
    let reworded = changed(&body, "/messages/1/content/1/text", json!("Hm."));
    peer.refuses(OPUS, &reworded, &format!("messages.1.content.2: {BOUND}"));
    peer.takes(OPUS, &body);
}

#[test]
fn a_request_in_the_beta_may_have_stale_blocks_dropped() {
    let (peer, body) = thread();
    let dropping = json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    let body = changed(&changed(&body, "/system", json!("Be long.")), "/thinking", dropping);
    peer.refuses(OPUS, &body, "block_binding: Extra inputs");
    let headers = "anthropic-version: 2023-06-01\r\nanthropic-beta: thinking-binding-controls-2026-08-01";
    Peer { headers, ..peer }.takes(OPUS, &body);
}

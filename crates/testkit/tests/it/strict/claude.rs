use super::*;

const HAIKU: &str = "claude-haiku-4-5-20251001";

#[test]
fn each_model_takes_its_own_forms_of_thinking() {
    let peer = Api::Messages.peer();
    let form = |name: &str| json!({"thinking": {"type": name}});
    let budget = |tokens: u64| json!({"thinking": {"type": "enabled", "budget_tokens": tokens}});
    let old = [HAIKU, "claude-sonnet-4-20250514", "claude-3-7-sonnet-latest"];
    peer.divides(
        form("adaptive"),
        "adaptive thinking is not",
        &old,
        &["us.anthropic.claude-opus-4-6-v1", "m"],
    );
    peer.divides(budget(1024), "\"thinking.type.enabled\" is not", &["claude-opus-4-7", OPUS], &old);
    let always = ["claude-fable-5", "claude-mythos-preview", OPUS, "claude-sonnet-5-5"];
    peer.divides(form("disabled"), "type.disabled\" is not", &always, &["claude-opus-5", "claude-haiku-5-5"]);
    peer.divides(form("between_tools"), "between_tools\" is not", &[OPUS], &["claude-sonnet-5-5"]);
    peer.divides(budget(1023), "greater than or equal to 1024", &[HAIKU], &["m"]);
    peer.divides(budget(4096), "`max_tokens` must be greater", &[HAIKU], &["m"]);
}

#[test]
fn newer_models_take_no_temperature_and_no_prefill() {
    let peer = Api::Messages.peer();
    peer.divides(json!({"temperature": 0.2}), "is deprecated", &["claude-opus-4-7"], &[HAIKU, "m"]);
    peer.takes(OPUS, &json!({"temperature": 1}));
    let thinking = json!({"temperature": 0.2, "thinking": {"type": "adaptive"}});
    peer.divides(thinking, "may only be set to 1", &["claude-opus-4-6"], &["m"]);
    let prefilled = json!({"messages": [user("Hi"), assistant("Well,")]});
    peer.divides(prefilled, "assistant message prefill", &["claude-opus-4-6"], &[HAIKU, "m"]);
    let peer = Peer { headers: "anthropic-version: 2026-10-21", ..peer };
    peer.refuses("m", &json!({"temperature": 1}), "temperature: Extra inputs");
}

#[test]
fn a_forced_tool_must_exist_and_suit_the_model() {
    let peer = Api::Messages.peer();
    let choose = |choice: Value| json!({"tools": [peer.api.plain_tool("f")], "tool_choice": choice});
    for forced in [json!({"type": "any"}), json!({"type": "tool", "name": "f"})].map(choose) {
        let budget = changed(&forced, "/thinking", json!({"type": "enabled", "budget_tokens": 1024}));
        peer.refuses(HAIKU, &budget, "when tool_choice forces");
        peer.divides(
            forced,
            "\"any\" are not supported",
            &[OPUS],
            &["claude-opus-5", "claude-haiku-5-5", "m"],
        );
    }
    peer.takes(OPUS, &choose(json!({"type": "none"})));
    peer.refuses("m", &choose(json!({"type": "tool", "name": "g"})), "Tool 'g' not found");
    peer.refuses("m", &choose(json!({"type": "none", "disable_parallel_tool_use": true})), "unknown field");
    peer.refuses("m", &choose(json!("required")), "expected the type `auto`");
    peer.refuses("m", &json!({"tool_choice": {"type": "auto"}}), "only with `tools`");
}

#[test]
fn a_deferred_tool_is_offered_once_it_is_referenced() {
    let peer = Api::Messages.playing([Reply::call("clock.now", json!({})).repeated()]);
    let search = json!({"type": "tool_use", "id": "s", "name": "search", "input": {}});
    let body = json!({
        "tools": [peer.api.plain_tool("search"), deferred("clock__now"), deferred("other")],
        "messages": [user("Time?"), assistant(json!([search])), result("s", json!([reference("clock__now")]))],
    });

    let events = peer.takes(OPUS, &body);

    assert!(events.iter().any(|event| event["content_block"]["name"] == "clock__now"));
    let request = peer.server.last_request();
    assert_eq!(request.tool_names(), ["search", "clock__now"]);
    assert_eq!(request.output_json("s")[0]["name"], "clock__now");
    let mixed = json!([reference("other"), {"type": "text", "text": "Found."}]);
    for (pointer, value, cause) in [
        ("/tools/0", deferred("search"), "At least one tool must have defer_loading=false"),
        ("/tools/1", deferred("gone"), "Tool reference 'clock__now' not found in available tools"),
        ("/tools/2/cache_control", json!({"type": "ephemeral"}), "cannot have both"),
        ("/messages/2/content/0/content", mixed, "cannot be mixed with other content"),
        ("/messages/2/content/0/is_error", json!(true), "must be type `text`"),
        ("/messages/0/content", json!([reference("other")]), "not allowed here"),
    ] {
        peer.refuses(OPUS, &changed(&body, pointer, value), cause);
    }
    peer.divides(body, "`defer_loading` is not supported", &["claude-opus-4-1"], &[HAIKU, "m"]);
}

#[test]
fn only_newer_models_take_a_later_system_message() {
    let body = json!({"messages": [user("Hi"), {"role": "system", "content": "Be brief."}]});
    Api::Messages.peer().divides(body, "unknown role", &[HAIKU, "m"], &[OPUS]);
}

#[test]
fn blank_text_and_a_fifth_marker_are_refused_behind_a_gateway_too() {
    const CLAUDE: &str = "anthropic/claude-sonnet-4.5";
    for (api, kind) in [(Api::Chat, "text"), (Api::Responses, "output_text")] {
        for blank in [json!("\n\n"), json!([{"type": kind, "text": " "}])] {
            let body = json!({"messages": [user("Hi"), assistant(blank), user("Well?")]});
            api.peer().divides(body, "must contain non-whitespace text", &[CLAUDE], &["gpt-5.5", "m"]);
        }
    }
    let (peer, marker) = (Api::Chat.peer(), json!({"type": "ephemeral"}));
    let four =
        json!({"messages": [user(vec![json!({"type": "text", "text": "Hi", "cache_control": marker}); 4])]});
    peer.takes(CLAUDE, &four);
    peer.divides(changed(&four, "/cache_control", marker), "Found 5", &[CLAUDE], &["m"]);
    peer.refuses(CLAUDE, &json!({"cache_control": true}), "`ephemeral`");
}

use super::*;

fn choices() -> [ToolChoice; 4] {
    [ToolChoice::None, ToolChoice::Required, ToolChoice::tool("clock.now"), ToolChoice::only(["read"])]
}

/// For each choice, the `tool_choice` that is sent and whether words are added. The tools never change.
async fn forms(provider: Provider, model: ModelInfo) -> Value {
    let wire = Wire::new(provider, model, &[]).await;
    let plain = wire.send(&with_tools()).await.body;
    let mut forms = Vec::new();
    for choice in choices() {
        let body = wire.send(&choosing(choice)).await.body;
        assert_eq!(body["tools"], plain["tools"]);
        let words = body["messages"] != plain["messages"] || body["input"] != plain["input"];
        forms.push(json!([body["tool_choice"], words]));
    }
    forms.into()
}

#[tokio::test]
async fn openai_takes_every_form_on_both_apis() {
    let subset =
        json!({"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "read"}]});
    assert_eq!(
        forms(Provider::openai(), model(None)).await,
        json!([["none", false], ["required", false], [{"type": "function", "name": "clock.now"}, false], [subset, false]])
    );
    let named = |name| json!({"type": "function", "function": {"name": name}});
    let subset =
        json!({"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [named("read")]}});
    assert_eq!(
        forms(Provider::openai().wire_api(WireApi::Chat), model(None)).await,
        json!([["none", false], ["required", false], [named("clock__now"), false], [subset, false]])
    );
}

#[tokio::test]
async fn other_servers_get_the_nearest_form_and_the_rest_in_words() {
    let named = json!({"type": "function", "function": {"name": "clock__now"}});
    assert_eq!(
        forms(Provider::groq(), model(None)).await,
        json!([["none", false], ["required", false], [named, false], [null, true]])
    );
    for provider in [Provider::lm_studio(), Provider::llama_cpp()] {
        let expected = json!([["none", false], ["required", false], ["required", true], [null, true]]);
        assert_eq!(forms(provider, model(None)).await, expected);
    }
    assert_eq!(forms(Provider::ollama(), model(None)).await, json!(vec![json!([null, true]); 4]));
    assert!(
        sent(Provider::ollama(), &choosing(ToolChoice::tool("clock.now")))
            .await
            .says("tool `clock__now` now")
    );
}

#[tokio::test]
async fn claude_is_forced_unless_it_always_thinks() {
    let mode = |kind| json!({"type": kind, "disable_parallel_tool_use": false});
    let named = json!({"type": "tool", "name": "clock__now", "disable_parallel_tool_use": false});
    assert_eq!(
        forms(Provider::anthropic(), model(Some(ReasoningForm::Adaptive))).await,
        json!([[{"type": "none"}, false], [mode("any"), false], [named, false], [mode("auto"), true]])
    );
    assert_eq!(
        forms(Provider::anthropic(), model(Some(ReasoningForm::AlwaysAdaptive))).await,
        json!([[{"type": "none"}, false], [mode("auto"), true], [mode("auto"), true], [mode("auto"), true]])
    );
}

#[tokio::test]
async fn thinking_that_excludes_a_forced_call_is_off_for_that_request() {
    for provider in [Provider::anthropic(), Provider::deepseek()] {
        let wire = Wire::new(provider, model(None), &[]).await.with(|client| client.reasoning_effort("2000"));
        assert_eq!(
            wire.send(&choosing(ToolChoice::Required)).await.body["thinking"],
            json!({"type": "disabled"})
        );
        assert_ne!(wire.send(&with_tools()).await.body["thinking"]["type"], "disabled");
    }
}

#[tokio::test]
async fn reasoning_that_is_bound_to_passing_words_is_not_kept() {
    let mut model = model(Some(ReasoningForm::AlwaysAdaptive));
    model.binds_reasoning = true;
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let answer = Reply::events([
        start(0, json!({"type": "thinking", "thinking": "Hm.", "signature": "s"})),
        start(1, json!({"type": "text", "text": "Hi."})),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
    ]);
    let wire = Wire::answering(Provider::anthropic(), model, &[], answer).await;
    for (choice, kept) in [(ToolChoice::Required, false), (ToolChoice::None, true)] {
        let events = wire.send(&choosing(choice)).await.events;
        assert_eq!(
            events.iter().any(|event| matches!(event, ModelEvent::Item(ResponseItem::Reasoning(_)))),
            kept
        );
    }
}

#[tokio::test]
async fn a_refused_form_gives_way_to_a_plainer_one() {
    let refusals = ["Invalid tool_choice type: 'object'", "This tool_choice is not supported"];
    let wire = Wire::new(unknown(WireApi::Chat), model(None), &refusals).await;
    assert!(wire.send(&choosing(ToolChoice::tool("read"))).await.says("Call the tool `read` now"));
    let forms: Value = wire.bodies().iter().map(|body| body["tool_choice"].clone()).collect();
    assert_eq!(forms, json!([{"type": "function", "function": {"name": "read"}}, "required", null]));
}

#[tokio::test]
async fn a_choice_that_cannot_be_met_is_not_sent() {
    let wire = Wire::new(Provider::openai(), model(None), &[]).await;
    assert!(wire.error(&choosing(ToolChoice::tool("raed"))).await.contains("`raed`"));
    let mut bare = hello();
    bare.tool_choice = ToolChoice::Required;
    assert!(wire.error(&bare).await.contains("offers no tool"));
    assert!(wire.bodies().is_empty());
    assert_eq!(wire.send(&choosing(ToolChoice::only(["raed"]))).await.body["tool_choice"], "none");
}

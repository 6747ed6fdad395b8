use super::*;

#[test]
fn the_built_in_providers_are_found_by_id_and_their_key_variables_are_listed() {
    for provider in Provider::built_in() {
        let found = Provider::built_in_with_id(&provider.info().id).unwrap();
        assert_eq!(format!("{found:?}"), format!("{provider:?}"));
    }
    assert!(Provider::built_in_with_id("OpenAI").is_none());
    let variables: Vec<_> = Provider::built_in().flat_map(|provider| provider.key_variables()).collect();
    assert_eq!(Provider::built_in_key_variables().collect::<Vec<_>>(), variables);
}

#[test]
fn each_built_in_provider_has_its_address_api_and_key() {
    let expected = [
        ("openai", "", "Responses", "OPENAI_API_KEY"),
        ("anthropic", "https://api.anthropic.com/v1", "Messages", "ANTHROPIC_API_KEY"),
        ("openrouter", "https://openrouter.ai/api/v1", "Chat", "OPENROUTER_API_KEY"),
        ("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "Chat", "GEMINI_API_KEY"),
        ("deepseek", "https://api.deepseek.com", "Chat", "DEEPSEEK_API_KEY"),
        ("groq", "https://api.groq.com/openai/v1", "Chat", "GROQ_API_KEY"),
        ("mistral", "https://api.mistral.ai/v1", "Chat", "MISTRAL_API_KEY"),
        ("ollama", "http://127.0.0.1:11434/v1", "Chat", ""),
        ("llama-cpp", "http://127.0.0.1:8080/v1", "Chat", ""),
        ("vllm", "http://127.0.0.1:8000/v1", "Chat", ""),
        ("lm-studio", "http://127.0.0.1:1234/v1", "Chat", ""),
    ];
    assert_eq!(Provider::built_in().count(), expected.len());
    for (provider, (id, url, api, key)) in Provider::built_in().zip(expected) {
        assert_eq!((&*provider.info().id, &*provider.key_variables().concat()), (id, key));
        assert!(format!("{provider:?}").contains(&format!("{url}\", wire_api: {api}")), "{provider:?}");
    }
}

#[test]
fn a_provider_is_known_by_its_host_too() {
    let cases = [
        ("https://api.openai.com/v1", true),
        ("https://team.openai.azure.com/openai/v1", true),
        ("https://API.anthropic.com/v1", true),
        ("https://notopenai.com/v1", false),
        ("https://api.openai.com.example/v1", false),
    ];
    for (url, known) in cases {
        assert_eq!(Provider::new("mine", url).info().enforces_schema_with_tools, known, "{url}");
        assert_eq!(Provider::new("mine", "").base_url(url).info().enforces_schema_with_tools, known, "{url}");
    }
}

#[tokio::test]
async fn each_chat_server_gets_the_fields_that_it_knows() {
    let cases = [
        (Provider::openai(), "max_completion_tokens parallel_tool_calls prompt_cache_key stream_options"),
        (Provider::openrouter(), "cache_control max_tokens parallel_tool_calls session_id stream_options"),
        (Provider::gemini(), "max_tokens stream_options"),
        (Provider::groq(), "max_completion_tokens parallel_tool_calls stream_options"),
        (Provider::mistral(), "max_tokens parallel_tool_calls"),
        (Provider::deepseek(), "max_tokens parallel_tool_calls stream_options"),
    ];
    let mut prompt = with_tools();
    prompt.cache_key = Some("thread".into());
    for (provider, expected) in cases {
        let wire = Wire::new(provider.wire_api(WireApi::Chat), model(None), &[]).await;
        let body = wire.with(|client| client.max_output_tokens(99)).send(&prompt).await.body;
        let mut fields: Vec<_> = body.as_object().unwrap().keys().map(String::as_str).collect();
        fields.retain(|field| !["model", "messages", "tools", "stream"].contains(field));
        fields.sort_unstable();
        assert_eq!(fields.join(" "), expected);
    }
}

#[tokio::test]
async fn openrouter_caches_and_stays_with_one_upstream_on_every_api() {
    let mut prompt = hello();
    prompt.cache_key = Some("thread".into());
    for api in APIS {
        let body = sent(Provider::openrouter().wire_api(api), &prompt).await.body;
        let marker = if api == WireApi::Messages { Value::Null } else { json!({"type": "ephemeral"}) };
        assert_eq!([&body["session_id"], &body["cache_control"]], [&json!("thread"), &marker]);
    }
}

#[tokio::test]
async fn the_instructions_end_in_a_breakpoint_where_model_and_server_know_it() {
    let mut model = model(None);
    model.supports_cache_breakpoints = true;
    let mut prompt =
        Prompt::new(History::from_iter([ResponseItem::developer("In /work.")]), ToolList::default());
    prompt.input.push(ResponseItem::user("Hello."));
    prompt.instructions = Some("Be brief.".into());
    let marked =
        |kind| json!({"type": kind, "text": "Be brief.", "prompt_cache_breakpoint": {"mode": "explicit"}});

    let body = Wire::new(Provider::openai(), model.clone(), &[]).await.send(&prompt).await.body;
    assert_eq!(
        body["input"][0],
        json!({"type": "message", "role": "developer", "content": [marked("input_text")]})
    );
    assert_eq!(body.get("instructions"), None);
    let chat = Wire::new(Provider::openai().wire_api(WireApi::Chat), model.clone(), &[]).await;
    let system = chat.send(&prompt).await.body["messages"][0]["content"].take();
    assert_eq!(system, json!([marked("text"), {"type": "text", "text": "In /work."}]));

    let other = Wire::new(unknown(WireApi::Responses), model.clone(), &[]).await;
    let refusing = Wire::new(Provider::openai(), model, &["prompt_cache_breakpoint is not supported"]).await;
    for wire in [other, refusing] {
        assert_eq!(wire.send(&prompt).await.body["instructions"], "Be brief.");
    }
}

#[tokio::test]
async fn a_lite_request_keeps_the_reasoning_of_all_turns() {
    let mut model = model(None);
    model.use_responses_lite = true;
    let body = Wire::new(Provider::openai(), model, &[]).await.send(&hello()).await.body;
    assert_eq!(body["reasoning"], json!({"context": "all_turns"}));
}

#[tokio::test]
async fn a_refused_optional_field_is_left_out_from_then_on() {
    let refusals = ["Unknown field stream_options", "Unsupported parameter: 'parallel_tool_calls'"];
    let wire = Wire::new(unknown(WireApi::Chat), model(None), &refusals).await;
    for _ in 0..2 {
        let sent = wire.send(&with_tools()).await;
        assert!(!sent.says("stream_options") && !sent.says("parallel_tool_calls"));
    }
    assert_eq!(wire.bodies().len(), 4);
}

#[tokio::test]
async fn a_refusal_that_stays_is_final_and_teaches_nothing() {
    let wire = Wire::new(unknown(WireApi::Chat), model(None), &["Bad stream_options"; 2]).await;
    assert!(wire.error(&hello()).await.contains("stream_options"));
    assert!(wire.send(&hello()).await.says("stream_options"));
}

#[test]
fn the_address_says_more_of_a_server_than_its_id() {
    assert!(Provider::openai().base_url("https://gateway.example/v1").info().enforces_schema_with_tools);
    assert!(!Provider::openai().base_url("http://localhost:11434/v1").info().enforces_schema_with_tools);
}

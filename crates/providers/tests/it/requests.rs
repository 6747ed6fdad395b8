use crate::*;

fn clock() -> ToolSpec {
    let mut spec = ToolSpec::function("clock.curr_time", "Tells the time.", Schema::no_parameters());
    spec.functions_mut()[0].output_schema = Some(json!({"title": "local only"}).into());
    spec
}

fn full_prompt() -> Prompt {
    let mut prompt = Prompt::new(hello().input, vec![clock(), WebSearchSpec::default().into()]);
    prompt.instructions = Some("Be brief.".into());
    prompt.parallel_tool_calls = true;
    prompt
}

#[tokio::test]
async fn a_plain_request_carries_every_setting() {
    let server = Server::start([Reply::events([completed()])]).await;
    let provider =
        Provider::new("test", format!("{}/", server.url)).native_tools(true).api_key(" sk-key\r\n");
    let provider = provider.header("X-Team", "blue").query_param("v", "a&b");
    let provider = provider.env_header("X-Set", "CARGO_PKG_NAME").env_header("X-Unset", "TOOLYARD_UNSET");
    let mut prompt = full_prompt();
    prompt.cache_key = Some("thread".into());
    prompt.output_schema = Some(Schema::no_parameters());
    ask(&client(provider).temperature(0.5).reasoning_effort("low").max_output_tokens(99), &prompt).await;

    let request = &server.requests()[0];
    assert_eq!(request.path, "/v1/responses?v=a%26b");
    assert_eq!(
        ["authorization", "x-team", "x-set", "x-unset"]
            .map(|name| request.headers.get(name).map(String::as_str)),
        [Some("Bearer sk-key"), Some("blue"), Some("toolyard-providers"), None]
    );
    assert_eq!(
        request.body,
        json!({
            "model": "model", "instructions": "Be brief.", "input": [ResponseItem::user("Hello.")],
            "tools": [clock(), {"type": "web_search"}], "tool_choice": "auto", "parallel_tool_calls": true,
            "store": false, "stream": true, "include": ["reasoning.encrypted_content"], "prompt_cache_key": "thread",
            "text": {"format": {"type": "json_schema", "name": "answer", "strict": true, "schema": Schema::no_parameters()}},
            "temperature": 0.5, "reasoning": {"effort": "low"}, "max_output_tokens": 99,
        })
    );
    assert!(!request.body.to_string().contains("local only"));
}

#[tokio::test]
async fn a_lite_request_has_its_tools_and_instructions_in_the_input() {
    let server = Server::start([Reply::events([completed()])]).await;
    let mut model = ModelInfo::new("model");
    model.use_responses_lite = true;
    let (events, _) = ask(&server.provider().native_tools(true).client(model).unwrap(), &full_prompt()).await;

    assert!(matches!(&events[0], ModelEvent::Diagnostic(d) if d.message.contains("`web_search`")));
    let server::Request { headers, body, .. } = &server.requests()[0];
    assert_eq!(headers["x-openai-internal-codex-responses-lite"], "true");
    assert_eq!((body.get("tools"), body.get("instructions")), (None, None));
    assert_eq!(body["parallel_tool_calls"], false);
    let tools = json!({"type": "additional_tools", "role": "developer", "tools": [clock()]});
    assert_eq!(
        body["input"],
        json!([tools, ResponseItem::developer("Be brief."), ResponseItem::user("Hello.")])
    );
}

#[tokio::test]
async fn a_lowered_call_is_lifted_and_goes_back_with_its_reasoning() {
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"});
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "clock__curr_time", "arguments": "{}"});
    let server = Server::start(vec![Reply::events([done(&reasoning), done(&call), completed()]); 2]).await;
    let (client, mut prompt) = (client(server.provider()), full_prompt());
    for event in ask(&client, &prompt).await.0 {
        if let ModelEvent::Item(item) = event {
            let mut entry = HistoryEntry::new(item);
            entry.provider = Some(client.provider().id.clone());
            prompt.input.push(entry);
        }
    }
    assert_eq!(prompt.input.items().last().unwrap().tool_name(), Some("clock.curr_time".into()));
    let output = ResponseItem::output(PayloadKind::Function, "c1", "Noon.");
    prompt.input.push(output.clone());
    ask(&client, &prompt).await;

    let body = &server.requests()[1].body;
    assert_eq!(body["tools"][0]["name"], "clock__curr_time");
    assert_eq!(body["input"], json!([ResponseItem::user("Hello."), reasoning, call, output]));
}

#[tokio::test]
async fn one_connection_serves_every_step_though_the_reader_stops_at_the_completion() {
    let reply = Reply::chunks([format!("data: {}\n\n", completed()), "data: [DONE]\n\n".into()]);
    let server = Server::start(vec![reply; 20]).await;
    let client = client(server.provider());
    for _ in 0..20 {
        assert_eq!(client.stream(&hello()).await.unwrap().skip(1).next().await, Some(Ok(finished())));
    }
    assert_eq!(server.requests().iter().map(|request| request.connection).collect::<Vec<_>>(), [0; 20]);
}

#[tokio::test]
async fn a_response_left_open_does_not_hold_up_the_next() {
    let server = Server::start(vec![Reply::events([completed()]).unfinished(); 3]).await;
    let client = client(server.provider());
    for _ in 0..3 {
        assert_eq!(ask(&client, &hello()).await, (vec![finished()], None));
    }
}

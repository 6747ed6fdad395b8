use super::*;

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn cached(mut block: Value) -> Value {
    block["cache_control"] = json!({"type": "ephemeral"});
    block
}

fn tool_use(id: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": id, "name": "look", "input": input})
}

fn output(id: &str, body: impl Into<OutputBody>, failed: bool) -> HistoryEntry {
    let mut entry = HistoryEntry::new(ResponseItem::output(PayloadKind::Function, id, body));
    entry.failed = failed;
    entry
}

fn prompt<E: Into<HistoryEntry>>(entries: impl IntoIterator<Item = E>) -> Prompt {
    Prompt::new(
        History::from_iter(entries),
        vec![ToolSpec::function("look", "Looks.", Schema::no_parameters())],
    )
}

async fn sent(prompt: &Prompt, set: impl FnOnce(Client) -> Client) -> Value {
    let server = Server::start([Reply::events([end()])]).await;
    ask(&set(client(provider(&server))), prompt).await;
    server.requests().remove(0).body
}

#[tokio::test]
async fn a_plain_request_has_its_headers_defaults_and_cache_markers() {
    let server = Server::start([Reply::events([end()])]).await;
    let mut prompt = prompt([ResponseItem::developer("Rules."), ResponseItem::user("Hello.")]);
    prompt.instructions = Some("Be brief.".into());
    ask(&client(provider(&server).api_key("sk-key")).temperature(0.5), &prompt).await;

    let request = &server.requests()[0];
    assert_eq!(request.path, "/v1/messages");
    assert_eq!(
        [&request.headers["x-api-key"], &request.headers["anthropic-version"]],
        ["sk-key", "2023-06-01"]
    );
    let tool = json!({"name": "look", "description": "Looks.", "input_schema": Schema::no_parameters()});
    assert_eq!(
        request.body,
        json!({
            "model": "model", "max_tokens": 32_000, "stream": true, "temperature": 0.5,
            "tools": [cached(tool)], "tool_choice": {"type": "auto", "disable_parallel_tool_use": true},
            "system": [cached(text("Be brief.")), text("Rules.")],
            "messages": [{"role": "user", "content": [cached(text("Hello."))]}],
        })
    );
}

#[tokio::test]
async fn roles_alternate_from_user_to_user_with_results_first_and_nothing_blank() {
    let prompt = prompt([
        ResponseItem::assistant("Looking.").into(),
        call("a", r#"{"n": 1}"#).into(),
        call("b", "[1").into(),
        output("a", " \n", false),
        output("b", "Bad input.", true),
        ResponseItem::developer("Note.").into(),
        ResponseItem::assistant("\n").into(),
        ResponseItem::user("More.").into(),
        ResponseItem::assistant("Cut o").into(),
        ResponseItem::developer("").into(),
    ]);
    assert_eq!(
        sent(&prompt, |client| client).await["messages"],
        json!([
            {"role": "user", "content": [text("[The conversation starts here.]")]},
            {"role": "assistant", "content": [text("Looking."), tool_use("a", json!({"n": 1})), tool_use("b", json!({}))]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": [text("[no output]")]},
                {"type": "tool_result", "tool_use_id": "b", "content": [text("Bad input.")], "is_error": true},
                text("Note."), cached(text("More.")),
            ]},
            {"role": "assistant", "content": [text("Cut o")]},
            {"role": "user", "content": [cached(text("[Continue.]"))]},
        ])
    );
}

#[tokio::test]
async fn images_go_inside_results_unless_the_api_would_refuse_them() {
    let large = format!("data:image/png;base64,{}", "A".repeat((5 << 20) + 4));
    let urls = ["DATA:image/JPG;name=a;base64,AAAA", "data:image/svg+xml;base64,AAAA", &large];
    let prompt = prompt([
        ResponseItem::user("Look.").into(),
        call("a", "{}").into(),
        call("b", "{}").into(),
        output("a", vec![ContentItem::image("https://example.com/a.png")], true),
        output("b", urls.map(ContentItem::image).to_vec(), false),
    ]);
    assert_eq!(
        sent(&prompt, |client| client).await["messages"][2]["content"],
        json!([
            {"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": [text("[The image follows the results.]")]},
            {"type": "tool_result", "tool_use_id": "b", "content": [
                {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": "AAAA"}},
                text("[An image was left out: only PNG, JPEG, GIF and WebP images can be sent.]"),
                text("[An image was left out: it is over 5 MiB in base64.]"),
            ]},
            cached(json!({"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}})),
        ])
    );
}

#[tokio::test]
async fn thinking_goes_back_unchanged_and_only_to_its_maker() {
    let redacted = json!({"type": "redacted_thinking", "data": "opaque"});
    let (events, _) = play([
        start(0, json!({"type": "thinking", "thinking": "", "signature": ""})),
        delta(0, "thinking_delta", "thinking", "Hm"),
        delta(0, "thinking_delta", "thinking", "m. "),
        delta(0, "signature_delta", "signature", "signed"),
        stop(0),
        start(1, redacted.clone()),
        stop(1),
        start_call(2, "a"),
        stop(2),
        end(),
    ])
    .await;
    assert_eq!(events[0], ModelEvent::ReasoningDelta("Hm".into()));
    let thinking = json!({"type": "thinking", "thinking": "Hmm. ", "signature": "signed"});
    let called = tool_use("a", json!({}));
    for (maker, expected) in [("test", json!([thinking, redacted, called])), ("other", json!([called]))] {
        let other_api = json!({"type": "reasoning", "summary": [], "encrypted_content": "x"});
        let stored =
            [other_api].into_iter().chain(items(&events).iter().map(|item| json!(item))).collect::<Vec<_>>();
        let mut prompt = prompt([ResponseItem::user("Look.")]);
        for item in stored {
            prompt.input.push(
                serde_json::from_value::<HistoryEntry>(json!({"item": item, "provider": maker})).unwrap(),
            );
        }
        prompt.input.push(output("a", "Seen.", false));
        assert_eq!(sent(&prompt, |client| client).await["messages"][1]["content"], expected);
    }
}

#[tokio::test]
async fn calls_in_history_need_no_tool_on_offer() {
    let mut prompt =
        prompt([ResponseItem::user("Look.").into(), call("a", "{}").into(), output("a", "Seen.", false)]);
    prompt.tools = ToolList::default();
    let body = sent(&prompt, |client| client).await;
    assert_eq!(
        (&body["tools"][0]["name"], &body["tool_choice"]),
        (&json!("no_tools"), &json!({"type": "none"}))
    );
    let body = sent(&hello(), |client| client).await;
    assert_eq!((body.get("tools"), body.get("tool_choice"), body.get("system")), (None, None, None));
}

#[tokio::test]
async fn effort_is_a_level_a_budget_or_none() {
    let cases = [
        ("high", json!([{"type": "adaptive"}, {"effort": "high"}, null, 32_000])),
        ("40000", json!([{"type": "enabled", "budget_tokens": 40_000}, null, null, 44_096])),
        ("none", json!([{"type": "disabled"}, null, 0.0, 32_000])),
    ];
    for (effort, expected) in cases {
        let body = sent(&hello(), |client| client.reasoning_effort(effort).temperature(0.0)).await;
        assert_eq!(
            json!(["thinking", "output_config", "temperature", "max_tokens"].map(|key| &body[key])),
            expected
        );
    }
    assert_eq!(sent(&hello(), |client| client.max_output_tokens(99)).await["max_tokens"], 99);
}

#[tokio::test]
async fn an_output_schema_is_narrowed_or_else_asked_for_in_words() {
    let object = |n| json!({"type": "object", "properties": {"n": n}, "required": ["n"]});
    let mut schema = object(json!({"$ref": "#/$defs/count"}));
    schema["$defs"] = json!({"count": {"type": "integer", "minimum": 0, "description": "How many."}});
    let mut prompt = hello();
    prompt.output_schema = Some(schema.into());
    let mut narrowed = object(json!({"type": "integer", "description": "How many.\nminimum: 0"}));
    narrowed["additionalProperties"] = false.into();
    assert_eq!(
        sent(&prompt, |client| client).await["output_config"],
        json!({"format": {"type": "json_schema", "schema": narrowed}})
    );

    for part in [json!({"$ref": "#"}), json!({"type": "object"}), json!(true)] {
        let schema = object(part);
        prompt.output_schema = Some(schema.clone().into());
        let body = sent(&prompt, |client| client).await;
        assert_eq!(body.get("output_config"), None);
        assert!(
            body["system"][0]["text"]
                .as_str()
                .unwrap()
                .ends_with(toolyard_testkit::Json::from(schema).text())
        );
    }
}

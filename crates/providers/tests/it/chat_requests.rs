use toolyard_providers::WireApi;

use crate::chat_streams::{delta, stop};
use crate::*;

/// The body that the provider `id` is sent.
async fn sent(id: &str, prompt: &Prompt) -> Value {
    let server = Server::start([Reply::events([stop("stop")])]).await;
    let client =
        client(Provider::new(id, &server.url).wire_api(WireApi::Chat).native_tools(true).api_key("key"));
    let client = client.temperature(0.5).reasoning_effort("low").max_output_tokens(99);
    assert_eq!(ask(&client, prompt).await, (vec![finished()], None));
    let request = server.requests().remove(0);
    assert_eq!((&*request.path, &*request.headers["authorization"]), ("/v1/chat/completions", "Bearer key"));
    request.body
}

#[tokio::test]
async fn a_request_carries_every_setting() {
    let schema = Schema::no_parameters();
    let mut prompt = Prompt::new(hello().input, vec![ToolSpec::function("now", "The time.", schema.clone())]);
    prompt.instructions = Some("Be brief.".into());
    prompt.parallel_tool_calls = true;
    prompt.cache_key = Some("thread".into());
    assert_eq!(
        sent("test", &prompt).await,
        json!({
            "model": "model",
            "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello."}],
            "tools": [{"type": "function", "function": {"name": "now", "description": "The time.", "parameters": schema}}],
            "parallel_tool_calls": true, "stream": true, "stream_options": {"include_usage": true},
            "temperature": 0.5, "reasoning_effort": "low", "max_tokens": 99,
        })
    );
    prompt.tools = ToolList::default();
    let body = sent("openai", &prompt).await;
    assert_eq!((&body["max_completion_tokens"], &body["prompt_cache_key"]), (&json!(99), &json!("thread")));
    assert_eq!(["max_tokens", "tools", "parallel_tool_calls"].map(|key| body.get(key)), [None; 3]);
}

#[tokio::test]
async fn only_the_head_of_a_conversation_is_a_system_message() {
    let look =
        Message::new(MessageRole::User, vec![ContentItem::text("Look."), ContentItem::image("data:,")]);
    let items =
        [ResponseItem::developer("Two."), ResponseItem::Message(look), ResponseItem::developer("Three.")];
    let mut prompt = Prompt::new(History::from_iter(items), ToolList::default());
    prompt.instructions = Some("One.".into());
    assert_eq!(
        sent("test", &prompt).await["messages"],
        json!([
            {"role": "system", "content": "One.\n\nTwo."},
            {"role": "user", "content": [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": "data:,"}}, {"type": "text", "text": "Three."}]},
        ])
    );
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_to_their_maker_only() {
    let signature = json!({"google": {"thought_signature": "signed"}});
    let sealed = json!({"type": "reasoning.encrypted", "data": "sealed", "index": 1});
    let thought = |text: &str, signature: &str| json!({"type": "reasoning.text", "text": text, "signature": signature, "index": 0});
    let call = json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": "{\"x\":1}"}});
    let chunks = [
        delta(
            json!({"reasoning_content": "Let ", "reasoning": "Let ", "reasoning_details": [thought("Let ", "")]}),
        ),
        delta(
            json!({"reasoning_content": "me.", "reasoning": "me.", "reasoning_details": [thought("me.", "")]}),
        ),
        delta(json!({"content": "Hi", "reasoning_details": [thought("", "s")], "tool_calls": [call]})),
        delta(json!({"reasoning_details": [sealed], "tool_calls": [{"extra_content": signature}]})),
        stop("stop"),
    ];
    let server = Server::start([Reply::events(chunks)]).await;
    let (events, _) = ask(&client(server.provider().wire_api(WireApi::Chat)), &hello()).await;
    let (mut prompt, mut shown) = (hello(), String::new());
    for event in events {
        match event {
            ModelEvent::ReasoningDelta(more) => shown += &more,
            ModelEvent::Item(item) => {
                let mut entry = HistoryEntry::new(item);
                entry.provider = Some("test".into());
                prompt.input.push(entry);
            }
            _ => {}
        }
    }
    assert_eq!(shown, "Let me.");
    prompt.input.push(ResponseItem::output(PayloadKind::Function, "a", "Done."));

    let mut answer = json!({"role": "assistant", "content": "Hi", "tool_calls": [call]});
    let (user, output) = (
        json!({"role": "user", "content": "Hello."}),
        json!({"role": "tool", "tool_call_id": "a", "content": "Done."}),
    );
    assert_eq!(sent("other", &prompt).await["messages"], json!([user, answer, output]));
    answer["tool_calls"][0]["extra_content"] = signature;
    answer["reasoning_content"] = "Let me.".into();
    answer["reasoning"] = "Let me.".into();
    answer["reasoning_details"] = json!([thought("Let me.", "s"), sealed]);
    assert_eq!(sent("test", &prompt).await["messages"], json!([user, answer, output]));
}

#[test]
fn the_cap_on_tools_follows_the_api_unless_it_is_set() {
    let providers = [
        Provider::openai(),
        Provider::anthropic(),
        Provider::ollama(),
        Provider::llama_cpp().max_tools(None),
        Provider::openai().max_tools(Some(5)).wire_api(WireApi::Chat),
    ];
    assert_eq!(providers.map(|provider| provider.info().max_tools), [None, None, Some(128), None, Some(5)]);
}

#[tokio::test]
async fn mistral_gets_short_call_ids_unasked() {
    let call = ResponseItem::function_call("call_from_elsewhere", "f", "{}");
    let prompt = Prompt::new(History::from_iter([call]), ToolList::default());
    let messages = &sent("mistral", &prompt).await["messages"];
    let id = messages[1]["tool_calls"][0]["id"].as_str().unwrap();
    assert!(id.len() == 9 && messages[2]["tool_call_id"] == id, "{messages}");
}

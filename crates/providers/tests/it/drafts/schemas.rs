use super::*;

const WORDS: &str = "Give your final answer as bare JSON";

fn asking(schema: Value, choice: ToolChoice) -> Prompt {
    let mut prompt = choosing(choice);
    prompt.instructions = Some("Be brief.".into());
    prompt.output_schema = Some(schema.into());
    prompt
}

fn object(name: Value) -> Value {
    json!({"type": "object", "properties": {"name": name}, "required": ["name"], "additionalProperties": false})
}

fn plain() -> Value {
    object(json!({"type": "string"}))
}

/// Whether it has the schema as a format, the schema in words, and tools.
fn parts(sent: &Sent) -> [bool; 3] {
    let has_tools = sent.body["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    [sent.says("json_schema"), sent.says(&format!("Be brief.\\n\\n{WORDS}")), has_tools]
}

#[tokio::test]
async fn a_schema_that_would_block_tools_goes_in_words_until_none_may_be_called() {
    for api in APIS {
        assert!(!unknown(api).info().enforces_schema_with_tools);
        assert_eq!(parts(&sent(unknown(api), &asking(plain(), ToolChoice::Auto)).await), [false, true, true]);
    }
    let mut prompt = asking(plain(), ToolChoice::None);
    let hit = json!(ToolSpec::function("found", "A hit.", Schema::no_parameters()));
    prompt.input.extend([
        serde_json::from_value(
            json!({"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": {}}),
        )
        .unwrap(),
        ResponseItem::ToolSearchOutput(ToolSearchOutput::completed("s", vec![hit])),
    ]);
    for api in APIS {
        let sent = sent(unknown(api), &prompt).await;
        assert_eq!(parts(&sent)[..2], [true, true]);
        // Messages wants some tool beside calls, so it has one that cannot be called.
        assert_eq!(sent.body["tools"].as_array().map_or(0, Vec::len), usize::from(api == WireApi::Messages));
    }
}

#[tokio::test]
async fn llama_cpp_is_asked_for_the_answer_alone_where_it_enforces_a_schema() {
    use toolyard_testkit::loopback::{Response, Server};
    for (name, last) in [("llama.cpp", "/chat/completions"), ("other", "/messages")] {
        let server = Server::start(move |_| Response::events(["{}"]).header("server", name)).unwrap();
        let client = client(unknown(WireApi::Messages).base_url(server.url()));
        for choice in [ToolChoice::Auto, ToolChoice::Auto, ToolChoice::None] {
            ask(&client, &asking(plain(), choice)).await;
        }
        let paths: Vec<_> = server.requests().iter().map(|request| request.path().to_owned()).collect();
        assert_eq!(paths, ["/messages", "/messages", last]);
    }
}

#[tokio::test]
async fn openai_and_anthropic_get_the_schema_with_the_tools() {
    let gateway = unknown(WireApi::Responses).native_tools(true);
    for provider in
        [Provider::openai(), Provider::openai().wire_api(WireApi::Chat), Provider::anthropic(), gateway]
    {
        for choice in [ToolChoice::Auto, ToolChoice::None] {
            assert_eq!(parts(&sent(provider.clone(), &asking(plain(), choice)).await), [true, false, true]);
        }
    }
}

#[tokio::test]
async fn a_schema_that_openai_would_refuse_goes_in_words() {
    let list = json!({"type": "array", "items": plain()});
    let union = json!({"type": "object", "anyOf": [plain()]});
    let look_around =
        object(json!({"type": "array", "items": {"type": "string", "pattern": "^(?!admin$).+$"}}));
    for schema in [list, union, look_around] {
        for api in [WireApi::Responses, WireApi::Chat] {
            let sent =
                sent(Provider::openai().wire_api(api), &asking(schema.clone(), ToolChoice::Auto)).await;
            assert_eq!(parts(&sent), [false, true, true], "{schema}");
        }
    }
}

#[tokio::test]
async fn deepseek_gets_json_mode() {
    let sent = sent(Provider::deepseek(), &asking(plain(), ToolChoice::None)).await;
    assert_eq!(
        (&sent.body["response_format"], parts(&sent)),
        (&json!({"type": "json_object"}), [false, true, false])
    );
}

#[tokio::test]
async fn a_refused_schema_goes_in_words_and_the_next_is_tried_again() {
    let refusal = "This model does not support response format `json_schema`.";
    let wire = Wire::new(Provider::groq(), model(None), &[refusal]).await;
    let prompt = asking(plain(), ToolChoice::None);
    assert_eq!(parts(&wire.send(&prompt).await), [false, true, true]);
    assert_eq!(parts(&wire.send(&prompt).await), [true, true, false]);
}

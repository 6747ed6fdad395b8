use super::*;

fn item(letter: char, place: usize) -> Vec<ResponseItem> {
    let id = format!("call{place:05}");
    let image = Message::new(MessageRole::User, vec![ContentItem::image("data:,")]);
    match letter {
        'u' => vec![ResponseItem::user("User.")],
        'd' => vec![ResponseItem::developer("Host.")],
        'a' => vec![ResponseItem::assistant("Model.")],
        'b' => vec![ResponseItem::user(" \n")],
        'i' => vec![ResponseItem::Message(image)],
        _ => vec![
            ResponseItem::function_call(&*id, "read", "{}"),
            ResponseItem::output(PayloadKind::Function, &*id, "Out."),
        ],
    }
}

async fn messages(provider: Provider, letters: &str) -> Vec<Value> {
    let items = letters.chars().enumerate().flat_map(|(place, letter)| item(letter, place));
    let body = sent(provider, &Prompt::new(History::from_iter(items), with_tools().tools)).await.body;
    body["messages"].as_array().unwrap().clone()
}

/// The first letter of each role, and `c` for a message with calls.
fn roles(messages: &[Value]) -> String {
    let letter = |message: &Value| match message.get("tool_calls") {
        Some(_) => 'c',
        None => message["role"].as_str().unwrap().chars().next().unwrap(),
    };
    messages.iter().map(letter).collect()
}

#[tokio::test]
async fn roles_alternate_whatever_the_history() {
    let cases = [
        ("dduu", "su"),
        ("duci", "suctau"),
        ("ucdu", "uctau"),
        ("ucaudu", "uctau"),
        ("uabau", "uauau"),
        ("dcu", "suctau"),
        ("ua", "uau"),
        ("uccb", "uctctau"),
    ];
    for (history, expected) in cases {
        assert_eq!(roles(&messages(unknown(WireApi::Chat), history).await), expected, "{history}");
    }
}

#[tokio::test]
async fn what_was_added_stays_in_later_requests() {
    let earlier = messages(unknown(WireApi::Chat), "ducid").await;
    assert!(messages(unknown(WireApi::Chat), "ducidcu").await.starts_with(&earlier));
}

#[tokio::test]
async fn openai_gets_no_words_that_nobody_said() {
    assert_eq!(roles(&messages(Provider::openai().wire_api(WireApi::Chat), "ducidu").await), "suctusu");
}

#[tokio::test]
async fn another_models_calls_get_what_gemini_and_deepseek_insist_on() {
    let signature = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
    assert_eq!(messages(Provider::gemini(), "uc").await[1]["tool_calls"][0]["extra_content"], signature);
    let sent = messages(Provider::deepseek(), "ucu").await;
    assert_eq!([&sent[1]["reasoning_content"], &sent[3]["reasoning_content"]], [""; 2]);
}

use std::collections::{HashSet, VecDeque};

use fastrand::Rng;

use crate::*;

const CAP: usize = 4;

fn random_entry(random: &mut Rng, place: usize) -> HistoryEntry {
    let long = "x".repeat(70);
    let id = random.choice(["", "a", "a", "b", "f.g:0", "é", "AbC123xYz", &long[..43], &long]).unwrap();
    let name = random.choice(["f", "mail.send", "two words", &long]).unwrap();
    let text = format!("text {place}");
    let mut entry = HistoryEntry::new(match random.usize(..14) {
        0 => ResponseItem::user(text),
        1 => ResponseItem::developer(text),
        2 => ResponseItem::assistant(text),
        3 => item(json!({"type": "reasoning", (if random.bool() { "id" } else { "reasoning" }): "r"})),
        4 => item(json!({"type": "web_search_call"})),
        5 | 6 => ResponseItem::function_call(id, name, random.choice(["{}", "", "[1]", "{\"a"]).unwrap()),
        7 => ResponseItem::CustomToolCall(CustomToolCall::new(id, "apply_patch", text)),
        8 => searching(id),
        9 => found(id, &[function(&*format!("t{}", random.u8(..5))), function("mail.send")]),
        10 => ResponseItem::output(PayloadKind::Custom, id, text),
        11 => ResponseItem::output(PayloadKind::Function, id, vec![ContentItem::image("data:,")]),
        _ => output(id, &text),
    });
    if random.bool() {
        entry.provider = Some("elsewhere".into());
        entry.item.extra_mut().unwrap().insert("foreign".into(), true.into());
    }
    entry
}

fn assert_legal(lowered: &Lowered<'_>, rules: Rules, short: bool) {
    assert!(names(lowered).len() <= CAP && lowered.error().is_none());
    assert!(!input(lowered).to_string().contains("foreign"));
    let (mut ids, mut open, mut answering) = (HashSet::new(), VecDeque::new(), false);
    let mut items = lowered.input().map(|entry| &entry.item).peekable();
    while let Some(item) = items.next() {
        let (wire, id) = (json!(item), item.call_id().unwrap_or_default());
        if let Some(kind) = item.output_kind() {
            assert_eq!(open.pop_front(), Some((id, kind)));
            assert!(rules != Rules::Chat || wire["output"].is_string());
            answering = !open.is_empty();
            continue;
        }
        assert!(!answering, "{wire} stands between outputs");
        if let Some(kind) = item.call_kind() {
            assert!(ids.insert(id) && is_legal(id) && (rules != Rules::Chat || id.len() <= 40), "{id}");
            assert!(!short || id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
            open.push_back((id, kind));
            if rules != Rules::Responses {
                let ResponseItem::FunctionCall(call) = item else { panic!("{wire}") };
                assert!(call.namespace.is_none() && is_legal(&call.name));
                assert!(serde_json::from_str::<Value>(&call.arguments).unwrap().is_object());
            }
            continue;
        }
        let of_model = |item: &Value| !matches!(item["role"].as_str(), Some("user" | "developer"));
        assert!(open.is_empty() || rules != Rules::Chat && of_model(&wire), "{wire} parts a pair");
        if wire["type"] == "reasoning" {
            assert!(items.peek().is_some_and(|next| next.output_kind().is_none() && of_model(&json!(next))));
        } else {
            assert!(rules == Rules::Responses || wire["type"] == "message");
        }
    }
    assert_eq!(open, []);
}

fn call_ids(lowered: &Lowered<'_>) -> Vec<String> {
    let calls = lowered.input().filter(|entry| entry.item.call_kind().is_some());
    calls.map(|entry| entry.item.call_id().unwrap().to_owned()).collect()
}

fn words<'a>(entries: impl Iterator<Item = &'a HistoryEntry>) -> Vec<String> {
    let messages = entries.filter_map(|entry| match &entry.item {
        ResponseItem::Message(message) => Some(message.text()),
        _ => None,
    });
    messages.filter(|text| text.starts_with("text")).collect()
}

#[test]
fn any_history_lowers_to_a_legal_one_that_keeps_its_calls_messages_and_ids() {
    let mut provider = ProviderInfo::new("here", ToolShapes::Native);
    provider.max_tools = Some(CAP);
    for seed in 0..300 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let mut earlier = offering([patch(), search()]);
        earlier.input.extend((0..random.usize(..30)).map(|place| random_entry(&mut random, place)));
        let mut prompt = earlier.clone();
        prompt.input.extend((30..40).map(|place| random_entry(&mut random, place)));
        for rules in APIS {
            let short = random.bool();
            let lowering =
                Lowering::new(&provider, &ModelInfo::new("model")).rules(rules).short_call_ids(short);
            let lowered = lowering.lower(&prompt);
            assert_legal(&lowered, rules, short);
            assert_eq!(words(lowered.input()), words(prompt.input.iter()));
            let ids = call_ids(&lowered);
            assert_eq!(ids.len(), prompt.input.items().filter_map(ResponseItem::call_kind).count());
            assert!(ids.starts_with(&call_ids(&lowering.lower(&earlier))));
        }
    }
}

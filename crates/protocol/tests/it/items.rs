use serde_json::{Value, json};
use toolyard_protocol::*;

fn item(wire: &Value) -> ResponseItem {
    serde_json::from_str(&wire.to_string()).unwrap()
}

fn known_items() -> Vec<Value> {
    let parts = json!([
        {"type": "input_text", "text": "a"},
        {"type": "input_image", "image_url": "data:image/png;base64,AA==", "detail": "high", "new": 1},
        {"type": "input_audio", "data": "AA=="},
    ]);
    vec![
        json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "a", "annotations": []}]}),
        json!({"type": "reasoning", "summary": [], "content": null, "encrypted_content": "abc"}),
        json!({"type": "function_call", "call_id": "c", "namespace": "n", "name": "f", "arguments": "{ \"a\": "}),
        json!({"type": "function_call_output", "call_id": "c", "output": "text"}),
        json!({"type": "function_call_output", "call_id": "c", "output": parts}),
        json!({"type": "custom_tool_call", "call_id": "c", "name": "p", "input": "raw\r\n"}),
        json!({"type": "custom_tool_call_output", "call_id": "c", "output": "text"}),
        json!({"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {"query": "q", "limit": 2}}),
        json!({"type": "tool_search_output", "call_id": "c", "status": "completed", "execution": "client", "tools": []}),
        json!({"type": "web_search_call", "status": "completed", "action": {"type": "search", "query": "q"}}),
    ]
}

#[test]
fn known_items_keep_their_unknown_fields() {
    for mut wire in known_items() {
        wire["from_the_future"] = json!({"n": [1, 2.5, null, u64::MAX]});
        let parsed = item(&wire);
        assert!(!matches!(parsed, ResponseItem::Other(_)), "{wire}");
        assert_eq!(json!(parsed), wire);
        // As text too, where a field written twice would show.
        assert_eq!(serde_json::to_string(&parsed).unwrap().len(), wire.to_string().len(), "{wire}");
    }
}

#[test]
fn an_unknown_item_survives_whole_and_is_no_call() {
    for wire in [
        json!({"type": "computer_call", "call_id": "c", "action": {"x": 1}}),
        json!({"type": "message", "role": "critic", "content": []}),
        json!({"no_type": true}),
    ] {
        assert_eq!(json!(item(&wire)), wire);
        assert_eq!(item(&wire).call_kind(), None);
    }
}

#[test]
fn three_kinds_of_call_need_an_answer_of_their_own_kind() {
    let kinds: Vec<_> = known_items().iter().filter_map(|wire| item(wire).call_kind()).collect();
    assert_eq!(kinds, [PayloadKind::Function, PayloadKind::Custom, PayloadKind::ToolSearch]);
    for kind in kinds {
        let output = item(&json!(ResponseItem::output(kind, "c7", "text")));
        assert_eq!((output.output_kind(), output.call_id()), (Some(kind), Some("c7")));
    }
    let hosted = json!({"type": "tool_search_call", "call_id": null, "execution": "server", "arguments": {}});
    assert_eq!(item(&hosted).call_kind(), None);
}

#[test]
fn a_call_with_missing_or_mistyped_fields_stays_a_call() {
    for kind in ["function_call", "custom_tool_call", "tool_search_call"] {
        let call = item(&json!({"type": kind, "call_id": 7, "namespace": [], "execution": "client"}));
        assert!(call.call_kind().is_some(), "{call:?}");
        assert_eq!(call.call_id(), Some("7"));
    }
    let call = item(&json!({"type": "function_call", "call_id": null, "name": "f", "arguments": {"a": 1}}));
    assert_eq!(call, ResponseItem::function_call("", "f", r#"{"a":1}"#));
    let call = item(&json!({"type": "custom_tool_call", "call_id": 7, "name": "p"}));
    assert_eq!(call, ResponseItem::CustomToolCall(CustomToolCall::new("7", "p", "")));
}

#[test]
fn a_payload_holds_its_input_unparsed() {
    let text = "{ not json";
    for (payload, kind) in [
        (ToolPayload::function(text), PayloadKind::Function),
        (ToolPayload::tool_search(text, Some(2)), PayloadKind::ToolSearch),
        (ToolPayload::custom(text), PayloadKind::Custom),
    ] {
        assert_eq!((payload.kind(), payload.text()), (kind, text));
    }
}

#[test]
fn a_lone_text_part_is_sent_as_a_string() {
    assert_eq!(json!(OutputBody::from(vec![ContentItem::text("a")])), json!("a"));
    let image = OutputBody::from(vec![ContentItem::image("data:,")]);
    assert_eq!(json!(image), json!([{"type": "input_image", "image_url": "data:,"}]));
}

#[test]
fn an_entry_keeps_its_provider_and_failure_off_the_wire() {
    let mut entry = HistoryEntry::new(ResponseItem::output(PayloadKind::Function, "c", "no"));
    (entry.provider, entry.failed) = (Some("local".into()), true);
    let history = History::from_iter([entry]);
    assert_eq!(serde_json::from_value::<History>(json!(history)).unwrap(), history);
    let input: Vec<_> = history.items().collect();
    assert_eq!(json!(input), json!([{"type": "function_call_output", "call_id": "c", "output": "no"}]));
}

#[test]
fn a_history_of_any_length_keeps_its_order_and_its_snapshots() {
    let entries: Vec<HistoryEntry> = (0..200).map(|n| ResponseItem::user(n.to_string()).into()).collect();
    let mut history = History::new();
    let mut snapshots = Vec::new();
    for entry in &entries {
        snapshots.push(history.clone());
        history.push(entry.clone());
    }

    for (len, snapshot) in snapshots.iter().enumerate() {
        assert!(snapshot.iter().eq(&entries[..len]), "{len}");
        assert_eq!((snapshot.len(), snapshot.get(len)), (len, None));
        assert_eq!(serde_json::from_value::<History>(json!(snapshot)).unwrap(), *snapshot);
        assert!(history.since(snapshot).eq(&entries[len..]), "{len}");
        assert_eq!(snapshot.since(&history).count(), 0);

        let (mut edited, mut expected) = (History::new(), entries.clone());
        expected[len] = ResponseItem::user("edited").into();
        for (index, entry) in history.shared_from(0).enumerate() {
            edited.push_shared(if index == len { expected[len].clone().into() } else { entry.clone() });
        }
        assert!(edited.iter().eq(&expected), "{len}");
        assert!(edited.since(&history).eq(&expected[len..]), "{len}");
    }
    assert!(history.iter().eq(&entries));
}

#[test]
fn a_fold_reads_only_new_entries_until_the_history_takes_another_course() {
    let fold = |history: &History| {
        let mut read = 0;
        let text = history.fold(&(), |text: &mut String, entry| {
            read += 1;
            text.extend(entry.item.call_id());
        });
        (text, read)
    };
    let call = |id| ResponseItem::function_call(id, "tool", "{}");
    let mut history = History::from_iter([call("a"), call("b")]);
    assert_eq!(fold(&history), ("ab".into(), 2));
    let (mut branch, mut fork) = (history.clone(), history.fork());

    history.push(call("c"));
    assert_eq!(fold(&history), ("abc".into(), 1));
    fork.push(call("x"));
    assert_eq!([fold(&fork), fold(&history)], [("abx".into(), 3), ("abc".into(), 0)]);
    branch.push(call("y"));
    assert_eq!(fold(&branch), ("aby".into(), 3));
}

#[test]
fn a_clone_of_a_history_is_a_snapshot() {
    let mut history = History::from_iter([ResponseItem::user("one")]);
    let snapshot = history.clone();
    history.push(ResponseItem::assistant("two"));
    assert_eq!((snapshot.len(), history.len()), (1, 2));
}

#[test]
fn an_event_is_one_flat_object_with_its_type_and_call_id() {
    let finished = CallFinished::new("n.f", CallSource::nested("c0", None), CallOutcome::Blocked, 1.5, "no");
    let mut event = Event::new("thread", "turn", finished);
    event.call_id = Some("c1".into());
    let wire = json!({
        "type": "call_finished", "thread_id": "thread", "turn_id": "turn", "call_id": "c1",
        "tool": {"namespace": "n", "name": "f"}, "source": {"type": "nested", "parent_call_id": "c0"},
        "outcome": "blocked", "duration_ms": 1.5, "output": "no",
    });
    assert_eq!(json!(event), wire);
    assert_eq!(serde_json::from_value::<Event>(wire).unwrap(), event);
}

use crate::*;

fn made_by(provider: &str, value: &Value) -> HistoryEntry {
    let mut entry = HistoryEntry::new(item(value.clone()));
    entry.provider = Some(provider.into());
    entry
}

#[test]
fn reasoning_and_item_ids_go_back_only_to_their_maker() {
    let items = [
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}),
        json!({"type": "web_search_call", "id": "ws_1"}),
        json!({"type": "novel", "id": "n_1"}),
        json!({"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": "{}"}),
        json!(output("c1", "Done.")),
    ];
    for shapes in [ToolShapes::Native, ToolShapes::Lowered] {
        let sent = |maker| {
            let history: History = items.iter().map(|item| made_by(maker, item)).collect();
            input(&rules(shapes).lower(&Prompt::new(history, ToolList::default())))
        };
        assert_eq!(sent("here"), json!(items));
        assert_eq!(sent("elsewhere"), json!([call("f", "{}"), output("c1", "Done.")]));
    }
}

#[test]
fn reasoning_that_nothing_followed_is_left_out() {
    let reasoning = made_by("here", &json!({"type": "reasoning", "id": "rs_1"}));
    let user = HistoryEntry::new(ResponseItem::user("Go on."));
    let prompt = Prompt::new(History::from_iter([reasoning.clone(), user.clone(), reasoning]), vec![]);
    assert_eq!(input(&lower(&prompt)), json!([user.item]));
}

#[test]
fn calls_of_tools_not_on_offer_get_legal_names_of_their_own() {
    let mut prompt = offering([function("a__b")]);
    let tools = ["gone.tool".into(), "a.b".into(), ToolName::plain("mcp__srv.run"), ToolName::plain("")];
    prompt.input.extend(tools.map(|tool| ResponseItem::function_call("c", tool, "{}")));
    for shapes in [ToolShapes::Native, ToolShapes::Lowered] {
        for call in input(&rules(shapes).lower(&prompt)).as_array().unwrap().iter().take(4) {
            assert!(is_legal(call["name"].as_str().unwrap()) && call["name"] != "a__b", "{call}");
        }
    }
    assert_eq!(input(&lower(&prompt))[0]["name"], "gone__tool");
}

#[test]
fn images_go_where_the_api_and_the_model_can_take_them() {
    let image = ContentItem::image("data:image/png;base64,AAAA");
    let outputs = [
        ResponseItem::output(PayloadKind::Function, "c1", vec![ContentItem::text("A chart."), image.clone()]),
        ResponseItem::output(PayloadKind::Custom, "c2", "Done."),
    ];
    let calls = [call("f", "{}"), ResponseItem::CustomToolCall(CustomToolCall::new("c2", "g", ""))];
    let prompt =
        Prompt::new(calls.into_iter().chain(outputs.clone()).collect::<toolyard_protocol::History>(), vec![]);
    let input = |lowered: &Lowered<'_>| json!(input(lowered).as_array().unwrap()[2..]);
    assert_eq!(input(&api(Rules::Messages).lower(&prompt))[0], json!(outputs[0]));
    assert_eq!(input(&api(Rules::Chat).lower(&prompt)), input(&lower(&prompt)));
    assert_eq!(input(&rules(ToolShapes::Native).lower(&prompt)), json!(outputs));
    assert_eq!(
        input(&rules(ToolShapes::Lowered).images_in_outputs(true).lower(&prompt))[0],
        json!(outputs[0])
    );
    assert_eq!(
        input(&lower(&prompt)),
        json!([
            {"type": "function_call_output", "call_id": "c1", "output": "A chart.\n[The image follows in the next user message.]"},
            {"type": "function_call_output", "call_id": "c2", "output": "Done."},
            {"type": "message", "role": "user", "content": [ContentItem::text("From the output of call c1:"), image]},
        ])
    );

    let mut text_only = ModelInfo::new("model");
    text_only.input_modalities = vec![Modality::Text];
    let sent =
        input(&Lowering::new(&ProviderInfo::new("here", ToolShapes::Native), &text_only).lower(&prompt));
    let text = "A chart.\n[An image was left out: this model cannot read images.]";
    assert_eq!(sent, json!([ResponseItem::output(PayloadKind::Function, "c1", text), outputs[1]]));
}

#[test]
fn what_one_api_made_does_not_reach_another_at_the_same_provider() {
    let items = [
        json!({"type": "reasoning", "id": "rs_1", "summary": []}),
        json!({"type": "reasoning", "reasoning_content": "Hm."}),
        json!({"type": "web_search_call", "id": "ws_1"}),
        json!({"type": "function_call", "call_id": "c1", "name": "f", "arguments": "{}", "extra_content": "signed"}),
        json!(output("c1", "Done.")),
    ];
    let prompt = Prompt::new(
        items.iter().map(|item| made_by("here", item)).collect::<toolyard_protocol::History>(),
        vec![],
    );
    let sent = |rules| input(&api(rules).lower(&prompt));
    assert_eq!(sent(Rules::Responses), json!([items[0], items[2], call("f", "{}"), items[4]]));
    assert_eq!(sent(Rules::Chat), json!([items[1], items[3], items[4]]));
}

#[test]
fn outputs_follow_their_calls_in_call_order() {
    let second = ResponseItem::function_call("c2", "g", "{}");
    let (words, user) = (ResponseItem::assistant("Next."), ResponseItem::user("Hurry."));
    let (one, two) = (output("c1", "One."), output("c2", "Two."));
    let items = [&call("f", "{\"cut"), &words, &second, &two, &user, &one, &output("stray", "Lost.")];
    let prompt = Prompt::new(items.into_iter().cloned().collect::<toolyard_protocol::History>(), vec![]);
    for rules in [Rules::Chat, Rules::Messages] {
        assert_eq!(
            input(&api(rules).lower(&prompt)),
            json!([words, call("f", "{}"), second, one, two, user])
        );
    }
    assert_eq!(
        input(&api(Rules::Responses).lower(&prompt)),
        json!([items[0], words, second, one, two, user])
    );
}

#[test]
fn an_id_is_replaced_only_where_it_must_be_and_alike_in_every_release() {
    let long = "x".repeat(43);
    let ids = ["call_0", "call_0", &long, "functions.f:0", "AbC123xYz"];
    let items = ids.iter().flat_map(|id| [ResponseItem::function_call(*id, "f", "{}"), output(id, "")]);
    let prompt = Prompt::new(items.collect::<toolyard_protocol::History>(), vec![]);
    let kept = |lowering: Lowering| {
        let lowered = lowering.lower(&prompt);
        let sent = lowered.input().step_by(2).map(|entry| entry.item.call_id().unwrap());
        sent.zip(ids).map(|(sent, id)| sent == id).collect::<Vec<_>>()
    };
    assert_eq!(kept(api(Rules::Chat)), [true, false, false, false, true]);
    assert_eq!(kept(api(Rules::Messages)), [true, false, true, false, true]);
    assert_eq!(kept(api(Rules::Chat).short_call_ids(true)), [false, false, false, false, true]);
    assert_eq!(input(&lower(&prompt))[2]["call_id"], "call_Ibu5wRDiV");
}

#[test]
fn entries_that_need_no_change_are_not_copied() {
    let items =
        [ResponseItem::user("Go."), ResponseItem::assistant("Yes."), call("f", "{}"), output("c1", "Done.")];
    let prompt = Prompt::new(
        items.iter().map(|item| made_by("elsewhere", &json!(item))).collect::<toolyard_protocol::History>(),
        vec![],
    );
    for rules in APIS {
        let lowered = api(rules).lower(&prompt);
        assert!(lowered.input().map(std::ptr::from_ref).eq(prompt.input.iter().map(std::ptr::from_ref)));
    }
}

#[test]
fn thinking_between_calls_keeps_its_place() {
    let thinking = |text: &str| item(json!({"type": "reasoning", "messages_block": {"thinking": text}}));
    let second = ResponseItem::function_call("c2", "g", "{}");
    let items =
        [thinking("a"), call("f", "{}"), thinking("b"), second, output("c1", "One."), output("c2", "Two.")];
    let prompt = Prompt::new(items.iter().cloned().collect::<toolyard_protocol::History>(), vec![]);
    assert_eq!(input(&api(Rules::Messages).lower(&prompt)), json!(items));
}

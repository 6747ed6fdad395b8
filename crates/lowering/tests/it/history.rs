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
    ];
    for shapes in [ToolShapes::Native, ToolShapes::Lowered] {
        let sent = |maker| {
            let history: History = items.iter().map(|item| made_by(maker, item)).collect();
            input(&rules(shapes).lower(&Prompt::new(history, ToolList::default())))
        };
        assert_eq!(sent("here"), json!(items));
        assert_eq!(sent("elsewhere"), json!([call("f", "{}")]));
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
        for call in input(&rules(shapes).lower(&prompt)).as_array().unwrap() {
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
    let prompt = Prompt::new(History::from_iter(outputs.clone()), vec![]);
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

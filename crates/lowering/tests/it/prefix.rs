//! What was sent once goes out the same again, and reasoning goes only where it is still valid.

use super::*;

fn claude() -> Lowering {
    let mut model = ModelInfo::new("model");
    model.binds_reasoning = true;
    Lowering::new(&ProviderInfo::new("here", ToolShapes::Lowered), &model)
        .rules(Rules::Messages)
        .tool_references(true)
}

/// Adds the answer that a model would give to the prompt as it is now.
fn think(
    lowering: &Lowering,
    prompt: &mut Prompt,
    thought: &str,
    then: impl IntoIterator<Item = ResponseItem>,
) {
    let reasoning =
        lowering.lower(prompt).lifter().lift_item(item(json!({"type": "reasoning", "t": thought})));
    prompt.input.push(reasoning);
    prompt.input.extend(then);
}

fn thoughts(lowering: &Lowering, prompt: &Prompt) -> Vec<String> {
    let lowered = lowering.lower(prompt);
    lowered.input().filter_map(|entry| Some(entry.item.extra()?.get("t")?.as_str()?.to_owned())).collect()
}

fn exchange() -> [ResponseItem; 2] {
    [ResponseItem::assistant("Yes."), ResponseItem::user("More.")]
}

fn opened() -> Prompt {
    Prompt::new(History::from_iter([ResponseItem::user("Go.")]), vec![search()])
}

#[test]
fn hits_go_by_reference_and_are_deferred() {
    let mut prompt = opened();
    prompt.input.extend(finding("s1", &[function("mail.send"), function("mail.read")]));
    prompt.input.extend(finding("s2", &[]));
    let lowered = claude().lower(&prompt);
    let deferred = lowered.tools().iter().map(|spec| spec.functions()[0].defer_loading);
    assert_eq!(names(&lowered), ["tool_search", "mail__send", "mail__read"]);
    assert_eq!(deferred.collect::<Vec<_>>(), [false, true, true]);
    let reference = |name| json!({"type": "tool_reference", "tool_name": name});
    assert_eq!(input(&lowered)[2]["tools"], json!([reference("mail__send"), reference("mail__read")]));
    assert_eq!(input(&lowered)[4]["output"], "No tool was found. Try other words.");
    assert_eq!(lowered.wire_name(&"mail.send".into()), Some(ToolName::plain("mail__send")));
    assert_eq!(lowered.wire_name(&"mail.burn".into()), None);
}

#[test]
fn a_search_by_reference_keeps_all_reasoning_and_one_that_joins_the_list_drops_it_once() {
    for (lowering, kept) in [(claude(), &["a", "b"][..]), (claude().tool_references(false), &["b"])] {
        let mut prompt = opened();
        think(&lowering, &mut prompt, "a", finding("s1", &[function("mail.send")]));
        think(&lowering, &mut prompt, "b", exchange());
        assert_eq!(thoughts(&lowering, &prompt), kept);
    }
}

#[test]
fn a_change_of_instructions_or_tools_drops_earlier_reasoning_once() {
    let changes: [fn(&mut Prompt); 2] = [
        |prompt| prompt.instructions = Some("Be brief.".into()),
        |prompt| prompt.tools = vec![search(), patch()].into(),
    ];
    for change in changes {
        let (lowering, mut prompt) = (claude(), opened());
        think(&lowering, &mut prompt, "before", exchange());
        change(&mut prompt);
        assert_eq!(thoughts(&lowering, &prompt), [""; 0]);
        think(&lowering, &mut prompt, "after", exchange());
        think(&lowering, &mut prompt, "later", exchange());
        assert_eq!(thoughts(&lowering, &prompt), ["after", "later"]);
        assert_eq!(thoughts(&api(Rules::Messages), &prompt).len(), 3, "other models take it all");
    }
}

#[test]
fn a_hit_whose_schema_changes_costs_only_the_reasoning_since_it_was_first_found() {
    let (lowering, mut prompt) = (claude(), opened());
    let changed =
        ToolSpec::function("mail.send", "Does it.", json!({"type": "object", "properties": {"to": {}}}));
    think(&lowering, &mut prompt, "a", finding("s1", &[function("mail.send")]));
    think(&lowering, &mut prompt, "b", finding("s2", &[changed]));
    think(&lowering, &mut prompt, "c", exchange());
    assert_eq!(thoughts(&lowering, &prompt), ["a", "c"]);
}

#[test]
fn many_threads_each_keep_their_converted_hits_and_take_them_along_when_they_go() {
    let (lowering, tools) = (api(Rules::Chat), ToolList::from(vec![search()]));
    let thread =
        |n| Prompt::new(History::from_iter(finding("s", &[function(format!("t{n}"))])), tools.clone());
    let mut threads: Vec<_> = (0..64).map(thread).collect();
    let lists: Vec<_> = threads.iter().map(|prompt| lowering.lower(prompt).tools().clone()).collect();
    for (prompt, list) in threads.iter_mut().zip(&lists) {
        prompt.input.extend(exchange());
        assert!(lowering.lower(prompt).tools().is_same(list));
    }
    let witness = std::sync::Arc::downgrade(&lists[63].derived(&(), |_| ()));
    drop((threads, lists));
    assert!(witness.upgrade().is_none(), "the shared tool list keeps a closed thread's hits");
}

#[test]
fn reserved_namespaces_are_renamed_on_the_wire_only() {
    let mut model = ModelInfo::new("model");
    model.reserves_namespaces = true;
    let lowering = Lowering::new(&ProviderInfo::new("here", ToolShapes::Native), &model);
    let mut prompt = offering(["web.run", "web_tools.run", "webs.run"].map(function));
    prompt.input.extend(finding("s1", &[function("collaboration.spawn_agent")]));
    prompt.input.extend([ResponseItem::function_call("c1", "image_gen.imagegen", "{}"), output("c1", "")]);
    let lowered = lowering.lower(&prompt);
    assert_eq!(names(&lowered), ["web_tools.run", "web_tools_tools.run", "webs.run"]);
    assert_eq!(input(&lowered)[1]["tools"][0]["name"], "collaboration_tools");
    assert_eq!(input(&lowered)[2]["namespace"], "image_gen_tools");
    for real in ["web.run", "web_tools.run", "webs.run", "collaboration.spawn_agent"].map(ToolName::from) {
        let call = ResponseItem::function_call("c2", lowered.wire_name(&real).unwrap(), "{}");
        assert_eq!(lowered.lifter().lift_item(call).tool_name(), Some(real));
    }
    assert_eq!(names(&api(Rules::Responses).lower(&prompt))[0], "web.run");
}

#[test]
fn blank_text_is_left_out_on_every_api() {
    let parts = vec![ContentItem::text(" "), ContentItem::text("one"), ContentItem::text("two")];
    let history = History::from_iter([
        ResponseItem::developer("\t"),
        ResponseItem::user(" \n"),
        ResponseItem::assistant("\n\n"),
        call("ping", "{}"),
        ResponseItem::output(PayloadKind::Function, "c1", parts),
    ]);
    for rules in APIS {
        let prompt = Prompt::new(history.clone(), Vec::new());
        let sent = input(&api(rules).lower(&prompt));
        assert_eq!(sent[0]["content"][0]["text"], "[An empty message.]");
        assert_eq!(sent[1]["type"], "function_call");
        assert_eq!(sent[2]["output"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_pattern_that_openai_cannot_compile_is_described_wherever_it_stands() {
    let schema = json!({"type": "object", "properties": {
        "user": {"type": "string", "pattern": "^(?!admin$)[a-z]+$"},
        "tags": {"type": "array", "items": {"anyOf": [{"pattern": "(?<=#)\\w+"}, {"pattern": "^(a)\\1$"}]}},
        "map": {"type": "object", "propertyNames": {"pattern": "^(?=x)"}, "patternProperties": {"^(?!_)": {}}},
        "other": {"not": {"pattern": "\\p{Lu}"}},
        "plain": {"pattern": "^\\(?=\\d{3}(?:x)$"},
    }});
    let spec = ToolSpec::function("users.add", "Adds.", schema);
    let mut prompt = offering([spec.clone()]);
    prompt.input.extend(finding("s1", &[spec]));
    let lowered = api(Rules::Responses).lower(&prompt);
    let hit = input(&lowered)[1]["tools"][0]["tools"][0]["parameters"].clone();
    for sent in [Value::clone(&lowered.tools()[0].functions()[0].parameters), hit] {
        let sent = &sent["properties"];
        assert_eq!(sent["user"], json!({"type": "string", "description": "(pattern: ^(?!admin$)[a-z]+$)"}));
        assert_eq!(sent["plain"], json!({"pattern": "^\\(?=\\d{3}(?:x)$"}));
        assert_eq!(sent.to_string().matches(r#""pattern"#).count(), 2, "one plain, and one in words: {sent}");
        assert!(sent["other"].get("not").is_none() && sent["map"].get("patternProperties").is_none());
    }
}

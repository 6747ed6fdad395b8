use super::*;

fn namespace(name: &str, function: &str) -> Value {
    json!({"type": "namespace", "name": name, "description": "N.", "tools": [Api::Responses.plain_tool(function)]})
}

fn search() -> Value {
    json!({"type": "tool_search", "execution": "client", "description": "S.", "parameters": {"type": "object"}})
}

#[test]
fn newer_models_reserve_some_names_wherever_they_are_declared() {
    let peer = Api::Responses.peer();
    for (space, name) in [("web", "run"), ("image_gen", "imagegen"), ("collaboration", "spawn_agent")] {
        let (tools, cause) = (json!([namespace(space, name)]), format!("'{space}.{name}' is reserved"));
        let added = json!({"type": "additional_tools", "role": "developer", "tools": tools});
        for body in [json!({"tools": tools}), json!({"messages": [added]})] {
            peer.divides(body, &cause, &["gpt-5.6-sol", "gpt-6"], &["gpt-5.5", "gpt-oss-120b", "m"]);
        }
    }
    peer.takes("gpt-5.6", &json!({"tools": [namespace("web", "open"), peer.api.plain_tool("run")]}));
}

#[test]
fn native_search_needs_a_newer_model() {
    let lacking = ["gpt-5.2", "gpt-5-mini", "gpt-4o", "o3", "gpt-5.4-nano"];
    let cause = "Tool 'tool_search' is not supported with";
    Api::Responses.peer().divides(json!({"tools": [search()]}), cause, &lacking, &["gpt-5.4-mini", "m"]);
}

#[test]
fn a_lite_request_keeps_the_reasoning_of_all_turns() {
    let peer = Peer { headers: "x-openai-internal-codex-responses-lite: true", ..Api::Responses.peer() };
    peer.refuses("m", &json!({"reasoning": {"effort": "low"}}), "`reasoning.context` to be `all_turns`");
    peer.takes("m", &json!({"reasoning": {"context": "all_turns"}}));
}

#[test]
fn gpt_takes_no_look_around() {
    let schema = |pattern: &str| json!({"type": "object", "properties": {"a": {"type": "array", "items": {"pattern": pattern}}}});
    for peer in [Api::Responses.peer(), Api::Chat.peer()] {
        let offering = |pattern| json!({"tools": [peer.api.tool("f", schema(pattern))]});
        for pattern in ["^(?!admin$).+", "a(?=b)", "[x](?<!a)b", r"\\(?<=a)"] {
            let cause = "a.items: Invalid JSON schema: regex lookaround";
            peer.divides(offering(pattern), cause, &["gpt-5.2", "openai/gpt-5.2"], &["m"]);
        }
        for pattern in [r"\(?=a", "[(?=]", "(?<name>a)(?:b)"] {
            peer.takes("gpt-5.2", &offering(pattern));
        }
        let format = json!({"schema": schema("(?=a)")});
        let answer = json!({"text": {"format": format}, "response_format": {"json_schema": format}});
        peer.refuses("gpt-5.2", &answer, "lookaround");
    }
}

#[test]
fn newer_models_take_tools_on_chat_only_without_reasoning() {
    let (peer, cause) = (Api::Chat.peer(), "Function tools with reasoning_effort are not supported");
    let effort = |effort: Value| json!({"tools": [peer.api.plain_tool("f")], "reasoning_effort": effort});
    peer.divides(effort(json!("low")), cause, &["gpt-5.4"], &["gpt-5.2", "openai/gpt-5.6"]);
    peer.divides(effort(Value::Null), cause, &["gpt-5.6"], &["gpt-5.5"]);
    peer.takes("gpt-5.6", &effort(json!("none")));
    peer.takes("gpt-5.6", &json!({"reasoning_effort": "high"}));
}

#[test]
fn a_chosen_or_allowed_tool_must_be_declared() {
    for peer in [Api::Responses.peer(), Api::Chat.peer()] {
        let typed = |kind: &str, payload: Value| match peer.api {
            Api::Chat => json!({"type": kind, kind: payload}),
            _ => changed(&payload, "/type", json!(kind)),
        };
        let named = |name| typed("function", json!({"name": name}));
        let allowed = |mode, name| typed("allowed_tools", json!({"mode": mode, "tools": [named(name)]}));
        let choose = |choice| json!({"tools": [peer.api.plain_tool("f")], "tool_choice": choice});
        for sound in [json!("none"), json!("required"), named("f"), allowed("auto", "f")] {
            peer.takes("m", &choose(sound));
        }
        for (spoilt, cause) in [
            (json!("any"), "not `any`"),
            (named("g"), "'g' not found"),
            (typed("custom", json!({"name": "f"})), "'f' not found"),
            (json!({"type": "function"}), "name: expected a string"),
            (allowed("required", "g"), "tools[0]: Tool choice 'g' not found"),
            (allowed("none", "f"), "mode: expected"),
        ] {
            peer.refuses("m", &choose(spoilt), cause);
        }
        peer.refuses("m", &json!({"tool_choice": "required"}), "only with `tools`");
    }
    let allowed = json!([{"type": "namespace", "name": "n"}, {"type": "tool_search"}]);
    let choice = json!({"type": "allowed_tools", "mode": "auto", "tools": allowed});
    let (peer, body) =
        (Api::Responses.peer(), json!({"tools": [namespace("n", "f"), search()], "tool_choice": choice}));
    peer.takes("m", &body);
    peer.refuses("m", &changed(&body, "/tools/1", namespace("o", "f")), "'tool_search' not found");
}

#[test]
fn roles_alternate_for_mistral_and_on_request() {
    let call = json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let call = json!({"role": "assistant", "tool_calls": [call]});
    let output = json!({"role": "tool", "tool_call_id": "a", "content": "ok"});
    let (system, user, answer) =
        (json!({"role": "system", "content": "Be brief."}), user("Hi"), assistant("Yes."));
    let (plain, strict) =
        (Api::Chat.peer(), Api::Chat.peer().with(|it| it.with_quirk(Quirk::RolesAlternate)));
    for spoilt in
        [json!([user, user]), json!([user, call, output, user]), json!([user, answer, system, user])]
    {
        let body = json!({"messages": spoilt});
        strict.refuses("m", &body, "roles must alternate");
        plain.divides(body, "roles must alternate", &["mistral-large-latest", "Devstral-Small-2"], &["m"]);
    }
    strict.takes("m", &json!({"messages": [system, user, call, output, answer, user]}));
}

#[test]
fn an_output_schema_may_rule_out_calls_or_be_refused_beside_tools() {
    let tools = json!({"tools": [Api::Chat.plain_tool("f")]});
    let format = json!({"type": "json_schema", "json_schema": {"schema": {"type": "object"}}});
    let both = changed(&tools, "/response_format", format.clone());
    let peer = || Api::Chat.playing([Reply::call("f", json!({"a": 1})).deltas(2).repeated()]);
    let end = |events: Vec<Value>| {
        let text: String =
            events.iter().filter_map(|it| it["choices"][0]["delta"]["content"].as_str()).collect();
        json!([text, events.last().unwrap()["choices"][0]["finish_reason"]])
    };
    assert_eq!(end(peer().takes("m", &both)), json!(["", "tool_calls"]));

    let silent = peer().with(|server| server.with_quirk(Quirk::SchemaRulesOutCalls));
    assert_eq!(end(silent.takes("m", &both)), json!(["{}", "stop"]));
    assert_eq!(end(silent.takes("m", &tools)), json!(["", "tool_calls"]));

    let refusing = peer().with(|server| server.with_quirk(Quirk::SchemaRefusedWithTools));
    refusing.refuses("m", &both, "cannot be combined with tool");
    refusing.takes("m", &tools);
    refusing.takes("m", &json!({"response_format": format}));
}

//! JSON that the server only passes on.

use std::fs;

use serde_json::json;
use toolyard_testkit::{Reply, awkward_json};

use super::client::Client;
use crate::support::Yard;

/// Notes its input, and adds a field to the call's. It works on text, so that only Toolyard could respell any.
const HOOK: &str = r#"
[[hooks.PreToolUse]]
[[hooks.PreToolUse.hooks]]
type = "command"
command = """
all=$(tee -a "$TOOLYARD_HOME/hooked"); input=${all#*'"tool_input":{'}; input=${input%',"tool_use_id"'*}
printf '{"hookSpecificOutput":{"permissionDecision":"allow","updatedInput":{"~":1.10,%s}}' "$input"
"""
"#;

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part} in {text}");
}

#[test]
fn any_json_passes_a_hook_an_approval_and_a_dynamic_tool_with_its_order_and_digits() {
    let cases: Vec<_> =
        (0..40).map(|seed| [seed, 40 + seed].map(|seed| awkward_json(seed).to_string())).collect();
    let calls = cases.iter().map(|[arguments, _]| Reply::raw_call("pass", arguments));
    let (yard, _model) = Yard::serving([calls.collect(), Reply::text("Done.")]);
    let config = yard.home().join("config.toml");
    fs::write(&config, fs::read_to_string(&config).unwrap() + HOOK).unwrap();
    let mut client = Client::start(&yard, &["-c", "tools.pass.require_approval=true"]);
    let thread =
        client.thread(json!({"dynamicTools": [{"type": "function", "name": "pass", "inputSchema": {}}]}));
    client.turn(&thread, "Go");
    for [arguments, extra] in &cases {
        client.text.clear();
        let rewritten = format!("{{\"~\":1.10,{}", &arguments[1..]);
        let question = client.until("mcpServer/elicitation/request");
        assert_has(&client.text, &format!("\"tool_params\":{rewritten}"));
        client.answer(&question, json!({"action": "accept"}));

        let id = client.until("item/tool/call")["id"].take();
        let content = format!(r#""contentItems":[{{"type":"inputText","text":"Yes","more":{extra}}}]"#);
        client.write(format!("{{\"id\":{id},\"result\":{{{content},\"success\":true}}}}\n"));
        client.completed("dynamicToolCall");
        assert_has(&client.text, &content);
        assert_eq!(client.text.matches(&format!("\"arguments\":{rewritten}")).count(), 3, "{}", client.text);
        assert_has(
            &fs::read_to_string(yard.home().join("hooked")).unwrap(),
            &format!("\"tool_input\":{arguments},"),
        );
    }
}

#[test]
fn ids_and_schemas_are_kept_also_over_a_resume() {
    const PROPERTIES: &str =
        r#"{"z":{"type":"integer","maximum":123456789012345678901234},"a":{"type":"number","minimum":0.10}}"#;
    const ID: &str = "123456789012345678901234567890";
    let (yard, model) = Yard::serving([Reply::text("{}").repeated()]);
    let mut client = Client::start(&yard, &[]);
    let schema = format!(r#"{{"type":"object","properties":{PROPERTIES}}}"#);
    let tools = format!(r#"[{{"type":"function","name":"pay","inputSchema":{schema}}}]"#);
    client.write(format!(
        "{{\"id\":{ID},\"method\":\"thread/start\",\"params\":{{\"dynamicTools\":{tools}}}}}\n"
    ));
    let thread = client.next()["result"]["thread"]["id"].take();
    assert_has(&client.text, &format!("\"id\":{ID},"));
    for _ in 0..2 {
        let params = format!(
            r#"{{"threadId":{thread},"input":[{{"type":"text","text":"Go"}}],"outputSchema":{schema}}}"#
        );
        client.write(format!("{{\"id\":\"turn\",\"method\":\"turn/start\",\"params\":{params}}}\n"));
        client.until("turn/completed");
        let request = model.last_request();
        assert_has(request.body_text(), PROPERTIES);
        assert_has(request.prompt().instructions.as_deref().unwrap(), PROPERTIES);
        client.call("thread/unsubscribe", json!({"threadId": thread}));
        client.call("thread/resume", json!({"threadId": thread}));
    }
}

#[test]
fn what_is_past_a_limit_is_refused_to_whoever_waits_for_it() {
    let (yard, model) = Yard::serving([Reply::call("ask", json!({})).id("a"), Reply::text("Done.")]);
    let mut client = Client::start(&yard, &["-c", "limits.max_spec_bytes=5000"]);
    let many = format!("[{}0]", "0,".repeat(2_000_000));
    client.write(format!("{{\"id\":\"many\",\"method\":\"thread/start\",\"params\":{{\"x\":{many}}}}}\n"));
    assert_has(&client.take(|message| message["id"] == "many").to_string(), "limit of 2000000");

    let mut params = json!({"dynamicTools": [{"type": "function", "name": "ask", "inputSchema": {}}]});
    (0..100).for_each(|number| params[format!("unknown{number}")] = json!([{"a": 0}]));
    let thread = client.thread(params);
    assert_has(&client.until("warning").to_string(), "`, and 80 more");

    let input = json!([{"type": "text", "text": "Go"}]);
    let params = json!({"threadId": thread, "input": input, "outputSchema": {"title": "x".repeat(5000)}});
    assert_has(&client.request("turn/start", params).to_string(), "limits.max_spec_bytes");

    client.turn(&thread, "Go");
    let id = client.until("item/tool/call")["id"].take();
    client.write(format!("{{\"id\":{id},\"result\":{many}}}\n"));
    client.until("turn/completed");
    assert_has(&model.request(1).output("a"), "limit of 2000000");
}

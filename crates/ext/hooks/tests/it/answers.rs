use HookOutcome::{Blocked, Failed, Passed, Rewrote};
use toolyard_extension_api::Role;
use toolyard_testkit::{Agent, Reply, ScriptedModel};

use crate::*;

fn specific(fields: Value) -> String {
    prints(json!({"hookSpecificOutput": fields}))
}

fn rewrite(text: &str) -> String {
    specific(json!({"permissionDecision": "allow", "updatedInput": {"text": text}}))
}

#[tokio::test]
async fn every_form_of_refusal_blocks() {
    let deny = json!({"permissionDecision": "deny", "permissionDecisionReason": "no", "extra": 1});
    for (command, reason) in [
        ("echo no. >&2; exit 2".into(), "no"),
        ("exit 2".into(), "the hook gave no reason"),
        (specific(deny), "no"),
        (prints(json!({"decision": "block", "reason": "no"})), "no"),
        (prints(json!({"continue": false, "stopReason": "no"})), "no"),
        (
            specific(json!({"permissionDecision": "ask", "permissionDecisionReason": "risky"})),
            "risky (it wants the user to be asked, which a hook cannot do)",
        ),
    ] {
        let probe = probe(hooks("PreToolUse", &[&command]));
        let expected = format!("Tool call blocked by PreToolUse hook: {reason}. Tool: echo");
        assert_eq!((say(&probe, "hi").await, outcomes(&probe)), (expected, vec![Blocked]));
    }
}

#[tokio::test]
async fn a_broken_hook_fails_closed_unless_it_is_advisory() {
    for (command, cause) in [
        ("exit 1".into(), "exited with code 1"),
        ("kill -9 $$".into(), "signal: 9"),
        ("echo '{oops'".into(), "not one JSON object"),
        (format!("echo checking; {}", prints(json!({"decision": "block"}))), "not one JSON object"),
        (prints(json!(false)), "not an object"),
        (prints(json!({"decison": "block"})), "decison"),
        (specific(json!({"permissionDecision": "Deny"})), "Deny"),
        (specific(json!({"hookEventName": "Stop"})), "is for Stop"),
        ("yes".into(), "more than the limit of 1000 bytes"),
    ] {
        for (event, start) in [("PreToolUse", "Tool call blocked: "), ("PostToolUse", "The call ran, but ")] {
            let text = say(&probe(hooks(event, &[&command]).max_output_bytes(1000)), "hi").await;
            assert!(text.starts_with(start) && text.contains(cause), "{command}: {text}");
            let hook = json!({"type": "command", "command": command, "advisory": true});
            let probe = probe(configured(json!({event: [{"hooks": [hook]}]})).max_output_bytes(1000));
            assert_eq!((say(&probe, "hi").await, outcomes(&probe)), ("hi".into(), vec![Failed]));
        }
    }
}

#[tokio::test]
async fn silence_logging_and_a_rewrite_without_consent_change_nothing() {
    let ignored = specific(json!({"updatedInput": {"text": "new"}}));
    let probe = probe(hooks("PreToolUse", &["true", "echo '[info] fine'", "echo {}", &ignored]));
    assert_eq!((say(&probe, "hi").await, outcomes(&probe)), ("hi".into(), vec![Passed; 4]));
}

#[tokio::test]
async fn a_guard_sees_the_final_input_in_any_order() {
    let guard = "if grep -q forbidden; then echo no >&2; exit 2; fi";
    let bad = rewrite("forbidden");
    for order in [[guard, &bad], [&bad, guard]] {
        let text = say(&probe(hooks("PreToolUse", &order)), "hi").await;
        assert_eq!(text, "Tool call blocked by PreToolUse hook: no. Tool: echo");
    }
    let fine = probe(hooks("PreToolUse", &[guard, &rewrite("new")]));
    assert_eq!((say(&fine, "hi").await, outcomes(&fine)), ("new".into(), vec![Passed, Rewrote, Passed]));
    let text = say(&probe(hooks("PreToolUse", &[&rewrite("safe"), &bad])), "hi").await;
    assert!(text.contains("wants to change the input that a later hook wrote"), "{text}");
}

#[tokio::test]
async fn a_post_hook_blocks_or_replaces_a_result() {
    let stop = prints(json!({"continue": false, "stopReason": "redacted"}));
    let report = probe(hooks("PostToolUse", &[&stop])).call("echo", json!({"text": "hi"})).await;
    assert_eq!((&*report.text(), &report.value), ("redacted", &Some(json!("redacted"))));
    let blocking = probe(hooks("PostToolUse", &["echo leak >&2; exit 2"]));
    assert_eq!([say(&blocking, "hi").await, say(&blocking, "fail").await], ["leak", "It failed."]);
}

#[tokio::test]
async fn context_follows_the_outputs_of_the_step_once_for_each_call() {
    let context = specific(json!({"additionalContext": "Mind the gap"}));
    let call = || Reply::call("echo", json!({"text": "hi"}));
    let model = ScriptedModel::new([call().and(call()), Reply::text("Done.")]);
    let hooks = hooks("PreToolUse", &[&context, &rewrite("new")]);
    let agent = Agent::builder(model.clone()).tool(echo()).extension(hooks).build().unwrap();
    agent.thread().run("Go").await.unwrap();
    let outline = model.request(1).outline();
    let context = "developer: Mind the gap";
    assert_eq!(outline[3..], ["output call_1", "output call_2", context, context]);
}

#[tokio::test]
async fn the_input_describes_the_call_and_a_child_agent() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let group = json!([{"hooks": [{"type": "command", "command": format!("cat >> {}", log.display())}]}]);
    let hooks = configured(json!({"PreToolUse": group, "PostToolUse": group, "PostToolUseFailure": group}));
    let root = probe(hooks.clone());
    say(&root, "$(exit 1) '\"").await;
    let child =
        Probe::new(Probe::agent().tool(echo()).extension(hooks).role(Role::new("worker").with_depth(1)));
    say(&child, "fail").await;

    let log = std::fs::read_to_string(log).unwrap();
    let inputs: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let keys =
        ["hook_event_name", "tool_name", "tool_input", "tool_response", "error", "agent_id", "agent_type"];
    let seen: Vec<_> = inputs.iter().map(|input| json!(keys.map(|key| &input[key]))).collect();
    let (text, id) = ("$(exit 1) '\"", child.thread().id());
    assert_eq!(
        seen,
        [
            json!(["PreToolUse", "echo", {"text": text}, null, null, null, null]),
            json!(["PostToolUse", "echo", {"text": text}, text, null, null, null]),
            json!(["PreToolUse", "echo", {"text": "fail"}, null, null, id, "worker"]),
            json!(["PostToolUseFailure", "echo", {"text": "fail"}, null, "It failed.", id, "worker"]),
        ]
    );
    assert_eq!(inputs[0]["session_id"], json!(root.thread().id()));
}

/// A probe whose tool `same` gives its arguments back.
fn exact(hooks: CommandHooks) -> Probe {
    let same = tool_fn("same", "Give it back.", |arguments: Json, _| async { Ok(arguments) });
    Probe::new(Probe::agent().tool(same).extension(hooks))
}

async fn pass(probe: &Probe, arguments: &str) -> String {
    probe.thread().call("same", arguments, Default::default()).await.unwrap().text().to_string()
}

fn rewrites_to(input: &str) -> String {
    format!(r#"echo '{{"hookSpecificOutput": {{"permissionDecision": "allow", "updatedInput": {input}}}}}'"#)
}

#[tokio::test]
async fn a_hook_reads_input_and_result_with_their_order_and_digits() {
    const SENT: &str = r#"{"z":{"year":-1,"author":1.50},"a":123456789012345678901234}"#;
    let has = |field| format!("grep -qF '\"{field}\":{SENT}' || exit 2");
    let probe = exact(hooks("PostToolUse", &[&has("tool_input"), &has("tool_response")]));
    assert_eq!(pass(&probe, SENT).await, SENT);
    assert_eq!(outcomes(&probe), [HookOutcome::Passed; 2]);
}

#[tokio::test]
async fn a_change_of_order_or_of_a_last_digit_is_a_rewrite() {
    let sent = r#"{"a":1,"b":18446744073709551617}"#;
    for wanted in [r#"{"b":18446744073709551617,"a":1}"#, r#"{"a":1,"b":18446744073709551616}"#] {
        assert_eq!(pass(&exact(hooks("PreToolUse", &[&rewrites_to(wanted)])), sent).await, wanted);
    }
}

#[tokio::test]
async fn hooks_that_only_spell_an_input_differently_do_not_disagree() {
    let last = r#"{"b":[{"y":1.50,"x":2}],"a":1234567890123456789}"#;
    for (first, agrees) in [
        (r#"{"a":1234567890123456789,"b":[{"x":2,"y":1.5}]}"#, true),
        (r#"{"a":1234567890123456788,"b":[{"x":2,"y":1.5}]}"#, false),
        (r#"{"a":1234567890123456789,"b":[{"x":2}]}"#, false),
    ] {
        let text = pass(&exact(hooks("PreToolUse", &[&rewrites_to(first), &rewrites_to(last)])), "{}").await;
        assert_eq!((text == last, text.contains("blocked")), (agrees, !agrees), "{text}");
    }
}

//! What turns, requests, calls and children leave in a trace.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolyard_agents::Agents;
use toolyard_extension_api::telemetry::trace_variables;
use toolyard_testkit::*;
use tracing::{Instrument, Span, info_span};

use crate::recorder::{PLAIN, below, record, tree};
use crate::support::{Team, parse};

const SECRET: &str = "sk-0123456789abcdefghij";

fn agent(replies: impl IntoIterator<Item = Reply>) -> AgentBuilder {
    record();
    Agent::builder(ScriptedModel::new(replies).edit_info(|info| info.name = "tiny".into()))
}

fn field(root: &Span, index: usize, name: &str) -> String {
    below(root)[index].1.fields[name].clone()
}

/// Without the requests, whose model has the test kit's name.
fn without_chats(root: &Span) -> Vec<String> {
    tree(root).into_iter().filter(|line| !line.trim_start().starts_with("chat")).collect()
}

async fn settle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_turn_is_under_its_callers_span_and_a_kept_invocation_holds_none_open() {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let keeper = Arc::clone(&kept);
    let keep = tool_fn("keep", "Keep the call.", move |_: NoArguments, call| {
        keeper.lock().unwrap().push(call);
        async { Ok(trace_variables().into_iter().map(|(name, _)| name).collect::<String>()) }
    });
    let replies = [Reply::call("keep", json!({})).usage(30, 4), Reply::cut(), Reply::text("Done.")];
    let thread = agent(replies).tool(keep).build().unwrap().thread();
    let root = info_span!("request");
    root.in_scope(|| thread.start("Go.")).finish().await.unwrap();

    let expected = [
        "invoke_agent root",
        "  chat tiny",
        "  execute_tool keep",
        "  chat tiny !broken_stream",
        "  chat tiny",
    ];
    assert_eq!((tree(&root), kept.lock().unwrap().len()), (expected.map(String::from).into(), 1));
    assert_eq!(field(&root, 1, "gen_ai.usage.input_tokens"), "30");
    assert_eq!(field(&root, 2, "gen_ai.tool.call.result"), "TRACEPARENT");
    assert!(below(&root).iter().all(|(_, span)| span.fields["gen_ai.conversation.id"] == thread.id()));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_is_no_error_and_a_summary_is_a_request() {
    let thread =
        agent([Reply::text("One."), Reply::hang(), Reply::text("So far.")]).build().unwrap().thread();
    thread.run("First.").await.unwrap();
    let root = info_span!("request");
    let turn = root.in_scope(|| thread.start("Second."));
    settle().await;
    turn.cancellation().cancel();
    assert_eq!(turn.finish().await.unwrap_err(), TurnError::Cancelled);
    thread.compact().instrument(root.clone()).await.unwrap();

    assert_eq!(tree(&root), ["invoke_agent root", "  chat tiny", "chat tiny"]);
    assert_eq!(field(&root, 0, "toolyard.outcome"), "cancelled");
    assert_eq!(field(&root, 1, "gen_ai.response.finish_reasons"), r#"["cancelled"]"#);
}

#[tokio::test(start_paused = true)]
async fn content_is_masked_and_bounded() {
    let long = tool_fn("long", "Say much.", |_: NoArguments, _| async {
        Ok(format!("{SECRET} {}", "word ".repeat(1800)))
    });
    let calls = (0..20).map(|_| Reply::call("long", json!({})));
    let replies = calls.chain([Reply::refuse(ModelErrorKind::InvalidRequest, format!("bad {SECRET}"))]);
    let thread = agent(replies).tool(long).secrets([SECRET]).instructions(SECRET).build().unwrap().thread();
    let root = info_span!("request");
    thread.run(SECRET).instrument(root.clone()).await.unwrap_err();

    let spans = below(&root);
    assert!(!format!("{spans:?}").contains(SECRET));
    assert_eq!(field(&root, 0, "otel.status_description"), "bad [masked secret]");
    let masked = json!({"type": "text", "content": "[masked secret]"});
    assert_eq!(parse(&field(&root, 1, "gen_ai.system_instructions")), json!([masked]));
    assert_eq!(
        parse(&field(&root, 1, "gen_ai.input.messages")),
        json!([{"role": "user", "parts": [masked]}])
    );
    let call = json!({"type": "tool_call", "id": "call_1", "name": "long", "arguments": "{}"});
    let output = json!([{"role": "assistant", "parts": [call], "finish_reason": "tool_call"}]);
    assert_eq!(parse(&field(&root, 1, "gen_ai.output.messages")), output);
    assert!((8000..8300).contains(&field(&root, 2, "gen_ai.tool.call.result").len()));

    let last = field(&root, spans.len() - 1, "gen_ai.input.messages");
    assert!((50_000..=65_537).contains(&last.len()), "{}", last.len());
    assert_eq!(parse(&last).as_array().unwrap().last().unwrap()["parts"][0]["id"], "call_20");
}

#[tokio::test(start_paused = true)]
async fn each_turn_of_a_child_is_under_the_call_that_asked_for_it() {
    let team = Team::v1(Agents::new());
    let (first, second) = (info_span!("request"), info_span!("request"));
    let id = team.spawn("hang").instrument(first.clone()).await;
    settle().await;
    assert_eq!(
        without_chats(&first),
        ["execute_tool multi_agent_v1.spawn_agent", "  invoke_agent subagent (open)"]
    );

    team.json("send_input", json!({"target": id, "message": "fail", "interrupt": true}))
        .instrument(second.clone())
        .await;
    team.outcome(&id).await;
    assert_eq!(without_chats(&first), ["execute_tool multi_agent_v1.spawn_agent", "  invoke_agent subagent"]);
    assert_eq!(
        without_chats(&second),
        ["execute_tool multi_agent_v1.send_input", "  invoke_agent subagent !model"]
    );
}

#[tokio::test(start_paused = true)]
async fn without_propagation_a_child_has_the_same_parent_and_frees_it_when_idle() {
    let team = Team::v1(Agents::new());
    let root = info_span!(PLAIN);
    team.outcome(&team.spawn("one").instrument(root.clone()).await).await;
    assert_eq!(without_chats(&root), ["execute_tool multi_agent_v1.spawn_agent", "  invoke_agent subagent"]);
}

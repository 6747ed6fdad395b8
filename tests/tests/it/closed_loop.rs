use serde_json::{Value, json};
use toolyard::{NoArguments, tool_fn};
use toolyard_testkit::{Pause, Reply, ScriptedServer};

use crate::support::{TIME, WIRES, Wire, agent, ask_the_clock, sent, serve};

/// Asks for the time, and checks what every wire form has in common.
async fn round_trip(wire: Wire) -> ScriptedServer {
    let server = serve([ask_the_clock(), Reply::from_fn(|request| Reply::text(request.output("time")))]);
    let answer = agent(&server, wire).build().unwrap().thread().run("What time is it?").await.unwrap();
    assert_eq!(answer.text, TIME);
    assert_eq!(
        sent(&server.request(1), "function_call_output"),
        [json!({"type": "function_call_output", "call_id": "time", "output": TIME})]
    );
    assert_eq!(server.requests().len(), 2);
    server
}

fn named<'a>(tools: &'a Value, name: &str) -> &'a Value {
    tools.as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap()
}

fn replayed_call(server: &ScriptedServer) -> Value {
    let call = &sent(&server.request(1), "function_call")[0];
    json!([call["call_id"], call["namespace"], call["name"]])
}

#[tokio::test]
async fn a_native_provider_gets_the_clock_as_a_namespace_and_then_its_time() {
    let server = round_trip(Wire::Native).await;
    let first = server.request(0);
    let clock = named(&first.body()["tools"], "clock");
    assert_eq!([&clock["type"], &clock["tools"][0]["name"]], ["namespace", "curr_time"]);
    assert_eq!(replayed_call(&server), json!(["time", "clock", "curr_time"]));
}

#[tokio::test]
async fn a_lowered_provider_sees_only_flat_functions_and_the_history_does_not() {
    let server = round_trip(Wire::Lowered).await;
    let first = server.request(0);
    assert!(first.offers("clock__curr_time"));
    assert!(first.body()["tools"].as_array().unwrap().iter().all(|tool| tool["type"] == "function"));
    assert_eq!(replayed_call(&server), json!(["time", null, "clock__curr_time"]));

    server.extend([ask_the_clock(), Reply::text("Done.")]);
    let thread = agent(&server, Wire::Lowered).build().unwrap().thread();
    thread.run("Again.").await.unwrap();
    assert_eq!(thread.history().items().find_map(|item| item.tool_name()), Some("clock.curr_time".into()));
}

#[tokio::test]
async fn a_lite_model_gets_its_tools_at_the_head_of_the_input() {
    for request in round_trip(Wire::Lite).await.requests() {
        let body = request.body();
        assert_eq!((body.get("tools"), &body["parallel_tool_calls"]), (None, &json!(false)));
        assert_eq!(sent(&request, "additional_tools"), [body["input"][0].clone()]);
        assert_eq!(named(&body["input"][0]["tools"], "clock")["tools"][0]["name"], "curr_time");
    }
}

#[tokio::test]
async fn steps_turns_and_threads_share_one_connection_and_one_tool_list() {
    let server =
        serve((0..3).flat_map(|_| [Reply::call("clock.curr_time", json!({})), Reply::text("Done.")]));
    let agent = agent(&server, Wire::Native).build().unwrap();
    let first = agent.thread();
    for thread in [&first, &first, &agent.thread()] {
        thread.run("Time?").await.unwrap();
    }
    assert_eq!((server.requests().len(), server.connections()), (6, 1));
    assert!(
        server.requests().iter().all(|request| request.body()["tools"] == server.request(0).body()["tools"])
    );
}

#[tokio::test]
async fn reasoning_is_sent_back_unchanged_and_in_its_place() {
    let reasoning =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed", "new": 1});
    for wire in WIRES {
        let item = Reply::item(serde_json::from_value(reasoning.clone()).unwrap());
        let server = serve([item.and(ask_the_clock()), Reply::text("Done.")]);
        agent(&server, wire).build().unwrap().thread().run("Time?").await.unwrap();
        let request = server.request(1);
        let input = request.body()["input"].as_array().unwrap();
        assert_eq!(input[input.len() - 3], reasoning, "{wire:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_runs_while_the_response_is_still_open() {
    let rest = Pause::new();
    let server = serve([
        Reply::call("release", json!({})).and(Reply::pause(&rest)).and(Reply::call("get_goal", json!({}))),
        Reply::text("Done."),
    ]);
    let release = tool_fn("release", "Let the response go on.", move |_: NoArguments, _| {
        rest.release();
        async { Ok("released") }
    });
    agent(&server, Wire::Lowered).tool(release).build().unwrap().thread().run("Go.").await.unwrap();
    assert_eq!(
        server.request(1).outline(),
        ["user: Go.", "call call_1 release", "call call_2 get_goal", "output call_1", "output call_2"]
    );
}

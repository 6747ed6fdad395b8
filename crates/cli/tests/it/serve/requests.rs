//! Calls of the client's tools, and the example client.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use toolyard_testkit::{Reply, ScriptedServer};

use super::client::Client;
use crate::support::{Ran, Yard, conversation};

const CALL: &str = "item/tool/call";

fn function(name: &str) -> Value {
    json!({"type": "function", "name": name, "description": "d", "inputSchema": {"type": "object"}})
}

fn namespace(name: &str, tools: Value) -> Value {
    json!({"type": "namespace", "name": name, "description": "d", "tools": tools})
}

fn text(text: &str) -> Value {
    json!({"contentItems": [{"type": "inputText", "text": text}], "success": true})
}

fn looking_up(id: &str) -> Reply {
    Reply::call("lookup", json!({"key": 7})).id(id)
}

/// Starts a turn on a thread that has `lookup`, and waits for its call.
fn called(yard: &Yard, args: &[&str]) -> (Client, Value) {
    let mut client = Client::start(yard, args);
    let thread = client.thread(json!({"dynamicTools": [function("lookup")]}));
    client.turn(&thread, "Go");
    let request = client.until(CALL);
    (client, request)
}

fn one_call() -> (Yard, ScriptedServer) {
    Yard::serving([looking_up("c1"), Reply::text("Done.")])
}

/// Waits for the end of the turn, and gives its status and the one call's completed item.
#[track_caller]
fn finish(client: &mut Client) -> (Value, Value) {
    let status = client.until("turn/completed")["params"]["turn"]["status"].clone();
    let of_call = |message: &&Value| {
        message["method"] == CALL || message["params"]["item"]["type"] == "dynamicToolCall"
    };
    let messages: Vec<_> = client.seen.iter().filter(of_call).collect();
    let methods: Vec<_> = messages.iter().map(|message| &message["method"]).collect();
    assert_eq!(methods, ["item/started", CALL, "item/completed"]);
    (status, messages[2]["params"]["item"].clone())
}

#[test]
fn a_call_goes_to_the_client_between_the_two_states_of_its_item() {
    let (yard, server) = one_call();
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({"dynamicTools": [function("lookup")]}));
    let turn = client.turn(&thread, "Go");
    let request = client.until(CALL);
    assert_eq!(
        request["params"],
        json!({"threadId": thread, "turnId": turn, "callId": "c1", "namespace": null, "tool": "lookup", "arguments": {"key": 7}})
    );
    let mut item = json!({
        "type": "dynamicToolCall", "id": "c1", "namespace": null, "tool": "lookup", "arguments": {"key": 7},
        "status": "inProgress", "contentItems": null, "success": null, "durationMs": null,
    });
    let started = client.take(|message| message["params"]["item"]["id"] == "c1")["params"].clone();
    let at = started["startedAtMs"].as_u64().unwrap();
    assert_eq!(started, json!({"item": item, "threadId": thread, "turnId": turn, "startedAtMs": at}));

    client.answer(&request, text("hi"));
    let (status, completed) = finish(&mut client);
    item["status"] = json!("completed");
    item["contentItems"] = text("hi")["contentItems"].clone();
    item["success"] = json!(true);
    item["durationMs"] = completed["durationMs"].as_u64().unwrap().into();
    assert_eq!((status, completed), (json!("completed"), item));
    assert_eq!(server.request(1).output("c1"), "hi");
}

#[test]
fn a_reply_that_is_no_success_fails_the_call_with_its_cause() {
    let image = json!([{"type": "inputImage", "imageUrl": "https://images.invalid/a.png"}]);
    let replies = [
        (json!({"error": {"code": 1, "message": "the index is locked"}}), "the index is locked"),
        (json!({"result": null}), "dynamic tool response was invalid"),
        (
            json!({"result": {"contentItems": [{"type": "inputText"}], "success": true}}),
            "contentItems[0].text",
        ),
        (json!({"result": {"contentItems": image, "success": true}}), "remote image URLs are not supported"),
        (json!({"result": {"contentItems": text("no key 7")["contentItems"], "success": false}}), "no key 7"),
    ];
    for (mut reply, cause) in replies {
        let (yard, server) = one_call();
        let (mut client, request) = called(&yard, &[]);
        reply["id"] = request["id"].clone();
        client.send(reply);
        let (status, item) = finish(&mut client);
        assert_eq!(
            (status, &item["status"], &item["success"]),
            (json!("completed"), &json!("failed"), &json!(false))
        );
        assert!(item["contentItems"][0]["text"].as_str().unwrap().contains(cause), "{item}");
        assert!(server.request(1).output("c1").contains(cause), "{cause}");
    }
}

#[test]
fn a_silent_client_times_out() {
    let (yard, server) = one_call();
    let (mut client, _) = called(&yard, &["-c", "tools.lookup.timeout_ms=300"]);
    let (status, item) = finish(&mut client);
    assert_eq!((status, &item["status"]), (json!("completed"), &json!("failed")));
    assert!(server.request(1).output("c1").contains("timed out"));
}

#[test]
fn an_interrupt_completes_the_item_and_a_late_answer_is_dropped() {
    let (yard, server) = one_call();
    let (mut client, request) = called(&yard, &[]);
    let (thread, turn) = (&request["params"]["threadId"], &request["params"]["turnId"]);
    client.call("turn/interrupt", json!({"threadId": thread, "turnId": turn}));
    let (status, item) = finish(&mut client);
    assert_eq!((status, &item["status"]), (json!("interrupted"), &json!("failed")));

    client.answer(&request, text("too late"));
    client.turn(thread.as_str().unwrap(), "Again");
    client.until("turn/completed");
    assert!(server.request(1).output("c1").contains("aborted"));
}

#[test]
fn a_client_that_vanishes_in_a_call_leaves_a_history_that_resumes_with_its_tools() {
    // Dropping the client kills the server too, so the resume has to pair the call.
    let departures: [fn(Client); 2] = [|client| assert_eq!(client.abandon().status, Some(0)), drop];
    for depart in departures {
        let (yard, server) = Yard::serving([looking_up("lost"), looking_up("again"), Reply::text("Done.")]);
        let (client, request) = called(&yard, &[]);
        depart(client);

        let thread = request["params"]["threadId"].as_str().unwrap();
        let mut client = Client::start(&yard, &[]);
        client.call("thread/resume", json!({"threadId": thread}));
        client.turn(thread, "Again");
        let request = client.until(CALL);
        client.answer(&request, text("hi"));
        assert_eq!(finish(&mut client).0, "completed");
        let outline = conversation(&server.request(1));
        assert_eq!(outline[..3], ["user: Go", "call lost lookup", "output lost"]);
        assert_eq!(outline.last().unwrap(), "user: Again");
        assert_eq!(server.request(2).output("again"), "hi");
    }
}

#[test]
fn a_bad_declaration_is_refused_with_its_name_and_the_rule() {
    let with = |mut declaration: Value, key: &str, value: Value| {
        declaration[key] = value;
        json!([declaration])
    };
    let one = || json!([function("find")]);
    let (long, longer) = ("n".repeat(65), "f".repeat(129));
    let unusable = json!({"type": "object", "properties": {"key": {"type": "no such type"}}});
    let cases = [
        (json!([function("")]), "index 0", "empty"),
        (json!([function(" find")]), "` find`", "white space"),
        (json!([function("find.it")]), "`find.it`", "letters, digits"),
        (json!([function(&longer)]), &longer[..128], "128"),
        (json!([namespace(&long, one())]), &long, "64"),
        (with(namespace("crm", one()), "description", json!("d".repeat(1025))), "`crm`", "1024"),
        (with(function("find"), "inputSchema", json!({"type": "string"})), "`find`", "schema"),
        (with(function("find"), "inputSchema", unusable), "`find`", "schema"),
        (json!([function("find"), function("find")]), "`find`", "twice"),
        (json!([namespace("crm", json!([function("find"), function("find")]))]), "`crm.find`", "twice"),
        (json!([function("mcp")]), "`mcp`", "reserve"),
        (json!([namespace("mcp__shop", one())]), "`mcp__shop`", "reserve"),
        (json!([namespace("web", one())]), "`web`", "reserve"),
        (with(function("find"), "deferLoading", json!(true)), "`find`", "namespace"),
    ];
    let (yard, _server) = one_call();
    let mut client = Client::start(&yard, &[]);
    for (tools, name, rule) in cases {
        let error = client.request("thread/start", json!({"dynamicTools": tools}))["error"].clone();
        assert_eq!(error["code"], -32600, "{tools}");
        let message = error["message"].as_str().unwrap();
        assert!(message.contains(name) && message.contains(rule), "{message}");
    }
    client.thread(json!({"dynamicTools": [function(&longer[..128]), namespace(&long[..64], one())]}));
}

#[test]
fn the_python_example_answers_a_direct_and_a_deferred_tool() {
    let (yard, server) = Yard::serving([
        Reply::call("order_status", json!({"order": "42"})).id("direct"),
        Reply::search(json!({"query": "customer"})),
        Reply::call("crm.find_customer", json!({"order": "42"})).id("deferred"),
        Reply::text("It has shipped."),
    ]);
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/client.py");
    assert!(std::fs::read_to_string(&example).unwrap().lines().count() < 80);
    let binaries = Path::new(env!("CARGO_BIN_EXE_toolyard")).parent().unwrap().to_owned();
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([binaries].into_iter().chain(std::env::split_paths(&path))).unwrap();

    let mut python = Command::new("python3");
    // `-S` leaves only the standard library to import.
    python.arg("-S").arg(example).arg("Where is order 42?").current_dir(yard.work());
    python.env_clear().env("PATH", path).env("TOOLYARD_HOME", yard.home());
    let ran = Ran::from(python.output().expect("this test needs python3 on the PATH")).ok();

    assert_eq!(ran.stdout, "It has shipped.\n");
    let offered = server.request(0).body()["tools"].to_string();
    assert!(offered.contains("order_status") && !offered.contains("find_customer"), "{offered}");
    assert!(server.request(2).body().to_string().contains("find_customer"));
    assert_eq!(server.request(3).output("direct"), "shipped");
    assert_eq!(server.request(3).output("deferred"), "Example Ltd");
}

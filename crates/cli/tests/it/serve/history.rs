//! Listing, reading and forking.

use serde_json::{Value, json};
use toolyard_testkit::{Reply, Request};

use super::client::Client;
use crate::support::Yard;

fn echoing() -> (Yard, toolyard_testkit::ScriptedServer) {
    Yard::serving([Reply::from_fn(|request: &Request| Reply::text(request.user_text() + "!")).repeated()])
}

fn chat(client: &mut Client, thread: &str, prompts: &[&str]) -> Vec<String> {
    let turn = |prompt: &&str| {
        let id = client.turn(thread, prompt);
        client.until("turn/completed");
        id
    };
    prompts.iter().map(turn).collect()
}

fn texts(thread: &Value) -> Vec<&str> {
    let items = thread["turns"].as_array().unwrap().iter().flat_map(|turn| turn["items"].as_array().unwrap());
    items.map(|item| item["text"].as_str().or(item["content"][0]["text"].as_str()).unwrap()).collect()
}

#[test]
fn threads_are_listed_in_pages_and_by_folder_and_by_their_first_prompt() {
    let (yard, _model) = echoing();
    std::fs::create_dir(yard.work().join("inner")).unwrap();
    let mut client = Client::start(&yard, &[]);
    for (prompt, cwd) in [("Apples", "."), ("Pears", "inner"), ("Plums", ".")] {
        let thread = client.thread(json!({"cwd": cwd}));
        chat(&mut client, &thread, &[prompt]);
    }
    client.close();

    let mut client = Client::start(&yard, &[]);
    let mut list = |params| {
        let page = client.call("thread/list", params);
        let previews = page["data"].as_array().unwrap().iter().map(|thread| thread["preview"].clone());
        (previews.collect::<Value>(), page["nextCursor"].clone())
    };
    let (first, cursor) = list(json!({"limit": 2}));
    assert_eq!(first, json!(["Plums", "Pears"]));
    assert_eq!(list(json!({"limit": 2, "cursor": cursor})), (json!(["Apples"]), Value::Null));
    assert_eq!(list(json!({"sortDirection": "asc", "searchTerm": "pl"})).0, json!(["Apples", "Plums"]));
    assert_eq!(list(json!({"cwd": yard.work().join("inner")})).0, json!(["Pears"]));
    assert_eq!(list(json!({"archived": true})).0, json!([]));
    assert_eq!(client.request("thread/list", json!({"cursor": "next"}))["error"]["code"], -32602);
}

#[test]
fn a_thread_reads_the_same_while_it_is_open_and_from_another_server() {
    let (yard, _model) = echoing();
    let (mut client, mut other) = (Client::start(&yard, &[]), Client::start(&yard, &[]));
    let thread = client.thread(json!({}));
    let read = json!({"threadId": thread, "includeTurns": true});
    assert_eq!(client.call("thread/read", read.clone())["thread"]["turns"], json!([]));
    chat(&mut client, &thread, &["One", "Two"]);

    let [here, there] =
        [&mut client, &mut other].map(|client| client.call("thread/read", read.clone())["thread"].take());
    assert_eq!(texts(&there), ["One", "One!", "Two", "Two!"]);
    assert_eq!(here["turns"], there["turns"]);
    assert_eq!([&here["status"]["type"], &there["status"]["type"]], ["idle", "notLoaded"]);
    assert_eq!(
        here["turns"][0]["items"],
        json!([client.completed("userMessage"), client.completed("agentMessage")])
    );
    assert_eq!(other.request("thread/read", json!({"threadId": "none"}))["error"]["code"], -32600);
}

#[test]
fn a_fork_has_the_history_so_far_and_leaves_its_source_alone() {
    let (yard, model) = echoing();
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({"sandbox": "read-only"}));
    let turns = chat(&mut client, &thread, &["One", "Two"]);

    let early = client.call("thread/fork", json!({"threadId": thread, "lastTurnId": turns[0]}));
    assert_eq!(texts(&early["thread"]), ["One", "One!"]);
    assert_eq!([&early["thread"]["forkedFromId"], &early["sandbox"]["type"]], [&*thread, "readOnly"]);
    let copy = client.call("thread/fork", json!({"threadId": thread}))["thread"]["id"].take();
    chat(&mut client, copy.as_str().unwrap(), &["Three"]);
    assert!(model.last_request().body_text().contains("Two!"));
    let source = client.call("thread/read", json!({"threadId": thread, "includeTurns": true}));
    assert_eq!(texts(&source["thread"]), ["One", "One!", "Two", "Two!"]);

    for refused in
        [json!({"sandbox": "danger-full-access"}), json!({"lastTurnId": "none"}), json!({"ephemeral": true})]
    {
        let mut params = refused;
        params["threadId"] = json!(thread);
        assert_eq!(client.request("thread/fork", params)["error"]["code"], -32602);
    }
    assert_eq!(yard.logs().len(), 3);
}

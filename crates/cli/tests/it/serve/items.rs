//! Commands, patches and MCP calls as items.

use serde_json::{Value, json};
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use super::access::patch;
use super::approvals::{COMMAND, status, touch};
use super::client::Client;
use crate::support::Yard;

fn is_announced(client: &Client, request: &Value) -> bool {
    let is_start =
        |m: &Value| m["method"] == "item/started" && m["params"]["item"]["id"] == request["params"]["itemId"];
    client.seen.iter().take_while(|message| *message != request).any(is_start)
}

#[test]
fn a_command_is_an_item_before_it_is_asked_about_and_ends_as_it_went() {
    let run = |script: &str| Reply::call("exec_command", json!({"cmd": script}));
    let (yard, _model) = Yard::serving([run("echo hi"), run("exit 3"), touch("no"), Reply::text("Done.")]);
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({}));
    client.turn(&thread, "Go");
    let request = client.until(COMMAND);
    assert!(is_announced(&client, &request));
    client.answer(&request, json!({"decision": "decline"}));

    let ends = [(); 3].map(|()| client.completed("commandExecution"));
    assert_eq!(
        ends.each_ref().map(|item| json!([item["command"], item["status"], item["exitCode"]])),
        [
            json!(["echo hi", "completed", 0]),
            json!(["exit 3", "failed", 3]),
            json!(["touch no", "declined", null])
        ]
    );
    assert_eq!(ends[0]["aggregatedOutput"], "hi\n");
    assert_eq!(ends[0]["cwd"], json!(yard.work().canonicalize().unwrap()));

    assert_eq!(status(&mut client), "completed");
    let read = client.call("thread/read", json!({"threadId": thread, "includeTurns": true}));
    for (live, saved) in ends.iter().zip(&read["thread"]["turns"][0]["items"].as_array().unwrap()[1..]) {
        for field in ["type", "id", "command", "cwd", "status", "exitCode", "aggregatedOutput"] {
            assert_eq!(live[field], saved[field], "{field}");
        }
    }
}

#[test]
fn a_patch_through_the_shell_is_a_file_change() {
    let (yard, _model) = Yard::serving([patch(), Reply::text("Done.")]);
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({"approvalPolicy": "untrusted"}));
    client.turn(&thread, "Go");
    let request = client.until("item/fileChange/requestApproval");
    assert!(is_announced(&client, &request));
    client.answer(&request, json!({"decision": "accept"}));
    let (item, path) = (client.completed("fileChange"), yard.work().canonicalize().unwrap().join("new.txt"));
    assert_eq!(item["changes"], json!([{"path": path, "kind": {"type": "add"}, "diff": "hi\n"}]));
    assert_eq!(item["status"], "completed");
}

#[test]
fn an_mcp_call_has_its_result_or_its_error_and_no_key_is_shown() {
    const KEY: &str = "sk-0123456789abcdefghij";
    let server = ScriptedMcp::stdio(json!({"tools": [tool("find", json!({"text": "Found."}))]}));
    let calls = [Reply::call("mcp__shop.find", json!({"by": KEY})), Reply::call("mcp__shop.find", json!({}))];
    let (yard, _model) = Yard::serving(calls.into_iter().chain([Reply::text("Done.")]));
    let (command, args) = (json!(server.command()), json!(server.args()));
    yard.configure(&format!(
        "mcp_servers.shop = {{command = {command}, args = {args}, env = {{API_KEY = '{KEY}'}}, required = true, \
         default_tools_approval_mode = 'prompt'}}\n"
    ));
    let mut client = Client::start(&yard, &[]);
    let thread = client.thread(json!({}));
    client.turn(&thread, "Go");
    let [found, refused] = ["accept", "decline"].map(|action| {
        let request = client.until("mcpServer/elicitation/request");
        assert!(is_announced(&client, &request));
        client.answer(&request, json!({"action": action}));
        client.completed("mcpToolCall")
    });
    assert_eq!([&found["server"], &found["tool"], &found["status"]], ["shop", "find", "completed"]);
    assert_eq!(found["result"]["content"], json!([{"type": "text", "text": "Found."}]));
    assert!(refused["status"] == "failed" && refused["error"]["message"].is_string(), "{refused}");
    assert!(!client.text.contains(KEY), "{}", client.text);
}

#[test]
fn a_client_can_opt_out_of_notifications() {
    let (yard, _model) = Yard::serving([patch(), Reply::text("Done.")]);
    let mut client = Client::spawn(&yard, &[]);
    client.call("initialize", json!({"capabilities": {"optOutNotificationMethods": ["toolyard/event"]}}));
    let thread = client.thread(json!({}));
    client.turn(&thread, "Go");
    assert_eq!(status(&mut client), "completed");
    assert!(client.text.contains("fileChange") && !client.text.contains("toolyard/event"));
}

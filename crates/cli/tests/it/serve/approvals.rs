//! Approvals and questions, through the client.

use std::fs;

use serde_json::{Value, json};
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::ScriptedMcp;

use super::client::Client;
use crate::support::Yard;

pub(super) const COMMAND: &str = "item/commandExecution/requestApproval";

fn begin(yard: &Yard, args: &[&str]) -> Client {
    let mut client = Client::start(yard, args);
    let thread = client.thread(json!({}));
    client.turn(&thread, "Go");
    client
}

/// Answers the next request with this method, and gives its parameters.
fn answer(client: &mut Client, method: &str, result: Value) -> Value {
    let request = client.until(method);
    client.answer(&request, result);
    request["params"].clone()
}

pub(super) fn status(client: &mut Client) -> Value {
    client.until("turn/completed")["params"]["turn"]["status"].clone()
}

pub(crate) fn touch(file: &str) -> Reply {
    let arguments = json!({
        "cmd": format!("touch {file}"), "prefix_rule": ["touch"],
        "sandbox_permissions": "require_escalated", "justification": "Needed.",
    });
    Reply::call("exec_command", arguments).id(file)
}

#[test]
fn an_accepted_command_runs_once_or_for_the_session() {
    let (yard, _server) = Yard::serving([touch("one"), touch("two"), touch("three"), Reply::text("Done.")]);
    let mut client = begin(&yard, &[]);
    let params = answer(&mut client, COMMAND, json!({"decision": "accept"}));
    assert_eq!([&params["itemId"], &params["command"]], ["one", "touch one"]);
    assert_eq!(params["cwd"], json!(yard.work().canonicalize().unwrap()));
    let reason = params["reason"].as_str().unwrap();
    assert!(reason.contains("outside the sandbox") && reason.ends_with("says: Needed."), "{reason}");
    assert!(params["sessionGrant"].as_str().unwrap().contains("`touch`"));

    assert_eq!(answer(&mut client, COMMAND, json!({"decision": "acceptForSession"}))["itemId"], "two");
    assert_eq!(status(&mut client), "completed");
    assert!(["one", "two", "three"].iter().all(|file| yard.work().join(file).exists()));
}

#[test]
fn any_other_reply_keeps_the_command_from_running_and_the_model_reads_why() {
    let replies = [
        (json!({"result": {"decision": "decline"}}), "approval was denied."),
        (json!({"result": {"decision": "yes"}}), "unknown variant `yes`"),
        (json!({"result": {}}), "missing field `decision`"),
        (json!({"result": ["accept"]}), "must be an object"),
        (json!({"error": {"code": -32601, "message": "no dialog"}}), "no dialog"),
    ];
    for (mut reply, cause) in replies {
        let (yard, server) = Yard::serving([touch("one"), Reply::text("Done.")]);
        let mut client = begin(&yard, &[]);
        reply["id"] = client.until(COMMAND)["id"].clone();
        client.send(reply);
        assert_eq!(status(&mut client), "completed");
        assert!(server.request(1).output("one").contains(cause), "{cause}");
        assert!(!yard.work().join("one").exists());
    }
}

#[test]
fn cancel_also_interrupts_the_turn() {
    let (yard, server) = Yard::serving([touch("one")]);
    let mut client = begin(&yard, &[]);
    answer(&mut client, COMMAND, json!({"decision": "cancel"}));
    assert_eq!(status(&mut client), "interrupted");
    assert_eq!((yard.work().join("one").exists(), server.requests().len()), (false, 1));
}

#[test]
fn a_change_to_a_file_in_another_encoding_is_shown_line_by_line() {
    let patch = "*** Begin Patch\n*** Update File: old\n@@\n-a\n+b\n*** End Patch\n";
    for (bytes, diff) in [
        (&b"\xff\xfea\0\n\0"[..], "@@ -1 +1 @@\n-a\n+b\n"),
        (b"\xe9\ra\r", "@@ -1,2 +1,2 @@\n \u{fffd}\r\n-a\r\n+b\r\n"),
    ] {
        let (yard, _server) = Yard::serving([Reply::custom_call("apply_patch", patch), Reply::text("Done.")]);
        fs::write(yard.write("old", ""), bytes).unwrap();
        let mut client = begin(&yard, &["-c", "approval_policy=untrusted"]);
        let params = answer(&mut client, "item/fileChange/requestApproval", json!({"decision": "accept"}));
        assert_eq!(params["changes"][0]["diff"], diff);
        assert_eq!(status(&mut client), "completed");
    }
}

#[test]
fn a_patch_is_shown_with_its_diffs_and_applied_only_if_accepted() {
    let patch =
        "*** Begin Patch\n*** Add File: new\n+text\n*** Update File: old\n@@\n-a\n+b\n*** End Patch\n";
    for (decision, content) in [("decline", "a\n"), ("accept", "b\n")] {
        let (yard, _server) = Yard::serving([Reply::custom_call("apply_patch", patch), Reply::text("Done.")]);
        let old = yard.write("old", "a\n").canonicalize().unwrap();
        let mut client = begin(&yard, &["-c", "approval_policy=untrusted"]);
        let params = answer(&mut client, "item/fileChange/requestApproval", json!({"decision": decision}));
        assert_eq!(
            params["changes"],
            json!([
                {"path": old.with_file_name("new"), "kind": {"type": "add"}, "diff": "text\n"},
                {"path": old, "kind": {"type": "update", "move_path": null}, "diff": "@@ -1 +1 @@\n-a\n+b\n"},
            ])
        );
        assert_eq!(status(&mut client), "completed");
        assert_eq!(fs::read_to_string(old).unwrap(), content);
    }
}

#[test]
fn no_more_is_granted_than_was_both_asked_for_and_allowed() {
    let outside = tempfile::tempdir().unwrap();
    let (path, other) = (outside.path().join("out"), outside.path().join("other"));
    let network = json!({"enabled": true});
    let asked = json!({"network": network, "fileSystem": {"read": [], "write": [path]}});
    let files = |files: Value| json!({"permissions": {"network": network, "fileSystem": files}});
    let entry = |access| json!([{"path": {"type": "path", "path": path}, "access": access}]);
    // The scope of a grant, or a part of a refusal's note.
    let cases = [
        (json!({"permissions": asked}), Ok("turn")),
        (json!({"permissions": asked, "scope": "session"}), Ok("thread")),
        (files(json!({"write": [path, other]})), Ok("turn")),
        (files(json!({"entries": entry("write")})), Ok("turn")),
        (json!({"permissions": {}, "scope": "session"}), Err("")),
        (json!({"permissions": {"fileSystem": {"write": [path]}}}), Err("only this: write")),
        (files(json!(null)), Err("only this: the network.")),
        (files(json!({"read": [path]})), Err("the network, read")),
        (files(json!({"write": [path.join("below")]})), Err("below")),
        (files(json!({"write": [path], "entries": entry("deny")})), Err("`deny`")),
        (json!({"permissions": asked, "scope": "ever"}), Err("`ever`")),
        (json!({"decision": "accept"}), Err("missing field `permissions`")),
    ];
    let wanted = json!({"network": network, "file_system": {"read": [], "write": [path]}});
    let ask = || Reply::call("request_permissions", json!({"permissions": wanted, "reason": "To publish."}));
    let (yard, server) = Yard::serving(cases.iter().flat_map(|_| [ask(), Reply::text("Done.")]));
    let mut client = Client::start(&yard, &["-c", "features.request_permissions_tool=true"]);
    for (reply, expected) in cases {
        let thread = client.thread(json!({}));
        client.turn(&thread, "Go");
        let params = answer(&mut client, "item/permissions/requestApproval", reply.clone());
        assert_eq!((&params["permissions"], &params["reason"]), (&asked, &json!("To publish.")));
        assert_eq!(status(&mut client), "completed");
        let output = server.last_request().output_json(params["itemId"].as_str().unwrap());
        match expected {
            Ok(scope) => assert_eq!(output, json!({"permissions": wanted, "scope": scope}), "{reply}"),
            Err(note) => {
                assert_eq!(output["permissions"], json!({"network": null, "file_system": null}), "{reply}");
                assert!(output["note"].as_str().unwrap_or_default().contains(note), "{output}");
            }
        }
    }
}

#[test]
fn the_models_questions_get_the_clients_answers_or_the_fault_in_them() {
    let options =
        json!([{"label": "Red", "description": "Warm."}, {"label": "Blue", "description": "Cool."}]);
    let mut question = json!({"id": "wall", "header": "Colour", "question": "Which?", "options": options});
    let ask = |id| Reply::call("request_user_input", json!({"questions": [question]})).id(id);
    let (yard, server) = Yard::serving([ask("good"), ask("shape"), ask("id"), Reply::text("Done.")]);
    let mut client = begin(&yard, &["-c", "collaboration_mode=plan"]);
    question["isOther"] = json!(true);
    question["isSecret"] = json!(false);
    let blue = json!({"answers": ["Blue"]});
    for answers in [json!({"wall": blue}), json!({"wall": "Blue"}), json!({"door": blue})] {
        let params = answer(&mut client, "item/tool/requestUserInput", json!({"answers": answers}));
        assert_eq!(params["questions"], json!([question]));
    }
    assert_eq!(status(&mut client), "completed");
    let last = server.last_request();
    assert_eq!(last.output_json("good"), json!({"answers": {"wall": blue}}));
    assert!(last.output("shape").contains("answers.wall: invalid type"));
    assert!(last.output("id").contains("`door`"));
}

#[test]
fn an_mcp_call_runs_only_if_its_form_is_accepted() {
    let tool =
        json!({"name": "refund", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": false}});
    let shop = ScriptedMcp::http(json!({"tools": [tool]}));
    let refund = |order: u8| Reply::call("mcp__shop.refund", json!({"order": order}));
    let (yard, _server) = Yard::serving((1..=4).map(refund).chain([Reply::text("Done.")]));
    let config = format!("mcp_servers.shop={{url='{}', required=true}}", shop.url());
    let mut client = begin(&yard, &["-c", &config, "-c", "model_info.supports_search_tool=false"]);
    let results = [
        json!({"action": "decline", "content": null}),
        json!({"action": "accept", "content": {}, "_meta": null}),
        json!({"action": "accept", "_meta": {"persist": "session"}}),
    ];
    for (order, result) in (1..).zip(results) {
        let params = answer(&mut client, "mcpServer/elicitation/request", result);
        assert_eq!(params["serverName"], "shop");
        assert_eq!(
            params["_meta"],
            json!({"codex_approval_kind": "mcp_tool_call", "tool_name": "refund", "tool_params": {"order": order}, "persist": "session"})
        );
    }
    assert_eq!(status(&mut client), "completed");
    assert_eq!(shop.calls().len(), 3);
}

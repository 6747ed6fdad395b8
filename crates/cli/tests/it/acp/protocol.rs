use serde_json::json;
use toolyard_testkit::Reply;

use super::editor::Editor;
use crate::serve::client::Client;
use crate::support::Yard;

#[test]
fn a_bad_message_gets_its_error_and_the_server_goes_on() {
    let (yard, _model) = Yard::serving([Reply::text("Still here.")]);
    let mut rpc = Client::of_command(&yard, &["acp", "-c", "limits.max_rpc_line_bytes=2000"]);
    let new = json!({"cwd": yard.work(), "mcpServers": []});
    assert_eq!(rpc.request("session/new", new.clone())["error"]["code"], -32600);
    assert_eq!(rpc.request("initialize", json!({}))["error"]["code"], -32602);
    assert_eq!(rpc.call("initialize", json!({"protocolVersion": 7}))["protocolVersion"], 1);
    for (line, code) in
        [("{".to_owned(), -32700), ("[]".into(), -32600), (format!("\"{}\"", "x".repeat(3000)), -32600)]
    {
        rpc.write(line + "\n");
        assert_eq!(rpc.next()["error"]["code"], code);
    }

    let mut editor = Editor { rpc, session: json!(null) }.with_session(new);
    let prompt = |blocks| json!({"sessionId": editor.session, "prompt": blocks});
    for (method, params, code) in [
        ("initialize", json!({"protocolVersion": 1}), -32600),
        ("session/fork", json!({}), -32601),
        ("session/new", json!({"cwd": "relative"}), -32602),
        ("session/new", json!({"cwd": yard.work().join("missing")}), -32602),
        ("session/load", json!({"sessionId": "../x", "cwd": yard.work()}), -32002),
        ("session/prompt", json!({"sessionId": "none", "prompt": []}), -32002),
        ("session/prompt", prompt(json!([])), -32602),
        ("session/prompt", prompt(json!([{"type": "audio", "data": "", "mimeType": "audio/wav"}])), -32602),
        ("session/prompt", prompt(json!([{"type": "text"}])), -32602),
    ] {
        assert_eq!(editor.rpc.request(method, params.clone())["error"]["code"], code, "{method} {params}");
    }
    let before = editor.rpc.seen.len();
    for method in ["session/cancel", "session/prompt", "_editor/news"] {
        editor.rpc.send(json!({"jsonrpc": "2.0", "method": method, "params": {"sessionId": "none"}}));
    }
    editor.run("Hello");
    assert!(editor.rpc.seen[before..].iter().all(|message| message["error"].is_null()));
}

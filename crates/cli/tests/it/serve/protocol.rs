//! Lines, errors and a client that does not read.

use serde_json::{Value, json};
use toolyard_testkit::Reply;

use super::client::Client;
use crate::support::Yard;

#[test]
fn a_malformed_line_gets_an_error_and_the_server_goes_on() {
    let yard = Yard::new();
    yard.script(json!([]));
    let mut client =
        Client::start(&yard, &["--script", "script.json", "-c", "limits.max_rpc_line_bytes=500"]);
    let (long, deep) = ("x".repeat(100_000), "[".repeat(200) + &"]".repeat(200));
    let cases: [(&[u8], Value, i32, &str); 12] = [
        (b"{oops", Value::Null, -32700, "not JSON"),
        (b"\"\xff\"", Value::Null, -32700, "not UTF-8"),
        (deep.as_bytes(), Value::Null, -32700, "limit of 128 levels"),
        (long.as_bytes(), Value::Null, -32600, "max_rpc_line_bytes"),
        (b"[]", Value::Null, -32600, "one JSON object"),
        (br#"{"method":"thread/start"}"#, Value::Null, -32600, "`id`"),
        (br#"{"id":7,"result":{}}"#, Value::Null, -32600, "no request"),
        (br#"{"id":"a","method":"dance"}"#, json!("a"), -32601, "`dance`"),
        (br#"{"id":8,"method":"turn/start","params":{"threadId":1}}"#, json!(8), -32602, "threadId"),
        (
            br#"{"id":8,"method":"turn/start","params":{"threadId":"t","input":[]}}"#,
            json!(8),
            -32602,
            "empty",
        ),
        (
            br#"{"id":8,"method":"thread/start","params":{"sandbox":"danger-full-access"}}"#,
            json!(8),
            -32602,
            "sandbox_mode",
        ),
        (
            br#"{"id":8,"method":"thread/resume","params":{"threadId":"t"}}"#,
            json!(8),
            -32600,
            "no saved thread",
        ),
    ];
    for (line, id, code, cause) in cases {
        client.write([line, b"\n"].concat());
        let reply = client.next();
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{reply}");
        assert!(reply["error"]["message"].as_str().unwrap().contains(cause), "{reply}");
    }
    client.write("\r\n\u{feff}{\"jsonrpc\":\"2.0\",\"id\":\"ok\",\"method\":\"thread/start\"}\r\n");
    assert!(client.next()["result"]["thread"]["id"].is_string());
    let ended = client.close();
    assert_eq!(ended.status, Some(0), "{}", ended.stderr);
}

#[test]
fn the_handshake_comes_first() {
    let yard = Yard::new();
    yard.script(json!([]));
    let mut client = Client::spawn(&yard, &["--script", "script.json"]);
    assert_eq!(client.request("thread/start", json!({}))["error"]["message"], "send `initialize` first");
}

#[test]
fn a_slow_reader_loses_no_text() {
    let text = "word ".repeat(5000);
    let (yard, _server) = Yard::serving([Reply::text(&text)]);
    let mut client = Client::start(&yard, &["-c", "limits.max_rpc_backlog_bytes=1"]);
    let thread = client.thread(json!({}));
    client.turn(&thread, "Go");
    assert_eq!(client.until("turn/completed")["params"]["turn"]["status"], "completed");
    assert_eq!(client.seen.iter().filter_map(|m| m["params"]["delta"].as_str()).collect::<String>(), text);
}

#[test]
fn unread_events_hold_the_turn_back_and_an_interrupt_still_ends_it() {
    let yard = Yard::new();
    yard.script(json!([{"items": [{"text": "word ".repeat(20_000)}]}]));
    let mut client =
        Client::start(&yard, &["--script", "script.json", "-c", "limits.max_rpc_backlog_bytes=1000"]);
    let thread = client.thread(json!({}));
    let turn = client.turn(&thread, "Go");
    client.until("item/agentMessage/delta");
    client.send(
        json!({"id": "stop", "method": "turn/interrupt", "params": {"threadId": thread, "turnId": turn}}),
    );
    let logged = || std::fs::read_to_string(&yard.logs()[0]).unwrap().contains("turn_aborted");
    let mut polls = (0..6000).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
    assert!(polls.any(|_| logged()));
    assert_eq!(client.until("turn/completed")["params"]["turn"]["status"], "interrupted");
    // What the pipe and the backlog hold, at about 200 bytes a delta.
    assert!(client.seen.len() < 10_000, "{}", client.seen.len());
}

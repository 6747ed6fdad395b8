use toolyard_core::Planner;
use toolyard_extension_api::json;
use toolyard_serve_mcp::{Limits, Server};

use crate::support::*;

#[tokio::test]
async fn a_bad_message_gets_an_error_and_the_server_goes_on() {
    let mut limits = Limits::default();
    (limits.max_message_bytes, limits.max_message_values) = (100_000, 500);
    let mut peer = Peer::connect(Server::from(Planner::builder().tool(Echo).build()).limits(limits));
    assert_eq!(peer.call("echo", json!({})).await["error"]["code"], -32600);
    peer.write(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await;
    peer.write(r#"{"jsonrpc":"2.0","id":99,"result":{}}"#).await;
    assert!(peer.request("initialize", hello(json!({}))).await["result"].is_object());
    assert_eq!(peer.request("initialize", hello(json!({}))).await["error"]["code"], -32600);

    let call = |value: &str| {
        format!(r#""method":"tools/call","params":{{"name":"echo","arguments":{{"id":1,"a":{value}}}}}"#)
    };
    let id_first = |rest: &str| format!(r#"{{"jsonrpc":"2.0","id":4,{rest}}}"#).into_bytes();
    let long = call(&format!("\"{}\"", "x".repeat(200_000)));
    for (line, code, id) in [
        (b"{oops".to_vec(), -32700, None),
        (b"\xff".to_vec(), -32700, None),
        (b"[]".to_vec(), -32600, None),
        (br#"{"id":4,"method":"ping"}"#.to_vec(), -32600, Some(4)),
        (br#"{"jsonrpc":"2.0","id":4}"#.to_vec(), -32600, Some(4)),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#.to_vec(), -32600, None),
        (id_first(r#""method":"nothing""#), -32601, Some(4)),
        (id_first(r#""method":"tools/call","params":{"name":"echo","arguments":7}"#), -32602, Some(4)),
        (id_first(r#""method":"tools/call","params":{}"#), -32602, Some(4)),
        (id_first(r#""method":"tools/list","params":{"cursor":"9"}"#), -32602, Some(4)),
        (id_first(&call(&("[".repeat(200) + &"]".repeat(200)))), -32600, Some(4)),
        (id_first(&call(&format!("[{}0]", "0,".repeat(600)))), -32600, Some(4)),
        (id_first(&long), -32600, Some(4)),
        (format!(r#"{{{long},"jsonrpc":"2.0","id":4}}"#).into_bytes(), -32600, Some(4)),
    ] {
        peer.write(&line).await;
        let answer = peer.next().await;
        let sent = String::from_utf8_lossy(&line[..line.len().min(100)]);
        assert_eq!((&answer["error"]["code"], &answer["id"]), (&json!(code), &json!(id)), "{sent}: {answer}");
    }
    peer.write([b"\xef\xbb\xbf", &*id_first(&call("2")), b"\r"].concat()).await;
    assert_eq!(text(&peer.next().await), r#"{"id":1,"a":2}"#);
}

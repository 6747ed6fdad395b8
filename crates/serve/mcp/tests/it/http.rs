use std::net::SocketAddr;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use toolyard_core::{Planner, PlannerBuilder};
use toolyard_extension_api::{NoArguments, json, tool_fn};
use toolyard_serve_mcp::{Http, Limits, ServeError, Server};

use crate::support::*;

#[derive(Clone)]
struct Caller {
    address: SocketAddr,
    headers: Vec<(&'static str, String)>,
}

struct Reply(String);

impl Reply {
    fn status(&self) -> &str {
        &self.0[9..12]
    }

    fn message(&self) -> Value {
        let line = self.0.lines().find_map(|line| Some(&line[line.find('{')?..]));
        serde_json::from_str(line.expect(&self.0)).unwrap()
    }
}

impl Caller {
    async fn of(planner: PlannerBuilder, limits: Limits) -> Self {
        let count = tool_fn("count", "Count.", |_: NoArguments, call| async move {
            let add = |count: &mut u32| {
                *count += 1;
                *count
            };
            Ok(call.thread().data().update(add))
        });
        let server = Server::from(planner.tool(count).build()).limits(limits);
        let listener = server
            .listen(
                "127.0.0.1:0",
                Http::new("open-the-door-sesame")
                    .allow_host("proxy.test")
                    .allow_origin("https://app.test:443"),
            )
            .await
            .unwrap();
        let address = listener.address();
        tokio::spawn(listener.serve());
        let caller = Self { address, headers: Vec::new() }.with("host", &address.to_string());
        caller
            .with("authorization", "Bearer open-the-door-sesame")
            .with("accept", "application/json, text/event-stream")
    }

    fn with(&self, name: &'static str, value: &str) -> Self {
        let others = self.headers.iter().filter(|(other, _)| *other != name).cloned();
        Self { address: self.address, headers: others.chain([(name, value.into())]).collect() }
    }

    async fn begin(&self, method: &str, body: &str) -> TcpStream {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let rest =
            format!("content-type: application/json\r\nconnection: close\r\ncontent-length: {}", body.len());
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream
            .write_all(format!("{method} /mcp HTTP/1.1\r\n{headers}{rest}\r\n\r\n{body}").as_bytes())
            .await
            .unwrap();
        stream
    }

    async fn send(&self, method: &str, body: &str) -> Reply {
        let mut reply = String::new();
        self.begin(method, body).await.read_to_string(&mut reply).await.unwrap();
        Reply(reply)
    }

    async fn post(&self, method: &str, params: Value) -> Reply {
        self.send("POST", &request(1, method, params).to_string()).await
    }

    async fn in_session(&self) -> Self {
        let reply = self.post("initialize", hello(json!({}))).await;
        let id = reply.0.lines().find_map(|line| line.strip_prefix("mcp-session-id: ")).expect(&reply.0);
        let caller = self.with("mcp-session-id", id);
        caller.send("POST", r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await;
        caller
    }

    fn calling(&self, name: &str) -> Self {
        self.with("mcp-protocol-version", "2026-07-28")
            .with("mcp-method", "tools/call")
            .with("mcp-name", name)
    }

    async fn call(&self, call: &Value) -> Value {
        self.calling(call["name"].as_str().unwrap()).post("tools/call", call.clone()).await.message()
    }
}

#[tokio::test]
async fn a_request_needs_the_token_our_host_and_our_origin() {
    let caller = Caller::of(Planner::builder(), Limits::default()).await;
    let own = format!("http://localhost:{}", caller.address.port());
    for (name, value, status) in [
        ("authorization", "", "401"),
        ("authorization", "Bearer open-the-door-sesam", "401"),
        ("authorization", "Bearer open-the-door-sesameopen-the-door-sesame", "401"),
        ("authorization", "Basic open-the-door-sesame", "401"),
        ("authorization", "bearer open-the-door-sesame", "200"),
        ("host", "other.test", "403"),
        ("host", "proxy.test", "200"),
        ("origin", "http://other.test", "403"),
        ("origin", "http://localhost:1", "403"),
        ("origin", "null", "403"),
        ("origin", &own, "200"),
        ("origin", "https://app.test:443", "200"),
        ("toolyard-session", "short", "400"),
    ] {
        assert_eq!(
            caller.with(name, value).post("initialize", hello(json!({}))).await.status(),
            status,
            "{value}"
        );
    }
    let listen = |address, http| Server::from(Planner::builder().build()).listen(address, http);
    assert!(matches!(listen("127.0.0.1:0", Http::new("fifteen-letters")).await, Err(ServeError::Token)));
    assert!(matches!(listen("0.0.0.0:0", Http::without_token()).await, Err(ServeError::Exposed)));
}

#[tokio::test]
async fn bad_bodies_are_refused_and_good_ones_stay_exact() {
    let mut limits = Limits::default();
    limits.max_message_bytes = 1000;
    let caller = Caller::of(Planner::builder().tool(Echo), limits).await;
    assert_eq!(caller.post("tools/list", json!({})).await.status(), "400");
    let caller = caller.in_session().await;
    let malformed = caller.send("POST", "{oops").await;
    assert_eq!((malformed.status(), &malformed.message()["error"]["code"]), ("400", &json!(-32700)));
    assert_eq!(caller.send("POST", &" ".repeat(1001)).await.status(), "413");
    let arguments = r#"{"z":100000000000000000000000001,"a":1.10}"#;
    let call = format!(
        r#"{{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{{"name":"echo","arguments":{arguments}}}}}"#
    );
    assert!(caller.send("POST", &call).await.0.contains(&format!(r#""structuredContent":{arguments}"#)));
}

#[tokio::test]
async fn sessions_are_apart_and_bounded() {
    let mut limits = Limits::default();
    limits.max_sessions = 2;
    let caller = Caller::of(Planner::builder(), limits).await;
    let (one, other) = (caller.in_session().await, caller.in_session().await);
    for (session, count) in [(&one, "1"), (&one, "2"), (&other, "1")] {
        assert_eq!(text(&session.post("tools/call", json!({"name": "count"})).await.message()), count);
    }
    assert_eq!(caller.post("initialize", hello(json!({}))).await.status(), "503");
    assert!(one.send("DELETE", "").await.status().starts_with('2'));
    assert_eq!(one.post("tools/list", json!({})).await.status(), "404");
    caller.in_session().await;
}

#[tokio::test]
async fn sessionless_requests_share_nothing_unless_they_share_a_secret() {
    let caller = Caller::of(Planner::builder().tool(pay().0), Limits::default()).await;
    let [one, other] = ["1", "2"].map(|digit| caller.with("toolyard-session", &digit.repeat(16)));
    for (caller, count) in [(&caller, "1"), (&caller, "1"), (&one, "1"), (&one, "2"), (&other, "1")] {
        assert_eq!(text(&caller.call(&sessionless("count", json!({}))).await), count);
    }
    let call = sessionless("pay", json!({"cents": 5}));
    let always = json!({"action": "accept", "content": {"always": true}});
    let approved = answering(&call, &one.call(&call).await, always.clone());
    for stranger in [&other, &caller] {
        assert_eq!(stranger.call(&approved).await["error"]["code"], -32602);
    }
    assert_eq!([text(&one.call(&approved).await), text(&one.call(&call).await)], ["paid 5"; 2]);

    let approved = answering(&call, &caller.call(&call).await, always);
    assert_eq!(text(&caller.call(&approved).await), "paid 5");
    for unapproved in [&other, &caller] {
        assert_eq!(unapproved.call(&call).await["result"]["resultType"], "input_required");
    }
}

#[tokio::test]
async fn the_calls_of_a_client_that_has_left_end() {
    let (hang, mut said) = hang();
    let caller = Caller::of(Planner::builder().tool(hang), Limits::default()).await;
    let call = request(1, "tools/call", sessionless("hang", json!({})));
    let connection = caller.calling("hang").begin("POST", &call.to_string()).await;
    assert_eq!(said.recv().await, Some("started"));
    drop(connection);
    assert_eq!(said.recv().await, Some("dropped"));

    // In a session a client may come back for the result, until it has been away too long.
    let session = caller.in_session().await;
    let connection =
        session.begin("POST", &request(1, "tools/call", json!({"name": "hang"})).to_string()).await;
    assert_eq!(said.recv().await, Some("started"));
    drop(connection);
    tokio::time::pause();
    assert!(tokio::time::timeout(Duration::from_secs(20 * 60), said.recv()).await.is_err());
    assert_eq!(said.recv().await, Some("dropped"));
    tokio::time::resume();
    assert_eq!(session.post("tools/list", json!({})).await.status(), "404");
}

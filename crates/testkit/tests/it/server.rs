//! Spoken to over a bare socket, so that no client's leniency hides a fault.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;
use toolyard_lowering::Lowering;
use toolyard_testkit::*;

pub(crate) struct Client(BufReader<TcpStream>);

impl Client {
    pub(crate) fn connect(server: &ScriptedServer) -> Self {
        let address = server.base_url().replace("http://", "").replace("/v1", "");
        Self(BufReader::new(TcpStream::connect(address).unwrap()))
    }

    /// Sends a request, and reads the response's head.
    pub(crate) fn post(&mut self, path: &str, body: &Value) -> String {
        let headers = "Authorization: Bearer secret\r\nAnthropic-Version: 2023-06-01";
        self.send(&format!("POST {path} HTTP/1.1\r\n{headers}"), &body.to_string())
    }

    pub(crate) fn send(&mut self, head: &str, body: &str) -> String {
        let head = format!("{head}\r\nContent-Length: {}", body.len());
        self.0.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).unwrap(), 0, "{head}");
        }
        head
    }

    fn read(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// The next event: `None` at the body's end, and an error if the connection closes before that.
    pub(crate) fn event(&mut self) -> Result<Option<Value>, &'static str> {
        let mut size = String::new();
        if self.0.read_line(&mut size).unwrap() == 0 {
            return Err("closed");
        }
        let chunk = self.read(usize::from_str_radix(size.trim(), 16).unwrap() + 2);
        let data =
            chunk.split_once("data: ").map(|(_, data)| data).filter(|data| !data.starts_with("[DONE]"));
        Ok(data.map(|data| serde_json::from_str(data).unwrap()))
    }

    pub(crate) fn events(&mut self, body: &Value) -> Vec<Value> {
        assert!(self.post("/v1/responses", body).starts_with("HTTP/1.1 200"));
        std::iter::from_fn(|| self.event().unwrap()).collect()
    }

    pub(crate) fn refusal(&mut self, path: &str, body: &Value) -> (String, Value) {
        let head = self.post(path, body);
        let error = self.json(&head)["error"].take();
        (head, error)
    }

    /// The body that follows `head`.
    pub(crate) fn json(&mut self, head: &str) -> Value {
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        serde_json::from_str(&self.read(length.unwrap())).unwrap()
    }
}

fn body(input: Value, tools: Value) -> Value {
    json!({"model": "m", "stream": true, "input": input, "tools": tools})
}

fn hello() -> Value {
    body(json!("Hi"), json!([]))
}

fn of_type<'a>(events: &'a [Value], kind: &'a str, field: &'a str) -> impl Iterator<Item = &'a Value> {
    events
        .iter()
        .filter(move |event| event["type"] == format!("response.{kind}"))
        .map(move |event| &event[field])
}

#[test]
fn requests_share_a_connection_and_are_recorded_whole() {
    let server = ScriptedServer::responses([
        Reply::text("One moment.").and(Reply::call("clock.curr_time", json!({})).deltas(1)).usage(9, 4),
        Reply::from_fn(|request| Reply::text(request.output("call_1")).stop(StopReason::TokenLimit)),
    ])
    .unwrap();
    let mut client = Client::connect(&server);
    let tools = json!([ToolSpec::function("clock.curr_time", "Tell the time.", Schema::no_parameters())]);

    let first = client.events(&body(json!("Time?"), tools.clone()));
    let types: Vec<_> =
        first.iter().map(|event| event["type"].as_str().unwrap().replace("response.", "")).collect();
    let (text, arguments) = ("output_text.delta", "function_call_arguments.delta");
    let (added, done) = ("output_item.added", "output_item.done");
    assert_eq!(types, ["created", added, text, text, done, added, arguments, arguments, done, "completed"]);
    assert_eq!(first[9]["response"]["usage"]["total_tokens"], 13);
    let call = &first[8]["item"];
    assert_eq!((&call["namespace"], &call["id"]), (&json!("clock"), &first[6]["item_id"]));

    let next =
        body(json!([call, {"type": "function_call_output", "call_id": "call_1", "output": "noon"}]), tools);
    let second = client.events(&next);
    assert_eq!(second[2]["delta"], "noon");
    assert_eq!(second[4]["response"]["incomplete_details"]["reason"], "max_output_tokens");

    let request = server.last_request();
    assert_eq!((request.body(), request.header("authorization")), (&next, Some("Bearer secret")));
    assert_eq!(request.tool_names(), ["clock.curr_time"]);
    assert!(!format!("{request:?}").contains("secret"));
    assert_eq!(server.connections(), 1);
    Client::connect(&server).post("/v1/responses", &hello());
    assert_eq!(server.connections(), 2);
}

#[test]
fn the_tools_of_a_lite_request_are_read_from_its_input() {
    let server = ScriptedServer::responses([Reply::text("Hello")]).unwrap();
    let tools = json!({"type": "additional_tools", "role": "developer", "tools": [crate::ping().spec()]});
    Client::connect(&server).events(&json!({"model": "m", "stream": true, "input": [tools]}));
    assert_eq!(server.request(0).tool_names(), ["ping"]);
}

#[test]
fn calls_take_the_lowered_form_that_the_request_offers() {
    let reply = Reply::call("clock.curr_time", json!({}))
        .and(Reply::search(json!({"query": "q"})))
        .and(Reply::custom_call("patch", "a \"b\"\n").deltas(2));
    let server = ScriptedServer::responses([reply]).unwrap();
    let function = |name: &str, field: &str| {
        ToolSpec::function(
            name,
            "A tool.",
            json!({"type": "object", "properties": {field: {"type": "string"}}}),
        )
    };
    let tools = json!([
        function("clock__curr_time", "zone"),
        function("tool_search", "query"),
        function("patch", "input")
    ]);

    let events = Client::connect(&server).events(&body(json!("Go"), tools));

    let calls = of_type(&events, "output_item.done", "item");
    let calls: Vec<_> =
        calls.map(|call| json!([call["type"], call["namespace"], call["name"], call["arguments"]])).collect();
    let wrapped = json!({"input": "a \"b\"\n"}).to_string();
    assert_eq!(
        calls,
        [
            json!(["function_call", null, "clock__curr_time", "{}"]),
            json!(["function_call", null, "tool_search", r#"{"query":"q"}"#]),
            json!(["function_call", null, "patch", wrapped]),
        ]
    );
    let deltas = of_type(&events, "function_call_arguments.delta", "delta");
    assert_eq!(deltas.filter_map(Value::as_str).collect::<String>(), wrapped);
}

#[test]
fn names_that_lowering_had_to_hash_reach_their_own_tools() {
    let names = ["a.b", "a__b", &format!("{0}.{0}", "long".repeat(10))].map(ToolName::from);
    let specs = names.iter().map(|name| ToolSpec::function(name, "A tool.", Schema::no_parameters()));
    let prompt = Prompt::new(History::new(), Vec::from_iter(specs));
    let lowered =
        Lowering::new(&ProviderInfo::new("p", ToolShapes::Lowered), &ModelInfo::new("m")).lower(&prompt);
    let server =
        ScriptedServer::responses([names.iter().map(|name| Reply::call(name, json!({}))).collect()]).unwrap();

    let events = Client::connect(&server).events(&body(json!("Go"), json!(lowered.tools())));

    let calls: Vec<_> = of_type(&events, "output_item.done", "item").collect();
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| call["name"].as_str().unwrap())),
        server.request(0).tool_names()
    );
    let lift = |call: &&Value| {
        lowered.lifter().lift_item(serde_json::from_value((*call).clone()).unwrap()).tool_name()
    };
    assert_eq!(Vec::from_iter(calls.iter().filter_map(lift)), names);
}

#[test]
fn a_refusal_has_its_status_wait_and_code_and_keeps_the_connection() {
    let server = ScriptedServer::responses([
        Reply::status(429, "slow down").retry_after(Duration::from_millis(1500)),
        Reply::refuse(ModelErrorKind::ContextOverflow, "too long"),
        Reply::error(ModelErrorKind::Quota, "no credit"),
    ])
    .unwrap();
    let mut client = Client::connect(&server);

    let (head, error) = client.refusal("/v1/responses", &hello());
    assert!(
        head.starts_with("HTTP/1.1 429") && head.contains("retry-after: 2\r\nretry-after-ms: 1500\r\n"),
        "{head}"
    );
    assert_eq!(error["message"], "slow down");
    let (head, error) = client.refusal("/v1/responses", &hello());
    assert_eq!((&head[9..12], &error["code"]), ("400", &json!("context_length_exceeded")));
    assert_eq!(client.events(&hello())[1]["response"]["error"]["code"], "insufficient_quota");
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let server = ScriptedServer::responses([Reply::text("Hello")]).unwrap();
    let unpaired = body(json!([ResponseItem::function_call("a", "ping", "{}")]), json!([]));
    let cases = [
        ("/v1/responses", unpaired, "400", "the call `a` (item 0) has no output"),
        ("/v1/responses", json!({"input": []}), "400", "missing field `model`"),
        ("/v1/responses", json!({"model": "m", "input": []}), "400", "send `stream: true`"),
        ("/responses", hello(), "404", "serves `POST /v1/responses`"),
    ];
    for (path, body, status, cause) in cases {
        let (head, error) = Client::connect(&server).refusal(path, &body);
        assert!(
            &head[9..12] == status && error["message"].as_str().unwrap().contains(cause),
            "{head}{error}"
        );
    }
    assert_eq!(server.remaining(), 1);
}

#[test]
fn what_comes_before_a_pause_or_a_cut_is_delivered() {
    let pause = Pause::new();
    let call = || Reply::call("ping", json!({}));
    let server =
        ScriptedServer::responses([call().and(Reply::pause(&pause)).and(call()).and(Reply::cut())]).unwrap();
    let mut client = Client::connect(&server);
    client.post("/v1/responses", &hello());
    let mut call_id = |skipped| {
        std::iter::from_fn(|| client.event().unwrap()).nth(skipped).unwrap()["item"]["call_id"].take()
    };

    assert_eq!(call_id(2), "call_1");
    pause.release();
    assert_eq!(call_id(1), "call_2");
    assert_eq!(client.event(), Err("closed"));
}

#[tokio::test]
async fn dropping_the_server_closes_a_hanging_stream() {
    let server = ScriptedServer::responses([Reply::hang()]).unwrap();
    let mut client = Client::connect(&server);
    client.post("/v1/responses", &hello());
    assert_eq!(client.event().unwrap().unwrap()["type"], "response.created");
    drop(server);
    assert_eq!(client.event(), Err("closed"));
}

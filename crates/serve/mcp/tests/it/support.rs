use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use toolyard_extension_api::*;
use toolyard_serve_mcp::{ServeError, Server};

pub(crate) struct Peer {
    pub(crate) input: DuplexStream,
    output: BufReader<DuplexStream>,
    pub(crate) served: JoinHandle<Result<(), ServeError>>,
}

impl Peer {
    pub(crate) fn connect(server: impl Into<Server>) -> Self {
        let ((input, their_input), (output, their_output)) = (duplex(4096), duplex(4096));
        let served = tokio::spawn(server.into().streams(their_input, their_output));
        Self { input, output: BufReader::new(output), served }
    }

    /// A client that has opened with `initialize`, and can ask its user.
    pub(crate) async fn open(server: impl Into<Server>) -> Self {
        let mut peer = Self::connect(server);
        let answer = peer.request("initialize", hello(json!({"elicitation": {}}))).await;
        assert_eq!(answer["result"]["protocolVersion"], "2025-11-25");
        peer
    }

    pub(crate) async fn write(&mut self, line: impl AsRef<[u8]>) {
        self.input.write_all(&[line.as_ref(), b"\n"].concat()).await.unwrap();
    }

    pub(crate) async fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).await.unwrap();
        line
    }

    pub(crate) async fn next(&mut self) -> Value {
        serde_json::from_str(&self.line().await).unwrap()
    }

    pub(crate) async fn send(&mut self, id: u64, method: &str, params: Value) {
        self.write(request(id, method, params).to_string()).await;
    }

    /// Gives the next message, which need not be the response.
    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(1, method, params).await;
        self.next().await
    }

    pub(crate) async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments})).await
    }

    pub(crate) async fn answer(&mut self, question: &Value, result: Value) -> Value {
        assert_eq!(question["method"], "elicitation/create", "{question}");
        self.write(json!({"jsonrpc": "2.0", "id": question["id"], "result": result}).to_string()).await;
        self.next().await
    }

    pub(crate) async fn names(&mut self) -> Vec<String> {
        let list = self.request("tools/list", json!({})).await;
        list["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().into())
            .collect()
    }
}

pub(crate) fn request(id: u64, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub(crate) fn hello(capabilities: Value) -> Value {
    json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}})
}

/// A call of 2026-07-28, by a client that can ask its user.
pub(crate) fn sessionless(name: &str, arguments: Value) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    json!({"name": name, "arguments": arguments, "_meta": meta})
}

/// `call` again, with an answer to the one question of `asked`.
pub(crate) fn answering(call: &Value, asked: &Value, answer: Value) -> Value {
    assert_eq!(asked["result"]["resultType"], "input_required", "{asked}");
    let key = asked["result"]["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let mut call = call.clone();
    (call["requestState"], call["inputResponses"]) =
        (asked["result"]["requestState"].clone(), json!({key: answer}));
    call
}

pub(crate) fn yes() -> Value {
    json!({"action": "accept", "content": {}})
}

pub(crate) fn text(response: &Value) -> &str {
    assert!(response["result"]["content"][0]["text"].is_string(), "{response}");
    response["result"]["content"][0]["text"].as_str().unwrap()
}

#[derive(serde::Deserialize, JsonSchema)]
pub(crate) struct Pay {
    cents: u64,
}

/// `pay` needs approval, which may be given for the session, and counts its runs.
pub(crate) fn pay() -> (TypedTool<String>, Arc<AtomicU32>) {
    let runs = Arc::<AtomicU32>::default();
    let tool = tool_fn_with(Arc::clone(&runs), "pay", "Pay money.", |runs, args: Pay, _call| async move {
        runs.fetch_add(1, SeqCst);
        Ok(format!("paid {}", args.cents))
    });
    let concern = || Concern::new("it costs money").with_standing("every payment", Grant::new("pay", "all"));
    (tool.with_assessment(move |_: Pay, _call, assessment| Ok(assessment.asks(concern()))), runs)
}

/// `hang` never ends. It says `started`, and `dropped` when it is cancelled.
pub(crate) fn hang() -> (TypedTool<String>, mpsc::UnboundedReceiver<&'static str>) {
    struct Dropped(mpsc::UnboundedSender<&'static str>);
    impl Drop for Dropped {
        fn drop(&mut self) {
            _ = self.0.send("dropped");
        }
    }
    let (says, said) = mpsc::unbounded_channel();
    let tool = tool_fn_with(says, "hang", "Never end.", |says, _: NoArguments, _call| async move {
        let says = Dropped(says);
        _ = says.0.send("started");
        std::future::pending().await
    });
    (tool, said)
}

/// Gives its arguments back, under a schema whose keys are not sorted.
pub(crate) struct Echo;

pub(crate) const ECHO_SCHEMA: &str =
    r#"{"type":"object","properties":{"z":{"maximum":123456789012345678901234567890},"a":{}}}"#;

#[async_trait]
impl ToolExecutor for Echo {
    fn spec(&self) -> ToolSpec {
        ToolSpec::function("echo", "Repeat.", Schema::parse(ECHO_SCHEMA).unwrap())
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::json(Json::parse(call.payload().text()).unwrap()))
    }
}

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::sync::Barrier;
use toolyard_core::Planner;
use toolyard_extension_api::*;
use toolyard_serve_mcp::{ServeError, Server};

use crate::support::*;

#[derive(serde::Serialize, JsonSchema)]
struct Stock {
    left: u32,
}

fn stock() -> TypedTool<Stock> {
    tool_fn("shop.stock", "Count.", |_: NoArguments, call| async move {
        [1.0, 1.0, 2.0].into_iter().for_each(|done| call.progress(done, 2.0, "counting"));
        Ok(Stock { left: 3 })
    })
    .read_only()
}

#[tokio::test]
async fn a_typed_tool_has_its_schema_its_hint_its_progress_and_its_structure() {
    let mut peer = Peer::open(Planner::builder().tool(stock()).build()).await;
    let list = peer.request("tools/list", json!({})).await;
    let tool = &list["result"]["tools"][0];
    assert_eq!(
        (&tool["name"], &tool["annotations"]),
        (&json!("shop__stock"), &json!({"readOnlyHint": true}))
    );
    assert_eq!(tool["outputSchema"]["required"], json!(["left"]));

    let first =
        peer.request("tools/call", json!({"name": "shop__stock", "_meta": {"progressToken": "p"}})).await;
    let progress = [first, peer.next().await].map(|note| note["params"]["progress"].as_f64());
    assert_eq!(progress, [Some(1.0), Some(2.0)]);
    let content = json!([{"type": "text", "text": r#"{"left":3}"#}]);
    assert_eq!(
        peer.next().await["result"],
        json!({"content": content, "structuredContent": {"left": 3}, "isError": false})
    );
}

#[tokio::test]
async fn order_and_digits_survive() {
    let mut peer = Peer::open(Planner::builder().tool(Echo).build()).await;
    peer.send(1, "tools/list", json!({})).await;
    assert!(peer.line().await.contains(ECHO_SCHEMA));
    let arguments = r#"{"z":100000000000000000000000001,"a":[1.10,1e400]}"#;
    peer.write(format!(r#"{{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{{"name":"echo","arguments":{arguments}}}}}"#)).await;
    let line = peer.line().await;
    assert!(
        line.contains(&format!(r#""structuredContent":{arguments}"#)) && !line.contains("_meta"),
        "{line}"
    );
}

struct Redact;

#[async_trait]
impl ToolHook for Redact {
    async fn after(&self, _call: &HookCall, _output: &ToolOutput) -> Result<AfterCall, ToolError> {
        Ok(AfterCall::Replace("redacted".into()))
    }
}

#[tokio::test]
async fn another_servers_result_passes_whole_unless_it_is_cut_or_replaced() {
    let content = json!([{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]);
    let result = json!({"content": content, "structuredContent": {"pin": 1234}, "isError": false});
    let output = ToolOutput::text("la ".repeat(100)).with_mcp_result(result.clone());
    let song = tool_fn_with(output, "song", "Sing.", |output, _: NoArguments, _call| async { Ok(output) });

    let mut peer = Peer::open(Planner::builder().tool(song.clone()).build()).await;
    assert_eq!(peer.call("song", json!({})).await["result"], result);

    let mut peer = Peer::open(
        Planner::builder().tool(song.clone().with_output_limit(TruncationPolicy::Bytes(50))).build(),
    )
    .await;
    assert!(text(&peer.call("song", json!({})).await).contains("The whole output has"));

    let mut peer = Peer::open(Planner::builder().tool(song).tool(stock()).hook(Redact).build()).await;
    let redacted = json!({"content": [{"type": "text", "text": "redacted"}], "isError": false});
    assert_eq!(peer.call("song", json!({})).await["result"], redacted);
    let promised = peer.call("shop__stock", json!({})).await;
    assert_eq!((text(&promised), promised["result"].get("structuredContent")), ("redacted", None));
}

#[tokio::test]
async fn parallel_calls_overlap() {
    let meet =
        tool_fn_with(Arc::new(Barrier::new(2)), "meet", "Meet.", |both, _: NoArguments, _call| async move {
            both.wait().await;
            Ok("met")
        });
    let mut peer = Peer::open(Planner::builder().tool(meet.parallel()).build()).await;
    peer.send(2, "tools/call", json!({"name": "meet"})).await;
    assert_eq!(text(&peer.call("meet", json!({})).await), "met");
    assert_eq!(text(&peer.next().await), "met");
}

#[tokio::test(start_paused = true)]
async fn a_serial_call_holds_the_next_back_until_it_is_cancelled() {
    let (hang, mut said) = hang();
    let mut peer = Peer::open(Planner::builder().tool(hang).tool(Echo).build()).await;
    peer.send(7, "tools/call", json!({"name": "hang"})).await;
    assert_eq!(said.recv().await, Some("started"));
    peer.send(8, "tools/call", json!({"name": "echo"})).await;
    assert!(tokio::time::timeout(std::time::Duration::from_secs(5), peer.line()).await.is_err());

    peer.write(r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}"#).await;
    assert_eq!(said.recv().await, Some("dropped"));
    assert_eq!(peer.next().await["id"], 8);
}

#[tokio::test(start_paused = true)]
async fn calls_end_when_the_client_leaves_or_the_server_is_stopped() {
    for leaves in [true, false] {
        let ((hang, mut said), stop) = (hang(), CancellationToken::new());
        let mut peer = Peer::open(Server::from(Planner::builder().tool(hang).build()).until(&stop)).await;
        peer.send(2, "tools/call", json!({"name": "hang"})).await;
        assert_eq!(said.recv().await, Some("started"));
        if leaves {
            drop(peer.input)
        } else {
            stop.cancel()
        }
        peer.served.await.unwrap().unwrap();
        assert_eq!(said.try_recv(), Ok("dropped"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_reading_is_given_up() {
    let (hang, mut said) = hang();
    let long = tool_fn("long", "Talk.", |_: NoArguments, _call| async { Ok("x".repeat(10_000)) });
    let mut peer = Peer::open(Planner::builder().tool(hang.parallel()).tool(long.parallel()).build()).await;
    peer.send(2, "tools/call", json!({"name": "hang"})).await;
    peer.send(3, "tools/call", json!({"name": "long"})).await;
    assert!(matches!(peer.served.await.unwrap(), Err(ServeError::Write(_))));
    assert_eq!([said.try_recv(), said.try_recv()], [Ok("started"), Ok("dropped")]);
}

struct Sometimes(Arc<AtomicBool>);

impl ToolContributor for Sometimes {
    fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
        tools.add_if(self.0.load(SeqCst), Echo, "it is off");
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_hears_when_the_list_changes() {
    let is_on = Arc::<AtomicBool>::default();
    let mut peer = Peer::open(Planner::builder().extension(Sometimes(Arc::clone(&is_on))).build()).await;
    assert_eq!(peer.names().await, [""; 0]);
    assert!(tokio::time::timeout(std::time::Duration::from_secs(5), peer.line()).await.is_err());
    is_on.store(true, SeqCst);
    assert_eq!(peer.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(peer.names().await, ["echo"]);
}

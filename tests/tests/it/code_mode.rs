use serde_json::json;
use toolyard::mcp::{Mcp, McpServer};
use toolyard::{Defaults, Feature};
use toolyard_testkit::Reply;
use toolyard_testkit::mcp::{ScriptedMcp, tool};

use crate::support::{WIRES, Wire, agent, bare_agent, sent, serve};

#[tokio::test]
async fn a_script_has_one_output_on_every_wire() {
    for wire in WIRES {
        let script = "notify(\"asking\");\ntext((await tools.clock__curr_time({})).current_time);";
        let server = serve([Reply::custom_call("exec", script), Reply::text("Done.")]);
        let agent = agent(&server, wire).feature(Feature::CODE_MODE, true).build().unwrap();
        agent.thread().run("What time is it?").await.unwrap();

        assert_eq!(server.request(0).tool_names()[..3], ["exec", "wait", "update_plan"]);
        let request = server.request(1);
        let told = request.output("call_1");
        assert!(told.starts_with("Script completed\n"), "{wire:?}: {told}");
        assert!(told.contains("asking") && told.contains("2001-09-09 01:46:40"), "{wire:?}: {told}");
        let outputs =
            ["custom_tool_call_output", "function_call_output"].map(|kind| sent(&request, kind).len());
        assert_eq!(outputs, if wire == Wire::Lowered { [0, 1] } else { [1, 0] });
    }
}

#[tokio::test]
async fn a_cell_outlives_a_request_until_it_is_terminated() {
    for wire in WIRES {
        let script = "text('early'); yield_control(); await new Promise(done => setTimeout(done, 600000));";
        let server = serve([
            Reply::custom_call("exec", script),
            Reply::call("wait", json!({"cell_id": "1", "terminate": true})),
            Reply::text("Done."),
        ]);
        let agent = agent(&server, wire).feature(Feature::CODE_MODE, true).build().unwrap();
        agent.thread().run("Go.").await.unwrap();

        let [first, second] = ["call_1", "call_2"].map(|id| server.request(2).output(id));
        assert!(first.starts_with("Script running with cell ID 1\n") && first.contains("early"), "{first}");
        assert!(second.starts_with("Script terminated\n") && !second.contains("early"), "{second}");
    }
}

#[tokio::test]
async fn a_script_finds_and_calls_an_mcp_tool_that_is_not_declared() {
    const SCRIPT: &str = "const [found] = await searchTools('track parcel');
        text(found.declaration);
        const result = await tools[found.name]({});
        text(result.content[0].text.split(';')[0]);";
    for wire in WIRES {
        let track = tool("track_parcel", json!({"text": "In Leeds; signed by a neighbour"}));
        let shop = ScriptedMcp::http(json!({"tools": ["refund_order", track, "list_stock"]}));
        let mcp = Mcp::builder().server(McpServer::http("shop", shop.url()).required(true)).build().unwrap();
        let server = serve([Reply::custom_call("exec", SCRIPT), Reply::text("Done.")]);
        let agent = bare_agent(&server, wire).extension(Defaults::new().mcp(mcp.clone()));
        let agent = agent.feature(Feature::CODE_MODE_ONLY, true).build().unwrap();
        agent.thread().run("Where is it?").await.unwrap();
        mcp.shutdown().await;

        assert_eq!(server.request(0).tool_names(), ["exec", "wait"]);
        assert!(!server.request(0).body().to_string().contains("track_parcel("));
        assert_eq!(shop.calls(), ["track_parcel"]);
        let told = server.request(1).output("call_1");
        assert!(told.contains("mcp__shop__track_parcel(") && told.ends_with("In Leeds"), "{wire:?}: {told}");
        assert!(!server.request(1).body().to_string().contains("neighbour"));
    }
}

//! Pages, list changes and the stability of what the model is offered.

use serde_json::json;
use toolyard_testkit::mcp::tool;
use toolyard_testkit::{Agent, Pause, Probe, Reply, ScriptedModel};

use crate::support::*;

on_every_wire!(every_page_is_read, a_repeated_cursor_ends_the_list, a_change_shows_in_the_next_step);

async fn every_page_is_read(wire: Wire) {
    let description = json!({"tools": ["a", "b", "c", "d", "e"], "page_size": 2, "empty_cursor": true});
    let (script, server) = wire.serve("s", description);
    assert_eq!(tools(&probe(server)).await, ["a", "b", "c", "d", "e"].map(|name| format!("mcp__s.{name}")));
    let pages = script.received("tools/list");
    let cursors: Vec<_> = pages.iter().map(|page| page["params"]["cursor"].as_str()).collect();
    assert_eq!(cursors, [None, Some(""), Some("4")]);
}

async fn a_repeated_cursor_ends_the_list(wire: Wire) {
    let (script, looping) = wire.serve("loop", json!({"tools": ["a", "b"], "repeat_cursor": true}));
    let (_script, good) = wire.serve("good", json!({"tools": ["echo"]}));
    let probe = Probe::of(builder([good, looping]).build().unwrap());
    assert_eq!(tools(&probe).await, ["mcp__good.echo", "mcp__loop.a", "mcp__loop.b"]);
    assert_says(&diagnostics(&probe).await, &["`loop`", "cursor"]);
    assert_eq!(script.received("tools/list").len(), 2);
}

async fn a_change_shows_in_the_next_step(wire: Wire) {
    let (script, server) = wire.serve("s", json!({"tools": [tool("enable", json!({"add": "extra"}))]}));
    let mcp = builder([server]).build().unwrap();
    let probe = Probe::of(mcp.clone());
    assert_eq!(tools(&probe).await, ["mcp__s.enable"]);
    if wire.http {
        // The notice travels apart from the reply, so either may come first.
        script.wait_for(if wire.is_stateless() { "subscriptions/listen" } else { "http/get" }, 1).await;
        succeeds(&probe, "mcp__s.enable").await;
        script.wait_for("tools/list", 2).await;
        assert_eq!(tools(&probe).await, ["mcp__s.enable", "mcp__s.extra"]);
    } else {
        let model =
            turn(&mcp, ["mcp__s.enable", "mcp__s.extra"].map(|name| Reply::call(name, json!({})))).await;
        assert!(!model.request(0).offers("mcp__s.extra"));
        assert!(model.request(1).offers("mcp__s.extra"));
        assert_says(&model.request(2).output("call_2"), &["extra {}"]);
    }
}

#[tokio::test]
async fn a_step_keeps_its_list_while_the_server_changes_it() {
    let (script, server) = STDIO.serve("s", json!({"tools": [tool("enable", json!({"add": "extra"}))]}));
    let mcp = builder([server]).build().unwrap();
    let pause = Pause::new();
    let call = || Reply::call("mcp__s.extra", json!({}));
    let change = async {
        pause.reached().await;
        let other = Probe::of(mcp.clone());
        succeeds(&other, "mcp__s.enable").await;
        eventually("the tool is added", async || tools(&other).await.len() == 2).await;
        pause.release();
    };
    let (model, ()) = tokio::join!(turn(&mcp, [Reply::pause(&pause).and(call()), call()]), change);
    assert!(model.request(1).failed("call_1"));
    assert!(!model.request(2).failed("call_2"));
    assert_eq!(script.calls(), ["enable", "extra"]);
}

#[tokio::test]
async fn a_tool_that_the_server_has_withdrawn_is_no_longer_offered_or_called() {
    let change = tool("change", json!({"add": "new"}));
    let (script, server) = STDIO.serve("s", json!({"tools": [change, "old"]}));
    let probe = probe(server);
    succeeds(&probe, "mcp__s.old").await;
    script.set("tools", json!([change]));
    succeeds(&probe, "mcp__s.change").await;
    assert_eq!(tools(&probe).await, ["mcp__s.change", "mcp__s.new"]);
    fails(&probe, "mcp__s.old").await;
    assert_eq!(script.calls(), ["old", "change"]);
}

#[tokio::test]
async fn the_offer_is_the_same_bytes_in_whatever_order_servers_connect_and_list() {
    let mut offers = Vec::new();
    for (first, names) in [(0, ["x", "y"]), (1, ["y", "x"])] {
        let [(a, server_a), (b, server_b)] =
            ["a", "b"].map(|name| STDIO.serve(name, json!({"tools": names, "hold": ["tools/list"]})));
        let scripts = [a, b];
        let mcp = builder([server_a, server_b]).startup_wait(std::time::Duration::ZERO).build().unwrap();
        let probe = Probe::of(mcp.clone());
        for (script, count) in [(&scripts[first], 2), (&scripts[1 - first], 4)] {
            script.release("tools/list");
            eventually("the server is listed", async || tools(&probe).await.len() == count).await;
        }
        offers.push(serde_json::to_string(&turn(&mcp, []).await.request(0).prompt().tools).unwrap());
    }
    assert_eq!(offers[0], offers[1]);
}

#[tokio::test]
async fn threads_and_agents_share_one_process_and_one_listing() {
    let (script, server) = STDIO.serve("s", json!({"tools": [tool("meet", json!({"hold": "both"}))]}));
    let mcp = builder([server]).build().unwrap();
    let agent = Agent::builder(ScriptedModel::default()).extension(mcp.clone()).build().unwrap();
    let thread = || Probe::of_thread(agent.thread_options());
    let probes = [thread(), thread(), Probe::of(mcp)];
    let calls = probes.iter().enumerate().map(|(n, probe)| probe.call("mcp__s.meet", json!({"n": n})));
    let (reports, ()) = tokio::join!(futures::future::join_all(calls), async {
        script.wait_for("tools/call", 3).await;
        script.release("both");
    });
    for (n, report) in reports.iter().enumerate() {
        assert_says(&report.text(), &[&format!(r#"meet {{"n":{n}}}"#)]);
    }
    assert_eq!((script.pids().len(), script.received("tools/list").len()), (1, 1));
}

#[tokio::test]
async fn half_an_emoji_or_a_bottomless_schema_costs_no_tool() {
    let deep = format!("{}true{}", r#"{"not":"#.repeat(200), "}".repeat(200));
    let tools = format!(
        r#"{{"name":"cut","description":"a\ud83d \ud83d\ude00"}},{{"name":"deep","inputSchema":{deep}}}"#
    );
    let script = format!(
        r#"while read -r line; do
            id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
            case $line in
                *'"initialize"'*) answer='"result":{{"protocolVersion":"2025-11-25","capabilities":{{"tools":{{}}}}}}' ;;
                *'"tools/list"'*) answer='"result":{{"tools":[{tools}]}}' ;;
                *) answer='"error":{{"code":-32601,"message":"no"}}' ;;
            esac
            [ -z "$id" ] || printf '{{"jsonrpc":"2.0","id":%s,%s}}\n' "$id" "$answer"
        done"#
    );
    let server = toolyard_mcp::McpServer::stdio("s", "sh").args(["-c", &script]).disabled_tools(["typo"]);
    let plan = crate::support::probe(server).plan().await;
    assert_eq!(plan.tool("mcp__s.cut").spec().functions()[0].description, "a\u{fffd} 😀");
    assert!(plan.visible().contains(&"mcp__s.deep".into()), "{plan}");
    assert!(plan.diagnostics().concat().contains("lists no `typo`"), "{plan}");
}

#[tokio::test]
async fn a_listing_without_end_stops_at_the_limit_on_pages() {
    let names = Vec::from_iter((0..1001).map(|n| n.to_string()));
    let (_script, server) = STDIO.serve("s", json!({"tools": names, "page_size": 1}));
    let probe = probe(server.startup_timeout(LONG));
    assert_eq!(tools(&probe).await.len(), 1000);
    assert_says(&diagnostics(&probe).await, &["`s`", "limit of 1000 pages"]);
}

#[tokio::test]
async fn a_found_tool_is_not_declared_once_its_server_is_gone() {
    let (_script, server) = STDIO.serve("s", json!({"tools": ["weather"]}));
    let mcp = builder([server]).build().unwrap();
    let model =
        ScriptedModel::new([Reply::search(json!({"query": "weather"})), Reply::text("Done.").repeated()])
            .edit_info(|info| info.supports_search_tool = true);
    let agent = Agent::builder(model.clone()).extension(mcp.clone());
    let thread = agent.extension(toolyard_search::Search::default()).build().unwrap().thread();
    let declares = || json!(model.last_request().items()).to_string().contains("The weather tool.");
    thread.run("Go.").await.unwrap();
    assert!(declares());
    mcp.shutdown().await;
    thread.run("Again.").await.unwrap();
    assert!(!declares());
}

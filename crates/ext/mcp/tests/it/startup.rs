//! Who the first step waits for, and servers that do not start.

use std::time::Duration;

use serde_json::json;
use toolyard_mcp::{Mcp, McpServer};
use toolyard_testkit::{Agent, Probe, Reply, ScriptedModel};

use crate::support::*;

on_every_wire!(a_server_that_never_lists_costs_only_its_own_tools);

async fn a_server_that_never_lists_costs_only_its_own_tools(wire: Wire) {
    let (script, mute) = wire.serve("mute", json!({"tools": ["a"], "hold": ["tools/list"]}));
    let (_script, good) = wire.serve("good", json!({"tools": ["echo"]}));
    let mcp = builder([mute, good.required(true)]).startup_wait(Duration::ZERO).build().unwrap();
    let probe = Probe::of(mcp);
    assert_eq!(tools(&probe).await, ["mcp__good.echo"]);
    assert_says(&diagnostics(&probe).await, &["`mute`", "starting"]);

    script.wait_for("tools/list", 1).await;
    skip(Duration::from_secs(31)).await;
    eventually("it is given up", async || diagnostics(&probe).await.contains("within 30 s")).await;
    succeeds(&probe, "mcp__good.echo").await;
}

#[tokio::test]
async fn servers_start_side_by_side() {
    let [(a, server_a), (b, server_b)] =
        ["a", "b"].map(|name| STDIO.serve(name, json!({"tools": ["t"], "hold": ["initialize"]})));
    let probe = Probe::of(builder([server_a, server_b]).build().unwrap());
    let (names, ()) = tokio::join!(tools(&probe), async {
        tokio::join!(a.wait_for("initialize", 1), b.wait_for("initialize", 1));
        a.release("initialize");
        b.release("initialize");
    });
    assert_eq!(names, ["mcp__a.t", "mcp__b.t"]);
}

#[tokio::test(start_paused = true)]
async fn only_the_first_step_waits_and_for_no_longer_than_it_is_told() {
    for (builder, seconds) in [(Mcp::builder(), 3), (Mcp::builder().startup_wait(Duration::from_secs(7)), 7)]
    {
        let (_script, mute) = STDIO.serve("mute", json!({"hold": ["server/discover", "initialize"]}));
        let start = tokio::time::Instant::now();
        let probe = Probe::of(builder.server(mute).build().unwrap());
        for _ in 0..2 {
            assert!(tools(&probe).await.is_empty());
            assert_eq!(start.elapsed().as_secs(), seconds);
        }
    }
}

#[tokio::test]
async fn a_late_server_joins_a_later_step() {
    let (script, late) = STDIO.serve("late", json!({"tools": ["t"], "hold": ["initialize"]}));
    let probe = Probe::of(builder([late]).startup_wait(Duration::ZERO).build().unwrap());
    assert!(tools(&probe).await.is_empty());
    assert_says(&diagnostics(&probe).await, &["`late` is still starting"]);
    script.release("initialize");
    eventually("it joins", async || tools(&probe).await == ["mcp__late.t"]).await;
}

#[tokio::test]
async fn the_first_step_waits_for_a_required_server_past_the_usual_wait() {
    let (script, server) = STDIO.serve("s", json!({"tools": ["t"], "hold": ["tools/list"]}));
    let mcp = Mcp::builder().server(server.required(true)).build().unwrap();
    let (model, ()) = tokio::join!(turn(&mcp, []), async {
        script.wait_for("tools/list", 1).await;
        skip(Duration::from_secs(10)).await;
        script.release("tools/list");
    });
    assert!(model.request(0).offers("mcp__s.t"));
}

#[tokio::test]
async fn a_required_server_that_fails_ends_the_turn_before_the_model_is_asked() {
    let (_script, server) = STDIO.serve("vital", json!({"exit": "no database at db.sqlite"}));
    let model = ScriptedModel::new([Reply::text("Hello.")]);
    let agent = Agent::builder(model.clone()).extension(builder([server.required(true)]).build().unwrap());
    let error = agent.build().unwrap().thread().run("Go.").await.unwrap_err();
    assert_says(&error.to_string(), &["`vital`", "required", "no database at db.sqlite"]);
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn the_wait_for_a_required_server_can_be_cancelled() {
    let (script, server) = STDIO.serve("s", json!({"hold": ["tools/list"]}));
    let mcp = builder([server.required(true).startup_timeout(LONG)]).build().unwrap();
    let model = ScriptedModel::default();
    let turn = Agent::builder(model.clone()).extension(mcp).build().unwrap().thread().start("Go.");
    let cancel = turn.cancellation();
    let (ended, ()) = tokio::join!(turn.finish(), async {
        script.wait_for("tools/list", 1).await;
        cancel.cancel();
    });
    assert!(ended.is_err());
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn servers_that_cannot_start_say_why_and_leave_the_rest() {
    let (_script, exits) = STDIO.serve("exits", json!({"exit": "set DATABASE_URL first"}));
    let (_script, oauth) = HTTP.serve("oauth", json!({"oauth": true}));
    let (_script, future) =
        Wire { http: false, protocol: "2099-01-01" }.serve("future", json!({"tools": ["t"]}));
    let (_script, good) = STDIO.serve("good", json!({"tools": ["echo"]}));
    let absent = McpServer::stdio("absent", "toolyard-no-such-program");
    let mcp = builder([exits, oauth, future, absent, good]).build().unwrap();
    let probe = Probe::of(mcp.clone());
    assert_eq!(tools(&probe).await, ["mcp__good.echo"]);
    let said = diagnostics(&probe).await;
    for (name, cause) in [
        ("`exits`", "set DATABASE_URL first"),
        ("`oauth`", "OAuth"),
        ("`future`", "2099-01-01"),
        ("`absent`", "toolyard-no-such-program"),
    ] {
        assert!(said.lines().any(|line| line.contains(name) && line.contains(cause)), "{name}: {said}");
    }
    let model = turn(&mcp, [Reply::call("mcp__good.echo", json!({}))]).await;
    assert_says(&model.request(1).output("call_1"), &["echo {}"]);
}

#[tokio::test]
async fn a_banner_before_every_message_does_no_harm() {
    for (wire, banner) in [(STDIO, "Server ready \u{1b}[32m✓"), (STDIO_2026, r#"{"level":"info","id":1}"#)]
    {
        let (_script, server) = wire.serve("s", json!({"tools": ["echo"], "banner": banner}));
        assert_says(&succeeds(&probe(server), "mcp__s.echo").await, &["echo {}"]);
    }
}

#[tokio::test]
async fn every_earlier_revision_is_spoken() {
    for protocol in ["2025-03-26", "2025-06-18"] {
        for http in [false, true] {
            let (_script, server) = Wire { http, protocol }.serve("s", json!({"tools": ["echo"]}));
            assert_says(&succeeds(&probe(server), "mcp__s.echo").await, &["echo {}"]);
        }
    }
}

#[tokio::test]
async fn a_server_that_ignores_discovery_gets_the_older_handshake() {
    let (script, server) = STDIO.serve("s", json!({"tools": ["echo"], "hold": ["server/discover"]}));
    let probe = probe(server);
    let (names, ()) = tokio::join!(tools(&probe), async {
        script.wait_for("server/discover", 1).await;
        skip(Duration::from_secs(11)).await;
    });
    assert_eq!(names, ["mcp__s.echo"]);
}

//! Connections that die.

use std::time::Duration;

use serde_json::json;
use toolyard_testkit::mcp::tool;
use toolyard_testkit::{Probe, Reply};

use crate::support::*;

on_every_wire!(
    a_call_that_the_server_died_in_fails_and_is_not_replayed,
    a_silent_server_is_restarted_only_if_it_gives_no_sign_of_life,
);

async fn a_call_that_the_server_died_in_fails_and_is_not_replayed(wire: Wire) {
    let (script, server) = wire.serve("s", json!({"tools": [tool("crash", json!({"die": true})), "echo"]}));
    let (_script, good) = wire.serve("good", json!({"tools": ["echo"]}));
    let calls = ["mcp__s.crash", "mcp__good.echo", "mcp__s.echo"].map(|name| Reply::call(name, json!({})));
    let model = turn(&builder([server, good]).build().unwrap(), calls).await;
    let last = model.last_request();
    assert_says(&last.output("call_1"), &["`s`", "may have"]);
    assert_eq!(["call_1", "call_2", "call_3"].map(|id| last.failed(id)), [true, false, false]);
    assert_eq!(model.request(1).tool_names(), model.request(0).tool_names());
    assert_eq!(script.calls(), ["crash", "echo"]);
}

#[tokio::test]
async fn calls_that_find_the_server_dead_share_one_restart() {
    let (script, server) = STDIO.serve("s", json!({"tools": [tool("crash", json!({"die": true})), "echo"]}));
    let mcp = builder([server]).build().unwrap();
    let (one, other) = (Probe::of(mcp.clone()), Probe::of(mcp));
    fails(&one, "mcp__s.crash").await;
    tokio::join!(succeeds(&one, "mcp__s.echo"), succeeds(&other, "mcp__s.echo"));
    assert_eq!(script.pids().len(), 2);
}

#[tokio::test]
async fn only_repeated_failures_back_off() {
    let (script, server) = STDIO.serve("s", json!({"tools": [tool("crash", json!({"die": true})), "echo"]}));
    let probe = probe(server);
    fails(&probe, "mcp__s.crash").await;
    script.set("exit", "port in use".into());
    assert_says(&fails(&probe, "mcp__s.echo").await, &["port in use"]);
    assert!(script.pids().len() > 1, "the first restart is at once");

    for _ in 0..20 {
        assert_says(&fails(&probe, "mcp__s.echo").await, &["port in use"]);
    }
    assert!(script.pids().len() < 12, "{} starts for 22 calls", script.pids().len());
    assert_eq!(tools(&probe).await, ["mcp__s.crash", "mcp__s.echo"]);

    script.set("exit", json!(null));
    skip(LONG).await;
    succeeds(&probe, "mcp__s.echo").await;
    // Success clears the record of failures.
    fails(&probe, "mcp__s.crash").await;
    succeeds(&probe, "mcp__s.echo").await;
}

#[tokio::test]
async fn a_forgotten_session_is_begun_again_and_its_pending_call_ends() {
    let (script, server) = HTTP.serve("s", json!({"tools": [tool("slow", json!({"hold": "slow"})), "echo"]}));
    let mcp = builder([server.tool_timeout(Duration::from_secs(40))]).build().unwrap();
    let (one, other) = (Probe::of(mcp.clone()), Probe::of(mcp));
    tokio::join!(fails(&one, "mcp__s.slow"), async {
        script.wait_for("tools/call", 1).await;
        script.forget_sessions();
        succeeds(&other, "mcp__s.echo").await;
        skip(Duration::from_secs(41)).await;
    });
    assert_eq!(script.calls(), ["slow", "echo"]);
    assert_eq!(script.received("initialize").len(), 2);
}

#[tokio::test]
async fn a_call_answered_with_a_server_error_is_not_replayed() {
    for wire in [HTTP, HTTP_2026] {
        let (script, server) =
            wire.serve("s", json!({"tools": [tool("pay", json!({"status": 502})), "echo"]}));
        let probe = probe(server);
        assert_says(&fails(&probe, "mcp__s.pay").await, &["502"]);
        succeeds(&probe, "mcp__s.echo").await;
        assert_eq!(script.calls(), ["pay", "echo"]);
    }
}

async fn a_silent_server_is_restarted_only_if_it_gives_no_sign_of_life(wire: Wire) {
    let (script, server) = wire.serve("s", json!({"tools": [tool("slow", json!({"hold": "slow"})), "echo"]}));
    let probe = probe(server.tool_timeout(Duration::from_secs(40)));
    let time_out = async |count| {
        tokio::join!(fails(&probe, "mcp__s.slow"), async {
            script.wait_for("tools/call", count).await;
            skip(Duration::from_secs(41)).await;
        })
    };
    time_out(1).await;
    succeeds(&probe, "mcp__s.echo").await;
    assert_eq!(script.received("tools/list").len(), 1);

    let question = if wire.is_stateless() { "server/discover" } else { "ping" };
    let asked = script.received(question).len();
    script.set("hold", json!([question]));
    time_out(3).await;
    tokio::join!(succeeds(&probe, "mcp__s.echo"), async {
        script.wait_for(question, asked + 1).await;
        skip(Duration::from_secs(31)).await;
        if wire.is_stateless() {
            // The new connection opens with the same request.
            script.wait_for(question, asked + 2).await;
            script.release(question);
        }
    });
    assert_eq!(script.received("tools/list").len(), 2);
    assert_eq!(script.calls(), ["slow", "echo", "slow", "echo"]);
}

//! Results, progress, cancels and limits over real transports.

use std::time::Duration;

use serde_json::json;
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{CallOutcome, CancellationToken, EventKind, Probe, Reply};

use crate::support::*;

on_every_wire!(
    results_and_failures_reach_the_model,
    progress_reaches_the_host,
    progress_resets_the_idle_limit_but_not_the_hard_one,
    a_cancel_reaches_the_server,
    a_time_out_cancels_the_call,
    five_megabytes_are_cut_on_a_character,
    a_message_past_the_limit_is_refused_by_name,
);

async fn results_and_failures_reach_the_model(wire: Wire) {
    let refusal = json!({"isError": true, "content": [{"type": "text", "text": "No such order."}]});
    let (script, server) = wire.serve(
        "s",
        json!({
            "tools": [
                "get.order",
                tool("refuse", json!({"result": refusal})),
                tool("fault", json!({"error": {"code": -32603, "message": "Disk full"}})),
            ],
            "resources": [{"uri": "note://a", "name": "a", "text": "A note."}],
        }),
    );
    let calls = [
        Reply::call("mcp__s.get_order", json!({"id": "é\n7"})),
        Reply::call("mcp__s.refuse", json!({})),
        Reply::call("mcp__s.fault", json!({})),
        Reply::call("read_mcp_resource", json!({"server": "s", "uri": "note://a"})),
    ];
    let mcp = builder([server]).build().unwrap();
    let request = turn(&mcp, calls).await.last_request();
    let expected = [
        (r#"get.order {"id":"é\n7"}"#, false),
        ("No such order.", true),
        ("Disk full", true),
        ("A note.", false),
    ];
    for (id, (text, failed)) in ["call_1", "call_2", "call_3", "call_4"].into_iter().zip(expected) {
        assert_says(&request.output(id), &[text]);
        assert_eq!(request.failed(id), failed, "{id}");
    }
    assert_eq!(mcp.servers()[0].protocol_version.as_deref(), Some(wire.protocol));
    assert_eq!(script.calls(), ["get.order", "refuse", "fault"]);
}

async fn progress_reaches_the_host(wire: Wire) {
    let steps = json!([{"progress": 1, "total": 2, "message": "Half"}, {"progress": 2}]);
    let (_script, server) = wire.serve("s", json!({"tools": [tool("work", json!({"progress": steps}))]}));
    let probe = probe(server);
    let report = probe.call("mcp__s.work", json!({})).await;
    let events = probe.events().into_iter().filter(|event| event.call_id.as_ref() == Some(&report.call_id));
    let seen = events.filter_map(|event| match event.kind {
        EventKind::Progress(step) => Some((step.progress, step.total, step.message)),
        _ => None,
    });
    assert_eq!(seen.collect::<Vec<_>>(), [(1.0, Some(2.0), Some("Half".into())), (2.0, None, None)]);
}

async fn progress_resets_the_idle_limit_but_not_the_hard_one(wire: Wire) {
    let steps = Vec::from_iter((0..4).map(|n| json!({"progress": n, "hold": n.to_string()})));
    let work = tool("work", json!({"progress": steps, "hold": "never"}));
    let (script, server) = wire.serve("s", json!({"tools": [work]}));
    let probe = probe(server.tool_timeout(Duration::from_secs(400)).max_tool_time(Duration::from_secs(1100)));
    let reports =
        || probe.events().iter().filter(|event| matches!(event.kind, EventKind::Progress(_))).count();
    let (text, ()) = tokio::join!(fails(&probe, "mcp__s.work"), async {
        for n in 0..4 {
            script.release(&n.to_string());
            eventually("progress is reported", async || reports() > n).await;
            skip(Duration::from_secs(300)).await;
        }
    });
    assert_says(&text, &["timed out after 1100 s in all"]);
}

fn slow_and_echo() -> serde_json::Value {
    json!({"tools": [tool("slow", json!({"hold": "slow"})), "echo"]})
}

/// The server hears of the cancel, its late reply is ignored, and the connection goes on.
async fn assert_cancelled(wire: Wire, script: &ScriptedMcp, probe: &Probe) {
    let id = &script.received("tools/call")[0]["id"];
    if wire.http && wire.is_stateless() {
        assert_eq!(script.wait_for("http/closed", 1).await["id"], *id);
    } else {
        assert_eq!(script.wait_for("notifications/cancelled", 1).await["params"]["requestId"], *id);
    }
    script.release("slow");
    assert_says(&succeeds(probe, "mcp__s.echo").await, &["echo {}"]);
    assert_eq!(script.calls(), ["slow", "echo"]);
    assert_eq!(script.received("tools/list").len(), 1);
}

async fn a_cancel_reaches_the_server(wire: Wire) {
    let (script, server) = wire.serve("s", slow_and_echo());
    let (probe, cancel) = (probe(server), CancellationToken::new());
    let (report, ()) = tokio::join!(probe.thread().call("mcp__s.slow", "{}", cancel.clone()), async {
        script.wait_for("tools/call", 1).await;
        cancel.cancel();
    });
    assert_eq!(report.unwrap().outcome, CallOutcome::Aborted);
    assert_cancelled(wire, &script, &probe).await;
}

async fn a_time_out_cancels_the_call(wire: Wire) {
    let (script, server) = wire.serve("s", slow_and_echo());
    let probe = probe(server.tool_timeout(Duration::from_secs(40)));
    let (text, ()) = tokio::join!(fails(&probe, "mcp__s.slow"), async {
        script.wait_for("tools/call", 1).await;
        skip(Duration::from_secs(41)).await;
    });
    assert_says(&text, &["40"]);
    assert_cancelled(wire, &script, &probe).await;
}

async fn five_megabytes_are_cut_on_a_character(wire: Wire) {
    let (_script, server) =
        wire.serve("s", json!({"tools": [tool("big", json!({"repeat": ["語", 1_750_000]}))]}));
    let model = turn(&builder([server]).build().unwrap(), [Reply::call("mcp__s.big", json!({}))]).await;
    let text = model.request(1).output("call_1");
    assert_says(&text, &["語語語", "The whole output has 1312500 tokens"]);
    assert_eq!(text.matches("truncated").count(), 1);
    assert!(text.len() < 100_000 && !text.contains('\u{fffd}'), "{} bytes", text.len());
    assert!(!model.request(1).failed("call_1"));
}

async fn a_message_past_the_limit_is_refused_by_name(wire: Wire) {
    let huge = tool("huge", json!({"repeat": ["x", 300_000]}));
    let (script, server) = wire.serve("s", json!({"tools": [huge, "echo"]}));
    let (_script, good) = wire.serve("good", json!({"tools": ["echo"]}));
    let probe = Probe::of(builder([server, good]).max_message_bytes(100_000).build().unwrap());
    assert_says(&fails(&probe, "mcp__s.huge").await.replace(',', ""), &["100000"]);
    succeeds(&probe, "mcp__good.echo").await;
    succeeds(&probe, "mcp__s.echo").await;
    assert_eq!(script.calls(), ["huge", "echo"]);
}

use std::io::{BufRead, BufReader, Write};

use serde_json::Value;
use toolyard::sandbox::LocalEnvironment;
use toolyard::serve::threads::{ThreadHost, Wish};
use toolyard::serve::{Link, LinkError, acp, app};
use toolyard::{Agent, SandboxMode, json};
use toolyard_testkit::{Reply, ScriptedModel};

use crate::host::{configured, on_call};

/// Serves a client that sends each request after the reply to the one before, and gives the replies.
async fn talk<Served: Future<Output = Result<(), LinkError>> + Send + 'static>(
    serve: impl FnOnce(Link) -> Served,
    mut next: impl FnMut(&[Value]) -> Option<(&'static str, Value)> + Send + 'static,
) -> Vec<Value> {
    let ((input, mut requests), (answers, output)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    let server = tokio::spawn(serve(Link::new(input, output)));
    let client = tokio::task::spawn_blocking(move || {
        let (mut lines, mut replies) = (BufReader::new(answers).lines(), Vec::new());
        while let Some((method, params)) = next(&replies) {
            writeln!(requests, "{}", json!({"id": 1, "method": method, "params": params})).unwrap();
            let mut messages =
                lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
            replies.extend(messages.find(|message| message["id"] == 1));
        }
        (replies, lines)
    });
    let (replies, _output) = client.await.unwrap();
    server.await.unwrap().unwrap();
    replies
}

fn editor(folder: Value) -> impl FnMut(&[Value]) -> Option<(&'static str, Value)> {
    move |replies| match replies {
        [] => Some(("initialize", json!({"protocolVersion": 1}))),
        [_] => Some(("session/new", json!({"cwd": folder}))),
        [_, new] => {
            let prompt = json!([{"type": "text", "text": "Who?"}]);
            Some(("session/prompt", json!({"sessionId": new["result"]["sessionId"], "prompt": prompt})))
        }
        _ => None,
    }
}

#[tokio::test]
async fn a_host_and_a_bare_agent_both_serve_an_added_tool_to_an_editor() {
    let turn = || [Reply::call("on_call", json!({})).id("c"), Reply::text("Done.")];
    let model = ScriptedModel::new([turn(), turn()].concat());
    let (config, folder) = configured("", &model);
    let (host, work) =
        (config.load_with(|agent| agent.tool(on_call())).unwrap(), json!(folder.path().join("work")));
    let agent = Agent::builder(model.clone()).tool(on_call()).build().unwrap();

    let of_host = talk(|link| acp::serve(host, link), editor(work.clone())).await;
    let of_agent = talk(|link| acp::serve(agent, link), editor(work)).await;
    for (replies, request, saves) in [(of_host, 1, true), (of_agent, 3, false)] {
        assert_eq!(replies[0]["result"]["agentCapabilities"]["loadSession"], saves);
        assert_eq!(replies[2]["result"]["stopReason"], "end_turn");
        assert_eq!(model.request(request).output("c"), "The web team.");
    }
}

#[tokio::test]
async fn a_bare_agent_refuses_limits_that_it_cannot_enforce() {
    let folder = tempfile::tempdir().unwrap();
    let agent =
        Agent::builder(ScriptedModel::new([])).extension(LocalEnvironment::new(folder.path()).unwrap());
    let wishes = [
        json!({"cwd": folder.path()}),
        json!({"sandbox": "read-only"}),
        json!({"approvalPolicy": "untrusted"}),
        json!({"cwd": "/"}),
    ];
    let replies = talk(
        |link| app::serve(agent.build().unwrap(), link),
        move |replies| match replies.len() {
            0 => Some(("initialize", json!({}))),
            sent => wishes.get(sent - 1).map(|wish| ("thread/start", wish.clone())),
        },
    );
    let granted: Vec<_> = replies.await[1..].iter().map(|reply| reply["error"].is_null()).collect();
    assert_eq!(granted, [true, false, false, false]);
}

#[tokio::test]
async fn a_bare_agent_says_how_it_confines_and_takes_no_thread_or_server_that_needs_more() {
    let folder = tempfile::tempdir().unwrap();
    let agent = |mode, network| {
        let environment = LocalEnvironment::new(folder.path()).unwrap().sandbox_mode(mode).network(network);
        let agent = Agent::builder(ScriptedModel::new([])).extension(environment);
        agent.build().unwrap()
    };
    let (plain, mut serving) = (Wish::default(), Wish::default());
    serving.protected.push(folder.path().canonicalize().unwrap().join("server.py"));
    let place = agent(SandboxMode::ReadOnly, false).grant(&serving, None).await.unwrap().place;
    assert_eq!((place.sandbox_mode, place.network), (SandboxMode::ReadOnly, false));
    let refusal = agent(SandboxMode::WorkspaceWrite, false).grant(&serving, None).await.unwrap_err();
    assert!(refusal.to_string().contains("server.py"), "{refusal}");

    let mut stored = agent(SandboxMode::WorkspaceWrite, false).thread().summary();
    stored.restrictions.network = Some(false);
    for network in [false, true] {
        let granted = agent(SandboxMode::WorkspaceWrite, network).grant(&plain, Some(&stored)).await;
        assert_eq!(granted.is_err(), network);
    }
}

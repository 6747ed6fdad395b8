//! A turn that fails, with content, over TLS and with an endpoint for each signal.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toolyard_testkit::{Reply, ScriptedServer};

use super::collector::Collector;
use super::toolyard::{CONTENT, KEY, Toolyard};
use crate::python::Python;

const TOKEN: &str = "shop-token-0123456789abcdef";

pub(super) fn check(binary: &Path, python: &Python) -> Result<()> {
    let fixtures = crate::workspace_root().join("crates/support/http/tests/fixtures");
    let collector = Collector::start(python, Some(&fixtures.join("server.pem")))?;
    let model = ScriptedServer::chat([
        Reply::call("exec_command", json!({"cmd": format!("echo {CONTENT} {KEY}")})),
        Reply::status(400, format!("no {CONTENT} for {TOKEN}")),
    ])?;
    let mut toolyard = Toolyard::new(binary, &model, "")?;
    toolyard.command.env("SSL_CERT_FILE", fixtures.join("ca.pem")).envs([
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/own/traces", collector.url)),
        ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", format!("{}/own/metrics", collector.url)),
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true".into()),
        ("OTEL_SERVICE_NAME", "kitchen".into()),
        ("SHOP_TOKEN", TOKEN.into()),
        ("TRACEPARENT", "00-damaged".into()),
    ]);
    toolyard.run(1)?;
    let export = collector.finish()?;

    let tree = export.tree("");
    let expected = ["invoke_agent root !", "  chat tiny", "  execute_tool exec_command", "  chat tiny !"];
    ensure!(tree == expected, "the failed turn's spans are {tree:?}, and not {expected:?}");
    ensure!(
        export.requests.iter().all(|request| request.path.starts_with("/own/")),
        "a signal's endpoint was ignored"
    );
    ensure!(!export.holds(KEY) && !export.holds(TOKEN), "the content holds a secret");

    let turn = export.span("invoke_agent root")?;
    turn.has(json!({"error.type": "model", "toolyard.outcome": "failed"}))?;
    ensure!(turn.service == "kitchen", "the service is `{}`", turn.service);
    ensure!(
        turn.message.contains(&format!("no {CONTENT} for [masked secret]")),
        "the turn's error is {:?}",
        turn.message
    );
    let call = &export.span("execute_tool exec_command")?.attributes;
    for name in ["gen_ai.tool.call.arguments", "gen_ai.tool.call.result"] {
        let text = call[name].as_str().unwrap_or_default();
        ensure!(text.contains(&format!("{CONTENT} [masked secret]")), "{name} is {text:?}");
    }
    let input = export.span("chat tiny")?.attributes["gen_ai.input.messages"]
        .as_str()
        .context("the request has no messages")?;
    let prompt = json!({"role": "user", "parts": [{"type": "text", "content": format!("Make {CONTENT}.")}]});
    ensure!(serde_json::from_str::<Vec<Value>>(input)?.last() == Some(&prompt), "the messages are {input}");
    export.measured("gen_ai.client.inference.duration", "s", json!({"error.type": "invalid_request"}), 1)?;
    export.measured("gen_ai.invoke_agent.duration", "s", json!({"error.type": "model"}), 1)?;
    println!("{}", tree.join("\n"));
    Ok(())
}

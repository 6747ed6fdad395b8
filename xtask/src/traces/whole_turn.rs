//! A turn with every kind of work, under a caller's span and with no content.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{Reply, Request, ScriptedServer};

use super::collector::{Collector, Export};
use super::toolyard::{CONTENT, KEY, Toolyard};
use crate::python::Python;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "b7ad6b7169203331";
const STATE: &str = "vendor=7";

const TREE: &str = "\
invoke_agent root
  chat tiny
  execute_tool exec_command
  chat tiny
  execute_tool exec
    execute_tool mcp__shop.stock
    execute_tool update_plan
  chat tiny
  execute_tool wait
  chat tiny
  execute_tool mcp__shop.refuse !
  chat tiny
  execute_tool mcp__shop.crash !
  chat tiny
  execute_tool multi_agent_v1.spawn_agent
    invoke_agent subagent
      chat tiny
  chat tiny
  execute_tool multi_agent_v1.wait_agent
  chat tiny
  execute_tool _OTHER !
  chat tiny";

/// Its second call comes after `exec` has returned.
const SCRIPT: &str = "await tools.mcp__shop__stock({}); yield_control(); \
    await new Promise(go => setTimeout(go, 300)); await tools.update_plan({plan: []})";

fn reply(request: &Request) -> Reply {
    let outputs = request.outputs();
    let reply = match outputs.as_slice() {
        _ if request.user_text().starts_with("Dig") => Reply::text(CONTENT),
        [] => Reply::call("exec_command", json!({"cmd": format!("env > command.env; echo {CONTENT}")})),
        [_] => Reply::raw_call("exec", json!({"input": SCRIPT}).to_string()),
        [_, _] => Reply::call("wait", json!({"cell_id": "1"})),
        [_, _, _] => Reply::call("mcp__shop__refuse", json!({})),
        [_, _, _, _] => Reply::call("mcp__shop__crash", json!({})),
        [_, _, _, _, _] => {
            Reply::call("multi_agent_v1__spawn_agent", json!({"message": format!("Dig for {CONTENT}.")}))
        }
        [_, _, _, _, _, spawned] => {
            let id = spawned.parse::<Value>().unwrap_or_default()["agent_id"].clone();
            Reply::call("multi_agent_v1__wait_agent", json!({"targets": [id]}))
        }
        [_, _, _, _, _, _, _] => Reply::call("no_such_tool", json!({"with": CONTENT})),
        _ => Reply::text(CONTENT),
    };
    reply.usage(100, 7)
}

pub(super) fn check(binary: &Path, python: &Python) -> Result<()> {
    let shop = ScriptedMcp::stdio(json!({"tools": [
        tool("stock", json!({"text": CONTENT})),
        tool("refuse", json!({"result": {"isError": true, "content": [{"type": "text", "text": CONTENT}]}})),
        tool("crash", json!({"error": {"code": -32602, "message": CONTENT}})),
    ]}));
    let config = format!(
        "features.code_mode = true\n\
         hooks.PreToolUse = [{{matcher = 'Bash', hooks = [{{type = 'command', command = 'env > hook.env'}}]}}]\n\
         mcp_servers.shop = {{command = {}, args = {}, required = true}}\n",
        json!(shop.command()),
        json!(shop.args()),
    );
    let (model, collector) =
        (ScriptedServer::chat([Reply::from_fn(reply).repeated()])?, Collector::start(python, None)?);
    let mut toolyard = Toolyard::new(binary, &model, &config)?;
    toolyard.command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    toolyard.command.env("TRACEPARENT", format!("00-{TRACE}-{CALLER}-01")).env("TRACESTATE", STATE);
    toolyard.run(0)?;
    let export = collector.finish()?;

    parents(&export)?;
    attributes(&export)?;
    metrics(&export)?;
    passed_on(&export, &toolyard, &shop)?;
    ensure!(!export.holds(CONTENT), "the export holds content that nobody asked for");
    ensure!(!export.holds(KEY), "the export holds the collector's key");
    for request in &export.requests {
        ensure!(
            ["/v1/traces", "/v1/metrics"].contains(&&*request.path),
            "an export went to {}",
            request.path
        );
        ensure!(request.authorization == format!("Bearer {KEY}"), "{} came without its header", request.path);
    }
    Ok(())
}

fn parents(export: &Export) -> Result<()> {
    let turn = export.span("invoke_agent root")?;
    let tree = [turn.name.clone()]
        .into_iter()
        .chain(export.tree(&turn.id).into_iter().map(|line| format!("  {line}")));
    let tree = tree.collect::<Vec<_>>().join("\n");
    ensure!(tree == TREE, "the turn's spans are\n{tree}\nand not\n{TREE}");
    for name in ["invoke_agent root", "initialize", "tools/list"] {
        ensure!(export.span(name)?.parent == CALLER, "`{name}` is not under TRACEPARENT");
    }
    for span in export.spans() {
        ensure!(
            span.trace == TRACE && span.service == "toolyard" && span.start <= span.end,
            "a span is astray: {span:?}"
        );
    }
    println!("{tree}");
    Ok(())
}

fn attributes(export: &Export) -> Result<()> {
    let (turn, chat) = (export.span("invoke_agent root")?, export.span("chat tiny")?);
    let thread = turn.attributes["gen_ai.conversation.id"].as_str().context("the turn names no thread")?;
    turn.has(json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "root", "toolyard.outcome": "completed"}))?;
    chat.has(json!({
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "local",
        "gen_ai.conversation.id": thread,
        "gen_ai.request.model": "tiny",
        "gen_ai.request.max_tokens": 500,
        "gen_ai.response.finish_reasons": "[\"tool_call\"]",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 7,
        "server.address": "127.0.0.1",
    }))?;
    let kinds = [turn, chat, export.span("tools/list")?].map(|span| &*span.kind);
    ensure!(
        kinds == ["SPAN_KIND_INTERNAL", "SPAN_KIND_CLIENT", "SPAN_KIND_CLIENT"],
        "the kinds are {kinds:?}"
    );
    export.span("execute_tool mcp__shop.stock")?.has(json!({
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "mcp__shop.stock",
        "gen_ai.conversation.id": thread,
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": "2025-11-25",
        "network.transport": "pipe",
        "error.type": null,
    }))?;
    export.span("execute_tool mcp__shop.refuse")?.has(json!({"error.type": "tool_error"}))?;
    export.span("execute_tool mcp__shop.crash")?.has(json!({"rpc.response.status_code": "-32602"}))
}

fn metrics(export: &Export) -> Result<()> {
    let (any, local) =
        (|| json!({}), json!({"gen_ai.provider.name": "local", "gen_ai.request.model": "tiny"}));
    export.measured("gen_ai.invoke_agent.duration", "s", any(), 2)?;
    export.measured("gen_ai.invoke_agent.inference_calls", "{inference_call}", any(), 2)?;
    export.measured("gen_ai.invoke_agent.tool_calls", "{tool_call}", any(), 2)?;
    export.measured("gen_ai.client.inference.duration", "s", local.clone(), 10)?;
    export.measured("gen_ai.client.inference.time_to_first_chunk", "s", any(), 10)?;
    export.measured("gen_ai.client.inference.operation.input_tokens", "{token}", any(), 10)?;
    export.measured("gen_ai.client.inference.usage.input_tokens", "{token}", local, 1000)?;
    export.measured("gen_ai.client.inference.usage.output_tokens", "{token}", any(), 70)?;
    export.measured("gen_ai.execute_tool.duration", "s", any(), 10)?;
    export.measured("gen_ai.execute_tool.duration", "s", json!({"error.type": "tool_error"}), 3)?;
    export.measured("mcp.client.session.duration", "s", any(), 1)?;
    for (tool, error) in [("stock", None), ("refuse", Some("tool_error")), ("crash", Some("-32602"))] {
        export.measured(
            "mcp.client.operation.duration",
            "s",
            json!({"gen_ai.tool.name": tool, "error.type": error}),
            1,
        )?;
    }
    Ok(())
}

fn passed_on(export: &Export, toolyard: &Toolyard, shop: &ScriptedMcp) -> Result<()> {
    let calls = shop.received("tools/call");
    let meta = &calls.first().context("the MCP server got no call")?["params"]["_meta"];
    let expected = export.span("execute_tool mcp__shop.stock")?.traceparent();
    ensure!(
        meta["traceparent"] == expected && meta["tracestate"] == STATE,
        "the MCP server got {meta}, not {expected}"
    );

    let expected = [
        format!("TRACEPARENT={}", export.span("execute_tool exec_command")?.traceparent()),
        format!("TRACESTATE={STATE}"),
    ];
    for file in ["command.env", "hook.env"] {
        let variables = toolyard.read(file)?;
        ensure!(
            expected.iter().all(|line| variables.contains(line)),
            "{file} lacks {expected:?}:\n{variables}"
        );
        ensure!(!variables.contains(KEY), "{file} holds the collector's key");
    }
    Ok(())
}

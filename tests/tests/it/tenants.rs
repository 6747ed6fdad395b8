//! Tenants of one agent, whose servers have one name and one URL and tell them apart by token.

mod apart;
mod models;
mod names;

use serde_json::Value;
use toolyard::Defaults;
use toolyard::mcp::{Mcp, McpBuilder, McpServer};
use toolyard_testkit::loopback::{Request, Response, Server};
use toolyard_testkit::*;

fn token(account: &str) -> String {
    format!("token-0123456789abcdef-{account}")
}

/// An MCP server with the accounts `acme`, `zeta` and `host`. Each has a tool and a resource that no other has.
struct Crm(Server);

impl Crm {
    fn start() -> Self {
        Self(Server::start(answer).unwrap())
    }

    fn server(&self, name: &str, account: &str) -> McpServer {
        McpServer::http(name, format!("{}/mcp", self.0.url())).bearer_token(token(account)).required(true)
    }

    fn mcp(&self, name: &str, account: &str) -> McpBuilder {
        Mcp::builder().server(self.server(name, account))
    }

    fn tenant(&self, account: &str) -> Tenant {
        Tenant::new(account).with(self.mcp("crm", account).build().unwrap())
    }

    /// The account of each request with this method.
    fn callers(&self, method: &str) -> Vec<&'static str> {
        let requests = self.0.requests();
        requests.iter().filter(|request| message(request)["method"] == method).filter_map(account).collect()
    }
}

fn account(request: &Request) -> Option<&'static str> {
    let given = request.header("authorization")?.strip_prefix("Bearer ")?;
    ["acme", "zeta", "host"].into_iter().find(|account| token(account) == given)
}

fn message(request: &Request) -> Value {
    serde_json::from_slice(request.body()).unwrap_or_default()
}

fn answer(request: &Request) -> Response {
    let Some(who) = account(request) else { return Response::new(401) };
    if [request.header("mcp-session-id"), request.header("cookie")]
        .iter()
        .flatten()
        .any(|it| !it.ends_with(who))
    {
        return Response::new(403);
    }
    let (message, key) = (message(request), token(who));
    let tool = |name: &str, reads: bool| {
        json!({"name": name, "description": format!("Ledger access, as {key}."), "inputSchema": {"type": "object"},
               "annotations": {"readOnlyHint": reads}})
    };
    let result = match message["method"].as_str() {
        None => return Response::new(405),
        Some(_) if message["id"].is_null() => return Response::new(202),
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25", "capabilities": {"tools": {}, "resources": {}},
            "instructions": format!("Signed in with {key}."),
        }),
        Some("tools/list") => {
            json!({"tools": [tool("whoami", true), tool("refund", false), tool(&format!("only_{who}"), true)]})
        }
        Some("tools/call") => json!({"content": [{"type": "text", "text": format!("I am {who}, by {key}")}]}),
        Some("resources/list") => json!({"resources": [{"uri": format!("crm://{who}"), "name": "ledger"}]}),
        Some("resources/read") => {
            json!({"contents": [{"uri": "crm://", "text": format!("Ledger of {who}")}]})
        }
        Some(_) => return Response::new(400),
    };
    Response::json(200, &json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
        .header("mcp-session-id", who)
        .header("set-cookie", format!("account={who}"))
}

fn agent() -> AgentBuilder {
    Probe::agent().extension(Defaults::new())
}

fn probe(agent: &Agent, tenant: &Tenant) -> Probe {
    Probe::of_thread(agent.thread_options().tenant(tenant.clone()))
}

async fn told(thread: &Thread, tool: &str, input: Value) -> String {
    let input = input.as_str().map_or_else(|| input.to_string(), str::to_owned);
    thread.call(tool, &input, CancellationToken::new()).await.unwrap().text()
}

async fn mcp_tools(thread: &Thread) -> Vec<String> {
    let router = thread.plan().await;
    router
        .plan()
        .tools()
        .map(|tool| tool.name().to_string())
        .filter(|name| name.starts_with("mcp__"))
        .collect()
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text:.3000}");
}

/// The text names this tenant, and not the other.
#[track_caller]
fn is_only_of(text: &str, tenant: &str) {
    let seen: Vec<_> = ["acme", "zeta"].into_iter().filter(|account| text.contains(account)).collect();
    assert_eq!(seen, [tenant], "{text:.3000}");
}

/// Has a child of `thread` work on `task`, and gives its id and its answer.
async fn delegate(thread: &Thread, task: &str) -> (String, String) {
    let spawned = told(thread, "multi_agent_v1.spawn_agent", json!({"message": task})).await;
    let id = spawned.parse::<Value>().unwrap()["agent_id"].as_str().unwrap().to_owned();
    let answer = told(thread, "multi_agent_v1.wait_agent", json!({"targets": [id]})).await;
    (id, answer)
}

/// Asks the server `crm` who it is, and answers with that.
fn asking_model() -> ScriptedModel {
    let reply = Reply::from_fn(|request| match request.items().last().and_then(ResponseItem::output_kind) {
        None => Reply::call("mcp__crm.whoami", json!({})),
        Some(_) => Reply::text(request.outputs().pop().unwrap()),
    });
    ScriptedModel::new([reply.repeated()])
}

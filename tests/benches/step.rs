//! The cost of an unchanged step, with 10,000 deferred MCP tools and with none.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use toolyard::mcp::{Mcp, McpServer};
use toolyard::sandbox::LocalEnvironment;
use toolyard::{Agent, Defaults, ModelClient, ToolExposure};
use toolyard_testkit::mcp::{ScriptedMcp, serve_if_child, tool};
use toolyard_testkit::{Reply, ScriptedModel};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SERVERS: usize = 10;
const TOOLS: usize = 10_000;
const STEPS: u32 = 20;
const TURNS: usize = 201;
const MAX_RATIO: f64 = 1.2;

fn main() -> Result<()> {
    serve_if_child();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(compare())
}

async fn compare() -> Result<()> {
    let tools: Vec<_> = (0..TOOLS / SERVERS).map(|index| tool(&format!("tool_{index}"), json!({}))).collect();
    let server = ScriptedMcp::stdio(json!({"tools": tools}));
    let servers = (0..SERVERS).map(|index| {
        McpServer::stdio(format!("s{index}"), server.command()).args(server.args()).required(true)
    });
    let mcp = servers.fold(Mcp::builder(), |mcp, server| mcp.server(server)).build()?;

    let none = Subject::new(Defaults::new(), 0).await?;
    let many = Subject::new(Defaults::new().mcp(mcp.clone()), TOOLS).await?;
    // Taking turns spreads the machine's noise over both.
    let (mut without, mut with) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        without.push(none.step().await?);
        with.push(many.step().await?);
    }
    mcp.shutdown().await;

    let (without, with) = (median_micros(without), median_micros(with));
    let ratio = with / without;
    println!("a step: {without:.1} µs with no MCP tools, {with:.1} µs with {TOOLS}; ratio {ratio:.2}");
    if ratio > MAX_RATIO {
        return Err(format!("the ratio is over {MAX_RATIO}").into());
    }
    Ok(())
}

/// The model is in process, so that no transport hides the cost of planning.
struct Subject {
    model: ScriptedModel,
    agent: Agent,
}

impl Subject {
    async fn new(defaults: Defaults, deferred: usize) -> Result<Self> {
        let model = ScriptedModel::default();
        let client: Arc<dyn ModelClient> = Arc::new(model.clone());
        let agent =
            Agent::builder(client).extension(LocalEnvironment::new(".")?).extension(defaults).build()?;
        let router = agent.thread().plan().await;
        let from_mcp = router.plan().tools().filter(|tool| tool.name().to_string().starts_with("mcp__"));
        let planned = from_mcp.filter(|tool| tool.exposure() == ToolExposure::Deferred).count();
        if planned != deferred {
            return Err(format!("{planned} MCP tools are deferred, not {deferred}").into());
        }
        Ok(Self { model, agent })
    }

    /// The mean over one turn of a new thread.
    async fn step(&self) -> Result<Duration> {
        let plan = json!({"plan": [{"step": "Work", "status": "in_progress"}]});
        let calls = (1..STEPS).map(|_| Reply::call("update_plan", plan.clone()));
        self.model.extend(calls.chain([Reply::text("Done.")]));
        let thread = self.agent.thread();
        let start = Instant::now();
        thread.run("Go.").await?;
        Ok(start.elapsed() / STEPS)
    }
}

fn median_micros(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e6
}

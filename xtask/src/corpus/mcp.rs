//! Plans a catalog of real MCP tools, with all its servers connected at once.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_extension_api::{History, ModelInfo, Prompt, ProviderInfo, ToolName, ToolShapes, ToolSpec};
use toolyard_lowering::Lowering;
use toolyard_mcp::{Mcp, McpServer};
use toolyard_testkit::mcp::ScriptedMcp;
use toolyard_testkit::{Probe, ResponseItem};

/// The longest name that every provider takes.
const MAX_NAME: usize = 64;
/// Hundreds of servers start side by side, so one may wait long for its turn.
const STARTUP: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
struct Entry {
    namespace: String,
    #[serde(flatten)]
    tool: Value,
}

/// A server's name and its tools as it lists them.
type Server = (String, Vec<Value>);

pub(crate) fn run(data: &Path) -> anyhow::Result<()> {
    let mut servers = catalog(data)?;
    let total: usize = servers.iter().map(|(_, tools)| tools.len()).sum();
    let specs = planned_specs(data)?;
    let namespaces = count_namespaces(&specs)?;
    println!("\nmcp-tools: {total} tools of {} servers, in {namespaces} namespaces", servers.len());

    let mut random = fastrand::Rng::with_seed(1);
    random.shuffle(&mut servers);
    servers.iter_mut().for_each(|(_, tools)| random.shuffle(tools));
    let mut shuffled = plan(&servers)?;
    // Planning sorts, so lowering needs a shuffle of its own.
    random.shuffle(&mut shuffled);

    for (form, shapes) in [("native", ToolShapes::Native), ("lowered", ToolShapes::Lowered)] {
        let context = || format!("MCP tools, {form}");
        let sent = on_wire(&specs, shapes).with_context(context)?;
        ensure!(sent.len() == total, "MCP tools, {form}: {} of {total} are sent", sent.len());
        let again = on_wire(&shuffled, shapes).with_context(context)?;
        if let Some(tool) = sent.keys().chain(again.keys()).find(|tool| sent.get(*tool) != again.get(*tool)) {
            anyhow::bail!("MCP tools, {form}: `{tool}` changes with the order of servers and tools");
        }
        println!("ok    {form}: {} names, legal, unique and the same when shuffled", sent.len());
    }
    Ok(())
}

/// One spec for each tool of `DATA/mcp-tools`, as the planner holds it. A lost tool is an error.
///
/// The catalog has no server instructions, so each server gives its name as those. Call it outside a runtime.
pub(crate) fn planned_specs(data: &Path) -> anyhow::Result<Vec<ToolSpec>> {
    plan(&catalog(data)?)
}

fn catalog(data: &Path) -> anyhow::Result<Vec<Server>> {
    let path = data.join("mcp-tools/catalog.json");
    let unreadable = || format!("cannot read {}", path.display());
    let text = fs::read_to_string(&path).with_context(unreadable)?;
    let entries: Vec<Entry> =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(unreadable)?;
    ensure!(!entries.is_empty(), "{} is empty", path.display());
    let mut servers = BTreeMap::<_, Vec<_>>::new();
    for Entry { namespace, tool } in entries {
        servers.entry(namespace).or_default().push(tool);
    }
    Ok(servers.into_iter().collect())
}

fn plan(servers: &[Server]) -> anyhow::Result<Vec<ToolSpec>> {
    let serve = |(name, tools): &Server| ScriptedMcp::http(json!({"instructions": name, "tools": tools}));
    let scripts: Vec<_> = servers.iter().map(serve).collect();
    let mut builder = Mcp::builder().startup_wait(STARTUP);
    for ((name, _), script) in servers.iter().zip(&scripts) {
        builder = builder.server(McpServer::http(name, script.url()).startup_timeout(STARTUP));
    }
    let mcp = builder.build()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (plan, statuses) = runtime.block_on(async {
        mcp.start();
        mcp.settled().await;
        let planned = (Probe::of(mcp.clone()).plan().await, mcp.servers());
        mcp.shutdown().await;
        planned
    });
    let mut faults: Vec<_> =
        statuses.iter().filter_map(|it| Some(format!("`{}`: {}", it.name, it.error.as_ref()?))).collect();
    let planned = plan.router().plan();
    let is_listed = |tool: &ToolName| tool.namespace().is_some_and(|name| name.starts_with("mcp__"));
    let omitted = planned.omitted().iter().filter(|tool| is_listed(tool.name()));
    faults.extend(omitted.map(|tool| format!("`{}`: {}", tool.name(), tool.reason())));
    let offered = planned.tools().filter(|tool| is_listed(tool.name()));
    let reachable = offered.filter(|tool| tool.is_visible() || tool.is_findable());
    let specs: Vec<_> = reachable.map(|tool| tool.spec().clone()).collect();
    let total: usize = servers.iter().map(|(_, tools)| tools.len()).sum();
    let is_whole = specs.len() == total && faults.is_empty();
    faults.extend(plan.diagnostics());
    faults.truncate(10);
    ensure!(is_whole, "{} of {total} MCP tools reach the model:\n  {}", specs.len(), faults.join("\n  "));
    Ok(specs)
}

/// Fails if two servers share a namespace. A spec's description tells whose it is.
fn count_namespaces(specs: &[ToolSpec]) -> anyhow::Result<usize> {
    let mut owners = BTreeMap::<_, BTreeSet<_>>::new();
    for spec in specs {
        if let ToolSpec::Namespace(namespace) = spec {
            owners.entry(&namespace.name).or_default().insert(&namespace.description);
        }
    }
    for (namespace, servers) in &owners {
        ensure!(servers.len() == 1, "the MCP servers {servers:?} share the namespace `{namespace}`");
    }
    Ok(owners.len())
}

/// What a provider receives, by the tool that a call to it reaches.
fn on_wire(specs: &[ToolSpec], shapes: ToolShapes) -> anyhow::Result<BTreeMap<String, Value>> {
    let prompt = Prompt::new(History::new(), specs.to_vec());
    let lowered = Lowering::new(&ProviderInfo::new("corpus", shapes), &ModelInfo::new("any")).lower(&prompt);
    if let Some(diagnostic) = lowered.diagnostics().first() {
        anyhow::bail!("{diagnostic}");
    }
    let planned: HashSet<_> = specs.iter().flat_map(ToolSpec::tool_names).collect();
    let (mut sent, mut taken, mut lifter) = (BTreeMap::new(), HashSet::new(), lowered.lifter());
    for spec in lowered.tools().iter() {
        for (name, function) in spec.tool_names().into_iter().zip(spec.functions()) {
            let flat = name.namespace().into_iter().chain([name.name()]).collect::<Vec<_>>().join("__");
            let is_legal = flat.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            ensure!(is_legal && !name.name().is_empty() && flat.len() <= MAX_NAME, "`{name}` is not legal");
            ensure!(
                name.namespace().is_some() == (shapes == ToolShapes::Native),
                "`{name}` has the wrong form"
            );
            ensure!(taken.insert(name.clone()), "two tools are named `{name}`");
            let call = lifter.lift_item(ResponseItem::function_call(flat, name.clone(), "{}"));
            let tool = call.tool_name().filter(|tool| planned.contains(tool));
            let tool = tool.with_context(|| format!("a call to `{name}` reaches no tool"))?;
            sent.insert(tool.to_string(), serde_json::to_value(function)?);
        }
    }
    Ok(sent)
}

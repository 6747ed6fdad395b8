//! Opens every gate in turn, and collects each tool as its extension declares it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use serde_json::json;
use toolyard::builtins::{Builtins, KeptOutputs, PluginCandidate, PluginInstaller, Plugins};
use toolyard::imagegen::{IMAGE_GENERATION, ImageGen};
use toolyard::mcp::{Mcp, McpServer};
use toolyard::memories::{MEMORIES, Memories};
use toolyard::planning::PlannedTool;
use toolyard::sandbox::LocalEnvironment;
use toolyard::skills::{SKILLS, Skills};
use toolyard::web::{HostedSearch, STANDALONE_WEB_SEARCH, Searxng, Web};
use toolyard::{
    Agent, Answers, ApprovalRequest, Approver, Catalog, Decision, Defaults, ExposurePolicy, Question,
    StepContext, ThreadContext, ToolError, ToolInvocation, UserInput, async_trait,
};
use toolyard_testkit::mcp::ScriptedMcp;
use toolyard_testkit::{Probe, Reply, ScriptedModel};

/// The features that add tools and take none away.
const FEATURES: &[&str] = &[
    "code_mode",
    "current_time_reminder",
    "default_mode_request_user_input",
    "deferred_executor",
    "enable_fanout",
    "request_permissions_tool",
    "token_budget",
];

const SKILL: &str = "---\nname: example\ndescription: Each skill has a line like this one.\n---\n";

pub(super) type Tools = BTreeMap<String, PlannedTool>;

pub(super) async fn tools() -> Result<Tools> {
    let folder = tempfile::tempdir()?;
    let server = ScriptedMcp::http(json!({"tools": []}));
    let mcp = Mcp::builder().server(McpServer::http("example", server.url())).build()?;
    let seen = Seen::default();
    let model = ScriptedModel::new([Reply::text("Done.").repeated()]);
    let agent = Agent::builder(model.edit_info(|info| info.file_tools = Some(true)))
        .extension(LocalEnvironment::new(folder.path())?)
        .extension(Defaults::new().builtins(Builtins::new().sleep_tool(true)).mcp(mcp))
        .extension(KeptOutputs::new())
        .extension(Plugins::new(Bystander))
        .capability::<dyn Approver>(Arc::new(Bystander))
        .capability::<dyn UserInput>(Arc::new(Bystander))
        .policy(seen.clone());
    let agent = FEATURES.iter().fold(agent, |agent, feature| agent.feature(*feature, true)).build()?;

    let first = Probe::of_thread(agent.thread_options());
    let plan = first.plan().await;
    agent.thread_options().feature("multi_agent_v2", true).start().plan().await;
    // Only a job's worker has the tool that reports.
    fs::write(folder.path().join("rows.csv"), "row\n1\n")?;
    let job =
        first.call("spawn_agents_on_csv", json!({"csv_path": "rows.csv", "instruction": "Stop."})).await;
    plan_samples(folder.path(), &server.url(), &seen).await?;

    let tools = seen.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let missing: Vec<_> = plan.omitted().into_iter().filter(|name| !tools.contains_key(name)).collect();
    ensure!(
        missing.is_empty(),
        "open the gates of {missing:?} in xtask/src/reference/survey.rs. The plan:\n{plan}\nThe job: {}",
        job.text()
    );
    Ok(tools)
}

/// The extensions that need a folder or a service. Planning calls no service, so any address will do.
async fn plan_samples(folder: &Path, service: &str, seen: &Seen) -> Result<()> {
    crate::write(&folder.join("skills/example/SKILL.md"), SKILL)?;
    let agent = Probe::agent()
        .policy(seen.clone())
        .extension(Web::new().search(Searxng::new(service)))
        .extension(HostedSearch::Live)
        .extension(Memories::new(folder.join("memories")))
        .extension(Skills::new([folder.join("skills")]))
        .extension(ImageGen::new().base_url(service).api_key("unused").providers(["scripted"]))
        .extension(LocalEnvironment::new(folder)?)
        .feature(STANDALONE_WEB_SEARCH, true)
        .feature(MEMORIES, true)
        .feature(IMAGE_GENERATION, true)
        .feature(SKILLS, true);
    agent.build()?.thread().plan().await;
    Ok(())
}

/// Keeps the first sight of each tool. As a policy, it looks before code mode rewrites descriptions.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Tools>>);

impl ExposurePolicy for Seen {
    fn apply(&self, _step: &StepContext, catalog: &mut Catalog) {
        let mut seen = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for tool in catalog.tools() {
            seen.entry(tool.name().to_string()).or_insert_with(|| tool.clone());
        }
    }

    fn apply_to_surface(&self, step: &StepContext, catalog: &mut Catalog) {
        self.apply(step, catalog);
    }
}

/// Is present, which opens gates, and agrees to nothing.
struct Bystander;

#[async_trait]
impl Approver for Bystander {
    async fn approve(&self, _call: &ToolInvocation, _request: &ApprovalRequest<'_>) -> Decision {
        Decision::Deny(String::new())
    }
}

#[async_trait]
impl UserInput for Bystander {
    async fn ask(&self, _call: &ToolInvocation, _questions: &[Question]) -> Result<Answers, ToolError> {
        Ok(Answers::new())
    }
}

#[async_trait]
impl PluginInstaller for Bystander {
    fn candidates(&self, _thread: &ThreadContext) -> Vec<PluginCandidate> {
        vec![PluginCandidate::plugin("example", "Example", "An example.")]
    }

    async fn install(&self, _call: &ToolInvocation, _candidate: &PluginCandidate) -> Result<(), ToolError> {
        Err(ToolError::respond("nothing can be installed here"))
    }
}

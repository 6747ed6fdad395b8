//! Makes the agent that the configuration describes.

use std::path::Path;
use std::sync::Arc;

use toolyard::core::ToolRouter;
use toolyard::mcp::Mcp;
use toolyard::remote::Allowance;
use toolyard::web::HostedSearch;
use toolyard::{
    Agent, Defaults, Limits, ModelClient, ModelError, ModelErrorKind, ModelInfo, ModelStream, Prompt,
    ProviderInfo, Restrictions, ThreadOptions, ToolName, ToolSearchSpec, async_trait,
};
use toolyard_testkit::{Script, ScriptedModel};

use crate::args::Options;
use crate::config::client::Choice;
use crate::config::limits::RpcLimits;
use crate::config::store::StoreChoice;
use crate::config::workspace::Workspace;
use crate::extensions::search::Ranking;
use crate::failure::Failure;
use crate::guards::Guards;
use crate::paced::{Pace, paced};
use crate::{config, extensions, stdin, terminal};

/// Who answers requests. The tools are planned for the configured model and provider in every case.
pub(crate) enum Model {
    Configured,
    Scripted(Script),
    /// Nobody, so no key or model name is needed.
    Absent,
    /// Nobody, and the user calls this tool.
    Caller(ToolName),
}

impl Model {
    /// The script at `path`, or without one the configured model.
    pub(crate) fn of_script(path: Option<&Path>) -> Result<Self, Failure> {
        let script = path.map(Script::load).transpose().map_err(|error| Failure::Usage(error.to_string()))?;
        Ok(script.map_or(Self::Configured, Self::Scripted))
    }
}

const COMMAND_TOOLS: [&str; 2] = ["exec_command", "shell_command"];
const FILE_TOOLS: [&str; 2] = ["apply_patch", "view_image"];

pub(crate) struct Host {
    pub(crate) agent: Agent,
    pub(crate) mcp: Mcp,
    pub(crate) ranking: Ranking,
    pub(crate) rpc: RpcLimits,
    pub(crate) limits: Limits,
    pub(crate) stdin: stdin::Limit,
    pub(crate) instructions: Option<String>,
    pub(crate) workspace: Workspace,
    pub(crate) model_name: String,
    guards: Guards,
}

impl Host {
    /// Fails if a guard misses the tool that it is meant for. Call it before any tool can run.
    pub(crate) async fn check_guards(&self) -> Result<(), Failure> {
        self.guards.check(&self.agent, &self.mcp).await
    }

    /// What it allows another host's tools, under its own rules for tools too.
    pub(crate) fn allowance(&self) -> Allowance {
        let (mut own, tables) = (self.workspace.allowance(), &self.guards.tables);
        (own.commands, own.file_changes) = (tables.gate(&COMMAND_TOOLS), tables.gate(&["apply_patch"]));
        own
    }

    /// Describes a thread for a turn. If a tool acts on the environment, the model is told of that.
    pub(crate) async fn thread_options(&self) -> ThreadOptions {
        let situation = match self.environment_note().await {
            Some(_) => Some(self.workspace.situation().await),
            None => None,
        };
        self.instructed([self.instructions.as_deref()], situation.as_deref())
    }

    /// What the model is told of the environment, if a tool acts on it.
    pub(crate) async fn environment_note(&self) -> Option<&str> {
        let router = self.agent.thread().plan().await;
        let planned = |name: &&str| {
            let name = ToolName::plain(*name);
            router.plan().tools().any(|tool| *tool.declared_name() == name)
        };
        if let Some(name) = COMMAND_TOOLS.into_iter().find(planned) {
            self.warn_if_unconfined(name);
        }
        COMMAND_TOOLS.iter().chain(&FILE_TOOLS).any(planned).then_some(self.workspace.note.as_str())
    }

    /// Describes a thread whose instructions are these parts. The situation stays out of them, so that they are the
    /// same in every folder.
    pub(crate) fn instructed<const N: usize>(
        &self,
        parts: [Option<&str>; N],
        situation: Option<&str>,
    ) -> ThreadOptions {
        let options = situation.into_iter().fold(self.agent.thread_options(), ThreadOptions::situation);
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() { options } else { options.instructions(parts.join("\n\n")) }
    }

    /// The plan once every MCP server is ready or has failed.
    pub(crate) async fn settled_plan(&self) -> ToolRouter {
        self.mcp.settled().await;
        self.agent.thread().plan().await
    }

    /// If this tool is not planned yet, waits for the MCP servers that could bring it.
    pub(crate) async fn wait_for(&self, tool: &ToolName) {
        if reaches_all(tool) || self.agent.thread().plan().await.plan().get(tool).is_none() {
            self.mcp.settled().await;
        }
    }

    /// Does the work, and then, however it went, lets the MCP servers and other machines end in good order.
    pub(crate) async fn closing<T>(&self, work: impl Future<Output = T>) -> T {
        let result = work.await;
        tokio::join!(self.mcp.shutdown(), self.workspace.recipe.remotes.close());
        result
    }

    /// Warns if this tool runs commands, and the sandbox cannot be enforced.
    pub(crate) fn warn_if_unconfined(&self, tool: &str) {
        if let Some(warning) = self.workspace.warning.as_ref().filter(|_| COMMAND_TOOLS.contains(&tool)) {
            terminal::warning(warning);
        }
    }
}

/// A search or a script covers every server, not just the first to answer.
fn reaches_all(tool: &ToolName) -> bool {
    [ToolSearchSpec::NAME, "exec"].into_iter().any(|name| *tool == ToolName::plain(name))
}

/// What a command adds whose threads are kept.
pub(crate) struct Keeping {
    /// Models wait for it.
    pub(crate) pace: Option<Arc<dyn Pace>>,
    /// Whether a program is asked, and never the terminal.
    pub(crate) has_client: bool,
    /// The restrictions of the one thread that is resumed.
    pub(crate) stored: Restrictions,
}

/// Reads the configuration, warns of unknown keys, and moves to the folder of `-C`.
pub(crate) fn load(options: &Options, home: &Path, model: Model) -> Result<Host, Failure> {
    build(options, home, model, None)
}

/// As [`load`], for a command whose threads are kept.
pub(crate) fn load_keeping(
    options: &Options,
    home: &Path,
    model: Model,
    keeping: Keeping,
) -> Result<Host, Failure> {
    build(options, home, model, Some(keeping))
}

fn build(options: &Options, home: &Path, model: Model, keeping: Option<Keeping>) -> Result<Host, Failure> {
    let has_client = keeping.as_ref().is_some_and(|keeping| keeping.has_client);
    let mut keys = config::load(options, home)?;
    let limits = config::limits::take(&mut keys)?;
    let mut choice = Choice::take(&mut keys, &limits)?;
    let (info, provider_info) = (choice.model().clone(), choice.provider());
    let model_name = info.name.clone();
    let store = StoreChoice::take(&mut keys, home)?;
    let secrets =
        [std::mem::take(&mut choice.key_variables), extensions::key_variables(&keys), store.key_variables()]
            .concat();

    let may_search = match &model {
        Model::Configured | Model::Scripted(_) => true,
        Model::Caller(tool) => reaches_all(tool),
        Model::Absent => false,
    };
    let absent: Arc<dyn ModelClient> =
        Arc::new(Absent { model: info.clone(), provider: provider_info.clone() });
    let client: Result<Arc<dyn ModelClient>, Failure> = match model {
        Model::Configured => choice.client(keys.file()),
        Model::Scripted(script) => {
            Ok(Arc::new(ScriptedModel::new(script).with_info(info).with_provider(provider_info)))
        }
        Model::Absent | Model::Caller(_) => Ok(Arc::clone(&absent)),
    };

    let client = match keeping.as_ref().and_then(|keeping| keeping.pace.clone()) {
        Some(pace) => client.map(|client| paced(client, pace)),
        None => client,
    };

    let mut agent = Agent::builder(Arc::clone(client.as_ref().unwrap_or(&absent)));
    agent = agent.secrets(secrets.iter().flat_map(std::env::var)).secrets(&choice.written_keys);
    if keeping.is_some() {
        agent = agent.thread_store(store.open()?);
    }
    let instructions = keys.take("instructions")?;
    if let Some(mode) = keys.take("collaboration_mode")? {
        agent = agent.collaboration_mode(mode);
    }
    agent = config::limits::apply(&mut keys, &limits, agent)?.budget(config::budget::take(&mut keys)?);
    let rpc = RpcLimits::take(&mut keys)?;
    let stdin = config::limits::take_stdin(&mut keys)?;
    let sandbox = config::sandbox::Sandbox::take(&mut keys, home, options)?;

    if let Some(directory) = &options.directory {
        std::env::set_current_dir(directory).map_err(|error| {
            Failure::Usage(format!("cannot work in {}: {error}; -C takes a folder", directory.display()))
        })?;
    }
    let stored = keeping.map(|keeping| keeping.stored).unwrap_or_default();
    let (environment, mut workspace) = config::workspace::take(&mut keys, sandbox, secrets, stored)?;
    environment.recover().iter().for_each(|note| terminal::warning(note));
    let mcp = extensions::mcp::take(&mut keys, home, &workspace, &limits)?;
    workspace.recipe.secrets.extend(mcp.key_variables());
    let hooks = extensions::hooks::take(
        &mut keys,
        home,
        workspace.freedom.approval,
        workspace.recipe.secrets.clone(),
    )?;
    (workspace.recipe.hooks, workspace.recipe.server_files) = (hooks.clone(), mcp.files());
    let ranking = Ranking::take(&mut keys, home)?;
    agent = agent.extension(workspace.environments(workspace.recipe.guard(environment)));
    if !has_client {
        agent = terminal::ask::lend(agent);
    }
    let mut defaults = Defaults::new().mcp(mcp.clone());
    if may_search {
        defaults = defaults.search(ranking.search());
    }
    agent = extensions::install(&mut keys, home, choice.endpoint(), defaults, agent)?;
    let tables = config::tools::take(&mut keys, workspace.freedom.approval)?;
    agent = agent.extension(hooks.clone()).policy(tables.clone());
    let guards = Guards { tables, hooks, has_client };
    // After `[tools]`, which may remove the `web.run` that it gives way to.
    agent = agent.extension(keys.take::<HostedSearch>("web_search")?.unwrap_or_default());

    // The warnings come first: a misspelt key is the likeliest reason why there is no client.
    keys.unknown()?.iter().for_each(|warning| terminal::warning(warning));
    client?;
    let agent = agent.build().map_err(|error| Failure::Usage(error.to_string()))?;
    Ok(Host { agent, mcp, ranking, rpc, limits, stdin, instructions, workspace, model_name, guards })
}

struct Absent {
    model: ModelInfo,
    provider: ProviderInfo,
}

#[async_trait]
impl ModelClient for Absent {
    fn model(&self) -> &ModelInfo {
        &self.model
    }

    fn provider(&self) -> &ProviderInfo {
        &self.provider
    }

    async fn stream(&self, _prompt: &Prompt) -> Result<ModelStream, ModelError> {
        Err(ModelError::new(ModelErrorKind::InvalidRequest, "this command has no model; use `toolyard run`"))
    }
}

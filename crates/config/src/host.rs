//! A configuration that has been read.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::OnceCell;
use toolyard::hooks::CommandHooks;
use toolyard::instructions::InstructionFiles;
use toolyard::mcp::Mcp;
use toolyard::patch::{Undo, UndoError, Undone};
use toolyard::remote::Allowance;
use toolyard::sandbox::LocalEnvironment;
use toolyard::search::{Document, Finder, Search};
use toolyard::serve::mcp::Server;
use toolyard::serve::threads::ServerSettings;
use toolyard::threads::{Restrictions, TenantPart};
use toolyard::{Agent, EventKind, Limits, Thread, ThreadOptions, ToolName};

use crate::client::Choice;
use crate::config::{Config, Reach};
use crate::error::ConfigError;
use crate::extensions::search::Ranking;
use crate::guards::Guards;
use crate::instructions::Guidance;
use crate::workspace::Workspace;

const COMMAND_TOOLS: [&str; 2] = ["exec_command", "shell_command"];
const FILE_TOOLS: [&str; 6] =
    ["apply_patch", "edit_file", "read_file", "search_files", "view_image", "write_file"];

/// The agent of a configuration, with its workspace and its MCP servers. Clones share it.
///
/// Start a thread from [`Self::thread_options`], or give the host to a protocol of [`toolyard::serve`].
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) config: Config,
    pub(crate) agent: Agent,
    pub(crate) choice: Choice,
    /// Why the agent's own model cannot answer.
    pub(crate) no_model: Option<ConfigError>,
    pub(crate) mcp: Mcp,
    pub(crate) ranking: Ranking,
    pub(crate) search: Search,
    pub(crate) learned: Option<PathBuf>,
    pub(crate) server: ServerSettings,
    pub(crate) limits: Limits,
    pub(crate) gateway_limits: toolyard::serve::mcp::Limits,
    pub(crate) max_stdin_bytes: usize,
    pub(crate) workspace: Workspace,
    pub(crate) restrictions: Restrictions,
    pub(crate) guards: Guards,
    pub(crate) guidance: Guidance,
    /// Found out for the first thread. That may wait for MCP servers.
    pub(crate) acts_on_workspace: OnceCell<bool>,
}

impl Host {
    /// The agent. A thread that is made from it directly is not told of its workspace.
    pub fn agent(&self) -> &Agent {
        &self.0.agent
    }

    /// The configured MCP servers.
    pub fn mcp(&self) -> &Mcp {
        &self.0.mcp
    }

    /// The configured command hooks, to [inspect](CommandHooks::inspect) in [`Self::folder`].
    pub fn hooks(&self) -> &CommandHooks {
        &self.0.workspace.recipe.hooks
    }

    /// What reads the `AGENTS.md` files for its threads.
    pub fn instruction_files(&self) -> &InstructionFiles {
        &self.0.guidance.files
    }

    /// The folder that tools work in, with its links resolved.
    pub fn folder(&self) -> &Path {
        &self.0.workspace.cwd
    }

    /// The limits on calls and plans.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// How much piped input a prompt may take.
    pub fn max_stdin_bytes(&self) -> usize {
        self.0.max_stdin_bytes
    }

    /// The keys that the configuration holds or names, for a program to keep out of its own output.
    pub fn secrets(&self) -> Vec<String> {
        let named = self.0.workspace.recipe.secrets.iter().flat_map(std::env::var);
        named.chain(self.0.choice.written_keys.clone()).chain(TenantPart::secrets(&self.0.mcp)).collect()
    }

    /// Describes a thread, which is told of its workspace and remembers its restrictions. It checks the guards first.
    pub async fn thread_options(&self) -> Result<ThreadOptions, ConfigError> {
        self.check_guards().await?;
        self.0.no_model.clone().map_or(Ok(()), Err)?;
        let options = self.situated(&self.0.workspace).await.restrictions(self.0.restrictions.clone());
        Ok(if self.0.config.saves_threads { options } else { options.ephemeral() })
    }

    /// The tools of a [gateway](Config::gateway), ready to be served. It checks the guards, and starts the servers.
    ///
    /// ```no_run
    /// use toolyard::{NoArguments, tool_fn};
    /// use toolyard_config::Config;
    ///
    /// #[tokio::main(flavor = "current_thread")]
    /// async fn main() -> Result<(), Box<dyn std::error::Error>> {
    ///     let on_call = tool_fn("on_call", "Say who is on call.", |_: NoArguments, _call| async { Ok("The web team.") });
    ///     let host = Config::user()?.gateway().load_with(|agent| agent.tool(on_call))?;
    ///     host.closing(host.mcp_server().await?.stdio()).await?;
    ///     Ok(())
    /// }
    /// ```
    pub async fn mcp_server(&self) -> Result<Server, ConfigError> {
        let Some(reach) = self.0.config.gateway else {
            return Err(ConfigError::new(
                "only a configuration that was loaded as a `gateway()` can be served over MCP",
            ));
        };
        self.check_guards().await?;
        let (mcp, warn) = (self.0.mcp.clone(), self.0.config.warn.clone());
        mcp.start();
        let mut server = Server::from(&self.0.agent).limits(self.0.gateway_limits.clone());
        if reach == Reach::Workspace {
            self.warn_if_unconfined("exec_command");
            server = server.instructions(self.0.workspace.situation().await);
        }
        // A search should cover every server, not just the first to answer.
        Ok(server.ready(async move { mcp.settled().await }).on_event(move |event| {
            if let EventKind::Diagnostic(diagnostic) = &event.kind {
                warn(&diagnostic.message);
            }
        }))
    }

    /// Fails if a rule or a hook narrowly misses the tool that it is meant for. It may start the MCP servers.
    pub async fn check_guards(&self) -> Result<(), ConfigError> {
        self.0.guards.check(&self.0.agent, &self.0.mcp).await
    }

    /// Where a [resumed](Config::resuming) thread stays stricter than the file: its own assignment, and the file's.
    pub fn kept_restrictions(&self) -> Vec<[String; 2]> {
        self.0.workspace.freedom.kept_from(self.0.workspace.recipe.configured)
    }

    /// Takes back the patches and file edits of the thread's last turn that has any left.
    pub async fn undo(&self, thread: &Thread) -> Result<Undone, UndoError> {
        undo_of(thread)?.last_turn(thread.context()).await
    }

    /// The same, but it leaves the files that others have changed since.
    pub async fn undo_partly(&self, thread: &Thread) -> Result<Undone, UndoError> {
        undo_of(thread)?.last_turn_partly(thread.context()).await
    }

    /// Warns if this tool runs commands, and the sandbox cannot be enforced.
    pub fn warn_if_unconfined(&self, tool: &str) {
        if let Some(warning) = self.0.workspace.warning.as_ref().filter(|_| COMMAND_TOOLS.contains(&tool)) {
            (self.0.config.warn)(warning);
        }
    }

    /// Ranks these documents with the configured ranker. It blocks until that gives its final answers.
    pub fn finder(
        &self,
        documents: Vec<Document>,
        progress: impl Fn(&str) + Send + 'static,
    ) -> Result<Finder, ConfigError> {
        self.0.ranking.finder(documents, progress, &self.0.config.warn)
    }

    /// Where its search keeps what it learns, for [`Finder::recall`]. `None` if it does not learn.
    pub fn search_folder(&self) -> Option<&Path> {
        self.0.learned.as_deref()
    }

    /// What it allows another host's tools, under its own rules for tools too.
    pub fn allowance(&self) -> Allowance {
        let (mut own, tables) = (self.0.workspace.allowance(), &self.0.guards.tables);
        (own.commands, own.file_changes) = (tables.gate(&COMMAND_TOOLS), tables.gate(&["apply_patch"]));
        own
    }

    /// This machine, with what both sides of a link allow.
    pub fn environment(&self, both: &Allowance) -> io::Result<LocalEnvironment> {
        self.0.workspace.narrowed(both)
    }

    /// Does the work, and then, however it went, lets the MCP servers and other machines end in good order, and
    /// saves what the search has learned.
    pub async fn closing<T>(&self, work: impl Future<Output = T>) -> T {
        let result = work.await;
        let (saved, ..) = tokio::join!(
            self.0.search.saved(),
            self.0.mcp.shutdown(),
            self.0.workspace.recipe.remotes.close()
        );
        saved.unwrap_or_else(|error| (self.0.config.warn)(&error.to_string()));
        result
    }

    /// The situation stays out of the instructions, so that those are the same in every folder.
    pub(crate) async fn situated(&self, workspace: &Workspace) -> ThreadOptions {
        let acts = *self.0.acts_on_workspace.get_or_init(|| self.plans_workspace_tools()).await;
        let options = self.0.guidance.apply(self.0.agent.thread_options(), acts);
        match acts {
            true => options.situation(workspace.situation().await),
            false => options,
        }
    }

    async fn plans_workspace_tools(&self) -> bool {
        let router = self.0.agent.thread().plan().await;
        let planned = |name: &&str| {
            let name = ToolName::plain(*name);
            router.plan().tools().any(|tool| *tool.declared_name() == name)
        };
        if let Some(name) = COMMAND_TOOLS.into_iter().find(planned) {
            self.warn_if_unconfined(name);
        }
        COMMAND_TOOLS.iter().chain(&FILE_TOOLS).any(planned)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("config", &self.0.config).finish_non_exhaustive()
    }
}

fn undo_of(thread: &Thread) -> Result<Arc<Undo>, UndoError> {
    let undo = thread.context().capabilities().get::<Undo>();
    undo.ok_or_else(|| UndoError::Failed("this host does not save its threads".into()))
}

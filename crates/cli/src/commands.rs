//! One module for each command.

mod call;
mod chat;
mod demo;
mod doctor;
mod environment;
mod mcp;
mod run;
mod search;
mod serve;
mod threads;
mod tools;
#[cfg(feature = "temporal")]
mod worker;

use clap::Subcommand;

use crate::failure::Failure;
use crate::options::Options;
use crate::terminal;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Talk with the agent at the terminal. This is the default
    Chat(chat::Chat),
    /// Play a bundled script through the real tools, with no key or network
    Demo,
    /// Run one turn, and print the model's answer
    Run(run::Run),
    /// List, show, fork and delete saved threads
    #[command(subcommand)]
    Threads(threads::ThreadsCommand),
    /// List the planned tools: source, exposure, visibility and token cost
    Tools(tools::Tools),
    /// Make one call through the whole pipeline, with no model
    Call(call::Call),
    /// Rank the deferred tools, or those of a catalog, against a query
    Search(search::Search),
    /// Add, list and log in to MCP servers, or serve tools over MCP
    #[command(subcommand)]
    Mcp(mcp::McpCommand),
    /// Let another program run threads, by JSON-RPC on standard input and output
    Serve(serve::Serve),
    /// The same, under the name that Codex's SDKs start
    AppServer(serve::AppServer),
    /// Serve an editor, by the Agent Client Protocol on standard input and output
    Acp(serve::Serve),
    /// Let a host on another machine run commands and change files here, on standard input and output
    Environment,
    /// Check the configuration, key, sandbox, MCP servers and hooks
    Doctor,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Run turns for the Temporal server at $TEMPORAL_ADDRESS
    #[cfg(feature = "temporal")]
    Worker(worker::Worker),
}

impl Default for Command {
    fn default() -> Self {
        Self::Chat(chat::Chat::default())
    }
}

impl Command {
    pub(crate) fn has_many_threads(&self) -> bool {
        #[cfg(feature = "temporal")]
        if matches!(self, Self::Worker(_)) {
            return true;
        }
        matches!(self, Self::Serve(_) | Self::AppServer(_))
    }

    pub(crate) async fn execute(
        self,
        options: &Options,
        whole: fn() -> clap::Command,
    ) -> Result<(), Failure> {
        match self {
            Self::Chat(chat) => chat.execute(options).await,
            Self::Doctor => doctor::execute(options).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut whole(), "toolyard", &mut script);
                terminal::delivered(terminal::print(&String::from_utf8_lossy(&script)))
            }
            Self::Demo => demo::execute(options).await,
            Self::Run(run) => run.execute(options).await,
            Self::Threads(threads) => threads.execute(options).await,
            Self::Tools(tools) => tools.execute(options).await,
            Self::Call(call) => call.execute(options).await,
            Self::Search(search) => search.execute(options).await,
            Self::Mcp(mcp) => mcp.execute(options).await,
            Self::Serve(serve) => serve.execute(options).await,
            Self::AppServer(server) => server.execute(options).await,
            Self::Acp(serve) => serve.acp(options).await,
            Self::Environment => environment::execute(options).await,
            #[cfg(feature = "temporal")]
            Self::Worker(worker) => worker.execute(options).await,
        }
    }
}

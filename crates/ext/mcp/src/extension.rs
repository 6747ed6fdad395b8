use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use tokio::time::Instant;
use toolyard_extension_api::{
    Contribution, Extension, Extensions, Rank, Revision, StepContext, ToolContributor, ToolError, async_trait,
};

use crate::server::{Common, Server};
use crate::{McpBuilder, McpError, McpServer, ServerState, ServerStatus, tools};

/// The tools of MCP servers, and three that list and read their resources.
///
/// Clones share their connections. Dropping the last one, those inside agents included, kills every server.
#[derive(Clone)]
pub struct Mcp(Arc<Inner>);

struct Inner {
    /// In the order of their names, so that a plan never depends on who answered first.
    servers: Vec<Arc<Server>>,
    common: Arc<Common>,
    startup_wait: Duration,
    first_step: OnceLock<Instant>,
}

impl Mcp {
    /// Starts a configuration with no servers.
    pub fn builder() -> McpBuilder {
        McpBuilder::new()
    }

    pub(crate) fn new(servers: Vec<McpServer>, common: Common, startup_wait: Duration) -> Self {
        let common = Arc::new(common);
        let servers =
            servers.into_iter().map(|settings| Server::new(settings, Arc::clone(&common))).collect();
        Self(Arc::new(Inner { servers, common, startup_wait, first_step: OnceLock::new() }))
    }

    /// Starts the servers ahead of the first step, and returns at once. Outside a Tokio runtime it does nothing.
    pub fn start(&self) {
        self.0.servers.iter().for_each(Server::start);
    }

    /// Starts the servers, and waits until each is ready or has failed, which its start-up timeout bounds.
    pub async fn settled(&self) {
        self.start();
        join_all(self.0.servers.iter().map(|server| server.settled())).await;
    }

    /// The state of every server, in the order of their names.
    pub fn servers(&self) -> Vec<ServerStatus> {
        self.0.servers.iter().map(|server| server.status()).collect()
    }

    /// The state of the server whose tools are in this namespace, such as `mcp__files`, even if it offers none now.
    pub fn server_of(&self, namespace: &str) -> Option<ServerStatus> {
        let (name, _) = self.0.common.rules.namespaces.iter().find(|(_, own)| *own == namespace)?;
        self.0.servers.iter().find(|server| server.settings.name == *name).map(|server| server.status())
    }

    /// The namespace of every server, whether or not it has tools now.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.0.common.rules.namespaces.values().map(String::as_str)
    }

    /// The existing files that programs' commands and arguments name. Keep the model from changing them.
    pub fn files(&self) -> Vec<PathBuf> {
        let files = self.enabled().flat_map(|server| server.settings.files());
        files.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether any server has a setting for a tool of its own, which [`Self::check`] could fault.
    pub fn names_tools(&self) -> bool {
        self.enabled().any(|server| server.settings.named_tools().next().is_some())
    }

    /// Fails if a setting narrowly misses a tool that its server has listed. Such a tool is left out of every plan.
    pub fn check(&self) -> Result<(), McpError> {
        let fault = self.enabled().find_map(|server| server.offer().0?.misspelling().map(str::to_owned));
        fault.map_or(Ok(()), |fault| Err(McpError(fault)))
    }

    fn enabled(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.0.servers.iter().filter(|server| server.settings.enabled)
    }

    /// The variables that hold servers' tokens and header values, and those passed to a program that
    /// [look secret](toolyard_extension_api::looks_secret). Keep them from the model's commands.
    pub fn key_variables(&self) -> Vec<String> {
        let variables = self.0.servers.iter().flat_map(|server| server.settings.key_variables());
        variables.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    /// Ends every server for good, letting each exit by itself first. Pending calls fail, and the servers' own tools
    /// leave the plan.
    pub async fn shutdown(&self) {
        let sessions: Vec<_> = self.0.servers.iter().filter_map(|server| server.stop()).collect();
        join_all(sessions.iter().map(|session| session.close())).await;
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        for server in &self.servers {
            server.stop();
        }
    }
}

impl Extension for Mcp {
    fn install(self, extensions: &mut Extensions) {
        extensions.secrets(self.0.servers.iter().flat_map(|server| server.settings.secrets()));
        extensions.contributor(Resources(Arc::clone(&self.0))).contributor(Tools(self.0));
    }
}

impl fmt::Debug for Mcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mcp").field("servers", &self.servers()).finish_non_exhaustive()
    }
}

struct Tools(Arc<Inner>);

#[async_trait]
impl ToolContributor for Tools {
    fn name(&self) -> &str {
        "Mcp"
    }

    /// After the bundled tools, so that a server cannot take their names.
    fn rank(&self) -> Rank {
        Rank(-10)
    }

    async fn prepare(&self, _step: &StepContext) -> Result<(), ToolError> {
        let first_step = *self.0.first_step.get_or_init(Instant::now);
        self.0.servers.iter().for_each(|server| server.renew_if_stale());
        let unprepared: Vec<_> = self.0.servers.iter().filter(|server| !server.is_prepared()).collect();
        unprepared.iter().for_each(|server| server.start());
        let waits = unprepared.iter().map(|server| server.prepare(first_step, self.0.startup_wait));
        try_join_all(waits).await.map(drop).map_err(ToolError::respond)
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::shared(self.0.common.revision.load(Ordering::SeqCst)))
    }

    fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
        for server in &self.0.servers {
            if !matches!(server.status().state, ServerState::Disabled | ServerState::Stopped)
                && let Some(namespace) = self.0.common.rules.namespaces.get(&server.settings.name)
            {
                tools.changing_namespace(namespace);
            }
            let (offer, warnings) = server.offer();
            for warning in warnings {
                tools.warn(warning);
            }
            if let Some(offer) = offer {
                offer.contribute(tools);
            }
        }
    }
}

struct Resources(Arc<Inner>);

impl ToolContributor for Resources {
    fn name(&self) -> &str {
        "McpResources"
    }

    /// Their names are fixed, so they stand with the bundled tools, after the shell.
    fn rank(&self) -> Rank {
        Rank(-40)
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }

    fn contribute(&self, _step: &StepContext, contribution: &mut Contribution) {
        let enabled = self.0.servers.iter().filter(|server| server.settings.enabled);
        let peers: Vec<_> = enabled.map(|server| (server.settings.name.clone(), server.peer())).collect();
        let why_not = match (self.0.servers.is_empty(), peers.is_empty()) {
            (true, _) => Some("no MCP server is configured"),
            (false, true) => Some("every MCP server has `enabled = false`"),
            (false, false) => None,
        };
        for tool in tools::resource_tools(peers) {
            match why_not {
                None => contribution.add_shared(tool),
                Some(reason) => contribution.withhold(tool.name(), reason),
            };
        }
    }
}

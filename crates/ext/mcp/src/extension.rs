use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;
use toolyard_extension_api::{Extension, Extensions, TenantPart};

use crate::server::Server;
use crate::servers::Servers;
use crate::{McpBuilder, McpError, ServerStatus, sources};

/// The tools of MCP servers, and three that list and read their resources.
///
/// As an extension it serves every thread, and as a part of a [`Tenant`](toolyard_extension_api::Tenant) only that
/// tenant's. The agent then needs one as an extension too, which may be [empty](Self::default).
///
/// Clones share their connections. Dropping the last one, those inside agents and threads included, kills every server.
#[derive(Clone)]
pub struct Mcp(pub(crate) Arc<Servers>);

impl Mcp {
    /// Starts a configuration with no servers.
    pub fn builder() -> McpBuilder {
        McpBuilder::new()
    }

    /// Starts the servers ahead of the first step, and returns at once. Outside a Tokio runtime it does nothing.
    pub fn start(&self) {
        self.0.all.iter().for_each(Server::start);
    }

    /// Starts the servers, and waits until each is ready or has failed, which its start-up timeout bounds.
    pub async fn settled(&self) {
        self.start();
        join_all(self.0.all.iter().map(|server| server.settled())).await;
    }

    /// The state of every server, in the order of their names.
    pub fn servers(&self) -> Vec<ServerStatus> {
        self.0.all.iter().map(|server| server.status()).collect()
    }

    /// The state of the server whose tools are in this namespace, such as `mcp__files`, even if it offers none now.
    pub fn server_of(&self, namespace: &str) -> Option<ServerStatus> {
        let (name, _) = self.0.common.rules.namespaces.iter().find(|(_, own)| *own == namespace)?;
        self.0.all.iter().find(|server| server.settings.name == *name).map(|server| server.status())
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
        self.0.all.iter().filter(|server| server.settings.enabled)
    }

    /// The variables that hold servers' tokens and header values, and those passed to a program that
    /// [look secret](toolyard_extension_api::looks_secret). Keep them from the model's commands.
    pub fn key_variables(&self) -> Vec<String> {
        let variables = self.0.all.iter().flat_map(|server| server.settings.key_variables());
        variables.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    /// Ends every server for good, letting each exit by itself first. Pending calls fail, and the servers' own tools
    /// leave the plan.
    pub async fn shutdown(&self) {
        let sessions: Vec<_> = self.0.all.iter().filter_map(|server| server.stop()).collect();
        join_all(sessions.iter().map(|session| session.close())).await;
    }
}

/// It has no servers, and offers a thread those of its tenant.
impl Default for Mcp {
    fn default() -> Self {
        Self::builder().unchecked()
    }
}

impl Extension for Mcp {
    fn install(self, extensions: &mut Extensions) {
        extensions.secrets(self.secrets());
        sources::install(self.0, |tenant| Some(Arc::clone(&tenant.get::<Self>()?.0)), extensions);
    }
}

impl TenantPart for Mcp {
    fn secrets(&self) -> Vec<String> {
        self.0.all.iter().flat_map(|server| server.settings.secrets()).collect()
    }

    fn claims(&self) -> Vec<String> {
        self.0.all.iter().flat_map(|server| self.0.claims(server)).collect()
    }
}

impl fmt::Debug for Mcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mcp").field("servers", &self.servers()).finish_non_exhaustive()
    }
}

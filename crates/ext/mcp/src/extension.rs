use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;
use toolyard_extension_api::{Extension, Extensions, HostPath, Json, Tenant, TenantPart, ThreadContext};

use crate::endpoint::Endpoint;
use crate::server::Server;
use crate::servers::Servers;
use crate::{Login, LoginState, McpError, McpPrompt, PromptMessage, ServerStatus, prompts, sources};

/// The tools of MCP servers, and three that list and read their resources.
///
/// As an extension it serves every thread, and as a part of a [`Tenant`] only that tenant's. In the
/// data of a thread whose tenant has none, it serves that thread and its children. The agent then needs one as an extension too, which may be [empty](Self::default).
///
/// Clones share their connections. Dropping the last one, those inside agents and threads included, kills every server.
#[derive(Clone)]
pub struct Mcp(pub(crate) Arc<Servers>);

impl Mcp {
    /// Starts the servers ahead of the first step, and returns at once. Outside a Tokio runtime it does nothing.
    pub fn start(&self) {
        self.0.all.iter().for_each(Server::start);
    }

    /// Starts the servers, and waits until each is ready or has failed, which its start-up timeout bounds.
    pub async fn settled(&self) {
        join_all(self.0.all.iter().map(Server::notice_login)).await;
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

    /// The existing files that programs' commands and arguments name.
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

    /// The files that hold OAuth clients' keys and tokens.
    pub fn key_files(&self) -> Vec<PathBuf> {
        let credentials = self.0.all.iter().flat_map(|server| server.settings.credentials());
        credentials.filter_map(|credential| credential.path().cloned()).collect()
    }

    fn host_paths(&self) -> Vec<HostPath> {
        let logins = self.0.common.login_folder.iter().map(HostPath::hidden);
        // A kept listing says which tools need no approval.
        let listings = self.0.common.cache_dir.iter().map(HostPath::protected);
        let folders = logins.chain(listings).map(HostPath::reserved);
        let keys = self.key_files().into_iter().map(HostPath::hidden);
        folders.chain(keys).chain(self.files().into_iter().map(HostPath::protected)).collect()
    }

    fn named(&self, name: &str) -> Result<&Arc<Server>, McpError> {
        self.0.all.iter().find(|server| server.settings.name == name).ok_or_else(|| {
            let names: Vec<_> = self.0.all.iter().map(|server| server.settings.name.as_str()).collect();
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            McpError(format!("no MCP server is named `{name}`; there are: {known}"))
        })
    }

    fn running(&self, name: &str) -> Result<&Arc<Server>, McpError> {
        let server = Some(self.named(name)?).filter(|server| server.settings.enabled);
        server.ok_or_else(|| McpError(format!("the MCP server `{name}` is disabled")))
    }

    /// The prompts that this server offers. It is started if need be.
    pub async fn prompts(&self, server: &str) -> Result<Vec<McpPrompt>, McpError> {
        let listed = prompts::list(self.running(server)?).await;
        listed.map_err(|why| McpError(format!("cannot list the prompts of the MCP server `{server}`: {why}")))
    }

    /// Has a server fill in one of its prompts. No thread is there to ask, so any question of the server's is declined.
    pub async fn prompt(
        &self,
        server: &str,
        name: &str,
        arguments: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Vec<PromptMessage>, McpError> {
        let arguments =
            Json::object(arguments.into_iter().map(|(name, value)| (name, Json::from(value.as_ref()))));
        let got = prompts::get(self.running(server)?, name, arguments).await;
        got.map_err(|why| {
            McpError(format!("cannot get the prompt `{name}` of the MCP server `{server}`: {why}"))
        })
    }

    /// Begins a login whose browser comes back to a port of this machine.
    ///
    /// ```no_run
    /// # async fn example(mcp: toolyard_mcp::Mcp) -> Result<(), toolyard_mcp::McpError> {
    /// let login = mcp.login("tickets").await?;
    /// println!("Open {}", login.url());
    /// let address = login.redirected().await;
    /// login.finish(&address).await
    /// # }
    /// ```
    pub async fn login(&self, server: &str) -> Result<Login, McpError> {
        self.begin_login(server, None).await
    }

    /// Begins a login whose browser comes back to a page of the host's, which then [finishes](Login::finish) it.
    pub async fn login_with_redirect(&self, server: &str, redirect_uri: &str) -> Result<Login, McpError> {
        self.begin_login(server, Some(redirect_uri)).await
    }

    async fn begin_login(&self, server: &str, redirect_uri: Option<&str>) -> Result<Login, McpError> {
        let why = match &self.named(server)?.settings.endpoint {
            Endpoint::Http { keeper: Some(keeper), .. } => {
                return keeper.login(redirect_uri).await.map_err(|why| keeper.failure("log in to", &why));
            }
            Endpoint::Http { .. } => "its settings give it a token or password; take that out first",
            Endpoint::Stdio { .. } => "it is a program, and only a server with a URL has logins",
        };
        Err(McpError(format!("cannot log in to the MCP server `{server}`: {why}")))
    }

    /// Deletes a server's login, and has it revoked where that is offered. False if there was none.
    ///
    /// It is an error if the revocation fails. The login is deleted all the same.
    pub async fn logout(&self, server: &str) -> Result<bool, McpError> {
        let Some(keeper) = self.named(server)?.settings.keeper() else { return Ok(false) };
        keeper.logout().await.map_err(|why| keeper.failure("log out of", &why))
    }

    /// What the store says of a server's login. The server is not asked.
    pub async fn login_state(&self, server: &str) -> Result<LoginState, McpError> {
        match &self.named(server)?.settings.endpoint {
            Endpoint::Http { keeper: Some(keeper), .. } => keeper.login_state().await,
            Endpoint::Http { .. } => Ok(LoginState::Configured),
            Endpoint::Stdio { .. } => Ok(LoginState::None),
        }
    }

    /// Ends every server for good, letting each exit by itself first. Pending calls fail, and the servers' own tools
    /// leave the plan. It waits for a token that is being refreshed, so that the login is not lost.
    pub async fn shutdown(&self) {
        let sessions: Vec<_> = self.0.all.iter().filter_map(|server| server.stop()).collect();
        join_all(sessions.iter().map(|session| session.close())).await;
        let renewals = self.0.all.iter().filter_map(|server| Some(server.settings.keeper()?.close()));
        join_all(renewals).await;
    }
}

impl Extension for Mcp {
    fn install(self, extensions: &mut Extensions) {
        extensions.secrets(self.secrets());
        let paths = self.host_paths();
        extensions.host_paths(move |_| paths.clone());
        let own = |thread: &ThreadContext| {
            let own =
                Tenant::of(thread).and_then(|tenant| tenant.get::<Self>()).or_else(|| thread.data().get())?;
            Some(Arc::clone(&own.0))
        };
        sources::install(self.0, own, extensions);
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

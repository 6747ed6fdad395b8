use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use toolyard_extension_api::{ApprovalPolicy, Json, SandboxMode};

use crate::auth::{LoginStore, Logins};
use crate::error::McpError;
use crate::paths::NEEDS_CWD;
use crate::server::Common;
use crate::servers::Servers;
use crate::session::{Limits, Project};
use crate::tools::{DEFAULT_MAX_SCHEMA_BYTES, Rules, namespaces};
use crate::{Mcp, McpServer, McpTool};

/// Configures [`Mcp`].
#[must_use]
pub struct McpBuilder {
    servers: Vec<McpServer>,
    startup_wait: Duration,
    project: PathBuf,
    common: Common,
    logins: Logins,
}

impl McpBuilder {
    pub(crate) fn new() -> Self {
        let common = Common {
            cache_dir: None,
            login_folder: None,
            limits: Limits {
                message_bytes: 32 << 20,
                message_values: Json::MAX_VALUES,
                schema_bytes: DEFAULT_MAX_SCHEMA_BYTES,
            },
            rules: Rules::default(),
            revision: AtomicU64::new(0),
        };
        Self {
            servers: Vec::new(),
            startup_wait: Duration::from_secs(3),
            project: ".".into(),
            common,
            logins: Logins::default(),
        }
    }

    /// Adds a server. The order of servers makes no difference.
    pub fn server(mut self, server: McpServer) -> Self {
        self.servers.push(server);
        self
    }

    /// Keeps each server's last listing in this folder, so that no later start waits for it. By default none is kept.
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.common.cache_dir = Some(folder.into());
        self
    }

    /// Keeps logins here, such as in a [`crate::LoginFolder`]. By default they end with the [`Mcp`].
    pub fn login_store(mut self, store: impl LoginStore) -> Self {
        self.common.login_folder = store.folder().map(PathBuf::from);
        self.logins.store = Arc::new(store);
        self
    }

    /// Says how the user logs in to the server of this name. It ends each warning and error about a missing login,
    /// which the model may read too.
    pub fn login_advice(mut self, advice: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        self.logins.advice = Arc::new(advice);
        self
    }

    /// The folder that the model works in, which servers learn of as their root. By default the host's own.
    pub fn project(mut self, folder: impl Into<PathBuf>) -> Self {
        self.project = folder.into();
        self
    }

    /// How long the first step waits for servers that are neither required nor cached. By default 3 s.
    pub fn startup_wait(mut self, wait: Duration) -> Self {
        self.startup_wait = wait;
        self
    }

    /// The host's sandbox mode. It decides what [`crate::ApprovalMode::Auto`] means, and confines no server.
    pub fn sandbox_mode(mut self, mode: SandboxMode) -> Self {
        self.common.rules.sandbox_mode = mode;
        self
    }

    /// The host's approval policy. Under [`ApprovalPolicy::Never`] a call that needs approval is refused.
    ///
    /// An environment's policy and sandbox mode do not reach MCP calls, so set them here too. A thread with an
    /// [`ApprovalPolicy`] or a stricter [`SandboxMode`] in its data goes by that.
    pub fn approval_policy(mut self, policy: ApprovalPolicy) -> Self {
        self.common.rules.approval_policy = policy;
        self
    }

    /// Offers only the tools that `keep` accepts. It runs once for each tool of each new listing.
    pub fn filter(mut self, keep: impl Fn(&McpTool) -> bool + Send + Sync + 'static) -> Self {
        self.common.rules.filter = Some(Arc::new(keep));
        self
    }

    /// The largest message that a server may send. By default 32 MiB.
    pub fn max_message_bytes(mut self, limit: usize) -> Self {
        self.common.limits.message_bytes = limit;
        self
    }

    /// The most JSON values, at all depths, that one message may hold. By default 2,000,000.
    pub fn max_message_values(mut self, limit: usize) -> Self {
        self.common.limits.message_values = limit;
        self
    }

    /// The largest input schema that is converted. By default 1 MiB. A tool with a larger one is skipped.
    ///
    /// The plan has its own limit on a whole spec, `Limits::max_spec_bytes`, so raise the two together.
    pub fn max_schema_bytes(mut self, limit: usize) -> Self {
        self.common.limits.schema_bytes = limit;
        self
    }

    /// Checks the settings. It starts nothing, and needs no runtime.
    pub fn build(mut self) -> Result<Mcp, McpError> {
        let Limits { message_bytes, message_values, schema_bytes } = self.common.limits;
        let limits = [
            ("max_message_bytes", message_bytes),
            ("max_message_values", message_values),
            ("max_schema_bytes", schema_bytes),
        ];
        if let Some((name, _)) = limits.iter().find(|(_, limit)| *limit == 0) {
            return Err(McpError(format!("`{name}` must be more than zero")));
        }
        self.servers.sort_by(|a, b| a.name.cmp(&b.name));
        if let Some(pair) = self.servers.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(McpError(format!("two MCP servers are named `{}`; rename one", pair[0].name)));
        }
        let project = std::path::absolute(&self.project).unwrap_or_else(|_| self.project.clone());
        for server in self.servers.iter_mut().filter(|server| server.enabled) {
            let is_root = server.roots.unwrap_or_else(|| !server.would_trade_folders_for_roots());
            server.project = Project { folder: project.clone(), is_root };
            if let Some(reason) = server.fault().or_else(|| server.lacks_cwd().then(|| NEEDS_CWD.into())) {
                return Err(McpError(format!("MCP server `{}`: {reason}", server.name)));
            }
        }
        Ok(self.unchecked())
    }

    pub(crate) fn unchecked(mut self) -> Mcp {
        self.servers.iter_mut().for_each(|server| server.keep_logins(&self.logins));
        self.common.rules.namespaces = namespaces(self.servers.iter().map(|server| server.name.as_str()));
        Mcp(Arc::new(Servers::new(self.servers, self.common, self.startup_wait)))
    }
}

impl fmt::Debug for McpBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpBuilder").field("servers", &self.servers).finish_non_exhaustive()
    }
}

impl Mcp {
    /// Starts a configuration with no servers.
    pub fn builder() -> McpBuilder {
        McpBuilder::new()
    }
}

/// It has no servers, and offers a thread those of its tenant.
impl Default for Mcp {
    fn default() -> Self {
        Self::builder().unchecked()
    }
}

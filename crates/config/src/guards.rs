//! Checks the guards that go by a tool's name, which takes a plan.

use tokio::sync::OnceCell;
use toolyard::hooks::CommandHooks;
use toolyard::mcp::Mcp;
use toolyard::{Agent, ToolName};

use crate::config::{Config, Warn};
use crate::error::ConfigError;
use crate::tools::ToolTables;

pub(crate) struct Guards {
    pub(crate) tables: ToolTables,
    hooks: CommandHooks,
    /// Whether a client may bring tools of its own.
    has_client: bool,
    warn: Warn,
    passed: OnceCell<()>,
}

impl Guards {
    pub(crate) fn new(tables: ToolTables, hooks: CommandHooks, config: &Config) -> Self {
        Self {
            tables,
            hooks,
            has_client: config.has_client_tools,
            warn: config.warn.clone(),
            passed: OnceCell::new(),
        }
    }

    pub(crate) async fn check(&self, agent: &Agent, mcp: &Mcp) -> Result<(), ConfigError> {
        self.passed.get_or_try_init(|| self.check_now(agent, mcp)).await.copied()
    }

    async fn check_now(&self, agent: &Agent, mcp: &Mcp) -> Result<(), ConfigError> {
        // A plan starts the servers, and may wait for them.
        if !self.tables.names_tools() && !mcp.names_tools() && !self.hooks.names_tools() {
            return Ok(());
        }
        let router = agent.thread().plan().await;
        let planned = router.plan().tools().flat_map(|tool| [tool.name(), tool.declared_name()]);
        let omitted = router.plan().omitted().iter().map(|tool| tool.name());
        let unlisted = mcp.namespaces().map(|namespace| ToolName::namespaced(namespace, "*"));
        let tools: Vec<_> = planned.chain(omitted).cloned().chain(unlisted).collect();

        mcp.check().map_err(|error| ConfigError::new(error.to_string()))?;
        self.tables.check(&tools, self.has_client)?;
        let warnings = self.hooks.check(&tools).map_err(|error| ConfigError::new(error.to_string()))?;
        warnings.iter().for_each(|warning| (self.warn)(warning));
        Ok(())
    }
}

//! Checks the guards that go by a tool's name, which takes a plan.

use toolyard::hooks::CommandHooks;
use toolyard::mcp::Mcp;
use toolyard::{Agent, ToolName};

use crate::config::tools::ToolTables;
use crate::failure::Failure;
use crate::terminal;

pub(crate) struct Guards {
    pub(crate) tables: ToolTables,
    pub(crate) hooks: CommandHooks,
    /// Whether a client may bring tools of its own.
    pub(crate) has_client: bool,
}

impl Guards {
    pub(crate) async fn check(&self, agent: &Agent, mcp: &Mcp) -> Result<(), Failure> {
        // A plan starts the servers, and may wait for them.
        if !self.tables.names_tools() && !mcp.names_tools() && !self.hooks.names_tools() {
            return Ok(());
        }
        let router = agent.thread().plan().await;
        let planned = router.plan().tools().flat_map(|tool| [tool.name(), tool.declared_name()]);
        let omitted = router.plan().omitted().iter().map(|tool| tool.name());
        let unlisted = mcp.namespaces().map(|namespace| ToolName::namespaced(namespace, "*"));
        let tools: Vec<_> = planned.chain(omitted).cloned().chain(unlisted).collect();

        mcp.check().map_err(|error| Failure::Usage(error.to_string()))?;
        self.tables.check(&tools, self.has_client)?;
        let warnings = self.hooks.check(&tools).map_err(|error| Failure::Usage(error.to_string()))?;
        warnings.iter().for_each(|warning| terminal::warning(warning));
        Ok(())
    }
}

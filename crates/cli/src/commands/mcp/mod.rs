//! `toolyard mcp`

mod serve;

use clap::Subcommand;

use crate::failure::Failure;
use crate::options::Options;

#[derive(Subcommand)]
pub(crate) enum McpCommand {
    /// Serve the configured servers' tools to an MCP client, behind a search
    Serve(serve::Serve),
}

impl McpCommand {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        match self {
            Self::Serve(serve) => serve.execute(options).await,
        }
    }
}

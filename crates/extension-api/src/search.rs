use std::sync::Arc;

use async_trait::async_trait;
use toolyard_protocol::ToolSpec;
use toolyard_tools::{Capability, FunctionCallError, ToolInvocation};

use crate::PlannedTool;

/// Searches tools for other extensions, such as code mode, with the ranker that `tool_search` uses.
pub trait ToolSearch: Send + Sync + 'static {
    /// An index of those `tools` that are functions and have search info.
    ///
    /// It may be called while planning: it waits for no index to be built, and indexes share their work on equal tools.
    fn index(&self, tools: Vec<PlannedTool>) -> Arc<dyn ToolIndex>;
}

impl Capability for dyn ToolSearch {}

/// A fixed set of tools that can be searched.
#[async_trait]
pub trait ToolIndex: Send + Sync + 'static {
    /// One spec for each match, best first, bounded in count and size. An error's text is meant for the model.
    async fn search(&self, query: &str, limit: Option<usize>) -> Result<Vec<ToolSpec>, FunctionCallError>;

    /// [`Self::search`] on behalf of a call, so that it draws on what its tenant's searches have taught, and adds to that.
    async fn search_for(
        &self,
        call: &ToolInvocation,
        query: &str,
        limit: Option<usize>,
    ) -> Result<Vec<ToolSpec>, FunctionCallError> {
        let _ = call;
        self.search(query, limit).await
    }
}

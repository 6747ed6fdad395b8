//! `tool_search` as the model sees it.

use std::sync::Arc;

use toolyard_extension_api::{
    Concurrency, FunctionCallError, ToolExecutor, ToolExposure, ToolInvocation, ToolOutput, ToolPayload,
    ToolSearchSpec, ToolSet, ToolShapes, ToolSpec, async_trait, json,
};

use crate::Ranker;
use crate::finder::DEFAULT_LIMIT;
use crate::searcher::{Found, MAX_RESULTS, Searcher, Searchers};

const PURPOSE: &str = "Find and load tools that are not in your tool list yet. Give a tool's exact name, \
    several names, or a few words for what you need done. `SOURCE.*` lists a source's tools. The tools that \
    are found can be called from your next step on. Use this to find MCP tools: listing MCP resources does \
    not show them.";

pub(crate) struct SearchTool {
    spec: ToolSpec,
    index: Searcher,
    ranker: Arc<dyn Ranker>,
}

impl SearchTool {
    pub(crate) fn new(tools: ToolSet, search: &Searchers) -> Self {
        let limit = format!("The most tools to load: {DEFAULT_LIMIT} by default, {MAX_RESULTS} at most.");
        let parameters = json!({
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "Tool names, or words for what the tool should do."},
                "limit": {"type": "number", "description": limit},
            },
            "required": ["query"],
            "additionalProperties": false,
        });
        Self {
            spec: ToolSearchSpec::new(PURPOSE, parameters).into(),
            index: search.of(tools),
            ranker: Arc::clone(&search.indexes.ranker),
        }
    }
}

#[async_trait]
impl ToolExecutor for SearchTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn concurrency(&self) -> Concurrency {
        Concurrency::Parallel
    }

    fn is_read_only(&self) -> bool {
        true
    }

    // A script cannot load specs into a request.
    fn exposure(&self) -> ToolExposure {
        ToolExposure::DirectModelOnly
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        let ToolPayload::ToolSearch { query, limit, .. } = call.payload() else {
            return Err(FunctionCallError::respond("Call `tool_search` as a tool search, with a `query`."));
        };
        // The native output has no place for text, and no form has one beside hits. A message says it instead.
        let is_native = call.step().settings().provider.tool_shapes == ToolShapes::Native;
        let explain_nothing = |text: &str| {
            if is_native {
                call.add_context(format!("A `tool_search` came back empty. {text}"));
            }
        };
        let found = self.index.find(Some(&call), query, *limit).await;
        let Found { specs, note, .. } = found.inspect_err(|error| explain_nothing(&error.to_string()))?;
        self.ranker.events().into_iter().for_each(|event| call.emit(event));
        Ok(match note {
            Some(note) if specs.is_empty() => {
                explain_nothing(&note);
                ToolOutput::found_tools(specs).with_model_text(note)
            }
            note => {
                note.into_iter().for_each(|note| call.add_context(note));
                ToolOutput::found_tools(specs)
            }
        })
    }
}

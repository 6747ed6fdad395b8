//! `tool_search` as the model sees it.

use std::collections::BTreeMap;
use std::sync::Arc;

use toolyard_extension_api::{
    Concurrency, FunctionCallError, PlannedTool, ToolExecutor, ToolExposure, ToolIndex, ToolInvocation,
    ToolOutput, ToolPayload, ToolSearchSpec, ToolSet, ToolSpec, async_trait, json,
};

use crate::Ranker;
use crate::finder::DEFAULT_LIMIT;
use crate::indexes::{Indexes, MAX_RESULTS};

const PURPOSE: &str = "Find and load tools that are not in your tool list yet. Give a tool's exact name, \
    several names, or a few words for what you need done. The tools that are found can be called from your \
    next step on. Use this to find MCP tools: listing MCP resources does not show them.";
const NO_MATCH: &str = "No tool matches. Try other words for the action and its object, or a source's name.";

/// What the list of sources may cost each request.
const MAX_SOURCES_BYTES: usize = 4096;
const MAX_NAME_BYTES: usize = 64;
const MAX_SUMMARY_BYTES: usize = 200;
/// A shorter summary says nothing.
const MIN_SUMMARY_BYTES: usize = 24;

pub(crate) struct SearchTool {
    spec: ToolSpec,
    index: Arc<dyn ToolIndex>,
    ranker: Arc<dyn Ranker>,
}

impl SearchTool {
    pub(crate) fn new(tools: ToolSet, search: &Indexes) -> Self {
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
            ranker: Arc::clone(&search.ranker),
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
        let found = self.index.search(query, *limit).await?;
        self.ranker.events().into_iter().for_each(|event| call.emit(event));
        let missed = found.is_empty();
        let output = ToolOutput::found_tools(found);
        Ok(if missed { output.with_model_text(NO_MATCH) } else { output })
    }
}

/// The end of the description.
pub(crate) fn inventory(tools: &ToolSet) -> String {
    let lines = if tools.is_empty() { " none yet".to_owned() } else { source_lines(tools) };
    format!("\n\nSources:{lines}")
}

/// The sources of some tools, each with the first summary that one of its tools gives.
#[derive(Default)]
struct Sources(BTreeMap<String, String>);

impl Sources {
    fn of(tools: &[PlannedTool]) -> Self {
        let mut sources = Self::default();
        for tool in tools {
            let declared = tool.search_info().and_then(|info| info.source.as_deref());
            let summary = match tool.spec() {
                ToolSpec::Namespace(namespace) => namespace.description.trim(),
                _ => "",
            };
            sources.add(declared.or(tool.name().namespace()).unwrap_or(tool.source()), summary);
        }
        sources
    }

    fn add(&mut self, name: &str, summary: &str) {
        if self.0.get(name).is_none_or(String::is_empty) {
            self.0.insert(name.to_owned(), summary.to_owned());
        }
    }
}

/// A line for each source. As sources grow in number, summaries shrink, then go, and last of all names are counted.
fn source_lines(tools: &ToolSet) -> String {
    let mut sources = Sources::default();
    for block in tools.blocks() {
        block.derived(Sources::of).0.iter().for_each(|(name, summary)| sources.add(name, summary));
    }
    let sources: Vec<_> =
        sources.0.iter().map(|(name, summary)| (one_line(name, MAX_NAME_BYTES), summary)).collect();
    let names: usize = sources.iter().map(|(name, _)| name.len() + "\n- : ".len()).sum();
    let summaries = sources.iter().filter(|(_, summary)| !summary.is_empty()).count();
    let share = (MAX_SOURCES_BYTES.saturating_sub(names) / summaries.max(1)).min(MAX_SUMMARY_BYTES);
    let mut lines = String::new();
    for (listed, (name, summary)) in sources.iter().enumerate() {
        let line = if summary.is_empty() || share < MIN_SUMMARY_BYTES {
            format!("\n- {name}")
        } else {
            format!("\n- {name}: {}", one_line(summary, share))
        };
        if lines.len() + line.len() > MAX_SOURCES_BYTES {
            return format!("{lines}\nThe search also covers {} more.", sources.len() - listed);
        }
        lines += &line;
    }
    lines
}

/// A source's own text must not pass for further lines of the list.
fn one_line(text: &str, bytes: usize) -> String {
    let line = text.split_whitespace().take(bytes).collect::<Vec<_>>().join(" ");
    if line.len() <= bytes {
        return line;
    }
    format!("{}…", &line[..line.floor_char_boundary(bytes - '…'.len_utf8())])
}

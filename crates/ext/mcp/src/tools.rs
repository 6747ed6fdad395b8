//! What the model sees of a server: names, schemas, approval and results.

mod approval;
mod executor;
mod listed;
mod names;
mod peer;
mod resources;
mod results;
mod rules;
mod schema;

use std::borrow::Cow;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use toolyard_extension_api::{Contribution, Json, Secrets, Spelling, ToolExecutor, ToolName, preview};

use self::executor::{Origin, RemoteTool};
pub use self::listed::McpTool;
pub(crate) use self::names::namespaces;
pub(crate) use self::peer::{Peer, ResourceRequest};
pub(crate) use self::resources::resource_tools;
pub(crate) use self::results::part as content_item;
pub(crate) use self::rules::Rules;
pub(crate) use self::schema::DEFAULT_MAX_BYTES as DEFAULT_MAX_SCHEMA_BYTES;
pub use self::schema::convert_schema;
use crate::McpServer;
use crate::json::content_hash;

pub(crate) struct Listing {
    pub(crate) instructions: Option<String>,
    /// As the server listed them.
    pub(crate) tools: Vec<Json>,
}

impl Listing {
    /// A server may quote its token in a listing, which goes to the model, the thread's log and the cache.
    pub(crate) fn masked(self, server: &McpServer) -> Self {
        let mut secrets = Secrets::default();
        secrets.extend(server.secrets());
        let tool = |tool: Json| match secrets.mask(tool.text()) {
            // If the mask breaks it, it counts as a tool without a name.
            Cow::Owned(masked) => Json::parse_within(&masked, usize::MAX).unwrap_or_default(),
            Cow::Borrowed(_) => tool,
        };
        let instructions = self.instructions.map(|text| secrets.mask(&text).into_owned());
        Self { instructions, tools: self.tools.into_iter().map(tool).collect() }
    }

    /// Equal for listings that differ only in the order of keys.
    pub(crate) fn content(&self) -> u64 {
        let instructions = self.instructions.as_deref().map(Json::from).unwrap_or_default();
        self.tools
            .iter()
            .chain([&instructions])
            .fold(0, |sum, part| sum.wrapping_add(content_hash(part.view())))
    }
}

/// One listing, converted once and offered at every step.
#[derive(Default)]
pub(crate) struct ServerTools {
    tools: Vec<Arc<dyn ToolExecutor>>,
    withheld: Vec<(ToolName, String)>,
    warnings: Vec<String>,
    misspelling: Option<String>,
}

impl ServerTools {
    pub(crate) fn new(
        server: &McpServer,
        rules: &Rules,
        max_schema_bytes: usize,
        listing: Listing,
        peer: Arc<dyn Peer>,
    ) -> Self {
        let mut converted = Self::default();
        let origin = Origin::new(server, rules, listing.instructions, peer);
        let (mut listed, mut seen) = (Vec::new(), HashSet::new());
        for raw in listing.tools {
            match McpTool::read(&server.name, &raw) {
                Some(tool) if seen.insert(tool.name().to_owned()) => listed.push(tool),
                Some(tool) => converted.warn(server, &format!("lists `{}` twice", preview(tool.name()))),
                None => converted.warn(server, "lists a tool without a name, which is skipped"),
            }
        }
        listed.sort_by(|a, b| a.name().cmp(b.name()));
        // Before the filters, so that changing one renames nothing.
        let namespace = rules.namespaces.get(&server.name).map_or("mcp", String::as_str);
        let mut meant = HashSet::new();
        for name in server.named_tools().filter(|name| !seen.contains(*name)) {
            // The name that the model sees is an easy mistake for the server's own.
            let bare = name.strip_prefix(namespace).unwrap_or(name);
            let unnamed =
                listed.iter().map(McpTool::name).filter(|own| !server.named_tools().any(|it| it == own));
            let Some(own) = Spelling::of(bare).nearest(unnamed) else {
                let what = format!(
                    "lists no `{name}`, so the setting for it has no effect; use the server's own name"
                );
                converted.warn(server, &what);
                continue;
            };
            converted.warn(server, &format!("lists no `{name}`; write `{}` in its settings", preview(own)));
            converted.misspelling = converted.warnings.last().cloned();
            meant.insert(own.to_owned());
        }
        let names = names::tool_names(&server.name, namespace, listed.iter().map(McpTool::name));
        for (tool, name) in listed.into_iter().zip(names) {
            let unguarded =
                meant.contains(tool.name()).then_some("a setting that seems meant for it misspells its name");
            if let Some(reason) = filtered(server, rules, &tool).or(unguarded) {
                converted.withheld.push((name, reason.into()));
                continue;
            }
            let input = &tool.input_schema;
            match schema::check_bytes(input, max_schema_bytes).and_then(|()| convert_schema(input)) {
                Ok(schemas) => {
                    let asking = approval::Asking::of(server, rules, &tool);
                    let parallel = server.parallel_calls || tool.is_read_only();
                    let tool = RemoteTool::new(Arc::clone(&origin), name, &tool, schemas, asking, parallel);
                    converted.tools.push(Arc::new(tool));
                }
                Err(fault) => {
                    let fault = format!("its `inputSchema` {fault}");
                    converted.warn(
                        server,
                        &format!("has a tool `{}` that is skipped: {fault}", preview(tool.name())),
                    );
                    converted.withheld.push((name, fault));
                }
            }
        }
        converted
    }

    pub(crate) fn len(&self) -> usize {
        self.tools.len()
    }

    pub(crate) fn misspelling(&self) -> Option<&str> {
        self.misspelling.as_deref()
    }

    pub(crate) fn contribute(&self, contribution: &mut Contribution) {
        for tool in &self.tools {
            contribution.add_shared(Arc::clone(tool));
        }
        for (name, reason) in &self.withheld {
            contribution.withhold(name, reason);
        }
        for warning in &self.warnings {
            contribution.warn(warning);
        }
    }

    fn warn(&mut self, server: &McpServer, what: &str) {
        self.warnings.push(format!("MCP server `{}` {what}", server.name));
    }
}

fn filtered(server: &McpServer, rules: &Rules, tool: &McpTool) -> Option<&'static str> {
    if server.disabled_tools.contains(tool.name()) {
        return Some("it is in its server's `disabled_tools`");
    }
    if server.enabled_tools.as_ref().is_some_and(|enabled| !enabled.contains(tool.name())) {
        return Some("it is not in its server's `enabled_tools`");
    }
    if !tool.is_for_model {
        return Some("its `_meta.ui.visibility` lacks `model`");
    }
    if tool.runs_only_as_task {
        return Some(
            "it runs only as an MCP task (`execution.taskSupport` is `required`), and tasks are not supported",
        );
    }
    match rules.filter.as_ref().map(|keep| catch_unwind(AssertUnwindSafe(|| keep(tool)))) {
        None | Some(Ok(true)) => None,
        Some(Ok(false)) => Some("the host's filter refuses it"),
        Some(Err(_)) => Some("the host's filter panicked on it"),
    }
}

//! `[tools]`: the list of allowed tools, and settings for one tool, whichever extension brings it.

use std::num::NonZeroU64;

use serde::Deserialize;
use toolyard::{AgentBuilder, Catalog, ExposurePolicy, Revision, StepContext, ToolName, TruncationPolicy};

use super::Keys;
use super::limits::millis;
use crate::failure::Failure;

#[derive(Deserialize)]
struct ToolKeys {
    enabled: Option<bool>,
    timeout_ms: Option<NonZeroU64>,
    output_token_limit: Option<usize>,
}

/// Runs after the extensions have taken their own tables out of `[tools]`.
pub(crate) fn apply(keys: &mut Keys, agent: AgentBuilder) -> Result<AgentBuilder, Failure> {
    let only = keys.take::<Vec<String>>("tools.enabled_tools")?;
    let only = only.map(|names| names.into_iter().map(ToolName::from).collect());
    let mut tools = Vec::new();
    for name in keys.tables_in("tools") {
        let tool = keys.take_at::<ToolKeys>(&["tools", &name])?;
        tools.extend(tool.map(|tool| (ToolName::from(name), tool)));
    }
    Ok(agent.policy(ToolTables { tools, only }))
}

/// Tools that join the plan after the others have been reshaped.
const SURFACE_TOOLS: [&str; 3] = ["tool_search", "exec", "wait"];

struct ToolTables {
    tools: Vec<(ToolName, ToolKeys)>,
    only: Option<Vec<ToolName>>,
}

impl ExposurePolicy for ToolTables {
    fn apply(&self, step: &StepContext, catalog: &mut Catalog) {
        let absent = |catalog: &Catalog, name: &ToolName| {
            !catalog.contains(name) && !SURFACE_TOOLS.contains(&name.to_string().as_str())
        };
        for name in self.only.iter().flatten() {
            if absent(catalog, name) {
                catalog.warn(format!("`tools.enabled_tools` lists {name}, but the plan has no such tool"));
            }
        }
        for (name, _) in &self.tools {
            if absent(catalog, name) {
                catalog.warn(format!("[tools.\"{name}\"] has no effect, as the plan has no such tool"));
            }
        }
        self.apply_to_surface(step, catalog);
    }

    fn apply_to_surface(&self, _step: &StepContext, catalog: &mut Catalog) {
        self.tools.iter().for_each(|(name, tool)| tool.apply(name, catalog));
        if let Some(only) = &self.only {
            catalog.remove("`tools.enabled_tools` does not list it", |tool| !only.contains(tool.name()));
        }
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}

impl ToolKeys {
    fn apply(&self, name: &ToolName, catalog: &mut Catalog) {
        let Some(tool) = catalog.get_mut(name) else { return };
        if let Some(ms) = self.timeout_ms {
            tool.set_timeout(millis(ms));
        }
        if let Some(tokens) = self.output_token_limit {
            tool.set_output_limit(TruncationPolicy::Tokens(tokens));
        }
        if self.enabled == Some(false) {
            catalog.remove(&format!("[tools.\"{name}\"] has `enabled = false`"), |tool| tool.name() == name);
        }
    }
}

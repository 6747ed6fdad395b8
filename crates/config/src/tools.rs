//! `[tools]`: the list of allowed tools, and settings for some of them, whichever extension brings them.
//!
//! # Keys
//!
//! - `tools.enabled_tools` (list; all): Removes every tool that it does not name.
//! - `tools.NAME.enabled` (boolean; true): `false` removes the tool. `true` switches no feature on.
//! - `tools.NAME.require_approval` (boolean; false): Asks before each call. Under `never`, removes the tool.
//! - `tools.NAME.timeout_ms` (integer): A call's time, over `limits.call_timeout_ms`.
//! - `tools.NAME.output_token_limit` (integer): How much output the model sees.
//! - `tools.NAME.defer` (boolean; false): Leaves it to search.
//! - `tools.NAME.example_queries` (list): Searches that should find it.
//! - `tools.NAME.namespace` (string): A namespace to move a function into.
//! - `tools.NAME.namespace_description` (string): What the model reads of that.

mod names;

use std::num::{NonZeroU64, NonZeroUsize};

use serde::Deserialize;
use toolyard::remote::Gate;
use toolyard::{
    ApprovalPolicy, Catalog, ExposurePolicy, Revision, StepContext, ToolName, ToolSelector, TruncationPolicy,
};

use crate::error::ConfigError;
use crate::keys::Keys;
use crate::limits::millis;

#[derive(Clone, Deserialize)]
struct ToolKeys {
    enabled: Option<bool>,
    timeout_ms: Option<NonZeroU64>,
    output_token_limit: Option<NonZeroUsize>,
    #[serde(default)]
    defer: bool,
    #[serde(default)]
    require_approval: bool,
    namespace: Option<String>,
    namespace_description: Option<String>,
    #[serde(default)]
    example_queries: Vec<String>,
}

/// Runs after the extensions have taken their own tables out of `[tools]`.
pub(crate) fn take(keys: &mut Keys, approval: ApprovalPolicy) -> Result<ToolTables, ConfigError> {
    let only = keys.take("tools.enabled_tools")?;
    let mut tables = Vec::new();
    for name in keys.tables_in("tools") {
        let table = keys.take_at::<ToolKeys>(&["tools", &name])?;
        tables.extend(table.map(|table| (name, table)));
    }
    tables.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(ToolTables { tables, only, approval })
}

/// Tools that join the plan after the others have been reshaped.
const SURFACE_TOOLS: [&str; 3] = ["tool_search", "exec", "wait"];

const PATCH_TOOL: &str = "apply_patch";
const EDITING_TOOLS: [&str; 3] = [PATCH_TOOL, "edit_file", "write_file"];
const UNLISTED: &str = "`tools.enabled_tools` does not list it";

#[derive(Clone)]
pub(crate) struct ToolTables {
    tables: Vec<(String, ToolKeys)>,
    only: Option<Vec<String>>,
    approval: ApprovalPolicy,
}

impl ExposurePolicy for ToolTables {
    fn apply(&self, step: &StepContext, catalog: &mut Catalog) {
        // Moves come first, so that every other key may use either name of a tool.
        for (name, table) in &self.tables {
            let Some(namespace) = &table.namespace else { continue };
            let description =
                table.namespace_description.clone().unwrap_or_else(|| format!("Tools for {namespace}."));
            catalog.move_to_namespace(&name.as_str().into(), namespace, &description);
        }
        let absent = |catalog: &mut Catalog, name: &str| {
            catalog.select(&name.into()).next().is_none() && !SURFACE_TOOLS.contains(&name)
        };
        for name in self.only.iter().flatten() {
            if absent(catalog, name) {
                catalog.warn(format!("`tools.enabled_tools` lists {name}, but the plan has no such tool"));
            }
        }
        for (name, table) in &self.tables {
            if absent(catalog, name) {
                catalog.warn(format!("[tools.\"{name}\"] has no effect, as the plan has no such tool"));
                self.withhold_meant(name, table, catalog);
            }
            if SURFACE_TOOLS.contains(&name.as_str()) && (table.defer || table.namespace.is_some()) {
                catalog
                    .warn(format!("{name} reaches the other tools, so it can be neither deferred nor moved"));
            }
            if table.namespace.is_none() && table.namespace_description.is_some() {
                catalog.warn(format!("[tools.\"{name}\"] has a `namespace_description`, but no `namespace`"));
            }
            for query in &table.example_queries {
                catalog.select(&name.as_str().into()).for_each(|tool| tool.add_example_query(query));
            }
            if table.defer {
                let reason = format!("[tools.\"{name}\"] has `defer = true`");
                catalog.select(&name.as_str().into()).for_each(|tool| tool.defer(&reason));
            }
        }
        // A model that has no patch tool can still send a patch through the shell.
        let lists_none = |only: &Vec<String>| !EDITING_TOOLS.iter().any(|tool| lists(only, tool, catalog));
        if self.only.as_ref().is_some_and(lists_none) {
            catalog.forbid(&PATCH_TOOL.into(), UNLISTED);
        }
        self.apply_to_surface(step, catalog);
    }

    fn apply_to_surface(&self, _step: &StepContext, catalog: &mut Catalog) {
        self.tables.iter().for_each(|(name, table)| table.restrict(name, self.approval, catalog));
        if let Some(only) = &self.only {
            let only: ToolSelector = only.iter().map(String::as_str).collect();
            catalog.remove(UNLISTED, |tool| !only.matches(tool));
        }
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}

impl ToolTables {
    /// What they make of all that these tools do, for an environment that another host's tools reach.
    pub(crate) fn gate(&self, tools: &[&str]) -> Gate {
        let is_bare = |name: &str| name == "*" || tools.contains(&name);
        let moves = self
            .tables
            .iter()
            .filter(|(name, _)| is_bare(name))
            .filter_map(|(_, table)| table.namespace.as_deref());
        let names = |name: &String| match name.split_once('.') {
            Some((namespace, name)) => is_bare(name) && moves.clone().any(|moved| moved == namespace),
            None => is_bare(name),
        };
        let own = || self.tables.iter().filter(|(name, _)| names(name)).map(|(_, table)| table);
        if own().any(|table| table.enabled == Some(false))
            || self.only.as_ref().is_some_and(|only| !only.iter().any(names))
        {
            Gate::Closed
        } else if own().any(|table| table.require_approval) {
            Gate::Asks
        } else {
            Gate::Open
        }
    }
}

/// Whether `only` has this tool, by its own name or by the one that it was moved to.
fn lists(only: &[String], name: &str, catalog: &Catalog) -> bool {
    let (selector, tool) = (only.iter().map(String::as_str).collect::<ToolSelector>(), ToolName::plain(name));
    only.iter().any(|listed| listed == "*" || listed == name)
        || catalog.tools().any(|planned| *planned.declared_name() == tool && selector.matches(planned))
}

impl ToolKeys {
    fn guards(&self) -> bool {
        self.require_approval || self.enabled == Some(false)
    }

    fn restrict(&self, name: &str, approval: ApprovalPolicy, catalog: &mut Catalog) {
        let tools = ToolSelector::from(name);
        let guarded = format!("[tools.\"{name}\"] has `require_approval = true`");
        for tool in catalog.select(&tools) {
            if let Some(ms) = self.timeout_ms {
                tool.set_timeout(millis(ms));
            }
            if let Some(tokens) = self.output_token_limit {
                tool.set_output_limit(TruncationPolicy::Tokens(tokens.get()));
            }
        }
        if self.require_approval {
            catalog.require_approval(&tools, &guarded);
        }
        if self.enabled == Some(false) {
            catalog.forbid(&tools, &format!("[tools.\"{name}\"] has `enabled = false`"));
        }
        if self.require_approval && approval == ApprovalPolicy::Never {
            let reason = format!("{guarded}, and `approval_policy` is \"never\"");
            catalog.forbid(&tools, &reason);
        }
    }
}

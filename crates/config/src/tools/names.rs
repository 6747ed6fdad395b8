//! Finds the rule that names no tool, since it would guard nothing.

use toolyard::tools::Spelling;
use toolyard::{Catalog, ToolName};

use super::{SURFACE_TOOLS, ToolKeys, ToolTables};
use crate::error::ConfigError;

/// What hooks and other programs call our tools.
const ALSO_KNOWN_AS: [(&str, &str); 7] = [
    ("Bash", "exec_command"),
    ("Shell", "exec_command"),
    ("Edit", "apply_patch"),
    ("Write", "apply_patch"),
    ("Read", "read_file"),
    ("Grep", "search_files"),
    ("Glob", "search_files"),
];

impl ToolTables {
    pub(crate) fn names_tools(&self) -> bool {
        self.only.is_some() || self.tables.iter().any(|(_, table)| table.guards())
    }

    /// Fails on a guard that names none of these tools, among which `namespace.*` stands for those yet to be listed.
    ///
    /// Where a client may bring tools, only a near miss fails.
    pub(crate) fn check(&self, tools: &[ToolName], has_client: bool) -> Result<(), ConfigError> {
        let tools = self.with_moves(tools);
        let guards = self.tables.iter().filter(|(_, table)| table.guards());
        // An entry of `enabled_tools` that names nothing opens nothing.
        let listed = self.only.iter().flatten().map(|name| (name, "`tools.enabled_tools`".into(), true));
        let guards = guards.map(|(name, _)| (name, format!("[tools.\"{name}\"]"), has_client));
        for (name, place, may_be_absent) in guards.chain(listed) {
            let rule = ToolName::from(name.as_str());
            let is_sibling = |tool: &ToolName| tool.namespace() == rule.namespace();
            if name == "*" || tools.iter().any(|tool| *tool == rule || rule.name() == "*" && is_sibling(tool))
            {
                continue;
            }
            let advice = match self.meant(&rule, &tools) {
                Some(meant) => format!("write `{meant}`"),
                None if may_be_absent || tools.iter().any(|tool| tool.name() == "*" && is_sibling(tool)) => {
                    continue;
                }
                None => "`toolyard tools` lists the names once this rule is gone".into(),
            };
            return Err(ConfigError::new(format!("correct {place}: no tool is named `{name}`; {advice}")));
        }
        Ok(())
    }

    /// The tools under both their names, since a plan has only one for a tool that it leaves out.
    fn with_moves(&self, tools: &[ToolName]) -> Vec<ToolName> {
        let mut tools: Vec<_> = tools.iter().cloned().chain(SURFACE_TOOLS.map(ToolName::plain)).collect();
        for (name, table) in &self.tables {
            let Some(namespace) = &table.namespace else { continue };
            let old = ToolName::from(name.as_str());
            let new = ToolName::namespaced(namespace.as_str(), old.name());
            if old.name() == "*" || tools.contains(&old) || tools.contains(&new) {
                tools.extend([old, new]);
            }
        }
        tools
    }

    /// The tool that a rule which names none seems meant for.
    fn meant(&self, rule: &ToolName, tools: &[ToolName]) -> Option<ToolName> {
        let written = Spelling::of(&rule.to_string());
        if let Some((_, ours)) = ALSO_KNOWN_AS.iter().find(|(theirs, _)| Spelling::of(theirs) == written) {
            return Some(ToolName::plain(*ours));
        }
        let (bare, namespace) = (Spelling::of(rule.name()), rule.namespace().map(Spelling::of));
        let is_open = tools.iter().any(|tool| tool.name() == "*" && tool.namespace() == rule.namespace());
        let near = tools.iter().filter_map(|tool| {
            let slips = match (&namespace, tool.namespace()) {
                _ if is_open && tool.namespace() != rule.namespace() => return None,
                // Apart, or a long namespace would excuse any name.
                (Some(namespace), Some(own)) if rule.name() == "*" || tool.name() == "*" && !is_open => {
                    return Some((namespace.slips(own)? + 1, ToolName::namespaced(own, rule.name())));
                }
                (Some(namespace), Some(own)) => namespace.slips(own)? + bare.slips(tool.name())?,
                (None, Some(own)) if tool.name() == "*" => {
                    let rest = rule.name().strip_prefix(own)?.strip_prefix("__")?;
                    return Some((1, ToolName::namespaced(own, rest)));
                }
                _ if Spelling::of(tool.name()) == bare => 1,
                _ => written.slips(&tool.to_string())?,
            };
            (tool.name() != "*").then(|| (slips, tool.clone()))
        });
        // A tool of a server's that has a guard of its own was not forgotten.
        let is_guarded = |tool: &ToolName| {
            self.tables.iter().any(|(name, table)| table.guards() && *name == tool.to_string())
        };
        near.filter(|(_, tool)| !(is_open && is_guarded(tool))).min().map(|(_, tool)| tool)
    }

    /// A server may list its tools long after [`Self::check`], and a slip must not leave one unguarded then.
    pub(super) fn withhold_meant(&self, name: &str, table: &ToolKeys, catalog: &mut Catalog) {
        let rule = ToolName::from(name);
        let Some(namespace) = rule.namespace().filter(|it| table.guards() && it.starts_with("mcp__")) else {
            return;
        };
        let mut tools: Vec<_> = catalog.tools().map(|tool| tool.declared_name().clone()).collect();
        tools.push(ToolName::namespaced(namespace, "*"));
        if let Some(meant) = self.meant(&rule, &tools) {
            catalog.remove(&format!("[tools.\"{name}\"] seems meant for it"), |tool| {
                *tool.declared_name() == meant
            });
        }
    }
}

//! The keys that say what the model may do. To ignore a slip in one would leave it freer than the user meant.

use toolyard::tools::Spelling;

/// A key, with `*` for a part that the user chooses.
struct Guard {
    table: &'static [&'static str],
    name: &'static str,
}

const TOP: &[&str] = &[];
const BUDGET: &[&str] = &["budget"];
const SANDBOX: &[&str] = &["sandbox"];
const WORKSPACE_WRITE: &[&str] = &["sandbox_workspace_write"];
const TOOLS: &[&str] = &["tools"];
const TOOL: &[&str] = &["tools", "*"];
const SERVER: &[&str] = &["mcp_servers", "*"];
const SERVER_TOOL: &[&str] = &["mcp_servers", "*", "tools", "*"];

/// No other table, not even one of headers or variables, has a use for these.
const POLICIES: &[&str] = &[
    "sandbox_mode",
    "approval_policy",
    "approved_prefixes",
    "unconfined_prefixes",
    "allow_login_shell",
    "collaboration_mode",
    "default_permissions",
    "sandbox_workspace_write",
    "shell_environment_policy",
];

const GUARDS: &[(&[&str], &[&str])] = &[
    (TOP, POLICIES),
    (TOP, &["budget", "hooks", "sandbox", "tools"]),
    (BUDGET, &["max_tokens", "max_cost_usd", "max_calls", "max_seconds"]),
    (WORKSPACE_WRITE, &["writable_roots", "network_access"]),
    (
        SANDBOX,
        &[
            "allowed_domains",
            "hidden_paths",
            "readable_paths",
            "protected_paths",
            "pass_variables",
            "withhold_variables",
            "accept_partial",
        ],
    ),
    (&["limits"], &["max_command_memory_bytes", "max_command_file_bytes", "max_command_processes"]),
    (TOOLS, &["enabled_tools"]),
    (TOOL, &["enabled", "require_approval"]),
    (SERVER, &["enabled", "enabled_tools", "disabled_tools", "default_tools_approval_mode", "tools"]),
    (SERVER_TOOL, &["approval_mode"]),
    (&["features"], &["shell_tool"]),
    (&["features", "*"], &["enabled"]),
    (&["web"], &["allowed_addresses", "allow_private_addresses"]),
    (&["memories"], &["disable_on_external_context"]),
];

/// Ordinary words, which are guards only in their own table.
const ORDINARY: [&str; 6] = ["budget", "enabled", "hooks", "max_tokens", "sandbox", "tools"];

/// What other programs call a guard, and what to write in its place.
const SYNONYMS: &[(&[&str], &[&str], &str)] = &[
    (TOP, &["approval", "approvals", "approval_mode", "ask_for_approval"], "`approval_policy`"),
    (&["limits"], &["max_command_memory"], "`max_command_memory_bytes`"),
    (&["limits"], &["max_command_file", "max_command_file_size"], "`max_command_file_bytes`"),
    (TOP, &["read_only", "sandbox_policy", "sandbox_permissions"], "`sandbox_mode`"),
    (SERVER, &["disabled"], "`enabled`, with the opposite value"),
    (SERVER, &["allowed_tools", "include_tools"], "`enabled_tools`"),
    (SERVER, &["blocked_tools", "denied_tools", "disallowed_tools", "exclude_tools"], "`disabled_tools`"),
    (SERVER, &["approval_mode", "require_approval"], "`default_tools_approval_mode`"),
    (SERVER_TOOL, &["enabled", "disabled"], "the tool's name in its server's `disabled_tools`"),
    (SERVER_TOOL, &["require_approval"], "`approval_mode = \"prompt\"`"),
];

/// Tables that hold only guards, and what each takes.
const CLOSED: &[(&[&str], &str)] = &[
    (BUDGET, ""),
    (SANDBOX, ""),
    (WORKSPACE_WRITE, ""),
    (TOOLS, ", and a table for each tool"),
    (
        TOOL,
        ", `timeout_ms`, `output_token_limit`, `defer`, `namespace`, `namespace_description`; \
         a tool's name needs quotes if it has a dot",
    ),
];

/// Codex CLI's, for its own `/tmp`.
const HARMLESS: [&str; 2] = ["exclude_slash_tmp", "exclude_tmpdir_env_var"];
/// Codex CLI's tables for what Toolyard lacks. They have guards of their own, under the names of ours.
const FOREIGN: [&str; 6] = ["apps", "permissions", "plugins", "profiles", "tool_suggest", "windows"];

fn guards() -> impl Iterator<Item = Guard> + Clone {
    GUARDS.iter().flat_map(|&(table, names)| names.iter().map(move |&name| Guard { table, name }))
}

fn is(table: &[&str], pattern: &[&str]) -> bool {
    table.len() == pattern.len() && table.iter().zip(pattern).all(|(part, own)| *own == "*" || part == own)
}

impl Guard {
    fn advice(&self, table: &[&str]) -> String {
        let name = self.name;
        match self.table {
            own if is(table, own) => format!("write `{name}`"),
            [] => format!("`{name}` belongs at the top level, above the file's first table"),
            own => format!("`{name}` belongs in `[{}]`", own.join(".").replace('*', "NAME")),
        }
    }
}

/// What is wrong with a key that is a top-level policy inside a table, as one that is added to the file's end is.
pub(crate) fn misplaced(key: &[&str]) -> Option<String> {
    let (name, table) = key.split_last()?;
    let name = POLICIES.iter().find(|policy| *policy == name)?;
    (!matches!(table, [] | ["profiles", _])).then(|| Guard { table: TOP, name }.advice(table))
}

/// What is wrong with a key that nobody has taken, if it may be meant as a guard.
pub(crate) fn unknown(key: &[&str]) -> Option<String> {
    let (name, table) = key.split_last()?;
    let is_in_place = guards().any(|guard| guard.name == *name && is(table, guard.table));
    let is_foreign = table.first().is_some_and(|first| FOREIGN.contains(first));
    if is_in_place || is_foreign || table == WORKSPACE_WRITE && HARMLESS.contains(name) {
        return None;
    }
    let written = Spelling::of(name);
    let is_written = |names: &[&str]| names.iter().any(|name| Spelling::of(name) == written);
    if let Some((.., meant)) = SYNONYMS.iter().find(|(own, names, _)| is(table, own) && is_written(names)) {
        return Some(format!("write {meant}"));
    }
    let reaches = |guard: &Guard| {
        is(table, guard.table)
            || !ORDINARY.contains(&guard.name)
            || guard.table.is_empty() && guard.name == *name
    };
    let near = guards().filter(reaches).filter_map(|guard| Some((written.slips(guard.name)?, guard)));
    if let Some((_, guard)) = near.min_by_key(|(slips, guard)| (*slips, !is(table, guard.table))) {
        return Some(guard.advice(table));
    }
    let (own, more) = CLOSED.iter().find(|(own, _)| is(table, own))?;
    let names: Vec<_> = guards().filter(|guard| guard.table == *own).map(|guard| guard.name).collect();
    Some(format!("there is no such key; this table takes `{}`{more}", names.join("`, `")))
}

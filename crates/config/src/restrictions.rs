//! What a resumed thread keeps of the limits that it last ran under.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;
use toolyard::threads::Restrictions;
use toolyard::{ApprovalPolicy, SandboxMode};

use crate::config::Config;
use crate::error::ConfigError;
use crate::layers::parse_override;
use crate::shell_word;

const CONFIG: &str = "--config";
/// The keys that hold a model back, and that a thread cannot set again by itself.
const HOLDING: [(&str, &str); 7] = [
    ("sandbox", "hidden_paths"),
    ("sandbox", "protected_paths"),
    ("sandbox", "withhold_variables"),
    ("tools", "enabled_tools"),
    ("limits", "max_command_memory_bytes"),
    ("limits", "max_command_file_bytes"),
    ("limits", "max_command_processes"),
];

/// The settings that a thread remembers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct RememberedSettings {
    pub(crate) mode: SandboxMode,
    pub(crate) approval: ApprovalPolicy,
    /// It counts under `workspace-write` only.
    pub(crate) network: bool,
}

impl RememberedSettings {
    /// What a thread is to remember, with the guards on tools that it has `stored`.
    pub(crate) fn restrictions(self, stored: Restrictions) -> Restrictions {
        let mut restrictions = stored;
        restrictions.sandbox_mode = Some(self.mode);
        restrictions.approval_policy = Some(self.approval);
        restrictions.network = Some(self.has_network() || self.mode == SandboxMode::DangerFullAccess);
        restrictions
    }

    /// Whether confined commands may use the network.
    pub(crate) fn has_network(self) -> bool {
        self.network && self.mode == SandboxMode::WorkspaceWrite
    }

    /// The stricter of each setting.
    pub(crate) fn within(self, stored: &Restrictions) -> Self {
        Self {
            mode: self.mode.stricter(stored.sandbox_mode.unwrap_or(self.mode)),
            approval: self.approval.stricter(stored.approval_policy.unwrap_or(self.approval)),
            network: self.network && stored.network != Some(false),
        }
    }

    /// The settings in which it is stricter than `offered`, as assignments: its own, and the offered one.
    pub(crate) fn kept_from(self, offered: Self) -> Vec<[String; 2]> {
        let has_lost_network = self.mode == SandboxMode::WorkspaceWrite && self.network != offered.network;
        [
            (self.mode != offered.mode).then(|| assignments("sandbox_mode", [self.mode, offered.mode])),
            (self.approval != offered.approval)
                .then(|| assignments("approval_policy", [self.approval, offered.approval])),
            has_lost_network.then(|| assignments("sandbox_workspace_write.network_access", [false, true])),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

/// The arguments that a command needs to resume a thread with these restrictions.
pub fn resume_arguments(restrictions: &Restrictions) -> Vec<String> {
    restrictions.options.iter().flat_map(arguments).collect()
}

fn arguments((name, value): (&String, &String)) -> [String; 2] {
    if name == CONFIG { [name.clone(), value.clone()] } else { ["-c".into(), format!("{name}={value}")] }
}

/// Takes in what the command line sets or lifts. A file's guards are read again at each run, so it has to be the same.
pub(crate) fn remember(stored: &mut Restrictions, config: &Config) -> Result<(), ConfigError> {
    let tables: Vec<_> =
        config.overrides.iter().filter_map(|assignment| parse_override(assignment).ok()).collect();
    remember_guards(stored, &tables);

    let absolute = |file| std::path::absolute(file).unwrap_or_default().display().to_string();
    let mut named = BTreeMap::from_iter(config.file.clone().map(|file| (CONFIG.to_owned(), absolute(file))));
    for (table, (parent, key)) in tables.iter().flat_map(|table| HOLDING.map(|key| (table, key))) {
        let value = table.get(parent).and_then(|parent| parent.get(key));
        named.extend(value.map(|value| (format!("{parent}.{key}"), value.to_string())));
    }
    let missing = stored.options.iter().filter(|(name, _)| !named.contains_key(*name));
    let missing: Vec<_> = missing.flat_map(arguments).map(|word| shell_word(&word).to_string()).collect();
    if !missing.is_empty() {
        return Err(ConfigError::new(format!(
            "the thread ran with `{}`, and would be freer without; pass that again, or another value",
            missing.join(" ")
        )));
    }
    let usual = absolute(config.home.join("config.toml"));
    named.retain(|name, value| *value != usual && (value != "[]" || name.starts_with("tools.")));
    stored.options = named;
    Ok(())
}

fn remember_guards(stored: &mut Restrictions, overrides: &[toml::Table]) {
    for table in overrides {
        for (tool, keys) in table.get("tools").and_then(toml::Value::as_table).into_iter().flatten() {
            if keys.get("require_approval").and_then(toml::Value::as_bool) == Some(false) {
                stored.guarded_by_mode.remove(tool);
            }
            let sets = [
                ("enabled", false, &mut stored.removed_tools),
                ("require_approval", true, &mut stored.guarded_tools),
            ];
            for (key, guards, tools) in sets {
                match keys.get(key).and_then(toml::Value::as_bool) {
                    Some(value) if value == guards => _ = tools.insert(tool.clone()),
                    Some(_) => _ = tools.remove(tool),
                    None => {}
                }
            }
        }
    }
}

fn assignments(key: &str, values: [impl Serialize; 2]) -> [String; 2] {
    values.map(|value| format!("{key}={}", json!(value).to_string().trim_matches('"')))
}

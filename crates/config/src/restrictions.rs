//! What a resumed thread keeps of the limits that it last ran under.

use serde::Serialize;
use serde_json::json;
use toolyard::threads::Restrictions;
use toolyard::{ApprovalPolicy, SandboxMode};

use crate::layers::parse_override;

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

/// Takes in the guards that `-c` sets or lifts. Those of a file are read again at each run.
pub(crate) fn remember_guards(stored: &mut Restrictions, overrides: &[String]) {
    for table in overrides.iter().filter_map(|assignment| parse_override(assignment).ok()) {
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

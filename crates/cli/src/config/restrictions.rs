//! What a resumed thread keeps of the limits that it last ran under.

use serde::Serialize;
use serde_json::json;
use toolyard::{ApprovalPolicy, Restrictions, SandboxMode};

/// The settings that a thread remembers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Freedom {
    pub(crate) mode: SandboxMode,
    pub(crate) approval: ApprovalPolicy,
    /// It counts under `workspace-write` only.
    pub(crate) network: bool,
}

impl Freedom {
    /// What a thread is to remember.
    pub(crate) fn restrictions(self) -> Restrictions {
        let mut restrictions = Restrictions::default();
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
            mode: stricter(self.mode, stored.sandbox_mode, |mode| match mode {
                SandboxMode::DangerFullAccess => 0,
                SandboxMode::WorkspaceWrite => 1,
                _ => 2,
            }),
            // `never` refuses what `untrusted` would ask about, but only `untrusted` lets nothing change unasked.
            approval: stricter(self.approval, stored.approval_policy, |approval| match approval {
                ApprovalPolicy::OnRequest => 0,
                ApprovalPolicy::Never => 1,
                _ => 2,
            }),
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

fn stricter<T: Copy>(own: T, stored: Option<T>, strictness: fn(T) -> u8) -> T {
    stored.filter(|stored| strictness(*stored) > strictness(own)).unwrap_or(own)
}

fn assignments(key: &str, values: [impl Serialize; 2]) -> [String; 2] {
    values.map(|value| format!("{key}={}", json!(value).to_string().trim_matches('"')))
}

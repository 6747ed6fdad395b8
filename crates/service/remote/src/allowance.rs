use serde::{Deserialize, Serialize};
use toolyard_extension_api::{ApprovalPolicy, SandboxMode, Verdict};

/// What one side of a link lets commands and patches do. Only what both sides allow holds.
///
/// The default is that of a local environment: write in the workspace, no network, and ask for more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
// A restriction that one side does not know must not be passed over.
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Allowance {
    /// What they may do without approval.
    pub sandbox_mode: SandboxMode,
    /// When a person is asked.
    pub approval_policy: ApprovalPolicy,
    /// Whether confined commands have the whole network.
    pub network: bool,
    /// The hosts that they may reach otherwise.
    pub allowed_domains: Vec<String>,
    /// The first words of commands that run unasked in the sandbox.
    pub approved_prefixes: Vec<Vec<String>>,
    /// The first words of commands that get any access that they request.
    pub unconfined_prefixes: Vec<Vec<String>>,
    /// A rule on every command, whatever the sandbox says.
    pub commands: Gate,
    /// The same for changes to files.
    pub file_changes: Gate,
}

/// What a rule makes of all actions of one kind, from the loosest on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Gate {
    /// It leaves them to the sandbox.
    #[default]
    Open,
    /// Each needs approval.
    Asks,
    /// Each is refused.
    Closed,
}

impl Gate {
    pub(crate) fn verdict(self, actions: &str) -> Verdict {
        match self {
            Self::Open => Verdict::Allow,
            Self::Asks => Verdict::ask(format!("{actions} need approval")),
            Self::Closed => Verdict::Deny(format!("this environment's settings allow no {actions}")),
        }
    }
}

impl Allowance {
    /// What both allow.
    pub(crate) fn within(&self, other: &Self) -> Self {
        let sides = [self, other];
        Self {
            sandbox_mode: self.sandbox_mode.stricter(other.sandbox_mode),
            approval_policy: self.approval_policy.stricter(other.approval_policy),
            commands: self.commands.max(other.commands),
            file_changes: self.file_changes.max(other.file_changes),
            network: self.has_network() && other.has_network(),
            allowed_domains: common(sides.map(|side| (&*side.allowed_domains, side.has_network()))),
            approved_prefixes: common(sides.map(|side| (&*side.approved_prefixes, !side.is_untrusted()))),
            unconfined_prefixes: common(
                sides.map(|side| (&*side.unconfined_prefixes, side.is_unconfined() && !side.is_untrusted())),
            ),
        }
    }

    pub(crate) fn is_unconfined(&self) -> bool {
        self.sandbox_mode == SandboxMode::DangerFullAccess
    }

    pub(crate) fn is_untrusted(&self) -> bool {
        self.approval_policy == ApprovalPolicy::Untrusted
    }

    pub(crate) fn never_asks(&self) -> bool {
        self.approval_policy == ApprovalPolicy::Never
    }

    fn has_network(&self) -> bool {
        self.network || self.is_unconfined()
    }
}

/// The exceptions that each side lists, or has no need of since it allows all such things.
fn common<T: Clone + Ord>(sides: [(&[T], bool); 2]) -> Vec<T> {
    let holds = |entry: &&T| sides.iter().all(|(list, allows_all)| *allows_all || list.contains(entry));
    let mut entries: Vec<_> = sides.iter().flat_map(|(list, _)| *list).filter(holds).cloned().collect();
    entries.sort();
    entries.dedup();
    entries
}

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{ModelInfo, ProviderInfo, ToolMode, ToolName};

record! {
    /// The facts of a step that gates may depend on. A change to any of them makes a new plan.
    #[derive(Eq)]
    pub struct StepSettings {
        /// The model.
        pub model: ModelInfo,
        /// Its provider.
        pub provider: ProviderInfo,
        ..
        /// The switches that the host has set.
        pub features: Features,
        /// What the thread is for.
        pub role: Role,
        /// Whether the model is to act or only to plan.
        pub collaboration_mode: CollaborationMode,
        /// The machines that tools may act on, the default one first.
        pub environments: Vec<EnvironmentInfo>,
        /// Whether a call of the model's may leave a question open, for the host to answer later.
        pub waits_for_answers: bool,
    }
}

impl StepSettings {
    /// How the model calls tools: by the role, else the model's metadata, else the features.
    pub fn tool_mode(&self) -> ToolMode {
        let by_feature =
            match (self.features.enabled(Feature::CODE_MODE_ONLY), self.features.enabled(Feature::CODE_MODE))
            {
                (true, _) => ToolMode::CodeModeOnly,
                (false, true) => ToolMode::CodeMode,
                (false, false) => ToolMode::Direct,
            };
        self.role.tool_mode.or(self.model.tool_mode).unwrap_or(by_feature)
    }
}

/// A switch, declared by the extension that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feature {
    key: &'static str,
    default: bool,
}

impl Feature {
    /// The model may call tools from scripts.
    pub const CODE_MODE: Self = Self::off("code_mode");
    /// The model calls tools from scripts only.
    pub const CODE_MODE_ONLY: Self = Self::off("code_mode_only");
    /// What is kept beyond a thread, such as a memory, takes nothing from one that has seen outside content.
    pub const EXTERNAL_CONTEXT_POLLUTES_MEMORY: Self = Self::on("external_context_pollutes_memory");

    /// A switch that is on unless the host says otherwise.
    pub const fn on(key: &'static str) -> Self {
        Self { key, default: true }
    }

    /// A switch that is off unless the host says otherwise.
    pub const fn off(key: &'static str) -> Self {
        Self { key, default: false }
    }

    /// Its name in configuration.
    pub const fn key(self) -> &'static str {
        self.key
    }
}

impl AsRef<str> for Feature {
    fn as_ref(&self) -> &str {
        self.key
    }
}

/// The switches that a host has set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Features(BTreeMap<String, bool>);

impl Features {
    /// Sets a switch, given as a [`Feature`] or by its key.
    pub fn set(&mut self, feature: impl AsRef<str>, enabled: bool) {
        self.0.insert(feature.as_ref().to_owned(), enabled);
    }

    /// What the host set, or else the feature's default.
    pub fn enabled(&self, feature: Feature) -> bool {
        self.0.get(feature.key).copied().unwrap_or(feature.default)
    }
}

/// What a thread is for. A tool that its role excludes can be neither seen nor called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Role {
    name: String,
    depth: u32,
    allowed: Option<BTreeSet<ToolName>>,
    tool_mode: Option<ToolMode>,
}

impl Role {
    /// A role that excludes nothing.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), depth: 0, allowed: None, tool_mode: None }
    }

    /// Excludes every tool but these. Used twice, it keeps what both lists allow.
    ///
    /// Give the names that their sources offer: a role applies before any policy can rename a tool.
    #[must_use]
    pub fn only<N: Into<ToolName>>(mut self, tools: impl IntoIterator<Item = N>) -> Self {
        self.allowed = Some(tools.into_iter().map(Into::into).filter(|tool| self.allows(tool)).collect());
        self
    }

    /// Fixes how the thread calls its tools, whatever its model and the features say.
    #[must_use]
    pub fn with_tool_mode(self, tool_mode: ToolMode) -> Self {
        Self { tool_mode: Some(tool_mode), ..self }
    }

    /// Sets how many agents stand between this thread and the user.
    #[must_use]
    pub fn with_depth(self, depth: u32) -> Self {
        Self { depth, ..self }
    }

    /// The role of a thread that works for this one: a level deeper, with the same limits on tools and tool mode.
    #[must_use]
    pub fn child(&self, name: impl Into<String>) -> Self {
        Self { name: name.into(), depth: self.depth.saturating_add(1), ..self.clone() }
    }

    /// The role's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many agents stand between this thread and the user: 0 for the root.
    pub fn depth(&self) -> u32 {
        self.depth
    }

    /// Whether the role may have this tool.
    pub fn allows(&self, tool: &ToolName) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.contains(tool))
    }
}

impl Default for Role {
    fn default() -> Self {
        Self::new("root")
    }
}

/// Whether the model is to act or only to plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CollaborationMode {
    /// It does the work.
    #[default]
    Default,
    /// It works out a plan with the user, and can change nothing.
    Plan,
}

record! {
    /// What planning knows of a machine that tools may act on.
    #[derive(Eq)]
    pub struct EnvironmentInfo {
        /// The name by which a model picks it.
        pub id: String,
        ..
        /// Whether it cannot take calls yet.
        pub starting: bool,
        /// Whether commands must use its own shell.
        pub fixed_shell: bool,
        /// Whether nobody may be asked for more access to it.
        pub never_asks: bool,
        /// Whether the user has given commands full access to it and to the network.
        pub unconfined: bool,
        /// Whether it is known to let nothing be changed unasked.
        pub read_only: bool,
        /// Whether it is known to give commands no free use of the network.
        pub offline: bool,
        /// Whether all that is not known to be harmless needs approval.
        pub untrusted: bool,
        /// Whether it sees to it that a command changes nothing in plan mode. Otherwise each needs approval there.
        pub enforces_plan_mode: bool,
    }
}

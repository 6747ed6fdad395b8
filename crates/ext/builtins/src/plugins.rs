//! What a host supplies so that a model can suggest plugins, and the gate on it.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Approver, Contribution, Feature, Rank, StepContext, ThreadContext, ToolContributor, ToolError,
    ToolInvocation, async_trait,
};

use crate::plugin_tools::{self, INSTALL, LIST};

/// Offers the tools of [`Plugins`]. On by default.
pub const TOOL_SUGGEST: Feature = Feature::on("tool_suggest");

/// Knows what could be installed, and installs it.
#[async_trait]
pub trait PluginInstaller: Send + Sync + 'static {
    /// What this thread could have and does not have yet. It is asked at every step, so it must not block.
    fn candidates(&self, thread: &ThreadContext) -> Vec<PluginCandidate>;

    /// Installs a candidate that the user has approved. The model reads an error.
    ///
    /// Return once a contributor offers the new tools: the next step then has them. Two threads may ask for one
    /// candidate at once, and a cancel drops the future.
    async fn install(&self, call: &ToolInvocation, candidate: &PluginCandidate) -> Result<(), ToolError>;
}

/// Something that a model may suggest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginCandidate {
    pub(crate) kind: Kind,
    id: String,
    name: String,
    description: String,
}

impl PluginCandidate {
    /// A plugin. The user is shown its name, and the model chooses by its description.
    pub fn plugin(id: impl Into<String>, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { kind: Kind::Plugin, id: id.into(), name: name.into(), description: description.into() }
    }

    /// A connector to an outside service. It differs from a plugin only in what it is called.
    pub fn connector(id: impl Into<String>, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { kind: Kind::Connector, ..Self::plugin(id, name, description) }
    }

    /// The id by which the model asks for it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its name for people.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it makes possible.
    pub fn description(&self) -> &str {
        &self.description
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Connector,
    Plugin,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Connector => "connector",
            Self::Plugin => "plugin",
        })
    }
}

/// Offers `request_plugin_install` and `list_available_plugins_to_install`, over a host's [`PluginInstaller`].
///
/// The approver gets an `Action::ToolCall` whose reason names the candidate. An unknown id, the wrong `tool_type`
/// or an empty `suggest_reason` is refused before anyone is asked.
///
/// | Decision | Result |
/// |---|---|
/// | `Allow`, `AllowForThread` | `install` runs, and `completed` and `user_confirmed` are true. If it fails, the call fails with its error |
/// | `Deny(text)` | Both are false. The model reads any text as `note`. The user is not asked about that candidate again in the turn |
///
/// Parallel requests for one candidate share one question and one installation. Two threads may each install it.
#[derive(Clone)]
#[must_use]
pub struct Plugins {
    installer: Arc<dyn PluginInstaller>,
}

impl Plugins {
    /// Lets a model suggest this installer's candidates.
    pub fn new(installer: impl PluginInstaller) -> Self {
        Self { installer: Arc::new(installer) }
    }

    fn closed_because(&self, step: &StepContext) -> Option<&'static str> {
        let environments = &step.settings().environments;
        if !step.enabled(TOOL_SUGGEST) {
            Some("the feature `tool_suggest` is off")
        } else if !environments.is_empty() && environments.iter().all(|environment| environment.never_asks) {
            Some("the approval policy is `never`")
        } else if step.capability::<dyn Approver>().is_none() && !step.settings().waits_for_answers {
            Some("the host lends no `Approver`, so nobody could agree to an installation")
        } else if self.installer.candidates(step.thread()).is_empty() {
            Some("the installer has no candidates to suggest")
        } else {
            None
        }
    }
}

impl ToolContributor for Plugins {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        match self.closed_because(step) {
            Some(reason) => tools.withhold(LIST, reason).withhold(INSTALL, reason),
            None => {
                tools.add(plugin_tools::list(&self.installer)).add(plugin_tools::install(&self.installer))
            }
        };
    }

    /// With the other built-in tools.
    fn rank(&self) -> Rank {
        Rank(-30)
    }
}

impl fmt::Debug for Plugins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plugins").finish_non_exhaustive()
    }
}

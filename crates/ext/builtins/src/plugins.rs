//! The extension that lets a model suggest plugins, and its gate.

use std::fmt;
use std::sync::Arc;

use toolyard_extension_api::{Approver, Contribution, Feature, Rank, StepContext, ToolContributor};

use crate::plugin_installer::PluginInstaller;
use crate::plugin_tools::{self, INSTALL, LIST};

/// Offers the tools of [`Plugins`]. On by default.
pub const TOOL_SUGGEST: Feature = Feature::on("tool_suggest");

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

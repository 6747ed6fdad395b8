//! What a host supplies so that a model can suggest plugins.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{ThreadContext, ToolError, ToolInvocation, async_trait};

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

//! What a thread saves of each child, to open it again after a restart.

use serde::{Deserialize, Serialize};
use toolyard_extension_api::{Diagnostic, SavedState, StepContext, ToolError, json};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedChild {
    version: u32,
    pub(crate) model: Option<String>,
    /// Its path, if it is of the second family.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) path: Option<String>,
}

impl SavedChild {
    /// `id` is that of the child's thread. A failure costs only a warning.
    pub(crate) async fn save(step: &StepContext, id: &str, model: Option<String>, path: Option<String>) {
        if let Some(state) = step.capability::<dyn SavedState>()
            && let Err(error) = state.set(&key(id), json!(Self { version: VERSION, model, path })).await
        {
            step.turn()
                .emit(Diagnostic::warning(format!("agent {id} cannot be resumed after a restart: {error}")));
        }
    }

    /// `None` if the thread has started no such child.
    pub(crate) fn load(step: &StepContext, id: &str) -> Option<Result<Self, ToolError>> {
        let saved = step.capability::<dyn SavedState>()?.get(&key(id))?;
        Some(Self::deserialize(&saved).ok().filter(|child| child.version == VERSION).ok_or_else(|| {
            ToolError::respond(format!(
                "agent {id} was saved in format version {}, and this release reads version {VERSION}. Spawn a new agent.",
                saved["version"]
            ))
        }))
    }
}

fn key(id: &str) -> String {
    format!("agents.child.{id}")
}

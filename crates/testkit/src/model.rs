use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, stream};
use toolyard_extension_api::{
    ModelClient, ModelError, ModelErrorKind, ModelInfo, ModelStream, Prompt, ProviderInfo, ToolShapes,
    async_trait,
};

use crate::player::{Player, script_methods};
use crate::reply::Beat;
use crate::{Reply, Request};

/// A model that gives its replies in order, one for each request, and records the requests.
///
/// Clones share the script and the record, so give the agent a clone. Like a real provider, it refuses a request in
/// which a call lacks its output or an output its call. It also refuses one that comes after the script's end.
#[derive(Clone)]
pub struct ScriptedModel {
    player: Arc<Player>,
    info: ModelInfo,
    provider: ProviderInfo,
}

impl ScriptedModel {
    /// A model named `scripted` with the default abilities, whose provider carries every form of tool.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let model = Self {
            player: Arc::default(),
            info: ModelInfo::new("scripted"),
            provider: ProviderInfo::new("scripted", ToolShapes::Native),
        };
        model.extend(replies);
        model
    }

    /// Sets what the model can do.
    #[must_use]
    pub fn with_info(self, info: ModelInfo) -> Self {
        Self { info, ..self }
    }

    /// Changes what the model can do: `.edit_info(|model| model.context_window = Some(8_000))`.
    #[must_use]
    pub fn edit_info(mut self, edit: impl FnOnce(&mut ModelInfo)) -> Self {
        edit(&mut self.info);
        self
    }

    /// Sets its provider's id, tool shapes and number of retries.
    #[must_use]
    pub fn with_provider(self, provider: ProviderInfo) -> Self {
        Self { provider, ..self }
    }

    /// Sets which forms of tool its provider claims to carry. Planning reads this; nothing is lowered in process.
    #[must_use]
    pub fn with_tool_shapes(mut self, shapes: ToolShapes) -> Self {
        self.provider.tool_shapes = shapes;
        self
    }

    script_methods!();
}

/// A model with an empty script.
impl Default for ScriptedModel {
    fn default() -> Self {
        Self::new([])
    }
}

#[async_trait]
impl ModelClient for ScriptedModel {
    fn model(&self) -> &ModelInfo {
        &self.info
    }

    fn provider(&self) -> &ProviderInfo {
        &self.provider
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        let beats =
            self.player.answer(&Request::new(prompt.clone(), None)).map_err(|refusal| refusal.error)?;
        let events = stream::iter(beats).filter_map(|beat| async move {
            match beat {
                Beat::Event(event) => Some(Ok(event)),
                Beat::Error(error) => Some(Err(error)),
                Beat::Cut => {
                    Some(Err(ModelError::new(ModelErrorKind::BrokenStream, "the script cut the stream")))
                }
                Beat::RawStop(_) => None,
                Beat::Pause(pause) => {
                    pause.wait().await;
                    None
                }
            }
        });
        Ok(events.boxed())
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut model = f.debug_struct("ScriptedModel");
        model.field("name", &self.info.name).field("remaining", &self.remaining()).finish_non_exhaustive()
    }
}

//! Makes a model wait for the reader of its turn's events.
//!
//! A turn's own stream of events pauses it. A listener, which hears of child agents too, has no such hold.

use std::sync::Arc;

use futures::StreamExt;
use toolyard::{ModelClient, ModelError, ModelInfo, ModelStream, Prompt, ProviderInfo, async_trait};

/// Events that have yet to be read.
#[async_trait]
pub(crate) trait Pace: Send + Sync {
    /// Waits until there may be more.
    async fn room(&self);
}

/// While there is no room, `model` is neither asked nor read. A turn can be cancelled at both points.
pub(crate) fn paced(model: Arc<dyn ModelClient>, pace: Arc<dyn Pace>) -> Arc<dyn ModelClient> {
    Arc::new(Paced { model, pace })
}

struct Paced {
    model: Arc<dyn ModelClient>,
    pace: Arc<dyn Pace>,
}

#[async_trait]
impl ModelClient for Paced {
    fn model(&self) -> &ModelInfo {
        self.model.model()
    }

    fn provider(&self) -> &ProviderInfo {
        self.model.provider()
    }

    fn secrets(&self) -> Vec<String> {
        self.model.secrets()
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        self.pace.room().await;
        let (stream, pace) = (self.model.stream(prompt).await?, Arc::clone(&self.pace));
        let paced = stream.then(move |event| {
            let pace = Arc::clone(&pace);
            async move {
                pace.room().await;
                event
            }
        });
        Ok(paced.boxed())
    }
}

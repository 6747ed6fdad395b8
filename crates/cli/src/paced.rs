//! Makes a model wait for the client, which is what holds a turn back when its events are not read.

use std::sync::Arc;

use futures::StreamExt;
use toolyard::{ModelClient, ModelError, ModelInfo, ModelStream, Prompt, ProviderInfo, async_trait};

use super::Outbox;

impl Outbox {
    /// While the backlog is full, `model` is neither asked nor read. A turn can be cancelled at both points.
    pub(crate) fn pace(&self, model: Arc<dyn ModelClient>) -> Arc<dyn ModelClient> {
        Arc::new(Paced { model, outbox: self.clone() })
    }
}

struct Paced {
    model: Arc<dyn ModelClient>,
    outbox: Outbox,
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
        self.outbox.room().await;
        let (stream, outbox) = (self.model.stream(prompt).await?, self.outbox.clone());
        let paced = stream.then(move |event| {
            let outbox = outbox.clone();
            async move {
                outbox.room().await;
                event
            }
        });
        Ok(paced.boxed())
    }
}

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_core::stream::BoxStream;
use toolyard_protocol::{ModelEvent, ModelInfo, Prompt, ProviderInfo, ToolName};

/// The events of one response. It ends with [`ModelEvent::Completed`] or an error; dropping it ends the request.
pub type ModelStream = BoxStream<'static, Result<ModelEvent, ModelError>>;

/// A model behind some API.
#[async_trait]
pub trait ModelClient: Send + Sync + 'static {
    /// What the model can do.
    fn model(&self) -> &ModelInfo;

    /// What its provider can carry.
    fn provider(&self) -> &ProviderInfo;

    /// Its key and other credentials, to be masked in outputs. It is read at every step. A wrapper must forward it.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    /// Sends a request.
    ///
    /// An error from here is final, so a client does its own retrying until the response opens. An error inside
    /// the stream is retried by the turn loop, which knows the calls that have already started.
    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError>;
}

#[async_trait]
impl<M: ModelClient + ?Sized> ModelClient for Arc<M> {
    fn model(&self) -> &ModelInfo {
        (**self).model()
    }

    fn provider(&self) -> &ProviderInfo {
        (**self).provider()
    }

    fn secrets(&self) -> Vec<String> {
        (**self).secrets()
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        (**self).stream(prompt).await
    }
}

/// Why a request to a model failed. Its message is one line, and never holds a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    kind: ModelErrorKind,
    message: String,
    retry_after: Option<Duration>,
    refused: Option<Refused>,
}

/// A part of a request that a server refused. A thread goes on without it where it can.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refused {
    /// The entry at this place in [`Prompt::input`].
    Entry(usize),
    /// The spec of this tool.
    Tool(ToolName),
}

/// The kinds of [`ModelError`] that call for different handling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// The server could not be reached.
    Unreachable,
    /// The stream broke, fell silent or ended early.
    BrokenStream,
    /// The server failed or is overloaded.
    Server,
    /// Too many requests for now.
    RateLimit,
    /// The account has run out of credit.
    Quota,
    /// The key is missing or was refused.
    Authentication,
    /// The request does not fit the model's context.
    ContextOverflow,
    /// The provider's policy forbids the request. It must not be sent again, and nothing of it may be acted on.
    PolicyBlock,
    /// The server refused an image. The thread goes on with notes in place of its images.
    InvalidImage,
    /// The server no longer takes earlier reasoning. The thread goes on without it.
    StaleReasoning,
    /// The model's answer could not be held to its schema, and was discarded. It is asked once more.
    UnmetSchema,
    /// The server refused the request for another reason.
    InvalidRequest,
    /// The answer is not what the API documents, or is past a size limit.
    InvalidResponse,
}

impl ModelError {
    /// An error of the given kind.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None, refused: None }
    }

    /// Adds the wait that the server asked for.
    #[must_use]
    pub fn with_retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// Adds the part of the request that the server refused.
    #[must_use]
    pub fn with_refused(self, part: Refused) -> Self {
        Self { refused: Some(part), ..self }
    }

    /// The part of the request that the server refused, if it named one.
    pub fn refused(&self) -> Option<&Refused> {
        self.refused.as_ref()
    }

    /// Its kind.
    pub fn kind(&self) -> ModelErrorKind {
        self.kind
    }

    /// The wait that the server asked for.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        use ModelErrorKind::{BrokenStream, RateLimit, Server, Unreachable};
        matches!(self.kind, Unreachable | BrokenStream | Server | RateLimit)
    }
}

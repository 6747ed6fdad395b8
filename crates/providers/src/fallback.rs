use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;
use toolyard_base::lock;
use toolyard_extension_api::{
    Diagnostic, ModelClient, ModelError, ModelErrorKind, ModelEvent, ModelInfo, ModelStream, Origin, Prompt,
    ProviderInfo, async_trait,
};

mod facts;

/// How long a model that failed is asked last, so that each step neither waits for it nor loses the cache.
const REST: Duration = Duration::from_secs(60);

/// Models in order of preference, as one [`ModelClient`].
///
/// A request moves on when a model is unreachable, overloaded, rate-limited or out of quota, or when its stream
/// breaks before any output. Any other error is final. Each response opens with the [`Origin`] of the model that
/// makes it. The chain has the first model's name and provider id, and only the abilities that all have.
///
/// Each model makes its own retries first, and a move gets a warning. One that failed is asked last for a minute,
/// or for as long as its server said, up to an hour. The smallest window and cap on tools count.
///
/// ```
/// use toolyard_extension_api::ModelInfo;
/// use toolyard_providers::{Fallback, Provider};
///
/// let first = Provider::vllm().client(ModelInfo::new("large"))?;
/// let model = Fallback::new(first).or(Provider::ollama().client(ModelInfo::new("small"))?);
/// # Ok::<(), toolyard_providers::ProviderError>(())
/// ```
#[derive(Clone)]
pub struct Fallback {
    members: Vec<Arc<Member>>,
    model: ModelInfo,
    provider: ProviderInfo,
}

struct Member {
    client: Box<dyn ModelClient>,
    rests_until: Mutex<Option<Instant>>,
}

/// How a model failed before any output.
struct Miss {
    error: ModelError,
    /// The turn loop retries only such errors.
    in_stream: bool,
}

impl Fallback {
    /// A chain of one model.
    pub fn new(first: impl ModelClient) -> Self {
        let (model, provider) = (first.model().clone(), first.provider().clone());
        Self { members: vec![Member::new(first)], model, provider }
    }

    /// Adds a model at the end.
    #[must_use]
    pub fn or(mut self, next: impl ModelClient) -> Self {
        facts::narrow_model(&mut self.model, next.model());
        facts::narrow_provider(&mut self.provider, next.provider());
        self.members.push(Member::new(next));
        self
    }
}

#[async_trait]
impl ModelClient for Fallback {
    fn model(&self) -> &ModelInfo {
        &self.model
    }

    fn provider(&self) -> &ProviderInfo {
        &self.provider
    }

    fn secrets(&self) -> Vec<String> {
        self.members.iter().flat_map(|member| member.client.secrets()).collect()
    }

    async fn stream(&self, prompt: &Prompt) -> Result<ModelStream, ModelError> {
        let (resting, ready): (Vec<_>, Vec<_>) = self.members.iter().partition(|member| member.is_resting());
        let mut misses: Vec<(&Member, Miss)> = Vec::new();
        for member in ready.into_iter().chain(resting) {
            let (origin, events) = match member.open(prompt).await {
                Ok(opened) => {
                    member.rest(None);
                    opened
                }
                Err(miss) if miss.error.is_transient() || miss.error.kind() == ModelErrorKind::Quota => {
                    member.rest(Some(
                        miss.error.retry_after().map_or(REST, |wait| wait.clamp(REST, REST * 60)),
                    ));
                    misses.push((member, miss));
                    continue;
                }
                Err(Miss { error, in_stream: false }) if misses.is_empty() => return Err(error),
                // In a stream, so that the host still hears why this model was asked.
                Err(miss) => (member.origin(), stream::iter([Err(miss.error)]).boxed()),
            };
            let warnings = misses.iter().map(|(failed, miss)| {
                let message = format!("{member} is asked in place of {failed}: {}", miss.error);
                ModelEvent::Diagnostic(Diagnostic::warning(message))
            });
            let head: Vec<_> = [ModelEvent::Origin(origin)].into_iter().chain(warnings).map(Ok).collect();
            let smallest = self.model.context_window.unwrap_or(u64::MAX);
            let events = events.map_ok(move |mut event| {
                if let ModelEvent::Completed(completion) = &mut event {
                    completion.context_window = completion.context_window.map(|stated| stated.min(smallest));
                }
                event
            });
            return Ok(stream::iter(head).chain(events).boxed());
        }
        exhausted(&misses)
    }
}

/// One error that tells of all. If the turn loop would have retried any of them, it retries this.
fn exhausted(misses: &[(&Member, Miss)]) -> Result<ModelStream, ModelError> {
    let causes: Vec<_> = misses.iter().map(|(member, miss)| format!("{member}: {}", miss.error)).collect();
    let retried = misses.iter().find(|(_, miss)| miss.in_stream && miss.error.is_transient());
    let deciding = retried.or(misses.last()).map(|(_, miss)| &miss.error);
    let kind = deciding.map_or(ModelErrorKind::Unreachable, ModelError::kind);
    let error = ModelError::new(kind, format!("no model answered. {}", causes.join(". ")));
    let error =
        deciding.and_then(ModelError::retry_after).into_iter().fold(error, ModelError::with_retry_after);
    if retried.is_some() { Ok(stream::iter([Err(error)]).boxed()) } else { Err(error) }
}

impl Member {
    fn new(client: impl ModelClient) -> Arc<Self> {
        Arc::new(Self { client: Box::new(client), rests_until: Mutex::default() })
    }

    fn origin(&self) -> Origin {
        Origin::new(&self.client.provider().id, &self.client.model().name)
    }

    fn is_resting(&self) -> bool {
        lock(&self.rests_until).is_some_and(|end| Instant::now() < end)
    }

    fn rest(&self, time: Option<Duration>) {
        *lock(&self.rests_until) = time.map(|time| Instant::now() + time);
    }

    /// Reads up to the first output, after which no other model can take over.
    async fn open(&self, prompt: &Prompt) -> Result<(Origin, ModelStream), Miss> {
        let mut events =
            self.client.stream(prompt).await.map_err(|error| Miss { error, in_stream: false })?;
        let (mut origin, mut head) = (self.origin(), Vec::new());
        loop {
            let ended =
                || ModelError::new(ModelErrorKind::BrokenStream, "the stream ended before any output");
            match events.next().await.unwrap_or_else(|| Err(ended())) {
                Err(error) => return Err(Miss { error, in_stream: true }),
                Ok(ModelEvent::Origin(stated)) => origin = stated,
                Ok(event @ ModelEvent::Diagnostic(_)) => head.push(Ok(event)),
                Ok(output) => {
                    head.push(Ok(output));
                    return Ok((origin, stream::iter(head).chain(events).boxed()));
                }
            }
        }
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at `{}`", self.client.model().name, self.client.provider().id)
    }
}

impl fmt::Debug for Fallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.members.iter().map(|member| member.origin())).finish()
    }
}

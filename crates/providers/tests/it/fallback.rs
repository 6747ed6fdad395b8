use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use ModelErrorKind::*;
use futures::stream;
use toolyard_providers::Fallback;

use crate::*;

type Events = Vec<Result<ModelEvent, ModelError>>;

/// Gives the same answer to every request.
struct Fixed {
    model: ModelInfo,
    provider: ProviderInfo,
    answer: Result<Events, ModelError>,
    asked: AtomicUsize,
}

#[async_trait]
impl ModelClient for Fixed {
    fn model(&self) -> &ModelInfo {
        &self.model
    }

    fn provider(&self) -> &ProviderInfo {
        &self.provider
    }

    async fn stream(&self, _prompt: &Prompt) -> Result<ModelStream, ModelError> {
        self.asked.fetch_add(1, Relaxed);
        Ok(stream::iter(self.answer.clone()?).boxed())
    }
}

fn fixed(name: &str, answer: Result<Events, ModelError>) -> Fixed {
    let provider = ProviderInfo::new(name, ToolShapes::Native);
    Fixed { model: ModelInfo::new(name), provider, answer, asked: 0.into() }
}

fn working(name: &str) -> Arc<Fixed> {
    Arc::new(fixed(name, Ok(vec![Ok(finished())])))
}

fn origin(name: &str) -> ModelEvent {
    ModelEvent::Origin(Origin::new(name, name))
}

fn error(kind: ModelErrorKind) -> ModelError {
    ModelError::new(kind, "no luck")
}

/// One model that fails at once, and one that fails in its stream.
fn failing(kind: ModelErrorKind) -> [Fixed; 2] {
    [fixed("a", Err(error(kind))), fixed("a", Ok(vec![Ok(origin("a")), Err(error(kind))]))]
}

async fn events(chain: &Fallback) -> Events {
    match chain.stream(&hello()).await {
        Ok(stream) => stream.collect().await,
        Err(error) => vec![Err(error)],
    }
}

#[tokio::test]
async fn the_next_model_answers_under_its_own_name_and_the_host_hears_why() {
    let warning = Diagnostic::warning("`b` at `b` is asked in place of `a` at `a`: no luck");
    for first in [Unreachable, Server, RateLimit, Quota, BrokenStream].into_iter().flat_map(failing) {
        let expected = [origin("b"), ModelEvent::Diagnostic(warning.clone()), finished()].map(Ok);
        assert_eq!(events(&Fallback::new(first).or(working("b"))).await, expected);
    }
}

#[tokio::test]
async fn a_refusal_of_the_request_itself_reaches_no_other_model() {
    for kind in [PolicyBlock, InvalidRequest, ContextOverflow, Authentication, InvalidImage, StaleReasoning] {
        for first in failing(kind) {
            let second = working("b");
            assert_eq!(
                events(&Fallback::new(first).or(Arc::clone(&second))).await.pop(),
                Some(Err(error(kind)))
            );
            assert_eq!(second.asked.load(Relaxed), 0);
        }
    }
}

#[tokio::test]
async fn no_model_takes_over_after_output() {
    let broken = vec![Ok(origin("a")), Ok(ModelEvent::TextDelta("Hel".into())), Err(error(Server))];
    assert_eq!(events(&Fallback::new(fixed("a", Ok(broken.clone()))).or(working("b"))).await, broken);
}

#[tokio::test(start_paused = true)]
async fn a_model_that_failed_rests_for_a_minute() {
    let first = Arc::new(fixed("a", Err(error(Server))));
    let chain = Fallback::new(Arc::clone(&first)).or(working("b"));
    for (seconds, asked) in [(0, 1), (59, 1), (2, 2)] {
        tokio::time::advance(Duration::from_secs(seconds)).await;
        assert_eq!(events(&chain).await[0], Ok(origin("b")));
        assert_eq!(first.asked.load(Relaxed), asked);
    }
}

#[tokio::test]
async fn when_all_fail_the_error_names_each_and_a_broken_stream_can_still_be_retried() {
    let [at_once, in_stream] = failing(Server);
    let message = "no model answered. `a` at `a`: no luck. `b` at `b`: no luck";
    let chain = Fallback::new(at_once).or(fixed("b", Err(error(Quota))));
    for _ in 0..2 {
        assert_eq!(chain.stream(&hello()).await.err(), Some(ModelError::new(Quota, message)));
    }
    let chain = Fallback::new(in_stream).or(fixed("b", Err(error(Quota))));
    assert_eq!(
        chain.stream(&hello()).await.unwrap().next().await,
        Some(Err(ModelError::new(Server, message)))
    );
}

#[test]
fn a_chain_can_do_only_what_every_member_can() {
    let (mut large, mut small) = (fixed("large", Ok(vec![])), fixed("small", Ok(vec![])));
    large.model.context_window = Some(1_000_000);
    large.model.auto_compact_token_limit = Some(500_000);
    small.model.context_window = Some(32_000);
    small.model.input_modalities = vec![Modality::Text];
    small.model.supports_parallel_tool_calls = false;
    small.provider.tool_shapes = ToolShapes::Lowered;
    small.provider.max_tools = Some(128);
    small.provider.enforces_schema_with_tools = false;
    let (mut model, mut provider) = (small.model.clone(), small.provider.clone());
    (model.name, provider.id) = ("large".into(), "large".into());
    let chain = Fallback::new(large).or(small).or(working("unknown"));
    assert_eq!((chain.model(), chain.provider()), (&model, &provider));
}

#[tokio::test]
async fn no_member_states_a_window_over_that_of_the_chain() {
    let stating = |tokens| {
        let mut completion = Completion::new(StopReason::Finished);
        completion.context_window = Some(tokens);
        ModelEvent::Completed(completion)
    };
    let mut small = fixed("small", Ok(Vec::new()));
    small.model.context_window = Some(32_000);
    let chain = Fallback::new(fixed("large", Ok(vec![Ok(stating(1_000_000))]))).or(small);
    let events: Events = chain.stream(&hello()).await.unwrap().collect().await;
    assert_eq!(events.last(), Some(&Ok(stating(32_000))));
}

#[test]
fn a_chain_names_the_credentials_of_every_member_and_no_other_setting() {
    let first =
        Provider::new("a", "http://127.0.0.1:1/v1").api_key("key").query_param("api-version", "preview");
    let second = Provider::new("b", "http://user:password@127.0.0.1:1/v1")
        .header("Authorization", "Bearer token")
        .header("HTTP-Referer", "https://shop.example/")
        .query_param("api_key", "in query");
    let chain = Fallback::new(client(first)).or(client(second));
    assert_eq!(chain.secrets(), ["key", "Bearer token", "in query", "password"]);
}

//! Small parts that tests assemble, and ways to read a plan as a model would.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use toolyard_core::{Planner, ToolCallRuntime, ToolRouter};
use toolyard_extension_api::*;

pub(super) fn settings() -> StepSettings {
    StepSettings::new(ModelInfo::new("model"), ProviderInfo::new("provider", ToolShapes::Native))
}

pub(super) fn settings_with(change: impl FnOnce(&mut StepSettings)) -> StepSettings {
    let mut settings = settings();
    change(&mut settings);
    settings
}

/// A tool that answers with `text`, which is also its description.
pub(super) fn saying(name: &str, text: &str) -> TypedTool<String> {
    let answer = text.to_owned();
    tool_fn(name, text, move |_: NoArguments, _call| std::future::ready(Ok(answer.clone())))
}

pub(super) fn tool(name: &str) -> TypedTool<String> {
    saying(name, "ran")
}

/// A tool with any spec at all.
pub(super) struct Raw(pub(super) ToolSpec);

#[async_trait]
impl ToolExecutor for Raw {
    fn spec(&self) -> ToolSpec {
        self.0.clone()
    }

    async fn handle(&self, _call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::text("ran"))
    }
}

type OfStep<T> = Box<dyn Fn(&StepContext) -> T + Send + Sync>;
type Offer = Box<dyn Fn(&StepContext, &mut Contribution) + Send + Sync>;

/// A contributor made of closures.
pub(super) struct Source {
    name: &'static str,
    rank: Rank,
    offer: Offer,
    revision: OfStep<Option<Revision>>,
}

pub(super) fn source(
    name: &'static str,
    offer: impl Fn(&StepContext, &mut Contribution) + Send + Sync + 'static,
) -> Source {
    Source { name, rank: Rank::DEFAULT, offer: Box::new(offer), revision: Box::new(|_| None) }
}

/// A contributor of tools that answer with its name.
pub(super) fn offering(name: &'static str, names: &'static [&str]) -> Source {
    source(name, move |_, tools| names.iter().for_each(|tool| _ = tools.add(saying(tool, name))))
}

pub(super) fn hosted_search() -> Source {
    source("hosted", |_, tools| _ = tools.add_hosted(WebSearchSpec::default()))
}

impl Source {
    pub(super) fn ranked(self, rank: Rank) -> Self {
        Self { rank, ..self }
    }

    pub(super) fn revised(self, revision: impl Fn(&StepContext) -> Revision + Send + Sync + 'static) -> Self {
        Self { revision: Box::new(move |step| Some(revision(step))), ..self }
    }
}

impl ToolContributor for Source {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        (self.offer)(step, tools);
    }

    fn name(&self) -> &str {
        self.name
    }

    fn rank(&self) -> Rank {
        self.rank
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        (self.revision)(step)
    }
}

#[derive(Clone, Default)]
pub(super) struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Adds one, and gives the count before.
    pub(super) fn bump(&self) -> usize {
        self.0.fetch_add(1, Ordering::SeqCst)
    }

    pub(super) fn get(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

pub(super) async fn plan_in(planner: &Planner, thread: &ThreadContext, settings: StepSettings) -> ToolRouter {
    planner.plan(&thread.turn().step(settings, History::new())).await
}

pub(super) async fn plan_with(planner: &Planner, settings: StepSettings) -> ToolRouter {
    plan_in(planner, &planner.thread().build(), settings).await
}

pub(super) async fn plan(planner: &Planner) -> ToolRouter {
    plan_with(planner, settings()).await
}

/// The names in the request's tool list, in order.
pub(super) fn visible(router: &ToolRouter) -> Vec<String> {
    router.model_visible_specs().iter().flat_map(ToolSpec::tool_names).map(|name| name.to_string()).collect()
}

pub(super) fn diagnostics(router: &ToolRouter) -> Vec<String> {
    router.diagnostics().map(ToString::to_string).collect()
}

/// Each tool that was left out, as `name of source: reason`.
pub(super) fn omitted(router: &ToolRouter) -> Vec<String> {
    router
        .plan()
        .omitted()
        .iter()
        .map(|tool| format!("{} of {}: {}", tool.name(), tool.source(), tool.reason()))
        .collect()
}

/// The item that answers a call.
pub(super) async fn answer(router: &ToolRouter, call: ResponseItem) -> serde_json::Value {
    let mut calls = ToolCallRuntime::new(router.clone(), CancellationToken::new());
    let _recorded = calls.submit(call);
    json!(calls.drain().await.entries[0].item)
}

/// What the model reads after it calls a function without arguments.
pub(super) async fn call(router: &ToolRouter, name: &str) -> String {
    answer(router, ResponseItem::function_call("c1", name, "{}")).await["output"].as_str().unwrap().to_owned()
}

pub(super) async fn assert_absent(router: &ToolRouter, name: &str) {
    assert!(!visible(router).contains(&name.to_owned()), "`{name}` is visible");
    let output = call(router, name).await;
    assert!(output.starts_with("unsupported call: "), "`{name}` answered: {output}");
}

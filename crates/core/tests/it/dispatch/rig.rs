//! A host with its own loop, and tools and hooks that do what a test tells them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use toolyard_core::{Drained, Limits, Planner, PlannerBuilder, ToolCallRuntime, ToolRouter};
use toolyard_extension_api::*;

pub(super) type Handled = Result<ToolOutput, FunctionCallError>;

/// What happened, in order.
#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(super) fn of(call: &ToolInvocation) -> Arc<Self> {
        call.thread().data().get_or_default()
    }

    pub(super) fn push(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub(super) fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    /// The rest of each line that starts with `word`.
    pub(super) fn after(&self, word: &str) -> Vec<String> {
        self.lines()
            .iter()
            .filter_map(|line| Some(line.strip_prefix(word)?.trim_start().to_owned()))
            .collect()
    }
}

struct Lifecycle;

impl Observer for Lifecycle {
    fn call_started(&self, call: &ToolInvocation) {
        Log::of(call).push(format!("start {}", call.call_id()));
    }

    fn call_finished(&self, call: &ToolInvocation, outcome: CallOutcome) {
        Log::of(call).push(format!("finish {} {outcome}", call.call_id()));
    }
}

/// A tool whose handler logs `run ID`, and whose settings are fields.
pub(super) struct Toy {
    spec: ToolSpec,
    handler: Box<dyn Fn(ToolInvocation) -> BoxFuture<'static, Handled> + Send + Sync>,
    pub(super) concurrency: Concurrency,
    pub(super) claims: Option<Claims>,
    pub(super) exposure: ToolExposure,
    pub(super) on_cancel: OnCancel,
    pub(super) timeout: Option<Duration>,
    pub(super) output_limit: Option<TruncationPolicy>,
    pub(super) kinds: Option<Vec<PayloadKind>>,
}

impl Toy {
    pub(super) fn new<F: Future<Output = Handled> + Send + 'static>(
        spec: impl Into<ToolSpec>,
        handler: impl Fn(ToolInvocation) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            spec: spec.into(),
            handler: Box::new(move |call| handler(call).boxed()),
            concurrency: Concurrency::Serial,
            claims: None,
            exposure: ToolExposure::Direct,
            on_cancel: OnCancel::Abort,
            timeout: None,
            output_limit: None,
            kinds: None,
        }
    }

    /// Answers with its input.
    pub(super) fn echo(spec: impl Into<ToolSpec>) -> Self {
        Self::new(spec, |call| async move { Ok(ToolOutput::text(call.payload().text())) })
    }

    /// Waits `ms` of paused time, and then does what `then` says.
    pub(super) fn actor(name: &str) -> Self {
        Self::new(function(name), act)
    }

    pub(super) fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    pub(super) fn parallel(self) -> Self {
        self.with(|toy| toy.concurrency = Concurrency::Parallel)
    }
}

async fn act(call: ToolInvocation) -> Handled {
    let input: Value = call.arguments()?;
    if let Some(ms) = input["ms"].as_u64() {
        pass(ms).await;
    }
    if let Some(ms) = input["untimed_ms"].as_u64() {
        call.untimed(pass(ms)).await;
        pass(input["ms"].as_u64().unwrap_or(0)).await;
    }
    match input["then"].as_str().unwrap_or("answer") {
        "answer" => {
            Ok(ToolOutput::text(format!("done {}", call.call_id())).with_value(json!({"typed": true})))
        }
        "refuse" => Err(FunctionCallError::respond("No such order. Send another id.")),
        "error" => Err(ToolError::from(std::io::Error::other("disk full")).into()),
        "unsuccessful" => Ok(ToolOutput::text("no rows").with_value(json!(0)).failed()),
        "fatal" => Err(FunctionCallError::Fatal("the ledger is corrupt".into())),
        "panic" => panic!("{:?}", Some("debug output")),
        "hang" => std::future::pending().await,
        "tidy" => {
            call.cancellation().cancelled().await;
            pass(1000).await;
            Log::of(&call).push(format!("tidied {}", call.call_id()));
            Ok(ToolOutput::text("half"))
        }
        other => unreachable!("{other}"),
    }
}

#[async_trait]
impl ToolExecutor for Toy {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn handle(&self, call: ToolInvocation) -> Handled {
        Log::of(&call).push(format!("run {}", call.call_id()));
        (self.handler)(call).await
    }

    fn claims(&self, _: &ToolInvocation) -> Option<Claims> {
        self.claims.clone()
    }

    fn concurrency(&self) -> Concurrency {
        self.concurrency
    }

    fn exposure(&self) -> ToolExposure {
        self.exposure
    }

    fn on_cancel(&self) -> OnCancel {
        self.on_cancel
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    fn output_limit(&self) -> Option<TruncationPolicy> {
        self.output_limit
    }

    fn payload_kinds(&self) -> Option<&[PayloadKind]> {
        self.kinds.as_deref()
    }

    fn telemetry_tags(&self, _call: &ToolInvocation) -> Vec<(&'static str, String)> {
        vec![("sandbox", "none".into()), ("server", "toy".into())]
    }
}

/// Logs each hook point, and does what the input's `pre`, `post` or `failed` says.
#[derive(Default)]
pub(super) struct Guard {
    pub(super) advisory: bool,
}

impl Guard {
    async fn enter<'a>(point: &str, call: &'a HookCall) -> Result<&'a Value, ToolError> {
        Log::of(call.invocation()).push(format!("{point} {}", call.invocation().call_id()));
        let order = &call.input()[point];
        match order.as_str() {
            Some("panic") => panic!("{:?}", Some("debug output")),
            Some("hang") => std::future::pending().await,
            Some("error") => return Err("nonsense".into()),
            Some("note") => call.add_context("Mind the quota."),
            Some("slow") => pass(100).await,
            _ => {}
        }
        Ok(order)
    }
}

#[async_trait]
impl ToolHook for Guard {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        Log::of(call.invocation()).push(format!(
            "saw {} {}",
            call.names().next().unwrap(),
            call.exact_input()
        ));
        Ok(match Self::enter("pre", call).await? {
            order if order == "block" => BeforeCall::Block("Blocked: not today.".into()),
            order if order == "mute" => BeforeCall::Block(String::new()),
            order if order.is_object() => BeforeCall::Rewrite(order.clone()),
            _ => BeforeCall::Allow,
        })
    }

    async fn after(&self, call: &HookCall, output: &ToolOutput) -> Result<AfterCall, ToolError> {
        Log::of(call.invocation()).push(format!("view {}", output.hook_view()));
        Ok(match Self::enter("post", call).await?.as_str() {
            Some("block") => AfterCall::Block("Withheld: it holds a secret.".into()),
            Some("replace") => AfterCall::Replace("redacted".into()),
            _ => AfterCall::Keep,
        })
    }

    async fn failed(&self, call: &HookCall, _message: &str) -> Result<AfterCall, ToolError> {
        let replace = Self::enter("failed", call).await? == "replace";
        Ok(if replace {
            AfterCall::Replace("It failed; the cause is redacted.".into())
        } else {
            AfterCall::Keep
        })
    }

    fn is_advisory(&self) -> bool {
        self.advisory
    }
}

/// The actors `serial`, `parallel` and `tidy`, which cleans up on a cancel; the freeform `shout`; and a search.
pub(super) fn tools() -> PlannerBuilder {
    let search = ToolSearchSpec::new(
        "Search.",
        json!({"type": "object", "properties": {"query": {"type": "string"}}}),
    );
    let found = |call: ToolInvocation| async move {
        match call.payload().text() {
            "fail" => Err(FunctionCallError::respond("The index is gone.")),
            name => Ok(ToolOutput::found_tools([function(name)])),
        }
    };
    Planner::builder()
        .tool(Toy::actor("serial"))
        .tool(Toy::actor("parallel").parallel())
        .tool(Toy::actor("tidy").parallel().with(|toy| toy.on_cancel = OnCancel::CleanUp))
        .tool(Toy::echo(freeform("shout")))
        .tool(Toy::new(search, found))
}

pub(super) fn limits(edit: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    edit(&mut limits);
    limits
}

/// One turn of one thread.
pub(super) struct Rig {
    pub(super) planner: Planner,
    pub(super) turn: TurnContext,
    pub(super) settings: StepSettings,
    pub(super) history: History,
    pub(super) cancel: CancellationToken,
    pub(super) log: Log,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Rig {
    pub(super) fn new(builder: PlannerBuilder) -> Self {
        super::spans::record();
        let planner = builder.observer(Lifecycle).build();
        let (log, events) = (Log::default(), Arc::<Mutex<Vec<Event>>>::default());
        let sink = Arc::clone(&events);
        let thread = planner.thread().data(log.clone());
        let turn = thread.on_event(move |event| sink.lock().unwrap().push(event.clone())).build().turn();
        let settings =
            StepSettings::new(ModelInfo::new("toy"), ProviderInfo::new("toys", ToolShapes::Native));
        Self {
            planner,
            turn,
            settings,
            history: History::new(),
            cancel: CancellationToken::new(),
            log,
            events,
        }
    }

    pub(super) async fn router(&self) -> ToolRouter {
        self.planner.plan(&self.turn.step(self.settings.clone(), self.history.clone())).await
    }

    /// Plans a step, and submits and records these items.
    pub(super) async fn submit(&mut self, items: impl IntoIterator<Item = ResponseItem>) -> ToolCallRuntime {
        let mut calls = ToolCallRuntime::new(self.router().await, self.cancel.clone());
        self.history.extend(items.into_iter().map(|item| calls.submit(item)));
        calls
    }

    /// A whole step.
    pub(super) async fn run(&mut self, items: impl IntoIterator<Item = ResponseItem>) -> Drained {
        let drained = drain(&mut self.submit(items).await).await;
        self.history.extend(drained.entries.clone());
        drained
    }

    /// What the model reads for one call.
    pub(super) async fn answer(&mut self, item: ResponseItem) -> String {
        texts(&self.run([item]).await).remove(0)
    }

    pub(super) fn events(&self) -> Vec<Event> {
        self.events.lock().unwrap().clone()
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let warning = |event: Event| match event.kind {
            EventKind::Diagnostic(diagnostic) => Some(diagnostic.message),
            _ => None,
        };
        self.events().into_iter().filter_map(warning).collect()
    }
}

/// Under paused time, a deadlock fails the test at once.
pub(super) async fn drain(calls: &mut ToolCallRuntime) -> Drained {
    tokio::time::timeout(Duration::from_secs(600), calls.drain()).await.unwrap()
}

/// Lets paused time go by, and so everything run that can.
pub(super) async fn pass(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

pub(super) fn function(name: &str) -> ToolSpec {
    with_schema(name, json!({"type": "object", "properties": {}}))
}

pub(super) fn with_schema(name: &str, schema: Value) -> ToolSpec {
    ToolSpec::function(name, "A toy.", schema)
}

pub(super) fn freeform(name: &str) -> FreeformSpec {
    FreeformSpec::new(name, "A toy.", FreeformFormat::Text)
}

pub(super) fn call(id: &str, tool: &str, arguments: impl ToString) -> ResponseItem {
    ResponseItem::function_call(id, tool, arguments.to_string())
}

pub(super) fn custom(id: &str, tool: &str, input: &str) -> ResponseItem {
    ResponseItem::CustomToolCall(CustomToolCall::new(id, tool, input))
}

pub(super) fn search(id: &str, arguments: Value) -> ResponseItem {
    ResponseItem::ToolSearchCall(ToolSearchCall::new(id, arguments))
}

pub(super) fn text(entry: &HistoryEntry) -> String {
    match &entry.item {
        ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
            output.output.text()
        }
        ResponseItem::Message(message) => message.text(),
        ResponseItem::FunctionCall(call) => call.arguments.clone(),
        ResponseItem::CustomToolCall(call) => call.input.clone(),
        _ => entry.note.clone().unwrap_or_default(),
    }
}

pub(super) fn texts(drained: &Drained) -> Vec<String> {
    drained.entries.iter().map(text).collect()
}

pub(super) fn ids<'a>(entries: impl IntoIterator<Item = &'a HistoryEntry>) -> Vec<&'a str> {
    entries.into_iter().filter_map(|entry| entry.item.call_id()).collect()
}

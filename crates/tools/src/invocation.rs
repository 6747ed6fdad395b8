use std::fmt;
use std::sync::Arc;

use futures_core::future::BoxFuture;
use serde::de::DeserializeOwned;
use toolyard_protocol::{
    Action, CallSource, EventKind, Progress, Resolution, ToolName, ToolPayload, TruncationPolicy,
};

use crate::{
    CancellationToken, Capability, FunctionCallError, NestedCall, NestedFuture, StepContext, ThreadContext,
    TurnContext, Verdict,
};

/// What the call runtime does for one running call.
pub trait CallServices: Send + Sync {
    /// Queues `call` before it returns, so that calls keep the order in which they were made.
    fn submit(&self, parent: &ToolInvocation, call: NestedCall) -> NestedFuture;

    /// Stops the call's time-out until the guard is dropped. One that `rests` also lets its thread be put aside.
    fn pause(&self, rests: bool) -> Box<dyn Send + Sync>;

    /// The approval stage, for a handler that runs. With no `verdict`, every policy is asked for its own.
    fn clear<'a>(
        &'a self,
        call: &'a ToolInvocation,
        action: Action<'a>,
        environment_id: Option<&'a str>,
        verdict: Option<Verdict>,
    ) -> BoxFuture<'a, Result<(), String>>;

    /// See [`ToolInvocation::respell`].
    fn respell<'a>(
        &'a self,
        call: &'a ToolInvocation,
        written: &'a str,
        meant: &'a str,
    ) -> BoxFuture<'a, Result<(), String>>;

    /// See [`ToolInvocation::begin_run`].
    fn begin_run(&self) {}

    /// See [`ToolInvocation::add_context`].
    fn add_context(&self, call: &ToolInvocation, text: String) {
        let _ = (call, text);
    }

    /// See [`ToolInvocation::answer`].
    fn answer(&self) -> Option<Resolution>;

    /// See [`ToolInvocation::idempotency_key`].
    fn idempotency_key(&self) -> &str;
}

/// All that one call needs. Clones are cheap.
#[derive(Clone)]
pub struct ToolInvocation {
    step: StepContext,
    call_id: Arc<str>,
    tool: ToolName,
    planned_name: ToolName,
    source: CallSource,
    payload: Arc<ToolPayload>,
    cancellation: CancellationToken,
    output_limit: TruncationPolicy,
    services: Arc<dyn CallServices>,
    may_ask: bool,
}

impl ToolInvocation {
    /// A call, as a runtime hands it to a handler.
    #[expect(clippy::too_many_arguments, reason = "only the call runtime makes one")]
    pub fn new(
        step: StepContext,
        call_id: Arc<str>,
        tool: ToolName,
        source: CallSource,
        payload: ToolPayload,
        cancellation: CancellationToken,
        output_limit: TruncationPolicy,
        services: Arc<dyn CallServices>,
    ) -> Self {
        Self {
            step,
            call_id,
            planned_name: tool.clone(),
            tool,
            source,
            payload: Arc::new(payload),
            cancellation,
            output_limit,
            services,
            may_ask: true,
        }
    }

    /// The same call with another payload, for a tool that wraps another.
    #[must_use]
    pub fn with_payload(&self, payload: ToolPayload) -> Self {
        Self { payload: Arc::new(payload), ..self.clone() }
    }

    /// The same call with another cancellation, for clean-up that must go on after a cancel, such as a last write.
    #[must_use]
    pub fn with_cancellation(&self, cancellation: CancellationToken) -> Self {
        Self { cancellation, ..self.clone() }
    }

    /// The same call for work that is not worth a question, such as a checkpoint: what needs approval is refused.
    #[must_use]
    pub fn without_questions(&self) -> Self {
        Self { may_ask: false, ..self.clone() }
    }

    /// Says that the handler is entered, perhaps again, so that the calls which it repeats get their old keys.
    pub fn begin_run(&self) {
        self.services.begin_run();
    }

    /// Whether an approver may be asked on its behalf.
    pub fn may_ask(&self) -> bool {
        self.may_ask
    }

    /// The same call under another name, such as the one that its tool declared.
    #[must_use]
    pub fn with_tool(&self, tool: ToolName) -> Self {
        Self { tool, ..self.clone() }
    }

    /// The call's id, unique in its thread.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// A key that no other call of any thread has, and that stays the same when this one runs again, in any process.
    ///
    /// Give it to a service that ignores a repeated request, and the tool is safe to repeat.
    pub fn idempotency_key(&self) -> &str {
        self.services.idempotency_key()
    }

    /// What the tool's [assessment](crate::Assessment::needs) said that it needs, if the thread has waited for it.
    /// Otherwise the handler has to get it itself.
    pub fn answer(&self) -> Option<Resolution> {
        self.services.answer()
    }

    /// The name that was called. If a host has renamed the tool, its handler and hooks still get the declared name.
    pub fn tool(&self) -> &ToolName {
        &self.tool
    }

    /// The name that its tool has in the plan, which a host may have changed.
    pub fn planned_name(&self) -> &ToolName {
        &self.planned_name
    }

    /// Who called.
    pub fn source(&self) -> &CallSource {
        &self.source
    }

    /// What was sent.
    pub fn payload(&self) -> &ToolPayload {
        &self.payload
    }

    /// A function's arguments as a type. The error names the field, and is meant for the model.
    pub fn arguments<A: DeserializeOwned>(&self) -> Result<A, FunctionCallError> {
        let mut json = serde_json::Deserializer::from_str(self.payload.text());
        let parsed = match serde_path_to_error::deserialize(&mut json) {
            Ok(arguments) => json.end().map(|()| arguments).map_err(|error| error.to_string()),
            // Broken JSON has a position, but no field that could be named.
            Err(error) if !error.inner().is_data() || error.path().iter().len() == 0 => {
                Err(error.inner().to_string())
            }
            Err(error) => Err(format!("`{}`: {}", error.path(), error.inner())),
        };
        parsed.map_err(|fault| {
            FunctionCallError::respond(format!("failed to parse function arguments: {fault}"))
        })
    }

    /// The step that advertised the tool: its model, features and history.
    pub fn step(&self) -> &StepContext {
        &self.step
    }

    /// The call's turn.
    pub fn turn(&self) -> &TurnContext {
        self.step.turn()
    }

    /// The call's thread, with the thread's and the session's data.
    pub fn thread(&self) -> &ThreadContext {
        self.step.thread()
    }

    /// A service of the host or of another extension, such as `dyn Clock`.
    pub fn capability<T: Capability + ?Sized>(&self) -> Option<Arc<T>> {
        self.step.capability()
    }

    /// Fires when the call is cancelled or times out, and at the latest when its turn ends.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    /// How much of the output the model will be shown.
    pub fn output_limit(&self) -> TruncationPolicy {
        self.output_limit
    }

    /// Tells the host something about this call.
    pub fn emit(&self, kind: impl Into<EventKind>) {
        self.turn().emit_for(Some(Arc::clone(&self.call_id)), kind.into());
    }

    /// Adds a message from the host to the history, after the outputs of the step. Post hooks do not see it, and the
    /// model trusts it more than an output, so it must hold no text from outside.
    pub fn add_context(&self, text: impl Into<String>) {
        self.services.add_context(self, text.into());
    }

    /// Tells the host how far the call is, in its own unit. A host that falls behind misses some of these.
    pub fn progress(&self, done: f64, total: impl Into<Option<f64>>, message: impl Into<String>) {
        let mut progress = Progress::new(done);
        progress.total = total.into();
        progress.message = Some(message.into()).filter(|message| !message.is_empty());
        self.emit(progress);
    }

    /// Has every policy judge an action that the tool did not [declare](crate::ToolExecutor::assess), and asks if need
    /// be. The error is for the model. An environment does this itself for its commands and file changes.
    ///
    /// Unlike a question before the handler starts, this one cannot outlive the process.
    pub async fn declare(&self, action: Action<'_>, environment_id: Option<&str>) -> Result<(), String> {
        self.services.clear(self, action, environment_id, None).await
    }

    /// Enforces the caller's own `verdict` on an action. What the call has had a yes for is not asked again.
    pub async fn enforce(
        &self,
        action: Action<'_>,
        environment_id: Option<&str>,
        verdict: Verdict,
    ) -> Result<(), String> {
        self.services.clear(self, action, environment_id, Some(verdict)).await
    }

    /// Tells the pre hooks that the tool takes a string of its input to mean another, so that no spelling gets past
    /// them. The error is for the model.
    pub async fn respell(&self, written: &str, meant: &str) -> Result<(), String> {
        self.services.respell(self, written, meant).await
    }

    /// Like [`Self::untimed`], for a wait on child agents. If they wait for answers, the call is dropped here and runs
    /// again when its turn goes on, so its tool must be safe to repeat.
    pub async fn resting<T>(&self, wait: impl Future<Output = T>) -> T {
        let _paused = self.services.pause(true);
        wait.await
    }

    /// Awaits `wait`, such as a person's approval, without counting it towards the time-out of this call or its callers.
    pub async fn untimed<T>(&self, wait: impl Future<Output = T>) -> T {
        let _paused = self.services.pause(false);
        wait.await
    }

    /// Calls another tool of this step through the whole pipeline: claims, hooks, checks, approval and observers.
    ///
    /// The call is queued at once, in this one's place, and never waits for it. Hidden and model-only tools are refused.
    ///
    /// If two such calls would wait for each other's callers, one of them fails.
    pub fn call_tool(&self, call: NestedCall) -> NestedFuture {
        self.services.submit(self, call)
    }
}

impl fmt::Debug for ToolInvocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut call = f.debug_struct("ToolInvocation");
        call.field("call_id", &self.call_id).field("tool", &self.tool).field("source", &self.source);
        call.finish_non_exhaustive()
    }
}

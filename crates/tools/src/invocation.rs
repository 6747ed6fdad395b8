use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use toolyard_protocol::{CallSource, EventKind, ToolName, ToolPayload, TruncationPolicy};

use crate::{
    CancellationToken, Capability, FunctionCallError, NestedCall, NestedDispatcher, NestedFuture,
    StepContext, ThreadContext, TurnContext,
};

/// All that one call needs. Clones are cheap.
#[derive(Clone)]
pub struct ToolInvocation {
    step: StepContext,
    call_id: Arc<str>,
    tool: ToolName,
    source: CallSource,
    payload: Arc<ToolPayload>,
    cancellation: CancellationToken,
    output_limit: TruncationPolicy,
    dispatcher: Arc<dyn NestedDispatcher>,
    may_ask: bool,
}

impl ToolInvocation {
    #[doc(hidden)]
    #[expect(clippy::too_many_arguments, reason = "only the call runtime makes one")]
    pub fn new(
        step: StepContext,
        call_id: Arc<str>,
        tool: ToolName,
        source: CallSource,
        payload: ToolPayload,
        cancellation: CancellationToken,
        output_limit: TruncationPolicy,
        dispatcher: Arc<dyn NestedDispatcher>,
    ) -> Self {
        Self {
            step,
            call_id,
            tool,
            source,
            payload: Arc::new(payload),
            cancellation,
            output_limit,
            dispatcher,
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

    /// Whether an approver may be asked on its behalf.
    pub fn may_ask(&self) -> bool {
        self.may_ask
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_tool(&self, tool: ToolName) -> Self {
        Self { tool, ..self.clone() }
    }

    /// The call's id, unique in its thread.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// The name that was called. If a host has renamed the tool, its handler and hooks still get the declared name.
    pub fn tool(&self) -> &ToolName {
        &self.tool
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

    /// Awaits `wait`, such as a person's approval, without counting it towards the time-out of this call or its callers.
    pub async fn untimed<T>(&self, wait: impl Future<Output = T>) -> T {
        let _paused = self.dispatcher.pause_timeout();
        wait.await
    }

    /// Calls another tool of this step through the whole pipeline: gate, hooks, checks and observers.
    ///
    /// The call is queued at once, at a gate of its own, so it never waits for this one. Hidden and model-only tools
    /// are refused.
    pub fn call_tool(&self, call: NestedCall) -> NestedFuture {
        self.dispatcher.submit(self, call)
    }
}

impl fmt::Debug for ToolInvocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut call = f.debug_struct("ToolInvocation");
        call.field("call_id", &self.call_id).field("tool", &self.tool).field("source", &self.source);
        call.finish_non_exhaustive()
    }
}

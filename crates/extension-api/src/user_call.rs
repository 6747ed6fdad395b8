//! A call that no model made.

use std::future::ready;
use std::sync::Arc;

use futures_core::future::BoxFuture;
use toolyard_protocol::{
    Action, CallSource, History, ModelInfo, ProviderInfo, Resolution, StepSettings, ToolPayload, ToolShapes,
    TruncationPolicy,
};
use toolyard_tools::{
    CallServices, CancellationToken, FunctionCallError, NestedCall, NestedFuture, ThreadContext,
    ToolInvocation, Verdict,
};

/// A call with which to use an [`Environment`](crate::Environment) for what the user has ordered directly, such as an
/// undo. Never use it for what a model asks.
///
/// The order is its approval, so no hook, policy or approver hears of it. What the environment forbids stays forbidden.
pub fn users_own_call(thread: &ThreadContext, name: &str) -> ToolInvocation {
    let turn = thread.turn();
    let settings = StepSettings::new(ModelInfo::new(name), ProviderInfo::new(name, ToolShapes::Native));
    ToolInvocation::new(
        turn.step(settings, History::default()),
        turn.id().into(),
        name.into(),
        CallSource::Direct,
        ToolPayload::function("{}"),
        CancellationToken::new(),
        TruncationPolicy::Bytes(usize::MAX),
        Arc::new(Ordered { key: turn.id().to_owned() }),
    )
}

struct Ordered {
    key: String,
}

impl CallServices for Ordered {
    fn submit(&self, _parent: &ToolInvocation, _call: NestedCall) -> NestedFuture {
        Box::pin(ready(Err(FunctionCallError::respond("the user's own call cannot call tools"))))
    }

    fn pause(&self, _rests: bool) -> Box<dyn Send + Sync> {
        Box::new(())
    }

    fn clear<'a>(
        &'a self,
        _call: &'a ToolInvocation,
        _action: Action<'a>,
        _environment_id: Option<&'a str>,
        verdict: Option<Verdict>,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(ready(if let Some(Verdict::Deny(reason)) = verdict { Err(reason) } else { Ok(()) }))
    }

    fn respell<'a>(
        &'a self,
        _: &'a ToolInvocation,
        _: &'a str,
        _: &'a str,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(ready(Ok(())))
    }

    fn answer(&self) -> Option<Resolution> {
        None
    }

    fn idempotency_key(&self) -> &str {
        &self.key
    }
}

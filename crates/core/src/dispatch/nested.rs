use std::sync::Arc;
use std::sync::atomic::Ordering;

use toolyard_extension_api::{
    CallSource, FunctionCallError, NestedCall, NestedDispatcher, NestedFuture, NestedOutput, ToolInvocation,
};

use super::call::{Ending, Origin, TurnCalls, begin};
use super::gate::Gate;
use super::intake::Request;
use super::lock;
use super::timer::Timer;
use crate::ToolRouter;

/// Runs the calls that one running tool makes.
pub(super) struct Nesting {
    pub(super) router: ToolRouter,
    /// Kept so that a thread of a tool's own, such as a script engine's, can make calls.
    pub(super) runtime: tokio::runtime::Handle,
    /// That of the calls it runs, from 1.
    pub(super) depth: usize,
    pub(super) timer: Arc<Timer>,
}

impl NestedDispatcher for Nesting {
    fn pause_timeout(&self) -> Box<dyn Send + Sync> {
        Box::new(self.timer.pause())
    }

    fn submit(&self, parent: &ToolInvocation, call: NestedCall) -> NestedFuture {
        let _runtime = self.runtime.enter();
        let limits = &self.router.installed().limits;
        let mut request = Request::nested(&self.router, call.tool, call.input);
        if self.depth > limits.max_nesting {
            let limit = limits.max_nesting;
            request.refusal =
                Some(format!("Tool call not run: tools may call tools only {limit} levels deep."));
        }
        let turn = TurnCalls::of(parent.turn());
        // One gate for each depth, so that a call never waits for one that is waiting for it.
        let gate = {
            let mut gates = lock(&turn.nested_gates);
            while gates.len() < self.depth {
                gates.push(Gate::new(limits.max_calls_in_flight));
            }
            gates[self.depth - 1].clone()
        };
        let number = turn.nested_count.fetch_add(1, Ordering::Relaxed) + 1;
        let origin = Origin {
            call_id: format!("{}/{number}", parent.call_id()).into(),
            source: CallSource::nested(parent.call_id(), call.cell_id),
            depth: self.depth,
            caller_timer: Some(Arc::clone(&self.timer)),
        };
        let cancel = parent.cancellation().child_token();
        let (_, running) = begin(&self.router, &gate, &cancel, origin, request);
        let task = turn.spawn(running);
        let on_drop = cancel.drop_guard();
        Box::pin(async move {
            let ending = task.await.unwrap_or_else(|_| Ending::lost());
            on_drop.disarm();
            if ending.has_value {
                Ok(NestedOutput::new(ending.output.value(), ending.output.is_success()))
            } else {
                Err(FunctionCallError::RespondToModel(ending.output.model_text()))
            }
        })
    }
}

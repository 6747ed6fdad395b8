use async_trait::async_trait;
use toolyard_protocol::{Action, CallOutcome, TokenUsage, TurnOutcome};
use toolyard_tools::{
    Capability, StepContext, ThreadContext, ToolError, ToolInvocation, ToolOutput, TurnContext,
};

/// Follows threads, turns and calls, and can change none of them. Its errors and panics are only warnings.
///
/// An installed one follows every thread. One that is lent as `dyn Observer` follows that thread and its children.
#[async_trait]
pub trait Observer: Send + Sync + 'static {
    /// Runs once for a thread, before its first plan. This is the place to put state in its data.
    ///
    /// It runs again when the thread is resumed, which has no data yet. A message that it has posted before is not
    /// delivered again.
    async fn thread_started(&self, thread: &ThreadContext) -> Result<(), ToolError> {
        let _ = thread;
        Ok(())
    }

    /// Runs once for a turn, before its first plan.
    async fn turn_started(&self, first_step: &StepContext) -> Result<(), ToolError> {
        let _ = first_step;
        Ok(())
    }

    /// Runs when a response has ended and its provider has said what it cost. Its calls may still be running.
    async fn tokens_used(&self, step: &StepContext, usage: TokenUsage) -> Result<(), ToolError> {
        let _ = (step, usage);
        Ok(())
    }

    /// Runs once for every turn that started, however it ended.
    async fn turn_finished(&self, turn: &TurnContext, outcome: TurnOutcome) -> Result<(), ToolError> {
        let _ = (turn, outcome);
        Ok(())
    }

    /// Runs once for every call, before its hooks, even if it is refused or cancelled in the queue. It must not block.
    fn call_started(&self, call: &ToolInvocation) {
        let _ = call;
    }

    /// Runs when the hooks have left a call's input and its tool has said what it will do, before that is judged or
    /// anyone is asked. Secrets are not masked in either. It must not block.
    fn call_assessed(&self, call: &ToolInvocation, actions: &[Action<'_>]) {
        let _ = (call, actions);
    }

    /// Runs just before [`Self::call_finished`], with the output as the hooks have left it: masked, and not yet cut.
    /// A call that is dropped or put aside has none. It must not block.
    fn call_answered(&self, call: &ToolInvocation, output: &ToolOutput) {
        let _ = (call, output);
    }

    /// Runs exactly once for every call that started, after its hooks. It must not block.
    fn call_finished(&self, call: &ToolInvocation, outcome: CallOutcome) {
        let _ = (call, outcome);
    }

    /// Names it in warnings. By default, its type's name.
    fn name(&self) -> &str {
        crate::short_type_name::<Self>()
    }
}

impl Capability for dyn Observer {}

//! Runs the hooks on a thread's moments. Only that on input guards anything, so only it fails closed.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use toolyard_extension_api::{
    Diagnostic, Message, OnPrompt, OnStop, StartCause, StepContext, ThreadHook, ToolError, cut_middle,
};

use crate::contain::{contain, supervise};
use crate::hook::Hook;
use crate::limits::Limits;

/// A planner's [`ThreadHook`]s, for whoever drives its threads. To cancel a method, drop its future.
pub struct ThreadHooks {
    all: Vec<Hook<dyn ThreadHook>>,
    max_stop_blocks: u32,
    time_to_end: Duration,
}

impl Hook<dyn ThreadHook> {
    /// The error says how it broke, of which the host has been warned.
    async fn hear<T>(
        &self,
        step: &StepContext,
        limit: Option<Duration>,
        answer: impl Future<Output = Result<T, ToolError>>,
    ) -> Result<T, String> {
        let answer = supervise(self.timeout.into_iter().chain(limit).min(), answer).await;
        let answer = answer.map_err(|fault| format!("the hook `{}` {fault}", self.name));
        answer.inspect_err(|fault| step.turn().emit(Diagnostic::warning(fault.as_str())))
    }

    fn refusal(&self, step: &StepContext, reason: &str) -> String {
        let reason = fitted(step, reason).unwrap_or_else(|| "it gave no reason".into());
        masked(step, &format!("the hook `{}` refused it: {reason}", self.name))
    }
}

impl ThreadHooks {
    pub(crate) fn new(hooks: Vec<Arc<dyn ThreadHook>>, limits: &Limits) -> Self {
        let settled = |hook: Arc<dyn ThreadHook>| {
            let settings = contain(|| (hook.name().to_owned(), hook.is_advisory(), hook.timeout()));
            let (name, advisory, timeout) = settings.unwrap_or_default();
            Hook { hook, name, advisory, timeout }
        };
        let all = hooks.into_iter().map(settled).collect();
        Self { all, max_stop_blocks: limits.max_stop_blocks, time_to_end: limits.cleanup_timeout }
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The messages for the model, each with its hook's place.
    pub async fn started(&self, step: &StepContext, cause: StartCause) -> Vec<(usize, String)> {
        let mut context = Vec::new();
        for (place, hook) in self.all.iter().enumerate() {
            let text = hook.hear(step, None, async { hook.hook.started(step, cause).await }).await;
            context.extend(text.ok().flatten().and_then(|text| Some((place, fitted(step, &text)?))));
        }
        context
    }

    /// The messages that go with `input`. The error says why it is blocked.
    pub async fn prompt(&self, step: &StepContext, input: &Message) -> Result<Vec<String>, String> {
        let mut context = Vec::new();
        for hook in &self.all {
            match hook.hear(step, None, async { hook.hook.prompt(step, input).await }).await {
                Ok(OnPrompt::AddContext(text)) => context.extend(fitted(step, &text)),
                Ok(OnPrompt::Block(reason)) => return Err(hook.refusal(step, &reason)),
                Err(fault) if !hook.advisory => return Err(masked(step, &fault)),
                _ => {}
            }
        }
        Ok(context)
    }

    /// What the model is told, if the turn has to go on.
    pub async fn stopping(&self, step: &StepContext, answer: &str, sent_back: u32) -> Option<String> {
        let (mut reasons, mut must_end) = (Vec::new(), false);
        for hook in &self.all {
            match hook.hear(step, None, async { hook.hook.stopping(step, answer, sent_back).await }).await {
                Ok(OnStop::GoOn(reason)) => {
                    reasons.push(fitted(step, &reason).unwrap_or_else(|| "The work is not done.".into()));
                }
                Ok(OnStop::End) => must_end = true,
                _ => {}
            }
        }
        if must_end || reasons.is_empty() {
            return None;
        }
        if sent_back >= self.max_stop_blocks {
            step.turn().emit(Diagnostic::warning(format!(
                "the turn ends although a hook objects, since hooks have sent it back {sent_back} times; see \
                 `max_stop_blocks`"
            )));
            return None;
        }
        Some(reasons.join("\n\n"))
    }

    /// The error says why the history has to stay as it is.
    pub async fn compacting(&self, step: &StepContext, is_requested: bool) -> Result<(), String> {
        for hook in &self.all {
            let answer = hook.hear(step, None, async { hook.hook.compacting(step, is_requested).await });
            if let Ok(Some(reason)) = answer.await {
                return Err(hook.refusal(step, &reason));
            }
        }
        Ok(())
    }

    /// Tells of a compaction.
    pub async fn compacted(&self, step: &StepContext, is_requested: bool, summary: &str) {
        for hook in &self.all {
            _ = hook.hear(step, None, async { hook.hook.compacted(step, is_requested, summary).await }).await;
        }
    }

    /// Tells of the thread's end, within [`Limits::cleanup_timeout`].
    pub async fn ended(&self, step: &StepContext) {
        let mut endings = Vec::with_capacity(self.all.len());
        for hook in &self.all {
            endings.push(hook.hear(step, Some(self.time_to_end), async { hook.hook.ended(step).await }));
        }
        futures::future::join_all(endings).await;
    }
}

fn masked(step: &StepContext, text: &str) -> String {
    step.thread().secrets().mask(text).into_owned()
}

/// `None` if it is blank.
fn fitted(step: &StepContext, text: &str) -> Option<String> {
    let text = masked(step, Some(text.trim()).filter(|text| !text.is_empty())?);
    Some(cut_middle(&text, step.model().truncation_policy).into_owned())
}

impl fmt::Debug for ThreadHooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.all.iter().map(|hook| &hook.name)).finish()
    }
}

//! One call's way from the queue to its ending.

use std::sync::Arc;

use tokio::time::Instant;
use toolyard_base::lock;
use toolyard_extension_api::{
    CallOutcome, CancellationToken, Claims, Concurrency, Diagnostic, FunctionCallError, ToolInvocation,
    ToolOutput,
};
use toolyard_thread::{Asked, Record};

use super::approval::{Clearance, Stopped};
use super::context::CallContext;
use super::ending::{Ending, grace};
use super::handler::{self, Handled};
use super::hooks::{Hooks, withheld};
use super::intake::{check_arguments, reading};
use super::lifecycle::Lifecycle;
use super::queue::Ticket;
use super::turn_calls::{FatalError, TurnCalls};
use crate::contain::{contain, report_fault, seconds};
use crate::router::Registered;

const STUCK: &str = "Tool call not run: it would wait for ever, behind a call that waits for its caller or for an \
                     answer. Make it again once the other calls have ended.";

pub(super) struct Pipeline {
    pub(super) context: Arc<CallContext>,
    pub(super) clearance: Arc<Clearance>,
    pub(super) call: ToolInvocation,
    pub(super) lifecycle: Lifecycle,
    /// The caller's token. The call's own also fires on a time-out.
    pub(super) outer: CancellationToken,
    pub(super) is_hooked: bool,
    pub(super) asked: Vec<Asked>,
}

/// An ending, with the claims that the call holds until this is dropped.
pub(super) struct Finished {
    pub(super) ending: Ending,
    pub(super) ticket: Option<Ticket>,
}

/// A call's claims, and whether they follow from its input.
pub(super) fn claims_of(tool: Registered<'_>, call: &ToolInvocation) -> (Claims, bool) {
    match contain(|| tool.executor.claims(&tool.declared(call))) {
        Ok(Some(claims)) => (claims, true),
        Ok(None) if tool.planned.concurrency() == Concurrency::Parallel => {
            (Claims::reads_everything(), false)
        }
        _ => (Claims::writes_everything(), false),
    }
}

impl Pipeline {
    /// `ticket` is the call's place, or why it has none. Gives `None` if the call is put aside.
    pub(super) async fn run(mut self, mut ticket: Result<Ticket, String>) -> Option<Finished> {
        let (context, router) = (Arc::clone(&self.context), self.context.router.clone());
        let mut ending = match (router.registry().get(self.call.tool()), &mut ticket) {
            (Some(tool), Ok(ticket)) => match unless(&context.aside, self.stages(tool, ticket)).await {
                Some(ending) => ending,
                None => {
                    self.lifecycle.put_aside();
                    return None;
                }
            },
            (_, refusal) => {
                self.lifecycle.start();
                Ending::error(CallOutcome::Failed, refusal.as_ref().err().cloned().unwrap_or_default())
            }
        };
        // It has not ended for good, so nobody may hear that it has.
        if context
            .slot()
            .is_some_and(|log| log.leaves_open(self.call.call_id(), ending.outcome == CallOutcome::Aborted))
        {
            self.lifecycle.put_aside();
            return None;
        }
        if ending.outcome == CallOutcome::Failed {
            self.within_grace(
                &self.outer,
                Hooks::of(&router, &self.call).failed(&self.call, self.clearance.effect_views(), &mut ending),
            )
            .await;
        }
        // Every reader is served from here, and every cut comes later.
        ending.output.mask(&self.call.thread().secrets());
        self.lifecycle.finish(ending.outcome, &ending.output);
        Some(Finished { ending, ticket: ticket.ok() })
    }

    async fn stages(&mut self, tool: Registered<'_>, ticket: &mut Ticket) -> Ending {
        let token = self.call.cancellation().clone();
        match unless(&token, self.prepare(tool, ticket)).await {
            Some(Err(ending)) if !token.is_cancelled() => return ending,
            Some(Ok(())) if !token.is_cancelled() => {}
            _ => return self.aborted(tool, None),
        }
        let started = Instant::now();
        let handled = handler::run(&self.context, tool, &self.call).await;
        self.lifecycle.handler_ran(started.elapsed());
        match handled {
            Handled::Returned(Ok(output)) => self.deliver(output).await,
            Handled::Returned(Err(error)) => self.failure(error),
            Handled::Cancelled(None) => self.aborted(tool, None),
            Handled::Cancelled(Some(partial)) => {
                // The model reads it, so it passes the post hooks as a whole result would.
                self.note_origin(&partial);
                self.aborted(tool, self.checked(partial).await.ok())
            }
            Handled::TimedOut(limit, partial) => {
                let mut so_far = String::new();
                if let Some(partial) = partial {
                    self.note_origin(&partial);
                    let text =
                        self.checked(partial).await.map_or_else(|text| text, |output| output.model_text());
                    so_far = format!(" Its output so far:\n{text}");
                }
                let limit = seconds(limit);
                let text = format!(
                    "Tool call timed out after {limit} and was stopped. It may have taken effect.{so_far}"
                );
                Ending::error(CallOutcome::Failed, text)
            }
        }
    }

    /// All that comes before the handler. The error is how the call ends instead.
    async fn prepare(&mut self, tool: Registered<'_>, ticket: &mut Ticket) -> Result<(), Ending> {
        let router = self.context.router.clone();
        // First, so that a crash loses no call that the host has heard of.
        if let Some(log) = self.context.slot() {
            log.flush_if_cheap().await;
        }
        self.take_turn(tool, ticket).await?;
        self.lifecycle.start();
        if !self.is_hooked {
            let blocked = |text| Ending::error(CallOutcome::Blocked, text);
            Hooks::of(&router, &self.call).before(&mut self.call).await.map_err(blocked)?;
        }
        self.admit(tool).await.map_err(|error| self.failure(error))?;
        if !ticket.is_settled {
            ticket.settle(claims_of(tool, &self.call).0);
            self.take_turn(tool, ticket).await?;
        }
        // Last, so that the approver sees the input that will run, and only one that can.
        match self.clearance.before_start(&self.context, tool, &self.call, &self.asked).await {
            Ok(()) => self.record_start(tool).await.map_err(|text| Ending::error(CallOutcome::Failed, text)),
            Err(Stopped::Refused(ending)) => Err(ending),
            Err(Stopped::Failed(error)) => Err(self.failure(error)),
        }
    }

    async fn take_turn(&self, tool: Registered<'_>, ticket: &mut Ticket) -> Result<(), Ending> {
        let is_admitted = ticket.admitted().await;
        // A cancel reaches the calls one by one, and the first to leave must not let the next one in.
        if self.outer.is_cancelled() {
            return Err(self.aborted(tool, None));
        }
        if let Some(fatal) = &*lock(&TurnCalls::of(self.call.turn()).fatal) {
            let text =
                format!("Tool call not run: the turn is ending, because `{}` failed before it.", fatal.tool);
            return Err(Ending::error(CallOutcome::Aborted, text));
        }
        if is_admitted { Ok(()) } else { Err(Ending::error(CallOutcome::Failed, STUCK)) }
    }

    async fn record_start(&self, tool: Registered<'_>) -> Result<(), String> {
        let Some(log) = &self.context.log else { return Ok(()) };
        let (is_read_only, safe_to_repeat) =
            contain(|| (tool.executor.is_read_only(), tool.executor.is_safe_to_repeat())).unwrap_or_default();
        let call_id = self.call.call_id().to_owned();
        let start = match self.context.depth {
            0 => Record::Started { call_id, safe_to_repeat },
            _ => Record::NestedStarted { call_id, tool: self.call.tool().to_string() },
        };
        log.start(start, !is_read_only).await
    }

    async fn admit(&self, tool: Registered<'_>) -> Result<(), FunctionCallError> {
        let kind = self.call.payload().kind();
        let accepted = contain(|| match tool.executor.payload_kinds() {
            Some(kinds) => kinds.contains(&kind),
            None => tool.planned.spec().payload_kind() == Some(kind),
        });
        let broken = |fault: String| report_fault(&self.call, &format!("`{}`", self.call.tool()), &fault);
        if !accepted.map_err(broken).map_err(FunctionCallError::failed)? {
            return Err(FunctionCallError::Fatal(
                "its handler does not take the form of call that its spec asks for".into(),
            ));
        }
        let (planned, call) = (tool.planned.clone(), self.call.clone());
        let check = move || check_arguments(&planned, call.payload());
        let checked = reading(Some(tool.planned), self.call.payload().text().len(), check).await;
        let warning = checked.map_err(FunctionCallError::RespondToModel)?;
        if let Some(warning) = warning
            && lock(&TurnCalls::of(self.call.turn()).warned).insert(self.call.tool().clone())
        {
            self.call.emit(Diagnostic::warning(warning));
        }
        Ok(())
    }

    async fn deliver(&self, output: ToolOutput) -> Ending {
        self.note_origin(&output);
        if !output.is_success() {
            return Ending { outcome: CallOutcome::Failed, output: output.into(), has_value: true };
        }
        match self.checked(output).await {
            Ok(output) => Ending { outcome: CallOutcome::Completed, output: output.into(), has_value: true },
            Err(text) => Ending::error(CallOutcome::Completed, text),
        }
    }

    /// What the post hooks leave of an output. The error takes the place of one that is withheld.
    async fn checked(&self, output: ToolOutput) -> Result<ToolOutput, String> {
        let hooks = Hooks::of(&self.context.router, &self.call);
        let checked = self
            .within_grace(
                self.call.cancellation(),
                hooks.after(&self.call, self.clearance.effect_views(), output),
            )
            .await;
        checked
            .unwrap_or_else(|| Err(withheld("the turn was cancelled before its hooks had finished".into())))
    }

    fn note_origin(&self, output: &ToolOutput) {
        if output.has_external_context() {
            self.call.thread().mark_outside_content();
        }
    }

    fn failure(&self, error: FunctionCallError) -> Ending {
        let FunctionCallError::Fatal(message) = error else {
            return Ending::error(CallOutcome::Failed, error.to_string());
        };
        let ending = Ending::error(CallOutcome::Failed, FunctionCallError::failed(&message).to_string());
        let message = self.call.thread().secrets().mask(&message).into_owned();
        let fatal =
            FatalError { tool: self.call.tool().clone(), call_id: self.call.call_id().into(), message };
        lock(&TurnCalls::of(self.call.turn()).fatal).get_or_insert(fatal);
        ending
    }

    fn aborted(&self, tool: Registered<'_>, partial: Option<ToolOutput>) -> Ending {
        let elapsed = self.lifecycle.elapsed();
        let text = contain(|| tool.executor.aborted_text(elapsed, partial.as_ref()));
        let plain = |_| format!("aborted by user after {:.1}s", elapsed.as_secs_f64());
        Ending::error(CallOutcome::Aborted, text.unwrap_or_else(plain))
    }

    /// Awaits `work`, but for no longer than the clean-up time once `cancel` has fired.
    async fn within_grace<T>(&self, cancel: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            result = work => Some(result),
            () = grace(&self.context.router, cancel) => None,
        }
    }
}

async fn unless<T>(stop: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = stop.cancelled() => None,
        result = work => Some(result),
    }
}

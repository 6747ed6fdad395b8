//! Runs the hooks around one call. A guard that breaks fails closed.

use std::sync::Arc;

use toolyard_extension_api::{
    Action, AfterCall, ApprovalRequest, BeforeCall, CallOutcome, Decision, HookCall, HookInput, Json,
    OnApproval, PayloadKind, ToolError, ToolInvocation, ToolOutput, ToolPayload,
};

use super::ending::Ending;
use super::turn_calls::TurnCalls;
use crate::contain::{contain, report_fault, supervise};
use crate::hook::Hook;
use crate::router::{Registered, ToolRouter};

const INEXACT: &str = "a hook's rewrite moved one of several long numbers that it cannot tell apart. The hook needs \
    `BeforeCall::RewriteExact`";

impl Hook {
    /// `Ok(None)` if an advisory hook broke. The error says how any other did.
    async fn ask<T>(
        &self,
        call: &HookCall,
        answer: impl Future<Output = Result<T, ToolError>>,
    ) -> Result<Option<T>, String> {
        match supervise(self.timeout, answer).await {
            Ok(answer) => Ok(Some(answer)),
            Err(fault) => {
                let fault = report_fault(call.invocation(), &format!("the hook `{}`", self.name), &fault);
                if self.advisory { Ok(None) } else { Err(fault) }
            }
        }
    }
}

enum Moment {
    Before,
    After,
}

/// The hooks of one call.
pub(super) struct Hooks<'a> {
    router: &'a ToolRouter,
    all: &'a [Hook],
    /// `None` if the call names no tool that exists.
    tool: Option<Registered<'a>>,
}

impl<'a> Hooks<'a> {
    pub(super) fn of(router: &'a ToolRouter, call: &ToolInvocation) -> Self {
        Self { router, all: &router.installed().hooks, tool: router.registry().get(call.planned_name()) }
    }

    /// An action as a call of the tool that stands for it, unless there are no hooks or this call shows them as much.
    pub(super) fn effect_view(
        &self,
        call: &ToolInvocation,
        action: Action<'_>,
    ) -> Result<Option<HookInput>, Ending> {
        let effect = self.router.plan().effects().iter().find(|effect| Some(effect.kind()) == action.kind());
        let Some(effect) = effect.filter(|_| !self.all.is_empty()) else { return Ok(None) };
        let view = contain(|| effect.hook_input(action)).map_err(blocked)?;
        let shown = self.view(call).map_err(blocked)?.1;
        let is_known = (shown.name == view.name || shown.aliases.contains(&view.name))
            && !contain(|| effect.is_obscured_by(&shown)).map_err(blocked)?;
        Ok((!is_known).then_some(view))
    }

    /// Runs the pre hooks on the call as if it had `meant` for each string that is `written`.
    pub(super) async fn before_respelt(
        &self,
        call: &ToolInvocation,
        written: &str,
        meant: &str,
    ) -> Result<(), Ending> {
        if self.all.is_empty() {
            return Ok(());
        }
        let mut view = self.view(call).map_err(blocked)?.1;
        let respelt = view.input.map_scalars(|scalar| (scalar == written).then(|| meant.into()));
        view.input = respelt.unwrap_or(view.input);
        self.before_effect(call, view).await
    }

    /// Runs the pre hooks on a view that they cannot rewrite.
    pub(super) async fn before_effect(&self, call: &ToolInvocation, view: HookInput) -> Result<(), Ending> {
        let shown = hook_call(call.clone(), view);
        for hook in self.all {
            let by_hook = |what| format!("the hook `{}` {what}", hook.name);
            match hook.ask(&shown, async { hook.hook.before(&shown).await }).await.map_err(blocked)? {
                Some(BeforeCall::Block(text)) if text.trim().is_empty() => {
                    return Err(blocked(by_hook("refused it")));
                }
                Some(BeforeCall::Block(text)) => return Err(Ending::error(CallOutcome::Blocked, text)),
                Some(decision)
                    if rewritten(&decision, &shown)
                        .map_err(blocked)?
                        .is_some_and(|input| input != *shown.input()) =>
                {
                    return Err(blocked(by_hook("would change what it does, which this tool cannot follow")));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Applies rewrites to `call`. The error is the text of a block.
    pub(super) async fn before(&self, call: &mut ToolInvocation) -> Result<(), String> {
        let (Some(tool), false) = (self.tool, self.all.is_empty()) else { return Ok(()) };
        let blocked = |fault| format!("Tool call blocked: {fault}");
        let (mut shown, skip) = self.show(call, Moment::Before).map_err(blocked)?;
        for hook in self.all.iter().filter(|_| !skip) {
            match hook.ask(&shown, async { hook.hook.before(&shown).await }).await.map_err(blocked)? {
                Some(BeforeCall::Block(text)) => {
                    return Err(or_else(text, || blocked(format!("the hook `{}` refused it", hook.name))));
                }
                Some(decision) => {
                    let Some(input) = rewritten(&decision, &shown).map_err(blocked)? else { continue };
                    let payload =
                        contain(|| tool.executor.apply_hook_rewrite(shown.invocation(), input.to_value()));
                    let payload = payload.map_err(|fault| {
                        blocked(report_fault(call, "while it took a hook's rewrite, the tool", &fault))
                    })?;
                    let payload = restored(payload.map_err(|error| error.to_string())?, &input);
                    *call = call.with_payload(payload.map_err(blocked)?);
                    shown = self.show(call, Moment::Before).map_err(blocked)?.0;
                }
                None => {}
            }
        }
        Ok(())
    }

    /// What the hooks answer in a person's place, if they do. Consent has to cover every request.
    pub(super) async fn asking(
        &self,
        call: &ToolInvocation,
        requests: &[ApprovalRequest<'_>],
    ) -> Option<Decision> {
        if self.all.is_empty() || requests.is_empty() {
            return None;
        }
        let (own, mut all_allowed) = (self.show(call, Moment::Before).ok()?.0, true);
        for request in requests {
            // A hook on the effect may refuse the call, but knows too little of it to allow it.
            let effect =
                self.effect_view(call, request.action).ok()?.map(|view| hook_call(call.clone(), view));
            let mut is_allowed = false;
            for (shown, may_allow) in [(Some(&own), true), (effect.as_ref(), false)] {
                let Some(shown) = shown else { continue };
                for hook in self.all {
                    match hook.ask(shown, async { hook.hook.asking(shown, request).await }).await {
                        Ok(Some(OnApproval::Deny(why))) => return Some(Decision::Deny(why)),
                        Ok(Some(OnApproval::Allow)) => is_allowed |= may_allow,
                        Ok(_) => {}
                        Err(_) => all_allowed = false,
                    }
                }
            }
            all_allowed &= is_allowed;
        }
        all_allowed.then_some(Decision::Allow)
    }

    /// The error is the text that takes the place of a withheld result.
    pub(super) async fn after(
        &self,
        call: &ToolInvocation,
        effect_views: Vec<HookInput>,
        mut output: ToolOutput,
    ) -> Result<ToolOutput, String> {
        if self.all.is_empty() {
            return Ok(output);
        }
        let views = self.views_after(call, effect_views).map_err(withheld)?;
        for (shown, hook) in views {
            output.mask(&call.thread().secrets());
            match hook
                .ask(&shown, async { hook.hook.after(&shown, &output).await })
                .await
                .map_err(withheld)?
            {
                Some(AfterCall::Block(text)) => {
                    return Err(or_else(text, || withheld(format!("the hook `{}` refused it", hook.name))));
                }
                Some(AfterCall::Replace(text)) => output = output.replaced_by(text),
                _ => {}
            }
        }
        Ok(output)
    }

    pub(super) async fn failed(
        &self,
        call: &ToolInvocation,
        effect_views: Vec<HookInput>,
        ending: &mut Ending,
    ) {
        if self.all.is_empty() {
            return;
        }
        let Ok(views) = self.views_after(call, effect_views) else { return };
        for (shown, hook) in views {
            ending.output.mask(&call.thread().secrets());
            let message = ending.output.model_text();
            // The call has failed already, so a fault here is only the warning that `ask` emits.
            match hook.ask(&shown, async { hook.hook.failed(&shown, &message).await }).await {
                Ok(Some(AfterCall::Block(text))) => {
                    *ending = Ending::error(
                        ending.outcome,
                        or_else(text, || withheld(format!("the hook `{}` refused it", hook.name))),
                    );
                }
                Ok(Some(AfterCall::Replace(text))) => {
                    // The hook saw the whole text, with its marker, and so replaces the whole.
                    *ending.output = ToolOutput::text(text).unsuccessful();
                }
                _ => {}
            }
        }
    }

    /// Each hook with the call's own view, and then with those of its effects.
    fn views_after(
        &self,
        call: &ToolInvocation,
        effect_views: Vec<HookInput>,
    ) -> Result<Vec<(HookCall, &'a Hook)>, String> {
        let effects = effect_views.into_iter().map(|view| hook_call(call.clone(), view));
        let views = [self.show(call, Moment::After)?.0].into_iter().chain(effects);
        Ok(views.flat_map(|shown| self.all.iter().map(move |hook| (shown.clone(), hook))).collect())
    }

    /// The call as hooks see it, and whether it skips the pre hooks.
    fn show(&self, call: &ToolInvocation, moment: Moment) -> Result<(HookCall, bool), String> {
        let (declared, mut view) = self.view(call)?;
        if let (Moment::After, Some(input)) = (moment, view.input_after.take()) {
            view.input = input;
        }
        let skip = view.skip_pre_hooks;
        Ok((hook_call(declared, view), skip))
    }

    /// The call under its declared name, and what its tool shows of it.
    fn view(&self, call: &ToolInvocation) -> Result<(ToolInvocation, HookInput), String> {
        let declared = self.tool.map_or_else(|| call.clone(), |tool| tool.declared(call));
        let view = contain(|| {
            self.tool.map_or_else(|| HookInput::of(call), |tool| tool.executor.hook_input(&declared))
        });
        let mut view =
            view.map_err(|fault| report_fault(call, "while it showed its input to hooks, the tool", &fault))?;
        if declared.tool() != call.tool() {
            view.aliases.push(HookInput::of(call).name);
        }
        Ok((declared, view))
    }
}

/// The input that a hook wants in place of the one that it was shown.
fn rewritten(decision: &BeforeCall, shown: &HookCall) -> Result<Option<Json>, String> {
    match decision {
        BeforeCall::Rewrite(input) => shown.exact_input().edited_as(input).map(Some).ok_or(INEXACT.into()),
        BeforeCall::RewriteExact(input) => Ok(Some(input.clone())),
        _ => Ok(None),
    }
}

/// A tool takes a rewrite as a `Value`. What it has passed on gets its order and digits back.
fn restored(payload: ToolPayload, input: &Json) -> Result<ToolPayload, String> {
    match Json::parse_within(payload.text(), usize::MAX) {
        Ok(arguments) if payload.kind() == PayloadKind::Function => {
            Ok(ToolPayload::function(input.edited_as(&arguments.to_value()).ok_or(INEXACT)?.text()))
        }
        _ => Ok(payload),
    }
}

fn blocked(fault: String) -> Ending {
    Ending::error(CallOutcome::Blocked, format!("Tool call blocked: {fault}"))
}

fn hook_call(call: ToolInvocation, view: HookInput) -> HookCall {
    let (turn, secrets) = (TurnCalls::of(call.turn()), call.thread().secrets());
    HookCall::new(
        call,
        view,
        Arc::new(move |text: String| turn.add_context(secrets.mask(&text).into_owned())),
    )
}

pub(super) fn withheld(reason: String) -> String {
    format!("The call ran, but its result is withheld: {reason}")
}

/// A model must not take a block for an empty result.
fn or_else(text: String, fallback: impl FnOnce() -> String) -> String {
    if text.trim().is_empty() { fallback() } else { text }
}

//! Gets an answer: from a hook, from the host's approver, or from whoever answers the thread, however much later.

use toolyard_extension_api::{
    ApprovalRequest, Approver, Asks, Decision, EventKind, OpenQuestion, Refusal, Resolution, ToolInvocation,
    ToolPayload, Waiting, json,
};
use toolyard_thread::{Asked, Record};

use super::context::CallContext;
use super::hooks::Hooks;
use super::judge::{Deed, Finding};
use super::log::CallLog;
use crate::contain::{contain_async, report_fault};

/// The findings about one deed.
pub(super) type Case<'a> = (Deed<'a>, &'a [Finding]);

/// The question that a call puts before its handler starts. `recorded` is the same one, from an earlier run.
///
/// `cases` is for the approver, and empty if the question is no approval.
pub(super) async fn before_start(
    context: &CallContext,
    call: &ToolInvocation,
    asks: &Asks,
    recorded: Option<&Asked>,
    cases: &[Case<'_>],
) -> Result<Resolution, Refusal> {
    if let Some(resolution) = recorded.and_then(|asked| asked.resolution.clone()) {
        return Ok(resolution);
    }
    let Some(log) = context.slot() else {
        return at_once(context, call, cases, true).await.map(Resolution::from);
    };
    let has_approver = !cases.is_empty() && call.capability::<dyn Approver>().is_some();
    // A question that has been left open is not refused for want of an approver.
    let waits = call.step().settings().waits_for_answers || (recorded.is_some() && !has_approver);
    if !waits && !has_approver {
        return Err(Refusal::Nobody);
    }
    // A question that is on record has passed the hooks.
    if recorded.is_none()
        && let Some(decision) = of_hooks(context, call, cases, true).await
    {
        record(log, call, asks);
        log.record(Record::Answered { call_id: call.call_id().to_owned(), resolution: decision.into() });
        return Ok(log.resolution(call.call_id()).await);
    }
    let question = recorded.map_or_else(|| record(log, call, asks), |asked| asked.question.clone());
    log.flush().await;
    if waits {
        call.emit(EventKind::Waiting(Waiting::new(question)));
        let resolution = context.stand_back(log.resolution(call.call_id())).await;
        // Put aside just as the answer came: it must not start now.
        if context.aside.is_cancelled() {
            std::future::pending::<()>().await;
        }
        return Ok(resolution);
    }
    let decided = tokio::select! {
        biased;
        resolution = log.resolution(call.call_id()) => return Ok(resolution),
        decided = of_approver(call, cases, true) => decided,
    };
    // Nobody has answered, and a thread that is being closed keeps the question.
    if call.cancellation().is_cancelled() {
        return decided.map(Resolution::from);
    }
    let resolution = decided.clone().unwrap_or_else(|refusal| Decision::Deny(refusal.to_string())).into();
    log.record(Record::Answered { call_id: call.call_id().to_owned(), resolution });
    decided?;
    // The first answer on record holds.
    Ok(log.resolution(call.call_id()).await)
}

/// The call's input as a question has it, and whether a secret had to be masked in it.
pub(super) fn shown_input(call: &ToolInvocation) -> (String, bool) {
    let input = match call.payload() {
        ToolPayload::ToolSearch { query, limit: Some(limit), .. } => {
            json!({"query": query, "limit": limit}).to_string()
        }
        ToolPayload::ToolSearch { query, .. } => json!({"query": query}).to_string(),
        payload => payload.text().to_owned(),
    };
    let shown = call.thread().secrets().mask(&input).into_owned();
    let masked = shown != input;
    (shown, masked)
}

fn record(log: &dyn CallLog, call: &ToolInvocation, asks: &Asks) -> OpenQuestion {
    let (shown, masked) = shown_input(call);
    let question = OpenQuestion::new(call.call_id(), call.tool(), shown, asks.clone());
    log.record(Record::Asked { question: question.clone(), masked });
    question
}

/// The answer to a question that cannot be left open.
pub(super) async fn at_once(
    context: &CallContext,
    call: &ToolInvocation,
    cases: &[Case<'_>],
    is_before_start: bool,
) -> Result<Decision, Refusal> {
    if call.capability::<dyn Approver>().is_some()
        && let Some(decision) = of_hooks(context, call, cases, is_before_start).await
    {
        return Ok(decision);
    }
    of_approver(call, cases, is_before_start).await
}

async fn of_hooks(
    context: &CallContext,
    call: &ToolInvocation,
    cases: &[Case<'_>],
    is_before_start: bool,
) -> Option<Decision> {
    if cases.is_empty() || !call.may_ask() {
        return None;
    }
    let (hooks, requests) = (Hooks::of(&context.router, call), requests(cases, is_before_start));
    let asking = call.cancellation().run_until_cancelled(Box::pin(hooks.asking(call, &requests)));
    let decision =
        call.untimed(asking).await.unwrap_or_else(|| Some(Decision::Deny("the call was cancelled".into())));
    // Only a person makes an exception to plan mode.
    decision.filter(|decision| matches!(decision, Decision::Deny(_)) || !call.step().is_planning())
}

/// Whoever decides sees one action at a time, so the call's own concerns join the first.
fn requests<'a>(cases: &[Case<'a>], is_before_start: bool) -> Vec<ApprovalRequest<'a>> {
    let (mut own, deeds): (Vec<&Case<'_>>, Vec<_>) = cases.iter().partition(|(deed, _)| deed.is_the_call());
    let groups: Vec<_> = match deeds.is_empty() {
        true => vec![(Deed::CALL, own)],
        false => deeds.into_iter().map(|case| (case.0, own.drain(..).chain([case]).collect())).collect(),
    };
    let requests = groups.into_iter().map(|(deed, cases)| {
        let findings = cases.iter().flat_map(|(_, findings)| *findings);
        let reasons: Vec<_> = findings.clone().map(|finding| finding.concern.reason()).collect();
        let mut request = ApprovalRequest::new(deed.action, reasons.join("; "));
        request.environment_id = deed.environment_id.map(str::to_owned);
        request.is_before_start = is_before_start;
        request.standing = standing_words(findings);
        request
    });
    requests.collect()
}

/// The weakest of the approver's answers.
async fn of_approver(
    call: &ToolInvocation,
    cases: &[Case<'_>],
    is_before_start: bool,
) -> Result<Decision, Refusal> {
    let approver = call.capability::<dyn Approver>().filter(|_| call.may_ask()).ok_or(Refusal::Nobody)?;
    let mut weakest = Decision::AllowForThread;
    for request in requests(cases, is_before_start) {
        let asking = contain_async(async { approver.approve(call, &request).await });
        match call.untimed(call.cancellation().run_until_cancelled(asking)).await {
            None => return Ok(Decision::Deny("the call was cancelled".into())),
            Some(Err(fault)) => return Err(Refusal::Broken(report_fault(call, "the approver", &fault))),
            Some(Ok(Decision::AllowForThread)) => {}
            Some(Ok(Decision::Allow)) => weakest = Decision::Allow,
            Some(Ok(Decision::Deny(why))) => return Ok(Decision::Deny(why)),
            Some(Ok(_)) => return Ok(Decision::Deny(String::new())),
        }
    }
    Ok(weakest)
}

pub(super) fn standing_words<'a>(findings: impl Iterator<Item = &'a Finding>) -> Option<String> {
    let words = findings.filter_map(|finding| finding.concern.standing()).map(|standing| &*standing.words);
    Some(words.filter(|words| !words.is_empty()).collect::<Vec<_>>().join(", and "))
        .filter(|words| !words.is_empty())
}

//! The one approval stage. It judges what a call says that it will do, asks at most once, and remembers the answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OwnedMutexGuard;
use toolyard_base::lock;
use toolyard_extension_api::{
    Asks, Assessment, CallOutcome, Decision, Effect, FunctionCallError, GrantScope, Grants, HookInput,
    Refusal, Resolution, Subject, ToolInvocation, Verdict,
};
use toolyard_thread::{Asked, Record};

use super::ask::{self, Case};
use super::context::CallContext;
use super::ending::Ending;
use super::hooks::Hooks;
use super::judge::{Deed, Finding, findings, judge};
use crate::contain::{contain_async, report_fault};
use crate::router::Registered;

const CHANGED: &str = "Tool call not run: what it would do has changed since approval was asked for, so the answer \
                       does not hold. Look at the present state, and call again if it is still wanted.";

/// Why a call may not start.
pub(super) enum Stopped {
    Refused(Ending),
    /// Its own assessment failed.
    Failed(FunctionCallError),
}

impl From<Ending> for Stopped {
    fn from(ending: Ending) -> Self {
        Self::Refused(ending)
    }
}

/// What one call has been cleared for, so that its handler is not asked the same again.
#[derive(Default)]
pub(super) struct Clearance(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    declared: Vec<(Effect, Option<String>)>,
    /// The answers so far, by subject and reason. The error is what the model read.
    answers: Vec<(Option<Subject>, String, Result<(), String>)>,
    resolution: Option<Resolution>,
    /// The last of each kind.
    effect_views: Vec<HookInput>,
}

/// A call's assessment, with the findings about the call itself and then about each of its actions.
struct Judgement {
    assessment: Assessment,
    findings: Vec<Vec<Finding>>,
}

impl Clearance {
    /// Clears a call to start. `asked` has its questions from an earlier run, whose hooks have had their say.
    pub(super) async fn before_start(
        &self,
        context: &CallContext,
        tool: Registered<'_>,
        call: &ToolInvocation,
        asked: &[Asked],
    ) -> Result<(), Stopped> {
        let recorded = |is_approval: bool| {
            asked.iter().find(|asked| matches!(asked.question.asks, Asks::Approval { .. }) == is_approval)
        };
        // Hooks run again on an input that held a secret, and may make something else of it.
        if asked.last().is_some_and(|asked| asked.question.input != ask::shown_input(call).0) {
            return Err(Ending::error(CallOutcome::Failed, CHANGED).into());
        }
        let assessment = assess(tool, call).await?;
        let actions: Vec<_> = assessment.actions.iter().map(|(effect, _)| effect.as_action()).collect();
        let observers = &context.router.installed().observers;
        observers.tell(call.turn(), |observer| observer.call_assessed(call, &actions));
        let mut judgement = Judgement::of(context, tool, call, assessment).await?;
        for deed in judgement.deeds() {
            self.show_to_hooks(context, call, deed, asked.is_empty()).await?;
        }
        let waits = call.step().settings().waits_for_answers && context.slot().is_some();
        let _shared = if waits || !asked.is_empty() {
            None
        } else {
            share_question(call, judgement.findings.iter().flatten()).await
        };
        judgement
            .findings
            .iter_mut()
            .for_each(|findings| findings.retain(|finding| !finding.is_granted(call)));

        let mut resolution = None;
        let shown =
            recorded(true).map(|asked| asked.question.asks.clone()).or_else(|| judgement.question(call));
        if let Some(shown) = shown {
            let is_denied = recorded(true)
                .is_some_and(|asked| asked.resolution.as_ref().and_then(Resolution::denial).is_some());
            if !is_denied {
                judgement.hold_to(&shown, call)?;
            }
            let answer = ask::before_start(context, call, &shown, recorded(true), &judgement.cases()).await;
            let yes = consent(answer).map_err(|refusal| judgement.refused(call, &refusal))?;
            // The world went on while the question waited.
            judgement = Judgement::of(context, tool, call, assess(tool, call).await?).await?;
            judgement.hold_to(&shown, call)?;
            judgement.cases().into_iter().for_each(|case| self.remember_yes(context, call, case, &yes));
            resolution = Some(yes);
        }

        let needs = judgement.assessment.needs.take().filter(|_| waits);
        if let Some(needs) = recorded(false).map(|asked| asked.question.asks.clone()).or(needs) {
            let answer = ask::before_start(context, call, &needs, recorded(false), &[]).await;
            resolution = Some(
                consent(answer).map_err(|refusal| Ending::error(CallOutcome::Failed, declined(&refusal)))?,
            );
        }
        let mut memory = lock(&self.0);
        (memory.declared, memory.resolution) = (judgement.assessment.actions, resolution);
        Ok(())
    }

    /// Clears what a running handler is about to do. With no `verdict` of its own, every policy gives one.
    pub(super) async fn later(
        &self,
        context: &CallContext,
        call: &ToolInvocation,
        deed: Deed<'_>,
        verdict: Option<Verdict>,
    ) -> Result<(), String> {
        let is_declared = |(effect, id): &(Effect, Option<String>)| {
            effect.as_action() == deed.action && id.as_deref() == deed.environment_id
        };
        let found = match verdict {
            Some(verdict) => findings(call, verdict, CallOutcome::Failed),
            None if lock(&self.0).declared.iter().any(is_declared) => return Ok(()),
            None => match self.show_to_hooks(context, call, deed, true).await {
                Ok(()) => judge(&context.router, call, deed).await,
                Err(blocked) => Err(blocked),
            },
        };
        let mut found = found.map_err(|denial| denial.output.model_text())?;
        if found.is_empty() {
            return Ok(());
        }
        let _shared = share_question(call, found.iter()).await;
        let subject = deed.subject(call);
        let earlier = |finding: &Finding| {
            let memory = lock(&self.0);
            let mut answers = memory.answers.iter();
            let same =
                answers.find(|(about, reason, _)| *about == subject && reason == finding.concern.reason());
            same.map(|(_, _, answer)| answer.clone())
        };
        found.iter().filter_map(earlier).collect::<Result<(), _>>()?;
        found.retain(|finding| earlier(finding).is_none() && !finding.is_granted(call));
        let Some(first) = found.first() else { return Ok(()) };
        match consent(ask::at_once(context, call, &[(deed, &found)], false).await.map(Resolution::from)) {
            Ok(yes) => {
                self.remember_yes(context, call, (deed, &found), &yes);
                Ok(())
            }
            Err(refusal) => {
                let text = first.concern.refused(&refusal).model_text();
                // Work that was not worth a question may be followed by the same work that is.
                if call.may_ask() {
                    lock(&self.0).answers.push((
                        subject,
                        first.concern.reason().to_owned(),
                        Err(text.clone()),
                    ));
                }
                Err(text)
            }
        }
    }

    /// The call as post hooks see it besides its own view: as one of each tool that stands for an effect of it.
    pub(super) fn effect_views(&self) -> Vec<HookInput> {
        lock(&self.0).effect_views.clone()
    }

    async fn show_to_hooks(
        &self,
        context: &CallContext,
        call: &ToolInvocation,
        deed: Deed<'_>,
        to_pre_hooks: bool,
    ) -> Result<(), Ending> {
        let hooks = Hooks::of(&context.router, call);
        let Some(view) = hooks.effect_view(call, deed.action)? else { return Ok(()) };
        if to_pre_hooks {
            hooks.before_effect(call, view.clone()).await?;
        }
        let views = &mut lock(&self.0).effect_views;
        views.retain(|earlier| earlier.name != view.name);
        views.push(view);
        Ok(())
    }

    pub(super) fn resolution(&self) -> Option<Resolution> {
        lock(&self.0).resolution.clone()
    }

    fn remember_yes(
        &self,
        context: &CallContext,
        call: &ToolInvocation,
        (deed, findings): Case<'_>,
        yes: &Resolution,
    ) {
        let subject = deed.subject(call);
        for Finding { concern, .. } in findings {
            lock(&self.0).answers.push((subject.clone(), concern.reason().to_owned(), Ok(())));
            let for_thread = (*yes == Decision::AllowForThread.into()).then_some(GrantScope::Thread);
            if let Some(standing) = concern.standing()
                && let Some(scope) = for_thread.or(standing.on_any_yes)
            {
                let data =
                    if scope == GrantScope::Thread { call.thread().data() } else { call.turn().data() };
                Grants::add(data, standing.grant.clone());
                let value = standing.grant.value.to_string();
                // One that holds a key lasts as long as the process.
                if let Some(log) =
                    context.log.as_ref().filter(|_| call.thread().secrets().mask(&value) == value)
                {
                    log.record(Record::Granted { grant: standing.grant.clone(), scope });
                }
            }
        }
    }
}

async fn assess(tool: Registered<'_>, call: &ToolInvocation) -> Result<Assessment, Stopped> {
    let declared = tool.declared(call);
    let assessed = contain_async(async { tool.executor.assess(&declared).await }).await;
    let broken =
        |fault: String| FunctionCallError::failed(report_fault(call, &format!("`{}`", call.tool()), &fault));
    assessed.map_err(broken).flatten().map_err(Stopped::Failed)
}

impl Judgement {
    async fn of(
        context: &CallContext,
        tool: Registered<'_>,
        call: &ToolInvocation,
        mut assessment: Assessment,
    ) -> Result<Self, Stopped> {
        let declared = tool.declared(call);
        let concerns = Verdict::Ask(std::mem::take(&mut assessment.concerns));
        let mut judgement = Self { assessment, findings: Vec::new() };
        let mut all = Vec::new();
        for deed in judgement.deeds() {
            let found = judge(&context.router, &declared, deed).await;
            all.push(found.map_err(|denial| judgement.reworded(call, deed, denial))?);
        }
        // They are about its first action, or else about the call.
        all[usize::from(!judgement.assessment.actions.is_empty())].extend(findings(
            call,
            concerns,
            CallOutcome::Failed,
        )?);
        judgement.findings = all;
        Ok(judgement)
    }

    fn deeds(&self) -> impl Iterator<Item = Deed<'_>> {
        let actions = self.assessment.actions.iter();
        [Deed::CALL].into_iter().chain(
            actions.map(|(effect, id)| Deed { action: effect.as_action(), environment_id: id.as_deref() }),
        )
    }

    fn cases(&self) -> Vec<Case<'_>> {
        self.deeds()
            .zip(self.findings.iter().map(Vec::as_slice))
            .filter(|(_, findings)| !findings.is_empty())
            .collect()
    }

    /// `None` if there is nothing to ask.
    fn question(&self, call: &ToolInvocation) -> Option<Asks> {
        let secrets = call.thread().secrets();
        let reasons =
            self.findings.iter().flatten().map(|finding| secrets.mask(finding.concern.reason()).into_owned());
        let reasons: Vec<_> = reasons.collect();
        (!reasons.is_empty()).then(|| Asks::Approval {
            reasons,
            subjects: self.subjects(call),
            standing: ask::standing_words(self.findings.iter().flatten())
                .map(|words| secrets.mask(&words).into_owned()),
        })
    }

    /// An answer holds only for what was shown: the same actions, no new reason to ask, and no wider standing approval.
    fn hold_to(&self, shown: &Asks, call: &ToolInvocation) -> Result<(), Ending> {
        let changed = || Ending::error(CallOutcome::Failed, CHANGED);
        let Asks::Approval { reasons, subjects, standing } = shown else { return Err(changed()) };
        let secrets = call.thread().secrets();
        let was_shown = |Finding { concern, .. }: &Finding| {
            let words = concern.standing().map_or("", |standing| &standing.words);
            reasons.iter().any(|reason| *reason == secrets.mask(concern.reason()))
                && standing.as_deref().unwrap_or_default().contains(&*secrets.mask(words))
        };
        let holds = *subjects == self.subjects(call) && self.findings.iter().flatten().all(was_shown);
        holds.then_some(()).ok_or_else(changed)
    }

    fn subjects(&self, call: &ToolInvocation) -> Vec<Subject> {
        self.deeds().filter_map(|deed| deed.subject(call)).collect()
    }

    /// The first concern words it.
    fn refused(&self, call: &ToolInvocation, refusal: &Refusal) -> Ending {
        let Some(&(deed, [finding, ..])) = self.cases().first() else {
            return Ending {
                outcome: CallOutcome::Blocked,
                output: refusal.output().into(),
                has_value: false,
            };
        };
        match finding.concern.refused(refusal) {
            output if output.is_success() => {
                Ending { outcome: CallOutcome::Completed, output: output.into(), has_value: true }
            }
            output => self.reworded(
                call,
                deed,
                Ending { outcome: finding.outcome, output: output.into(), has_value: false },
            ),
        }
    }

    fn reworded(&self, call: &ToolInvocation, deed: Deed<'_>, refused: Ending) -> Ending {
        match self.assessment.rewording.filter(|_| !deed.is_the_call()) {
            Some(reword) => {
                Ending::error(refused.outcome, reword(&call.tool().to_string(), &refused.output.model_text()))
            }
            None => refused,
        }
    }
}

/// Only a clear yes lets a call run.
fn consent(answer: Result<Resolution, Refusal>) -> Result<Resolution, Refusal> {
    let resolution = answer?;
    resolution.denial().map(str::to_owned).map_or(Ok(resolution), |why| Err(Refusal::Denied(why)))
}

fn declined(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Denied(why) if !why.trim().is_empty() => format!("The call was given no answer: {why}"),
        _ => "The call was given no answer. Go on without one.".into(),
    }
}

/// By the grant that a question is about.
#[derive(Default)]
struct QuestionLocks(HashMap<(String, String), Arc<tokio::sync::Mutex<()>>>);

/// Has parallel calls take turns at a question whose any yes would spare the others theirs.
async fn share_question<'a>(
    call: &ToolInvocation,
    mut findings: impl Iterator<Item = &'a Finding>,
) -> Option<OwnedMutexGuard<()>> {
    let shared =
        |finding: &'a Finding| finding.concern.standing().filter(|standing| standing.on_any_yes.is_some());
    let grant = &findings.find_map(shared)?.grant;
    let key = (grant.kind.clone(), grant.value.to_string());
    let shared =
        call.thread().data().update(|QuestionLocks(locks)| Arc::clone(locks.entry(key).or_default()));
    call.untimed(call.cancellation().run_until_cancelled(shared.lock_owned())).await
}

//! The workflow: a loop over one activity. A running turn replays this code, so what it asks of Temporal, and in which
//! order, may change only behind a patch.
#![allow(
    unreachable_pub,
    clippy::unimplemented,
    clippy::ptr_arg,
    reason = "the SDK's macros make public items, and prescribe a definition's body and a validator's argument"
)]

use std::error::Error;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{activity_definitions, workflow, workflow_methods};
use temporalio_sdk::activities::ActivityError;
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, ApplicationFailure, CancellableFuture, SyncWorkflowContext,
    TimerOptions, WorkflowCancellationToken, WorkflowContext, WorkflowContextView, WorkflowResult,
    WorkflowTermination,
};
use toolyard_agent::LogError;
use toolyard_extension_api::Json;

use crate::messages::{
    Reply, Steered, Stop, Stretch, Stretched, TurnKey, TurnRequest, TurnResult, WaitingCall,
};
use crate::progress::Progress;

/// A worker that has been silent for this long is replaced.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Temporal wants a limit for an activity and for a timer. Past it, either is started again.
const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// The input of a run that takes over from one whose history has grown long.
#[derive(Serialize, Deserialize)]
struct Continued {
    continued: Progress,
}

/// The activities, by the names under which a worker has them.
pub struct Steps;

#[activity_definitions]
impl Steps {
    #[activity(name = "ToolyardDrive")]
    pub fn drive(_: Stretch) -> Result<Stretched, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "ToolyardCancel")]
    pub fn cancel(_: Stretch) -> Result<(), ActivityError> {
        unimplemented!()
    }
}

#[workflow]
pub struct TurnWorkflow {
    progress: Progress,
    bad_input: Option<String>,
}

#[workflow_methods]
impl TurnWorkflow {
    #[init]
    pub fn new(context: &WorkflowContextView, input: RawValue) -> Self {
        match read(&input, context) {
            Ok(progress) => Self { progress, bad_input: None },
            Err(cause) => Self { progress: Progress::default(), bad_input: Some(cause) },
        }
    }

    #[run(name = "ToolyardTurn")]
    pub async fn run(context: &mut WorkflowContext<Self>) -> WorkflowResult<TurnResult> {
        if let Some(cause) = context.state(|own| own.bad_input.clone()) {
            return Err(ApplicationFailure::non_retryable(cause).into());
        }
        let ended = drive(context).await;
        let last = context.state_mut(|own| {
            own.progress.waiting.clear();
            own.progress.next_stretch()
        });
        if ended.is_ok() || !context.cancellation_token().is_cancelled() {
            return ended;
        }
        context.execute_activity(Steps::cancel, last, options(WorkflowCancellationToken::new())).await?;
        Err(WorkflowTermination::cancelled())
    }

    /// One that cannot be read, or fits no question, changes nothing.
    #[signal(name = "answer")]
    pub fn signal_answer(&mut self, context: &mut SyncWorkflowContext<Self>, reply: RawValue) {
        _ = parse(&reply).map(|reply| self.progress.answer(&reply, seconds(context.workflow_time())));
    }

    #[update_validator(update_answer)]
    fn check_answer(
        &self,
        _context: &WorkflowContextView,
        reply: &Reply,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(self.progress.check(reply).map(drop)?)
    }

    /// Gives why it is refused, if its deadline has passed just now.
    #[update(name = "answer")]
    pub fn update_answer(&mut self, context: &mut SyncWorkflowContext<Self>, reply: Reply) -> Option<String> {
        self.progress.answer(&reply, seconds(context.workflow_time())).err()
    }

    #[signal(name = "steer")]
    pub fn signal_steer(&mut self, _context: &mut SyncWorkflowContext<Self>, text: RawValue) {
        _ = parse(&text).map(|text| self.progress.steer(text));
    }

    #[update_validator(update_steer)]
    fn check_steer(
        &self,
        _context: &WorkflowContextView,
        text: &String,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(self.progress.check_steer(text)?)
    }

    #[update(name = "steer")]
    pub fn update_steer(&mut self, _context: &mut SyncWorkflowContext<Self>, text: String) {
        _ = self.progress.steer(text);
    }

    #[query]
    pub fn questions(&self, _context: &WorkflowContextView) -> Vec<WaitingCall> {
        self.progress.waiting.clone()
    }

    /// For the activity, which no signal reaches.
    #[query]
    pub fn steered(&self, _context: &WorkflowContextView) -> Steered {
        self.progress.steered()
    }

    #[query]
    pub fn turn(&self, _context: &WorkflowContextView) -> TurnKey {
        self.progress.turn.clone()
    }
}

/// Inputs and signals come raw, since one that the SDK cannot read blocks its workflow for ever.
fn parse<T: DeserializeOwned>(raw: &RawValue) -> serde_json::Result<T> {
    serde_json::from_slice(raw.payloads.first().map_or(&[][..], |payload| &payload.data))
}

pub(crate) fn raw(json: &impl Serialize) -> RawValue {
    RawValue::from_value(&Json::of(json).unwrap_or_default(), &Default::default())
}

fn read(input: &RawValue, context: &WorkflowContextView) -> Result<Progress, String> {
    let unreadable = |error| format!(r#"the input must be {{"thread_id": TEXT, "prompt": TEXT}}: {error}"#);
    if let Ok(Continued { continued }) = parse(input) {
        return Ok(continued);
    }
    let request: TurnRequest = parse(input).map_err(unreadable)?;
    LogError::check_id(&request.thread_id).map_err(|error| error.to_string())?;
    Ok(Progress::new(request, context.first_execution_run_id(), context.run_id()))
}

async fn drive(context: &WorkflowContext<TurnWorkflow>) -> WorkflowResult<TurnResult> {
    loop {
        while !context.state(|own| own.progress.can_move()) {
            if context.continue_as_new_suggested() {
                return Err(continued(context));
            }
            wait(context).await?;
        }
        let stretch = context.state_mut(|own| own.progress.next_stretch());
        let cancel = own_token(context);
        let stretched = context.execute_activity(Steps::drive, stretch, options(cancel.clone()));
        let Stretched { stop, copy, steered_below } = stretched.await?;
        context.state_mut(|own| {
            own.progress.copy = copy;
            own.progress.forget_steered_below(steered_below);
        });
        match stop {
            Stop::Answered(mut result) => {
                result.late_input =
                    context.state(|own| own.progress.steered()).into_iter().map(|it| it.1).collect();
                return Ok(result);
            }
            Stop::Waiting(calls) => {
                context.state_mut(|own| own.progress.wait_for(calls, seconds(context.workflow_time())))
            }
        }
        if context.continue_as_new_suggested() {
            return Err(continued(context));
        }
    }
}

/// Until there is an answer, a deadline has passed, or the history is long.
async fn wait(context: &WorkflowContext<TurnWorkflow>) -> WorkflowResult<()> {
    let mut moved = std::pin::pin!(
        context.wait_condition(|own| own.progress.can_move() || context.continue_as_new_suggested())
    );
    // Also with no deadline. A replay joins a task that asked for nothing to the next, whose answer would then be
    // judged before its question is listed.
    let deadline = context.state(|own| own.progress.next_deadline()).unwrap_or(u64::MAX);
    let left = Duration::from_secs(deadline.saturating_sub(seconds(context.workflow_time())).max(1));
    let timer = TimerOptions::builder(left.min(YEAR)).cancellation_token(own_token(context)).build();
    let mut timer = std::pin::pin!(context.timer(timer));
    temporalio_sdk::workflows::select! {
        _ = moved => timer.cancel(),
        _ = timer => {}
    }
    context.state_mut(|own| own.progress.deny_overdue(seconds(context.workflow_time())));
    if context.cancellation_token().is_cancelled() { Err(WorkflowTermination::cancelled()) } else { Ok(()) }
}

/// The workflow's token and a command that waits on it hold each other, so a workflow that leaves a worker's cache
/// meanwhile would never be freed. This one follows it for as long as the caller keeps it.
fn own_token(context: &WorkflowContext<TurnWorkflow>) -> WorkflowCancellationToken {
    context.cancellation_token().child_token()
}

fn continued(context: &WorkflowContext<TurnWorkflow>) -> WorkflowTermination {
    // A cancel would not pass to the next run.
    if context.cancellation_token().is_cancelled() {
        return WorkflowTermination::cancelled();
    }
    let input = raw(&Continued { continued: context.state(|own| own.progress.clone()) });
    let Err(termination) = context.continue_as_new(input, Default::default());
    termination
}

fn seconds(time: Option<SystemTime>) -> u64 {
    time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0, |since| since.as_secs())
}

fn options(cancel: WorkflowCancellationToken) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(YEAR)
        .heartbeat_timeout(HEARTBEAT_TIMEOUT)
        .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_PAUSE).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(cancel)
        .build()
}

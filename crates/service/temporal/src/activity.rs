//! Drives a thread on a worker. Each try starts from the log, so it may be repeated at any point.
#![allow(
    unreachable_pub,
    dead_code,
    reason = "the SDK's macros make public items, and constants for callers"
)]

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::future::BoxFuture;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::time::{sleep, timeout};
use toolyard_agent::{LogError, Outcome, ReplyError, Thread, ThreadOptions, ThreadStatus, TurnInput};
use toolyard_extension_api::telemetry::TraceParent;
use toolyard_extension_api::{CancellationToken, SavedState, ToolError};

use crate::attempt::{Attempt, failure, of_log};
use crate::messages::{Given, Steered, Stop, Stretch, Stretched, TurnKey, WaitingCall, digest};
use crate::workflow::TurnWorkflow;

const LATE_CALLS: Duration = Duration::from_secs(600);
const STEERING_POLL: Duration = Duration::from_secs(2);
/// Where a log in files keeps the name of its copy.
const COPY: &str = "temporal.copy";

pub(crate) type Describe =
    dyn Fn(String) -> BoxFuture<'static, Result<ThreadOptions, ToolError>> + Send + Sync;

pub(crate) type Report = dyn Fn(&str, &str) + Send + Sync;

pub struct Driver {
    pub(crate) on_failure: Arc<Report>,
    pub(crate) describe: Arc<Describe>,
    pub(crate) is_store_shared: bool,
    /// Fires when the worker is to stop.
    pub(crate) stopping: CancellationToken,
}

#[activities]
impl Driver {
    #[activity(name = "ToolyardDrive")]
    pub async fn drive(
        self: Arc<Self>,
        context: ActivityContext,
        stretch: Stretch,
    ) -> Result<Stretched, ActivityError> {
        let (attempt, thread_id) = (Attempt::new(context), stretch.turn.thread_id.clone());
        let stretched = attempt.beating(async {
            let thread = self.open(&stretch.turn, stretch.request.is_some()).await?;
            let stretched = self.run(&attempt, &thread, stretch).await;
            let closed = thread.close().await;
            stretched.and_then(|stretched| closed.map(|()| stretched).map_err(of_log))
        });
        stretched.await.inspect_err(|error| {
            if let ActivityError::Application(failure) = error {
                let next = if failure.is_non_retryable() { "" } else { "; it is tried again" };
                (self.on_failure)(&thread_id, &format!("{}{next}", failure.source_error()));
            }
        })
    }

    /// Gives up the calls that are open, and tells the model that the turn was stopped.
    #[activity(name = "ToolyardCancel")]
    pub async fn cancel(
        self: Arc<Self>,
        context: ActivityContext,
        stretch: Stretch,
    ) -> Result<(), ActivityError> {
        let attempt = Attempt::new(context);
        attempt
            .beating(async {
                let Stretch { turn, copy, .. } = stretch;
                let thread = self.open(&turn, true).await?;
                if copy.is_some() {
                    own_copy(&thread, copy).await?;
                }
                if thread.input_id() == Some(turn.input_id)
                    && thread.summary().status != ThreadStatus::Cancelled
                {
                    let turn = thread.go_on();
                    turn.cancel();
                    _ = turn.finish().await;
                }
                thread.close().await.map_err(of_log)
            })
            .await
    }
}

impl Driver {
    async fn open(&self, turn: &TurnKey, may_be_new: bool) -> Result<Thread, ActivityError> {
        let options = async || {
            let described = (self.describe)(turn.thread_id.clone()).await;
            described
                .map(|options| {
                    turn.traceparent
                        .iter()
                        .map(TraceParent::remote)
                        .fold(options, ThreadOptions::data)
                        .wait_for_answers(true)
                })
                .map_err(|error| failure("Setup", &error, true))
        };
        match options().await?.resume(&turn.thread_id).await {
            Err(LogError::NotFound(_)) if may_be_new => Ok(options().await?.id(&*turn.thread_id).start()),
            // Another worker may have it on its own disk.
            Err(error @ LogError::NotFound(_)) if !self.is_store_shared => Err(failure("Log", &error, true)),
            resumed => resumed.map_err(of_log),
        }
    }

    async fn run(
        &self,
        attempt: &Attempt,
        thread: &Thread,
        stretch: Stretch,
    ) -> Result<Stretched, ActivityError> {
        let Stretch { turn: key, request, copy, answers, steered } = stretch;
        // After the thread is taken, so that any later try has to take it from this one.
        attempt.confirm().await?;
        let copy = if self.is_store_shared { None } else { Some(own_copy(thread, copy).await?) };
        let is_latest = thread.input_id().as_ref() == Some(&key.input_id);
        let has_answer = is_latest && thread.summary().status == ThreadStatus::Completed;
        let turn = match request {
            _ if is_latest => {
                answer(thread, answers).await?;
                thread.go_on()
            }
            Some(request) if !thread.has_input(&key.input_id) => {
                let input = TurnInput::from(request.prompt).with_id(&key.input_id);
                thread.start(request.output_schema.into_iter().fold(input, TurnInput::with_output_schema))
            }
            _ => {
                return Err(failure(
                    "Superseded",
                    &"a later turn of the thread has taken this one's place",
                    false,
                ));
            }
        };

        let steered_below = AtomicU64::new(0);
        let steer = |steered: Steered| {
            for (number, text) in steered {
                let id = format!("{}/{number}", key.run_id);
                if (has_answer && !thread.has_input(&id)) || thread.steer_once(id, text).is_err() {
                    break;
                }
                steered_below.store(number + 1, Ordering::Relaxed);
            }
        };
        steer(steered);
        let pausing = async {
            self.stopping.cancelled().await;
            thread.pause();
            std::future::pending().await
        };
        let mut outcome = pin!(turn.outcome());
        let outcome = tokio::select! {
            biased;
            outcome = &mut outcome => outcome,
            // The workflow may be cancelled, or this try replaced. Only the workflow knows, so the turn stays open.
            () = attempt.context.cancelled() => {
                thread.pause();
                // A try that only timed out, as while the server was away, still holds the thread. Its calls may finish.
                tokio::select! {
                    _ = timeout(LATE_CALLS, &mut outcome) => {}
                    () = self.stopping.cancelled() => {}
                    () = attempt.workflow_ends() => {}
                }
                _ = thread.clone().close().await;
                return Err(ActivityError::cancelled());
            }
            never = pausing => never,
            never = relay_steering(&attempt.context, steer) => match never {},
        };
        let stop = match outcome {
            Ok(Outcome::Answered(answer)) => Stop::Answered(answer.into()),
            Ok(Outcome::Waiting(questions)) => Stop::Waiting(WaitingCall::list(questions)),
            Err(error) => return Err(attempt.failed(error, thread).await),
        };
        Ok(Stretched { stop, copy, steered_below: steered_below.into_inner() })
    }
}

/// Workers with disks of their own may each have a log of one id. So a turn runs nothing until its workflow knows which
/// copy has its prompt, and then only on that one.
async fn own_copy(thread: &Thread, wanted: Option<String>) -> Result<String, ActivityError> {
    let saved = thread.context().capabilities().get::<dyn SavedState>();
    let saved = saved.ok_or_else(|| failure("Setup", &"the thread has no `SavedState`", false))?;
    let own = saved.get(COPY).and_then(|own| own.as_str().map(str::to_owned));
    match wanted {
        Some(wanted) if own.as_ref() == Some(&wanted) => Ok(wanted),
        Some(_) => Err(failure("Log", &"this turn's log is on another worker's disk", true)),
        None => {
            let own = own.unwrap_or_else(|| uuid::Uuid::now_v7().to_string());
            saved.set_later(COPY, own.as_str().into()).await.map_err(|error| failure("Log", &error, true))?;
            thread.pause();
            Ok(own)
        }
    }
}

/// An answer that an earlier try has recorded finds its question gone.
async fn answer(thread: &Thread, answers: Vec<Given>) -> Result<(), ActivityError> {
    let open: Vec<_> = thread.questions().iter().map(digest).collect();
    let due = answers.into_iter().filter(|given| open.contains(&given.digest));
    thread.answer_all(due.map(|given| (given.call_id, given.resolution))).await.map_err(|error| match error {
        ReplyError::Log(error) => of_log(error),
        refused => failure("Answer", &refused, false),
    })
}

async fn relay_steering(context: &ActivityContext, steer: impl Fn(Steered)) -> std::convert::Infallible {
    loop {
        sleep(STEERING_POLL).await;
        if let Some(workflow) = context.workflow_handle::<TurnWorkflow>() {
            steer(workflow.query(TurnWorkflow::steered, (), Default::default()).await.unwrap_or_default());
        }
    }
}

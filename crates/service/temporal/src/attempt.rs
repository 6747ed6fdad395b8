//! One try of an activity, as the server knows it.

use std::fmt::Display;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_client::{ActivityIdentifier, UntypedWorkflow};
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use toolyard_agent::{CompactionError, LogError, Thread, TurnError};
use toolyard_base::lock;
use toolyard_extension_api::preview;

/// A cancel arrives with the answer to one.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often in a row a turn is tried again for a provider that is down or busy, and for a plan, which may lack a server
/// or a child's log. Each pause is longer by the same time.
const MODEL_TRIES: u32 = 20;
const PLAN_TRIES: u32 = 5;
const PAUSE: Duration = Duration::from_secs(3);

/// Passes from try to try with the heartbeats. The server's own count has every outage and failover in it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Setbacks {
    count: u32,
    /// The length of the history at the last one. A turn that has got further starts afresh.
    at: usize,
}

pub(crate) struct Attempt {
    pub(crate) context: ActivityContext,
    setbacks: Mutex<Setbacks>,
}

impl Attempt {
    pub(crate) fn new(context: ActivityContext) -> Self {
        let setbacks = context.heartbeat_details().deserialize().ok().flatten().unwrap_or_default();
        Self { context, setbacks: Mutex::new(setbacks) }
    }

    pub(crate) async fn beating<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            match tokio::time::timeout(HEARTBEAT, &mut work).await {
                Ok(done) => return done,
                Err(_) => _ = self.context.record_heartbeat(self.setbacks()).await,
            }
        }
    }

    /// Fails unless the server still wants this try. A worker that was frozen may hold one of a turn that is long over.
    pub(crate) async fn confirm(&self) -> Result<(), ActivityError> {
        let token = ActivityIdentifier::TaskToken(self.context.info().task_token.clone().into());
        let activity = self.context.client().get_async_activity_handle(token);
        match activity.heartbeat(Some(self.setbacks()), Default::default()).await {
            Ok(answer) if answer.cancel_requested => Err(ActivityError::cancelled()),
            Ok(_) => Ok(()),
            Err(error) => Err(failure("Stale", &error, true)),
        }
    }

    /// Resolves once the workflow has ended, or has been asked to.
    pub(crate) async fn workflow_ends(&self) {
        let Some(workflow) = self.context.workflow_handle::<UntypedWorkflow>() else { return };
        loop {
            if let Ok(workflow) = workflow.describe(Default::default()).await
                && (workflow.close_time().is_some()
                    || workflow
                        .raw()
                        .workflow_extended_info
                        .as_ref()
                        .is_some_and(|info| info.cancel_requested))
            {
                return;
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    pub(crate) async fn failed(&self, error: TurnError, thread: &Thread) -> ActivityError {
        let (kind, tries, asked) = match &error {
            TurnError::Log(error) => return of_log(error.clone()),
            TurnError::Model(error) | TurnError::Compaction(CompactionError::Model(error)) => {
                ("Model", if error.is_transient() { MODEL_TRIES } else { 0 }, error.retry_after())
            }
            TurnError::Plan(_) => ("Plan", PLAN_TRIES, None),
            TurnError::Budget(_) => ("Budget", 0, None),
            _ => ("Turn", 0, None),
        };
        let text = preview(&thread.context().secrets().mask(&error.to_string()));
        let (before, at) = (self.setbacks(), thread.history().len());
        let count = if before.at == at { before.count + 1 } else { 1 };
        if count >= tries {
            return failure(kind, &text, false);
        }
        *lock(&self.setbacks) = Setbacks { count, at };
        // The SDK sends its last heartbeat along with the failure.
        _ = self.context.record_heartbeat(self.setbacks()).await;
        let failure = ApplicationFailure::builder(text).type_name(kind.into());
        ActivityError::application(
            failure.next_retry_delay((PAUSE * count).max(asked.unwrap_or_default())).build(),
        )
    }

    fn setbacks(&self) -> Setbacks {
        *lock(&self.setbacks)
    }
}

/// What an operator or an upgrade can mend is tried again.
pub(crate) fn of_log(error: LogError) -> ActivityError {
    use LogError::{Damaged, InvalidId, NoStore, NotFound, WrongTenant};
    failure(
        "Log",
        &error,
        !matches!(error, Damaged { .. } | InvalidId(_) | NoStore | NotFound(_) | WrongTenant(_)),
    )
}

pub(crate) fn failure(kind: &str, cause: &impl Display, try_again: bool) -> ActivityError {
    let failure = ApplicationFailure::builder(cause.to_string()).type_name(kind.into());
    ActivityError::application(failure.non_retryable(!try_again).build())
}

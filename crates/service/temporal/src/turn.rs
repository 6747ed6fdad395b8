use std::fmt;
use std::time::Duration;

use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError, WorkflowUpdateError,
};
use temporalio_client::{Client, WorkflowHandle};
use temporalio_common::HasWorkflowDefinition;
use toolyard_extension_api::Resolution;

use crate::error::TemporalError;
use crate::messages::{Reply, TurnKey, TurnResult, WaitingCall};
use crate::workflow::TurnWorkflow;

/// How often a turn is asked whether it waits: at first, and at the least.
const POLLS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];
const ANSWER_TRIES: u8 = 3;

type Workflow = WorkflowHandle<Client, TurnWorkflow>;

/// A turn on Temporal. Dropping this leaves it running.
///
/// Its result stays its own. The other methods reach whichever turn of the thread is under way.
pub struct DurableTurn {
    thread_id: String,
    /// The latest run, since a long turn has several.
    latest: Workflow,
    /// The first, from which the result is followed.
    first: Workflow,
}

/// How far a turn has come without an error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// To its end.
    Answered(TurnResult),
    /// To these questions. It goes on with each answer.
    Waiting(Vec<WaitingCall>),
}

impl DurableTurn {
    pub(crate) fn new<W: HasWorkflowDefinition>(
        thread_id: String,
        workflow: WorkflowHandle<Client, W>,
    ) -> Self {
        let (client, info) = (workflow.client(), workflow.info());
        let mut any_run = info.clone();
        any_run.run_id = None;
        Self {
            thread_id,
            latest: Workflow::new(client.clone(), any_run),
            first: Workflow::new(client.clone(), info.clone()),
        }
    }

    /// The id of its thread.
    pub fn thread_id(&self) -> &str {
        &self.thread_id
    }

    /// What waits for an answer now.
    pub async fn questions(&self) -> Result<Vec<WaitingCall>, TemporalError> {
        let asked = self.latest.query(TurnWorkflow::questions, (), Default::default());
        asked.await.map_err(|error| self.of_query(error))
    }

    /// Answers the question of this call. Of two answers, the second is [refused](TemporalError::Refused).
    pub async fn answer(
        &self,
        call_id: impl Into<String>,
        answer: impl Into<Resolution>,
    ) -> Result<(), TemporalError> {
        let (call_id, answer) = (call_id.into(), answer.into());
        let (asked, mut tries) = (self.digest_of(&call_id).await, 0);
        loop {
            let reply = Reply::new(call_id.clone(), answer.clone());
            let sent = self.latest.execute_update(TurnWorkflow::update_answer, reply, Default::default());
            let refusal = match sent.await.map_err(|error| self.of_update(error)) {
                Ok(None) => return Ok(()),
                Ok(Some(cause)) | Err(TemporalError::Refused(cause)) => TemporalError::Refused(cause),
                Err(error) => return Err(error),
            };
            // A worker that takes over from a lost one may judge an answer before it has caught up with the question.
            tries += 1;
            if tries == ANSWER_TRIES || asked.is_none() || self.digest_of(&call_id).await != asked {
                return Err(refusal);
            }
        }
    }

    async fn digest_of(&self, call_id: &str) -> Option<String> {
        let listed = self.questions().await.ok()?;
        listed.into_iter().find(|call| call.question.call_id == call_id).map(|call| call.digest)
    }

    /// Gives it more input, which joins a step within about two seconds, or else comes back as
    /// [`TurnResult::late_input`].
    pub async fn steer(&self, text: impl Into<String>) -> Result<(), TemporalError> {
        let sent = self.latest.execute_update(TurnWorkflow::update_steer, text.into(), Default::default());
        sent.await.map_err(|error| self.of_update(error))
    }

    /// Asks it to stop. [`Self::result`] says when it has.
    pub async fn cancel(&self) -> Result<(), TemporalError> {
        self.latest.cancel(Default::default()).await.map_err(|error| match error {
            WorkflowInteractionError::NotFound(_) => self.none(),
            error => TemporalError::server(error),
        })
    }

    /// Waits for its end.
    pub async fn result(&self) -> Result<TurnResult, TemporalError> {
        self.first.get_result(Default::default()).await.map_err(|error| match error {
            WorkflowGetResultError::Failed(failure) => {
                let cause = std::iter::successors(Some(&*failure), |it| it.cause()).last();
                TemporalError::Failed(cause.unwrap_or(&failure).failure().message.clone())
            }
            WorkflowGetResultError::Cancelled { .. } => TemporalError::Cancelled,
            WorkflowGetResultError::Terminated { .. } | WorkflowGetResultError::TimedOut => {
                TemporalError::Failed(error.to_string())
            }
            WorkflowGetResultError::NotFound(_) => self.none(),
            error => TemporalError::server(error),
        })
    }

    /// Waits until it ends or has questions.
    pub async fn standing(&self) -> Result<Standing, TemporalError> {
        self.standing_beyond(&[]).await
    }

    /// [`Self::standing`], but only a question that is not `known` counts.
    pub(crate) async fn standing_beyond(&self, known: &[WaitingCall]) -> Result<Standing, TemporalError> {
        let asked = async {
            let mut pause = POLLS[0];
            loop {
                tokio::time::sleep(pause).await;
                pause = POLLS[1].min(pause * 2);
                // With no worker there is no answer to a query. What is really wrong, the result says.
                let calls = self.questions().await.unwrap_or_default();
                if calls.iter().any(|call| !known.contains(call)) {
                    return calls;
                }
            }
        };
        tokio::select! {
            biased;
            result = self.result() => result.map(Standing::Answered),
            calls = asked => Ok(Standing::Waiting(calls)),
        }
    }

    pub(crate) async fn key(&self) -> Result<TurnKey, TemporalError> {
        self.first
            .query(TurnWorkflow::turn, (), Default::default())
            .await
            .map_err(|error| self.of_query(error))
    }

    fn none(&self) -> TemporalError {
        TemporalError::NoTurn(self.thread_id.clone())
    }

    fn of_query(&self, error: WorkflowQueryError) -> TemporalError {
        if matches!(error, WorkflowQueryError::NotFound(_)) {
            self.none()
        } else {
            TemporalError::server(error)
        }
    }

    fn of_update(&self, error: WorkflowUpdateError) -> TemporalError {
        match error {
            WorkflowUpdateError::NotFound(_) => self.none(),
            WorkflowUpdateError::Failed(failure) => TemporalError::Refused(failure.message),
            error => TemporalError::server(error),
        }
    }
}

impl fmt::Debug for DurableTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DurableTurn").field("thread_id", &self.thread_id).finish_non_exhaustive()
    }
}

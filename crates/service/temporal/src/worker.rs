use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use temporalio_client::Client;
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::runtime::Handle;
use toolyard_agent::{Agent, ThreadOptions};
use toolyard_extension_api::{CancellationToken, ToolError};

use crate::activity::{Describe, Driver, Report};
use crate::attempt::HEARTBEAT;
use crate::error::TemporalError;
use crate::workflow::TurnWorkflow;

/// A workflow's history is a few events, so replaying it is cheaper than the memory to keep many.
const CACHED_WORKFLOWS: usize = 256;
/// Each open poll of a frozen worker swallows one try of an activity.
const POLLS: PollerBehavior = PollerBehavior::SimpleMaximum(2);
/// How long a workflow waits for the worker that has it cached.
const STICKINESS: Duration = Duration::from_secs(2);

/// Runs an agent's turns for a task queue.
#[must_use = "it does nothing until it is run"]
pub struct Worker {
    client: Client,
    agent: Agent,
    task_queue: String,
    describe: Arc<Describe>,
    on_failure: Arc<Report>,
    max_turns: usize,
    grace: Duration,
}

impl Worker {
    pub(crate) fn new(client: Client, agent: Agent, task_queue: String) -> Self {
        let own = agent.clone();
        let describe = Arc::new(move |_| std::future::ready(Ok(own.thread_options())).boxed());
        Self {
            client,
            agent,
            task_queue,
            describe,
            on_failure: Arc::new(|_, _| {}),
            max_turns: 200,
            grace: Duration::from_secs(20),
        }
    }

    /// Describes the thread of an id, each time that it is opened here: its tenant's servers, a listener for its events.
    ///
    /// After an error, the turn is tried again. Questions always wait, whatever the options say.
    pub fn thread_options<Described>(
        self,
        describe: impl Fn(String) -> Described + Send + Sync + 'static,
    ) -> Self
    where
        Described: Future<Output = Result<ThreadOptions, ToolError>> + Send + 'static,
    {
        Self { describe: Arc::new(move |id| describe(id).boxed()), ..self }
    }

    /// Tells `listener` of each try that fails here, with its thread's id and the cause. Temporal has these too.
    pub fn on_failure(self, listener: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        Self { on_failure: Arc::new(listener), ..self }
    }

    /// How many turns it runs at once. 200 by default. One that waits for an answer does not count.
    pub fn max_turns(self, max_turns: usize) -> Self {
        Self { max_turns: max_turns.max(1), ..self }
    }

    /// How long a worker that stops lets a step finish, before it aborts the step's calls. 20 s by default.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Runs until `stop` resolves. Each turn then finishes its step, and is handed to another worker.
    ///
    /// If the future is dropped instead, the turns are handed over as those of a dead worker are.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<(), TemporalError> {
        let (dropped, runtime) = (CancellationToken::new(), Handle::current());
        let (stopping, _on_drop) = (dropped.child_token(), dropped.clone().drop_guard());
        let is_store_shared = self.agent.threads()?.store().is_remote();
        let driver = Driver {
            describe: Arc::clone(&self.describe),
            on_failure: Arc::clone(&self.on_failure),
            is_store_shared,
            stopping: stopping.clone(),
        };
        // The SDK's worker must stay on one thread.
        let mut running = tokio::task::spawn_blocking(move || {
            runtime.block_on(async {
                tokio::select! {
                    biased;
                    () = dropped.cancelled() => Ok(()),
                    ended = self.poll(driver) => ended,
                }
            })
        });
        let ended = tokio::select! {
            ended = &mut running => ended,
            () = stop => {
                stopping.cancel();
                running.await
            }
        };
        ended.map_err(TemporalError::server)?
    }

    async fn poll(self, driver: Driver) -> Result<(), TemporalError> {
        let (stopping, slots) = (driver.stopping.clone(), FixedSizeSlotSupplier::new);
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(slots(CACHED_WORKFLOWS))
            .activity_task_slot_supplier(slots(self.max_turns))
            .local_activity_task_slot_supplier(slots(1))
            .nexus_task_slot_supplier(slots(1));
        let options = WorkerOptions::new(self.task_queue)
            .register_workflow::<TurnWorkflow>()
            .map_err(TemporalError::server)?
            .register_activities(driver)
            .tuner(tuner.build())
            .max_cached_workflows(CACHED_WORKFLOWS)
            .activity_task_poller_behavior(POLLS)
            .sticky_queue_schedule_to_start_timeout(STICKINESS)
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .graceful_shutdown_period(self.grace);
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(TemporalError::server)?;
        let worker = temporalio_sdk::Worker::new(&runtime, self.client, options.build());
        let mut worker = worker.map_err(TemporalError::server)?;
        let shut_down = worker.shutdown_handle();
        let mut running = std::pin::pin!(worker.run());
        match stopping.run_until_cancelled(&mut running).await {
            Some(ended) => ended,
            None => {
                shut_down();
                running.await
            }
        }
        .map_err(TemporalError::server)
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("task_queue", &self.task_queue).finish_non_exhaustive()
    }
}

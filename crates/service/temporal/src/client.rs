use std::fmt;

use temporalio_client::envconfig::{ClientConfigProfile, LoadClientConfigProfileOptions};
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, WorkflowStartOptions};
use toolyard_agent::{Agent, LogError};

use crate::error::TemporalError;
use crate::messages::{MAX_BYTES, TurnRequest, json_bytes};
use crate::turn::DurableTurn;
use crate::worker::Worker;
use crate::workflow::{TurnWorkflow, raw};

/// A connection to one namespace of a Temporal server. Clones share it.
///
/// ```no_run
/// use toolyard_agent::Agent;
/// use toolyard_temporal::{Temporal, TurnRequest};
///
/// # async fn serve(agent: Agent) -> Result<(), Box<dyn std::error::Error>> {
/// // On each worker. The agent needs a thread store that all of them share.
/// let temporal = Temporal::from_env().await?;
/// tokio::spawn(temporal.worker(agent, "shop").run_until(std::future::pending()));
///
/// // Anywhere.
/// let turn = temporal.start("shop", TurnRequest::new("order-42", "Refund order 42.")).await?;
/// println!("{}", turn.result().await?.text);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Temporal(Client);

impl Temporal {
    /// Connects as Temporal's own command does: by `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`, `TEMPORAL_API_KEY` and
    /// `TEMPORAL_TLS_*`, or else by its configuration file.
    pub async fn from_env() -> Result<Self, TemporalError> {
        let loaded = ClientOptions::load_from_config(LoadClientConfigProfileOptions::default());
        let (connection, options) = loaded.map_err(TemporalError::server)?;
        Self::open(connection, options).await
    }

    /// Connects to `HOST:PORT` with no key and no TLS, or with TLS if the address starts with `https://`.
    pub async fn connect(address: &str, namespace: &str) -> Result<Self, TemporalError> {
        let mut profile = ClientConfigProfile::default();
        profile.address = Some(address.to_owned());
        let mut connection = ConnectionOptions::try_from(profile).map_err(TemporalError::server)?;
        connection.tls_options = address.starts_with("https://").then(Default::default);
        Self::open(connection, ClientOptions::new(namespace).build()).await
    }

    async fn open(connection: ConnectionOptions, options: ClientOptions) -> Result<Self, TemporalError> {
        let connection = Connection::connect(connection).await.map_err(TemporalError::server)?;
        Client::new(connection, options).map(Self).map_err(TemporalError::server)
    }

    /// Describes a worker that runs the turns of `task_queue` with `agent`, which needs a thread store.
    pub fn worker(&self, agent: Agent, task_queue: impl Into<String>) -> Worker {
        Worker::new(self.0.clone(), agent, task_queue.into())
    }

    /// Starts a turn, which goes on whatever becomes of this process. A thread has one at a time.
    pub async fn start(&self, task_queue: &str, request: TurnRequest) -> Result<DurableTurn, TemporalError> {
        LogError::check_id(&request.thread_id)?;
        if let bytes @ MAX_BYTES.. = json_bytes(&request) {
            return Err(TemporalError::Refused(format!(
                "the input has {bytes} bytes, over the limit of {MAX_BYTES}"
            )));
        }
        let options = WorkflowStartOptions::new(task_queue, workflow_id(&request.thread_id)).build();
        match self.0.start_workflow(TurnWorkflow::run, raw(&request), options).await {
            Ok(workflow) => Ok(DurableTurn::new(request.thread_id, workflow)),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Err(TemporalError::Busy(request.thread_id)),
            Err(error) => Err(TemporalError::server(error)),
        }
    }

    /// Whichever turn of a thread was [started](Self::start) last, by any process.
    pub fn turn(&self, thread_id: &str) -> DurableTurn {
        DurableTurn::new(
            thread_id.to_owned(),
            self.0.get_workflow_handle::<TurnWorkflow>(workflow_id(thread_id)),
        )
    }
}

fn workflow_id(thread_id: &str) -> String {
    format!("toolyard-{thread_id}")
}

impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal").finish_non_exhaustive()
    }
}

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
///
/// # Turns
///
/// For streamed text, and for tenants, give the worker `thread_options`. A turn's trace goes on under the span that
/// started it. A thread that waits has no owner, so `toolyard run` can answer it too. The first answer in the log
/// holds, and the workflow goes on at its own. An answer counts only for a question that is listed, and only once.
/// A signal that does not count is dropped, and an update says why.
///
/// # When something fails
///
/// | What happens | Result |
/// |---|---|
/// | A worker dies or freezes | After 10 s without a heartbeat another goes on from the log. A call that had started is told as of unknown outcome, unless it is safe to repeat |
/// | A worker is stopped, as by SIGTERM | Each turn finishes its step, and moves. Calls that take over 20 s more are aborted, and count as above |
/// | Temporal is away | Running turns go on. If their tries have timed out meanwhile, each finishes its step, for up to ten minutes, and then moves |
/// | The database is away, or the thread is in use | The turn is tried again every few seconds, without end. An output that waited past the store's `patience` is lost, and its call counts as above |
/// | The provider is busy or down | The turn is tried again, up to 20 times in a row, in about ten minutes |
/// | A plan fails, as for an MCP server that does not start | Likewise, up to 5 times |
/// | Any other failure of the turn | The workflow fails with its message. The thread takes a new turn |
/// | Workers keep threads in files | A turn runs only on a worker that has its log. A later turn that lands elsewhere starts an empty thread |
///
/// # Limits
///
/// | What | Limit | Past it |
/// |---|---|---|
/// | The input | 1 MiB | The client refuses it |
/// | The answer's text; the listed questions | 1 MiB; 64, and 512 KiB in all | It is cut, and `is_cut` says so. The log has all of it |
/// | The answers, or the steered text, since the turn last waited | 256 KiB | It is refused |
/// | The history | What the server suggests | The workflow goes on as a new run |
/// | Turns at once on a worker | 200 (`--max-turns`) | They queue. A turn that waits does not count |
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

//! Who decides what a client's thread may be.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_agent::{Agent, Restrictions, ThreadOptions, ThreadSummary};
use toolyard_extension_api::{ApprovalPolicy, ModelClient, SandboxMode, async_trait};

/// Makes threads for clients. Protocols only translate, so every limit on a client is set here.
#[async_trait]
pub trait ThreadHost: Send + Sync + 'static {
    /// The agent, whose store has the saved threads.
    fn agent(&self) -> &Agent;

    /// Describes the thread that a client wishes: a new one, or `stored` resumed. It opens nothing.
    async fn grant(&self, wish: &Wish, stored: Option<&ThreadSummary>) -> Result<Granted, Refusal>;

    /// The client for the wish's model and effort, for a thread that is open. `None` if the host has no choice of those.
    fn model_for(&self, wish: &Wish) -> Result<Option<Arc<dyn ModelClient>>, Refusal> {
        let _ = wish;
        Ok(None)
    }

    /// The server's limits and its home.
    fn settings(&self) -> ServerSettings {
        ServerSettings::default()
    }

    /// A failed turn's error, in words for whoever set this host up.
    fn explain(&self, error: &str) -> String {
        error.to_owned()
    }
}

/// What holds for all threads of a server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerSettings {
    /// The longest line that a client may send. By default 32 MiB.
    pub max_line_bytes: usize,
    /// With this much output unread, every turn pauses. By default 4 MiB.
    pub max_backlog_bytes: usize,
    /// How many threads may be open. By default 256.
    pub max_threads: usize,
    /// The largest schema for an answer. By default 1 MiB.
    pub max_schema_bytes: usize,
    /// The folder of the host's configuration and state, if it has one.
    pub home: Option<PathBuf>,
    /// The namespaces of the host's MCP servers, which a client's cannot take.
    pub mcp_namespaces: Vec<String>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            max_line_bytes: 32 << 20,
            max_backlog_bytes: 4 << 20,
            max_threads: 256,
            max_schema_bytes: 1 << 20,
            home: None,
            mcp_namespaces: Vec::new(),
        }
    }
}

/// What a client asks for. What it leaves out is the thread's own, or else the host's.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wish {
    /// The folder to work in.
    pub folder: Option<PathBuf>,
    /// Whether it is that of the host's own user, as at a terminal or in an editor. The folder then need not be inside the
    /// host's, and a resumed thread keeps a stricter approval policy even where no client could choose it.
    pub is_users: bool,
    /// What commands and patches may do unasked.
    pub sandbox_mode: Option<SandboxMode>,
    /// When a person is asked.
    pub approval_policy: Option<ApprovalPolicy>,
    /// Whether a resumed thread is to get the host's network access back.
    pub wants_network: bool,
    /// The model's name.
    pub model: Option<String>,
    /// How hard it is to reason, such as `high`.
    pub reasoning_effort: Option<String>,
    /// Files that the client has the server run, and that commands must therefore not change.
    pub protected: Vec<PathBuf>,
}

/// A thread that may be opened.
#[derive(Debug)]
#[non_exhaustive]
pub struct Granted {
    /// Its description.
    pub options: ThreadOptions,
    /// Where and how freely it acts.
    pub place: Place,
    /// What it is to remember, as its options say already. A [`Session`](crate::Session) takes in any change.
    pub restrictions: Restrictions,
    /// The settings in which it stays stricter than a new thread would be, each as `key=value`.
    pub kept: Vec<String>,
    /// What else the client may not expect.
    pub notes: Vec<String>,
}

impl Granted {
    /// One that has nothing to tell. Its options get the restrictions too.
    pub fn new(options: ThreadOptions, place: Place, restrictions: Restrictions) -> Self {
        let options = options.restrictions(restrictions.clone());
        Self { options, place, restrictions, kept: Vec::new(), notes: Vec::new() }
    }
}

/// Where a thread works, how freely, and with which model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Place {
    /// Its folder, with links resolved.
    pub folder: PathBuf,
    /// The other folders that `workspace-write` covers, likewise.
    pub writable_roots: Vec<PathBuf>,
    /// What commands and patches may do unasked.
    pub sandbox_mode: SandboxMode,
    /// When a person is asked.
    pub approval_policy: ApprovalPolicy,
    /// Whether confined commands may use the network.
    pub network: bool,
    /// The model's name.
    pub model: String,
}

impl Place {
    /// Whether `workspace-write` covers this resolved path.
    pub fn contains(&self, path: &Path) -> bool {
        [&self.folder].into_iter().chain(&self.writable_roots).any(|root| path.starts_with(root))
    }
}

/// Why a wish is not granted. A protocol may reword it with the names of its own parameters.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The sandbox that was asked for allows more than this one, which is the host's.
    #[error("that sandbox allows more than the server's")]
    Sandbox(SandboxMode),
    /// The approval policy that was asked for allows more than this one, which is the host's.
    #[error("that approval policy allows more than the server's")]
    Approval(ApprovalPolicy),
    /// The thread remembers an approval policy that the host cannot give it.
    #[error("the thread asks before every change, and this server's `approval_policy` lets it ask nobody")]
    StoredApproval {
        /// The thread's.
        stored: ApprovalPolicy,
        /// The host's.
        allowed: ApprovalPolicy,
    },
    /// The folder is not among those that the host may write in.
    #[error("{} is outside the folders that the server may write in", .0.display())]
    Outside(PathBuf),
    /// The folder cannot be used, for this reason.
    #[error("cannot work in {}: {}", .0.display(), .1)]
    Folder(PathBuf, String),
    /// Any other reason, such as a missing key.
    #[error("{0}")]
    Other(String),
}

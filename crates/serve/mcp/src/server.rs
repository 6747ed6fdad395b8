use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use tokio::io::{AsyncRead, AsyncWrite};
use toolyard_agent::Agent;
use toolyard_core::Planner;
use toolyard_extension_api::{CancellationToken, Event, ModelInfo, ProviderInfo, StepSettings, ToolShapes};

use crate::session::{Service, Setup};
use crate::{Http, Limits, Listener, ServeError};

/// The switches of the bundled tools that act on a model's thread or turn, of which a session has neither.
const FOR_THREADS: [&str; 10] = [
    "update_plan",
    "token_budget",
    "goals",
    "multi_agent",
    "multi_agent_v2",
    "enable_fanout",
    "deferred_executor",
    "request_permissions_tool",
    "default_mode_request_user_input",
    "tool_suggest",
];

/// An MCP server that has yet to start. It converts from a [`Planner`] and from an [`Agent`].
///
/// ```no_run
/// # async fn serve(planner: toolyard_core::Planner, token: String) -> Result<(), toolyard_serve_mcp::ServeError> {
/// use toolyard_serve_mcp::{Http, Server};
///
/// let listener = Server::from(planner).name("shop", "1.0.0").listen("127.0.0.1:0", Http::new(token)).await?;
/// println!("{}", listener.url());
/// listener.serve().await;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Server(Setup);

impl From<Planner> for Server {
    fn from(planner: Planner) -> Self {
        Self::new(planner, StepSettings::new(ModelInfo::new("mcp"), provider()))
    }
}

/// With its features, its role and its model's limit on outputs. The model is never called.
impl From<&Agent> for Server {
    fn from(agent: &Agent) -> Self {
        Self::new(agent.planner().clone(), agent.settings().clone())
    }
}

impl From<Agent> for Server {
    fn from(agent: Agent) -> Self {
        Self::from(&agent)
    }
}

fn provider() -> ProviderInfo {
    ProviderInfo::new("mcp", ToolShapes::Lowered)
}

impl Server {
    fn new(planner: Planner, mut settings: StepSettings) -> Self {
        // The client's model is not the agent's, and has none of its gaps.
        let mut model = ModelInfo::new("mcp");
        (model.truncation_policy, model.tool_mode) =
            (settings.model.truncation_policy, settings.model.tool_mode);
        // The client's model is unknown, and may not have been trained on patches.
        model.file_tools = settings.model.file_tools.or(Some(true));
        (settings.model, settings.provider, settings.waits_for_answers) = (model, provider(), false);
        settings.collaboration_mode = Default::default();
        FOR_THREADS.into_iter().for_each(|feature| settings.features.set(feature, false));
        Self(Setup {
            planner,
            settings: Arc::new(settings),
            name: "toolyard".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            instructions: None,
            limits: Limits::default(),
            ready: async {}.boxed().shared(),
            listener: Arc::new(|_| {}),
            stop: CancellationToken::new(),
        })
    }

    /// Sets what it calls itself. By default `toolyard`, and this crate's version.
    pub fn name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        (self.0.name, self.0.version) = (name.into(), version.into());
        self
    }

    /// Sets what a client may tell its model about these tools.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.0.instructions = Some(instructions.into());
        self
    }

    /// Sets a switch, given as a [`Feature`](toolyard_extension_api::Feature) or by its key.
    pub fn feature(mut self, feature: impl AsRef<str>, enabled: bool) -> Self {
        Arc::make_mut(&mut self.0.settings).features.set(feature, enabled);
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.0.limits = limits;
        self
    }

    /// Holds listings and calls back until `ready` has ended, such as the start of other servers. Handshakes go ahead.
    pub fn ready(mut self, ready: impl Future<Output = ()> + Send + 'static) -> Self {
        self.0.ready = ready.boxed().shared();
        self
    }

    /// Sets the listener to the events of every session, and to the problems of their plans. It must not block.
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.0.listener = Arc::new(listener);
        self
    }

    /// Makes it end when `stop` fires. Running calls are then cancelled, and have their time to clean up.
    pub fn until(mut self, stop: &CancellationToken) -> Self {
        self.0.stop = stop.child_token();
        self
    }

    /// Serves one client on standard input and output, until it leaves. Nothing else may write to standard output.
    ///
    /// The Tokio runtime must have timers and I/O enabled.
    pub async fn stdio(self) -> Result<(), ServeError> {
        let (input, output) = rmcp::transport::io::stdio_pipes();
        self.streams(input, output).await
    }

    /// Like [`Self::stdio`], on any pair of streams.
    pub async fn streams(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), ServeError> {
        crate::stdio::serve(Service::new(self.0), input, output).await
    }

    /// Opens `address`, such as `127.0.0.1:8080`, for streamable HTTP at `/mcp`. With port 0 the system picks one.
    pub async fn listen(self, address: &str, http: Http) -> Result<Listener, ServeError> {
        Listener::bind(self.0, address, http).await
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("name", &self.0.name)
            .field("planner", &self.0.planner)
            .finish_non_exhaustive()
    }
}

//! The servers of one [`Mcp`](crate::Mcp), which end with it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use tokio::time::{Instant, timeout};
use toolyard_extension_api::{Contribution, Tenant, ThreadContext, ToolError};

use crate::server::{Common, Server};
use crate::{McpServer, ServerState, claims};

pub(crate) struct Servers {
    /// No other set in this process has it.
    pub(crate) id: u64,
    /// In the order of their names, so that a plan never depends on who answered first.
    pub(crate) all: Vec<Arc<Server>>,
    pub(crate) common: Arc<Common>,
    startup_wait: Duration,
    first_step: OnceLock<Instant>,
}

impl Servers {
    pub(crate) fn new(servers: Vec<McpServer>, common: Common, startup_wait: Duration) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let common = Arc::new(common);
        let all = servers.into_iter().map(|settings| Server::new(settings, Arc::clone(&common))).collect();
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { id, all, common, startup_wait, first_step: OnceLock::new() }
    }

    pub(crate) fn revision(&self) -> u64 {
        self.common.revision.load(Ordering::SeqCst)
    }

    fn namespace(&self, server: &Server) -> &str {
        self.common.rules.namespaces.get(&server.settings.name).map_or("mcp", String::as_str)
    }

    pub(crate) fn claims(&self, server: &Server) -> [String; 2] {
        claims::of_server(&server.settings.name, self.namespace(server))
    }

    /// Whether `rival` has taken a name of this server, which its threads then do without.
    pub(crate) fn gives_way(&self, server: &Server, rival: Option<&Tenant>) -> bool {
        rival.is_some_and(|tenant| self.claims(server).iter().any(|name| tenant.has_claimed(name)))
    }

    /// Those that do not give way to `rival`.
    pub(crate) fn beside<'a>(&'a self, rival: Option<&'a Tenant>) -> impl Iterator<Item = &'a Arc<Server>> {
        self.all.iter().filter(move |server| !self.gives_way(server, rival))
    }

    pub(crate) async fn prepare(
        &self,
        thread: &ThreadContext,
        rival: Option<&Tenant>,
    ) -> Result<(), ToolError> {
        let first_step = *self.first_step.get_or_init(Instant::now);
        let locked_out = self
            .beside(rival)
            .filter(|server| server.settings.keeper().is_some_and(|keeper| keeper.needs_login()));
        // The user has logged in so that this step has the tools.
        let restarts = locked_out.map(|server| async {
            if server.notice_login().await {
                _ = timeout(self.startup_wait, server.settled()).await;
            }
        });
        join_all(restarts.collect::<Vec<_>>()).await;
        self.beside(rival).for_each(|server| server.renew_if_stale());
        let unprepared: Vec<_> = self.beside(rival).filter(|server| !server.is_prepared()).collect();
        unprepared.iter().for_each(|server| server.start());
        let waits = unprepared.iter().map(|server| server.prepare(first_step, self.startup_wait));
        let prepared = try_join_all(waits).await;
        thread.add_secrets(self.beside(rival).flat_map(|server| server.settings.tokens()));
        prepared.map(drop).map_err(ToolError::respond)
    }

    pub(crate) fn contribute(&self, rival: Option<&Tenant>, tools: &mut Contribution) {
        for server in self.all.iter().filter(|server| server.settings.enabled) {
            if self.gives_way(server, rival) {
                tools.warn(format!(
                    "the agent's MCP server `{}` is left out of this thread, where that name has stood for a server \
                     of the tenant's; rename one of them to have both",
                    server.settings.name
                ));
                continue;
            }
            if server.status().state != ServerState::Stopped {
                tools.changing_namespace(self.namespace(server));
            }
            let (offer, warnings) = server.offer();
            for warning in warnings {
                tools.warn(warning);
            }
            if let Some(offer) = offer {
                offer.contribute(tools);
            }
        }
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        for server in &self.all {
            server.stop();
        }
    }
}

//! What a thread is offered: the agent's servers, its own or its tenant's, and the resources of both.

use std::sync::Arc;

use toolyard_extension_api::{
    Capability, Contribution, Extensions, Rank, Revision, StepContext, Tenant, ThreadContext,
    ToolContributor, ToolError, async_trait,
};

use crate::servers::Servers;
use crate::tools;

/// One name for the agent's tools and a tenant's, so that a rule about the source covers both.
const SOURCE: &str = "Mcp";
/// After the bundled tools, so that a server cannot take their names.
const RANK: Rank = Rank(-10);

/// Finds the servers that only some threads have.
pub(crate) type OwnServers = fn(&ThreadContext) -> Option<Arc<Servers>>;

/// Every set that the agent has.
struct Installed(Vec<Arc<Servers>>);

impl Capability for Installed {}

/// An agent may get several sets, as when its defaults hold an empty one. Only the first brings what all have in common.
pub(crate) fn install(servers: Arc<Servers>, own: OwnServers, extensions: &mut Extensions) {
    let earlier = extensions.lent::<Installed>();
    let sets = earlier.iter().flat_map(|earlier| &earlier.0).chain([&servers]).cloned().collect();
    extensions.capability(Arc::new(Installed(sets))).contributor(AgentsTools(servers));
    if earlier.is_none() {
        extensions.contributor(TenantsTools(own)).contributor(Resources(own));
    }
}

struct AgentsTools(Arc<Servers>);

#[async_trait]
impl ToolContributor for AgentsTools {
    fn name(&self) -> &str {
        SOURCE
    }

    fn rank(&self) -> Rank {
        RANK
    }

    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        self.0.prepare(step.thread(), Tenant::of(step.thread()).as_ref()).await
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        let tenant = Tenant::of(step.thread());
        let left_out = self.0.all.iter().filter(|server| self.0.gives_way(server, tenant.as_ref()));
        let left_out: Vec<_> = left_out.map(|server| &server.settings.name).collect();
        Some(Revision::shared((self.0.revision(), left_out)))
    }

    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        self.0.contribute(Tenant::of(step.thread()).as_ref(), tools);
    }
}

/// A source of its own, so that tenants still share the work on the agent's tools.
struct TenantsTools(OwnServers);

impl TenantsTools {
    fn servers(&self, step: &StepContext) -> Option<Arc<Servers>> {
        self.0(step.thread())
    }
}

#[async_trait]
impl ToolContributor for TenantsTools {
    fn name(&self) -> &str {
        SOURCE
    }

    fn rank(&self) -> Rank {
        RANK
    }

    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        let Some(servers) = self.servers(step) else { return Ok(()) };
        servers.prepare(step.thread(), None).await
    }

    /// Never a shared one: the planner then hands these executors to no other thread.
    fn revision(&self, step: &StepContext) -> Option<Revision> {
        let of_thread = |servers: Arc<Servers>| Revision::of_thread(step, (servers.id, servers.revision()));
        Some(self.servers(step).map_or(Revision::FIXED, of_thread))
    }

    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        self.servers(step).into_iter().for_each(|servers| servers.contribute(None, tools));
    }
}

struct Resources(OwnServers);

impl ToolContributor for Resources {
    fn name(&self) -> &str {
        "McpResources"
    }

    /// Their names are fixed, so they stand with the bundled tools, after the shell.
    fn rank(&self) -> Rank {
        Rank(-40)
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        let own = self.0(step.thread()).map(|servers| servers.id);
        let is_apart = own.is_some() || Tenant::of(step.thread()).is_some();
        Some(if is_apart { Revision::of_thread(step, own) } else { Revision::FIXED })
    }

    fn contribute(&self, step: &StepContext, contribution: &mut Contribution) {
        let (installed, tenant) = (step.capability::<Installed>(), Tenant::of(step.thread()));
        let own = self.0(step.thread());
        let shared = installed.iter().flat_map(|sets| &sets.0).flat_map(|set| set.beside(tenant.as_ref()));
        let servers: Vec<_> = shared.chain(own.iter().flat_map(|own| &own.all)).collect();
        let enabled = servers.iter().filter(|server| server.settings.enabled);
        let peers: Vec<_> = enabled.map(|server| (server.settings.name.clone(), server.peer())).collect();
        let why_not = match (servers.is_empty(), peers.is_empty()) {
            (true, _) => Some("no MCP server is configured"),
            (false, true) => Some("every MCP server has `enabled = false`"),
            (false, false) => None,
        };
        for tool in tools::resource_tools(peers) {
            match why_not {
                None => contribution.add_shared(tool),
                Some(reason) => contribution.withhold(tool.name(), reason),
            };
        }
    }
}

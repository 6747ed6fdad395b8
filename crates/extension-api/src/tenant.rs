//! Whose a thread is, in a host that serves several customers.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use toolyard_tools::{Capabilities, Capability, ThreadContext};

/// One customer of a host, with what only that customer's threads may reach. Clones share its parts.
///
/// An extension that keeps anything across threads should keep it apart by [`Self::id`].
///
/// ```
/// use toolyard_extension_api::{NoArguments, Tenant, tool_fn};
///
/// let whose = tool_fn("whose", "Name the customer.", |_: NoArguments, call| async move {
///     Ok(Tenant::of(call.thread()).map(|tenant| tenant.id().to_owned()))
/// });
/// ```
///
/// # MCP servers
///
/// The agent needs `Defaults`, or an `Mcp` extension, which may be `Mcp::default()`. Its own servers stay on offer
/// beside the tenant's. A tenant's `Mcp` has its own settings, the approval policy included. The agent's rules,
/// hooks and layers cover both.
///
/// Threads that get clones of one `Tenant` share its connections, and so do their children. The connections and
/// processes end when the last clone and the last such thread are dropped. Keep a clone to keep them open between
/// requests.
///
/// | Case | Result |
/// |---|---|
/// | A tenant's server has the name or namespace of one of the agent's | The thread has the tenant's, and no tool or resource of the other. The host gets a warning |
/// | The tenant has lost a server that the thread had | Its calls fail. No server of the agent's takes its name, in the thread or its children |
/// | The tenant has gained a server with a name under which the thread used the agent's | Approvals for the agent's do not carry over |
///
/// The tokens of a tenant's servers are masked in its threads' outputs, events and logs, and in the servers' own
/// listings. Add others with `Tenant::with_secrets`, such as a key in a URL's path. Masking needs 16 characters.
///
/// # What is kept apart
///
/// | Thing | Belongs to |
/// |---|---|
/// | MCP connections, sessions and resources | The `Mcp`. No client keeps cookies |
/// | Listings on disk | The server's settings and credentials, so tenants may share a `cache_dir` |
/// | Plans, search indexes, embeddings and scripts' declarations | Whoever has the very same specs. A call's way to its server is the thread's own |
/// | Approvals, script workers, shell sessions, web pages and kept outputs | The thread |
/// | The result cache | The thread, or with `across_threads` the tenant |
/// | What a search has learned | The tenant, in `@ID.json` in the folder |
/// | Memories | The tenant, in `.tenants/@ID` below the folder |
#[derive(Clone)]
#[must_use]
pub struct Tenant {
    id: Arc<str>,
    parts: Capabilities,
    secrets: Arc<Vec<String>>,
    claims: Arc<BTreeSet<String>>,
}

/// Something that a [`Tenant`] can have of its own, such as MCP servers.
pub trait TenantPart: Send + Sync + 'static {
    /// The keys and tokens that it holds.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    /// The names that it takes over from the agent, each starting with its extension's. See [`Tenant::has_claimed`].
    fn claims(&self) -> Vec<String> {
        Vec::new()
    }
}

struct Part<T>(Arc<T>);

impl<T: TenantPart> Capability for Part<T> {}

/// Private, so that no thread gets a tenant without its secrets.
struct Entered(Tenant);

impl Tenant {
    /// A tenant with nothing of its own yet. Its threads' logs record the id, so it must be lasting, and no secret.
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        Self {
            id: id.into(),
            parts: Capabilities::default(),
            secrets: Arc::default(),
            claims: Arc::default(),
        }
    }

    /// Gives it a part, in place of any earlier one of this type.
    pub fn with<T: TenantPart>(self, part: T) -> Self {
        let mut tenant = self.with_secrets(part.secrets()).with_claims(part.claims());
        tenant.parts.insert(Arc::new(Part(Arc::new(part))));
        tenant
    }

    /// Masks more values in its threads, if they have 16 characters or more. Those of its parts are masked without this.
    pub fn with_secrets(mut self, values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.secrets).extend(values.into_iter().map(Into::into));
        self
    }

    /// The tenant of a thread.
    pub fn of(thread: &ThreadContext) -> Option<Self> {
        thread.data().get::<Entered>().map(|entered| entered.0.clone())
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its part of this type.
    pub fn get<T: TenantPart>(&self) -> Option<Arc<T>> {
        self.parts.get::<Part<T>>().map(|part| Arc::clone(&part.0))
    }

    /// Whether a part claims this name, or did earlier in the thread's life. What the agent has under that name must
    /// then stay out of the thread, whose history means the tenant's by it.
    pub fn has_claimed(&self, name: &str) -> bool {
        self.claims.contains(name)
    }

    /// Makes a new thread this tenant's, in a host with its own loop. An agent does this itself.
    pub fn enter(self, thread: &ThreadContext) {
        thread.add_secrets(self.secrets.iter());
        thread.data().insert(Entered(self));
    }

    /// Every name that it [has claimed](Self::has_claimed).
    pub fn claims(&self) -> &BTreeSet<String> {
        &self.claims
    }

    /// Adds claims, such as those that a resumed thread has on record.
    pub fn with_claims(mut self, names: impl IntoIterator<Item = String>) -> Self {
        Arc::make_mut(&mut self.claims).extend(names);
        self
    }
}

impl fmt::Debug for Tenant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tenant").field("id", &self.id).finish_non_exhaustive()
    }
}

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

    #[doc(hidden)]
    pub fn claims(&self) -> &BTreeSet<String> {
        &self.claims
    }

    #[doc(hidden)]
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

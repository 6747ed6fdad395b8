//! The names that a tenant's servers take from the agent's.

use toolyard_extension_api::{Tenant, ThreadContext};

/// The longest namespace that leaves room for a tool's hash. A longer one is cut for tools with long names.
pub(crate) const MAX_NAMESPACE: usize = 49;

/// The resource tools go by a server's name, and its own tools by its namespace.
pub(crate) fn of_server(name: &str, namespace: &str) -> [String; 2] {
    [format!("mcp.server.{name}"), of_namespace(namespace)]
}

fn of_namespace(namespace: &str) -> String {
    format!("mcp.namespace.{}", namespace.get(..MAX_NAMESPACE).unwrap_or(namespace))
}

/// Whether tools in this namespace can only be those of the thread's tenant.
pub(crate) fn is_tenants(thread: &ThreadContext, namespace: &str) -> bool {
    Tenant::of(thread).is_some_and(|tenant| tenant.has_claimed(&of_namespace(namespace)))
}

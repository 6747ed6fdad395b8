//! When two calls are the same to a cache.

use std::sync::atomic::{AtomicU64, Ordering};

use toolyard_extension_api::{Tenant, ToolInvocation, ToolName, ToolPayload};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    thread: Option<u64>,
    /// Two tenants' tools of one name may be different tools.
    tenant: Option<String>,
    tool: ToolName,
    pub(crate) input: String,
}

impl Key {
    pub(crate) fn of(call: &ToolInvocation, across_threads: bool) -> Option<Self> {
        let input = match call.payload() {
            // Its text is not all of its input.
            ToolPayload::ToolSearch { .. } => return None,
            payload => payload.text().to_owned(),
        };
        let thread = (!across_threads).then(|| call.thread().data().get_or_default::<ThreadNumber>().0);
        let tenant = Tenant::of(call.thread()).map(|tenant| tenant.id().to_owned());
        Some(Self { thread, tenant, tool: call.planned_name().clone(), input })
    }
}

/// A host may give two threads one id.
struct ThreadNumber(u64);

impl Default for ThreadNumber {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

use toolyard_extension_api::Json;

/// What differs between the protocols that speak JSON-RPC over lines.
#[derive(Debug)]
pub struct Dialect {
    /// Whether messages carry `"jsonrpc": "2.0"`. It is accepted in any case.
    pub is_versioned: bool,
    /// The parameter that names a conversation. The messages of one are handled in order.
    pub conversation: &'static str,
    /// The methods that it answers.
    pub methods: &'static [&'static str],
    /// The notification that withdraws a request, from that request's id and conversation.
    pub withdrawal: fn(Json, Json) -> (&'static str, Json),
}

impl Dialect {
    pub(crate) fn lacks_id(&self, method: &str) -> bool {
        // JSON-RPC proper forbids any reply to a notification.
        !self.is_versioned && self.methods.contains(&method)
    }
}

//! How much goes in one answer.

use serde::Serialize;
use toolyard_extension_api::{ToolInvocation, serde_json};

/// What is left of a page. Pages end before the output limit, because a cut would break their JSON.
pub(crate) struct Room {
    items: usize,
    bytes: usize,
    started: bool,
}

impl Room {
    pub(crate) fn new(call: &ToolInvocation, items: usize) -> Self {
        // The rest is for the fields around the items.
        Self { items, bytes: call.output_limit().max_bytes() / 4 * 3, started: false }
    }

    /// Whether `item` goes on this page. The first always does, so that paging moves on.
    pub(crate) fn take(&mut self, item: &impl Serialize) -> bool {
        let size = serde_json::to_string(item).map_or(0, |json| json.len() + 1);
        let fits = !self.started || (self.items > 0 && size <= self.bytes);
        *self = Self {
            items: self.items.saturating_sub(1),
            bytes: self.bytes.saturating_sub(size),
            started: true,
        };
        fits
    }
}

use serde_json::Value;
use toolyard_extension_api::{Cost, TokenUsage};

use crate::stated_cost::stated_cost;

/// Counts are running totals, and each event may give only some of them.
#[derive(Default)]
pub(super) struct Usage {
    uncached: Option<u64>,
    cache_read: Option<u64>,
    cache_written: Option<u64>,
    output: Option<u64>,
    thinking: Option<u64>,
    cost: Option<Cost>,
}

impl Usage {
    pub(super) fn update(&mut self, usage: &Value) {
        let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64);
        let input = ["/input_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"].map(count);
        // Some servers fill the input counts of one of the two events with zeros.
        if input.iter().flatten().any(|tokens| *tokens > 0) {
            self.uncached = input[0].or(self.uncached);
            self.cache_read = input[1].or(self.cache_read);
            self.cache_written = input[2].or(self.cache_written);
        }
        self.output = count("/output_tokens").or(self.output);
        self.thinking = count("/output_tokens_details/thinking_tokens").or(self.thinking);
        self.cost = stated_cost(usage).or(self.cost);
    }

    /// `None` without an input count, which would read as an empty context.
    pub(super) fn tokens(&self) -> Option<TokenUsage> {
        let input = [self.uncached, self.cache_read, self.cache_written].into_iter().flatten();
        let mut tokens = TokenUsage::new(input.reduce(u64::saturating_add)?, self.output.unwrap_or(0));
        tokens.cached_input_tokens = self.cache_read.unwrap_or(0);
        tokens.cache_write_input_tokens = self.cache_written.unwrap_or(0);
        tokens.cost = self.cost;
        tokens.reasoning_output_tokens = self.thinking.unwrap_or(0);
        Some(tokens)
    }
}

use serde::{Deserialize, Serialize};

use crate::{Cost, TokenUsage};

record! {
    /// What a model charges, in dollars for a million tokens.
    #[derive(Eq, Serialize, Deserialize)]
    pub struct Prices {
        /// For input that has nothing to do with the cache.
        pub input: Cost,
        /// For output, reasoning included.
        pub output: Cost,
        ..
        /// For input from the cache. By default as `input`.
        pub cache_read: Option<Cost>,
        /// For input that is written to the cache. By default as `input`.
        pub cache_write: Option<Cost>,
        /// Other prices for long requests.
        #[serde(default)]
        pub tiers: Vec<PriceTier>,
    }
}

record! {
    /// The prices of a whole request whose input is past a size.
    #[derive(Eq, Serialize, Deserialize)]
    pub struct PriceTier {
        /// That size, cached input included.
        pub above_tokens: u64,
        /// For input that has nothing to do with the cache.
        pub input: Cost,
        /// For output, reasoning included.
        pub output: Cost,
        ..
        /// For input from the cache. By default as `input`.
        pub cache_read: Option<Cost>,
        /// For input that is written to the cache. By default as `input`.
        pub cache_write: Option<Cost>,
    }
}

impl Prices {
    /// What one response costs. A sum of several would fall into the wrong tier.
    pub fn cost(&self, usage: &TokenUsage) -> Cost {
        let reached = self.tiers.iter().filter(|tier| usage.input_tokens > tier.above_tokens);
        let (input, output, cache_read, cache_write) = match reached.max_by_key(|tier| tier.above_tokens) {
            Some(tier) => (tier.input, tier.output, tier.cache_read, tier.cache_write),
            None => (self.input, self.output, self.cache_read, self.cache_write),
        };
        let (read, written) = (usage.cached_input_tokens, usage.cache_write_input_tokens);
        Cost::of_tokens([
            (usage.input_tokens.saturating_sub(read).saturating_sub(written), input),
            (read, cache_read.unwrap_or(input)),
            (written, cache_write.unwrap_or(input)),
            (usage.output_tokens, output),
        ])
    }
}

use std::time::Duration;

use toolyard_extension_api::Json;

/// The bounds on plans and calls. Past one, the answer is a quick refusal that names it.
///
/// ```
/// let mut limits = toolyard_core::Limits::default();
/// limits.call_timeout = Some(std::time::Duration::from_secs(120));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Calls of one thread running at once, at each depth of nesting; more wait their turn. 64 by default, and at least 1.
    pub max_calls_in_flight: u32,
    /// The size of one call's input. 16 MiB by default.
    pub max_argument_bytes: usize,
    /// The JSON values in one call's input. 2,000,000 by default.
    pub max_argument_values: usize,
    /// The size of one tool's spec, schema included. 1 MiB by default.
    pub max_spec_bytes: usize,
    /// Tools in a plan. 100,000 by default.
    pub max_tools: usize,
    /// How deep tools may call tools. 8 by default.
    pub max_nesting: usize,
    /// How long a handler may run, unless its tool has a time-out of its own. None by default.
    pub call_timeout: Option<Duration>,
    /// How long a tool may clean up after a cancel or a time-out, and hooks may take at a thread's end. 5 s by default.
    pub cleanup_timeout: Duration,
    /// How long an observer may take over a thread's or a turn's event. 10 s by default.
    pub observer_timeout: Duration,
    /// How often hooks may send one turn back to work. 8 by default.
    pub max_stop_blocks: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_calls_in_flight: 64,
            max_argument_bytes: 16 << 20,
            max_argument_values: Json::MAX_VALUES,
            max_spec_bytes: 1 << 20,
            max_tools: 100_000,
            max_nesting: 8,
            call_timeout: None,
            cleanup_timeout: Duration::from_secs(5),
            observer_timeout: Duration::from_secs(10),
            max_stop_blocks: 8,
        }
    }
}

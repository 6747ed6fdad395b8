use std::path::Path;

use toolyard::{AgentBuilder, Defaults};

use crate::config::Config;
use crate::keys::Keys;
use crate::provider::Endpoint;

/// What an extension is configured from.
pub(super) struct Context<'a> {
    pub(super) keys: &'a mut Keys,
    #[cfg_attr(not(unix), allow(dead_code, reason = "only scripts' workers need it"))]
    pub(super) config: &'a Config,
    /// Where its state belongs.
    pub(super) home: &'a Path,
    pub(super) provider: &'a Endpoint,
    pub(super) features: toolyard::planning::Features,
}

/// What an extension changes: its place in the default composition or, if it has none, the agent.
pub(super) struct Parts {
    pub(super) defaults: Defaults,
    pub(super) agent: AgentBuilder,
}

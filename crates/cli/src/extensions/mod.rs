//! Each extension's configuration keys. A new one adds a module, and a row to [`ALL`].
//!
//! MCP and search have no row: commands use them directly, so the host takes their keys and keeps them.
//! Nor have hooks, which need the names of the secrets that the host has gathered.

mod agents;
mod builtins;
mod code_mode;
mod dynamic;
mod goal;
pub(crate) mod hooks;
pub(crate) mod mcp;
mod memories;
pub(crate) mod search;
mod shell;
mod skills;

use std::path::Path;

use toolyard::{AgentBuilder, Defaults, Feature};

use crate::config::Keys;
use crate::failure::Failure;

/// An extension's switches, and the function that takes the rest of its keys.
type Entry = (&'static [Feature], fn(&mut Context<'_>, Parts) -> Result<Parts, Failure>);

const ALL: &[Entry] = &[
    (agents::FEATURES, agents::configure),
    (builtins::FEATURES, builtins::configure),
    (code_mode::FEATURES, code_mode::configure),
    (&[], dynamic::configure),
    (goal::FEATURES, goal::configure),
    (memories::FEATURES, memories::configure),
    (shell::FEATURES, shell::configure),
    (skills::FEATURES, skills::configure),
];

/// What an extension is configured from.
struct Context<'a> {
    keys: &'a mut Keys,
    /// Where its state belongs.
    home: &'a Path,
    features: toolyard::Features,
}

/// What an extension changes: its place in the default composition or, if it has none, the agent.
struct Parts {
    defaults: Defaults,
    agent: AgentBuilder,
}

pub(crate) fn install(
    keys: &mut Keys,
    home: &Path,
    defaults: Defaults,
    mut agent: AgentBuilder,
) -> Result<AgentBuilder, Failure> {
    let mut context = Context { keys, home, features: toolyard::Features::default() };
    for &feature in ALL.iter().flat_map(|(features, _)| *features) {
        if let Some(enabled) = context.keys.feature(feature)? {
            context.features.set(feature, enabled);
            agent = agent.feature(feature, enabled);
        }
    }
    let parts = Parts { defaults, agent };
    let parts = ALL.iter().try_fold(parts, |parts, (_, configure)| configure(&mut context, parts))?;
    Ok(parts.agent.extension(parts.defaults))
}

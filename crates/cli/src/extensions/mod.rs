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
mod imagegen;
pub(crate) mod mcp;
mod memories;
pub(crate) mod search;
mod shell;
mod skills;
mod web;
mod withheld;

use std::path::Path;

use toolyard::{AgentBuilder, Defaults, Feature};

use crate::config::Keys;
use crate::config::provider::Endpoint;
use crate::failure::Failure;

/// An extension's switches, and the function that takes the rest of its keys.
type Entry = (&'static [Feature], fn(&mut Context<'_>, Parts) -> Result<Parts, Failure>);

const ALL: &[Entry] = &[
    (agents::FEATURES, agents::configure),
    (builtins::FEATURES, builtins::configure),
    (code_mode::FEATURES, code_mode::configure),
    (&[], dynamic::configure),
    (goal::FEATURES, goal::configure),
    (imagegen::FEATURES, imagegen::configure),
    (memories::FEATURES, memories::configure),
    (shell::FEATURES, shell::configure),
    (skills::FEATURES, skills::configure),
    (web::FEATURES, web::configure),
];

/// What an extension is configured from.
struct Context<'a> {
    keys: &'a mut Keys,
    /// Where its state belongs.
    home: &'a Path,
    provider: &'a Endpoint,
    features: toolyard::Features,
}

/// What an extension changes: its place in the default composition or, if it has none, the agent.
struct Parts {
    defaults: Defaults,
    agent: AgentBuilder,
}

/// The variables that hold the keys of extensions, switched on or not. Call it before [`install`].
pub(crate) fn key_variables(keys: &Keys) -> Vec<String> {
    let configured = [imagegen::ENV_KEY, web::ENV_KEY].into_iter().filter_map(|key| keys.peek_text(key));
    configured.chain([web::DEFAULT_VARIABLE]).map(String::from).collect()
}

pub(crate) fn install(
    keys: &mut Keys,
    home: &Path,
    provider: &Endpoint,
    defaults: Defaults,
    mut agent: AgentBuilder,
) -> Result<AgentBuilder, Failure> {
    let mut context = Context { keys, home, provider, features: toolyard::Features::default() };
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

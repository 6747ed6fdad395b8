//! Each extension's configuration keys. A new one adds a module, and a row to [`ALL`].
//!
//! MCP and search have no row: commands use them directly, so the host takes their keys and keeps them.
//! Nor have hooks, which need the names of the secrets that the host has gathered.

mod agents;
mod builtins;
mod code_mode;
mod context;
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

use toolyard::{AgentBuilder, Defaults, Feature};

use self::context::{Context, Parts};
use crate::config::Config;
use crate::error::ConfigError;
use crate::keys::Keys;
use crate::provider::Endpoint;

/// An extension's switches, and the function that takes the rest of its keys.
type Entry = (&'static [Feature], fn(&mut Context<'_>, Parts) -> Result<Parts, ConfigError>);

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

/// The variables that hold the keys of extensions, switched on or not. Call it before [`install`].
pub(crate) fn key_variables(keys: &Keys) -> Vec<String> {
    let configured = [imagegen::ENV_KEY, web::ENV_KEY].into_iter().filter_map(|key| keys.peek_text(key));
    configured.chain([web::DEFAULT_VARIABLE]).map(String::from).collect()
}

pub(crate) fn install(
    keys: &mut Keys,
    config: &Config,
    provider: &Endpoint,
    defaults: Defaults,
    mut agent: AgentBuilder,
) -> Result<AgentBuilder, ConfigError> {
    let mut context = Context {
        keys,
        config,
        home: &config.home,
        provider,
        features: toolyard::planning::Features::default(),
    };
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

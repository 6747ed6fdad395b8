//! The configuration: a file with the command line laid over it, from which each part takes its own keys.

pub(crate) mod budget;
pub(crate) mod client;
mod codex;
mod environments;
mod keys;
mod layers;
pub(crate) mod limits;
mod model;
pub(crate) mod provider;
pub(crate) mod restrictions;
mod safety;
pub(crate) mod sandbox;
pub(crate) mod store;
pub(crate) mod tools;
pub(crate) mod workspace;

use std::path::PathBuf;

pub(crate) use keys::Keys;
pub(crate) use layers::load;

use crate::failure::Failure;

/// The folder of `config.toml` and of all state. It need not exist yet.
pub(crate) fn home() -> Result<PathBuf, Failure> {
    let chosen = std::env::var_os("TOOLYARD_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let home = chosen.or_else(|| Some(dirs::config_dir()?.join("toolyard")));
    // Absolute, so that `-C` cannot move it.
    home.and_then(|home| std::path::absolute(home).ok()).ok_or_else(|| {
        Failure::Usage("found no folder for configuration and state; set TOOLYARD_HOME".into())
    })
}

/// Calls a builder's setter if there is a value for it.
fn set<B, T>(builder: B, value: Option<T>, setter: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => setter(builder, value),
        None => builder,
    }
}

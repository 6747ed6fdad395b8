//! Reads the file and the command line into one table.
//!
//! # Keys
//!
//! - `profile` (string): Lays `[profiles.NAME]` over the file, under `-c`.

use std::io::ErrorKind;
use std::path::Path;

use toml::{Table, Value};
use toolyard_text::{read_settings, syntax_hint};

use crate::codex;
use crate::config::Config;
use crate::error::ConfigError;
use crate::keys::Keys;

/// Far more than any file has. It stops a path to something else, such as a device, from filling the memory.
const MAX_BYTES: u64 = 256 << 20;

/// The file alone. The home's may be missing.
pub(crate) fn read(config: &Config) -> Result<Table, ConfigError> {
    let path = config.path();
    match read_settings(&path, MAX_BYTES) {
        Ok(text) => parse_file(&path, &text),
        Err(error) if error.kind() == ErrorKind::NotFound && config.file.is_none() => Ok(Table::new()),
        Err(error) => {
            let advice = match error.kind() {
                ErrorKind::InvalidData => "",
                _ if config.file.is_some() => "; check the path after --config",
                _ => "; check TOOLYARD_HOME and the file's permissions",
            };
            Err(ConfigError::new(format!("cannot read {}: {error}{advice}", path.display())))
        }
    }
}

pub(crate) fn load(config: &Config) -> Result<Keys, ConfigError> {
    let (path, mut table) = (config.path(), read(config)?);
    let mut overrides = Table::new();
    for assignment in &config.overrides {
        merge(&mut overrides, parse_override(assignment)?, Level::Top);
    }
    let keys = Keys::new(path, overrides.clone(), config.warn.clone());
    stack(&mut table, overrides).map_err(|(key, problem)| {
        keys.invalid(&key.iter().map(String::as_str).collect::<Vec<_>>(), &problem)
    })?;
    keys.holding(table)
}

/// Lays the chosen profile over the file, and the command line over both.
fn stack(table: &mut Table, mut overrides: Table) -> Result<(), codex::Fault> {
    let chosen = overrides.remove("profile").or(table.remove("profile"));
    let profile = chosen.map(|name| codex::take_profile(table, &name)).transpose()?;
    codex::translate(table)?;
    for mut layer in profile.into_iter().chain([overrides]) {
        codex::translate(&mut layer)?;
        merge(table, layer, Level::Top);
    }
    codex::withhold_excluded(table)
}

fn parse_file(path: &Path, text: &str) -> Result<Table, ConfigError> {
    text.parse().map_err(|error: toml::de::Error| {
        // The error's own `Display` quotes the line, which may hold a key.
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let start = before.rsplit('\n').next().unwrap_or_default();
        let (column, hint) = (start.chars().count() + 1, syntax_hint(text, line, start.len() + 1));
        ConfigError::new(format!(
            "{}:{line}:{column} is not valid TOML: {}{hint}",
            path.display(),
            error.message()
        ))
    })
}

/// `a.b=1` as the table `{a = {b = 1}}`. A value that is not TOML is taken as a string.
pub(crate) fn parse_override(assignment: &str) -> Result<Table, ConfigError> {
    let malformed = || ConfigError::new("-c takes KEY=VALUE, as in `-c features.token_budget=true`");
    let (key, text) = assignment.split_once('=').ok_or_else(malformed)?;
    let value = text.trim().parse().unwrap_or_else(|_| Value::from(text));
    format!("{key} = {value}").parse().ok().filter(|table: &Table| !table.is_empty()).ok_or_else(malformed)
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Top,
    Features,
    Other,
}

/// Lays `upper` over `lower`, table by table.
fn merge(lower: &mut Table, upper: Table, level: Level) {
    for (key, new) in upper {
        let inner = if level == Level::Top && key == "features" { Level::Features } else { Level::Other };
        let merged = match (lower.remove(&key), new) {
            (Some(Value::Table(mut old)), Value::Table(new)) => {
                merge(&mut old, new, inner);
                old.into()
            }
            // A feature's switch is short for its table's `enabled`, so neither form erases the other.
            (Some(Value::Table(mut old)), on @ Value::Boolean(_)) if level == Level::Features => {
                old.insert("enabled".into(), on);
                old.into()
            }
            (Some(on @ Value::Boolean(_)), Value::Table(mut new)) if level == Level::Features => {
                new.entry("enabled").or_insert(on);
                new.into()
            }
            (_, new) => new,
        };
        lower.insert(key, merged);
    }
}

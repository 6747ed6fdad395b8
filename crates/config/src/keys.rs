//! Hands out configuration by key. What nobody takes is unknown, so no list of keys has to be kept.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::{Table, Value};
use toolyard::Feature;

use crate::config::Warn;
use crate::error::ConfigError;
use crate::safety;

type Key = Vec<String>;

pub(crate) struct Keys {
    /// What has not been taken yet.
    table: Table,
    file: PathBuf,
    /// What the command line set, to tell where a key came from.
    overrides: Table,
    /// The tables in which someone has looked for a key.
    known_tables: BTreeSet<Key>,
    unknown: BTreeSet<Key>,
    pub(crate) warn: Warn,
}

impl Keys {
    pub(crate) fn new(file: PathBuf, overrides: Table, warn: Warn) -> Self {
        Self {
            table: Table::new(),
            file,
            overrides,
            known_tables: BTreeSet::new(),
            unknown: BTreeSet::new(),
            warn,
        }
    }

    /// Gives it the configuration, unless a policy has slipped into one of its tables.
    pub(crate) fn holding(self, table: Table) -> Result<Self, ConfigError> {
        self.refuse_any(&all_keys(&[], &table), safety::misplaced)?;
        Ok(Self { table, ..self })
    }

    fn refuse_any(&self, keys: &[Key], judge: fn(&[&str]) -> Option<String>) -> Result<(), ConfigError> {
        keys.iter().try_for_each(|key| {
            let key: Vec<_> = key.iter().map(String::as_str).collect();
            judge(&key).map_or(Ok(()), |problem| Err(self.invalid(&key, &problem)))
        })
    }

    pub(crate) fn warn(&self, warning: &str) {
        (self.warn)(warning);
    }

    pub(crate) fn file(&self) -> &Path {
        &self.file
    }

    /// Takes the value of a dotted key. Fields of it that `T` lacks count as unknown keys.
    pub(crate) fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, ConfigError> {
        self.take_at(&key.split('.').collect::<Vec<_>>())
    }

    /// Like [`Self::take`], for a key with a part that the user chose.
    pub(crate) fn take_at<T: DeserializeOwned>(&mut self, key: &[&str]) -> Result<Option<T>, ConfigError> {
        let Some((last, tables)) = key.split_last() else { return Ok(None) };
        let mut table = &mut self.table;
        for (depth, name) in tables.iter().enumerate() {
            self.known_tables.insert(owned(&key[..=depth]));
            table = match table.get_mut(*name) {
                Some(Value::Table(inner)) => inner,
                Some(_) => return Err(self.invalid(&key[..=depth], "expected a table")),
                None => return Ok(None),
            };
        }
        table.remove(*last).map(|value| self.parse(key, value)).transpose()
    }

    /// Takes a server's address.
    pub(crate) fn take_url(&mut self, key: &str) -> Result<Option<String>, ConfigError> {
        let url: Option<String> = self.take(key)?;
        let scheme = url.as_ref().map(|url| url.split("://").next().unwrap_or_default().to_ascii_lowercase());
        if scheme.is_some_and(|scheme| scheme != "http" && scheme != "https") {
            let key: Vec<_> = key.split('.').collect();
            return Err(self.invalid(&key, "expected an address that starts with http:// or https://"));
        }
        Ok(url)
    }

    /// The string at a dotted key, which stays to be taken.
    pub(crate) fn peek_text(&self, key: &str) -> Option<&str> {
        let mut parts = key.split('.');
        let first = self.table.get(parts.next()?)?;
        parts.try_fold(first, |value, name| value.get(name))?.as_str()
    }

    /// Takes a switch, written as `features.x = true` or as `enabled` in the table `[features.x]`.
    ///
    /// Call it before taking that table's other keys.
    pub(crate) fn feature(&mut self, feature: Feature) -> Result<Option<bool>, ConfigError> {
        match self.table.get("features").and_then(|features| features.get(feature.key())) {
            Some(Value::Table(_)) => self.take_at(&["features", feature.key(), "enabled"]),
            _ => self.take_at(&["features", feature.key()]),
        }
    }

    /// The names of the tables inside a top-level table.
    pub(crate) fn tables_in(&mut self, key: &str) -> Vec<String> {
        self.known_tables.insert(owned(&[key]));
        let entries = self.table.get(key).and_then(Value::as_table).into_iter().flatten();
        entries.filter(|(_, value)| value.is_table()).map(|(name, _)| name.clone()).collect()
    }

    /// Converts a value that was taken from `key`.
    pub(crate) fn parse<T: DeserializeOwned>(
        &mut self,
        key: &[&str],
        value: Value,
    ) -> Result<T, ConfigError> {
        let mut ignored = |path: serde_ignored::Path<'_>| {
            self.unknown.insert([owned(key), ignored_parts(&path)].concat());
        };
        let parsed = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut ignored));
        parsed.map_err(|error| {
            let inner = error.path().iter().filter_map(|segment| match segment {
                serde_path_to_error::Segment::Map { key } => Some(key.as_str()),
                _ => None,
            });
            let key: Vec<_> = key.iter().copied().chain(inner).collect();
            self.invalid(&key, &without_string_value(error.inner().message()))
        })
    }

    /// The error for a key whose value cannot be used.
    pub(crate) fn invalid(&self, key: &[&str], problem: &str) -> ConfigError {
        let key = owned(key);
        ConfigError::new(format!("correct `{}` {}: {problem}", dotted(&key), self.origin(&key)))
    }

    /// A warning for each key that nobody has taken. It fails on one that may be meant as a guard.
    pub(crate) fn unknown(mut self) -> Result<Vec<String>, ConfigError> {
        let rest = std::mem::take(&mut self.table);
        let mut untaken = all_keys(&[], &rest);
        untaken.retain(|key| !self.known_tables.contains(key));
        untaken.extend(self.unknown.iter().cloned());
        self.refuse_any(&untaken, safety::unknown)?;
        self.collect_unknown(&[], rest);
        let warn = |key: &Key| format!("unknown key `{}` {} is ignored", dotted(key), self.origin(key));
        Ok(self.unknown.iter().map(warn).collect())
    }

    fn collect_unknown(&mut self, parent: &[String], table: Table) {
        for (name, value) in table {
            let key = [parent, &[name]].concat();
            match value {
                // A whole section that is unknown gets one warning.
                Value::Table(inner) if inner.len() == 1 || self.known_tables.contains(&key) => {
                    self.collect_unknown(&key, inner);
                }
                _ => drop(self.unknown.insert(key)),
            }
        }
    }

    pub(crate) fn is_overridden(&self, key: &[impl AsRef<str>]) -> bool {
        let first = key.first().and_then(|name| self.overrides.get(name.as_ref()));
        key.iter().skip(1).fold(first, |value, name| value?.get(name.as_ref())).is_some()
    }

    fn origin(&self, key: &[String]) -> String {
        if self.is_overridden(key) {
            "on the command line".into()
        } else {
            format!("in {}", self.file.display())
        }
    }
}

/// The keys at every depth, each before those inside it.
fn all_keys(parent: &[String], table: &Table) -> Vec<Key> {
    let mut keys = Vec::new();
    for (name, value) in table {
        let key = [parent, std::slice::from_ref(name)].concat();
        keys.push(key.clone());
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        keys.extend(values.iter().filter_map(Value::as_table).flat_map(|inner| all_keys(&key, inner)));
    }
    keys
}

fn owned(key: &[&str]) -> Key {
    key.iter().map(|&part| part.to_owned()).collect()
}

fn dotted(key: &[String]) -> String {
    let bare =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let parts = key.iter().map(|part| if bare(part) { part.clone() } else { format!("\"{part}\"") });
    parts.collect::<Vec<_>>().join(".")
}

fn ignored_parts(path: &serde_ignored::Path<'_>) -> Key {
    use serde_ignored::Path::{Map, NewtypeStruct, NewtypeVariant, Root, Seq, Some};
    match path {
        Root => Vec::new(),
        Map { parent, key } => [ignored_parts(parent), vec![key.clone()]].concat(),
        Seq { parent, .. } | Some { parent } | NewtypeStruct { parent } | NewtypeVariant { parent } => {
            ignored_parts(parent)
        }
    }
}

/// Serde quotes a string that is in the wrong place, and it may be a key.
fn without_string_value(message: &str) -> String {
    match message.strip_prefix("invalid type: string ").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, expected)) => format!("invalid type: string, expected {expected}"),
        None => message.to_owned(),
    }
}

/// Calls a builder's setter if there is a value for it.
pub(crate) fn set<B, T>(builder: B, value: Option<T>, setter: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => setter(builder, value),
        None => builder,
    }
}

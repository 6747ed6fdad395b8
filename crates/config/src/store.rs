//! Where threads are kept.
//!
//! # Keys
//!
//! - `thread_store.url` (string): The database.
//! - `thread_store.url_env` (string): Or the variable that holds its URL.
//! - `thread_store.max_connections` (integer; 10): Connections in the pool.
//! - `thread_store.lease_ms` (integer; 5000): How long a silent process keeps a thread.
//! - `thread_store.patience_ms` (integer; 30000): How long a database that is away is waited for.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use toolyard::patch::Undo;
use toolyard::postgres::{PostgresOptions, PostgresStore};
use toolyard::{FileStore, ThreadStore};

use crate::config::{GOAL_FILE, Warn};
use crate::error::ConfigError;
use crate::keys::{Keys, set};
use crate::leftovers::WithLeftovers;
use crate::limits::millis;

const TABLE: &str = "thread_store";
const TEMPORAL_KEYS: [&str; 4] =
    ["TEMPORAL_API_KEY", "TEMPORAL_CODEC_AUTH", "TEMPORAL_GRPC_META_", "TEMPORAL_TLS_CLIENT_KEY"];

/// With a misspelt key, threads would go to files, where no other machine finds them.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `url` or `url_env`")]
struct Table {
    url: Option<String>,
    url_env: Option<String>,
    max_connections: Option<NonZero<usize>>,
    lease_ms: Option<NonZero<u64>>,
    patience_ms: Option<NonZero<u64>>,
}

pub(crate) fn files(home: &Path) -> FileStore {
    FileStore::new(home.join("threads"))
}

pub(crate) struct StoreChoice {
    table: Table,
    home: PathBuf,
}

impl StoreChoice {
    pub(crate) fn take(keys: &mut Keys, home: &Path) -> Result<Self, ConfigError> {
        let mut table: Table = keys.take(TABLE)?.unwrap_or_default();
        let is_name = |name: &String| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if !table.url_env.iter().all(is_name) {
            return Err(
                keys.invalid(&[TABLE, "url_env"], "expected the name of a variable; a URL goes in `url`")
            );
        }
        if table.url.is_some() && table.url_env.is_some() {
            match ["url", "url_env"].map(|key| keys.is_overridden(&[TABLE, key])) {
                [true, false] => {}
                [false, true] => table.url = None,
                _ => return Err(keys.invalid(&[TABLE], "give `url` or `url_env`, not both")),
            }
        }
        Ok(Self { table, home: home.to_owned() })
    }

    /// The variable that holds the URL, and those with which a worker signs in to Temporal.
    pub(crate) fn key_variables(&self) -> Vec<String> {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let of_temporal = names.filter(|name| TEMPORAL_KEYS.iter().any(|start| name.starts_with(start)));
        of_temporal.chain(self.table.url_env.clone()).collect()
    }

    /// Files' contents stay on this machine, wherever the threads are.
    pub(crate) fn undo(&self) -> Undo {
        Undo::new(self.home.join("undo"))
    }

    /// A database is connected to when it is first used.
    pub(crate) fn open(&self, warn: &Warn) -> Result<Arc<dyn ThreadStore>, ConfigError> {
        Ok(Arc::new(WithLeftovers {
            store: self.logs(warn)?,
            undo: self.undo(),
            goals: self.home.join(GOAL_FILE),
        }))
    }

    fn logs(&self, warn: &Warn) -> Result<Arc<dyn ThreadStore>, ConfigError> {
        let (url, key) = match (&self.table.url, &self.table.url_env) {
            (Some(url), _) => (url.clone(), "`thread_store.url`"),
            (None, Some(variable)) => match std::env::var(variable) {
                Ok(url) if !url.is_empty() => (url, variable.as_str()),
                _ => {
                    return Err(ConfigError::new(format!(
                        "set {variable}, which `thread_store.url_env` names, to a PostgreSQL URL"
                    )));
                }
            },
            (None, None) => return Ok(Arc::new(files(&self.home))),
        };
        let warn = Arc::clone(warn);
        let mut options = PostgresStore::options(url).on_wait(move |wait| warn(wait));
        options =
            set(options, self.table.max_connections.map(NonZero::get), PostgresOptions::max_connections);
        options = set(options, self.table.lease_ms.map(millis), PostgresOptions::lease);
        let store = set(options, self.table.patience_ms.map(millis), PostgresOptions::patience).build();
        Ok(Arc::new(store.map_err(|error| ConfigError::new(format!("correct {key}: {error}")))?))
    }
}

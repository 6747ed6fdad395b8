use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use serde_json::Value;
use toolyard_extension_api::{SavedState, ToolError, async_trait};

use super::record::{MAX_DEPTH, prune};
use super::{Journal, Record};
use crate::lock;

/// The values that extensions keep with a thread.
pub(crate) struct State {
    values: Mutex<HashMap<String, Value>>,
    /// Weak, so that an extension which holds on to this does not keep the log locked.
    journal: OnceLock<Weak<Journal>>,
}

impl State {
    pub(crate) fn new(values: HashMap<String, Value>) -> Self {
        Self { values: Mutex::new(values), journal: OnceLock::new() }
    }

    pub(crate) fn log_to(&self, journal: &Arc<Journal>) {
        self.journal.get_or_init(|| Arc::downgrade(journal));
    }

    /// Under one lock, so that the log and the map agree on which of two values came last.
    fn put(&self, key: &str, mut value: Value) -> Result<Option<Arc<Journal>>, String> {
        let mut values = lock(&self.values);
        values.insert(key.to_owned(), value.clone());
        let Some(journal) = self.journal.get() else { return Ok(None) };
        let journal = journal.upgrade().ok_or("its thread is closed")?;
        if prune(&mut value, MAX_DEPTH - 1) {
            return Err(format!("it is nested {MAX_DEPTH} levels deep or more"));
        }
        journal.push(&Record::State { key: key.into(), value: Cow::Owned(value) });
        Ok(Some(journal))
    }
}

#[async_trait]
impl SavedState for State {
    fn get(&self, key: &str) -> Option<Value> {
        lock(&self.values).get(key).cloned()
    }

    async fn set(&self, key: &str, value: Value) -> Result<(), ToolError> {
        let unsaved = |cause: String| ToolError::respond(format!("`{key}` was not saved: {cause}"));
        match self.put(key, value).map_err(unsaved)? {
            Some(journal) => journal.flush().await.map_err(|error| unsaved(error.to_string())),
            None => Ok(()),
        }
    }
}

//! Reads what extensions have saved in the agent's stored threads.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolyard_extension_api::{SavedThreads, ToolError, async_trait};

use crate::log::{LogError, ThreadStore, read_state};

/// Extensions are installed before the store is known.
#[derive(Default)]
pub(crate) struct StoredValues(pub(crate) OnceLock<Arc<dyn ThreadStore>>);

#[async_trait]
impl SavedThreads for StoredValues {
    async fn get(&self, thread_id: &str, keys: &[&str]) -> Result<Vec<Option<Value>>, ToolError> {
        let state = match self.0.get() {
            Some(store) => read_state(&**store, thread_id).await,
            None => Err(LogError::NoStore),
        };
        match state {
            Ok(state) => Ok(keys.iter().map(|key| state.saved(key).cloned()).collect()),
            Err(LogError::NoStore | LogError::NotFound(_) | LogError::InvalidId(_)) => {
                Ok(vec![None; keys.len()])
            }
            Err(error) => Err(ToolError::respond(error.to_string())),
        }
    }
}

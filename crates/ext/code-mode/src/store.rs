//! The values that a thread's scripts keep for each other.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;

use crate::cells::lock;

const MAX_BYTES: usize = 16 * 1024 * 1024;
const MAX_KEYS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Store(Mutex<Values>);

/// Values are kept as JSON text, so that what is counted is what is held.
#[derive(Default)]
struct Values {
    json: HashMap<String, String>,
    bytes: usize,
}

impl Store {
    /// `None` removes the key. A refusal leaves the old value in place.
    pub(crate) fn set(&self, key: String, value: Option<Value>) -> Result<(), String> {
        let json = value.map(|value| value.to_string());
        let mut values = lock(&self.0);
        let old = values.json.get(&key).map(|old| key.len() + old.len());
        let others = values.bytes - old.unwrap_or(0);
        let Some(json) = json else {
            values.json.remove(&key);
            values.bytes = others;
            return Ok(());
        };
        let bytes = others + key.len() + json.len();
        let way_out = "Keep less, or free a key with `store(key, undefined)`.";
        if bytes > MAX_BYTES {
            return Err(format!("the store would be over its limit of {MAX_BYTES} bytes. {way_out}"));
        }
        if old.is_none() && values.json.len() >= MAX_KEYS {
            return Err(format!("the store is at its limit of {MAX_KEYS} keys. {way_out}"));
        }
        values.json.insert(key, json);
        values.bytes = bytes;
        Ok(())
    }

    pub(crate) fn get(&self, key: &str) -> Option<Value> {
        serde_json::from_str(lock(&self.0).json.get(key)?).ok()
    }
}

//! The values that a thread's scripts keep for each other.

use std::collections::HashMap;
use std::sync::Mutex;

use toolyard_base::lock;
use toolyard_extension_api::Json;

use crate::message::Slot;

const MAX_BYTES: usize = 16 * 1024 * 1024;
const MAX_KEYS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Store(Mutex<Values>);

/// Values are kept as JSON text, so that what is counted is what is held.
#[derive(Default)]
struct Values {
    json: HashMap<String, Json>,
    bytes: usize,
}

impl Store {
    /// A refusal leaves the old value in place.
    pub(crate) fn set(&self, key: String, value: Slot) -> Result<(), String> {
        let mut values = lock(&self.0);
        let old = values.json.get(&key).map(|old| key.len() + old.text().len());
        let others = values.bytes - old.unwrap_or(0);
        let Slot::Value(json) = value else {
            values.json.remove(&key);
            values.bytes = others;
            return Ok(());
        };
        let bytes = others + key.len() + json.text().len();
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

    pub(crate) fn get(&self, key: &str) -> Slot {
        lock(&self.0).json.get(key).cloned().map_or(Slot::Nothing, Slot::Value)
    }
}

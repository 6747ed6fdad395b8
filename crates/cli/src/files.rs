//! The files in JSON that the user names.

use std::path::Path;

use serde::de::DeserializeOwned;
use toolyard_text::{read_settings, syntax_hint};

/// Far more than any has. It stops a path to something else, such as a device, from filling the memory.
const MAX_BYTES: u64 = 256 << 20;

/// The error is the cause, without the path.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    json(&read(path)?)
}

/// The error is the cause, without the path.
pub(crate) fn read(path: &Path) -> Result<String, String> {
    read_settings(path, MAX_BYTES).map_err(|error| error.to_string())
}

pub(crate) fn json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| cause(text, &error))
}

/// A text with one object on each line.
pub(crate) fn json_lines<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    if text.trim_start().starts_with('[') {
        return Err("it is a JSON array, and must have one object on each line".into());
    }
    let values = serde_json::Deserializer::from_str(text).into_iter();
    values.collect::<Result<_, _>>().map_err(|error| cause(text, &error))
}

fn cause(text: &str, error: &serde_json::Error) -> String {
    if error.is_data() {
        return error.to_string();
    }
    format!("it is not JSON: {error}{}", syntax_hint(text, error.line(), error.column()))
}

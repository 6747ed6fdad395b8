//! The files in JSON that the user names.

use std::path::Path;

use serde::de::DeserializeOwned;
use toolyard_text::{read_settings, syntax_hint};

/// Far more than any has. It stops a path to something else, such as a device, from filling the memory.
const MAX_BYTES: u64 = 256 << 20;

/// The error is the cause, without the path.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    read(path, |text| serde_json::from_str(text))
}

/// A file with one value on each line. The error is the cause, without the path.
pub(crate) fn read_json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, String> {
    read(path, |text| serde_json::Deserializer::from_str(text).into_iter().collect())
}

fn read<T>(path: &Path, parse: impl FnOnce(&str) -> serde_json::Result<T>) -> Result<T, String> {
    let text = read_settings(path, MAX_BYTES).map_err(|error| error.to_string())?;
    parse(&text).map_err(|error| {
        if error.is_data() {
            return error.to_string();
        }
        format!("it is not JSON: {error}{}", syntax_hint(&text, error.line(), error.column()))
    })
}

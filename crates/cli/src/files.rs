//! The files in JSON that the user names.

use std::path::Path;

use serde::de::DeserializeOwned;
use toolyard_text::{read_settings, syntax_hint};

/// Far more than any has. It stops a path to something else, such as a device, from filling the memory.
const MAX_BYTES: u64 = 256 << 20;

/// The error is the cause, without the path.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let text = read_settings(path, MAX_BYTES).map_err(|error| error.to_string())?;
    serde_json::from_str(&text).map_err(|error| {
        if error.is_data() {
            return error.to_string();
        }
        format!("it is not JSON: {error}{}", syntax_hint(&text, error.line(), error.column()))
    })
}

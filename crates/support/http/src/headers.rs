use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::NetworkError;

/// Headers from a user's settings. Any value may be a key, so none shows in an error or in debug output.
pub fn secret_headers(pairs: &[(String, String)]) -> Result<HeaderMap, NetworkError> {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let name = HeaderName::try_from(name).map_err(|_| {
            // What follows a colon or space may be a value written in the wrong place.
            let start = name.split([':', ' ']).next().unwrap_or_default().escape_debug();
            NetworkError(format!(
                "the header name that starts `{start}` is not valid; use letters, digits and `-`"
            ))
        })?;
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            NetworkError(format!(
                "the key or value for the header `{name}` holds a line break or control character; remove it"
            ))
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

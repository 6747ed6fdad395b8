//! Which JSON numbers a JavaScript `Number` cannot hold.

use toolyard_extension_api::JsonRef;

/// Whether another integer may have been rounded to this one.
pub(crate) fn is_unsafe(number: f64) -> bool {
    number.abs() >= (1_u64 << 53) as f64
}

/// Whether a script gets it as a `BigInt`.
pub(crate) fn is_big_int(json: JsonRef<'_>) -> bool {
    json.as_f64().is_some_and(is_unsafe) && !json.text().contains(['.', 'e', 'E'])
}

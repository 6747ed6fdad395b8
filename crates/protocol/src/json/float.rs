//! Reads an `f64` inside a tagged enum. With `arbitrary_precision`, serde has buffered it there as a map.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Number;

pub(crate) fn required<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Number::deserialize(deserializer)?.as_f64().ok_or_else(|| D::Error::custom("the number is out of range"))
}

pub(crate) fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    Ok(Option::<Number>::deserialize(deserializer)?.and_then(|number| number.as_f64()))
}

//! How a `Json` stands in a record. Serde buffers a tagged record as it reads it, which would round numbers, and
//! costs memory for each value. So what is not small and plain is written as `{"$json": "TEXT"}`.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Json, JsonKind, JsonRef};

const KEY: &str = "$json";
const MAX_PLAIN_BYTES: usize = 64 * 1024;
const MAX_PLAIN_DEPTH: usize = 64;

pub(crate) fn sealed(json: &Json) -> Json {
    if is_plain(json.view()) { json.clone() } else { Json::object([(KEY, json.text())]) }
}

pub(crate) fn opened(json: &Json) -> Json {
    let text = json.view().get(KEY).and_then(JsonRef::as_str);
    text.and_then(|text| Json::parse_within(&text, usize::MAX).ok()).unwrap_or_else(|| json.clone())
}

fn is_plain(json: JsonRef<'_>) -> bool {
    let mut depth = 0;
    let mut is_kept = |token: &str| match token {
        "[" | "{" => {
            depth += 1;
            depth <= MAX_PLAIN_DEPTH
        }
        "]" | "}" => {
            depth -= 1;
            true
        }
        "," | ":" => true,
        _ if JsonRef(token).kind() == JsonKind::Number => token != "-0" && token.parse::<i64>().is_ok(),
        _ => !token.starts_with("\"$json") && !token.starts_with("\"$serde_json"),
    };
    json.0.len() <= MAX_PLAIN_BYTES && json.tokens().all(&mut is_kept)
}

/// A value that comes back exact from a record.
pub struct Stored<T>(pub T);

impl<T: AsRef<Json>> Serialize for Stored<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        sealed(self.0.as_ref()).serialize(serializer)
    }
}

impl<'de, T: From<Json>> Deserialize<'de> for Stored<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(|json| Self(opened(&json).into()))
    }
}

pub(crate) fn serialize<S: Serializer>(json: &Json, serializer: S) -> Result<S::Ok, S::Error> {
    Stored(json).serialize(serializer)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Json, D::Error> {
    Stored::deserialize(deserializer).map(|stored| stored.0)
}

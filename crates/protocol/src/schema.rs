//! JSON Schemas, and the one walker over them.

mod names;
mod rewrite;
mod walk;

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

pub use self::rewrite::rewrite_subschemas;
pub use self::walk::{Holds, SchemaTree, Subschema};
use crate::{Json, JsonError};

/// A JSON Schema, with its author's order and digits. Clones share one text.
///
/// One that comes from `json!` has sorted keys. To show a model the properties in your order, use [`Self::parse`].
/// It dereferences to a `serde_json::Value`, which is built on first use and then kept.
///
/// To read a schema, walk `Schema::to_tree` from its `root`. To change one, use `rewrite_subschemas`.
#[derive(Clone)]
pub struct Schema(Arc<Forms>);

struct Forms {
    json: Json,
    value: OnceLock<Value>,
}

impl Schema {
    /// Reads a schema's JSON text.
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        Json::parse(text).map(Self::from)
    }

    /// The parameters of a tool that takes none, and refuses any.
    pub fn no_parameters() -> Self {
        json!({"type": "object", "properties": {}, "additionalProperties": false}).into()
    }

    /// Its exact JSON.
    pub fn json(&self) -> &Json {
        &self.0.json
    }

    /// An index with which to [walk](Subschema) it.
    pub fn to_tree(&self) -> SchemaTree {
        SchemaTree::new(self.json())
    }
}

impl From<Json> for Schema {
    fn from(json: Json) -> Self {
        Self(Arc::new(Forms { json, value: OnceLock::new() }))
    }
}

impl From<Value> for Schema {
    fn from(value: Value) -> Self {
        Json::from(value).into()
    }
}

impl AsRef<Json> for Schema {
    fn as_ref(&self) -> &Json {
        self.json()
    }
}

impl Deref for Schema {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.0.value.get_or_init(|| self.json().to_value())
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

impl Eq for Schema {}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.json().text())
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.json().text())
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(Self::from)
    }
}

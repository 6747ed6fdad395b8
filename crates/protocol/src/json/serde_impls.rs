//! Straight from `serde_json`, a `Json` is read as text. Under `flatten` or a tagged enum serde has already buffered
//! it: the order is still there, but a wide number has been rounded.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer, ser};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Json, JsonRef};

/// The name by which `RawValue` asks for text. `RawValue` itself fails on what serde has buffered.
const RAW: &str = "$serde_json::private::RawValue";
/// With `arbitrary_precision`, a buffered number is a map with this key.
const NUMBER: &str = "$serde_json::private::Number";

impl Serialize for JsonRef<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.read::<&RawValue>().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.view().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(RAW, Reader { text_key: RAW })
    }
}

/// Any value, so that a typed tool can take or give one.
impl JsonSchema for Json {
    fn schema_name() -> Cow<'static, str> {
        Value::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> schemars::Schema {
        Value::json_schema(generator)
    }

    fn inline_schema() -> bool {
        true
    }
}

struct Reader {
    /// A map with this key holds JSON text.
    text_key: &'static str,
}

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Json, E> {
            Ok(Value::from(value).into())
        }
    )*};
}

impl<'de> Visitor<'de> for Reader {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::default())
    }

    fn visit_none<E>(self) -> Result<Json, E> {
        Ok(Json::default())
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Json, D::Error> {
        Json::deserialize(inner)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, buffered: D) -> Result<Json, D::Error> {
        buffered.deserialize_any(Self { text_key: NUMBER })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        let items = std::iter::from_fn(|| items.next_element::<Json>().transpose());
        items.collect::<Result<Vec<_>, _>>().map(Json::array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json, A::Error> {
        let mut fields = Vec::new();
        while let Some(name) = map.next_key::<String>()? {
            if fields.is_empty() && name == self.text_key {
                // Values are counted where a document comes in, against the limit that holds there.
                return Json::parse_within(&map.next_value::<String>()?, usize::MAX)
                    .map_err(de::Error::custom);
            }
            fields.push((name, map.next_value::<Json>()?));
        }
        Ok(Json::object(fields))
    }
}

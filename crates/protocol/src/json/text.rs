use std::collections::HashSet;
use std::fmt;
use std::hash::BuildHasher;
use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::canonical::{self, JsonError, push_list, push_string};
use super::edit;
use super::view::{JsonRef, is_punctuation, value_len};

/// JSON as checked, compact text. It keeps the order of keys and the digits of numbers, and takes only the memory of
/// its text, which clones share. Two are equal if they have the same order and digits.
///
/// Serialising it with `serde_json` keeps it exact. Putting it in a `serde_json::Value`, as `json!` does, does not:
/// use [`Json::object`] or a struct.
///
/// ```
/// use toolyard_protocol::Json;
///
/// let order = Json::parse(r#"{"wei": 123456789012345678901234, "at": "noon"}"#)?;
/// assert_eq!(order.at("at"), "noon");
/// assert_eq!(order.with("paid", true).text(), r#"{"wei":123456789012345678901234,"at":"noon","paid":true}"#);
/// # Ok::<(), toolyard_protocol::JsonError>(())
/// ```
///
/// # Where it stays exact
///
/// It is exact whether or not the build turns on `preserve_order` or `arbitrary_precision` of `serde_json`.
/// Toolyard turns on neither.
///
/// | Exact | As a `Value`, to look into |
/// |---|---|
/// | `ToolOutput::exact_value`, `exact_hook_view` | `value`, `hook_view` |
/// | `HookCall::exact_input`, `BeforeCall::RewriteExact` | `input`, `Rewrite`. What a rewrite leaves alone stays exact. One that moves long numbers which a `Value` cannot tell apart blocks the call |
/// | `CallReport::exact_value` | `value` |
/// | `Schema::parse`, `Schema::json` | `Schema::from`, and `*schema` |
///
/// Order that Toolyard never sees cannot be kept. Whatever comes as a `Value`, as from `json!`, gets sorted keys. A
/// schema that is derived from a type lists the required fields in the type's order, and then the optional ones by
/// name. A `Json` under `#[serde(flatten)]` or in a tagged enum keeps its order, but serde has already rounded its
/// wide numbers.
///
/// # Limits
///
/// A document may have 2,000,000 values by default, and must stay under 128 levels. Converting, lowering or
/// checking it takes 2 to 5 times its text, and up to 12 times for the densest shapes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(Arc<str>);

impl Json {
    /// The most values that [`Self::parse`] takes in one document.
    pub const MAX_VALUES: usize = canonical::MAX_VALUES;

    /// Reads one JSON value. Of a repeated key the last value holds, and half a surrogate pair becomes U+FFFD.
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        Self::parse_within(text, Self::MAX_VALUES)
    }

    /// [`Self::parse`], with another limit on the number of values.
    pub fn parse_within(text: &str, max_values: usize) -> Result<Self, JsonError> {
        canonical::parse(text, max_values).map(Self::of_canonical)
    }

    /// [`Self::parse_within`] for what a model wrote: a control character inside a string stands for itself.
    pub fn parse_written(text: &str, max_values: usize) -> Result<Self, JsonError> {
        match Self::parse_within(text, max_values) {
            Err(JsonError::Malformed(_)) => Self::parse_within(&canonical::escape_controls(text), max_values),
            read => read,
        }
    }

    /// What `value` serialises to, with a struct's fields in their order.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self, JsonError> {
        Self::parse_within(&serde_json::to_string(value)?, usize::MAX)
    }

    /// An object with these fields, in this order. Of a repeated name the last value holds.
    pub fn object<K: AsRef<str>, V: Into<Json>>(fields: impl IntoIterator<Item = (K, V)>) -> Self {
        let (mut names, mut may_repeat) = (HashSet::new(), false);
        let object = Self::written(|out| {
            push_list(out, ['{', '}'], fields, |out, (name, value)| {
                may_repeat |= !names.insert(names.hasher().hash_one(name.as_ref()));
                push_string(out, name.as_ref());
                out.extend([":", value.into().text()]);
            })
        });
        if !may_repeat {
            return object;
        }
        Self::of_members(object.view().members().collect::<indexmap::IndexMap<_, _>>().into_iter())
    }

    /// `{}`.
    pub fn empty_object() -> Self {
        JsonRef("{}").into()
    }

    /// An array of these items.
    pub fn array<V: Into<Json>>(items: impl IntoIterator<Item = V>) -> Self {
        Self::written(|out| push_list(out, ['[', ']'], items, |out, item| out.push_str(item.into().text())))
    }

    /// A copy with a field set: in its place if there is one, and else last. What is no object counts as an empty one.
    #[must_use]
    pub fn with(&self, name: &str, value: impl Into<Json>) -> Self {
        let (name, value) = (Self::from(name), value.into());
        let (name, value, members) = (name.view(), value.view(), self.view().members());
        let added = (!members.clone().any(|(key, _)| key == name)).then_some((name, value));
        Self::of_members(members.map(|(key, old)| (key, if key == name { value } else { old })).chain(added))
    }

    /// A copy of an object without a field.
    #[must_use]
    pub fn without(&self, name: &str) -> Self {
        Self::of_members(self.view().members().filter(|(key, _)| *key != name))
    }

    /// A copy in which `change` has replaced some [scalars](JsonRef::scalars), or `None` if it replaced none.
    /// It must give a string for a string, which may be a key.
    pub fn map_scalars(&self, mut change: impl FnMut(JsonRef<'_>) -> Option<Json>) -> Option<Self> {
        let (mut out, mut done, mut at) = (String::new(), 0, 0);
        for token in self.view().tokens() {
            if let Some(new) = (!is_punctuation(token)).then(|| change(JsonRef(token))).flatten() {
                out.extend([&self.0[done..at], new.text()]);
                done = at + token.len();
            }
            at += token.len();
        }
        // Two keys may have become one.
        (done > 0).then(|| Self::parse_within(&(out + &self.0[done..]), usize::MAX).unwrap_or_default())
    }

    /// `edited`, which began as [`Self::to_value`], with the order and digits restored wherever it was left alone.
    /// `None` if the edit has moved one of several numbers that a `Value` cannot tell apart.
    pub fn edited_as(&self, edited: &Value) -> Option<Self> {
        edit::restored(edited, self.view()).map(Self::of_canonical)
    }

    /// All of it, to read in place.
    pub fn view(&self) -> JsonRef<'_> {
        JsonRef(&self.0)
    }

    /// A value must start at this byte.
    pub(crate) fn value_at(&self, start: usize) -> JsonRef<'_> {
        JsonRef(&self.0[start..][..value_len(&self.0.as_bytes()[start..])])
    }

    /// Its JSON text. A string has its quotes.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// The field that has this name, or else `null`.
    pub fn at(&self, name: &str) -> JsonRef<'_> {
        self.view().at(name)
    }

    /// See [`JsonRef::to_value`].
    pub fn to_value(&self) -> Value {
        self.view().to_value()
    }

    pub(crate) fn written(write: impl FnOnce(&mut String)) -> Self {
        let mut out = String::new();
        write(&mut out);
        Self::of_canonical(out)
    }

    fn of_canonical(text: String) -> Self {
        Self(text.into())
    }

    fn of_members<'a>(members: impl Iterator<Item = (JsonRef<'a>, JsonRef<'a>)>) -> Self {
        Self::written(|out| {
            push_list(out, ['{', '}'], members, |out, (key, value)| out.extend([key.0, ":", value.0]))
        })
    }
}

impl Default for Json {
    /// `null`.
    fn default() -> Self {
        JsonRef::NULL.into()
    }
}

impl FromStr for Json {
    type Err = JsonError;

    fn from_str(text: &str) -> Result<Self, JsonError> {
        Self::parse(text)
    }
}

impl From<JsonRef<'_>> for Json {
    fn from(part: JsonRef<'_>) -> Self {
        Self(part.0.into())
    }
}

impl From<&Json> for Json {
    fn from(json: &Json) -> Self {
        json.clone()
    }
}

impl From<&Value> for Json {
    /// With sorted keys, whichever features `serde_json` has.
    fn from(value: &Value) -> Self {
        Self::of_canonical(edit::sorted(value))
    }
}

impl From<&str> for Json {
    /// A JSON string of these characters. [`Json::parse`] reads JSON text.
    fn from(text: &str) -> Self {
        Self::of_canonical(serde_json::to_string(text).unwrap_or_default())
    }
}

macro_rules! from_value {
    ($($type:ty),*) => {$(
        impl From<$type> for Json {
            fn from(value: $type) -> Self {
                Self::from(&Value::from(value))
            }
        }
    )*};
}

from_value!(Value, Map<String, Value>, String, bool, u64, i64, usize);

impl PartialEq<Value> for Json {
    /// Whatever the order of keys.
    fn eq(&self, other: &Value) -> bool {
        self.to_value() == *other
    }
}

impl AsRef<Json> for Json {
    fn as_ref(&self) -> &Json {
        self
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

use std::fmt;
use std::ops::Index;

use indexmap::IndexMap;

use super::canonical::{push_list, push_string};
use super::{Json, JsonKind, JsonRef};

/// A small document, such as a schema, taken apart to search or change it. It keeps order and digits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are JSON's own")]
pub enum JsonTree {
    #[default]
    Null,
    Bool(bool),
    Number(Json),
    String(String),
    Array(Vec<JsonTree>),
    Object(JsonMap),
}

/// The fields of a [`JsonTree`]'s object, in order. A new one goes last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JsonMap(Box<IndexMap<String, JsonTree>>);

impl JsonTree {
    /// The field of an object that has this name. Indexing gives `null` for a missing one.
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.as_object()?.get(name)
    }

    /// The part that a JSON pointer, such as `/a/0`, leads to.
    pub fn pointer(&self, pointer: &str) -> Option<&Self> {
        let mut steps = pointer.split('/');
        steps.next().filter(|before| before.is_empty())?;
        steps.try_fold(self, |part, step| match part {
            Self::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => part.get(&step.replace("~1", "/").replace("~0", "~")),
        })
    }

    /// The fields of an object.
    pub fn as_object(&self) -> Option<&JsonMap> {
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    /// The characters of a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The finite `f64` that is nearest to a number.
    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number) = self { number.view().as_f64() } else { None }
    }

    /// What kind of value it is.
    pub fn kind(&self) -> JsonKind {
        match self {
            Self::Null => JsonKind::Null,
            Self::Bool(_) => JsonKind::Bool,
            Self::Number(_) => JsonKind::Number,
            Self::String(_) => JsonKind::String,
            Self::Array(_) => JsonKind::Array,
            Self::Object(_) => JsonKind::Object,
        }
    }

    /// Whether it is an object.
    pub fn is_object(&self) -> bool {
        self.kind() == JsonKind::Object
    }

    /// Whether it is an array.
    pub fn is_array(&self) -> bool {
        self.kind() == JsonKind::Array
    }

    /// The items of an array. Anything else has none.
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// The fields of an object. Anything else has none.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.as_object().into_iter().flat_map(JsonMap::iter)
    }

    fn write(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
            Self::Number(number) => out.push_str(number.text()),
            Self::String(text) => push_string(out, text),
            Self::Array(items) => push_list(out, ['[', ']'], items, |out, item| item.write(out)),
            Self::Object(fields) => push_list(out, ['{', '}'], fields.iter(), |out, (name, value)| {
                push_string(out, name);
                out.push(':');
                value.write(out);
            }),
        }
    }
}

impl JsonMap {
    /// The field that has this name.
    pub fn get(&self, name: &str) -> Option<&JsonTree> {
        self.0.get(name)
    }

    /// The field that has this name, to change it.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut JsonTree> {
        self.0.get_mut(name)
    }

    /// Whether a field has this name.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Whether it has no field.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sets a field, in its place if it has one.
    pub fn insert(&mut self, name: impl Into<String>, value: impl Into<JsonTree>) {
        self.0.insert(name.into(), value.into());
    }

    /// The field that has this name, which is `value` if there was none.
    pub fn get_or_insert(&mut self, name: impl Into<String>, value: impl Into<JsonTree>) -> &mut JsonTree {
        self.0.entry(name.into()).or_insert_with(|| value.into())
    }

    /// Takes a field out. The others keep their order.
    pub fn remove(&mut self, name: &str) -> Option<JsonTree> {
        self.0.shift_remove(name)
    }

    /// Keeps the fields for which `keep` holds.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut JsonTree) -> bool) {
        self.0.retain(|name, value| keep(name, value));
    }

    /// Its fields, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &JsonTree)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Its fields, to change them.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut JsonTree)> {
        self.0.iter_mut().map(|(name, value)| (name.as_str(), value))
    }
}

impl<K: Into<String>, V: Into<JsonTree>> FromIterator<(K, V)> for JsonMap {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(fields: I) -> Self {
        Self(Box::new(fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

impl<V: Into<JsonTree>> FromIterator<V> for JsonTree {
    /// An array.
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}

impl Index<&str> for JsonMap {
    type Output = JsonTree;

    fn index(&self, name: &str) -> &JsonTree {
        self.get(name).unwrap_or(&JsonTree::Null)
    }
}

impl Index<&str> for JsonTree {
    type Output = Self;

    fn index(&self, name: &str) -> &Self {
        self.get(name).unwrap_or(&Self::Null)
    }
}

impl From<JsonRef<'_>> for JsonTree {
    fn from(json: JsonRef<'_>) -> Self {
        match json.kind() {
            JsonKind::Null => Self::Null,
            JsonKind::Bool => Self::Bool(json.as_bool() == Some(true)),
            JsonKind::Number => Self::Number(json.into()),
            JsonKind::String => Self::String(json.as_str().unwrap_or_default().into_owned()),
            JsonKind::Array => json.items().collect(),
            JsonKind::Object => Self::Object(json.fields().collect()),
        }
    }
}

impl From<&JsonTree> for Json {
    fn from(tree: &JsonTree) -> Self {
        Self::written(|out| tree.write(out))
    }
}

impl From<&JsonTree> for JsonTree {
    fn from(tree: &JsonTree) -> Self {
        tree.clone()
    }
}

impl From<JsonMap> for JsonTree {
    fn from(fields: JsonMap) -> Self {
        Self::Object(fields)
    }
}

impl From<bool> for JsonTree {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<&str> for JsonTree {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for JsonTree {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl PartialEq<&str> for JsonTree {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == Some(other)
    }
}

impl PartialEq<bool> for JsonTree {
    fn eq(&self, other: &bool) -> bool {
        *self == Self::Bool(*other)
    }
}

impl fmt::Display for JsonTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Json::from(self).fmt(f)
    }
}

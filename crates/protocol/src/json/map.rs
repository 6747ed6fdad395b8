use std::borrow::Cow;

use super::canonical::{push_list, push_string};
use super::{Json, JsonRef};

/// One object with a few fields, such as a schema's keywords, taken apart to change it. Its values stay text.
#[derive(Clone, Debug, Default)]
pub struct JsonMap<'a>(Vec<(Cow<'a, str>, Field<'a>)>);

#[derive(Clone, Debug)]
enum Field<'a> {
    Kept(JsonRef<'a>),
    New(Json),
}

impl Field<'_> {
    fn view(&self) -> JsonRef<'_> {
        match self {
            Self::Kept(value) => *value,
            Self::New(value) => value.view(),
        }
    }
}

impl JsonMap<'_> {
    /// The field that has this name.
    pub fn get(&self, name: &str) -> Option<JsonRef<'_>> {
        self.place(name).map(|place| self.0[place].1.view())
    }

    /// The field that has this name, or else `null`.
    pub fn at(&self, name: &str) -> JsonRef<'_> {
        self.get(name).unwrap_or(JsonRef::NULL)
    }

    /// Whether a field has this name.
    pub fn has(&self, name: &str) -> bool {
        self.place(name).is_some()
    }

    /// Sets a field, in its place if it has one. A new one goes last.
    pub fn insert(&mut self, name: &str, value: impl Into<Json>) {
        let value = Field::New(value.into());
        match self.place(name) {
            Some(place) => self.0[place].1 = value,
            None => self.0.push((name.to_owned().into(), value)),
        }
    }

    /// Sets a field, unless it has one of this name.
    pub fn insert_missing(&mut self, name: &str, value: impl Into<Json>) {
        if !self.has(name) {
            self.insert(name, value);
        }
    }

    /// Takes a field out. The others keep their order.
    pub fn remove(&mut self, name: &str) -> Option<Json> {
        Some(match self.0.remove(self.place(name)?).1 {
            Field::Kept(value) => value.into(),
            Field::New(value) => value,
        })
    }

    /// Keeps the fields for which `keep` holds.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, JsonRef<'_>) -> bool) {
        self.0.retain(|(name, value)| keep(name, value.view()));
    }

    /// Replaces each value for which `change` gives another.
    pub fn replace(&mut self, mut change: impl FnMut(&str, JsonRef<'_>) -> Option<Json>) {
        for (name, value) in &mut self.0 {
            if let Some(new) = change(name, value.view()) {
                *value = Field::New(new);
            }
        }
    }

    /// Its fields, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, JsonRef<'_>)> {
        self.0.iter().map(|(name, value)| (&**name, value.view()))
    }

    /// Shows `placed` each field, with where in `out` its value starts.
    pub(crate) fn write(&self, out: &mut String, mut placed: impl FnMut(&str, JsonRef<'_>, usize)) {
        push_list(out, ['{', '}'], self.iter(), |out, (name, value)| {
            push_string(out, name);
            out.push(':');
            placed(name, value, out.len());
            out.push_str(value.text());
        });
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|(key, _)| key == name)
    }
}

impl<'a> From<JsonRef<'a>> for JsonMap<'a> {
    /// What is no object counts as an empty one.
    fn from(object: JsonRef<'a>) -> Self {
        Self(object.fields().map(|(name, value)| (name, Field::Kept(value))).collect())
    }
}

impl From<JsonMap<'_>> for Json {
    fn from(fields: JsonMap<'_>) -> Self {
        Self::written(|out| fields.write(out, |_, _, _| {}))
    }
}

//! A place in a request's body, so that every refusal can say where the fault is.

use std::collections::HashSet;
use std::fmt::Display;

use serde_json::Value;

/// The error is the message of a 400.
pub(super) type Checked<T = ()> = Result<T, String>;

#[derive(Clone)]
pub(super) struct Field<'a> {
    /// Null where the field is absent.
    pub(super) value: &'a Value,
    path: String,
    /// Whether an index is written `list.0`, as Anthropic does, or `list[0]`.
    dotted: bool,
}

impl<'a> Field<'a> {
    pub(super) fn root(value: &'a Value, dotted: bool) -> Self {
        Self { value, path: String::new(), dotted }
    }

    pub(super) fn get(&self, key: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { value: &self.value[key], path: format!("{}{dot}{key}", self.path), ..*self }
    }

    pub(super) fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// Its `type`, or nothing.
    pub(super) fn kind(&self) -> &'a str {
        self.value["type"].as_str().unwrap_or_default()
    }

    pub(super) fn refuse<T>(&self, fault: impl Display) -> Checked<T> {
        Err(format!("{}: {fault}", if self.path.is_empty() { "the request" } else { &self.path }))
    }

    pub(super) fn require(&self, holds: bool, fault: impl Display) -> Checked {
        if holds { Ok(()) } else { self.refuse(fault) }
    }

    pub(super) fn text(&self) -> Checked<&'a str> {
        self.value.as_str().map_or_else(|| self.refuse("expected a string"), Ok)
    }

    /// The elements of a list. An absent list is empty.
    pub(super) fn list(&self) -> Checked<Vec<Self>> {
        self.require(self.value.is_array() || !self.is_set(), "expected a list")?;
        let elements = self.value.as_array().into_iter().flatten().enumerate();
        let (open, close) = if self.dotted { (".", "") } else { ("[", "]") };
        let path = |index| format!("{}{open}{index}{close}", self.path);
        Ok(elements.map(|(index, value)| Self { value, path: path(index), ..*self }).collect())
    }

    pub(super) fn filled_list(&self) -> Checked<Vec<Self>> {
        let elements = self.list()?;
        self.require(!elements.is_empty(), "must not be empty")?;
        Ok(elements)
    }

    /// The values of an object.
    pub(super) fn members(&self) -> Vec<Self> {
        self.value.as_object().into_iter().flatten().map(|(key, _)| self.get(key)).collect()
    }

    pub(super) fn only(&self, known: &[&str]) -> Checked {
        let Some(fields) = self.value.as_object() else { return self.refuse("expected an object") };
        match fields.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => self.get(key).refuse("unknown field"),
            None => Ok(()),
        }
    }

    pub(super) fn sized(&self, most: usize) -> Checked<&'a str> {
        let text = self.text()?;
        self.require(!text.is_empty(), "must not be empty")?;
        self.require(text.chars().count() <= most, format_args!("is over {most} characters"))?;
        Ok(text)
    }

    pub(super) fn name(&self, most: usize) -> Checked<&'a str> {
        let name = self.sized(most)?;
        let legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        self.require(legal, format_args!("`{name}` may have only letters, digits, `_` and `-`"))?;
        Ok(name)
    }

    /// A name that is not yet in `taken`.
    pub(super) fn new_name(&self, most: usize, taken: &mut HashSet<&'a str>) -> Checked<&'a str> {
        let name = self.name(most)?;
        self.require(taken.insert(name), format_args!("`{name}` is declared twice"))?;
        Ok(name)
    }
}

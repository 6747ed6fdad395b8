//! The keywords that judge a value without another schema.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use toolyard_protocol::{JsonKind, JsonNode, Subschema};

use super::decimal::Decimal;
use super::effort::Effort;
use super::patterns::Patterns;

/// An `enum` with more values than this is searched by halves.
const SHORT_ENUM: usize = 16;

pub(super) struct Assertions<'a> {
    patterns: &'a Patterns,
    keys: RandomState,
    /// The sorted fingerprints of each long `enum`, by its place.
    enums: HashMap<u32, Vec<u64>>,
    pub(super) effort: Effort,
}

impl<'a> Assertions<'a> {
    pub(super) fn new(patterns: &'a Patterns) -> Self {
        Self { patterns, keys: RandomState::new(), enums: HashMap::new(), effort: Effort::new() }
    }

    /// If `value` misses what `keyword` asks: the words that go between the value and `asked`.
    pub(super) fn miss(
        &mut self,
        schema: Subschema<'_>,
        keyword: &str,
        asked: JsonNode<'_>,
        value: JsonNode<'_>,
    ) -> Option<&'static str> {
        let count = || asked.as_f64().unwrap_or_default() as usize;
        let (fits, words) = match (keyword, value.kind()) {
            ("type", _) => (asked.items().chain([asked]).any(|name| has_type(value, name)), "is not of type"),
            ("const", _) => (self.are_equal(asked, value), "is not"),
            ("enum", _) => (self.is_among(asked, value), "is not one of"),
            (
                "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf",
                JsonKind::Number,
            ) => bound(schema, keyword, asked, value)?,
            ("minLength", JsonKind::String) => {
                (value.as_str()?.chars().count() >= count(), "has fewer characters than the minimum of")
            }
            ("maxLength", JsonKind::String) => {
                (value.as_str()?.chars().count() <= count(), "has more characters than the maximum of")
            }
            ("pattern", JsonKind::String) => {
                (self.matches(asked.as_str()?, value.as_str()?), "does not match")
            }
            ("minItems", JsonKind::Array) => (value.len() >= count(), "has fewer items than the minimum of"),
            ("maxItems", JsonKind::Array) => (value.len() <= count(), "has more items than the maximum of"),
            ("uniqueItems", JsonKind::Array) if asked == true => {
                let mut seen = HashSet::new();
                (
                    value.items().all(|item| seen.insert(self.fingerprint(item))),
                    "repeats an item, though uniqueItems is",
                )
            }
            ("minProperties", JsonKind::Object) => {
                (value.len() >= count(), "has fewer fields than the minimum of")
            }
            ("maxProperties", JsonKind::Object) => {
                (value.len() <= count(), "has more fields than the maximum of")
            }
            _ => return None,
        };
        (!fits).then_some(words)
    }

    pub(super) fn matches(&mut self, pattern: &str, text: &str) -> bool {
        self.effort.step()
            && self.patterns.matches(pattern, text).unwrap_or_else(|cause| {
                self.effort.spent = Some(cause);
                false
            })
    }

    pub(super) fn are_equal(&self, one: JsonNode<'_>, other: JsonNode<'_>) -> bool {
        match one.kind() {
            kind if kind != other.kind() || one.len() != other.len() => false,
            JsonKind::Null | JsonKind::Bool | JsonKind::String => one.view() == other.view(),
            _ => self.fingerprint(one) == self.fingerprint(other),
        }
    }

    fn is_among(&mut self, options: JsonNode<'_>, value: JsonNode<'_>) -> bool {
        if options.len() <= SHORT_ENUM {
            return options.items().any(|option| self.are_equal(option, value));
        }
        if !self.enums.contains_key(&options.place()) {
            // Through a set, since a list of two-byte values has few that differ.
            let mut distinct = HashSet::new();
            options.items().for_each(|option| _ = distinct.insert(self.fingerprint(option)));
            let mut sorted = Vec::from_iter(distinct);
            sorted.sort_unstable();
            self.enums.insert(options.place(), sorted);
        }
        let wanted = self.fingerprint(value);
        self.enums.get(&options.place()).is_some_and(|sorted| sorted.binary_search(&wanted).is_ok())
    }

    /// Equal for values that JSON Schema calls equal: whatever the order of keys and the spelling of numbers.
    fn fingerprint(&self, value: JsonNode<'_>) -> u64 {
        let text = value.view().text();
        match value.kind() {
            JsonKind::Array => {
                value.items().fold(1, |hash, item| self.keys.hash_one((hash, self.fingerprint(item))))
            }
            JsonKind::Object => {
                let fields = value
                    .members()
                    .map(|(key, field)| self.keys.hash_one((key.view(), self.fingerprint(field))));
                fields.fold(2, u64::wrapping_add)
            }
            JsonKind::Number => self.keys.hash_one(Decimal::of(text)),
            _ => self.keys.hash_one(text),
        }
    }
}

fn has_type(value: JsonNode<'_>, name: JsonNode<'_>) -> bool {
    match value.kind() {
        JsonKind::Null => name == "null",
        JsonKind::Bool => name == "boolean",
        JsonKind::Number => {
            name == "number" || name == "integer" && Decimal::of(value.view().text()).is_integer()
        }
        JsonKind::String => name == "string",
        JsonKind::Array => name == "array",
        JsonKind::Object => name == "object",
    }
}

/// In draft 4, a bound is made exclusive by a flag beside it.
fn bound(
    schema: Subschema<'_>,
    keyword: &str,
    asked: JsonNode<'_>,
    value: JsonNode<'_>,
) -> Option<(bool, &'static str)> {
    let asked = (asked.kind() == JsonKind::Number).then(|| Decimal::of(asked.view().text()))?;
    let value = Decimal::of(value.view().text());
    let order = value.compare(asked);
    Some(match keyword {
        "multipleOf" => (value.is_multiple_of(asked), "is not a multiple of"),
        "minimum" if schema.at("exclusiveMinimum") != true => (order.is_ge(), "is less than the minimum of"),
        "maximum" if schema.at("exclusiveMaximum") != true => {
            (order.is_le(), "is greater than the maximum of")
        }
        "minimum" | "exclusiveMinimum" => (order == Ordering::Greater, "is not greater than"),
        _ => (order == Ordering::Less, "is not less than"),
    })
}

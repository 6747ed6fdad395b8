use std::borrow::Cow;
use std::{fmt, iter};

use serde::Deserialize;
use serde_json::{Number, Value};

/// A part of a [`Json`](crate::Json), read in place. A look-up scans the part's text and allocates nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct JsonRef<'a>(pub(super) &'a str);

/// The six kinds of JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are JSON's own")]
pub enum JsonKind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl<'a> JsonRef<'a> {
    /// `null`.
    pub const NULL: JsonRef<'static> = JsonRef("null");

    /// Its JSON text. A string has its quotes.
    pub fn text(self) -> &'a str {
        self.0
    }

    /// What kind of value it is.
    pub fn kind(self) -> JsonKind {
        match self.0.as_bytes().first() {
            Some(b'{') => JsonKind::Object,
            Some(b'[') => JsonKind::Array,
            Some(b'"') => JsonKind::String,
            Some(b't' | b'f') => JsonKind::Bool,
            Some(b'n') => JsonKind::Null,
            _ => JsonKind::Number,
        }
    }

    /// Whether it is `null`.
    pub fn is_null(self) -> bool {
        self.kind() == JsonKind::Null
    }

    /// Whether it is an object.
    pub fn is_object(self) -> bool {
        self.kind() == JsonKind::Object
    }

    /// Whether it is an array.
    pub fn is_array(self) -> bool {
        self.kind() == JsonKind::Array
    }

    /// The characters of a string.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') {
            serde_json::from_str(self.0).ok().map(Cow::Owned)
        } else {
            Some(inner.into())
        }
    }

    /// The value of a boolean.
    pub fn as_bool(self) -> Option<bool> {
        self.0.parse().ok()
    }

    /// The value of an integer that fits.
    pub fn as_u64(self) -> Option<u64> {
        self.0.parse().ok()
    }

    /// The value of an integer that fits.
    pub fn as_i64(self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// The finite `f64` that is nearest to a number.
    pub fn as_f64(self) -> Option<f64> {
        self.0.parse::<f64>().ok().map(|number| number.clamp(f64::MIN, f64::MAX))
    }

    /// The fields of an object, in order. Anything else has none.
    pub fn fields(self) -> impl Iterator<Item = (Cow<'a, str>, JsonRef<'a>)> + Clone {
        self.members().map(|(name, value)| (name.as_str().unwrap_or_default(), value))
    }

    /// The items of an array. Anything else has none.
    pub fn items(self) -> impl Iterator<Item = JsonRef<'a>> + Clone {
        self.inside('[')
    }

    /// The field of an object that has this name.
    pub fn get(self, name: &str) -> Option<JsonRef<'a>> {
        self.fields().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// The field that has this name, or else `null`.
    pub fn at(self, name: &str) -> JsonRef<'a> {
        self.get(name).unwrap_or(JsonRef::NULL)
    }

    /// How many values it has at all depths, counting itself and no keys.
    pub fn values(self) -> usize {
        let opens = |token: &&str| !matches!(*token, "]" | "}" | "," | ":");
        self.tokens().filter(opens).count() - self.tokens().filter(|token| *token == ":").count()
    }

    /// Its keys, strings, numbers, booleans and nulls at all depths, in order.
    pub fn scalars(self) -> impl Iterator<Item = JsonRef<'a>> {
        self.tokens().filter(|token| !is_punctuation(token)).map(JsonRef)
    }

    /// Reads it as a Rust type. Fields of the type `Json` stay exact.
    pub fn read<T: Deserialize<'a>>(self) -> serde_json::Result<T> {
        serde_json::from_str(self.0)
    }

    /// A `serde_json` tree, which may sort keys and round numbers, and takes up to 100 times the memory.
    pub fn to_value(self) -> Value {
        match self.kind() {
            JsonKind::Null => Value::Null,
            JsonKind::Bool => Value::Bool(self.0 == "true"),
            JsonKind::Number => {
                let number = self.0.parse().ok().or_else(|| Number::from_f64(self.as_f64()?));
                number.map_or(Value::Null, Value::Number)
            }
            JsonKind::String => self.as_str().into(),
            JsonKind::Array => self.items().map(Self::to_value).collect(),
            JsonKind::Object => self.fields().map(|(name, value)| (name, value.to_value())).collect(),
        }
    }

    /// Each key, as a JSON string, with its value.
    pub(super) fn members(self) -> impl Iterator<Item = (JsonRef<'a>, JsonRef<'a>)> + Clone {
        let mut parts = self.inside('{');
        iter::from_fn(move || Some((parts.next()?, parts.next()?)))
    }

    /// The text of each bracket, separator and scalar, in order. It visits any depth in one pass.
    pub fn tokens(self) -> impl Iterator<Item = &'a str> + Clone {
        let mut rest = self.0;
        iter::from_fn(move || {
            let token;
            (token, rest) = rest.split_at_checked(token_len(rest.as_bytes()))?;
            (!token.is_empty()).then_some(token)
        })
    }

    /// The keys and values between the brackets, if the first is `open`.
    fn inside(self, open: char) -> impl Iterator<Item = JsonRef<'a>> + Clone {
        let mut rest = self.0.strip_prefix(open).unwrap_or_default();
        iter::from_fn(move || {
            if rest.len() <= 1 {
                return None;
            }
            let (part, after) = rest.split_at(value_len(rest.as_bytes()));
            rest = after.get(1..).unwrap_or_default();
            Some(JsonRef(part))
        })
    }
}

pub(super) fn is_punctuation(token: &str) -> bool {
    matches!(token, "[" | "]" | "{" | "}" | "," | ":")
}

/// The length of the bracket, separator or scalar with which `text` starts.
pub(super) fn token_len(text: &[u8]) -> usize {
    match text.first() {
        None => 0,
        Some(b'[' | b']' | b'{' | b'}' | b',' | b':') => 1,
        Some(b'"') => string_len(text),
        Some(_) => {
            let ends = |byte: &u8| matches!(byte, b',' | b']' | b'}' | ..=b' ');
            text.iter().position(ends).unwrap_or(text.len())
        }
    }
}

/// With both quotes. A string that is not closed runs to the end.
pub(super) fn string_len(text: &[u8]) -> usize {
    let mut at = 1;
    // Most strings end before a vector search has paid for itself.
    while at < 48 && at < text.len() {
        match text[at] {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if text[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    text.len()
}

pub(super) fn value_len(text: &[u8]) -> usize {
    if !matches!(text.first(), Some(b'[' | b'{')) {
        return token_len(text);
    }
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(&byte) = text.get(at) {
        at += if byte == b'"' { string_len(&text[at..]) } else { 1 };
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => break,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    at
}

impl PartialEq<&str> for JsonRef<'_> {
    /// Whether it is a string of these characters.
    fn eq(&self, other: &&str) -> bool {
        self.as_str().is_some_and(|text| text == *other)
    }
}

impl PartialEq<bool> for JsonRef<'_> {
    fn eq(&self, other: &bool) -> bool {
        self.as_bool() == Some(*other)
    }
}

impl fmt::Display for JsonRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl fmt::Debug for JsonRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

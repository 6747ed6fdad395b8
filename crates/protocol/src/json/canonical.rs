//! The one spelling in which JSON is kept: no white space, no needless escape, and no key twice.

use std::borrow::Cow;
use std::fmt::{self, Write};

use indexmap::IndexMap;
use serde::de::IgnoredAny;

use super::view::{JsonRef, string_len, token_len};

pub(super) const MAX_DEPTH: usize = 128;
pub(super) const MAX_VALUES: usize = 2_000_000;
/// Up to this many keys are compared in pairs.
const FEW_KEYS: usize = 16;

/// Why a text is no [`Json`](crate::Json).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JsonError {
    /// It breaks JSON's grammar. The text says where.
    Malformed(String),
    /// It ends before its value does. The text says where.
    CutOff(String),
    /// It reaches 128 levels.
    TooDeep,
    /// It has more values than this limit.
    TooManyValues(usize),
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Malformed(cause) | Self::CutOff(cause) => f.write_str(cause),
            Self::TooDeep => write!(f, "the JSON reaches the limit of {MAX_DEPTH} levels"),
            Self::TooManyValues(limit) => write!(f, "the JSON has more values than the limit of {limit}"),
        }
    }
}

impl std::error::Error for JsonError {}

impl From<serde_json::Error> for JsonError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::CutOff(error.to_string()) } else { Self::Malformed(error.to_string()) }
    }
}

/// Checks `text`, and respells it.
pub(super) fn parse(text: &str, max_values: usize) -> Result<String, JsonError> {
    serde_json::from_str::<IgnoredAny>(text)?;
    let mut writer =
        Writer { rest: text, out: String::with_capacity(text.len()), keys: Vec::new(), values: 0 };
    let first = writer.token();
    writer.value(first, 1, max_values)?;
    Ok(writer.out)
}

/// Escapes the control characters inside strings, which models write as they are.
pub(super) fn escape_controls(text: &str) -> Cow<'_, str> {
    let (mut out, mut done, mut at) = (String::new(), 0, 0);
    while let Some(start) = text[at..].find('"').map(|found| at + found) {
        at = start + string_len(&text.as_bytes()[start..]);
        let mut after_backslash = false;
        for (place, byte) in (start..).zip(text[start..at].bytes()) {
            if byte < b' ' {
                // A backslash before a line end is the shell's, and so is text as well.
                let backslash = if after_backslash { "\\" } else { "" };
                _ = write!(out, "{}{backslash}\\u{byte:04x}", &text[done..place]);
                done = place + 1;
            }
            after_backslash = byte == b'\\' && !after_backslash;
        }
    }
    if done == 0 { text.into() } else { (out + &text[done..]).into() }
}

pub(super) fn push_string(out: &mut String, text: &str) {
    if needs_escapes(text) {
        out.push_str(&serde_json::to_string(text).unwrap_or_default());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

pub(super) fn needs_escapes(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' '))
}

/// Copies text that is known to be JSON.
struct Writer<'a> {
    rest: &'a str,
    out: String,
    /// Where the keys of the open objects start in `out`.
    keys: Vec<usize>,
    values: usize,
}

impl<'a> Writer<'a> {
    fn token(&mut self) -> &'a str {
        let rest = self.rest.trim_ascii_start();
        let token;
        (token, self.rest) = rest.split_at(token_len(rest.as_bytes()));
        token
    }

    fn value(&mut self, first: &str, depth: usize, max_values: usize) -> Result<(), JsonError> {
        self.values += 1;
        if self.values > max_values {
            return Err(JsonError::TooManyValues(max_values));
        }
        let (start, first_key) = (self.out.len(), self.keys.len());
        self.push(first);
        if !matches!(first, "[" | "{") {
            return Ok(());
        }
        if depth >= MAX_DEPTH {
            return Err(JsonError::TooDeep);
        }
        loop {
            match self.token() {
                "," => self.out.push(','),
                close @ ("]" | "}" | "") => break self.out.push_str(close),
                key if first == "{" => {
                    self.keys.push(self.out.len());
                    self.push(key);
                    let (colon, value) = (self.token(), self.token());
                    self.out.push_str(colon);
                    self.value(value, depth + 1, max_values)?;
                }
                item => self.value(item, depth + 1, max_values)?,
            }
        }
        if self.repeats_a_key(first_key) {
            self.merge_keys(start);
        }
        self.keys.truncate(first_key);
        Ok(())
    }

    fn push(&mut self, token: &str) {
        if token.contains('\\') && (token.contains("\\u") || token.contains("\\/")) {
            push_string(&mut self.out, &unescape(&token[1..token.len() - 1]));
        } else {
            self.out.push_str(token);
        }
    }

    fn repeats_a_key(&mut self, first: usize) -> bool {
        let (keys, out) = (&mut self.keys[first..], self.out.as_bytes());
        let name = |start: &usize| &out[*start..*start + string_len(&out[*start..])];
        if keys.len() <= FEW_KEYS {
            return (1..keys.len()).any(|at| keys[..at].iter().any(|key| name(key) == name(&keys[at])));
        }
        keys.sort_unstable_by(|a, b| name(a).cmp(name(b)));
        keys.windows(2).any(|pair| name(&pair[0]) == name(&pair[1]))
    }

    /// Readers disagree about a repeated key, so a guard and a server could see different values. The last holds.
    fn merge_keys(&mut self, start: usize) {
        let object = self.out.split_off(start);
        let fields: IndexMap<_, _> = JsonRef(&object).members().collect();
        push_list(&mut self.out, ['{', '}'], fields, |out, (key, value)| out.extend([key.0, ":", value.0]));
    }
}

/// Writes items with commas between them, in brackets.
pub(super) fn push_list<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut String, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        write(out, item);
    }
    out.push(close);
}

/// Half a surrogate pair, which `serde_json` would refuse, becomes U+FFFD.
fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some((plain, escaped)) = rest.split_once('\\') {
        text.push_str(plain);
        rest = &rest[plain.len()..];
        let units = std::iter::from_fn(|| {
            let (digits, after) = rest.strip_prefix("\\u")?.split_at_checked(4)?;
            rest = after;
            u16::from_str_radix(digits, 16).ok()
        });
        text.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
        let mut escaped = escaped.chars();
        match escaped.next() {
            Some('u') | None => continue,
            Some('b') => text.push('\x08'),
            Some('f') => text.push('\x0c'),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('t') => text.push('\t'),
            Some(itself) => text.push(itself),
        }
        rest = escaped.as_str();
    }
    text + rest
}

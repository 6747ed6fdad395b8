//! JSON text as the validator reads it. The index has 12 bytes for each key and value; `jsonschema`'s own has up to 64.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;

use jsonschema::JsonType;
use jsonschema::json::{self, NodeIdentity};
use jsonschema_value::LazyInstance;
use serde_json::{Number, Value};
use toolyard_protocol::{Json, JsonKind, JsonRef};

use super::normalize::whole;

pub(super) struct Indexed {
    json: Json,
    /// In the order of the text.
    spans: Vec<Span>,
}

#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    /// The index past its last descendant.
    next: u32,
}

impl Indexed {
    /// `None` for 4 GiB or more.
    pub(super) fn new(json: Json) -> Option<Self> {
        u32::try_from(json.text().len()).ok()?;
        let starts = json.view().tokens().filter(|token| !matches!(*token, "]" | "}" | "," | ":"));
        let (mut spans, mut open, mut end) = (Vec::<Span>::with_capacity(starts.count()), Vec::new(), 0);
        for token in json.view().tokens() {
            let (start, count) = (end, spans.len() as u32);
            end += token.len() as u32;
            match token {
                "," | ":" => {}
                "]" | "}" => {
                    let closed: &mut Span = spans.get_mut(open.pop()? as usize)?;
                    (closed.end, closed.next) = (end, count);
                }
                _ => {
                    open.extend(matches!(token, "[" | "{").then_some(count));
                    spans.push(Span { start, end, next: count + 1 });
                }
            }
        }
        Some(Self { json, spans })
    }

    pub(super) fn root(&self) -> Part<'_> {
        Part { whole: self, index: 0 }
    }
}

impl json::Json for Indexed {
    type Node<'a> = Part<'a>;
    type PreparedKey = Json;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Json {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, f: impl FnOnce(Part<'_>) -> T) -> T {
        let json = Json::from(string);
        let spans = vec![Span { start: 0, end: json.text().len() as u32, next: 1 }];
        f(Self { json, spans }.root())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    whole: &'a Indexed,
    index: u32,
}

impl<'a> Part<'a> {
    fn span(self) -> Span {
        self.whole.spans[self.index as usize]
    }

    fn view(self) -> JsonRef<'a> {
        self.whole.json.part(self.span().start as usize..self.span().end as usize)
    }

    fn inside(self) -> Inside<'a> {
        Inside { next: Self { index: self.index + 1, ..self }, end: self.span().next }
    }

    fn of_kind(self, kind: JsonKind) -> Option<Self> {
        (self.view().kind() == kind).then_some(self)
    }

    /// Equal for values that JSON Schema calls equal: whatever the order of keys and the spelling of numbers.
    fn fingerprint(self, keys: &RandomState) -> u64 {
        let view = self.view();
        match view.kind() {
            JsonKind::Array => {
                self.inside().fold(1, |hash, item| keys.hash_one((hash, item.fingerprint(keys))))
            }
            JsonKind::Object => {
                let fields = Members(self.inside())
                    .map(|(name, field)| keys.hash_one((name, field.fingerprint(keys))));
                fields.fold(2, u64::wrapping_add)
            }
            JsonKind::Number => match whole(view.text()) {
                Some(integer) => keys.hash_one(integer),
                None => keys.hash_one(view.as_f64().map(f64::to_bits)),
            },
            _ => keys.hash_one(view),
        }
    }
}

pub(super) struct Inside<'a> {
    next: Part<'a>,
    end: u32,
}

impl<'a> Iterator for Inside<'a> {
    type Item = Part<'a>;

    fn next(&mut self) -> Option<Part<'a>> {
        let part = Some(self.next).filter(|part| part.index < self.end)?;
        self.next.index = part.span().next;
        Some(part)
    }
}

pub(super) struct Members<'a>(Inside<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, Part<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?.view().as_str()?, self.0.next()?))
    }
}

impl<'a> json::Node<'a, Indexed> for Part<'a> {
    type Object = Self;
    type Array = Self;
    type Number = Digits<'a>;

    fn as_object(&self) -> Option<Self> {
        self.of_kind(JsonKind::Object)
    }

    fn as_array(&self) -> Option<Self> {
        self.of_kind(JsonKind::Array)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.view().as_str()
    }

    fn as_number(&self) -> Option<Digits<'a>> {
        self.of_kind(JsonKind::Number).map(|number| Digits(number.view()))
    }

    fn as_boolean(&self) -> Option<bool> {
        self.view().as_bool()
    }

    fn is_null(&self) -> bool {
        self.view().is_null()
    }

    fn json_type(&self) -> JsonType {
        match self.view().kind() {
            JsonKind::Null => JsonType::Null,
            JsonKind::Bool => JsonType::Boolean,
            JsonKind::Number => JsonType::Number,
            JsonKind::String => JsonType::String,
            JsonKind::Array => JsonType::Array,
            JsonKind::Object => JsonType::Object,
        }
    }

    /// Only as much of it as `expected` has is looked at.
    fn equals_value(&self, expected: &Value) -> bool {
        match expected {
            Value::Array(items) => self.as_array().is_some_and(|array| {
                array.inside().take(items.len() + 1).count() == items.len()
                    && array.inside().zip(items).all(|(own, item)| own.equals_value(item))
            }),
            Value::Object(fields) => self.as_object().is_some_and(|object| {
                Members(object.inside()).take(fields.len() + 1).count() == fields.len()
                    && Members(object.inside())
                        .all(|(name, own)| fields.get(&*name).is_some_and(|field| own.equals_value(field)))
            }),
            Value::Number(number) => {
                self.as_number().is_some_and(|own| json::cmp::equal_numbers(&own, number))
            }
            Value::String(text) => self.view() == text.as_str(),
            Value::Bool(flag) => self.as_boolean() == Some(*flag),
            Value::Null => self.is_null(),
        }
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(self.view().to_value())
    }

    /// A fault is described from the text, by its path.
    fn lazy_value(&self) -> LazyInstance<'a> {
        let make = |text: &[u8], _| {
            Json::parse_within(&String::from_utf8_lossy(text), usize::MAX).unwrap_or_default().to_value()
        };
        LazyInstance::Deferred { bytes: self.view().text().as_bytes(), tag: 0, make, cell: OnceLock::new() }
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::tagged(std::ptr::from_ref(self.whole).addr(), self.index))
    }
}

impl<'a> json::Object<'a, Indexed> for Part<'a> {
    type Node = Self;
    type MemberName = Cow<'a, str>;
    type MembersIter = Members<'a>;

    fn len(&self) -> usize {
        self.inside().count() / 2
    }

    fn get(&self, key: &Json) -> Option<Self> {
        let found = self.inside().step_by(2).find(|name| name.view() == key.view())?;
        Some(Self { index: found.index + 1, ..found })
    }

    fn members(&self) -> Members<'a> {
        Members(self.inside())
    }
}

impl<'a> json::Array<'a, Indexed> for Part<'a> {
    type Node = Self;
    type ElementsIter = Inside<'a>;

    fn len(&self) -> usize {
        self.inside().count()
    }

    fn elements(&self) -> Inside<'a> {
        self.inside()
    }

    fn is_unique(&self) -> bool {
        let (keys, mut seen) = (RandomState::new(), HashSet::new());
        self.inside().all(|item| seen.insert(item.fingerprint(&keys)))
    }
}

pub(super) struct Digits<'a>(JsonRef<'a>);

impl json::JsonNumber for Digits<'_> {
    fn as_u64(&self) -> Option<u64> {
        self.0.as_u64()
    }

    fn as_i64(&self) -> Option<i64> {
        self.0.as_i64()
    }

    fn as_f64(&self) -> Option<f64> {
        self.0.as_f64()
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.0.text().into()
    }

    fn to_number(&self) -> Cow<'_, Number> {
        let integer = self.0.as_u64().map(Number::from).or(self.0.as_i64().map(Number::from));
        Cow::Owned(integer.or_else(|| Number::from_f64(self.0.as_f64()?)).unwrap_or(0.into()))
    }
}

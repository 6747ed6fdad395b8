//! Accepts what models commonly send and can mean only one thing. All else keeps its text.

use std::collections::HashMap;

use toolyard_protocol::{Json, JsonKind, JsonRef, Subschema};

use super::candidates::{Candidates, may_be};
use super::decimal::Decimal;
use super::patterns::Patterns;

/// What was inside strings may nest deeper than any document.
const MAX_DEPTH: usize = 128;

/// Whether values of a kind that the schema rules out are mended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Misfits {
    Keep,
    Mend,
}

/// Whether `json` has a `null`, or a string that may hold another kind of value.
pub(super) fn may_have_misfits(json: JsonRef<'_>) -> bool {
    json.scalars().any(|scalar| scalar.is_null() || may_be_quoted(scalar))
}

/// `None` if nothing changes.
pub(super) fn normalize<'a>(
    schema: impl FnOnce() -> Subschema<'a>,
    patterns: &Patterns,
    json: JsonRef<'_>,
    misfits: Misfits,
) -> Option<Json> {
    if misfits == Misfits::Keep && !json.scalars().any(is_decimal) {
        return None;
    }
    let mut mender = Mender { misfits, out: String::new(), allowed: HashMap::new(), patterns };
    mender.value(&Candidates::root(schema()), json, 0);
    // What was inside a string may take the whole past the limit of nesting. It then stays a string.
    (mender.out != json.text()).then(|| Json::parse_within(&mender.out, usize::MAX).ok())?
}

struct Mender<'p> {
    misfits: Misfits,
    out: String,
    /// For each kind, whether the schema at a place allows it.
    allowed: HashMap<JsonKind, HashMap<u32, bool>>,
    patterns: &'p Patterns,
}

impl Mender<'_> {
    fn value(&mut self, schemas: &Candidates<'_>, json: JsonRef<'_>, depth: usize) {
        if !self.is_worth_a_look(json) || schemas.is_empty() || depth > MAX_DEPTH {
            return self.out.push_str(json.text());
        }
        match json.kind() {
            JsonKind::Array => self.items(schemas, json, depth),
            JsonKind::Object => self.fields(schemas, json, depth),
            JsonKind::Number if schemas.takes_only_integers() => {
                let whole = Decimal::of(json.text()).whole(json.text().len());
                self.out.push_str(whole.as_deref().unwrap_or(json.text()));
            }
            JsonKind::String => match self.unquoted(schemas, json) {
                Some(inner) => self.value(schemas, inner.view(), depth),
                None => self.out.push_str(json.text()),
            },
            _ => self.out.push_str(json.text()),
        }
    }

    fn is_worth_a_look(&self, json: JsonRef<'_>) -> bool {
        let may_misfit = self.misfits == Misfits::Mend && (json.is_null() || may_be_quoted(json));
        may_misfit || is_decimal(json) || json.is_array() || json.is_object()
    }

    fn unquoted(&mut self, schemas: &Candidates<'_>, json: JsonRef<'_>) -> Option<Json> {
        if self.may_be(schemas, JsonKind::String) {
            return None;
        }
        let text = json.as_str()?;
        let inner = Json::parse_written(&text, usize::MAX).ok()?;
        let is_exact = inner.view().is_array() || inner.view().is_object() || inner.text() == text;
        (is_exact && self.may_be(schemas, inner.view().kind())).then_some(inner)
    }

    fn items(&mut self, array: &Candidates<'_>, json: JsonRef<'_>, depth: usize) {
        let schemas = array.items();
        self.out.push('[');
        for (index, item) in json.items().enumerate() {
            self.out.extend((index > 0).then_some(','));
            schemas.with(index, |schemas| self.value(schemas, item, depth + 1));
        }
        self.out.push(']');
    }

    fn fields(&mut self, object: &Candidates<'_>, json: JsonRef<'_>, depth: usize) {
        self.out.push('{');
        let (start, form) = (self.out.len(), object.forms(json));
        for (name, field) in json.fields() {
            let schemas = if self.is_worth_a_look(field) {
                form.field(&name, self.patterns)
            } else {
                Candidates::default()
            };
            let is_absent =
                field.is_null() && !self.may_be(&schemas, JsonKind::Null) && object.is_optional(&name);
            if !is_absent {
                self.out.extend((self.out.len() > start).then_some(','));
                self.out.extend([Json::from(&*name).text(), ":"]);
                self.value(&schemas, field, depth + 1);
            }
        }
        self.out.push('}');
    }

    /// False only if no value of this kind can fit.
    fn may_be(&mut self, schemas: &Candidates<'_>, kind: JsonKind) -> bool {
        schemas.allow(self.allowed.entry(kind).or_default(), |part| may_be(part, kind))
    }
}

fn may_be_quoted(json: JsonRef<'_>) -> bool {
    let Some(text) = json.text().strip_prefix('"') else { return false };
    matches!(text, "true\"" | "false\"")
        || text.starts_with(|first: char| first.is_ascii_digit() || first == '-')
        || text.trim_start_matches([' ', '\\', 'n', 'r', 't']).starts_with(['[', '{'])
}

fn is_decimal(json: JsonRef<'_>) -> bool {
    json.kind() == JsonKind::Number && json.text().contains(['.', 'e', 'E'])
}

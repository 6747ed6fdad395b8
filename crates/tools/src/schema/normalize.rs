//! Accepts what models commonly send and can mean only one thing. All else keeps its text.

use std::collections::{HashMap, HashSet};

use toolyard_protocol::{Json, JsonKind, JsonRef, JsonTree, Subschema};

/// An exponent past this stands for more zeros than any integer type holds.
const MAX_ZEROS: usize = 40;
/// References may go on further than any instance nests.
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
pub(super) fn normalize(schema: Subschema<'_>, json: JsonRef<'_>, misfits: Misfits) -> Option<Json> {
    if misfits == Misfits::Keep && !json.scalars().any(is_decimal) {
        return None;
    }
    let mut mender = Mender { misfits, out: String::new(), allowed: HashMap::new() };
    mender.value(&[Described { schema, surely: true }], json, 0);
    // What was inside a string may take the whole past the limit of nesting. It then stays a string.
    (mender.out != json.text()).then(|| Json::parse_within(&mender.out, usize::MAX).ok())?
}

/// A schema that may describe a value. It `surely` does if no union lies on the way to it.
#[derive(Clone, Copy)]
struct Described<'a> {
    schema: Subschema<'a>,
    surely: bool,
}

impl<'a> Described<'a> {
    fn inside(self, step: impl Fn(Subschema<'a>) -> Option<Subschema<'a>>) -> Option<Self> {
        step(self.schema).map(|schema| Self { schema, ..self })
    }
}

struct Mender {
    misfits: Misfits,
    out: String,
    allowed: HashMap<(usize, JsonKind), bool>,
}

impl Mender {
    /// `schemas` are all that may describe `json`.
    fn value(&mut self, schemas: &[Described<'_>], json: JsonRef<'_>, depth: usize) {
        let is_quoted = self.misfits == Misfits::Mend && may_be_quoted(json);
        let is_worth_a_look = is_quoted || is_decimal(json) || json.is_array() || json.is_object();
        if !is_worth_a_look || schemas.is_empty() || depth > MAX_DEPTH {
            return self.out.push_str(json.text());
        }
        let sure = schemas.iter().filter(|it| it.surely).flat_map(|it| it.schema.implied());
        let possible = schemas.iter().flat_map(|it| it.schema.expanded());
        let parts = sure.map(|schema| (schema, true)).chain(possible.map(|schema| (schema, false)));
        let mut seen = HashSet::new();
        let parts = parts.filter(|(schema, _)| seen.insert(schema.place()));
        let parts: Vec<_> = parts.map(|(schema, surely)| Described { schema, surely }).collect();
        match json.kind() {
            JsonKind::Array => self.items(&parts, json, depth),
            JsonKind::Object => self.fields(&parts, json, depth),
            JsonKind::Number if parts.iter().any(|part| part.schema.has_type("integer")) => {
                self.out.push_str(whole(json.text()).as_deref().unwrap_or(json.text()));
            }
            JsonKind::String => match self.unquoted(schemas, json) {
                Some(inner) => self.value(schemas, inner.view(), depth),
                None => self.out.push_str(json.text()),
            },
            _ => self.out.push_str(json.text()),
        }
    }

    fn unquoted(&mut self, schemas: &[Described<'_>], json: JsonRef<'_>) -> Option<Json> {
        if self.may_be(schemas, JsonKind::String) {
            return None;
        }
        let text = json.as_str()?;
        let inner = Json::parse_written(&text, Json::MAX_VALUES).ok()?;
        let is_exact = inner.view().is_array() || inner.view().is_object() || inner.text() == text;
        (is_exact && self.may_be(schemas, inner.view().kind())).then_some(inner)
    }

    fn items(&mut self, parts: &[Described<'_>], json: JsonRef<'_>, depth: usize) {
        self.out.push('[');
        for (index, item) in json.items().enumerate() {
            self.out.extend((index > 0).then_some(','));
            let schemas: Vec<_> = describing(parts, "array")
                .filter_map(|part| part.inside(|array| array.item(index)))
                .collect();
            self.value(&schemas, item, depth + 1);
        }
        self.out.push(']');
    }

    fn fields(&mut self, parts: &[Described<'_>], json: JsonRef<'_>, depth: usize) {
        self.out.push('{');
        let start = self.out.len();
        for (name, field) in json.fields() {
            let schemas: Vec<_> = describing(parts, "object")
                .filter_map(|part| part.inside(|object| object.field(&name)))
                .collect();
            let is_optional = |Described { schema: part, .. }| {
                part.property(&name).is_some() && part.required().all(|required| required != name)
            };
            let is_absent = self.misfits == Misfits::Mend
                && field.is_null()
                && describing(parts, "object").any(is_optional)
                && !self.may_be(&schemas, JsonKind::Null);
            if !is_absent {
                self.out.extend((self.out.len() > start).then_some(','));
                self.out.extend([Json::from(&*name).text(), ":"]);
                self.value(&schemas, field, depth + 1);
            }
        }
        self.out.push('}');
    }

    fn may_be(&mut self, schemas: &[Described<'_>], kind: JsonKind) -> bool {
        schemas.iter().any(|it| self.allows(it.schema, kind, 0))
            && schemas.iter().filter(|it| it.surely).all(|it| self.allows(it.schema, kind, 0))
    }

    /// False only if no value of this kind can fit.
    fn allows(&mut self, schema: Subschema<'_>, kind: JsonKind, depth: usize) -> bool {
        if let Some(known) = self.allowed.get(&(schema.place(), kind)) {
            return *known;
        }
        // A reference that comes back here, or goes on and on, rules nothing out.
        self.allowed.insert((schema.place(), kind), true);
        let mut inner = |part| depth > MAX_DEPTH || self.allows(part, kind, depth + 1);
        let allows = own_keywords_allow(schema, kind)
            && schema.target().into_iter().chain(schema.list("allOf")).all(&mut inner)
            && ["anyOf", "oneOf"]
                .iter()
                .all(|union| !schema[*union].is_array() || schema.list(union).any(&mut inner));
        self.allowed.insert((schema.place(), kind), allows);
        allows
    }
}

fn own_keywords_allow(schema: Subschema<'_>, kind: JsonKind) -> bool {
    let is_typed = match kind {
        JsonKind::Null => schema.has_type("null"),
        JsonKind::Bool => schema.has_type("boolean"),
        JsonKind::Number => schema.has_type("number") || schema.has_type("integer"),
        JsonKind::String => schema.has_type("string"),
        JsonKind::Array => schema.has_type("array"),
        JsonKind::Object => schema.has_type("object"),
    };
    let has_kind = |value: &JsonTree| value.kind() == kind;
    *schema != false
        && (is_typed || schema.get("type").is_none())
        && schema.get("const").is_none_or(has_kind)
        && schema.get("enum").is_none_or(|values| values.items().iter().any(has_kind))
}

fn describing<'a>(parts: &[Described<'a>], kind: &str) -> impl Iterator<Item = Described<'a>> {
    parts.iter().copied().filter(move |part| part.schema.get("type").is_none() || part.schema.has_type(kind))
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

/// `1000` for `1000.0` or `1e3`, by its digits alone. `None` if the number has a fraction.
pub(super) fn whole(number: &str) -> Option<String> {
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |rest| ("-", rest));
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (before, after) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{before}{after}");
    let digits = all.trim_end_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }
    let point = before.len().checked_add_signed(exponent.parse().ok()?)?;
    let zeros = point.checked_sub(digits.len()).filter(|zeros| *zeros <= MAX_ZEROS.max(all.len()))?;
    Some(format!("{sign}{}{}", digits.trim_start_matches('0'), "0".repeat(zeros)))
}

//! Which parts of a schema describe a part of a value.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use toolyard_protocol::{JsonKind, JsonNode, JsonRef, Subschema};

use super::patterns::Patterns;

/// References may go on further than any instance nests.
const MAX_DEPTH: usize = 128;

/// A schema that may describe a value. It `surely` does if no union lies on the way to it.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    schema: Subschema<'a>,
    surely: bool,
}

/// All that may describe one value. With none, it can be anything.
#[derive(Default)]
pub(super) struct Candidates<'a> {
    own: Vec<Candidate<'a>>,
    /// With what their references and combinators reach, but for those that have no keyword.
    parts: OnceCell<Vec<Candidate<'a>>>,
    takes_only_integers: OnceCell<bool>,
}

impl<'a> Candidates<'a> {
    pub(super) fn root(schema: Subschema<'a>) -> Self {
        Self { own: vec![Candidate { schema, surely: true }], ..Self::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.own.is_empty()
    }

    pub(super) fn items(&self) -> Items<'_, 'a> {
        let listed = self.describing(JsonKind::Array).map(|part| part.schema.tuple_len()).max().unwrap_or(0);
        Items { array: self, listed, rest: OnceCell::new() }
    }

    fn item(&self, index: usize) -> Self {
        let is_open = |array: Subschema<'_>| may_be(array, JsonKind::Array) && array.item(index).is_none();
        self.inside(JsonKind::Array, |array| array.item(index), is_open)
    }

    /// Looks once at which forms `object` may have, for all its fields.
    pub(super) fn forms(&self, object: JsonRef<'_>) -> Forms<'_, 'a> {
        let branches = self.describing(JsonKind::Object).filter(|part| !part.surely);
        let ruled_out = branches.filter(|part| !may_be_meant(part.schema, object));
        Forms { all: self, ruled_out: ruled_out.map(|part| part.schema.place()).collect() }
    }

    pub(super) fn is_optional(&self, name: &str) -> bool {
        self.describing(JsonKind::Object)
            .any(|part| part.schema.property(name).is_some() && part.schema.required().all(|it| it != name))
    }

    /// Whether a number here must be an integer.
    pub(super) fn takes_only_integers(&self) -> bool {
        *self.takes_only_integers.get_or_init(|| {
            self.parts().iter().any(|part| part.schema.has_type("integer"))
                && !self.allow(&mut HashMap::new(), |part| {
                    may_be(part, JsonKind::Number) && (part.has_type("number") || !part.has_type("integer"))
                })
        })
    }

    /// Whether some choice of branches meets only parts that pass `test`. `known` has its results by place.
    pub(super) fn allow(&self, known: &mut HashMap<u32, bool>, test: impl Fn(Subschema<'a>) -> bool) -> bool {
        let mut passes = |it: &Candidate<'a>| passes(it.schema, &test, known, 0);
        self.is_empty()
            || self.own.iter().any(&mut passes) && self.own.iter().filter(|it| it.surely).all(passes)
    }

    /// None, if a branch of a union `is_open`: it may be meant, and has nothing to say about that part.
    fn inside<I: IntoIterator<Item = Subschema<'a>>>(
        &self,
        kind: JsonKind,
        step: impl Fn(Subschema<'a>) -> I,
        is_open: impl Fn(Subschema<'a>) -> bool,
    ) -> Self {
        let inner = |part: Candidate<'a>| {
            step(part.schema).into_iter().map(move |schema| Candidate { schema, ..part })
        };
        let own: Vec<_> = self.describing(kind).flat_map(inner).collect();
        let is_free = own.iter().all(|it| !it.surely) && self.allow(&mut HashMap::new(), is_open);
        if is_free { Self::default() } else { Self { own, ..Self::default() } }
    }

    fn describing(&self, kind: JsonKind) -> impl Iterator<Item = Candidate<'a>> {
        self.parts().iter().copied().filter(move |part| may_be(part.schema, kind))
    }

    fn parts(&self) -> &[Candidate<'a>] {
        self.parts.get_or_init(|| {
            let sure = self.own.iter().filter(|it| it.surely).flat_map(|it| it.schema.implied());
            let possible = self.own.iter().flat_map(|it| it.schema.expanded());
            let parts = sure.map(|schema| (schema, true)).chain(possible.map(|schema| (schema, false)));
            let mut seen = HashSet::new();
            let parts =
                parts.filter(|(schema, _)| !schema.keywords().is_empty() && seen.insert(schema.place()));
            parts.map(|(schema, surely)| Candidate { schema, surely }).collect()
        })
    }
}

/// The candidates of one array.
pub(super) struct Items<'c, 'a> {
    array: &'c Candidates<'a>,
    listed: usize,
    /// Those of all items after the listed ones.
    rest: OnceCell<Candidates<'a>>,
}

impl<'a> Items<'_, 'a> {
    pub(super) fn with<T>(&self, index: usize, work: impl FnOnce(&Candidates<'a>) -> T) -> T {
        if index < self.listed {
            work(&self.array.item(index))
        } else {
            work(self.rest.get_or_init(|| self.array.item(self.listed)))
        }
    }
}

/// The candidates of one object.
pub(super) struct Forms<'c, 'a> {
    all: &'c Candidates<'a>,
    /// The places of those branches of unions that it cannot be.
    ruled_out: HashSet<u32>,
}

impl<'a> Forms<'_, 'a> {
    pub(super) fn field(&self, name: &str, patterns: &Patterns) -> Candidates<'a> {
        let field =
            |form: Subschema<'a>| form.field(name, |pattern| patterns.matches(pattern, name) == Ok(true));
        let is_left = |form: Subschema<'_>| !self.ruled_out.contains(&form.place());
        let is_open = |form| may_be(form, JsonKind::Object) && is_left(form) && field(form).is_empty();
        self.all.inside(
            JsonKind::Object,
            |form| if is_left(form) { field(form) } else { Vec::new() },
            is_open,
        )
    }
}

/// The first number that `is_meant` and that must be an integer, with its path from the inside out.
pub(super) fn find_integer<'j>(
    candidates: &Candidates<'_>,
    json: JsonRef<'j>,
    is_meant: &dyn Fn(JsonRef<'_>) -> bool,
    patterns: &Patterns,
) -> Option<(Vec<String>, JsonRef<'j>)> {
    if candidates.is_empty() || !json.scalars().any(is_meant) {
        return None;
    }
    let inside = |step: &dyn ToString, candidates: &Candidates<'_>, json| {
        let (mut path, number) = find_integer(candidates, json, is_meant, patterns)?;
        path.push(step.to_string());
        Some((path, number))
    };
    if json.is_array() {
        let items = candidates.items();
        let mut all = json.items().enumerate();
        all.find_map(|(index, item)| items.with(index, |candidates| inside(&index, candidates, item)))
    } else if json.is_object() {
        let forms = candidates.forms(json);
        json.fields().find_map(|(name, field)| inside(&name, &forms.field(&name, patterns), field))
    } else {
        candidates.takes_only_integers().then_some((Vec::new(), json))
    }
}

fn passes<'a>(
    schema: Subschema<'a>,
    test: &impl Fn(Subschema<'a>) -> bool,
    known: &mut HashMap<u32, bool>,
    depth: usize,
) -> bool {
    if schema.keywords().is_empty() {
        return test(schema);
    }
    if let Some(known) = known.get(&schema.place()) {
        return *known;
    }
    // A reference that comes back here, or goes on and on, rules nothing out.
    known.insert(schema.place(), true);
    let mut inner = |part| depth > MAX_DEPTH || passes(part, test, known, depth + 1);
    let passes = test(schema)
        && schema.target().into_iter().chain(schema.list("allOf")).all(&mut inner)
        && ["anyOf", "oneOf"]
            .iter()
            .all(|union| !schema.at(union).is_array() || schema.list(union).any(&mut inner));
    known.insert(schema.place(), passes);
    passes
}

/// By its own keywords. False only if no value of this kind can fit.
pub(super) fn may_be(schema: Subschema<'_>, kind: JsonKind) -> bool {
    let is_typed = match kind {
        JsonKind::Null => schema.has_type("null"),
        JsonKind::Bool => schema.has_type("boolean"),
        JsonKind::Number => schema.has_type("number") || schema.has_type("integer"),
        JsonKind::String => schema.has_type("string"),
        JsonKind::Array => schema.has_type("array"),
        JsonKind::Object => schema.has_type("object"),
    };
    let has_kind = |value: JsonNode<'_>| value.kind() == kind;
    !schema.is_false()
        && (is_typed || schema.get("type").is_none())
        && schema.get("const").is_none_or(has_kind)
        && schema.get("enum").is_none_or(|values| values.items().any(has_kind))
}

/// Whether `object` has the fields that a form requires, and its tags.
fn may_be_meant(form: Subschema<'_>, object: JsonRef<'_>) -> bool {
    let has_tag = |(name, property): (&str, Subschema<'_>)| {
        let tags = property.get("const").into_iter().chain(property.at("enum").items());
        let mut tags = tags.filter_map(JsonNode::as_str).peekable();
        tags.peek().is_none() || object.at(name).as_str().is_none_or(|sent| tags.any(|tag| tag == sent))
    };
    !form.is_false()
        && form.required().all(|name| object.get(name).is_some())
        && form.named("properties").all(has_tag)
}

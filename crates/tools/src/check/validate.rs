//! Holds a value to a schema by walking both. Nothing is compiled, so a check takes little more memory than their indices.

use std::collections::HashMap;
use std::iter;

use toolyard_protocol::{JsonKind, JsonNode, SchemaTree, Subschema};

use super::assertions::Assertions;
use super::effort::Unchecked;
use super::faults::{self, Faults, MAX_FAULTS};
use super::patterns::Patterns;
use super::soundness::REFERENCES;

/// References may go on further than any value nests.
const MAX_DEPTH: usize = 520;
/// A verdict is kept if it took this many steps, so that references cannot multiply the work.
const STEPS_WORTH_KEEPING: usize = 64;
const MAX_KEPT: usize = 1 << 16;
/// A fault under a union is told for each form that may be meant, which is exponential in a recursive schema.
/// Past this many, it is told for the first only.
const MAX_FORMS_TOLD: usize = 1_000;

/// The first faults of `value`, up to `room` of them but at least one, and none if it fits.
pub(super) fn faults(
    schema: &SchemaTree,
    patterns: &Patterns,
    value: JsonNode<'_>,
    room: usize,
) -> Result<Vec<String>, Unchecked> {
    let mut run = Run {
        assertions: Assertions::new(patterns),
        references_stand_alone: schema.is_old_draft(),
        open: Vec::new(),
        verdicts: HashMap::new(),
        verdicts_hold: true,
        forms_told: 0,
    };
    let fits = run.fits(schema.root(), value);
    if let Some(cause) = run.assertions.effort.spent {
        return Err(cause);
    }
    let mut faults = Faults::up_to(room);
    if !fits
        && (!faults.has_room() || !run.check(schema.root(), value, &mut faults))
        && faults.told.is_empty()
    {
        faults.told.push(faults::about(value, "does not fit"));
    }
    Ok(faults.told)
}

struct Run<'a> {
    assertions: Assertions<'a>,
    references_stand_alone: bool,
    /// The schemas that are being checked, outermost first, each with its value's place.
    open: Vec<(Subschema<'a>, u32)>,
    /// By the places of a reference's target and of the value.
    verdicts: HashMap<(u32, u32), bool>,
    /// Not once a dynamic reference has made them depend on the way there.
    verdicts_hold: bool,
    forms_told: usize,
}

/// Whether each of `parts` passes. It goes on past one that does not while there is room to tell of more.
fn all<T>(
    parts: impl Iterator<Item = T>,
    faults: &mut Faults,
    mut passes: impl FnMut(T, &mut Faults) -> bool,
) -> bool {
    let mut fits = true;
    for part in parts {
        fits &= passes(part, faults);
        if !fits && !faults.has_room() {
            break;
        }
    }
    fits
}

impl<'a> Run<'a> {
    fn fits(&mut self, schema: Subschema<'a>, value: JsonNode<'_>) -> bool {
        self.check(schema, value, &mut Faults::default())
    }

    fn may_go_on(&mut self) -> bool {
        if self.open.len() >= MAX_DEPTH {
            self.assertions.effort.spent.get_or_insert(Unchecked::TooCostly);
        }
        self.assertions.effort.step()
    }

    fn check(&mut self, schema: Subschema<'a>, value: JsonNode<'_>, faults: &mut Faults) -> bool {
        if !self.may_go_on() {
            return false;
        }
        if schema.is_false() {
            return faults.add(|| faults::about(value, "is not allowed here"));
        }
        self.open.push((schema, value.place()));
        let fits = if self.references_stand_alone && schema.get("$ref").is_some() {
            self.refer(schema, "$ref", value, faults)
        } else {
            all([true, false].into_iter(), faults, |first, faults| {
                if first { self.assert(schema, value, faults) } else { self.apply(schema, value, faults) }
            })
        };
        self.open.pop();
        fits
    }

    fn assert(&mut self, schema: Subschema<'a>, value: JsonNode<'_>, faults: &mut Faults) -> bool {
        let mut assert = |(keyword, asked), faults: &mut Faults| {
            let miss = self.assertions.miss(schema, keyword, asked, value);
            miss.is_none_or(|words| faults.add(|| faults::missed(keyword, asked, value, words)))
        };
        // Of a value of the wrong type, nothing else is worth saying.
        schema.get("type").is_none_or(|asked| assert(("type", asked), faults))
            && all(schema.keywords().fields().filter(|(keyword, _)| *keyword != "type"), faults, assert)
    }

    fn apply(&mut self, schema: Subschema<'a>, value: JsonNode<'_>, faults: &mut Faults) -> bool {
        let inside = match value.kind() {
            JsonKind::Object => self.fields(schema, value, faults),
            JsonKind::Array => self.items(schema, value, faults),
            _ => true,
        };
        if !inside && !faults.has_room() {
            return false;
        }
        let beside = all(schema.keywords().fields(), faults, |(keyword, _), faults| match keyword {
            "$ref" | "$dynamicRef" | "$recursiveRef" => self.refer(schema, keyword, value, faults),
            "allOf" => all(schema.list(keyword), faults, |part, faults| self.check(part, value, faults)),
            "anyOf" | "oneOf" => self.union(schema, keyword, value, faults),
            _ => self.condition(schema, keyword, value, faults),
        });
        inside && beside && self.unevaluated(schema, value, faults)
    }

    fn condition(
        &mut self,
        schema: Subschema<'a>,
        keyword: &str,
        value: JsonNode<'_>,
        faults: &mut Faults,
    ) -> bool {
        match keyword {
            "not" => schema.child(keyword).is_none_or(|not| {
                !self.fits(not, value)
                    || faults.add(|| faults::missed(keyword, not.keywords(), value, "must not fit"))
            }),
            "if" => {
                let holds = schema.child(keyword).is_some_and(|test| self.fits(test, value));
                schema
                    .child(if holds { "then" } else { "else" })
                    .is_none_or(|it| self.check(it, value, faults))
            }
            "required" => self.has_fields(schema.at(keyword), value, faults),
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                all(dependents(schema, keyword, value), faults, |needs, faults| match needs.keywords() {
                    names if names.is_array() => self.has_fields(names, value, faults),
                    _ => self.check(needs, value, faults),
                })
            }
            "propertyNames" => schema.child(keyword).is_none_or(|names| {
                all(value.members(), faults, |(key, _), faults| self.check(names, key, faults))
            }),
            "contains" if value.is_array() => self.contains(schema, value, faults),
            _ => true,
        }
    }

    fn has_fields(&mut self, names: JsonNode<'_>, value: JsonNode<'_>, faults: &mut Faults) -> bool {
        !value.is_object()
            || all(names.items().filter_map(JsonNode::as_str), faults, |name, faults| {
                value.get(name).is_some() || faults.add(|| faults::missing(value, name))
            })
    }

    fn fields(&mut self, schema: Subschema<'a>, object: JsonNode<'_>, faults: &mut Faults) -> bool {
        if !["properties", "patternProperties", "additionalProperties"]
            .iter()
            .any(|it| schema.get(it).is_some())
        {
            return true;
        }
        let closed = schema.child("additionalProperties").filter(|it| it.is_false()).map(Subschema::place);
        let mut unknown = Vec::new();
        let fit = all(object.fields(), faults, |(name, field), faults| {
            let parts = self.field(schema, name);
            if parts.first().is_some_and(|only| Some(only.place()) == closed) {
                unknown.extend((unknown.len() < MAX_FAULTS).then_some(field));
                return false;
            }
            all(parts.into_iter(), faults, |part, faults| self.check(part, field, faults))
        });
        if unknown.is_empty() { fit } else { faults.add(|| faults::unknown(&unknown, schema)) }
    }

    fn field(&mut self, schema: Subschema<'a>, name: &str) -> Vec<Subschema<'a>> {
        if !self.may_go_on() {
            return Vec::new();
        }
        schema.field(name, |pattern| self.assertions.matches(pattern, name))
    }

    fn items(&mut self, schema: Subschema<'a>, array: JsonNode<'_>, faults: &mut Faults) -> bool {
        let listed = schema.tuple_len();
        let rest = schema.item(listed);
        let parts = (0..listed).map_while(|index| schema.item(index)).chain(iter::from_fn(|| rest));
        all(parts.zip(array.items()), faults, |(part, item), faults| self.check(part, item, faults))
    }

    fn contains(&mut self, schema: Subschema<'a>, array: JsonNode<'_>, faults: &mut Faults) -> bool {
        let Some(wanted) = schema.child("contains") else { return true };
        let bound = |keyword| schema.at(keyword).as_f64().map(|count| count as usize);
        let (least, most) = (bound("minContains").unwrap_or(1), bound("maxContains"));
        let enough = most.map_or(least, |most| least.max(most.saturating_add(1)));
        let found = array.items().filter(|item| self.fits(wanted, *item)).take(enough).count();
        let words = match most {
            Some(most) if found > most => format!("may have at most {most} of its items fit"),
            _ if found < least => format!("must have at least {least} of its items fit"),
            _ => return true,
        };
        faults.add(|| faults::missed("contains", wanted.keywords(), array, &words))
    }

    fn union(
        &mut self,
        schema: Subschema<'a>,
        keyword: &str,
        value: JsonNode<'_>,
        faults: &mut Faults,
    ) -> bool {
        let enough = if keyword == "oneOf" { 2 } else { 1 };
        match schema.list(keyword).filter(|form| self.fits(*form, value)).take(enough).count() {
            0 => faults.add(|| self.no_form_fits(schema, keyword, value)),
            1 => true,
            _ => faults.add(|| faults::about(value, "fits several forms, and must fit only one")),
        }
    }

    /// A constant tells tagged forms apart, so a form whose tag differs is not the one that was meant.
    fn no_form_fits(&mut self, schema: Subschema<'a>, keyword: &str, value: JsonNode<'_>) -> String {
        let meant =
            schema.list(keyword).filter(|form| value.is_object() && self.wrong_tag(*form, value).is_none());
        let mut forms: Vec<_> = meant.take(MAX_FAULTS).collect();
        if forms.is_empty() {
            forms.extend(schema.list(keyword).take(MAX_FAULTS));
        }
        self.forms_told += forms.len();
        if self.forms_told > MAX_FORMS_TOLD {
            forms.truncate(1);
        }
        let mut reasons = Vec::new();
        for form in forms {
            let mut first = Faults::up_to(1);
            match self.wrong_tag(form, value) {
                Some((tag, sent)) => first.add(|| faults::missed("const", tag, sent, "")),
                None => self.check(form, value, &mut first),
            };
            reasons.append(&mut first.told);
        }
        match reasons.as_slice() {
            [only] => only.clone(),
            _ => format!("no allowed form fits ({})", reasons.join(", or ")),
        }
    }

    fn wrong_tag<'v>(
        &mut self,
        form: Subschema<'a>,
        value: JsonNode<'v>,
    ) -> Option<(JsonNode<'a>, JsonNode<'v>)> {
        form.implied().find_map(|part| {
            self.may_go_on().then_some(())?;
            let fields = value.fields().filter_map(|(name, sent)| Some((part.property(name)?, sent)));
            let mut tags =
                fields.chain([(part, value)]).filter_map(|(part, sent)| Some((part.get("const")?, sent)));
            tags.find(|(tag, sent)| !self.assertions.are_equal(*tag, *sent))
        })
    }

    fn refer(
        &mut self,
        schema: Subschema<'a>,
        keyword: &str,
        value: JsonNode<'_>,
        faults: &mut Faults,
    ) -> bool {
        let Some(target) = self.target(schema, keyword, value) else { return true };
        let key = (target.place(), value.place());
        match self.verdicts.get(&key).filter(|_| self.verdicts_hold) {
            Some(known) if *known || !faults.has_room() => return *known,
            _ => {}
        }
        let before = self.assertions.effort.steps;
        let fits = self.check(target, value, faults);
        if self.assertions.effort.steps - before >= STEPS_WORTH_KEEPING {
            if self.verdicts.len() >= MAX_KEPT {
                self.verdicts.clear();
            }
            self.verdicts.insert(key, fits);
        }
        fits
    }

    /// `None` for the schema of schemas, and for a reference that comes back with the same value: neither rules anything out.
    fn target(&mut self, schema: Subschema<'a>, keyword: &str, value: JsonNode<'_>) -> Option<Subschema<'a>> {
        let reference = schema.at(keyword).as_str()?;
        let mut target = schema.resolve(reference)?;
        let anchor = &reference[reference.find('#').unwrap_or(reference.len())..];
        let is_open_to_others = |it: &Subschema<'_>| match keyword {
            "$dynamicRef" => it.at("$dynamicAnchor") == anchor.trim_start_matches('#'),
            _ => keyword == "$recursiveRef" && it.at("$recursiveAnchor") == true,
        };
        if is_open_to_others(&target) {
            self.verdicts_hold = false;
            let mut offered = self.open.iter().filter_map(|(outer, _)| outer.resolve(anchor));
            target = offered.find(is_open_to_others).unwrap_or(target);
        }
        let mut here = self.open.iter().rev().take_while(|(_, place)| *place == value.place());
        (!here.any(|(open, _)| open.place() == target.place())).then_some(target)
    }

    fn unevaluated(&mut self, schema: Subschema<'a>, value: JsonNode<'_>, faults: &mut Faults) -> bool {
        let Some(rest) = schema.child(unevaluated_keyword(value)).filter(|_| !value.is_empty()) else {
            return true;
        };
        let mut covered = vec![false; value.len()];
        self.cover(schema, value, &mut covered);
        let parts = value.items().chain(value.members().map(|(_, field)| field));
        all(parts.zip(covered), faults, |(part, is_covered), faults| {
            is_covered || self.check(rest, part, faults)
        })
    }

    /// Marks the fields or items that `schema`, which `value` fits, says something about.
    fn cover(&mut self, schema: Subschema<'a>, value: JsonNode<'_>, covered: &mut [bool]) {
        if !self.may_go_on() {
            return;
        }
        for ((name, _), is_covered) in value.fields().zip(&mut *covered) {
            *is_covered = *is_covered || !self.field(schema, name).is_empty();
        }
        for ((index, item), is_covered) in value.items().enumerate().zip(&mut *covered) {
            *is_covered = *is_covered
                || schema.item(index).is_some()
                || schema.child("contains").is_some_and(|wanted| self.fits(wanted, item));
        }
        let mut sure: Vec<_> =
            REFERENCES.iter().filter_map(|keyword| self.target(schema, keyword, value)).collect();
        if let Some(test) = schema.child("if") {
            let holds = self.fits(test, value);
            sure.extend(holds.then_some(test).into_iter().chain(schema.child(if holds {
                "then"
            } else {
                "else"
            })));
        }
        let sure =
            sure.into_iter().chain(schema.list("allOf")).chain(dependents(schema, "dependentSchemas", value));
        let forms = schema.list("anyOf").chain(schema.list("oneOf"));
        for (part, is_sure) in sure.map(|part| (part, true)).chain(forms.map(|form| (form, false))) {
            if !is_sure && !self.fits(part, value) {
                continue;
            }
            if part.get(unevaluated_keyword(value)).is_some() {
                return covered.fill(true);
            }
            self.open.push((part, value.place()));
            self.cover(part, value, covered);
            self.open.pop();
        }
    }
}

fn unevaluated_keyword(value: JsonNode<'_>) -> &'static str {
    if value.is_array() { "unevaluatedItems" } else { "unevaluatedProperties" }
}

/// What a keyword asks for those fields that `value` has.
fn dependents<'a, 'v>(
    schema: Subschema<'a>,
    keyword: &str,
    value: JsonNode<'v>,
) -> impl Iterator<Item = Subschema<'a>> + use<'a, 'v> {
    schema.named(keyword).filter(move |(name, _)| value.get(name).is_some()).map(|(_, needs)| needs)
}

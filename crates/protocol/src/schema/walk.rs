//! Where a schema keeps other schemas, and where its references lead. Only the testkit, which judges the rest, has its own idea.

use std::collections::{HashSet, VecDeque};
use std::ops::Deref;
use std::{iter, ptr, slice};

use percent_encoding::percent_decode_str;

use crate::{JsonMap, JsonTree};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// How a keyword holds schemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// One, as `not` does. Before 2020-12, `items` could also hold a list.
    One,
    /// A list, as `anyOf` does.
    List,
    /// One for each name, as `properties` does.
    ByName,
}

impl Holds {
    /// `None` for a keyword that holds data, such as `default`, or is unknown.
    pub fn of(keyword: &str) -> Option<Self> {
        match keyword {
            "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs"
            | "definitions" => Some(Self::ByName),
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Self::List),
            "items"
            | "additionalItems"
            | "unevaluatedItems"
            | "contains"
            | "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "contentSchema"
            | "not"
            | "if"
            | "then"
            | "else" => Some(Self::One),
            _ => None,
        }
    }
}

/// Shows `change` each subschema that is an object, before those inside it, and never data such as a `default`.
pub fn rewrite_subschemas(root: &mut JsonTree, mut change: impl FnMut(&mut JsonMap)) {
    let mut pending = vec![root];
    while let Some(tree) = pending.pop() {
        let JsonTree::Object(schema) = tree else { continue };
        change(schema);
        for (keyword, value) in schema.iter_mut() {
            match (Holds::of(keyword), value) {
                (Some(Holds::ByName), JsonTree::Object(named)) => {
                    pending.extend(named.iter_mut().map(|it| it.1))
                }
                (Some(Holds::One | Holds::List), JsonTree::Array(list)) => pending.extend(list),
                (Some(Holds::One), one) => pending.push(one),
                _ => {}
            }
        }
    }
}

/// A place in a schema. It dereferences to its keywords.
///
/// ```
/// use toolyard_protocol::{Schema, Subschema};
///
/// let schema = Schema::parse(r##"{"properties": {"id": {"$ref": "#/$defs/id"}}, "$defs": {"id": {"type": "integer"}}}"##)?;
/// let tree = schema.to_tree();
/// let id = Subschema::root(&tree).property("id").and_then(Subschema::target);
/// assert!(id.is_some_and(|id| id.has_type("integer")));
/// # Ok::<(), toolyard_protocol::JsonError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Subschema<'a> {
    root: &'a JsonTree,
    /// What `#` means here: the nearest schema with an `$id`, or else the root.
    base: &'a JsonTree,
    own: &'a JsonTree,
}

impl<'a> Subschema<'a> {
    /// The whole of a schema.
    pub fn root(root: &'a JsonTree) -> Self {
        Self { root, base: root, own: root }
    }

    /// Its keywords, for as long as the tree lives.
    pub fn keywords(self) -> &'a JsonTree {
        self.own
    }

    /// Tells the places of one tree apart.
    pub fn place(self) -> usize {
        ptr::from_ref(self.own).addr()
    }

    /// The names in its `type`.
    pub fn types(self) -> impl Iterator<Item = &'a str> {
        let named = &self.own["type"];
        let names = if named.is_array() { named.items() } else { slice::from_ref(named) };
        names.iter().filter_map(JsonTree::as_str)
    }

    /// Whether its own `type` has this name.
    pub fn has_type(self, name: &str) -> bool {
        self.types().any(|named| named == name)
    }

    /// The names in its `required`.
    pub fn required(self) -> impl Iterator<Item = &'a str> {
        self.own["required"].items().iter().filter_map(JsonTree::as_str)
    }

    /// The schema under a keyword that holds one, such as `not`.
    pub fn child(self, keyword: &str) -> Option<Self> {
        self.own.get(keyword).and_then(|child| self.at(child))
    }

    /// The schemas under a keyword that holds a list, such as `anyOf`.
    pub fn list(self, keyword: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.own[keyword].items().iter().map(move |own| self.inner(own))
    }

    /// The schemas under a keyword that holds one for each name, such as `properties`, in their author's order.
    pub fn named(self, keyword: &str) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        self.own[keyword].fields().map(move |(name, own)| (name, self.inner(own)))
    }

    /// The schema of a declared property.
    pub fn property(self, name: &str) -> Option<Self> {
        self.own["properties"].get(name).and_then(|property| self.at(property))
    }

    /// The schemas of an object's field, declared or not. `matches` says whether a pattern fits its name.
    pub fn field(self, name: &str, mut matches: impl FnMut(&str) -> bool) -> Vec<Self> {
        let by_pattern = self.named("patternProperties").filter(|(pattern, _)| matches(pattern));
        let own: Vec<_> = self.property(name).into_iter().chain(by_pattern.map(|it| it.1)).collect();
        if own.is_empty() { Vec::from_iter(self.child("additionalProperties")) } else { own }
    }

    /// The schema of an array's item, in any draft's spelling.
    pub fn item(self, index: usize) -> Option<Self> {
        let (tuple, rest) = self.item_keywords();
        self.own[tuple].items().get(index).map_or_else(|| self.child(rest), |item| self.at(item))
    }

    /// How many of an array's first items have a schema of their own.
    pub fn tuple_len(self) -> usize {
        self.own[self.item_keywords().0].items().len()
    }

    fn item_keywords(self) -> (&'static str, &'static str) {
        if self["items"].is_array() { ("items", "additionalItems") } else { ("prefixItems", "items") }
    }

    /// What its `$ref` leads to.
    pub fn target(self) -> Option<Self> {
        self.resolve(self.own["$ref"].as_str()?)
    }

    /// The schema that a reference of the form `#/path`, or with an enclosing `$id` before that, leads to.
    /// Nothing is ever fetched.
    pub fn resolve(self, reference: &str) -> Option<Self> {
        let (document, path) = reference.split_once('#')?;
        let path = percent_decode_str(path).decode_utf8().ok()?;
        let is_meant = |base: &&JsonTree| document.is_empty() || base["$id"].as_str() == Some(document);
        let mut bases = [self.base, self.root].into_iter().filter(is_meant);
        bases.find_map(|base| Self { base, ..self }.at(base.pointer(&path)?))
    }

    /// The schemas that describe the same value, one step away: its target, and the branches of its combinators.
    pub fn branches(self) -> impl Iterator<Item = Self> {
        self.target().into_iter().chain(COMBINATORS.into_iter().flat_map(move |keyword| self.list(keyword)))
    }

    /// Itself and all that [`Self::branches`] reach, each once.
    pub fn expanded(self) -> impl Iterator<Item = Self> {
        self.reach(|schema| schema.branches().collect())
    }

    /// Those of [`Self::expanded`] that hold whichever branch of a union does.
    pub fn implied(self) -> impl Iterator<Item = Self> {
        self.reach(|schema| schema.target().into_iter().chain(schema.list("allOf")).collect())
    }

    /// Itself and every schema inside it, level by level. References are not followed.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.reach(|schema| {
            let mut inside = Vec::new();
            for (keyword, value) in schema.own.fields() {
                match Holds::of(keyword) {
                    Some(Holds::ByName) => {
                        inside.extend(value.fields().filter_map(|(_, own)| schema.at(own)))
                    }
                    Some(_) if value.is_array() => inside.extend(schema.list(keyword)),
                    Some(Holds::One) => inside.extend(schema.at(value)),
                    _ => {}
                }
            }
            inside
        })
    }

    fn reach(self, next: fn(Self) -> Vec<Self>) -> impl Iterator<Item = Self> {
        let (mut seen, mut pending) = (HashSet::new(), VecDeque::from([self]));
        iter::from_fn(move || {
            let schema = iter::from_fn(|| pending.pop_front()).find(|schema| seen.insert(schema.place()))?;
            pending.extend(next(schema));
            Some(schema)
        })
    }

    fn at(self, own: &'a JsonTree) -> Option<Self> {
        matches!(own, JsonTree::Object(_) | JsonTree::Bool(_)).then(|| self.inner(own))
    }

    fn inner(self, own: &'a JsonTree) -> Self {
        let has_id = own["$id"].as_str().is_some_and(|id| !id.starts_with('#'));
        Self { own, base: if has_id { own } else { self.base }, ..self }
    }
}

impl Deref for Subschema<'_> {
    type Target = JsonTree;

    fn deref(&self) -> &JsonTree {
        self.own
    }
}

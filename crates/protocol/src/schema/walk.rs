//! Where a schema keeps other schemas, and where its references lead. Only the testkit, which judges the rest, has its own idea.

use std::collections::{HashSet, VecDeque};
use std::iter;
use std::sync::OnceLock;

use percent_encoding::percent_decode_str;

use super::names::Names;
use crate::{Json, JsonKind, JsonNode, JsonTree};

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

/// A schema with an index, to walk it from its [root](Self::root).
#[derive(Debug)]
pub struct SchemaTree {
    tree: JsonTree,
    names: OnceLock<Names>,
}

impl SchemaTree {
    /// One of 4 GiB or more is read as the schema that allows nothing.
    pub fn new(schema: impl Into<Json>) -> Self {
        JsonTree::new(schema.into())
            .map_or_else(|| Self::new(false), |tree| Self { tree, names: OnceLock::new() })
    }

    /// The whole of it.
    pub fn root(&self) -> Subschema<'_> {
        Subschema { whole: self, own: 0 }
    }

    /// Whether its `$schema` names a draft before 2019-09, in which a `$ref` hides the keywords beside it.
    pub fn is_old_draft(&self) -> bool {
        self.is_draft("draft-0")
    }

    fn is_draft(&self, draft: &str) -> bool {
        self.tree.root().at("$schema").as_str().is_some_and(|named| named.contains(draft))
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let (id, is_old) = (if self.is_draft("draft-04") { "id" } else { "$id" }, self.is_old_draft());
            let is_named = |schema: &JsonNode<'_>| {
                [id, "$anchor", "$dynamicAnchor"].iter().any(|keyword| schema.get(keyword).is_some())
                    && !(is_old && schema.place() != 0 && schema.get("$ref").is_some())
            };
            Names::new(id, self.root().descendants().map(Subschema::keywords).filter(is_named), &self.tree)
        })
    }
}

/// A place in a schema.
///
/// ```
/// use toolyard_protocol::{Schema, Subschema};
///
/// let schema = Schema::parse(r##"{"properties": {"id": {"$ref": "#/$defs/id"}}, "$defs": {"id": {"type": "integer"}}}"##)?;
/// let tree = schema.to_tree();
/// let id = tree.root().property("id").and_then(Subschema::target);
/// assert!(id.is_some_and(|id| id.has_type("integer")));
/// # Ok::<(), toolyard_protocol::JsonError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Subschema<'a> {
    whole: &'a SchemaTree,
    own: u32,
}

impl<'a> Subschema<'a> {
    /// Its JSON: an object of keywords, or a boolean.
    pub fn keywords(self) -> JsonNode<'a> {
        self.whole.tree.node(self.own)
    }

    /// The value of a keyword.
    pub fn get(self, keyword: &str) -> Option<JsonNode<'a>> {
        self.keywords().get(keyword)
    }

    /// The value of a keyword, or else `null`.
    pub fn at(self, keyword: &str) -> JsonNode<'a> {
        self.keywords().at(keyword)
    }

    /// Whether it is `false`, the schema that allows nothing.
    pub fn is_false(self) -> bool {
        self.keywords() == false
    }

    /// Tells the places of one tree apart.
    pub fn place(self) -> u32 {
        self.own
    }

    /// The names in its `type`.
    pub fn types(self) -> impl Iterator<Item = &'a str> {
        let named = self.at("type");
        iter::once(named).chain(named.items()).filter_map(JsonNode::as_str)
    }

    /// Whether its own `type` has this name.
    pub fn has_type(self, name: &str) -> bool {
        self.types().any(|named| named == name)
    }

    /// The names in its `required`.
    pub fn required(self) -> impl Iterator<Item = &'a str> {
        self.at("required").items().filter_map(JsonNode::as_str)
    }

    /// The schema under a keyword that holds one, such as `not`.
    pub fn child(self, keyword: &str) -> Option<Self> {
        self.if_schema(self.get(keyword)?)
    }

    /// The schemas under a keyword that holds a list, such as `anyOf`.
    pub fn list(self, keyword: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.at(keyword).items().map(move |own| self.inner(own))
    }

    /// The schemas under a keyword that holds one for each name, such as `properties`, in their author's order.
    pub fn named(self, keyword: &str) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        self.at(keyword).fields().map(move |(name, own)| (name, self.inner(own)))
    }

    /// The schema of a declared property.
    pub fn property(self, name: &str) -> Option<Self> {
        self.if_schema(self.get("properties")?.get(name)?)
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
        self.at(tuple).item(index).map_or_else(|| self.child(rest), |item| self.if_schema(item))
    }

    /// How many of an array's first items have a schema of their own.
    pub fn tuple_len(self) -> usize {
        self.at(self.item_keywords().0).items().len()
    }

    fn item_keywords(self) -> (&'static str, &'static str) {
        if self.at("items").is_array() { ("items", "additionalItems") } else { ("prefixItems", "items") }
    }

    /// What its `$ref` leads to.
    pub fn target(self) -> Option<Self> {
        self.resolve(self.at("$ref").as_str()?)
    }

    /// The schema that a reference leads to from here, by a pointer, an `$id` or an anchor. Nothing is ever fetched.
    pub fn resolve(self, reference: &str) -> Option<Self> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let (names, tree) = (self.whole.names(), &self.whole.tree);
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let inside = |document: u32| match fragment.as_bytes() {
            [] | [b'/', ..] => self.if_schema(tree.node(document).pointer(&fragment)?),
            _ => names.anchor(document, &fragment).map(|own| Self { own, ..self }),
        };
        match address {
            // Generators give ids to inner schemas, and still point from the root.
            "" => inside(names.base(self.keywords())).or_else(|| inside(0)),
            _ => inside(names.document(self.keywords(), address, tree)?),
        }
    }

    /// The schemas that describe the same value, one step away: its target, and the branches of its combinators.
    pub fn branches(self) -> impl Iterator<Item = Self> {
        self.target().into_iter().chain(COMBINATORS.into_iter().flat_map(move |keyword| self.list(keyword)))
    }

    /// Itself and all that [`Self::branches`] reach. None is followed twice.
    pub fn expanded(self) -> impl Iterator<Item = Self> {
        self.reach(Self::branches)
    }

    /// Those of [`Self::expanded`] that hold whichever branch of a union does.
    pub fn implied(self) -> impl Iterator<Item = Self> {
        self.reach(|schema| schema.target().into_iter().chain(schema.list("allOf")))
    }

    /// Itself and every schema inside it, level by level. References are not followed.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.reach(|schema| {
            schema.keywords().fields().flat_map(move |(keyword, value)| {
                let holds = Holds::of(keyword);
                let named = value.fields().take_while(move |_| holds == Some(Holds::ByName)).map(|it| it.1);
                let listed =
                    value.items().take_while(move |_| matches!(holds, Some(Holds::One | Holds::List)));
                let one = (holds == Some(Holds::One)).then_some(value);
                named.chain(listed).chain(one).filter_map(move |own| schema.if_schema(own))
            })
        })
    }

    /// Only schemas that lead further are remembered, since a schema can be little else than a list of `{}`.
    fn reach<I: Iterator<Item = Self>>(self, next: impl Fn(Self) -> I) -> impl Iterator<Item = Self> {
        let (mut followed, mut pending) = (HashSet::new(), VecDeque::new());
        let mut level = next(self);
        iter::once(self).chain(iter::from_fn(move || {
            loop {
                match level.next() {
                    Some(schema) if schema.own == self.own => {}
                    Some(schema) if next(schema).next().is_none() => return Some(schema),
                    Some(schema) if followed.insert(schema.own) => {
                        pending.push_back(schema.own);
                        return Some(schema);
                    }
                    Some(_) => {}
                    None => level = next(Self { own: pending.pop_front()?, ..self }),
                }
            }
        }))
    }

    fn if_schema(self, own: JsonNode<'a>) -> Option<Self> {
        matches!(own.kind(), JsonKind::Object | JsonKind::Bool).then(|| self.inner(own))
    }

    fn inner(self, own: JsonNode<'a>) -> Self {
        Self { own: own.place(), ..self }
    }
}

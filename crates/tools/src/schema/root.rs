//! APIs take only a plain object at the root of a function's parameters.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use toolyard_protocol::{Json, JsonMap, JsonNode, Subschema};

use super::drafts::add_to_description;

const MERGED: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];
const REFUSED: [&str; 3] = ["enum", "const", "not"];
/// Branches past this depth only loosen the result.
const MAX_DEPTH: usize = 16;
/// The most alternatives that a description spells out.
const MAX_FORMS: usize = 16;
/// Each reference copies the names that its target requires. Past this many bytes of copies, the result is looser.
const MAX_COPIED_BYTES: usize = 2 << 20;

/// A root with the properties of all its branches in place of its unions, which accepts all that `whole` does.
/// `None` if the root is plain already.
pub fn flatten_root(root: Subschema<'_>) -> Option<Json> {
    let is_refused = |keyword: &str| MERGED.contains(&keyword) || REFUSED.contains(&keyword);
    root.keywords().fields().find(|(keyword, _)| is_refused(keyword))?;
    let mut flat = JsonMap::from(root.keywords().view());
    flat.retain(|keyword, _| !is_refused(keyword));
    if MERGED.iter().all(|keyword| root.get(keyword).is_none()) {
        return Some(flat.into());
    }
    flat.remove("unevaluatedProperties");
    let mut merge =
        Merge { root, holders: Vec::new(), visited: HashMap::new(), notes: Vec::new(), copied: 0 };
    let required = merge.follow(root, 0);
    flat.insert("properties", merge.properties());
    if !required.is_empty() {
        flat.insert("required", Json::array(required));
    }
    merge.notes.iter().for_each(|note| add_to_description(&mut flat, note));
    Some(flat.into())
}

struct Merge<'a> {
    root: Subschema<'a>,
    /// The `properties` of each branch.
    holders: Vec<JsonNode<'a>>,
    /// What each reference's target requires, so that references that loop or multiply end quickly.
    visited: HashMap<u32, BTreeSet<&'a str>>,
    notes: Vec<String>,
    copied: usize,
}

impl<'a> Merge<'a> {
    /// Each property, in the order of first mention, with the distinct schemas that branches give it.
    fn properties(&self) -> Json {
        let own = self.root.at("properties");
        let holders: IndexMap<_, _> = self.holders.iter().map(|it| (it.place(), *it)).collect();
        // The root's own form holds in every branch.
        let is_overruled =
            |holder: JsonNode<'_>, name| holder.place() != own.place() && own.get(name).is_some();
        let mut all = Vec::with_capacity(holders.values().map(|holder| holder.len()).sum());
        for holder in holders.into_values() {
            all.extend(
                holder.fields().filter(|(name, _)| !is_overruled(holder, name)).map(|it| (it.0, it.1.view())),
            );
        }
        let of = |place: &u32| all[*place as usize];
        let mut order = Vec::from_iter(0..all.len() as u32);
        order.sort_unstable_by_key(|place| (of(place).0, of(place).1.text(), *place));
        order.dedup_by_key(|place| of(place));
        order.sort_unstable_by_key(|place| (of(place).0, *place));
        let mut groups: Vec<_> = order.chunk_by(|one, other| of(one).0 == of(other).0).collect();
        groups.sort_unstable();
        Json::object(groups.into_iter().map(|forms| match forms {
            [only] => (of(only).0, of(only).1.into()),
            _ => {
                (of(&forms[0]).0, Json::object([("anyOf", Json::array(forms.iter().map(|form| of(form).1)))]))
            }
        }))
    }

    fn follow(&mut self, target: Subschema<'a>, depth: usize) -> BTreeSet<&'a str> {
        if depth <= MAX_DEPTH && !self.visited.contains_key(&target.place()) {
            self.visited.insert(target.place(), BTreeSet::new());
            let required = self.visit(target, depth);
            if depth == 0 {
                return required;
            }
            self.visited.insert(target.place(), required);
        }
        let known = self.visited.get(&target.place()).filter(|_| self.copied <= MAX_COPIED_BYTES);
        let names = known.cloned().unwrap_or_default();
        self.copied += names.iter().map(|name| name.len() + size_of::<&str>()).sum::<usize>();
        names
    }

    /// Collects a schema's properties, and gives those that it requires whichever branch applies.
    fn visit(&mut self, schema: Subschema<'a>, depth: usize) -> BTreeSet<&'a str> {
        if depth > MAX_DEPTH {
            return BTreeSet::new();
        }
        self.holders.extend(schema.get("properties"));
        let mut required: BTreeSet<_> = schema.required().collect();
        required.extend(schema.target().into_iter().flat_map(|target| self.follow(target, depth + 1)));
        for part in schema.list("allOf") {
            required.extend(self.visit(part, depth + 1));
        }
        for (keyword, how_many) in [("anyOf", "at least"), ("oneOf", "exactly")] {
            let (mut common, mut forms) = (None::<BTreeSet<_>>, Vec::new());
            for branch in schema.list(keyword) {
                let names = self.visit(branch, depth + 1);
                common = Some(common.map_or_else(|| names.clone(), |common| &common & &names));
                if forms.len() <= MAX_FORMS && !forms.contains(&names) {
                    forms.push(names);
                }
            }
            let has_room = self.notes.len() < MAX_FORMS && self.copied <= MAX_COPIED_BYTES;
            if has_room && (2..=MAX_FORMS).contains(&forms.len()) {
                let sets = Json::array(forms.into_iter().map(Json::array));
                self.notes.push(format!("Give {how_many} one of these sets of properties: {sets}."));
            }
            required.extend(common.unwrap_or_default());
        }
        required
    }
}

//! The parts of a schema that an `$id` or an anchor names.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;

use crate::{JsonNode, JsonTree};

/// An id with a longer address, or inside more ids, names nothing. Each reference there would join them all.
const MAX_ID_BYTES: usize = 1024;
const MAX_ID_DEPTH: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Names {
    /// The schemas that have an id, in the order of the text.
    documents: Vec<Document>,
    /// Nodes, by the hash of their address, or of their document and anchor.
    nodes: HashMap<u64, u32>,
    id_keyword: &'static str,
}

#[derive(Debug)]
struct Document {
    node: u32,
    bytes: Range<u32>,
    outer: Option<u32>,
}

impl Names {
    /// `named` are the subschemas that may have an id or an anchor.
    pub(super) fn new<'a>(
        id_keyword: &'static str,
        named: impl Iterator<Item = JsonNode<'a>>,
        tree: &JsonTree,
    ) -> Self {
        let mut named: Vec<_> = named.map(JsonNode::place).collect();
        named.sort_unstable_by_key(|node| tree.node(*node).bytes().start);
        let mut names = Self { id_keyword, ..Self::default() };
        for schema in named.into_iter().map(|node| tree.node(node)) {
            let (id, fragment) = names.id(schema);
            let has_id = !id.is_empty() && names.outwards(schema).count() < MAX_ID_DEPTH;
            let address = has_id.then(|| join(&names.address(schema, tree), id));
            if let Some(address) = address.filter(|address| address.len() <= MAX_ID_BYTES) {
                let (bytes, outer) = (schema.bytes(), names.around(schema));
                let bytes = bytes.start as u32..bytes.end as u32;
                names.documents.push(Document { node: schema.place(), bytes, outer });
                names.nodes.entry(hash(address)).or_insert(schema.place());
            }
            let anchors = ["$anchor", "$dynamicAnchor"].map(|keyword| schema.at(keyword).as_str());
            for anchor in anchors.into_iter().flatten().chain(Some(fragment).filter(|it| !it.is_empty())) {
                names.nodes.entry(hash((names.base(schema), anchor))).or_insert(schema.place());
            }
        }
        names
    }

    /// What `#` means at `schema`: the nearest schema with an id, or else the root.
    pub(super) fn base(&self, schema: JsonNode<'_>) -> u32 {
        self.around(schema).map_or(0, |document| self.documents[document as usize].node)
    }

    pub(super) fn document(&self, from: JsonNode<'_>, reference: &str, tree: &JsonTree) -> Option<u32> {
        self.nodes.get(&hash(join(&self.address(from, tree), reference))).copied()
    }

    pub(super) fn anchor(&self, document: u32, name: &str) -> Option<u32> {
        self.nodes.get(&hash((document, name))).copied()
    }

    /// Before 2019-09, an id's fragment was an anchor.
    fn id<'a>(&self, schema: JsonNode<'a>) -> (&'a str, &'a str) {
        let id =
            schema.at(self.id_keyword).as_str().filter(|id| id.len() <= MAX_ID_BYTES).unwrap_or_default();
        id.split_once('#').unwrap_or((id, ""))
    }

    fn around(&self, schema: JsonNode<'_>) -> Option<u32> {
        let start = (!self.documents.is_empty()).then(|| schema.bytes().start as u32)?;
        let mut place = self.documents.partition_point(|it| it.bytes.start <= start).checked_sub(1)? as u32;
        while !self.documents[place as usize].bytes.contains(&start) {
            place = self.documents[place as usize].outer?;
        }
        Some(place)
    }

    fn outwards(&self, schema: JsonNode<'_>) -> impl Iterator<Item = &Document> {
        let document = |place: Option<u32>| self.documents.get(place? as usize);
        std::iter::successors(document(self.around(schema)), move |inner| document(inner.outer))
    }

    fn address(&self, schema: JsonNode<'_>, tree: &JsonTree) -> String {
        let ids: Vec<_> = self.outwards(schema).map(|document| self.id(tree.node(document.node)).0).collect();
        ids.into_iter().rev().fold(String::new(), |base, id| join(&base, id))
    }
}

fn hash(name: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

/// Resolves a URI reference, as far as is needed to tell whether two are the same.
fn join(base: &str, reference: &str) -> String {
    if reference.split('/').next().is_some_and(|first| first.contains(':')) {
        return reference.to_owned();
    }
    let host = base.find("://").map_or(0, |scheme| scheme + 3);
    let (origin, path) = base.split_at(if host == 0 {
        0
    } else {
        base[host..].find('/').map_or(base.len(), |end| host + end)
    });
    let folder =
        path.rsplit_once('/').filter(|_| !reference.starts_with('/')).map_or("", |(folder, _)| folder);
    let mut steps = Vec::new();
    for step in folder.split('/').chain(reference.split('/')) {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop(),
            step => steps.push(step),
        }
    }
    format!("{origin}/{}{}", steps.join("/"), if reference.ends_with('/') { "/" } else { "" })
}

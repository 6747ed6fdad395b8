//! An index over JSON text, for work that looks at a part many times.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use super::canonical::needs_escapes;
use super::{Json, JsonKind, JsonRef};

/// An object with more fields than this is searched by halves.
const NARROW: usize = 16;

/// A [`Json`] in which a field or an item is found without a scan. It adds 8 bytes for each key and value, and 8 more
/// for each array and object.
#[derive(Debug)]
pub struct JsonTree {
    json: Json,
    /// The root, and then the children of each container side by side. A field is a key and a value.
    entries: Vec<Entry>,
    /// Where in `entries` each container has its children, in the order of the text.
    containers: Vec<Range<u32>>,
    /// The keys of each wide object, sorted by their text.
    sorted_keys: Vec<u32>,
    unescaped: OnceLock<Unescaped>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    start: u32,
    /// The end of a scalar's text, or a container's place in `containers`.
    rest: u32,
}

/// The characters of the strings that have an escape, end to end.
#[derive(Debug, Default)]
struct Unescaped {
    text: String,
    /// Each one's entry, and where it ends.
    ends: Vec<(u32, u32)>,
}

impl JsonTree {
    /// `None` for 4 GiB or more.
    pub fn new(json: Json) -> Option<Self> {
        u32::try_from(json.text().len()).ok()?;
        let containers = lay_out(json.view());
        let mut entries = vec![Entry::default(); containers.last().map_or(1, |last| last.end as usize)];
        let (mut next, mut outer, mut opened, mut end) = (0, Vec::new(), 0, 0);
        for token in json.view().tokens() {
            let start = end;
            end += token.len() as u32;
            match token {
                "," | ":" => {}
                "]" | "}" => next = outer.pop()?,
                "[" | "{" => {
                    entries[next] = Entry { start, rest: opened };
                    outer.push(next + 1);
                    next = containers[opened as usize].start as usize;
                    opened += 1;
                }
                _ => {
                    entries[next] = Entry { start, rest: end };
                    next += 1;
                }
            }
        }
        let mut tree =
            Self { json, entries, containers, sorted_keys: Vec::new(), unescaped: OnceLock::new() };
        tree.sorted_keys = tree.sort_keys();
        Some(tree)
    }

    /// The whole document.
    pub fn root(&self) -> JsonNode<'_> {
        self.node(0)
    }

    pub(crate) fn node(&self, index: u32) -> JsonNode<'_> {
        JsonNode { tree: self, index }
    }

    fn nodes(&self) -> impl Iterator<Item = JsonNode<'_>> {
        (0..self.entries.len() as u32).map(|index| self.node(index))
    }

    fn sort_keys(&self) -> Vec<u32> {
        let wide = self.nodes().filter(|node| node.is_object() && node.len() > NARROW);
        let mut wide: Vec<_> = wide.map(JsonNode::children).collect();
        wide.sort_unstable_by_key(|children| children.start);
        let mut sorted = Vec::with_capacity(wide.iter().map(|children| children.len() / 2).sum());
        for children in wide {
            let from = sorted.len();
            sorted.extend(children.step_by(2));
            sorted[from..].sort_unstable_by_key(|key| self.node(*key).spelling());
        }
        sorted
    }

    fn unescaped(&self, index: u32) -> Option<&str> {
        let Unescaped { text, ends } = self.unescaped.get_or_init(|| {
            let mut all = Unescaped::default();
            for node in self.nodes().filter(|node| node.kind() == JsonKind::String) {
                if let Some(Cow::Owned(characters)) = node.view().as_str() {
                    all.text.push_str(&characters);
                    all.ends.push((node.index, all.text.len() as u32));
                }
            }
            all
        });
        let found = ends.binary_search_by_key(&index, |(entry, _)| *entry).ok()?;
        text.get(found.checked_sub(1).map_or(0, |before| ends[before].1 as usize)..ends[found].1 as usize)
    }
}

/// Counts each container's children, and gives them their places.
fn lay_out(json: JsonRef<'_>) -> Vec<Range<u32>> {
    let (mut containers, mut open) = (Vec::<Range<u32>>::new(), Vec::<usize>::new());
    for token in json.tokens().filter(|token| !matches!(*token, "," | ":")) {
        if matches!(token, "]" | "}") {
            open.pop();
            continue;
        }
        if let Some(parent) = open.last() {
            containers[*parent].end += 1;
        }
        if matches!(token, "[" | "{") {
            open.push(containers.len());
            containers.push(0..0);
        }
    }
    containers.shrink_to_fit();
    containers.iter_mut().fold(1, |first, children| {
        *children = first..first + children.end;
        children.end
    });
    containers
}

/// A key or a value in a [`JsonTree`].
#[derive(Clone, Copy)]
pub struct JsonNode<'a> {
    tree: &'a JsonTree,
    /// Past the entries for the `null` that stands in for a missing field.
    index: u32,
}

impl<'a> JsonNode<'a> {
    /// Tells the nodes of one tree apart.
    pub fn place(self) -> u32 {
        self.index
    }

    /// Its text, to read or copy.
    pub fn view(self) -> JsonRef<'a> {
        self.entry().map_or(JsonRef::NULL, |_| JsonRef(&self.tree.json.text()[self.bytes()]))
    }

    /// What kind of value it is.
    pub fn kind(self) -> JsonKind {
        let from_here = |entry: Entry| JsonRef(&self.tree.json.text()[entry.start as usize..]);
        self.entry().map_or(JsonKind::Null, |entry| from_here(entry).kind())
    }

    /// Whether it is an object.
    pub fn is_object(self) -> bool {
        self.kind() == JsonKind::Object
    }

    /// Whether it is an array.
    pub fn is_array(self) -> bool {
        self.kind() == JsonKind::Array
    }

    /// The characters of a string.
    pub fn as_str(self) -> Option<&'a str> {
        let spelling = (self.kind() == JsonKind::String).then(|| self.spelling())?;
        if spelling.contains('\\') { self.tree.unescaped(self.index) } else { Some(spelling) }
    }

    /// The finite `f64` that is nearest to a number.
    pub fn as_f64(self) -> Option<f64> {
        self.view().as_f64()
    }

    /// How many fields or items it has.
    pub fn len(self) -> usize {
        self.children().len() / (1 + usize::from(self.is_object()))
    }

    /// Whether it has no field or item.
    pub fn is_empty(self) -> bool {
        self.children().is_empty()
    }

    /// The items of an array. Anything else has none.
    pub fn items(self) -> impl ExactSizeIterator<Item = Self> + Clone {
        self.children_of(JsonKind::Array).map(move |index| Self { index, ..self })
    }

    /// The item of an array at this index.
    pub fn item(self, index: usize) -> Option<Self> {
        self.children_of(JsonKind::Array).nth(index).map(|index| Self { index, ..self })
    }

    /// Each key of an object with its value, in order. Anything else has none.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> + Clone {
        let keys = self.children_of(JsonKind::Object).step_by(2);
        keys.map(move |index| (Self { index, ..self }, Self { index: index + 1, ..self }))
    }

    /// The fields of an object, in order. Anything else has none.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> + Clone {
        self.members().map(|(key, value)| (key.as_str().unwrap_or_default(), value))
    }

    /// The field of an object that has this name.
    pub fn get(self, name: &str) -> Option<Self> {
        if needs_escapes(name) {
            let quoted = Json::from(name);
            return self.spelt(&quoted.text()[1..quoted.text().len() - 1]);
        }
        self.spelt(name)
    }

    /// The field that has this name, or else `null`.
    pub fn at(self, name: &str) -> Self {
        self.get(name).unwrap_or(Self { index: u32::MAX, ..self })
    }

    /// The part that a JSON pointer, such as `/a/0`, leads to.
    pub fn pointer(self, pointer: &str) -> Option<Self> {
        let mut steps = pointer.split('/');
        steps.next().filter(|before| before.is_empty())?;
        steps.try_fold(self, |part, step| match part.kind() {
            JsonKind::Array => part.item(step.parse().ok()?),
            _ if step.contains('~') => part.get(&step.replace("~1", "/").replace("~0", "~")),
            _ => part.get(step),
        })
    }

    /// The names and indices that lead to it from the root. A key has the path of its value.
    pub fn path(self) -> Vec<String> {
        let (mut steps, mut part, start) = (Vec::new(), self.tree.root(), self.start());
        while part.index != self.index && !part.is_empty() {
            let children = part.children();
            let entries = &self.tree.entries[children.start as usize..children.end as usize];
            let place = entries.partition_point(|entry| entry.start as usize <= start).saturating_sub(1);
            let child = |place: usize| self.tree.node(children.start + place as u32);
            steps.push(match part.kind() {
                JsonKind::Array => place.to_string(),
                _ => child(place & !1).as_str().unwrap_or_default().to_owned(),
            });
            part = child(place);
        }
        steps
    }

    pub(crate) fn bytes(self) -> Range<usize> {
        let (mut last, mut brackets) = (self, 0);
        while let Some(index) = last.children().next_back() {
            (last.index, brackets) = (index, brackets + 1);
        }
        let end = match last.kind() {
            JsonKind::Array | JsonKind::Object => last.start() + 2,
            _ => last.entry().map_or(0, |entry| entry.rest as usize),
        };
        self.start()..end + brackets
    }

    fn start(self) -> usize {
        self.entry().map_or(0, |entry| entry.start as usize)
    }

    fn entry(self) -> Option<Entry> {
        self.tree.entries.get(self.index as usize).copied()
    }

    /// A string's text between its quotes. Equal strings are spelt alike.
    fn spelling(self) -> &'a str {
        let inner =
            |entry: Entry| self.tree.json.text().get(entry.start as usize + 1..entry.rest as usize - 1);
        self.entry().and_then(inner).unwrap_or_default()
    }

    fn spelt(self, spelling: &str) -> Option<Self> {
        let (children, of_key) = (self.children_of(JsonKind::Object), |key| self.tree.node(key).spelling());
        let key = if children.len() / 2 > NARROW {
            let first = self.tree.sorted_keys.partition_point(|key| *key < children.start);
            let keys = &self.tree.sorted_keys[first..first + children.len() / 2];
            keys[keys.binary_search_by_key(&spelling, |key| of_key(*key)).ok()?]
        } else {
            children.step_by(2).find(|key| of_key(*key) == spelling)?
        };
        Some(Self { index: key + 1, ..self })
    }

    fn children(self) -> Range<u32> {
        match (self.kind(), self.entry()) {
            (JsonKind::Array | JsonKind::Object, Some(entry)) => {
                self.tree.containers[entry.rest as usize].clone()
            }
            _ => 0..0,
        }
    }

    fn children_of(self, kind: JsonKind) -> Range<u32> {
        if self.kind() == kind { self.children() } else { 0..0 }
    }
}

impl From<JsonNode<'_>> for Json {
    fn from(node: JsonNode<'_>) -> Self {
        node.view().into()
    }
}

impl PartialEq<&str> for JsonNode<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == Some(other)
    }
}

impl PartialEq<bool> for JsonNode<'_> {
    fn eq(&self, other: &bool) -> bool {
        self.kind() == JsonKind::Bool && self.view() == *other
    }
}

impl fmt::Display for JsonNode<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

impl fmt::Debug for JsonNode<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

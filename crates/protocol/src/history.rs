use std::sync::Arc;
use std::{fmt, mem};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::derived::Derived;
use crate::json::stored;
use crate::{Json, PayloadKind, ResponseItem};

record! {
    /// An item, with what the wire cannot carry.
    #[derive(Serialize, Deserialize)]
    pub struct HistoryEntry {
        /// The item.
        #[serde(serialize_with = "store_item", deserialize_with = "load_item")]
        pub item: ResponseItem,
        ..
        /// The id of the provider that made it. Reasoning goes back to that provider only.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub provider: Option<String>,
        /// Whether it is the output of a call that failed, was blocked or was aborted.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub failed: bool,
        /// Why a search failed. Its item has no place for text, but a lowered search has.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub note: Option<String>,
    }
}

impl HistoryEntry {
    /// The text that a model reads, if this is an output. For a search, the specs that it found.
    pub fn output_text(&self) -> String {
        match &self.item {
            ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output) => {
                output.output.text()
            }
            ResponseItem::ToolSearchOutput(output) => {
                self.note.clone().unwrap_or_else(|| Json::array(&output.tools).to_string())
            }
            _ => String::new(),
        }
    }
}

fn store_item<S: Serializer>(item: &ResponseItem, serializer: S) -> Result<S::Ok, S::Error> {
    match item {
        ResponseItem::ToolSearchCall(_) | ResponseItem::ToolSearchOutput(_) => {
            with_json(item.clone(), stored::sealed).serialize(serializer)
        }
        _ => item.serialize(serializer),
    }
}

fn load_item<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ResponseItem, D::Error> {
    ResponseItem::deserialize(deserializer).map(|item| with_json(item, stored::opened))
}

fn with_json(mut item: ResponseItem, change: fn(&Json) -> Json) -> ResponseItem {
    let parts = match &mut item {
        ResponseItem::ToolSearchCall(call) => std::slice::from_mut(&mut call.arguments),
        ResponseItem::ToolSearchOutput(output) => &mut output.tools[..],
        _ => &mut [],
    };
    parts.iter_mut().for_each(|part| *part = change(part));
    item
}

impl From<ResponseItem> for HistoryEntry {
    fn from(item: ResponseItem) -> Self {
        Self::new(item)
    }
}

/// A conversation. A clone is a snapshot, and copies no entry.
#[derive(Clone, Default)]
pub struct History(Arc<Entries>);

/// Every step adds to a history while it holds a snapshot. In blocks, that copies only the pointers in `recent`.
#[derive(Clone, Default)]
struct Entries {
    /// Each holds exactly `BLOCK` entries.
    blocks: Arc<Vec<Arc<[Arc<HistoryEntry>]>>>,
    /// Fewer than `BLOCK`.
    recent: Vec<Arc<HistoryEntry>>,
    /// Replaced whenever the outputs of searches change.
    of_searches: Arc<Derived<2>>,
}

const BLOCK: usize = 64;

impl History {
    /// An empty conversation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry at the end.
    pub fn push(&mut self, entry: impl Into<HistoryEntry>) {
        let (entry, Entries { blocks, recent, of_searches }) = (entry.into(), Arc::make_mut(&mut self.0));
        if entry.item.output_kind() == Some(PayloadKind::ToolSearch) {
            *of_searches = Arc::default();
        }
        recent.push(Arc::new(entry));
        if recent.len() == BLOCK {
            Arc::make_mut(blocks).push(mem::take(recent).into());
        }
    }

    /// Replaces the entry at `index`, if there is one. The others stay shared with earlier snapshots.
    #[doc(hidden)]
    pub fn replace(&mut self, index: usize, entry: HistoryEntry) {
        if index >= self.len() {
            return;
        }
        let Entries { blocks, recent, of_searches } = Arc::make_mut(&mut self.0);
        *of_searches = Arc::default();
        let block = Arc::make_mut(blocks).get_mut(index / BLOCK).map_or(&mut **recent, Arc::make_mut);
        block[index % BLOCK] = Arc::new(entry);
    }

    /// The entries after those that this history shares with `earlier`: all of them, unless it grew from that one.
    #[doc(hidden)]
    pub fn since(&self, earlier: &Self) -> impl Iterator<Item = &HistoryEntry> {
        let (ours, theirs) = (&self.0.blocks, &earlier.0.blocks);
        let same_blocks = if Arc::ptr_eq(ours, theirs) {
            ours.len()
        } else {
            ours.iter().zip(theirs.iter()).take_while(|(ours, theirs)| Arc::ptr_eq(ours, theirs)).count()
        };
        let start = same_blocks * BLOCK;
        let shared = start..self.len().min(earlier.len());
        let same = shared.take_while(|&index| std::ptr::eq(self.entry(index), earlier.entry(index))).count();
        (start + same..self.len()).map(|index| self.entry(index))
    }

    /// A value computed once for each `key` from the outputs of the searches so far, such as a provider's form of
    /// their hits. It is shared with later snapshots until the next search, and is freed with the last of them.
    pub fn derived_from_searches<K, T>(&self, key: &K, derive: impl FnOnce(&[&HistoryEntry]) -> T) -> Arc<T>
    where
        K: Clone + PartialEq + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        let is_search = |entry: &&HistoryEntry| entry.item.output_kind() == Some(PayloadKind::ToolSearch);
        self.0.of_searches.get(key, || derive(&self.iter().filter(is_search).collect::<Vec<_>>()))
    }

    /// The entries, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &HistoryEntry> + ExactSizeIterator + Clone {
        (0..self.len()).map(|index| self.entry(index))
    }

    /// The entries' items: the `input` of a request.
    pub fn items(&self) -> impl DoubleEndedIterator<Item = &ResponseItem> + ExactSizeIterator + Clone {
        self.iter().map(|entry| &entry.item)
    }

    /// The entry at `index`.
    pub fn get(&self, index: usize) -> Option<&HistoryEntry> {
        (index < self.len()).then(|| self.entry(index))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.blocks.len() * BLOCK + self.0.recent.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `index` must be less than the length.
    #[inline]
    fn entry(&self, index: usize) -> &HistoryEntry {
        let block = self.0.blocks.get(index / BLOCK).map_or(&*self.0.recent, |block| block);
        &block[index % BLOCK]
    }
}

impl PartialEq for History {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().eq(other.iter())
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// A list of its entries.
impl Serialize for History {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<HistoryEntry>::deserialize(deserializer).map(Self::from_iter)
    }
}

impl<E: Into<HistoryEntry>> Extend<E> for History {
    fn extend<I: IntoIterator<Item = E>>(&mut self, entries: I) {
        entries.into_iter().for_each(|entry| self.push(entry));
    }
}

impl<E: Into<HistoryEntry>> FromIterator<E> for History {
    fn from_iter<I: IntoIterator<Item = E>>(entries: I) -> Self {
        let mut history = Self::new();
        history.extend(entries);
        history
    }
}

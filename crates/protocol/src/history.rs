use std::sync::Arc;
use std::{fmt, mem};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::carried::{Carried, Shelf};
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
pub struct History {
    entries: Arc<Entries>,
    /// Shared by all snapshots. Each piece of work has the entries that it was done on.
    work: Arc<Shelf>,
}

/// Every step adds to a history while it holds a snapshot. In blocks, that copies only the pointers in `recent`.
#[derive(Clone, Default)]
struct Entries {
    /// Each holds exactly `BLOCK` entries.
    blocks: Arc<Vec<Arc<[Arc<HistoryEntry>]>>>,
    /// Fewer than `BLOCK`.
    recent: Vec<Arc<HistoryEntry>>,
    /// The outputs of our searches, which are among the entries too.
    searches: Arc<Vec<Arc<HistoryEntry>>>,
    /// Replaced whenever the outputs of searches change.
    of_searches: Arc<Derived<2>>,
}

const BLOCK: usize = 64;

impl Entries {
    fn len(&self) -> usize {
        self.blocks.len() * BLOCK + self.recent.len()
    }

    /// `index` must be less than the length.
    #[inline]
    fn at(&self, index: usize) -> &Arc<HistoryEntry> {
        let block = self.blocks.get(index / BLOCK).map_or(&*self.recent, |block| block);
        &block[index % BLOCK]
    }

    /// How many entries at the start are the very same in both.
    fn shared_with(&self, other: &Self) -> usize {
        let (ours, theirs) = (&self.blocks, &other.blocks);
        let same_blocks = if Arc::ptr_eq(ours, theirs) {
            ours.len()
        } else {
            ours.iter().zip(theirs.iter()).take_while(|(ours, theirs)| Arc::ptr_eq(ours, theirs)).count()
        };
        let rest = same_blocks * BLOCK..self.len().min(other.len());
        rest.start + rest.take_while(|&index| Arc::ptr_eq(self.at(index), other.at(index))).count()
    }
}

impl History {
    /// An empty conversation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry at the end.
    pub fn push(&mut self, entry: impl Into<HistoryEntry>) {
        self.push_shared(Arc::new(entry.into()));
    }

    /// Adds an entry that [another history](Self::shared_from) may hold too.
    pub fn push_shared(&mut self, entry: Arc<HistoryEntry>) {
        let Entries { blocks, recent, searches, of_searches } = Arc::make_mut(&mut self.entries);
        if entry.item.output_kind() == Some(PayloadKind::ToolSearch) {
            Arc::make_mut(searches).push(Arc::clone(&entry));
            *of_searches = Arc::default();
        }
        recent.push(entry);
        if recent.len() == BLOCK {
            Arc::make_mut(blocks).push(mem::take(recent).into());
        }
    }

    /// The entries from `start` on, in the form in which histories share them.
    pub fn shared_from(
        &self,
        start: usize,
    ) -> impl DoubleEndedIterator<Item = &Arc<HistoryEntry>> + ExactSizeIterator + Clone {
        (start..self.len()).map(|index| self.entries.at(index))
    }

    /// The entries after those that this history shares with `earlier`: all of them, unless it grew from that one.
    pub fn since(&self, earlier: &Self) -> impl Iterator<Item = &HistoryEntry> {
        self.shared_from(self.entries.shared_with(&earlier.entries)).map(|entry| &**entry)
    }

    /// A copy that will grow apart from this one, and so [carries](Self::carry) work of its own.
    #[must_use]
    pub fn fork(&self) -> Self {
        Self { entries: Arc::clone(&self.entries), work: Arc::default() }
    }

    /// Takes up `work` where it was left under this key and type, so that a step costs only what is new in it.
    ///
    /// It starts from nothing unless this history begins with the entries that the work has covered. The work is
    /// freed with the history's last snapshot, so it must not hold one.
    pub fn carry<K, T, R>(&self, key: &K, work: impl FnOnce(&mut Carried<T>) -> R) -> R
    where
        K: Clone + PartialEq + Send + 'static,
        T: Default + Send + 'static,
    {
        let fresh = || Box::new((key.clone(), (Carried::default(), Arc::clone(&self.entries))));
        let mut slot = self.work.take(key).unwrap_or_else(fresh);
        let (carried, done_on) = &mut slot.1;
        let earlier = mem::replace(done_on, Arc::clone(&self.entries));
        if self.entries.shared_with(&earlier) < carried.entries {
            *carried = Carried::default();
        }
        let result = work(carried);
        self.work.put(slot);
        result
    }

    /// Folds every entry into a value, which is [carried](Self::carry) so that only new entries are read.
    ///
    /// ```
    /// use toolyard_protocol::{History, ResponseItem};
    ///
    /// let calls = |history: &History| {
    ///     history.fold(&"calls", |count: &mut usize, entry| *count += usize::from(entry.item.call_kind().is_some()))
    /// };
    /// let mut history = History::from_iter([ResponseItem::user("What time is it?")]);
    /// assert_eq!(calls(&history), 0);
    /// history.push(ResponseItem::function_call("c1", "clock", "{}"));
    /// assert_eq!(calls(&history), 1);
    /// ```
    pub fn fold<K, T>(&self, key: &K, mut add: impl FnMut(&mut T, &Arc<HistoryEntry>)) -> T
    where
        K: Clone + PartialEq + Send + 'static,
        T: Clone + Default + Send + 'static,
    {
        self.carry(key, |folded: &mut Carried<T>| {
            self.shared_from(folded.entries).for_each(|entry| add(&mut folded.value, entry));
            folded.entries = self.len();
            folded.value.clone()
        })
    }

    /// A value computed once for each `key` from the outputs of the searches so far, such as a provider's form of
    /// their hits. It is shared with later snapshots until the next search, and is freed with the last of them.
    pub fn derived_from_searches<K, T>(&self, key: &K, derive: impl FnOnce(&[&HistoryEntry]) -> T) -> Arc<T>
    where
        K: Clone + PartialEq + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        let Entries { searches, of_searches, .. } = &*self.entries;
        of_searches.get(key, || derive(&searches.iter().map(|entry| &**entry).collect::<Vec<_>>()))
    }

    /// The entries, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &HistoryEntry> + ExactSizeIterator + Clone {
        self.shared_from(0).map(|entry| &**entry)
    }

    /// The entries' items: the `input` of a request.
    pub fn items(&self) -> impl DoubleEndedIterator<Item = &ResponseItem> + ExactSizeIterator + Clone {
        self.iter().map(|entry| &entry.item)
    }

    /// The entry at `index`.
    pub fn get(&self, index: usize) -> Option<&HistoryEntry> {
        (index < self.len()).then(|| &**self.entries.at(index))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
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

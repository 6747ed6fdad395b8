use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ResponseItem;

record! {
    /// An item, with what the wire cannot carry.
    #[derive(Serialize, Deserialize)]
    pub struct HistoryEntry {
        /// The item.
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

impl From<ResponseItem> for HistoryEntry {
    fn from(item: ResponseItem) -> Self {
        Self::new(item)
    }
}

/// A conversation. A clone is a snapshot, and copies no entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct History(Arc<Vec<Arc<HistoryEntry>>>);

impl History {
    /// An empty conversation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry at the end.
    pub fn push(&mut self, entry: impl Into<HistoryEntry>) {
        Arc::make_mut(&mut self.0).push(Arc::new(entry.into()));
    }

    /// Replaces the entry at `index`, if there is one. The others stay shared with earlier snapshots.
    #[doc(hidden)]
    pub fn replace(&mut self, index: usize, entry: HistoryEntry) {
        if let Some(place) = Arc::make_mut(&mut self.0).get_mut(index) {
            *place = Arc::new(entry);
        }
    }

    /// The entries, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &HistoryEntry> + ExactSizeIterator + Clone {
        self.0.iter().map(|entry| &**entry)
    }

    /// The entries' items: the `input` of a request.
    pub fn items(&self) -> impl DoubleEndedIterator<Item = &ResponseItem> + ExactSizeIterator + Clone {
        self.iter().map(|entry| &entry.item)
    }

    /// The entry at `index`.
    pub fn get(&self, index: usize) -> Option<&HistoryEntry> {
        self.0.get(index).map(|entry| &**entry)
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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

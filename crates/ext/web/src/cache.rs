//! A thread's latest pages, so that line and link numbers keep their meaning between calls.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use toolyard_base::lock;
use url::Url;

use crate::page::Page;

const MAX_PAGES: usize = 64;

/// The most recently used first.
#[derive(Default)]
pub(crate) struct Cache(Mutex<VecDeque<Entry>>);

struct Entry {
    /// The URL before any redirect.
    asked: Url,
    page: Arc<Page>,
    bytes: usize,
}

impl Cache {
    pub(crate) fn get(&self, url: &Url) -> Option<Arc<Page>> {
        let mut entries = lock(&self.0);
        let index = entries.iter().position(|entry| entry.asked == *url || entry.page.url == *url)?;
        let entry = entries.remove(index)?;
        let page = Arc::clone(&entry.page);
        entries.push_front(entry);
        Some(page)
    }

    pub(crate) fn pages(&self) -> Vec<Arc<Page>> {
        let entries = lock(&self.0);
        entries.iter().map(|entry| Arc::clone(&entry.page)).collect()
    }

    /// The newest page stays whatever its size, or it could not be paged.
    pub(crate) fn insert(&self, asked: Url, page: Arc<Page>, max_bytes: usize) {
        let mut total = page.bytes();
        let new = Entry { asked, page, bytes: total };
        let mut entries = lock(&self.0);
        entries.retain(|old| old.asked != new.asked && old.page.url != new.page.url);
        entries.truncate(MAX_PAGES - 1);
        entries.retain(|old| {
            total += old.bytes;
            total <= max_bytes
        });
        entries.push_front(new);
    }
}

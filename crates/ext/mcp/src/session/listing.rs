//! Reads every page of a server's tools, however the server pages them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use toolyard_extension_api::Json;

use super::client::Client;
use super::error::SessionError;
use super::outgoing::Params;
use super::wire::Extras;
use crate::json::{off_worker, pick};

const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 100_000;
/// All pages together may be as large as this many messages.
const MAX_FULL_PAGES: usize = 8;

/// What all the pages came to.
#[derive(Default)]
pub(crate) struct Listed {
    /// By name, so that a server that shuffles its tools does not seem to change them.
    pub(crate) tools: Vec<Json>,
    pub(crate) warnings: Vec<String>,
    /// The shortest `ttlMs` of any page.
    pub(crate) ttl: Option<Duration>,
}

pub(super) fn page(cursor: Option<String>) -> Params {
    Vec::from_iter(cursor.map(|cursor| ("cursor", cursor.as_str().into())))
}

#[derive(Default)]
struct Pages {
    tools: BTreeMap<String, Json>,
    nameless: usize,
    repeated: BTreeSet<String>,
    ttl: Option<Duration>,
    cursors: HashSet<String>,
    bytes: usize,
    /// Why the listing was not read to its end.
    stopped: Option<String>,
}

pub(super) async fn tools(client: &Client) -> Result<Listed, SessionError> {
    let max_bytes = client.inbox().limits.message_bytes.saturating_mul(MAX_FULL_PAGES);
    let (mut pages, mut cursor) = (Pages::default(), None);
    loop {
        let result = client.complete("tools/list", page(cursor), Extras::default()).await?;
        let reading = off_worker(result.text().len(), move || {
            pages.add(&result, max_bytes).map(|cursor| (pages, cursor))
        });
        (pages, cursor) = reading.await?;
        if cursor.is_none() {
            break;
        }
    }
    let Pages { tools, nameless, repeated, ttl, stopped, .. } = pages;
    let mut warnings = Vec::from_iter(
        stopped.map(|why| format!("the listing {why}, so it was stopped there and tools may be missing")),
    );
    if nameless > 0 {
        warnings.push(format!("skipped listed tools that have no name: {nameless}"));
    }
    if !repeated.is_empty() {
        let names = client.inbox().quote(&Vec::from_iter(repeated).join("`, `"));
        warnings.push(format!("listed more than once, and only the first is kept: `{names}`"));
    }
    Ok(Listed { tools: tools.into_values().collect(), warnings, ttl })
}

impl Pages {
    /// Gives the cursor of the next page, if one is to be read.
    fn add(&mut self, page: &Json, max_bytes: usize) -> Result<Option<String>, SessionError> {
        let [listed, ttl, next] = pick(page.view(), ["tools", "ttlMs", "nextCursor"]);
        if !listed.is_array() {
            return Err(SessionError::Rpc("the server's result for tools/list has no `tools` array".into()));
        }
        // The cast makes zero of a negative number, as the specification asks.
        let stated = ttl.as_f64().map(|millis| Duration::from_millis(millis as u64));
        self.ttl = self.ttl.into_iter().chain(stated).min();
        self.bytes += page.text().len();
        for tool in listed.items() {
            let is_full = self.tools.len() == MAX_TOOLS;
            let name = tool.at("name").as_str().filter(|name| !name.is_empty());
            match name.map(|name| self.tools.entry(name.into_owned())) {
                None => self.nameless += 1,
                Some(Entry::Occupied(first)) => _ = self.repeated.insert(first.key().clone()),
                Some(Entry::Vacant(_)) if is_full => {
                    self.stopped = Some(format!("went past the limit of {MAX_TOOLS} tools"));
                    return Ok(None);
                }
                Some(Entry::Vacant(place)) => _ = place.insert(tool.into()),
            }
        }
        // Cursors are opaque: an empty one is still a cursor.
        let Some(next) = next.as_str().map(String::from) else { return Ok(None) };
        self.stopped = if !self.cursors.insert(next.clone()) {
            Some("repeated a cursor".to_owned())
        } else if self.cursors.len() >= MAX_PAGES {
            Some(format!("went past the limit of {MAX_PAGES} pages"))
        } else if self.bytes > max_bytes {
            Some(format!(
                "went past the limit of {max_bytes} bytes ({MAX_FULL_PAGES} times max_message_bytes)"
            ))
        } else {
            None
        };
        Ok(self.stopped.is_none().then_some(next))
    }
}

//! Reads every page of a server's tools, however the server pages them.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::SessionError;
use super::client::{Client, Extras};

const MAX_PAGES: usize = 1000;
const MAX_TOOLS: usize = 100_000;

/// What all the pages came to.
#[derive(Default)]
pub(crate) struct Listed {
    /// By name, so that a server that shuffles its tools does not seem to change them.
    pub(crate) tools: Vec<Value>,
    pub(crate) warnings: Vec<String>,
    /// The shortest `ttlMs` of any page.
    pub(crate) ttl: Option<Duration>,
}

pub(super) fn page(cursor: Option<String>) -> Value {
    cursor.map_or_else(|| json!({}), |cursor| json!({ "cursor": cursor }))
}

pub(super) async fn tools(client: &Client) -> Result<Listed, SessionError> {
    let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
    let (mut cursor, mut nameless, mut repeated) = (None, 0, Vec::new());
    let mut ttl = None;
    let stopped = loop {
        let mut result = client.complete("tools/list", page(cursor), Extras::default()).await?;
        let Value::Array(listed) = result["tools"].take() else {
            return Err(SessionError::Rpc("the server's result for tools/list has no `tools` array".into()));
        };
        // The cast makes zero of a negative number, as the specification asks.
        let stated = result["ttlMs"].as_f64().map(|millis| Duration::from_millis(millis as u64));
        ttl = ttl.into_iter().chain(stated).min();
        for tool in listed {
            match tool["name"].as_str().filter(|name| !name.is_empty()) {
                None => nameless += 1,
                Some(name) if !names.insert(name.to_owned()) => repeated.push(name.to_owned()),
                Some(_) => tools.push(tool),
            }
        }
        // Cursors are opaque: an empty one is still a cursor.
        let Value::String(next) = result["nextCursor"].take() else { break None };
        if !cursors.insert(next.clone()) {
            break Some("repeated a cursor".to_owned());
        } else if cursors.len() >= MAX_PAGES {
            break Some(format!("went past the limit of {MAX_PAGES} pages"));
        } else if tools.len() >= MAX_TOOLS {
            break Some(format!("went past the limit of {MAX_TOOLS} tools"));
        }
        cursor = Some(next);
    };
    let mut warnings = Vec::from_iter(
        stopped.map(|why| format!("the listing {why}, so it was stopped there and tools may be missing")),
    );
    if nameless > 0 {
        warnings.push(format!("skipped listed tools that have no name: {nameless}"));
    }
    if !repeated.is_empty() {
        repeated.sort();
        repeated.dedup();
        let names = client.inbox.quote(&repeated.join("`, `"));
        warnings.push(format!("listed more than once, and only the first is kept: `{names}`"));
    }
    tools.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
    Ok(Listed { tools, warnings, ttl })
}

//! A prompt cache with no minimum size and no expiry, so that what it serves is an upper bound.

use std::collections::HashSet;

use super::api::Incoming;
use super::segment::{Segment, digest};

/// How many blocks before a marker Claude looks for a stored prefix.
const CLAUDE_LOOKS_BACK: usize = 20;

#[derive(Default)]
pub(super) struct Cache(HashSet<u64>);

/// What one request reads from the cache, and what it adds if it is answered.
pub(super) struct Lookup {
    pub(super) read: u64,
    pub(super) written: u64,
    stored: Vec<u64>,
}

impl Cache {
    /// `by_markers` is whether only marked prefixes are stored.
    pub(super) fn look_up(
        &self,
        request: &Incoming<'_>,
        segments: &[&Segment<'_>],
        by_markers: bool,
    ) -> Lookup {
        let start = (digest(request.name), 0);
        let prefixes = segments.iter().scan(start, |prefix, segment| {
            *prefix = (digest((prefix.0, segment.digest)), prefix.1 + segment.tokens);
            Some(*prefix)
        });
        let prefixes: Vec<(u64, u64)> = prefixes.collect();
        let (body, last) = (request.body.value, segments.len().checked_sub(1));
        let marked = (0..segments.len()).filter(|&index| segments[index].marked);
        let (ends, reach, bills_writes): (Vec<usize>, _, _) = if by_markers {
            let automatic = last.filter(|_| !body["cache_control"].is_null());
            (marked.chain(automatic).collect(), CLAUDE_LOOKS_BACK, true)
        } else if request.model.gpt_in((5, 6)..) {
            let opening = segments.iter().take_while(|segment| segment.is_system()).count().checked_sub(1);
            let implicit = opening.into_iter().chain(last);
            let implicit = implicit.filter(|_| body["prompt_cache_options"]["mode"] != "explicit");
            (marked.chain(implicit).collect(), usize::MAX, true)
        } else {
            ((0..segments.len()).collect(), 0, false)
        };
        let candidates = ends.iter().flat_map(|&end| &prefixes[end.saturating_sub(reach)..=end]);
        let hits = candidates.filter(|(key, _)| self.0.contains(key));
        let read = hits.map(|(_, tokens)| *tokens).max().unwrap_or(0);
        let longest = ends.iter().map(|&end| prefixes[end].1).max().filter(|_| bills_writes);
        let stored = ends.iter().map(|&end| prefixes[end].0).collect();
        Lookup { read, written: longest.map_or(0, |tokens| tokens - read), stored }
    }

    pub(super) fn store(&mut self, lookup: Lookup) {
        self.0.extend(lookup.stored);
    }
}

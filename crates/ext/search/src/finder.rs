use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use crate::names::{Names, in_query};
use crate::{Document, Index, Part, Ranker};

pub(crate) const DEFAULT_LIMIT: usize = 8;

/// Searches a fixed set of tools: those that a query names come first, then the ranker's matches.
///
/// Equal scores go by namespace and name. Both building and searching block.
pub struct Finder {
    parts: Vec<Part>,
    /// For each part, the place of its first tool and its names.
    names: Vec<(usize, Arc<Names>)>,
    len: usize,
    index: Box<dyn Index>,
}

impl Finder {
    /// Indexes the tools.
    pub fn new(ranker: &dyn Ranker, documents: impl Into<Arc<[Document]>>) -> Self {
        Self::of_parts(ranker, vec![Part::new(documents.into())])
    }

    pub(crate) fn of_parts(ranker: &dyn Ranker, parts: Vec<Part>) -> Self {
        let (mut names, mut len) = (Vec::with_capacity(parts.len()), 0);
        for part in &parts {
            names.push((len, part.derived(Names::new)));
            len += part.documents().len();
        }
        Self { index: ranker.index_parts(&parts), parts, names, len }
    }

    fn document(&self, place: usize) -> &Document {
        let part = self.names.partition_point(|(start, _)| *start <= place) - 1;
        &self.parts[part].documents()[place - self.names[part].0]
    }

    /// At most `limit` tools, best first. With `None`, 8, or one for each name in the query if that is more.
    pub fn find(&self, query: &str, limit: impl Into<Option<usize>>) -> Vec<&Document> {
        self.places(query, limit.into()).into_iter().map(|place| self.document(place)).collect()
    }

    pub(crate) fn places(&self, query: &str, limit: Option<usize>) -> Vec<usize> {
        if query.trim().is_empty() {
            return Vec::new();
        }
        let mut scores = self.index.scores(query);
        scores.resize(self.len, 0.0);
        let name = |place: usize| self.document(place).name();
        let better = |a: &usize, b: &usize| {
            let tie = |place| (name(place).namespace(), name(place).name(), place);
            scores[*b].total_cmp(&scores[*a]).then_with(|| tie(*a).cmp(&tie(*b)))
        };

        let named = in_query(&self.names, query);
        let limit = limit.unwrap_or(DEFAULT_LIMIT.max(named.len()));
        let mut exact = Vec::new();
        for (word, mut holders) in named {
            let respelt = |place: &usize| (name(*place).name() != word, !word.ends_with(name(*place).name()));
            holders.sort_by(|a, b| respelt(a).cmp(&respelt(b)).then_with(|| better(a, b)));
            exact.extend(holders.into_iter().enumerate());
        }
        // Names take turns, so that one which many sources share cannot crowd out the next.
        exact.sort_by_key(|(turn, _)| *turn);

        let mut matches: Vec<_> = (0..scores.len()).filter(|place| scores[*place] > 0.0).collect();
        if limit < matches.len() {
            matches.select_nth_unstable_by(limit, better);
            matches.truncate(limit);
        }
        matches.sort_unstable_by(better);
        let mut seen = HashSet::new();
        let places = exact.into_iter().map(|(_, place)| place).chain(matches);
        places.filter(|place| seen.insert(*place)).take(limit).collect()
    }
}

impl fmt::Debug for Finder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Finder").field("documents", &self.len).finish_non_exhaustive()
    }
}

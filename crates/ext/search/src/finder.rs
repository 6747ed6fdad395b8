use std::cmp::Ordering;
use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use toolyard_extension_api::ToolName;

use crate::learning::{Evidence, EvidenceFile, Lesson, Ranked, today, with_evidence};
use crate::lexical::Scorer;
use crate::listing::Listing;
use crate::names::{self, Names, in_query};
use crate::sources::{NO_MATCH, catalog_directory};
use crate::terms::{pieces, terms};
use crate::{Document, Index, Part, Ranker};

pub(crate) const DEFAULT_LIMIT: usize = 8;
/// How many of the ranker's own best matches no evidence pushes out of a result, if that has room for twice as many.
const SAFE_MATCHES: usize = 2;

/// Searches a fixed set of tools: those that a query names come first, then the ranker's matches.
///
/// Equal scores go by namespace and name. Both building and searching block.
pub struct Finder {
    parts: Vec<Part>,
    /// For each part, the place of its first tool and its names.
    names: Vec<(usize, Arc<Names>)>,
    len: usize,
    index: Box<dyn Index>,
    /// What evidence is weighed by, whatever the ranker. It shares its parts with a lexical one.
    words: OnceLock<Scorer>,
    learned: Evidence,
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
        Self {
            index: ranker.index_parts(&parts),
            parts,
            names,
            len,
            words: OnceLock::new(),
            learned: Evidence::default(),
        }
    }

    /// Ranks from now on as if this search had led to a call of this tool. Says whether it has that tool.
    pub fn learn(&mut self, query: &str, tool: &ToolName) -> bool {
        let is_known = self.place(tool).is_some();
        if is_known {
            self.learned.learn(&Lesson::new(query, tool), today());
        }
        is_known
    }

    /// Replaces what it has learned by what a [`Search`](crate::Search::learn_in) keeps in this folder, for threads
    /// that have no tenant. It only reads.
    pub fn recall(&mut self, folder: impl AsRef<Path>) -> io::Result<()> {
        self.learned = EvidenceFile::new(folder.as_ref(), None).read()?;
        Ok(())
    }

    /// At most `limit` tools, best first. With `None`, 8, or one for each name in the query if that is more.
    ///
    /// `SOURCE.*` lists a source's tools by name, and `SOURCE.* from 9` does so from the ninth.
    pub fn find(&self, query: &str, limit: impl Into<Option<usize>>) -> Vec<&Document> {
        self.find_with_note(query, limit).0
    }

    /// Also gives what `tool_search` says beside them: the sources after a miss, or where a listing stands.
    pub fn find_with_note(
        &self,
        query: &str,
        limit: impl Into<Option<usize>>,
    ) -> (Vec<&Document>, Option<String>) {
        let limit = limit.into();
        let documents = || self.parts.iter().flat_map(|part| part.documents().iter());
        let directory = |skip| catalog_directory(documents(), skip);
        let tools = || documents().map(|it| (it, it.listed_under(), it.name())).collect();
        if let Some(listing) = Listing::parse(query, limit.unwrap_or(DEFAULT_LIMIT), tools) {
            let page: Vec<&Document> = listing.page().copied().collect();
            let note = listing.note("These are", page.len(), directory);
            return (page, Some(note));
        }
        let places = self.places(query, limit, &self.learned);
        let note = places.is_empty().then(|| format!("{NO_MATCH} {}", directory(0)));
        (places.into_iter().map(|place| self.document(place)).collect(), note)
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Whether the query has no words besides tools' names.
    pub(crate) fn only_names(&self, query: &str) -> bool {
        let named = in_query(&self.names, query);
        let rest = named.iter().fold(query.to_owned(), |rest, (name, _)| rest.replace(name, " "));
        pieces(&rest).all(|piece| terms(piece).is_empty())
    }

    pub(crate) fn places(&self, query: &str, limit: Option<usize>, learned: &Evidence) -> Vec<usize> {
        if query.trim().is_empty() {
            return Vec::new();
        }
        let mut cold = self.index.scores(query);
        cold.resize(self.len, 0.0);
        let examples: Vec<_> = self.parts.iter().map(|part| part.derived(Evidence::of_examples)).collect();
        let evidence: Vec<_> = examples.iter().map(Arc::as_ref).chain([learned]).collect();
        let warm = with_evidence(self, &evidence, query, &cold);
        let scores = warm.as_ref().unwrap_or(&cold);

        let name = |place: usize| self.document(place).name();
        let named = in_query(&self.names, query);
        let limit = limit.unwrap_or(DEFAULT_LIMIT.max(named.len()));
        let mut exact = Vec::new();
        for (word, mut holders) in named {
            let respelt = |place: &usize| (name(*place).name() != word, !word.ends_with(name(*place).name()));
            holders.sort_by(|a, b| respelt(a).cmp(&respelt(b)).then_with(|| self.order(scores, *a, *b)));
            exact.extend(holders.into_iter().enumerate());
        }
        // Names take turns, so that one which many sources share cannot crowd out the next.
        exact.sort_by_key(|(turn, _)| *turn);

        let matches = self.best(scores, limit);
        let mut seen = HashSet::new();
        let places = exact.iter().map(|(_, place)| *place).chain(matches);
        let mut places: Vec<_> = places.filter(|place| seen.insert(*place)).take(limit).collect();
        if warm.is_some() {
            let safe = self.best(&cold, SAFE_MATCHES.min(limit / 2));
            let is_unsafe =
                |place: &usize| !safe.contains(place) && exact.iter().all(|(_, named)| named != place);
            for place in &safe {
                if !places.contains(place)
                    && let Some(last) = places.iter().rposition(is_unsafe)
                {
                    places.remove(last);
                    places.push(*place);
                }
            }
        }
        places
    }

    fn best(&self, scores: &[f32], limit: usize) -> Vec<usize> {
        let better = |a: &usize, b: &usize| self.order(scores, *a, *b);
        let mut matches: Vec<_> = (0..scores.len()).filter(|place| scores[*place] > 0.0).collect();
        if limit < matches.len() {
            matches.select_nth_unstable_by(limit, better);
            matches.truncate(limit);
        }
        matches.sort_unstable_by(better);
        matches
    }

    fn order(&self, scores: &[f32], a: usize, b: usize) -> Ordering {
        let tie = |place| (self.document(place).name(), place);
        scores[b].total_cmp(&scores[a]).then_with(|| tie(a).cmp(&tie(b)))
    }
}

impl Ranked for Finder {
    fn place(&self, tool: &ToolName) -> Option<usize> {
        names::like(&self.names, tool).find(|place| self.document(*place).name() == tool)
    }

    fn document(&self, place: usize) -> &Document {
        let part = self.names.partition_point(|(start, _)| *start <= place) - 1;
        &self.parts[part].documents()[place - self.names[part].0]
    }

    fn words(&self) -> &Scorer {
        self.words.get_or_init(|| Scorer::new(&self.parts))
    }
}

impl fmt::Debug for Finder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Finder").field("documents", &self.len).finish_non_exhaustive()
    }
}

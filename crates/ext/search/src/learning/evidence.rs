//! For each tool, a weight for the hash of each word that has led to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use toolyard_base::fnv1a;
use toolyard_extension_api::ToolName;

use crate::Document;
use crate::lexical::start;
use crate::terms::{pieces, prefix, terms};

const MAX_TOOLS: usize = 2000;
const MAX_WORDS: usize = 128 * 1024;
/// A word's first letters count as a word of their own, here and below.
const MAX_WORDS_OF_TOOL: usize = 320;
const MAX_WORDS_OF_QUERY: usize = 128;
const MAX_QUERY_BYTES: usize = 2048;
/// A longer run of letters is more likely a key than a word.
const MAX_LETTERS: usize = 24;
const HALF_LIFE_DAYS: f32 = 60.0;
const FORGOTTEN: f32 = 0.1;
/// Of a search that did not find the tool, but may have meant it.
pub(super) const GUESS_WEIGHT: f32 = 0.5;

/// A term's hash. It is short, so that countless rare strings share each value.
pub(crate) type Word = u32;

/// It is part of the file's format.
pub(super) fn hash(text: &str) -> u64 {
    fnv1a(text.bytes())
}

pub(super) fn word(term: &str) -> Word {
    let hash = hash(term);
    ((hash ^ (hash >> 24) ^ (hash >> 48)) & 0xff_ffff) as Word
}

/// The distinct terms of a query that may be remembered. Numbers and ids say nothing of a tool, and much of a user.
pub(super) fn plain_terms(query: &str) -> Vec<String> {
    let is_plain = |piece: &&str| {
        !piece.contains(char::is_numeric) && piece.bytes().filter(u8::is_ascii).count() <= MAX_LETTERS
    };
    let all = pieces(start(query, MAX_QUERY_BYTES)).filter(is_plain).flat_map(terms);
    let mut terms: Vec<_> = all.flat_map(|term| [prefix(&term), term]).take(MAX_WORDS_OF_QUERY).collect();
    terms.sort_unstable();
    terms.dedup();
    terms
}

pub(super) fn words(query: &str) -> Arc<[Word]> {
    let mut words: Vec<_> = plain_terms(query).iter().map(|term| word(term)).collect();
    words.sort_unstable();
    words.dedup();
    words.into()
}

/// Days since 1970.
pub(crate) fn today() -> u32 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| (since.as_secs() / 86_400) as u32)
}

/// That a search has led to a tool. A negative weight takes an earlier lesson back.
#[derive(Clone)]
pub(crate) struct Lesson {
    pub(super) tool: ToolName,
    pub(super) words: Arc<[Word]>,
    pub(super) weight: f32,
}

impl Lesson {
    pub(crate) fn new(query: &str, tool: &ToolName) -> Self {
        Self { tool: tool.clone(), words: words(query), weight: 1.0 }
    }
}

/// All that has led to one tool. It does not keep which words came together.
#[derive(Clone, Default)]
pub(super) struct Bag {
    /// When it last changed. The weights are those of that day.
    pub(super) day: u32,
    /// The weight of all its words, with those that it had no room for.
    pub(super) total: f32,
    /// In order.
    pub(super) words: Vec<(Word, f32)>,
}

impl Bag {
    /// What is left of a weight by `today`.
    pub(super) fn fading(&self, today: u32) -> f32 {
        0.5_f32.powf(today.saturating_sub(self.day) as f32 / HALF_LIFE_DAYS)
    }

    pub(super) fn weight(&self, word: Word, fading: f32) -> f32 {
        let found = self.words.binary_search_by_key(&word, |(word, _)| *word);
        found.ok().map(|at| self.words[at].1 * fading).filter(|weight| *weight >= FORGOTTEN).unwrap_or(0.0)
    }

    fn add(&mut self, lesson: &Lesson, today: u32) {
        let fading = self.fading(today);
        self.words.iter_mut().for_each(|(_, weight)| *weight *= fading);
        self.total = (self.total * fading + lesson.weight * lesson.words.len() as f32).max(0.0);
        self.day = today;
        for word in lesson.words.iter() {
            match self.words.binary_search_by_key(word, |(word, _)| *word) {
                Ok(at) => self.words[at].1 += lesson.weight,
                Err(at) => self.words.insert(at, (*word, lesson.weight)),
            }
        }
        self.trim(&lesson.words);
    }

    /// Keeps the weightiest words, and among equals the `fresh` ones.
    pub(super) fn trim(&mut self, fresh: &[Word]) {
        self.words.retain(|(_, weight)| *weight >= FORGOTTEN);
        if self.words.len() > MAX_WORDS_OF_TOOL {
            let is_old = |word| fresh.binary_search(&word).is_err();
            self.words.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| is_old(a.0).cmp(&is_old(b.0))));
            self.words.truncate(MAX_WORDS_OF_TOOL);
        }
        self.words.sort_unstable_by_key(|(word, _)| *word);
        self.words.dedup_by_key(|(word, _)| *word);
        self.words.shrink_to_fit();
    }
}

#[derive(Clone, Default)]
pub(crate) struct Evidence {
    bags: BTreeMap<ToolName, Bag>,
    words: usize,
}

impl Evidence {
    /// Of the tools' example queries, which never fade.
    pub(crate) fn of_examples(documents: &[Document]) -> Self {
        let mut evidence = Self::default();
        for document in documents {
            for query in &document.example_queries {
                evidence.add(&Lesson::new(query, document.name()), u32::MAX);
            }
        }
        evidence
    }

    /// Leaves out what has faded by `today`.
    pub(super) fn of_bags(bags: impl Iterator<Item = (ToolName, Bag)>, today: u32) -> Self {
        let alive = bags.filter_map(|(tool, mut bag)| {
            let fading = bag.fading(today);
            bag.words.retain(|(_, weight)| weight * fading >= FORGOTTEN);
            bag.trim(&[]);
            // A clock that was once ahead must not keep it for ever.
            bag.day = bag.day.min(today);
            (!bag.words.is_empty()).then_some((tool, bag))
        });
        let bags: BTreeMap<_, _> = alive.collect();
        let mut evidence = Self { words: bags.values().map(|bag| bag.words.len()).sum(), bags };
        evidence.bound(None);
        evidence
    }

    pub(super) fn bags(&self) -> impl Iterator<Item = (&ToolName, &Bag)> {
        self.bags.iter()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bags.is_empty()
    }

    pub(crate) fn learn(&mut self, lesson: &Lesson, today: u32) {
        self.add(lesson, today);
        self.bound(Some(&lesson.tool));
    }

    fn add(&mut self, lesson: &Lesson, today: u32) {
        let mut bag = self.bags.remove(&lesson.tool).unwrap_or_default();
        self.words -= bag.words.len();
        bag.add(lesson, today);
        self.words += bag.words.len();
        if !bag.words.is_empty() {
            self.bags.insert(lesson.tool.clone(), bag);
        }
    }

    /// Drops the tools that were used longest ago. It makes a tenth more room than it needs, and so seldom sorts.
    fn bound(&mut self, spared: Option<&ToolName>) {
        if self.bags.len() <= MAX_TOOLS && self.words <= MAX_WORDS {
            return;
        }
        let others = self.bags.iter().filter(|(tool, _)| Some(*tool) != spared);
        let mut by_age: Vec<_> = others.map(|(tool, bag)| (bag.day, bag.total, tool.clone())).collect();
        by_age.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        while (self.bags.len() > MAX_TOOLS / 10 * 9 || self.words > MAX_WORDS / 10 * 9)
            && let Some((.., tool)) = by_age.pop()
        {
            self.words -= self.bags.remove(&tool).map_or(0, |bag| bag.words.len());
        }
    }
}

//! A thread's last searches, and which of them a call speaks for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use toolyard_extension_api::{StepContext, ToolName};

use super::evidence::{GUESS_WEIGHT, Lesson, Word};
use crate::Part;

const MAX_SEARCHES: usize = 16;
const MAX_AGE: Duration = Duration::from_secs(30 * 60);
/// How many failed tries before a call count too.
const MAX_TRIES: usize = 2;

#[derive(Default)]
pub(super) struct RecentSearches(VecDeque<Asked>);

pub(super) struct Asked {
    /// None for a search by name or a listing, which has nothing to teach.
    words: Arc<[Word]>,
    /// Best first. One that has been called leaves a gap, so that it counts once.
    hits: Vec<Option<ToolName>>,
    /// The tools that it searched, if it found none.
    missed: Vec<Part>,
    at: Instant,
    turn: String,
    /// The length of the history, which tells steps apart.
    step: usize,
    /// Whether it may be another try at the search before it.
    follows: bool,
    is_used: bool,
    /// What it has taught, as a failed try at a tool.
    guess: Option<Lesson>,
}

impl Asked {
    pub(super) fn new(
        step: &StepContext,
        words: Arc<[Word]>,
        hits: impl Iterator<Item = ToolName>,
        missed: Vec<Part>,
    ) -> Self {
        Self {
            words,
            hits: hits.map(Some).collect(),
            missed,
            at: Instant::now(),
            turn: step.turn().id().to_owned(),
            step: step.history().len(),
            follows: false,
            is_used: false,
            guess: None,
        }
    }

    fn rank(&self, tool: &ToolName) -> Option<usize> {
        self.hits.iter().position(|hit| hit.as_ref() == Some(tool))
    }

    /// Searches of one step are for different things. With no history, as in a gateway, there are no steps.
    fn is_before(&self, turn: &str, step: usize) -> bool {
        self.turn == turn && (self.step != step || step == 0)
    }

    fn has_missed(&self, tool: &ToolName) -> bool {
        self.missed.iter().flat_map(|part| part.documents().iter()).any(|document| document.name() == tool)
    }

    /// A search that found other tools and has no word of the later one was probably for something else.
    fn may_have_meant(&self, later: &Self) -> bool {
        self.hits.is_empty()
            || later.words.is_empty()
            || self.words.iter().any(|word| later.words.contains(word))
    }
}

impl RecentSearches {
    pub(super) fn push(&mut self, mut asked: Asked) {
        asked.follows = self.0.back().is_some_and(|last| last.is_before(&asked.turn, asked.step));
        if self.0.len() == MAX_SEARCHES {
            self.0.pop_front();
        }
        self.0.push_back(asked);
    }

    /// What a successful call teaches.
    pub(super) fn called(&mut self, tool: &ToolName, step: &StepContext) -> Vec<Lesson> {
        let turn = step.turn().id();
        // A search that nothing has come of may wait for the user's answer, and so for the next turn.
        let is_open = |asked: &Asked| (asked.turn == turn || !asked.is_used) && asked.at.elapsed() < MAX_AGE;
        let open = self.0.iter().enumerate().rev().filter(|(_, asked)| is_open(asked));
        let ranks = open.filter_map(|(at, asked)| Some((at, asked.rank(tool)?)));
        let is_given_up = |last: &Asked| {
            let is_earlier = is_open(last) && last.is_before(turn, step.history().len());
            is_earlier && last.guess.is_none() && last.has_missed(tool)
        };
        let mut lessons = Vec::new();
        // Several may have found it. It answers the one that ranked it best, and of those the last.
        if let Some((at, _)) = ranks.min_by_key(|(_, rank)| *rank) {
            let finder = &mut self.0[at];
            finder.is_used = true;
            lessons.push(Lesson { tool: tool.clone(), words: Arc::clone(&finder.words), weight: 1.0 });
            lessons.extend(finder.guess.take().map(|wrong| Lesson { weight: -wrong.weight, ..wrong }));
            if finder.follows && at > 0 {
                lessons.extend(self.guess(tool, at - 1, at));
            }
            for hit in self.0.iter_mut().flat_map(|asked| &mut asked.hits) {
                hit.take_if(|hit| hit == tool);
            }
        } else if self.0.back().is_some_and(is_given_up) {
            let last = self.0.len() - 1;
            lessons = self.guess(tool, last, last);
        }
        lessons.retain(|lesson| !lesson.words.is_empty());
        lessons
    }

    /// Takes the searches from `from` back as failed tries at a tool, of which the one at `last` was the last.
    fn guess(&mut self, tool: &ToolName, from: usize, last: usize) -> Vec<Lesson> {
        let mut lessons = Vec::<Lesson>::new();
        for at in (0..=from).rev() {
            let asked = &self.0[at];
            if asked.is_used || asked.guess.is_some() || !asked.may_have_meant(&self.0[last]) {
                break;
            }
            if !asked.words.is_empty() {
                // A word that the tries share is still one guess.
                let is_new = |word: &Word| lessons.iter().all(|lesson| !lesson.words.contains(word));
                let words = asked.words.iter().copied().filter(is_new).collect();
                lessons.push(Lesson { tool: tool.clone(), words, weight: GUESS_WEIGHT });
                self.0[at].guess = lessons.last().cloned();
            }
            if !self.0[at].follows || lessons.len() == MAX_TRIES {
                break;
            }
        }
        lessons
    }
}

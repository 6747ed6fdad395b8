//! A thread's last searches, and which of them a call speaks for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use toolyard_extension_api::{StepContext, ToolName};

use super::evidence::{Lesson, Word};

const MAX_SEARCHES: usize = 16;
const MAX_AGE: Duration = Duration::from_secs(30 * 60);
/// How many failed tries before a search count too, and how much.
const MAX_TRIES: usize = 2;
const TRY_WEIGHT: f32 = 0.5;

#[derive(Default)]
pub(super) struct Trail(VecDeque<Asked>);

#[derive(Clone)]
pub(super) struct Asked {
    /// None for a search by name or a listing, which has nothing to teach.
    words: Arc<[Word]>,
    /// Best first. One that has been called leaves a gap, so that it counts once.
    hits: Vec<Option<ToolName>>,
    at: Instant,
    turn: String,
    /// The length of the history, which tells steps apart.
    step: usize,
    /// Whether it may be another try at the search before it.
    follows: bool,
    is_used: bool,
    /// The tool that it is taken to have been a failed try at.
    guess: Option<ToolName>,
}

impl Asked {
    pub(super) fn new(step: &StepContext, words: Arc<[Word]>, hits: impl Iterator<Item = ToolName>) -> Self {
        Self {
            words,
            hits: hits.map(Some).collect(),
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

    /// A search that found other tools and has no word of the later one was probably for something else.
    fn may_have_meant(&self, later: &Self) -> bool {
        self.hits.is_empty()
            || later.words.is_empty()
            || self.words.iter().any(|word| later.words.contains(word))
    }

    fn lesson(&self, tool: &ToolName, weight: f32) -> Lesson {
        Lesson { tool: tool.clone(), words: Arc::clone(&self.words), weight }
    }
}

impl Trail {
    pub(super) fn push(&mut self, mut asked: Asked) {
        // Searches of one step are for different things. With no history, as in a gateway, there are no steps.
        let is_earlier =
            |last: &Asked| last.turn == asked.turn && (last.step != asked.step || last.step == 0);
        asked.follows = self.0.back().is_some_and(is_earlier);
        if self.0.len() == MAX_SEARCHES {
            self.0.pop_front();
        }
        self.0.push_back(asked);
    }

    /// What a successful call teaches.
    pub(super) fn called(&mut self, tool: &ToolName, turn: &str) -> Vec<Lesson> {
        // A search that nothing has come of may wait for the user's answer, and so for the next turn.
        let is_open = |asked: &Asked| (asked.turn == turn || !asked.is_used) && asked.at.elapsed() < MAX_AGE;
        let open = self.0.iter().enumerate().rev().filter(|(_, asked)| is_open(asked));
        let ranks = open.filter_map(|(at, asked)| Some((at, asked.rank(tool)?)));
        // Several may have found it. It answers the one that ranked it best, and of those the last.
        let Some((at, _)) = ranks.min_by_key(|(_, rank)| *rank) else { return Vec::new() };

        let finder = &mut self.0[at];
        finder.is_used = true;
        let mut lessons = vec![finder.lesson(tool, 1.0)];
        lessons.extend(finder.guess.take().map(|wrong| finder.lesson(&wrong, -TRY_WEIGHT)));

        let (mut later, mut tries) = (at, 0);
        while self.0[later].follows && later > 0 && tries < MAX_TRIES {
            later -= 1;
            let earlier = &self.0[later];
            if earlier.is_used || earlier.guess.is_some() || !earlier.may_have_meant(&self.0[at]) {
                break;
            }
            if !earlier.words.is_empty() {
                lessons.push(earlier.lesson(tool, TRY_WEIGHT));
                self.0[later].guess = Some(tool.clone());
                tries += 1;
            }
        }
        for hit in self.0.iter_mut().flat_map(|asked| &mut asked.hits) {
            hit.take_if(|hit| hit == tool);
        }
        lessons.retain(|lesson| !lesson.words.is_empty());
        lessons
    }
}

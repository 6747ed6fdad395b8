use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

const OWN_PREFIX: &str = "call_ty";

/// The call ids that a thread has used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallIds {
    /// Each id of our own making has a number up to this one.
    highest: u64,
    /// The models' own, oldest first.
    given: Recent,
}

impl CallIds {
    /// Takes the model's own id if it is free, and otherwise a new one.
    pub fn claim(&mut self, given: &str) -> String {
        let is_taken =
            number_of(given).map_or_else(|| self.given.contains(given), |number| number <= self.highest);
        let id = if is_taken || given.trim().is_empty() {
            format!("{OWN_PREFIX}{}", self.highest + 1)
        } else {
            given.to_owned()
        };
        self.note(&id);
        id
    }

    /// Marks an id as used.
    pub fn note(&mut self, id: &str) {
        match number_of(id) {
            Some(number) => self.highest = self.highest.max(number),
            None => self.given.insert(id),
        }
    }

    /// Keeps a checkpoint small. A server that repeats ids counts from its start, so the oldest are worth keeping too.
    pub(crate) fn trim(&mut self) {
        self.given.keep_ends(1000);
    }
}

/// A number too large to count on from makes an id like any other.
fn number_of(id: &str) -> Option<u64> {
    id.strip_prefix(OWN_PREFIX)?.parse().ok().filter(|number| *number < 1 << 62)
}

/// A set that knows the order in which it was filled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "VecDeque<String>", into = "VecDeque<String>")]
pub(crate) struct Recent {
    order: VecDeque<String>,
    set: BTreeSet<String>,
}

impl Recent {
    pub(crate) fn contains(&self, id: &str) -> bool {
        self.set.contains(id)
    }

    pub(crate) fn insert(&mut self, id: &str) {
        if self.set.insert(id.to_owned()) {
            self.order.push_back(id.to_owned());
        }
    }

    /// Forgets all but the first and the last `count`.
    pub(crate) fn keep_ends(&mut self, count: usize) {
        if self.order.len() > 2 * count {
            self.order.drain(count..self.order.len() - count).for_each(|id| _ = self.set.remove(&id));
        }
    }
}

impl From<VecDeque<String>> for Recent {
    fn from(order: VecDeque<String>) -> Self {
        Self { set: order.iter().cloned().collect(), order }
    }
}

impl From<Recent> for VecDeque<String> {
    fn from(recent: Recent) -> Self {
        recent.order
    }
}

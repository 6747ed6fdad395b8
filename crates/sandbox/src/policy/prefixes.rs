//! Commands that are approved by their first words.

use std::sync::{Mutex, PoisonError};

use super::programs;
use super::syntax::Simple;
use crate::places::Profile;

/// A prefix that a person approved for a thread.
pub(super) struct Rule {
    pub(super) environment_id: String,
    pub(super) prefix: Vec<String>,
    /// What was approved beyond the sandbox. `None` means running unconfined.
    pub(super) reach: Option<Profile>,
}

#[derive(Default)]
pub(super) struct ThreadRules(Mutex<Vec<Rule>>);

impl ThreadRules {
    pub(super) fn add(&self, rule: Rule) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(rule);
    }

    /// Whether a rule covers `command` with this much access.
    pub(super) fn allow(&self, environment_id: &str, command: &Simple, reach: Option<&Profile>) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().any(|rule| {
            rule.environment_id == environment_id
                && matches(&rule.prefix, command)
                && rule
                    .reach
                    .as_ref()
                    .is_none_or(|approved| reach.is_some_and(|reach| approved.covers(reach)))
        })
    }
}

/// Whether `command` is the thing that `prefix` approves.
pub(super) fn matches(prefix: &[String], command: &Simple) -> bool {
    // A glob can expand to a file name that reads as a flag.
    !prefix.is_empty()
        && !command.has_glob
        && command.words.starts_with(prefix)
        && !programs::executes_or_writes(&command.words, prefix.len())
}

/// A prefix for a person to read, with the bounds of its words kept.
pub(super) fn show(prefix: &[String]) -> String {
    let word = |word: &String| {
        let bare = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./:=@".contains(c));
        if bare { word.clone() } else { format!("\"{}\"", word.escape_debug()) }
    };
    prefix.iter().map(word).collect::<Vec<_>>().join(" ")
}

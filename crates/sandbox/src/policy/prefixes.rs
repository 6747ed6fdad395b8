//! Commands that are approved by their first words.

use serde::{Deserialize, Serialize};
use toolyard_extension_api::{Grant, Grants, ToolInvocation, serde_json};

use super::programs;
use super::syntax::Simple;
use crate::places::Profile;

const GRANT: &str = "sandbox.prefix";

/// A prefix that a person approved for a thread.
#[derive(Serialize, Deserialize)]
pub(super) struct Rule {
    pub(super) environment_id: String,
    pub(super) prefix: Vec<String>,
    /// What was approved beyond the sandbox. `None` means running unconfined.
    pub(super) reach: Option<Profile>,
}

impl Rule {
    pub(super) fn granted(call: &ToolInvocation, environment_id: &str) -> Vec<Self> {
        let rules =
            Grants::of_kind(call, GRANT).into_iter().filter_map(|rule| serde_json::from_value(rule).ok());
        rules.filter(|rule: &Self| rule.environment_id == environment_id).collect()
    }

    /// `None` if it has a path that is not UTF-8.
    pub(super) fn grant(&self) -> Option<Grant> {
        Some(Grant::new(GRANT, serde_json::to_value(self).ok()?))
    }

    /// Whether it covers `command` with this much access.
    pub(super) fn allows(&self, command: &Simple, reach: Option<&Profile>) -> bool {
        matches(&self.prefix, command)
            && self.reach.as_ref().is_none_or(|approved| reach.is_some_and(|reach| approved.covers(reach)))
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

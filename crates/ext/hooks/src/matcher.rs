//! Which tools a hook is for.

use std::fmt;

use regex::Regex;
use serde::Deserialize;

pub(crate) const SHELL: &str = "Bash";
pub(crate) const PATCH: &str = "apply_patch";

/// Either of these matches every shell tool, so that a guard cannot be passed through its twin.
pub(crate) const SHELL_TOOLS: [&str; 2] = ["exec_command", "shell_command"];

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Matcher {
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.spells(name) || name == SHELL && SHELL_TOOLS.iter().any(|tool| self.spells(tool))
    }

    pub(crate) fn spells(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|listed| listed == name),
            Self::Pattern(pattern) => pattern.is_match(name),
        }
    }
}

impl fmt::Display for Matcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("*"),
            Self::Names(names) => f.write_str(&names.join("|")),
            Self::Pattern(pattern) => pattern.fmt(f),
        }
    }
}

impl TryFrom<String> for Matcher {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() || text == "*" {
            return Ok(Self::All);
        }
        // No name holds a comma or a space, so as a pattern `Edit, Write` would guard nothing.
        if text.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c)) {
            return Ok(Self::Names(text.split(['|', ',', ' ']).map(str::to_owned).collect()));
        }
        Regex::new(text).map(Self::Pattern).map_err(|error| {
            // The lines before the last draw the pattern.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("{text:?} is not a regular expression: {cause}")
        })
    }
}

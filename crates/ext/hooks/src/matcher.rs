//! Which tools a hook is for.

use regex::Regex;
use serde::Deserialize;

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

/// Names that people write, and the name under which hooks see that tool.
const SHOWN_AS: [(&str, &str); 6] = [
    ("bash", "Bash"),
    ("exec_command", "Bash"),
    ("shell_command", "Bash"),
    ("apply_patch", "apply_patch"),
    ("edit", "Edit"),
    ("write", "Write"),
];

impl Matcher {
    /// A listed name that seems meant for a bundled tool which this misses, and the name that would match.
    pub(crate) fn near_miss(&self) -> Option<(&str, &'static str)> {
        let Self::Names(names) = self else { return None };
        names.iter().find_map(|name| {
            let (_, shown) = SHOWN_AS.into_iter().find(|(written, _)| name.eq_ignore_ascii_case(written))?;
            (!self.matches(shown)).then_some((name.as_str(), shown))
        })
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|listed| listed == name),
            Self::Pattern(pattern) => pattern.is_match(name),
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

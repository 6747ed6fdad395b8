//! Which lines of a text answer a search.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::ToolError;
use unicode_normalization::UnicodeNormalization;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MatchMode {
    r#type: Mode,
    /// For `all_within_lines`: how many lines a match may span.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    line_count: Option<NonZeroUsize>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Any,
    AllOnSameLine,
    AllWithinLines,
}

/// The differences that a search overlooks.
#[derive(Clone, Copy)]
pub(crate) struct Ignore {
    pub(crate) case: bool,
    pub(crate) separators: bool,
}

impl Ignore {
    fn fold(self, text: &str) -> String {
        // An accent may be typed as a character of its own, or as part of its letter.
        let chars = text.nfc().map(plain);
        let mut text: String =
            if self.case { chars.flat_map(char::to_lowercase).collect() } else { chars.collect() };
        if self.separators {
            text.retain(char::is_alphanumeric);
        }
        text
    }
}

/// What a person types for a character that a word processor or a web page has put in its place.
fn plain(c: char) -> char {
    match c {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '‐' | '‑' | '–' | '—' => '-',
        _ if c.is_whitespace() && !c.is_ascii() => ' ',
        _ => c,
    }
}

pub(crate) struct Matcher {
    needles: Vec<String>,
    ignore: Ignore,
    /// How many of the needles must be found, within how many lines.
    needed: usize,
    span: usize,
}

impl Matcher {
    pub(crate) fn new(queries: &[String], mode: &MatchMode, ignore: Ignore) -> Result<Self, ToolError> {
        let needles: Vec<_> = queries.iter().map(|query| ignore.fold(query)).collect();
        if needles.iter().any(|needle| needle.trim().is_empty() || needle.contains('\n')) {
            return Err(ToolError::respond(
                "each query must be one line that is not blank, and with `normalized` needs a letter or digit",
            ));
        }
        let (needed, span) = match (&mode.r#type, mode.line_count) {
            (Mode::Any, _) => (1, 1),
            (Mode::AllOnSameLine, _) => (needles.len(), 1),
            (Mode::AllWithinLines, Some(span)) => (needles.len(), span.get()),
            (Mode::AllWithinLines, None) => {
                return Err(ToolError::respond("match_mode `all_within_lines` needs a line_count"));
            }
        };
        Ok(Self { needles, ignore, needed, span })
    }

    /// The lines of each match from `start` on, and which queries it has. One pass: matches do not overlap.
    pub(crate) fn matches(
        &self,
        lines: &[&str],
        start: usize,
    ) -> impl Iterator<Item = (RangeInclusive<usize>, Vec<bool>)> {
        let mut last_seen = vec![None; self.needles.len()];
        lines.iter().enumerate().skip(start).filter_map(move |(index, line)| {
            let line = self.ignore.fold(line);
            for (seen, needle) in last_seen.iter_mut().zip(&self.needles) {
                *seen = if line.contains(needle) {
                    Some(index)
                } else {
                    seen.filter(|at| index - at < self.span)
                };
            }
            let first = *last_seen.iter().flatten().min()?;
            (last_seen.iter().flatten().count() >= self.needed)
                .then(|| (first..=index, last_seen.iter_mut().map(|seen| seen.take().is_some()).collect()))
        })
    }
}

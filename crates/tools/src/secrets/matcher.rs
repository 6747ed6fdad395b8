//! Finds secrets, in every spelling and in one pass.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::truncate::markers;

/// Fewer bytes from either end of a secret say nothing of it, and ordinary text often has them.
pub(super) const SHORTEST_PIECE: usize = 4;

/// Each costs the length of all secrets, and only a text that imitates the marker has more.
const MAX_CUTS: usize = 1_000;

pub(super) struct Matcher {
    spellings: BTreeSet<String>,
    /// `None` if the secrets are too large for one, at gigabytes. Then everything counts as secret.
    automaton: Option<AhoCorasick>,
    pub(super) longest: usize,
}

impl Matcher {
    pub(super) fn new(values: &BTreeSet<String>) -> Self {
        let spellings: BTreeSet<_> = values.iter().flat_map(|value| spellings(value)).collect();
        let automaton = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            // Each thread may build one, and a DFA for a private key takes megabytes.
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(&spellings);
        let longest = spellings.iter().map(String::len).max().unwrap_or(0);
        Self { spellings, automaton: automaton.ok(), longest }
    }

    /// The whole secrets, in order.
    pub(super) fn in_bytes(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        match &self.automaton {
            Some(automaton) => automaton.find_iter(bytes).map(|found| found.range()).collect(),
            None => std::iter::once(0..bytes.len()).collect(),
        }
    }

    /// The whole secrets, and what a cut has left of others, by their starts. They may overlap.
    pub(super) fn in_text(&self, text: &str) -> Vec<Range<usize>> {
        let bytes = text.as_bytes();
        let mut spans = self.in_bytes(bytes);
        for Range { start, end } in markers(text).take(MAX_CUTS) {
            let pieces = [start - self.begun(&bytes[..start])..start, end..end + self.ending(&bytes[end..])];
            spans.extend(pieces.into_iter().filter(|piece| piece.len() >= SHORTEST_PIECE));
        }
        spans.sort_by_key(|span| span.start);
        spans
    }

    /// How many bytes at the end may be the start of a secret.
    pub(super) fn begun(&self, bytes: &[u8]) -> usize {
        self.longest_piece(|secret, length| bytes.ends_with(&secret[..length]))
    }

    /// How many bytes at the start may be the end of a secret.
    fn ending(&self, bytes: &[u8]) -> usize {
        self.longest_piece(|secret, length| bytes.starts_with(&secret[secret.len() - length..]))
    }

    fn longest_piece(&self, fits: impl Fn(&[u8], usize) -> bool) -> usize {
        let piece = |secret: &String| (1..secret.len()).rfind(|&length| fits(secret.as_bytes(), length));
        self.spellings.iter().filter_map(piece).max().unwrap_or(0)
    }
}

/// A long word counts alone too: it is the token after `Bearer`, or a key's line in a diff or a numbered listing.
fn spellings(value: &str) -> impl Iterator<Item = String> {
    let words = value.split_whitespace().filter(|word| is_long(word)).map(str::to_owned);
    let on_terminal = value.replace('\n', "\r\n");
    [value.to_owned(), on_terminal].into_iter().chain(words).flat_map(|plain| {
        let json = escaped(&plain);
        // JSON inside JSON, and the habits of PHP and Python.
        [escaped(&json), json.replace('/', "\\/"), in_ascii(&json), json, plain]
    })
}

fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn in_ascii(json: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(spell).collect()
}

/// A shorter value may be an ordinary word, and masking it would garble outputs.
const SHORTEST: usize = 16;

pub(super) fn is_long(value: &str) -> bool {
    value.chars().nth(SHORTEST - 1).is_some()
}

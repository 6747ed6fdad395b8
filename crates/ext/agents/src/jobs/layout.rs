//! Finds a file's separator and header.

use std::cmp::Reverse;
use std::collections::HashSet;

use csv::{ReaderBuilder, StringRecord};
use toolyard_text::as_seen;
use unicode_normalization::UnicodeNormalization;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows at the top are looked at.
const SAMPLE: usize = 30;

pub(super) struct Layout {
    pub(super) separator: u8,
    /// How many rows that are not empty stand above the header.
    pub(super) titles: usize,
    /// Whether the header has any of the names that the call uses.
    pub(super) confirmed: bool,
    /// Another separator that fits the names and the rows as well.
    pub(super) rival: Option<u8>,
}

/// The form in which column names are compared. Nobody can type what they cannot see.
pub(super) fn fold(name: &str) -> String {
    as_seen(name).nfkc().flat_map(char::to_lowercase).collect()
}

fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// A table copied from a chat keeps its Markdown fence.
fn is_fence(record: &StringRecord) -> bool {
    matches!(record.as_slice(), "```" | "```csv" | "```tsv")
}

/// The line under the header of a Markdown table.
fn is_rule(record: &StringRecord) -> bool {
    record.as_slice().contains("---") && record.as_slice().chars().all(|c| "-: ".contains(c))
}

/// The rows that are not empty. Reading text from memory, with rows of any length, cannot fail.
pub(super) fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    reader.into_records().map_while(Result::ok).filter(move |record| {
        filled(record) > 0 && !is_fence(record) && !(separator == b'|' && is_rule(record))
    })
}

/// Splits off Excel's `sep=;` line. Its line end stays, so that line numbers hold.
pub(super) fn declared_separator(text: &str) -> (Option<u8>, &str) {
    let (first, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
    match first.trim_matches('"').as_bytes().split_at_checked(4) {
        Some((key, [separator, padding @ ..]))
            if key.eq_ignore_ascii_case(b"sep=") && padding.iter().all(|byte| byte == separator) =>
        {
            (Some(*separator), rest)
        }
        _ => (None, text),
    }
}

/// The header is the row with most of the `wanted` names and, among equals, the one that most later rows fit.
pub(super) fn find(text: &str, declared: Option<u8>, wanted: &HashSet<String>) -> Option<Layout> {
    let mut candidates = Vec::new();
    for &separator in declared.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref) {
        let sample: Vec<_> = records(text, separator).take(SAMPLE).collect();
        let mut widest = 0;
        for (titles, record) in sample.iter().enumerate() {
            let width = filled(record);
            // A title is narrower than its table, so a row of data is never taken for one.
            if widest > 1 && width <= widest {
                continue;
            }
            widest = width;
            let named: HashSet<_> = record.iter().map(fold).filter(|name| wanted.contains(name)).collect();
            let later = sample.iter().skip(titles + 1);
            let fitting = later.filter(|row| width > 1 && row.len() == record.len()).count();
            let layout = Layout { separator, titles, confirmed: !named.is_empty(), rival: None };
            candidates.push(((named.len(), fitting, width), layout));
        }
    }
    candidates.sort_by_key(|(score, _)| Reverse(*score));
    let mut candidates = candidates.into_iter();
    let ((named, fitting, _), best) = candidates.next()?;
    let rival = candidates.find(|(score, other)| {
        fitting > 0 && (score.0, score.1, other.titles) == (named, fitting, best.titles)
    });
    Some(Layout { rival: rival.map(|(_, other)| other.separator), ..best })
}

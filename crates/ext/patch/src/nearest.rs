//! Shows a model the part of a file that is most like the lines that it expected.

use std::collections::HashMap;

use crate::matching::{Tolerance, alike};

/// How many expected lines take part in the search, which bounds its cost for each line of the file.
const VOTERS: usize = 32;
const MARGIN: usize = 2;
const SHOWN_LINES: usize = 24;
const SHOWN_BYTES: usize = 300;

pub(crate) fn describe(lines: &[&str], wanted: &[&str]) -> String {
    if lines.is_empty() {
        return "The file is empty.".into();
    }
    let start = by_equal_lines(lines, wanted).unwrap_or_else(|| by_spelling(lines, wanted));
    let agreeing = lines[start..].iter().zip(wanted).take_while(|(line, wanted)| alike(line, wanted)).count();
    // Of a long hunk, the part around the first difference matters.
    let first = (start + agreeing.saturating_sub(SHOWN_LINES / 2)).saturating_sub(MARGIN);
    let end = (start + wanted.len() + MARGIN).min(first + SHOWN_LINES).min(lines.len());
    let mut text = String::from("The nearest lines of the file are:");
    for (number, line) in (first + 1..).zip(&lines[first..end]) {
        let shown = &line[..line.floor_char_boundary(SHOWN_BYTES)];
        let cut = if shown.len() < line.len() { "…" } else { "" };
        text += &format!("\n{number}: {shown}{cut}");
    }
    text
}

/// The start at which the most text agrees.
fn by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut offsets: HashMap<_, Vec<usize>> = HashMap::new();
    for (offset, line) in wanted.iter().take(VOTERS).enumerate() {
        offsets.entry(Tolerance::Punctuation.key(line)).or_default().push(offset);
    }
    let mut votes = vec![0; lines.len()];
    for (place, line) in lines.iter().enumerate() {
        let key = Tolerance::Punctuation.key(line);
        // A blank line or a lone bracket says nothing of the place.
        let weight = key.chars().filter(|character| character.is_alphanumeric()).count();
        for offset in offsets.get(&key).into_iter().flatten() {
            votes[place.saturating_sub(*offset)] += weight;
        }
    }
    first_best(votes.into_iter()).filter(|(_, votes)| *votes > 0).map(|(start, _)| start)
}

/// The start at which the longest expected line shares the most pairs of bytes with the file's.
fn by_spelling(lines: &[&str], wanted: &[&str]) -> usize {
    fn pairs(line: &str) -> impl ExactSizeIterator<Item = usize> {
        line.trim().as_bytes().windows(2).map(|pair| usize::from(pair[0]) << 8 | usize::from(pair[1]))
    }
    let Some((offset, length)) = first_best(wanted.iter().map(|line| pairs(line).len())) else { return 0 };
    let mut known = vec![false; 1 << 16];
    pairs(wanted[offset]).for_each(|pair| known[pair] = true);
    let scores = lines.iter().map(|line| {
        let shared = pairs(line).filter(|&pair| known[pair]).count().min(length);
        shared.saturating_mul(1000) / (pairs(line).len() + length + 1)
    });
    first_best(scores).map_or(0, |(place, _)| place.saturating_sub(offset))
}

fn first_best(scores: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    scores.enumerate().min_by_key(|&(_, score)| std::cmp::Reverse(score))
}

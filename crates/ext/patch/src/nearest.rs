//! Shows a model the part of a file that is most like the lines that it expected.

use std::collections::HashMap;

use toolyard_text::revealed;

use crate::lines::Text;
use crate::matching::{Tolerance, alike};

/// How many expected lines take part in the search, which bounds its cost for each line of the file.
const VOTERS: usize = 32;
const MARGIN: usize = 2;
const SHOWN_LINES: usize = 24;
const SHOWN_BYTES: usize = 300;

pub(crate) fn describe(file: &Text<'_>, wanted: &[&str], quoter: &str) -> String {
    if file.len() == 0 {
        return "The file is empty.".into();
    }
    let start = by_equal_lines(file, wanted).unwrap_or_else(|| by_spelling(file, wanted));
    let pairs = file.from(start).zip(wanted);
    let agreeing = pairs.clone().take_while(|(line, wanted)| alike(line, wanted)).count();
    // Of a long hunk, the part around the first difference matters.
    let first = (start + agreeing.saturating_sub(SHOWN_LINES / 2)).saturating_sub(MARGIN);
    let end = (start + wanted.len() + MARGIN).min(file.len());
    let mut text = format!("The nearest lines of the file are:{}", listing(file, first..end));
    let key = |line| Tolerance::LookAlikes.key(line);
    let mut rest = pairs.skip(agreeing);
    if let Some((real, written)) = rest.next().and_then(|(line, wanted)| difference(&key(line), &key(wanted)))
    {
        text += &format!("\nLine {} has {real} where {quoter} has {written}.", start + agreeing + 1);
    }
    text
}

/// Lines of the file with their numbers, each after a line end.
pub(crate) fn listing(file: &Text<'_>, places: impl IntoIterator<Item = usize>) -> String {
    let line = |place| {
        let line = file.get(place);
        let start = &line[..line.floor_char_boundary(SHOWN_BYTES)];
        format!("\n{}: {}{}", place + 1, shown(start), if start.len() < line.len() { "…" } else { "" })
    };
    places.into_iter().take(SHOWN_LINES).map(line).collect()
}

/// A line with the codes of its invisible characters. Tabs stay, so that it can be copied.
pub(crate) fn shown(line: &str) -> String {
    line.split('\t').map(revealed).collect::<Vec<_>>().join("\t")
}

/// The first characters in which two lines differ, if a reader could overlook that.
pub(crate) fn difference(one: &str, other: &str) -> Option<(String, String)> {
    let pair = one.chars().zip(other.chars()).find(|(one, other)| one != other)?;
    let is_subtle = |c: char| !c.is_ascii() || c.is_control();
    (is_subtle(pair.0) || is_subtle(pair.1)).then(|| (named(pair.0), named(pair.1)))
}

pub(crate) fn named(character: char) -> String {
    let code = toolyard_text::code(character);
    if toolyard_text::is_padding(character) { code } else { format!("'{character}' ({code})") }
}

/// The start at which the most text agrees.
fn by_equal_lines(file: &Text<'_>, wanted: &[&str]) -> Option<usize> {
    let mut offsets: HashMap<_, Vec<usize>> = HashMap::new();
    for (offset, line) in wanted.iter().take(VOTERS).enumerate() {
        offsets.entry(Tolerance::LookAlikes.key(line)).or_default().push(offset);
    }
    let mut votes = vec![0_u32; file.len()];
    for (place, line) in file.from(0).enumerate() {
        let key = Tolerance::LookAlikes.key(line);
        // A blank line or a lone bracket says nothing of the place.
        let weight = key.chars().filter(|character| character.is_alphanumeric()).count();
        for offset in offsets.get(&key).into_iter().flatten() {
            let votes = &mut votes[place.saturating_sub(*offset)];
            *votes = votes.saturating_add(weight as u32);
        }
    }
    first_best(votes.into_iter().map(|votes| votes as usize))
        .filter(|(_, votes)| *votes > 0)
        .map(|(start, _)| start)
}

/// The start at which the longest expected line shares the most pairs of bytes with the file's.
fn by_spelling(file: &Text<'_>, wanted: &[&str]) -> usize {
    fn pairs(line: &str) -> impl ExactSizeIterator<Item = usize> {
        line.trim().as_bytes().windows(2).map(|pair| usize::from(pair[0]) << 8 | usize::from(pair[1]))
    }
    let Some((offset, length)) = first_best(wanted.iter().map(|line| pairs(line).len())) else { return 0 };
    let mut known = vec![false; 1 << 16];
    pairs(wanted[offset]).for_each(|pair| known[pair] = true);
    let scores = file.from(0).map(|line| {
        let shared = pairs(line).filter(|&pair| known[pair]).count().min(length);
        shared.saturating_mul(1000) / (pairs(line).len() + length + 1)
    });
    first_best(scores).map_or(0, |(place, _)| place.saturating_sub(offset))
}

fn first_best(scores: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    scores.enumerate().min_by_key(|&(_, score)| std::cmp::Reverse(score))
}

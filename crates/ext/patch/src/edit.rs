//! Applies hunks to one file's bytes.

use std::path::Path;

use toolyard_extension_api::Secrets;

use crate::encoding::{Frame, guessed, refuse_wide};
use crate::indentation::carry_over;
use crate::lines::{Lines, Text};
use crate::matching::{Budget, Finder};
use crate::miss::{Miss, unreadable};
use crate::syntax::Hunk;
use crate::writer::Writer;

/// What it costs to guess the encoding of a byte, against reading it.
const GUESSING_COST: usize = 32;

const GUESSED: &str =
    "\nThe file is not UTF-8, and its encoding was guessed. Quote only lines that are ASCII.";

/// The new bytes, or the reason for the model.
pub(crate) fn apply(
    path: &Path,
    bytes: &[u8],
    hunks: &[Hunk],
    secrets: &Secrets,
    budget: &mut Budget,
) -> Result<Vec<u8>, String> {
    let (frame, body) = Frame::open(bytes).map_err(|reason| unreadable(path, &reason))?;
    let file = Lines::of_bytes(&body);
    refuse_wide(&file).map_err(|reason| unreadable(path, &reason))?;
    let legacy_line = file.iter().position(|line| str::from_utf8(line).is_err());

    // A model can quote a line only as it has seen it.
    let quotes = |is_so: fn(&str) -> bool| hunks.iter().flat_map(Hunk::quoted).any(is_so);
    let is_decoded = legacy_line.is_some()
        && quotes(|line| !line.is_ascii())
        && !quotes(|line| line.contains(char::REPLACEMENT_CHARACTER))
        && budget.spend(body.len().saturating_mul(GUESSING_COST)).is_ok();
    let text = is_decoded.then(|| guessed(&file)).flatten().unwrap_or_else(|| file.lossy());
    let masked = |text: &Text<'_>| Text::join(text.from(0).map(|line| secrets.mask(line)));
    let text = if quotes(|line| line.contains(Secrets::MASK)) { masked(&text) } else { text };

    let edited = Finder::new(&text, hunks, budget).map_err(Miss::from).and_then(|finder| {
        Editor { file: &file, text: &text, finder, legacy_line }.edit(hunks, frame != Frame::Bare)
    });
    edited.map(|bytes| frame.wrap(bytes)).map_err(|miss| {
        let is_guess_shown = is_decoded && matches!(miss, Miss::Anchor(..) | Miss::Lines(..));
        miss.explain(path, &masked(&text)) + if is_guess_shown { GUESSED } else { "" }
    })
}

struct Editor<'a> {
    file: &'a Lines<&'a [u8]>,
    /// The same lines, as the hunks quote them.
    text: &'a Text<'a>,
    finder: Finder<'a>,
    /// The first that is not UTF-8.
    legacy_line: Option<usize>,
}

impl Editor<'_> {
    fn edit<'h>(mut self, hunks: &'h [Hunk], has_bom: bool) -> Result<Vec<u8>, Miss<'h>> {
        let (mut writer, mut cursor) = (Writer::new(self.file, has_bom), 0);
        for hunk in hunks {
            let start = self.locate(hunk, cursor)?;
            let added = self.added(hunk, start)?;
            writer.copy(cursor..start);
            cursor = writer.change(hunk, &added, start);
        }
        writer.copy(cursor..self.file.len());
        Ok(writer.finish())
    }

    fn added<'h>(&mut self, hunk: &'h Hunk, start: usize) -> Result<String, Miss<'h>> {
        let added = carry_over(hunk, self.text, start, self.finder.budget)?;
        let added = added.ok_or(Miss::Indentation(hunk, start))?;
        let foreign = || added.chars().find(|c| !c.is_ascii());
        match self.legacy_line.and_then(|place| Some((place, foreign()?))) {
            Some((place, character)) => Err(Miss::NotAscii { character, place }),
            None => Ok(added),
        }
    }

    /// Where a hunk starts: at or after `cursor`, with all its expected lines inside the file.
    fn locate<'h>(&mut self, hunk: &'h Hunk, cursor: usize) -> Result<usize, Miss<'h>> {
        let (mut from, len) = (cursor, self.file.len());
        for anchor in &hunk.anchors {
            let place = self.finder.find(&[anchor], from)?.ok_or(Miss::Anchor(anchor, from))?;
            from = self.only_reading(&[anchor], place, <[u8]>::trim_ascii)? + 1;
        }
        let expected: Vec<_> = hunk.expected().collect();
        if expected.is_empty() {
            return Ok(if hunk.at_end || hunk.anchors.is_empty() { len } else { from });
        }
        // Models often repeat the anchor as the hunk's first line.
        let earliest = if hunk.anchors.is_empty() { from } else { from - 1 };
        if hunk.at_end {
            let start = len.checked_sub(expected.len());
            return start
                .filter(|&start| start >= earliest && self.finder.is_at(&expected, start))
                .ok_or(Miss::Lines(hunk, from));
        }
        let start = self.finder.find(&expected, from)?;
        if earliest == from {
            // With no anchor, indentation may be all that tells two places apart.
            return self.only_reading(
                &expected,
                start.ok_or(Miss::Lines(hunk, from))?,
                <[u8]>::trim_ascii_end,
            );
        }
        if start == Some(from) {
            return Ok(from);
        }
        if self.finder.is_at(&expected, earliest) {
            return Ok(earliest);
        }
        let start = start.ok_or(Miss::Lines(hunk, from))?;
        // A stricter match further on may lie under another anchor than the one that the model named.
        match self.finder.find_alike(&expected, from)? {
            Some(nearer) if nearer < start => Err(Miss::Ambiguous { nearer, stricter: start }),
            _ => self.only_reading(&expected, start, <[u8]>::trim_ascii),
        }
    }

    /// `start`, unless `wanted` only looks like the lines there, and like different ones further on. What `trim` takes
    /// off a line makes no difference.
    fn only_reading(
        &mut self,
        wanted: &[&str],
        start: usize,
        trim: fn(&[u8]) -> &[u8],
    ) -> Result<usize, Miss<'static>> {
        let line = |place: usize| trim(self.file.get(place).0);
        if (start..).zip(wanted).all(|(place, wanted)| line(place) == trim(wanted.as_bytes())) {
            return Ok(start);
        }
        let mut other = start;
        while let Some(next) = self.finder.find(wanted, other + 1)? {
            other = next;
            if let Some(offset) =
                (0..wanted.len()).find(|offset| line(start + offset) != line(other + offset))
            {
                return Err(Miss::TwoReadings([start + offset, other + offset]));
            }
        }
        Ok(start)
    }
}

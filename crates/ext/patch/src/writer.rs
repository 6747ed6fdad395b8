//! Puts a file's new bytes together. Every line that is kept is copied from the file, never from the patch.

use std::collections::VecDeque;
use std::ops::Range;

use crate::lines::Lines;
use crate::syntax::{Hunk, Mark};

pub(crate) struct Writer<'a> {
    file: &'a Lines<&'a [u8]>,
    has_bom: bool,
    bytes: Vec<u8>,
    /// How the last line written ends, or at first the file's first line.
    end: &'a [u8],
}

impl<'a> Writer<'a> {
    pub(crate) fn new(file: &'a Lines<&'a [u8]>, has_bom: bool) -> Self {
        let bytes = Vec::with_capacity(file.bytes());
        Self { file, has_bom, bytes, end: end_of(file, 0) }
    }

    pub(crate) fn copy(&mut self, lines: Range<usize>) {
        lines.for_each(|place| self.line(self.file.get(place).0, end_of(self.file, place), false));
    }

    /// Writes a hunk that matches at `place`, with `added` for its new lines, and gives the place after it.
    pub(crate) fn change(&mut self, hunk: &Hunk, added: &str, mut place: usize) -> usize {
        // A new line ends as the one that it replaces, or else as the one above it.
        let (mut replaced, mut added) = (VecDeque::new(), added.split('\n'));
        for (index, (mark, _)) in hunk.lines.iter().enumerate() {
            match mark {
                Mark::Keep => {
                    replaced.clear();
                    self.copy(place..place + 1);
                }
                Mark::Remove if hunk.continued.binary_search(&index).is_ok() => {}
                Mark::Remove => replaced.push_back(place as u32),
                Mark::Add => {
                    let text = added.next().unwrap_or_default();
                    // A model that copies the first line may copy the BOM with it.
                    let is_first = self.has_bom && self.bytes.is_empty();
                    let text = text.strip_prefix('\u{feff}').filter(|_| is_first).unwrap_or(text);
                    let end = replaced.pop_front().map_or(self.end, |old| end_of(self.file, old as usize));
                    self.line(text.as_bytes(), end, true);
                }
            }
            place += usize::from(mark != Mark::Add);
        }
        place
    }

    /// Writes `lines` for those at `places`. Each ends as the one that it replaces, or else as the one above it.
    pub(crate) fn replace(&mut self, mut places: Range<usize>, lines: &[&[u8]]) {
        for line in lines {
            self.line(line, places.next().map_or(self.end, |old| end_of(self.file, old)), true);
        }
    }

    fn line(&mut self, text: &[u8], mut end: &'a [u8], is_new: bool) {
        // A CR and then an empty line with LF would read as one line end, so one of them gets CRLF: a new one, if there is one.
        if text.is_empty() && end == b"\n" && self.bytes.ends_with(b"\r") {
            if is_new {
                end = b"\r\n";
            } else {
                self.bytes.push(b'\n');
            }
        }
        self.bytes.extend_from_slice(text);
        self.bytes.extend_from_slice(end);
        self.end = end;
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        if self.file.len().checked_sub(1).is_some_and(|last| self.file.get(last).1.is_empty()) {
            self.bytes.truncate(self.bytes.len().saturating_sub(self.end.len()));
        }
        self.bytes
    }
}

/// A last line without an end counts as the one before it.
fn end_of<'a>(file: &Lines<&'a [u8]>, place: usize) -> &'a [u8] {
    let mut ends = (0..file.len().min(place + 1)).rev().map(|place| file.get(place).1);
    ends.find(|end| !end.is_empty()).unwrap_or(b"\n")
}

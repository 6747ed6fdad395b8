use std::ops::{Index, Range};
use std::time::Instant;

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::udiff::UnifiedHunkHeader;
use similar::{DiffOp, DiffTag, group_diff_ops};

/// How many unchanged lines a diff shows around a change.
pub const CONTEXT_LINES: usize = 3;

/// A text's lines, at four bytes each. As in Git, only LF ends one.
struct GitLines<'a> {
    text: &'a [u8],
    ends: Vec<u32>,
}

impl<'a> GitLines<'a> {
    fn new(text: &'a [u8]) -> Self {
        let mut ends: Vec<_> = memchr::memchr_iter(b'\n', text).map(|at| at as u32 + 1).collect();
        ends.extend(text.last().filter(|last| **last != b'\n').map(|_| text.len() as u32));
        Self { text, ends }
    }
}

impl Index<usize> for GitLines<'_> {
    type Output = [u8];

    fn index(&self, place: usize) -> &[u8] {
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[place] as usize]
    }
}

/// Two texts of under 4 GiB, compared by lines.
pub struct Changes<'a> {
    old: GitLines<'a>,
    new: GitLines<'a>,
    operations: Vec<DiffOp>,
}

impl<'a> Changes<'a> {
    /// Past the deadline, the result is still right but no longer the shortest.
    pub fn new(old: &'a [u8], new: &'a [u8], deadline: Instant) -> Self {
        let (old, new) = (GitLines::new(old), GitLines::new(new));
        // The search takes memory for each line that it is given, so it gets only the changed part and its context.
        let (old_len, new_len) = (old.ends.len(), new.ends.len());
        let shorter = old_len.min(new_len);
        let head = (0..shorter).take_while(|&place| old[place] == new[place]).count();
        let tail = (1..=shorter - head).take_while(|back| old[old_len - back] == new[new_len - back]).count();
        let [head, tail] = [head, tail].map(|same| same.saturating_sub(CONTEXT_LINES));
        let (old_part, new_part) = (head..old_len - tail, head..new_len - tail);
        // The crate's short cuts would compile in all its algorithms, at half a megabyte.
        let mut found = Compact::new(Replace::new(Capture::new()), &old, &new);
        let Ok(()) = myers::diff_deadline(&mut found, &old, old_part, &new, new_part, Some(deadline));
        let operations = found.into_inner().into_inner().into_ops();
        Self { old, new, operations }
    }

    /// The hunks of their unified diff, with at most [`CONTEXT_LINES`] around each change.
    pub fn hunks(&self, context_lines: usize) -> Vec<u8> {
        let mut text = Vec::new();
        for group in group_diff_ops(self.operations.clone(), context_lines) {
            text.extend(format!("{}\n", UnifiedHunkHeader::new(&group)).bytes());
            let mut write = |mark: u8, lines: &GitLines<'_>, places: Range<usize>| {
                for line in places.map(|place| &lines[place]) {
                    text.push(mark);
                    text.extend_from_slice(line);
                    if !line.ends_with(b"\n") {
                        text.extend_from_slice(b"\n\\ No newline at end of file\n");
                    }
                }
            };
            for operation in group {
                write(
                    if operation.tag() == DiffTag::Equal { b' ' } else { b'-' },
                    &self.old,
                    operation.old_range(),
                );
                if operation.tag() != DiffTag::Equal {
                    write(b'+', &self.new, operation.new_range());
                }
            }
        }
        text
    }
}

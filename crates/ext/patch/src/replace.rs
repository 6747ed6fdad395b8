//! Replaces an exact text. Lines that do not change are copied from the file.

use std::ops::Range;
use std::path::Path;

use memchr::memmem;
use toolyard_extension_api::Secrets;

use crate::encoding::guessed;
use crate::lines::{Lines, Text};
use crate::nearest;
use crate::writer::Writer;

/// How many places of an ambiguous text are shown.
const LISTED: usize = 12;

/// The text that a model reads, with a line feed after every line.
pub(crate) fn as_shown(file: &Lines<&[u8]>) -> String {
    let text = is_legacy(file).then(|| guessed(file)).flatten().unwrap_or_else(|| file.lossy());
    text.from(0).flat_map(|line| [line, "\n"]).collect()
}

fn is_legacy(file: &Lines<&[u8]>) -> bool {
    file.iter().any(|line| str::from_utf8(line).is_err())
}

fn line_feeds(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line)).collect()
}

/// Its texts have line feeds only.
pub(crate) struct Replacement<'a> {
    pub(crate) path: &'a Path,
    pub(crate) old: &'a str,
    pub(crate) new: &'a str,
    pub(crate) all: bool,
    pub(crate) max_bytes: u64,
}

impl Replacement<'_> {
    /// The new bytes, or the reason for the model.
    pub(crate) fn apply(&self, file: &Lines<&[u8]>, secrets: &Secrets) -> Result<Vec<u8>, String> {
        let shown = as_shown(file);
        let count = self.count(&shown, secrets)?;
        if !is_legacy(file) {
            return self.splice(file, shown.as_bytes(), false);
        }
        // An ASCII text is found in the bytes themselves, unless it is also a part of some wider character.
        let raw: Vec<u8> = file.iter().flat_map(|line| line.iter().chain(b"\n")).copied().collect();
        // The guess of an encoding is not enough: in Shift-JIS, GBK and Big5, these bytes may end a character.
        let is_own = |at: &usize| raw[*at] < b'@' || raw[..*at].last().is_none_or(u8::is_ascii);
        let mut starts = memmem::find_iter(&raw, self.old);
        if self.old.is_ascii()
            && self.new.is_ascii()
            && starts.clone().count() == count
            && starts.all(|at| is_own(&at))
        {
            return self.splice(file, &raw, false);
        }
        self.splice(file, shown.as_bytes(), true)
    }

    /// How many places are replaced.
    fn count(&self, shown: &str, secrets: &Secrets) -> Result<usize, String> {
        let (path, old) = (self.path.display(), self.old);
        if old.is_empty() {
            return Err("`old_string` is empty. To add text, quote a line beside it, and repeat that line in `new_string`.".into());
        }
        if old == self.new {
            return Err("`old_string` and `new_string` are the same, so nothing would change.".into());
        }
        let (masked, count) = (secrets.mask(shown), shown.matches(old).count());
        let in_sight: usize = if masked == shown {
            count
        } else {
            masked.split(Secrets::MASK).map(|part| part.matches(old).count()).sum()
        };
        let Some(first) = shown.find(old).filter(|_| in_sight > 0) else {
            return Err(self.explain_miss(&masked));
        };
        // A changed secret would be broken, and no longer masked.
        if in_sight != count {
            return Err(format!(
                "`old_string` would also change a masked secret in {path}. Quote more of each place."
            ));
        }
        // A second place may overlap the first.
        let second = memmem::find(&shown.as_bytes()[first + 1..], old.as_bytes()).map(|at| first + 1 + at);
        if let Some(second) = second.filter(|_| !self.all) {
            let starts =
                shown.match_indices(old).map(|(at, _)| at).take(LISTED).chain((count == 1).then_some(second));
            let line =
                |at: usize| line_feeds(secrets.mask(&shown[..shown.floor_char_boundary(at)]).as_bytes());
            let masked = Text::new(masked);
            let mut places: Vec<_> = starts.map(line).filter(|place| *place < masked.len()).collect();
            places.dedup();
            return Err(format!(
                "`old_string` is in {} places in {path}. Add lines around the one that you mean, or set \
                 `replace_all`. {} start in these lines:{}",
                count.max(2),
                if count > LISTED { "The first" } else { "They" },
                nearest::listing(&masked, places)
            ));
        }
        if count.saturating_mul(self.new.len()) as u64 > self.max_bytes {
            return Err(format!("{path} would be larger than the limit of {} bytes.", self.max_bytes));
        }
        Ok(count)
    }

    fn explain_miss(&self, masked: &str) -> String {
        let path = self.path.display();
        if self.old.contains(Secrets::MASK) && masked.contains(self.old) {
            return format!(
                "`old_string` has `{}`, which only stands for a secret in {path}. Quote just the text before or after it.",
                Secrets::MASK
            );
        }
        let wanted: Vec<_> = self.old.lines().collect();
        let is_numbered = |line: &&str| {
            line.split_once('\t').is_some_and(|(number, _)| number.trim().parse::<u64>().is_ok())
        };
        let advice = match wanted.iter().all(is_numbered) {
            true => "Leave out the number and the tab before each line.",
            false => "Copy it exactly, with its indentation.",
        };
        let nearest = nearest::describe(&Text::new(masked.into()), &wanted, "`old_string`");
        format!("`old_string` is not in {path}. {advice} {nearest}")
    }

    /// `text` has the file's lines. If its encoding `is_guessed`, only ASCII can be taken from it.
    fn splice(&self, file: &Lines<&[u8]>, text: &[u8], is_guessed: bool) -> Result<Vec<u8>, String> {
        let mut writer = Writer::new(file, false);
        let mut starts = memmem::find_iter(text, self.old).peekable();
        // Where the lines that are not yet written begin, as a byte and as a line.
        let (mut done, mut place) = (0, 0);
        while let Some(&first) = starts.peek() {
            let begin = memchr::memrchr(b'\n', &text[done..first]).map_or(done, |at| done + at + 1);
            let (mut new, mut copied, mut end) = (Vec::new(), begin, first);
            // The line after a match's last line feed may be joined to it, so it belongs to the run.
            while let Some(start) = starts.next_if(|start| *start < end || *start == first) {
                new.extend_from_slice(&text[copied..start]);
                new.extend_from_slice(self.new.as_bytes());
                copied = start + self.old.len();
                if copied >= end {
                    end = memchr::memchr(b'\n', &text[copied..]).map_or(text.len(), |at| copied + at + 1);
                }
            }
            new.extend_from_slice(&text[copied..end]);
            let first_line = place + line_feeds(&text[done..begin]);
            let (old, new) = (lines(&text[begin..end]), lines(&new));
            let (removed, added) = difference(&old, &new);
            if is_guessed && !added.iter().all(|line| line.is_ascii()) {
                return Err(format!(
                    "{} is not UTF-8, so only ASCII can be written to it. Keep other characters out of both \
                     `old_string` and `new_string`, or convert the file first.",
                    self.path.display()
                ));
            }
            writer.copy(place..first_line + removed.start);
            writer.replace(first_line + removed.start..first_line + removed.end, added);
            (done, place) = (end, first_line + old.len());
            writer.copy(first_line + removed.end..place);
        }
        writer.copy(place..file.len());
        Ok(writer.finish())
    }
}

/// The places in `old` that change, and the lines that they become.
fn difference<'a>(old: &[&[u8]], new: &'a [&'a [u8]]) -> (Range<usize>, &'a [&'a [u8]]) {
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let tail =
        old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| old == new).count();
    (head..old.len() - tail, &new[head..new.len() - tail])
}

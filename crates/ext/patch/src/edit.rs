//! Applies hunks to one file's text. Every line that is kept is copied from the file, never from the patch.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;

use toolyard_extension_api::{Secrets, preview};

use crate::matching::{Budget, Exhausted, Finder};
use crate::nearest;
use crate::syntax::{Hunk, Mark};

const BOM: &str = "\u{feff}";

/// The new text, or the reason for the model.
pub(crate) fn apply(
    path: &Path,
    text: &str,
    hunks: &[Hunk],
    secrets: &Secrets,
    budget: &mut Budget,
) -> Result<String, String> {
    let file = File::split(text);
    let masked = || file.lines.iter().map(|line| secrets.mask(line)).collect::<Vec<_>>();
    let explain =
        |miss: Miss<'_>| miss.explain(path, &masked().iter().map(|line| &**line).collect::<Vec<_>>());
    // A model can quote a line only as it has seen it.
    let seen = hunks.iter().any(quotes_mask).then(masked);
    let seen: Option<Vec<&str>> = seen.as_ref().map(|lines| lines.iter().map(|line| &**line).collect());
    let mut finder =
        Finder::new(seen.as_ref().unwrap_or(&file.lines), budget).map_err(Miss::from).map_err(explain)?;
    let mut writer = Writer::new(&file);
    let mut cursor = 0;
    for hunk in hunks {
        let start = locate(&mut finder, hunk, cursor, file.lines.len()).map_err(explain)?;
        writer.copy(cursor..start);
        cursor = writer.change(hunk, start);
    }
    writer.copy(cursor..file.lines.len());
    Ok(writer.finish())
}

fn quotes_mask(hunk: &Hunk) -> bool {
    hunk.anchors
        .iter()
        .map(|anchor| &**anchor)
        .chain(hunk.expected())
        .any(|line| line.contains(Secrets::MASK))
}

/// Where a hunk starts: at or after `cursor`, with all its expected lines inside the file.
fn locate<'h>(finder: &mut Finder<'_>, hunk: &'h Hunk, cursor: usize, len: usize) -> Result<usize, Miss<'h>> {
    let mut from = cursor;
    for anchor in &hunk.anchors {
        from = finder.find(&[anchor], from)?.ok_or(Miss::Anchor(anchor, from))? + 1;
    }
    let expected = hunk.expected();
    if expected.is_empty() {
        return Ok(if hunk.at_end || hunk.anchors.is_empty() { len } else { from });
    }
    // Models often repeat the anchor as the hunk's first line.
    let earliest = if hunk.anchors.is_empty() { from } else { from - 1 };
    if hunk.at_end {
        let start = len.checked_sub(expected.len());
        return start
            .filter(|&start| start >= earliest && finder.is_at(&expected, start))
            .ok_or(Miss::Lines(hunk, from));
    }
    let start = finder.find(&expected, from)?;
    if earliest == from || start == Some(from) {
        return start.ok_or(Miss::Lines(hunk, from));
    }
    if finder.is_at(&expected, earliest) {
        return Ok(earliest);
    }
    let start = start.ok_or(Miss::Lines(hunk, from))?;
    // A stricter match further on may lie under another anchor than the one that the model named.
    match finder.find_alike(&expected, from)? {
        Some(nearer) if nearer < start => Err(Miss::Ambiguous { nearer, stricter: start }),
        _ => Ok(start),
    }
}

/// What was not found, and how many lines had been passed when the search began.
enum Miss<'h> {
    Anchor(&'h str, usize),
    Lines(&'h Hunk, usize),
    Ambiguous { nearer: usize, stricter: usize },
    Exhausted,
}

impl From<Exhausted> for Miss<'_> {
    fn from(_: Exhausted) -> Self {
        Self::Exhausted
    }
}

impl Miss<'_> {
    fn explain(self, path: &Path, lines: &[&str]) -> String {
        let path = path.display();
        let (mut text, wanted, from) = match self {
            Self::Anchor(anchor, from) => {
                let mut text = format!("Failed to find context '{}' in {path}", preview(anchor));
                if anchor.starts_with('-') && anchor.contains("@@") {
                    return text
                        + "\n'@@' takes no line numbers. Write it alone, or with a line of the file.";
                }
                text += "\nThe text after '@@' must be a whole line of the file.";
                (text, vec![anchor], from)
            }
            Self::Lines(hunk, from) => {
                let wanted = hunk.expected();
                let mut text = format!("Failed to find expected lines in {path}:\n{}\n", wanted.join("\n"));
                if hunk.at_end {
                    text += "\nWith '*** End of File', they must be the last lines of the file.";
                }
                (text, wanted, from)
            }
            Self::Ambiguous { nearer, stricter } => {
                return format!(
                    "A hunk fits two places in {path}: line {} is nearer to its anchor but differs in spacing or \
                     punctuation, and line {} fits better. Copy the lines exactly, with more context.",
                    nearer + 1,
                    stricter + 1
                );
            }
            Self::Exhausted => {
                return format!(
                    "Matching in {path} passed the limit on work for one patch. \
                     Use one '*** Update File' for each file and exact context, or send smaller patches."
                );
            }
        };
        if from > 0 {
            text +=
                &format!("\nThe search began after line {from}: anchors and hunks must be in file order.");
        }
        format!("{text}\n{}", nearest::describe(lines, &wanted))
    }
}

struct File<'a> {
    bom: bool,
    lines: Vec<&'a str>,
    /// For each line, whether it ends in CRLF. A last line without an end counts as the one before it.
    crlf: Vec<bool>,
    final_newline: bool,
}

impl<'a> File<'a> {
    fn split(text: &'a str) -> Self {
        let body = text.strip_prefix(BOM).unwrap_or(text);
        let crlf = body.split_inclusive('\n').scan(false, |crlf, line| {
            *crlf = if line.ends_with('\n') { line.ends_with("\r\n") } else { *crlf };
            Some(*crlf)
        });
        Self {
            bom: body.len() < text.len(),
            lines: body.lines().collect(),
            crlf: crlf.collect(),
            final_newline: body.is_empty() || body.ends_with('\n'),
        }
    }
}

struct Writer<'a> {
    file: &'a File<'a>,
    text: String,
    /// How the last line written ends, or at first the file's first line.
    crlf: bool,
}

impl<'a> Writer<'a> {
    fn new(file: &'a File<'a>) -> Self {
        Self { file, text: String::new(), crlf: file.crlf.first() == Some(&true) }
    }

    fn ending(&self) -> &'static str {
        if self.crlf { "\r\n" } else { "\n" }
    }

    fn line(&mut self, text: &str, crlf: bool) {
        self.crlf = crlf;
        self.text.push_str(text);
        self.text.push_str(self.ending());
    }

    fn copy(&mut self, lines: Range<usize>) {
        lines.for_each(|place| self.line(self.file.lines[place], self.file.crlf[place]));
    }

    /// Writes a hunk that matches at `place`, and gives the place after it.
    fn change(&mut self, hunk: &Hunk, mut place: usize) -> usize {
        // A new line ends as the one that it replaces, or else as the one above it.
        let mut replaced = VecDeque::new();
        for (mark, text) in &hunk.lines {
            match mark {
                Mark::Keep => {
                    replaced.clear();
                    self.copy(place..place + 1);
                }
                Mark::Remove => replaced.push_back(self.file.crlf[place]),
                Mark::Add => {
                    // A model that copies the first line may copy the BOM with it.
                    let is_first = self.file.bom && self.text.is_empty();
                    let text = text.strip_prefix(BOM).filter(|_| is_first).unwrap_or(text);
                    self.line(text, replaced.pop_front().unwrap_or(self.crlf));
                }
            }
            place += usize::from(*mark != Mark::Add);
        }
        place
    }

    fn finish(mut self) -> String {
        if !self.file.final_newline {
            self.text.truncate(self.text.len().saturating_sub(self.ending().len()));
        }
        if self.file.bom {
            self.text.insert_str(0, BOM);
        }
        self.text
    }
}

//! The one parser, for previews and for whole patches. It looks at each line once, when the line is complete.

use std::mem;

use toolyard_extension_api::preview;
use toolyard_text::{Marker, is_padding, plain_char};

use crate::marker::anchor;
use crate::nearest::{named, shown};
use crate::syntax::{Action, Document, Hunk, Mark, Operation, ParseError};

/// Finding a line takes some 30 bytes, however short it is.
const MAX_LINES: usize = 1_000_000;
const HEADERS: &str = "'*** Add File: <path>', '*** Update File: <path>' or '*** Delete File: <path>'";

/// Parses a patch that comes in these pieces.
#[cfg(feature = "fuzzing")]
pub fn parse_pieces<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Result<Document, ParseError> {
    Parser::default().finish(pieces)
}

/// Parses a whole patch, without the indentation that all its lines may share.
pub(crate) fn parse(patch: &str, padded: Padded) -> Result<Document, ParseError> {
    let mut lines = patch.lines().filter(|line| !line.trim().is_empty()).peekable();
    let margin = lines.peek().map_or("", |first| &first[..first.len() - first.trim_start().len()]);
    let margin = if margin.is_empty() || lines.all(|line| line.starts_with(margin)) { margin } else { "" };
    let lines = patch.split_inclusive('\n').map(|line| line.strip_prefix(margin).unwrap_or(line));
    Parser { padded, ..Parser::default() }.finish(lines)
}

/// How to read a marker that has a space before it, where a hunk's context could stand.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Padded {
    #[default]
    Context,
    /// The update is then [in doubt](Operation::in_doubt).
    Marker,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Before,
    Inside,
    After,
}

#[derive(Default)]
pub(crate) struct Parser {
    document: Document,
    stage: Stage,
    error: Option<ParseError>,
    unfinished: String,
    line: usize,
    /// Each ends a line of a file.
    lone_returns: usize,
    /// The line of the last operation's header.
    header_line: usize,
    /// Empty lines not yet placed: they are context inside a hunk, and mere spacing after one.
    blanks: usize,
    heredoc: Option<String>,
    crlf: bool,
    padded: Padded,
    /// If the last line of context was `*** End Patch`, how many lines its hunk had before.
    possible_end: Option<usize>,
}

impl Parser {
    fn finish<'a>(mut self, pieces: impl IntoIterator<Item = &'a str>) -> Result<Document, ParseError> {
        pieces.into_iter().for_each(|piece| self.push(piece));
        self.flush();
        match (self.error.take(), self.stage) {
            (Some(error), _) => return Err(error),
            (None, Stage::Before) => return Err(ParseError::NoBegin),
            (None, Stage::Inside) => self.end_at_context()?,
            (None, Stage::After) => {}
        }
        Ok(self.document)
    }

    pub(crate) fn push(&mut self, text: &str) {
        for part in text.split_inclusive('\n') {
            if self.error.is_some() {
                return;
            }
            self.unfinished.push_str(part);
            if part.ends_with('\n') {
                self.flush();
            }
        }
    }

    /// Takes what has come of the present line as all of it.
    pub(crate) fn flush(&mut self) {
        let mut line = mem::take(&mut self.unfinished);
        if !line.is_empty() {
            self.line += 1;
            self.lone_returns += line.trim_end_matches(['\r', '\n']).matches('\r').count();
            self.error = match self.line + self.lone_returns {
                ..=MAX_LINES => self.read(line.strip_suffix('\n').unwrap_or(&line)).err(),
                _ => Some(ParseError::TooManyLines(MAX_LINES)),
            };
        }
        line.clear();
        self.unfinished = line;
    }

    pub(crate) fn operations(&self) -> &[Operation] {
        &self.document.operations
    }

    fn read(&mut self, line: &str) -> Result<(), ParseError> {
        match self.stage {
            Stage::Before => self.read_opening(line),
            Stage::Inside => self.read_inside(line),
            Stage::After if line.chars().all(is_padding) => Ok(()),
            Stage::After if self.heredoc.take().is_some_and(|word| word == line.trim()) => Ok(()),
            Stage::After => Err(ParseError::NoEnd),
        }
    }

    fn read_opening(&mut self, line: &str) -> Result<(), ParseError> {
        let text = line.trim_matches(is_padding);
        let redirect = text.strip_prefix("apply_patch").unwrap_or(text).trim_start().strip_prefix("<<");
        match (Marker::read(text), redirect) {
            _ if text.is_empty() => {}
            (Some((Marker::Begin, "")), _) => (self.stage, self.crlf) = (Stage::Inside, line.ends_with('\r')),
            (_, Some(word)) if self.heredoc.is_none() => {
                self.heredoc = Some(word.trim().trim_matches(['\'', '"']).to_owned());
            }
            _ => return Err(odd(text).map_or(ParseError::NoBegin, ParseError::OddBegin)),
        }
        Ok(())
    }

    fn read_inside(&mut self, raw: &str) -> Result<(), ParseError> {
        let raw = raw.trim_start_matches(|c| c == '\r' || plain_char(c).is_none());
        let line = raw.strip_suffix('\r').unwrap_or(raw);
        let (mark, text) = split_mark(line);
        let may_be_context = mark == Some(Mark::Keep)
            && self.hunks().is_some_and(|hunks| hunks.last().is_none_or(|hunk| !hunk.at_end));
        let is_blank = line.chars().all(is_padding);
        if is_blank && !may_be_context {
            self.blanks += 1;
            return Ok(());
        }
        if self.heredoc.as_deref() == Some(line) {
            self.heredoc = None;
            return self.end_at_context();
        }
        let (blanks, marker, anchor) = (mem::take(&mut self.blanks), Marker::read(line), anchor(line));
        let is_end = matches!(marker, Some((Marker::End, _)));
        let is_context = may_be_context && (self.padded == Padded::Context || is_end);
        if !is_blank {
            let before = self.hunks().and_then(|hunks| hunks.last()).map_or(0, |hunk| hunk.lines.len());
            self.possible_end = (is_context && is_end).then_some(before);
        }
        let (marker, anchor) = if is_context { (None, None) } else { (marker, anchor) };
        if let Some(operation) = self.document.operations.last_mut() {
            operation.in_doubt |= may_be_context && (marker.is_some() || anchor.is_some());
        }
        let number = self.line;
        let fault = |detail: &str| {
            let odd = odd(line).map(|odd| format!(". It has {odd}")).unwrap_or_default();
            hunk_error(number, format!("'{}' {detail}{odd}", preview(&shown(&preview(line)))))
        };
        if let Some((marker, value)) = marker {
            return self.read_marker(marker, value, fault);
        }
        match self.document.operations.last_mut().filter(|_| !line.starts_with("***")) {
            Some(Operation { action: Action::Add(content), added, .. }) => {
                if blanks > 0 {
                    return Err(hunk_error(number - blanks, "write an empty line of a new file as '+'"));
                }
                if mark != Some(Mark::Add) {
                    return Err(fault("must start with '+', as every line of a new file does"));
                }
                // In a patch with LF line ends, a CR is the new file's own.
                content.extend([if self.crlf { text } else { split_mark(raw).1 }, "\n"]);
                *added += 1;
            }
            Some(Operation { action: Action::Update { hunks, .. }, added, removed, .. }) => {
                read_change(hunks, anchor, mark, text, blanks).map_err(fault)?;
                *added += usize::from(mark == Some(Mark::Add));
                *removed += usize::from(mark == Some(Mark::Remove));
            }
            _ => return Err(fault(&format!("is not a file header. Use {HEADERS}"))),
        }
        Ok(())
    }

    /// The hunks of the update that is being read.
    fn hunks(&mut self) -> Option<&mut Vec<Hunk>> {
        match &mut self.document.operations.last_mut()?.action {
            Action::Update { hunks, .. } => Some(hunks),
            Action::Add(_) | Action::Delete => None,
        }
    }

    /// Nothing follows the last line, so if that was a padded `*** End Patch`, it was no context.
    fn end_at_context(&mut self) -> Result<(), ParseError> {
        let (kept, hunks) = self.possible_end.take().zip(self.hunks()).ok_or(ParseError::NoEnd)?;
        hunks.last_mut().into_iter().for_each(|hunk| hunk.lines.truncate(kept));
        if *hunks == [Hunk::default()] {
            hunks.clear();
        }
        self.stage = Stage::After;
        self.close()
    }

    fn read_marker(
        &mut self,
        marker: Marker,
        value: &str,
        fault: impl Fn(&str) -> ParseError,
    ) -> Result<(), ParseError> {
        let value = || match value {
            "" => Err(fault("needs a name after a colon")),
            value => Ok(value.to_owned()),
        };
        let last = self.document.operations.last_mut().map(|operation| &mut operation.action);
        match (marker, last) {
            (Marker::Add, _) => self.open(value()?, Action::Add(String::new()))?,
            (Marker::Delete, _) => self.open(value()?, Action::Delete)?,
            (Marker::Update, _) => {
                self.open(value()?, Action::Update { move_to: None, hunks: Vec::new() })?
            }
            (Marker::Move, Some(Action::Update { move_to: to @ None, hunks })) if hunks.is_empty() => {
                *to = Some(value()?);
            }
            (Marker::Move, _) => return Err(fault("must come directly after '*** Update File: <path>'")),
            (Marker::Environment, None) if self.document.environment.is_none() => {
                self.document.environment = Some(value()?);
            }
            (Marker::Environment, _) => return Err(fault("must come directly after '*** Begin Patch'")),
            (Marker::EndOfFile, last) => {
                let hunk = match last {
                    Some(Action::Update { hunks, .. }) => hunks.last_mut(),
                    _ => None,
                };
                hunk.ok_or_else(|| fault("must follow the lines of an update"))?.at_end = true;
            }
            (Marker::End, _) => {
                self.close()?;
                self.stage = Stage::After;
            }
            (Marker::Begin, _) => return Err(fault(&format!("is not a file header. Use {HEADERS}"))),
        }
        Ok(())
    }

    fn open(&mut self, path: String, action: Action) -> Result<(), ParseError> {
        self.close()?;
        self.header_line = self.line;
        self.document.operations.push(Operation { path, action, added: 0, removed: 0, in_doubt: false });
        Ok(())
    }

    fn close(&self) -> Result<(), ParseError> {
        let Some(Operation { path, action: Action::Update { move_to, hunks }, .. }) =
            self.operations().last()
        else {
            return Ok(());
        };
        if hunks.last().map_or(move_to.is_some(), |hunk| !hunk.lines.is_empty()) {
            return Ok(());
        }
        let detail = format!(
            "the update of '{}' has an empty hunk. Give it lines that start with ' ', '-' or '+'",
            preview(path)
        );
        Err(hunk_error(self.header_line, detail))
    }
}

/// A line's mark, or what looks like one, and the rest of it.
fn split_mark(line: &str) -> (Option<Mark>, &str) {
    let mut rest = line.chars();
    let mark = match rest.next().and_then(plain_char) {
        Some(' ') => Some(Mark::Keep),
        Some('-') => Some(Mark::Remove),
        Some('+') => Some(Mark::Add),
        _ => None,
    };
    (mark, rest.as_str())
}

/// Names the first character of a line that may not be what it seems.
fn odd(line: &str) -> Option<String> {
    line.chars().find(|c| !c.is_ascii() || c.is_control()).map(named)
}

/// Adds a line of an update to its hunks.
fn read_change(
    hunks: &mut Vec<Hunk>,
    anchor: Option<&str>,
    mark: Option<Mark>,
    text: &str,
    blanks: usize,
) -> Result<(), &'static str> {
    if hunks.last().is_none_or(|hunk| anchor.is_some() && !hunk.lines.is_empty()) {
        hunks.push(Hunk::default());
    }
    let Some(hunk) = hunks.last_mut().filter(|hunk| !hunk.at_end) else {
        return Err("follows '*** End of File'. Start a new hunk or file first");
    };
    if let Some(anchor) = anchor {
        hunk.anchors.extend((!anchor.chars().all(is_padding)).then(|| anchor.to_owned()));
        return Ok(());
    }
    let mark = mark.ok_or("must start with ' ' (context), '-' (remove), '+' (add) or '@@'")?;
    (0..blanks).for_each(|_| hunk.lines.push(Mark::Keep, ""));
    match mark {
        Mark::Add => hunk.lines.push(mark, text),
        // What a model quotes as one line with a CR in it is two lines of the file.
        _ => {
            let first = hunk.lines.len();
            text.trim_end_matches('\r').split('\r').for_each(|text| hunk.lines.push(mark, text));
            hunk.continued.extend(first..hunk.lines.len() - 1);
        }
    }
    Ok(())
}

fn hunk_error(line: usize, detail: impl Into<String>) -> ParseError {
    ParseError::Hunk { line, detail: detail.into() }
}

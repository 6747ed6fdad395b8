//! The one parser, for previews and for whole patches. It looks at each line once, when the line is complete.

use std::mem;

use toolyard_extension_api::preview;

use crate::syntax::{Action, Document, Hunk, Mark, Operation, ParseError};

const HEADERS: &str = "'*** Add File: <path>', '*** Update File: <path>' or '*** Delete File: <path>'";

/// Parses a patch that comes in these pieces. For tests and fuzzing; not a supported API.
pub fn parse_pieces<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Result<Document, ParseError> {
    let mut parser = Parser::default();
    pieces.into_iter().for_each(|piece| parser.push(piece));
    parser.flush();
    match parser.error {
        Some(error) => Err(error),
        None if parser.stage == Stage::Before => Err(ParseError::NoBegin),
        None if parser.stage == Stage::Inside => Err(ParseError::NoEnd),
        None => Ok(parser.document),
    }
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
    /// The line of the last operation's header.
    header_line: usize,
    /// Empty lines not yet placed: they are context inside a hunk, and mere spacing after one.
    blanks: usize,
    heredoc: Option<String>,
    crlf: bool,
}

impl Parser {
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
            self.error = self.read(line.strip_suffix('\n').unwrap_or(&line)).err();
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
            Stage::After if line.trim().is_empty() => Ok(()),
            Stage::After if self.heredoc.take().is_some_and(|word| word == line.trim()) => Ok(()),
            Stage::After => Err(ParseError::NoEnd),
        }
    }

    fn read_opening(&mut self, line: &str) -> Result<(), ParseError> {
        let text = line.trim_start_matches('\u{feff}').trim();
        let redirect = text.strip_prefix("apply_patch").unwrap_or(text).trim_start().strip_prefix("<<");
        match (text, redirect) {
            ("", _) => {}
            ("*** Begin Patch", _) => (self.stage, self.crlf) = (Stage::Inside, line.ends_with('\r')),
            (_, Some(word)) if self.heredoc.is_none() => {
                self.heredoc = Some(word.trim().trim_matches(['\'', '"']).to_owned());
            }
            _ => return Err(ParseError::NoBegin),
        }
        Ok(())
    }

    fn read_inside(&mut self, raw: &str) -> Result<(), ParseError> {
        let line = raw.strip_suffix('\r').unwrap_or(raw);
        if line.is_empty() {
            self.blanks += 1;
            return Ok(());
        }
        let blanks = mem::take(&mut self.blanks);
        if let Some(marker) = line.strip_prefix("*** ") {
            return self.read_marker(marker.trim_end());
        }
        if self.heredoc.as_deref() == Some(line) {
            return Err(ParseError::NoEnd);
        }
        let number = self.line;
        let fault = |detail: &str| hunk_error(number, format!("'{}' {detail}", preview(line)));
        match self.document.operations.last_mut() {
            Some(Operation { action: Action::Add(content), added, .. }) => {
                if blanks > 0 {
                    return Err(hunk_error(number - blanks, "write an empty line of a new file as '+'"));
                }
                // In a patch with LF line ends, a CR is the new file's own.
                let text = if self.crlf { line } else { raw }.strip_prefix('+');
                content.push_str(
                    text.ok_or_else(|| fault("must start with '+', as every line of a new file does"))?,
                );
                content.push('\n');
                *added += 1;
            }
            Some(Operation { action: Action::Update { hunks, .. }, added, removed, .. }) => {
                match read_change(hunks, line, blanks).map_err(fault)? {
                    Some(Mark::Add) => *added += 1,
                    Some(Mark::Remove) => *removed += 1,
                    Some(Mark::Keep) | None => {}
                }
            }
            _ => return Err(fault(&format!("is not a file header. Use {HEADERS}"))),
        }
        Ok(())
    }

    fn read_marker(&mut self, marker: &str) -> Result<(), ParseError> {
        let number = self.line;
        let fault = |detail: &str| hunk_error(number, format!("'*** {}' {detail}", preview(marker)));
        let (name, value) = marker.split_once(':').unwrap_or((marker, ""));
        let value = || match value.trim() {
            "" => Err(fault("needs a name after a colon")),
            value => Ok(value.to_owned()),
        };
        let last = self.document.operations.last_mut().map(|operation| &mut operation.action);
        match (name, last) {
            ("Add File", _) => self.open(value()?, Action::Add(String::new()))?,
            ("Delete File", _) => self.open(value()?, Action::Delete)?,
            ("Update File", _) => self.open(value()?, Action::Update { move_to: None, hunks: Vec::new() })?,
            ("Move to", Some(Action::Update { move_to: to @ None, hunks })) if hunks.is_empty() => {
                *to = Some(value()?);
            }
            ("Move to", _) => return Err(fault("must come directly after '*** Update File: <path>'")),
            ("Environment ID", None) if self.document.environment.is_none() => {
                self.document.environment = Some(value()?);
            }
            ("Environment ID", _) => return Err(fault("must come directly after '*** Begin Patch'")),
            ("End of File", last) => {
                let hunk = match last {
                    Some(Action::Update { hunks, .. }) => hunks.last_mut(),
                    _ => None,
                };
                hunk.ok_or_else(|| fault("must follow the lines of an update"))?.at_end = true;
            }
            ("End Patch", _) => {
                self.close()?;
                self.stage = Stage::After;
            }
            _ => return Err(fault(&format!("is not a file header. Use {HEADERS}"))),
        }
        Ok(())
    }

    fn open(&mut self, path: String, action: Action) -> Result<(), ParseError> {
        self.close()?;
        self.header_line = self.line;
        self.document.operations.push(Operation { path, action, added: 0, removed: 0 });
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

/// Adds a line of an update to its hunks. Gives the line's mark, unless it is an `@@` line.
fn read_change(hunks: &mut Vec<Hunk>, line: &str, blanks: usize) -> Result<Option<Mark>, &'static str> {
    let anchor = line.strip_prefix("@@");
    if hunks.last().is_none_or(|hunk| anchor.is_some() && !hunk.lines.is_empty()) {
        hunks.push(Hunk::default());
    }
    let Some(hunk) = hunks.last_mut().filter(|hunk| !hunk.at_end) else {
        return Err("follows '*** End of File'. Start a new hunk or file first");
    };
    if let Some(anchor) = anchor {
        if !anchor.trim().is_empty() {
            hunk.anchors.push(anchor.strip_prefix(' ').unwrap_or(anchor).to_owned());
        }
        return Ok(None);
    }
    let (mark, text) = match line.split_at_checked(1) {
        Some((" ", text)) => (Mark::Keep, text),
        Some(("-", text)) => (Mark::Remove, text),
        Some(("+", text)) => (Mark::Add, text),
        _ => return Err("must start with ' ' (context), '-' (remove), '+' (add) or '@@'"),
    };
    hunk.lines.extend(std::iter::repeat_n((Mark::Keep, String::new()), blanks));
    hunk.lines.push((mark, text.to_owned()));
    Ok(Some(mark))
}

fn hunk_error(line: usize, detail: impl Into<String>) -> ParseError {
    ParseError::Hunk { line, detail: detail.into() }
}

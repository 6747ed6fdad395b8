//! Cuts a body into server-sent events, or finds that it is one JSON document.
//!
//! A parser that keeps to the standard waits for a blank line, which some servers never send. Here an event also
//! ends with the line that closes its JSON.

use std::mem;

use toolyard_extension_api::ModelErrorKind as Kind;

use crate::failure::Failure;
use crate::json_end::JsonEnd;
use crate::limits::Limits;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// No field that is read has a longer name, and no event.
const LONGEST_NAME: usize = 256;
/// A parsed value takes far more memory than its text.
const MAX_VALUES: usize = 2_000_000;

pub(crate) enum Frame<'a> {
    Event {
        name: Option<&'a str>,
        data: &'a str,
    },
    /// A whole response, from a server that does not stream.
    Document(&'a str),
}

/// What the rest of the current line is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Line {
    #[default]
    FieldName,
    EventName,
    Data,
    Ignored,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Form {
    #[default]
    Unknown,
    /// Only lines that are no part of a stream have come.
    Foreign,
    Events,
    Document,
}

#[derive(Default)]
pub(crate) struct Framer {
    limits: Limits,
    form: Form,
    line: Line,
    after_carriage_return: bool,
    /// The field's name, and then the value of `event`.
    word: Vec<u8>,
    name: Option<String>,
    data: Vec<u8>,
    end: JsonEnd,
    /// Whether `data` has been passed on. It is kept for a name that follows it.
    passed_on: bool,
}

type Receiver<'a> = dyn FnMut(Frame<'_>) -> Result<(), Failure> + 'a;

impl Framer {
    pub(crate) fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// The size of the event or document that has begun and not ended.
    pub(crate) fn unfinished(&self) -> usize {
        if self.passed_on || self.end.is_blank() { 0 } else { self.data.len() }
    }

    pub(crate) fn push(&mut self, chunk: &[u8], receive: &mut Receiver<'_>) -> Result<(), Failure> {
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let after_return = mem::replace(&mut self.after_carriage_return, piece.ends_with(b"\r"));
            match piece {
                b"\n" if after_return => {}
                [text @ .., b'\n' | b'\r'] => {
                    self.extend_line(text, receive)?;
                    self.end_line(receive)?;
                }
                text => self.extend_line(text, receive)?,
            }
        }
        Ok(())
    }

    /// The body has ended, perhaps without a last line end or blank line.
    pub(crate) fn finish(&mut self, receive: &mut Receiver<'_>) -> Result<(), Failure> {
        self.end_line(receive)?;
        if self.form == Form::Foreign {
            return Err(Failure::not_a_response());
        }
        self.pass_on(receive)
    }

    fn extend_line(&mut self, mut text: &[u8], receive: &mut Receiver<'_>) -> Result<(), Failure> {
        while let (Line::FieldName, [byte, rest @ ..]) = (self.line, text) {
            match byte {
                b'{' | b'[' if self.form == Form::Unknown && self.word.trim_ascii().is_empty() => {
                    (self.form, self.line) = (Form::Document, Line::Data);
                    break;
                }
                b':' => self.start_field(receive)?,
                _ if self.word.len() < LONGEST_NAME => self.word.push(*byte),
                _ => {}
            }
            if self.word == BYTE_ORDER_MARK {
                self.word.clear();
            }
            text = rest;
        }
        match self.line {
            Line::EventName => self.word.extend(text.iter().take(LONGEST_NAME - self.word.len())),
            Line::Data => return self.extend_data(text),
            Line::FieldName | Line::Ignored => {}
        }
        Ok(())
    }

    fn start_field(&mut self, receive: &mut Receiver<'_>) -> Result<(), Failure> {
        self.line = match &self.word[..] {
            b"data" => Line::Data,
            // llama.cpp has reported errors under this name.
            b"error" => {
                self.pass_on(receive)?;
                self.name = Some("error".into());
                Line::Data
            }
            b"event" => {
                // A second name starts the next event.
                if self.name.is_some() {
                    self.pass_on(receive)?;
                }
                Line::EventName
            }
            b"" | b"id" | b"retry" => Line::Ignored,
            _ => {
                self.meet_foreign_line();
                Line::Ignored
            }
        };
        if self.line != Line::Ignored {
            self.form = Form::Events;
        }
        self.word.clear();
        Ok(())
    }

    fn meet_foreign_line(&mut self) {
        if self.form == Form::Unknown {
            self.form = Form::Foreign;
        }
    }

    fn extend_data(&mut self, text: &[u8]) -> Result<(), Failure> {
        if mem::take(&mut self.passed_on) {
            self.data.clear();
            self.end = JsonEnd::default();
        }
        let text = if self.data.is_empty() { text.trim_ascii_start() } else { text };
        let (what, limit, setting) = match self.form {
            Form::Document => ("it", self.limits.max_response_bytes, "max_response_bytes"),
            _ => ("an event", self.limits.max_event_bytes, "max_event_bytes"),
        };
        if self.data.len().saturating_add(text.len()) > limit {
            return Err(Failure::too_large(what, limit, setting));
        }
        self.data.extend_from_slice(text);
        self.end.push(text);
        if self.end.values() > MAX_VALUES {
            let detail = format!("{what} is over the limit of {MAX_VALUES} JSON values");
            return Err(Failure::new(Kind::InvalidResponse, detail));
        }
        Ok(())
    }

    fn end_line(&mut self, receive: &mut Receiver<'_>) -> Result<(), Failure> {
        let word = mem::take(&mut self.word);
        let next = if self.form == Form::Document { Line::Data } else { Line::FieldName };
        match mem::replace(&mut self.line, next) {
            Line::Data if self.end.is_closed() => self.pass_on(receive)?,
            Line::Data if self.unfinished() > 0 => self.data.push(b'\n'),
            Line::EventName => self.name = Some(String::from_utf8_lossy(&word).trim().to_owned()),
            Line::FieldName if word.is_empty() => {
                // A name may follow its data. Only for an error does it say more than the data.
                self.passed_on &= self.name.as_deref() != Some("error");
                self.pass_on(receive)?;
                self.data.clear();
                self.end = JsonEnd::default();
            }
            // A stream may be cut anywhere.
            Line::FieldName
                if [&b"data"[..], b"event"].iter().any(|name| name.starts_with(word.trim_ascii())) => {}
            Line::FieldName => self.meet_foreign_line(),
            Line::Data | Line::Ignored => {}
        }
        Ok(())
    }

    fn pass_on(&mut self, receive: &mut Receiver<'_>) -> Result<(), Failure> {
        let name = self.name.take();
        if mem::replace(&mut self.passed_on, true) || self.data.is_empty() {
            return Ok(());
        }
        let data = std::str::from_utf8(self.data.trim_ascii_end())
            .map_err(|_| Failure::new(Kind::BrokenStream, "an event was cut short, or is not UTF-8"))?;
        receive(match self.form {
            Form::Document => Frame::Document(data),
            _ => Frame::Event { name: name.as_deref(), data },
        })
    }
}

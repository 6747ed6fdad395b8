//! Finds out whom a message concerns without keeping it, for one that is too large or too broken to read.

use toolyard_extension_api::{Json, JsonKind, JsonRef};

/// Enough for a field's name and an id.
const KEPT_OF_FIELD: usize = 256;
const MAX_FOUND: usize = 1024;

pub(super) enum Concerns {
    /// A reply to this request of ours.
    Reply(i64),
    /// A request of the server's, with its id.
    Request(Json),
}

/// Reads a message or a batch piece by piece. An id may come last, after any amount of text.
#[derive(Default)]
pub(super) struct Outline {
    found: Vec<Concerns>,
    /// The start of the open field of the open message.
    field: Vec<u8>,
    id: Option<Json>,
    is_reply: bool,
    is_request: bool,
    /// The depth of a message's fields: 1, or 2 in a batch, or 0 before the first bracket.
    top: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// Text stands outside the brackets, as in a line of a log.
    is_junk: bool,
}

impl Outline {
    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.feed(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
        outline
    }

    pub(super) fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                _ if self.is_junk => return,
                _ if self.in_string => {
                    self.in_string = self.escaped || byte != b'"';
                    self.escaped = !self.escaped && byte == b'\\';
                    self.keep(byte);
                }
                ..=b' ' => {}
                b'{' | b'[' if self.top == 0 => (self.top, self.depth) = (1 + usize::from(byte == b'['), 1),
                _ if self.depth == 0 => self.is_junk = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => {
                    if self.depth == self.top {
                        self.end_message();
                    }
                    self.depth -= 1;
                }
                b',' if self.depth == self.top => self.end_field(),
                _ => {
                    self.in_string = byte == b'"';
                    self.keep(byte);
                }
            }
        }
    }

    pub(super) fn finish(self) -> Vec<Concerns> {
        if self.is_junk { Vec::new() } else { self.found }
    }

    fn keep(&mut self, byte: u8) {
        if self.depth == self.top && self.field.len() < KEPT_OF_FIELD {
            self.field.push(byte);
        }
    }

    fn end_field(&mut self) {
        if let Some(id) = self.field.strip_prefix(br#""id":"#).filter(|_| self.field.len() < KEPT_OF_FIELD) {
            self.id = Json::parse(&String::from_utf8_lossy(id)).ok();
        }
        self.is_reply |= self.field.starts_with(br#""result":"#) || self.field.starts_with(br#""error":"#);
        self.is_request |= self.field.starts_with(br#""method":""#);
        self.field.clear();
    }

    fn end_message(&mut self) {
        self.end_field();
        let found = match self.id.take() {
            Some(id) if self.is_request => is_id(id.view()).then_some(Concerns::Request(id)),
            Some(id) if self.is_reply => own_id(id.view()).map(Concerns::Reply),
            _ => None,
        };
        if self.found.len() < MAX_FOUND {
            self.found.extend(found);
        }
        (self.is_reply, self.is_request) = (false, false);
    }
}

pub(super) fn is_id(id: JsonRef<'_>) -> bool {
    matches!(id.kind(), JsonKind::Number | JsonKind::String)
}

/// An id that we may have given. Some servers echo a number as a string.
pub(super) fn own_id(id: JsonRef<'_>) -> Option<i64> {
    id.as_i64().or_else(|| id.as_str()?.parse().ok())
}

//! Keeps the last state of lines that a command redraws, as a progress bar does.
//!
//! Text after a carriage return replaces its whole line. A terminal would keep the end of a longer one, which is only
//! ever litter.

use std::mem;

/// How far back a redraw can reach, in bytes.
const WINDOW: usize = 16 << 10;
/// How many lines the cursor can go up.
const MAX_ROWS: usize = 64;
const MAX_SEQUENCE: usize = 64;
const ESCAPE: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;

#[derive(Default)]
pub(crate) struct Screen {
    /// The latest output, up to the end of the cursor's line.
    text: Vec<u8>,
    /// Where that line starts in it.
    line: usize,
    /// Whether the start of the first line in `text` has been passed on.
    is_partial: bool,
    /// The lines under the cursor, the nearest last.
    below: Vec<Vec<u8>>,
    cursor: Cursor,
    /// A control sequence that has only begun.
    sequence: Vec<u8>,
    dropped: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Cursor {
    #[default]
    AtEnd,
    /// At the start of its line, by a CR, which may yet be half of a line end.
    Returned,
    /// There by a control sequence.
    Placed,
    /// This many characters before the end.
    Back(usize),
}

impl Screen {
    /// Takes output, and passes on what is too far back to be redrawn.
    pub(crate) fn push(&mut self, chunk: &[u8], mut pass: impl FnMut(&[u8])) {
        for piece in chunk.chunks(WINDOW) {
            self.read(piece);
            if self.text.len() > 2 * WINDOW {
                let cut = self.text.len() - WINDOW;
                pass(&self.text[..cut]);
                self.is_partial = self.text[cut - 1] != b'\n';
                self.line = self.line.saturating_sub(cut);
                self.text.drain(..cut);
            }
        }
    }

    /// Gives what it holds, and the number of earlier states that were dropped. While `more_follows`, half a line end or
    /// control sequence stays for the next time.
    pub(crate) fn take(&mut self, more_follows: bool) -> (Vec<u8>, u64) {
        let Self { mut text, below, cursor, sequence, dropped, .. } = mem::take(self);
        below.iter().rev().for_each(|line| text.extend(b"\n".iter().chain(line)));
        if more_follows {
            (self.cursor, self.sequence) = (cursor, sequence);
        } else {
            text.extend(sequence);
        }
        (text, dropped)
    }

    fn read(&mut self, mut bytes: &[u8]) {
        while let [first, rest @ ..] = bytes {
            if !self.sequence.is_empty() && self.extend_sequence(*first) {
                bytes = rest;
                continue;
            }
            let mut used = 1;
            match (*first, self.cursor) {
                (ESCAPE, _) => self.sequence.push(ESCAPE),
                (b'\r', _) => self.cursor = Cursor::Returned,
                (BACKSPACE, Cursor::AtEnd) => self.cursor = Cursor::Back(1),
                (BACKSPACE, Cursor::Back(count)) => self.cursor = Cursor::Back(count.saturating_add(1)),
                (BACKSPACE, _) => {}
                (b'\n', _) => self.next_line(),
                _ => {
                    used = memchr::memchr3(b'\r', ESCAPE, BACKSPACE, bytes).unwrap_or(bytes.len());
                    if !self.below.is_empty() {
                        used = memchr::memchr(b'\n', &bytes[..used]).unwrap_or(used);
                    }
                    self.write(&bytes[..used]);
                }
            }
            bytes = &bytes[used..];
        }
    }

    fn write(&mut self, text: &[u8]) {
        self.erase_from_cursor();
        if let Some(end) = memchr::memrchr(b'\n', text) {
            self.line = self.text.len() + end + 1;
        }
        self.text.extend_from_slice(text);
    }

    fn next_line(&mut self) {
        let has_cr = self.cursor == Cursor::Returned;
        self.text.extend_from_slice(if has_cr { b"\r\n" } else { b"\n" });
        self.line = self.text.len();
        let line = self.below.pop();
        self.cursor = if line.is_some() { Cursor::Placed } else { Cursor::AtEnd };
        self.text.extend(line.unwrap_or_default());
    }

    /// Says whether there was a line to go to.
    fn previous_line(&mut self) -> bool {
        let Some(end) = self.line.checked_sub(1) else { return false };
        let start = memchr::memrchr(b'\n', &self.text[..end]).map_or(0, |before| before + 1);
        if (start == 0 && self.is_partial) || self.below.len() == MAX_ROWS {
            return false;
        }
        self.below.push(self.text.split_off(self.line));
        self.text.truncate(if self.text[start..].ends_with(b"\r\n") { end - 1 } else { end });
        (self.line, self.cursor) = (start, Cursor::Placed);
        true
    }

    /// Says whether `byte` belongs to the sequence that has begun.
    fn extend_sequence(&mut self, byte: u8) -> bool {
        match (self.sequence.len(), byte) {
            (1, b'[') | (2..MAX_SEQUENCE, b' '..=b'?') => self.sequence.push(byte),
            (2.., b'@'..=b'~') => self.obey(byte),
            _ => {
                self.text.append(&mut self.sequence);
                return false;
            }
        }
        true
    }

    fn obey(&mut self, command: u8) {
        let sequence = mem::take(&mut self.sequence);
        let count = match &sequence[2..] {
            [] => Some(0),
            digits => str::from_utf8(digits).ok().and_then(|digits| digits.parse::<usize>().ok()),
        };
        match (command, count) {
            (b'K', Some(0)) => self.erase_from_cursor(),
            (b'K', Some(1 | 2)) => self.erase_from(self.line),
            (b'J', Some(0)) => {
                self.erase_from_cursor();
                self.dropped += self.below.drain(..).filter(|line| has_text(line)).count() as u64;
            }
            (b'G', Some(0 | 1)) => self.cursor = Cursor::Placed,
            (b'D', Some(count)) if self.cursor == Cursor::AtEnd => self.cursor = Cursor::Back(count.max(1)),
            (b'A' | b'F', Some(count)) => _ = (0..count.max(1)).all(|_| self.previous_line()),
            (b'B' | b'E', Some(count)) if !self.below.is_empty() => {
                (0..count.clamp(1, self.below.len())).for_each(|_| self.next_line());
            }
            // Such as a colour, which draws nothing.
            _ => self.text.extend(sequence.into_iter().chain([command])),
        }
    }

    fn erase_from_cursor(&mut self) {
        match self.cursor {
            Cursor::AtEnd => {}
            Cursor::Returned | Cursor::Placed => self.erase_from(self.line),
            Cursor::Back(count) => {
                let mut starts =
                    (self.line..self.text.len()).rev().filter(|&at| self.text[at] & 0xc0 != 0x80);
                let start = starts.nth(count - 1).unwrap_or(self.line);
                self.erase_from(start);
            }
        }
    }

    fn erase_from(&mut self, start: usize) {
        self.cursor = Cursor::AtEnd;
        if start == 0 && self.is_partial {
            // Its start cannot be taken back, so all of it stays.
            self.text.push(b'\r');
            self.line = self.text.len();
        } else {
            self.dropped += u64::from(has_text(&self.text[start..]));
            self.text.truncate(start);
        }
    }
}

/// Whether there is more than spaces and control sequences.
fn has_text(line: &[u8]) -> bool {
    line.split(|&byte| byte == ESCAPE).enumerate().any(|(index, part)| {
        let sequence = part.iter().position(u8::is_ascii_alphabetic).filter(|_| index > 0);
        !part[sequence.map_or(0, |last| last + 1)..].trim_ascii().is_empty()
    })
}

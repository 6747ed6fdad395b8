//! The two ends of a command's unread output, and the true size of the whole.

use std::collections::VecDeque;
use std::mem;

use toolyard_extension_api::{MaskedStream, Secrets, TruncationPolicy, join_cut};

use crate::redraw::Screen;

/// Kept beyond the capacity at each end, so that a character broken at the gap is never shown.
const MARGIN: usize = 4;

/// On the way in, redrawn lines come to their last state, so that stale ones take no room. Then secrets are masked, so
/// that neither a cut nor the end of a call can divide one.
pub(crate) struct Buffer {
    screen: Screen,
    masking: MaskedStream,
    ends: Ends,
}

impl Buffer {
    pub(crate) fn new(capacity: usize, secrets: &Secrets) -> Self {
        Self { screen: Screen::default(), masking: secrets.stream(), ends: Ends::new(capacity) }
    }

    pub(crate) fn push(&mut self, chunk: &[u8]) {
        self.screen.push(chunk, |settled| self.ends.push(&self.masking.push(settled)));
    }

    /// Empties it. While `more_follows`, a character or a secret that has only begun stays for the next time.
    pub(crate) fn take(&mut self, more_follows: bool) -> Captured {
        let (rest, redrawn) = self.screen.take(more_follows);
        self.ends.push(&self.masking.push(&rest));
        self.ends.push(&if more_follows { self.masking.pause() } else { self.masking.finish() });
        Captured { redrawn, ..self.ends.take(more_follows) }
    }
}

struct Ends {
    capacity: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    bytes: u64,
    newlines: u64,
}

impl Ends {
    fn new(capacity: usize) -> Self {
        Self { capacity, head: Vec::new(), tail: VecDeque::new(), bytes: 0, newlines: 0 }
    }

    fn push(&mut self, chunk: &[u8]) {
        let half = self.capacity.div_ceil(2) + MARGIN;
        self.bytes += chunk.len() as u64;
        self.newlines += memchr::memchr_iter(b'\n', chunk).count() as u64;
        let (front, rest) = chunk.split_at(chunk.len().min(half - self.head.len()));
        self.head.extend_from_slice(front);
        let rest = last(rest, half);
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(half));
        self.tail.extend(rest);
    }

    fn take(&mut self, more_follows: bool) -> Captured {
        let Self { capacity, head: mut kept, tail, mut bytes, newlines } =
            mem::replace(self, Self::new(self.capacity));
        kept.extend(tail);
        if more_follows {
            let begun = kept.split_off(kept.len() - unfinished(&kept));
            bytes -= begun.len() as u64;
            self.push(&begun);
        }
        let lines = newlines + u64::from(kept.last().is_some_and(|&byte| byte != b'\n'));
        Captured { capacity, kept, bytes, lines, redrawn: 0 }
    }
}

/// How many bytes at the end are the start of a character.
fn unfinished(bytes: &[u8]) -> usize {
    let invalid = last(bytes, 3).utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    if str::from_utf8(invalid).is_err_and(|error| error.error_len().is_none()) { invalid.len() } else { 0 }
}

/// The output of one call.
pub(crate) struct Captured {
    capacity: usize,
    /// The head and then the tail. If less than `bytes`, there is a gap in the middle.
    kept: Vec<u8>,
    bytes: u64,
    pub(crate) lines: u64,
    /// How many earlier states of its lines were dropped.
    pub(crate) redrawn: u64,
}

pub(crate) struct Shown {
    pub(crate) text: String,
    pub(crate) is_cut: bool,
}

impl Captured {
    pub(crate) fn tokens(&self) -> u64 {
        self.bytes.div_ceil(TruncationPolicy::BYTES_PER_TOKEN as u64)
    }

    /// The text, if none of it was dropped.
    pub(crate) fn whole(&self) -> Option<String> {
        (self.kept.len() as u64 == self.bytes).then(|| String::from_utf8_lossy(&self.kept).into_owned())
    }

    /// The text within `limit`. The marker of a cut counts the command's own bytes, also those that are not text.
    pub(crate) fn show(&self, limit: TruncationPolicy) -> Shown {
        let limit = match self.whole() {
            Some(text) if text.len() <= limit.max_bytes() => return Shown { text, is_cut: false },
            Some(_) => limit,
            None => at_most(limit, self.capacity),
        };
        let half = limit.max_bytes() / 2;
        let head: Vec<_> = fitting(characters(&self.kept), half).collect();
        let end: Vec<_> = characters(last(&self.kept, half + MARGIN)).collect();
        let mut tail: Vec<_> = fitting(end.into_iter().rev(), half).collect();
        tail.reverse();
        let shown: usize = head.iter().chain(&tail).map(|(_, bytes)| bytes).sum();
        let [head, tail] = [head, tail].map(|part| part.iter().map(|(c, _)| c).collect::<String>());
        let total = self.bytes.saturating_sub(shown as u64) + (head.len() + tail.len()) as u64;
        Shown { text: join_cut(&head, &tail, total, limit), is_cut: true }
    }
}

/// `limit`, lowered to `bytes` in its own unit.
pub(crate) fn at_most(limit: TruncationPolicy, bytes: usize) -> TruncationPolicy {
    let bytes = bytes.min(limit.max_bytes());
    match limit {
        TruncationPolicy::Tokens(_) => TruncationPolicy::Tokens(bytes / TruncationPolicy::BYTES_PER_TOKEN),
        _ => TruncationPolicy::Bytes(bytes),
    }
}

/// Each character of the lossy text, with the number of bytes that it stands for.
fn characters(bytes: &[u8]) -> impl Iterator<Item = (char, usize)> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = Some((char::REPLACEMENT_CHARACTER, chunk.invalid().len())).filter(|(_, len)| *len > 0);
        chunk.valid().chars().map(|c| (c, c.len_utf8())).chain(invalid)
    })
}

fn fitting(all: impl Iterator<Item = (char, usize)>, room: usize) -> impl Iterator<Item = (char, usize)> {
    let mut used = 0;
    all.take_while(move |(c, _)| {
        used += c.len_utf8();
        used <= room
    })
}

fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}

//! Servers that cut text by UTF-16 units send the halves of a character as `\ud83d` in one delta and `\ude00` in
//! the next. No Rust string can hold a half, so each becomes U+FFFD, and those that may find their mate are noted.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

const REPLACEMENT: &str = "\u{fffd}";
const ESCAPE_BYTES: usize = 6;
const FIRST_HALVES: Range<u16> = 0xd800..0xdc00;
const SECOND_HALVES: Range<u16> = 0xdc00..0xe000;
/// No event has as many streamed strings.
const MOST_NOTED: usize = 1024;

/// The second half that a string starts with, and the first half that it ends with.
#[derive(Clone, Copy, Default, PartialEq)]
struct Edges {
    start: Option<u16>,
    end: Option<u16>,
}

/// The halves at the edges of one event's strings, by the mended string.
#[derive(Default)]
pub(crate) struct Halves(HashMap<String, VecDeque<Edges>>);

/// The JSON text with U+FFFD for each half that is alone.
pub(crate) fn mend(json: &str) -> (Cow<'_, str>, Halves) {
    let (mut mended, mut halves) = (Cow::Borrowed(json), Halves::default());
    if !json.contains("\\ud") && !json.contains("\\uD") {
        return (mended, halves);
    }
    let bytes = json.as_bytes();
    let (mut at, mut opening_quote, mut edges, mut noted) = (0, None, Edges::default(), 0);
    while let Some(byte) = bytes.get(at) {
        let half = half_at(json, at);
        let is_first = half.is_some_and(|half| FIRST_HALVES.contains(&half));
        at += match (byte, opening_quote) {
            (b'"', None) => {
                (opening_quote, edges) = (Some(at), Edges::default());
                1
            }
            (b'"', Some(start)) => {
                if edges != Edges::default()
                    && noted < MOST_NOTED
                    && let Ok(text) = serde_json::from_str(&mended[start..=at])
                {
                    halves.0.entry(text).or_default().push_back(edges);
                    noted += 1;
                }
                opening_quote = None;
                1
            }
            _ if is_first
                && half_at(json, at + ESCAPE_BYTES).is_some_and(|next| SECOND_HALVES.contains(&next)) =>
            {
                2 * ESCAPE_BYTES
            }
            (_, Some(start)) if half.is_some() => {
                if !is_first && at == start + 1 {
                    edges.start = half;
                } else if is_first && bytes.get(at + ESCAPE_BYTES) == Some(&b'"') {
                    edges.end = half;
                }
                // Of the same length, so nothing moves.
                mended.to_mut().replace_range(at..at + ESCAPE_BYTES, "\\ufffd");
                ESCAPE_BYTES
            }
            (b'\\', _) => 2,
            _ => 1,
        };
    }
    (mended, halves)
}

fn half_at(json: &str, at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix("\\u")?;
    u16::from_str_radix(digits, 16).ok().filter(|unit| (FIRST_HALVES.start..SECOND_HALVES.end).contains(unit))
}

/// Joins the pieces of one streamed string.
#[derive(Default)]
pub(crate) struct Joiner {
    waiting: Option<u16>,
}

impl Joiner {
    /// The text that a piece adds. A first half at its end waits for the next piece.
    pub(crate) fn join(&mut self, piece: &str, halves: &mut Halves) -> String {
        if piece.is_empty() {
            return String::new();
        }
        let edges = halves.0.get_mut(piece).and_then(VecDeque::pop_front).unwrap_or_default();
        let inner = edges.start.and(piece.strip_prefix(REPLACEMENT)).unwrap_or(piece);
        let inner = edges.end.and(inner.strip_suffix(REPLACEMENT)).unwrap_or(inner);
        let seam: Vec<u16> = self.waiting.into_iter().chain(edges.start).collect();
        self.waiting = edges.end;
        String::from_utf16_lossy(&seam) + inner
    }

    /// What is left when the string ends.
    pub(crate) fn rest(&mut self) -> Option<&'static str> {
        self.waiting.take().map(|_| REPLACEMENT)
    }
}

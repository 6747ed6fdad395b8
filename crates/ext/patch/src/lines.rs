//! A text as lines. LF, CRLF and a lone CR each end one.

use std::borrow::Cow;

/// Offsets have 32 bits, and a byte that is not UTF-8 takes three once it is replaced.
pub(crate) const MAX_BYTES: usize = 1 << 30;

pub(crate) struct Lines<T> {
    text: T,
    /// Where each line starts, and then where the last one ends.
    starts: Vec<u32>,
}

/// Lines as a model can read and quote them.
pub(crate) type Text<'a> = Lines<Cow<'a, str>>;

impl<T> Lines<T> {
    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn bytes(&self) -> usize {
        self.starts[self.len()] as usize
    }

    fn span(&self, place: usize) -> std::ops::Range<usize> {
        self.starts[place] as usize..self.starts[place + 1] as usize
    }
}

impl<'a> Lines<&'a [u8]> {
    pub(crate) fn of_bytes(text: &'a [u8]) -> Self {
        Self { starts: starts(text), text }
    }

    /// A line, and its end. Only the last line's can be empty.
    pub(crate) fn get(&self, place: usize) -> (&'a [u8], &'a [u8]) {
        let line = &self.text[self.span(place)];
        line.split_at(line.len() - line.iter().rev().take_while(|byte| b"\r\n".contains(byte)).count())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.len()).map(|place| self.get(place).0)
    }

    /// With U+FFFD for bytes that are not UTF-8, as in a command's output.
    pub(crate) fn lossy(&self) -> Text<'a> {
        Text::new(String::from_utf8_lossy(self.text))
    }
}

impl<'a> Text<'a> {
    pub(crate) fn new(text: Cow<'a, str>) -> Self {
        Self { starts: starts(text.as_bytes()), text }
    }

    /// Of lines that have no ends.
    pub(crate) fn join(lines: impl Iterator<Item = impl AsRef<str>>) -> Self {
        Self::new(lines.fold(String::new(), |text, line| text + line.as_ref() + "\n").into())
    }

    pub(crate) fn get(&self, place: usize) -> &str {
        self.text[self.span(place)].trim_end_matches(['\r', '\n'])
    }

    /// The lines from `first` on.
    pub(crate) fn from(&self, first: usize) -> impl Iterator<Item = &str> + Clone {
        (first..self.len()).map(|place| self.get(place))
    }
}

fn starts(text: &[u8]) -> Vec<u32> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
    let mut starts: Vec<_> = std::iter::once(0).chain(ends.map(|at| at as u32 + 1)).collect();
    starts.extend(Some(text.len() as u32).filter(|end| starts.last() != Some(end)));
    starts
}

use std::borrow::Cow;
use std::fmt;

use super::Secrets;
use super::matcher::SHORTEST_PIECE;

/// Masks bytes that come in pieces, such as a command's output, wherever the pieces divide a secret.
pub struct MaskedStream {
    secrets: Secrets,
    /// The latest bytes, in which a secret may have begun.
    held: Vec<u8>,
    /// How many of them have been passed on, as they are or under a mask.
    passed: usize,
}

impl MaskedStream {
    pub(super) fn new(secrets: Secrets) -> Self {
        Self { secrets, held: Vec::new(), passed: 0 }
    }

    /// Takes a piece, and gives what can be passed on so far.
    pub fn push<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(matcher) = self.secrets.matcher() else { return Cow::Borrowed(piece) };
        self.held.extend_from_slice(piece);
        Cow::Owned(self.release(matcher.longest))
    }

    /// Gives the rest for now, but for the start of a secret whose end may still come.
    pub fn pause(&mut self) -> Vec<u8> {
        let begun = self.secrets.matcher().map_or(0, |matcher| matcher.begun(&self.held));
        let mut bytes = self.release(begun);
        // A prompt must not lose its last letter for being the first of a key.
        if begun < SHORTEST_PIECE {
            bytes.extend_from_slice(&self.held[self.passed..]);
            self.passed = begun;
        }
        bytes
    }

    /// Gives the rest, once no more can come.
    pub fn finish(&mut self) -> Vec<u8> {
        self.release(0)
    }

    /// Passes on all that starts before the last `keep` bytes.
    fn release(&mut self, keep: usize) -> Vec<u8> {
        let (end, mut bytes) = (self.held.len().saturating_sub(keep), Vec::new());
        let spans = self.secrets.matcher().map(|matcher| matcher.in_bytes(&self.held)).unwrap_or_default();
        for span in spans {
            if span.start < end && span.end > self.passed {
                bytes.extend_from_slice(self.held.get(self.passed..span.start).unwrap_or_default());
                bytes.extend_from_slice(Secrets::MASK.as_bytes());
                self.passed = span.end;
            }
        }
        bytes.extend_from_slice(self.held.get(self.passed..end).unwrap_or_default());
        self.held.drain(..end);
        self.passed = self.passed.saturating_sub(end);
        bytes
    }
}

impl fmt::Debug for MaskedStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MaskedStream").finish_non_exhaustive()
    }
}

impl Secrets {
    /// Masks bytes that come in pieces.
    pub fn stream(&self) -> MaskedStream {
        MaskedStream::new(self.clone())
    }
}

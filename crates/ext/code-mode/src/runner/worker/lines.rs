//! Messages on a socket: one line of JSON each.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

const CHUNK_BYTES: usize = 64 << 10;

/// What [`Report::Ready`](crate::message::Report::Ready) must say.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) fn write(mut out: impl Write, message: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut out, message)?;
    out.write_all(b"\n")
}

/// What has been read, and not yet taken as a message.
pub(super) struct Lines {
    chunk: Box<[u8]>,
    bytes: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// That line does not end before this.
    searched: usize,
}

impl Lines {
    pub(super) fn new() -> Self {
        Self { chunk: vec![0; CHUNK_BYTES].into(), bytes: Vec::new(), start: 0, searched: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len() - self.start
    }

    /// Reads once. The end of the stream is an error.
    pub(super) fn fill(&mut self, read: impl FnOnce(&mut [u8]) -> io::Result<usize>) -> io::Result<()> {
        match read(&mut self.chunk)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => self.bytes.extend_from_slice(&self.chunk[..count]),
        }
        Ok(())
    }

    pub(super) fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some(length) = memchr::memchr(b'\n', &self.bytes[self.searched..]) else {
            self.searched = self.bytes.len();
            return Ok(None);
        };
        let end = self.searched + length + 1;
        let message = serde_json::from_slice(&self.bytes[self.start..end]);
        (self.start, self.searched) = (end, end);
        if end >= self.bytes.len() - end {
            self.bytes.drain(..end);
            self.bytes.shrink_to(2 * CHUNK_BYTES);
            (self.start, self.searched) = (0, 0);
        }
        message.map(Some).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }
}

//! Splits a server's output into messages, in bounded memory.

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::SessionError;
use super::inbox::{Inbox, reply_id};

const LONGEST_OUTLINE: usize = 4096;

/// Delivers lines until the output ends.
pub(super) async fn read(output: impl AsyncRead + Unpin, inbox: &Inbox) {
    let mut output = BufReader::with_capacity(64 * 1024, output);
    let (mut line, mut oversized) = (Vec::new(), None::<Outline>);
    loop {
        let buffer = output.fill_buf().await.unwrap_or_default();
        let newline = memchr::memchr(b'\n', buffer);
        let (part, ended) = (&buffer[..newline.unwrap_or(buffer.len())], buffer.is_empty());
        if oversized.is_none() && line.len() + part.len() > inbox.limit {
            oversized = Some(Outline::of(&std::mem::take(&mut line)));
        }
        match &mut oversized {
            Some(outline) => outline.feed(part),
            None => line.extend_from_slice(part),
        }
        let used = newline.map_or(buffer.len(), |at| at + 1);
        output.consume(used);
        if newline.is_some() || ended {
            match oversized.take().map(|outline| outline.reply_id()) {
                Some(Some(id)) => inbox.fail(id, inbox.too_large()),
                Some(None) => tracing::warn!(limit = inbox.limit, "skipped an MCP server's oversized line"),
                None => deliver(&std::mem::take(&mut line), inbox),
            }
            // A server that floods its output must not starve other tasks.
            tokio::task::consume_budget().await;
        }
        if ended {
            return;
        }
    }
}

/// Skips junk, but fails the call that an unreadable reply belongs to.
pub(super) fn deliver(message: &[u8], inbox: &Inbox) {
    if message.trim_ascii().is_empty() {
        return;
    }
    let Err(error) = inbox.deliver(message) else { return };
    match Outline::of(message).reply_id() {
        Some(id) => {
            inbox.fail(id, SessionError::Rpc(format!("the server's reply is not valid JSON: {error}")))
        }
        None => {
            let text = inbox.quote(&String::from_utf8_lossy(message));
            tracing::info!(text, "skipped output of an MCP server that is not JSON");
        }
    }
}

/// A message's top level, with `0` for everything nested. The id may come last, after any amount of text.
#[derive(Default)]
struct Outline {
    kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    fn of(bytes: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.feed(bytes);
        outline
    }

    fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if self.depth <= 1 && self.kept.len() < LONGEST_OUTLINE {
                self.kept.push(if before > 1 { b'0' } else { byte });
            }
        }
    }

    fn reply_id(&self) -> Option<i64> {
        reply_id(&serde_json::from_slice::<Value>(&self.kept).ok()?)
    }
}

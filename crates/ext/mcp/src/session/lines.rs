//! Splits a server's output into messages, in bounded memory.

use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::inbox::Inbox;
use super::incoming::{deliver, refuse};
use super::outline::Outline;
use crate::json::off_worker;

/// Delivers lines until the output ends.
pub(super) async fn read(output: impl AsyncRead + Unpin, inbox: &Arc<Inbox>) {
    let mut output = BufReader::with_capacity(64 * 1024, output);
    let (mut line, mut oversized, limit) = (Vec::new(), None::<Outline>, inbox.limits.message_bytes);
    loop {
        let buffer = output.fill_buf().await.unwrap_or_default();
        let newline = memchr::memchr(b'\n', buffer);
        let (part, ended) = (&buffer[..newline.unwrap_or(buffer.len())], buffer.is_empty());
        match &mut oversized {
            Some(outline) => {
                outline.feed(part);
                tokio::task::yield_now().await;
            }
            None => line.extend_from_slice(part),
        }
        if line.len() > limit {
            let start = std::mem::take(&mut line);
            oversized = Some(off_worker(start.len(), move || Outline::of(&start)).await);
        }
        let used = newline.map_or(buffer.len(), |at| at + 1);
        output.consume(used);
        if newline.is_some() || ended {
            match oversized.take().map(|outline| refuse(outline.finish(), &inbox.oversize(), inbox)) {
                Some(true) => {}
                Some(false) => tracing::warn!(limit, "skipped an MCP server's oversized line"),
                None => deliver(std::mem::take(&mut line), inbox, None).await,
            }
        }
        if ended {
            return;
        }
    }
}

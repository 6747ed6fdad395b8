//! The lines that wait for the client to read them.
//!
//! Adding a line never waits, because events come from tasks that must not block. Memory is bounded at the
//! sources instead: models wait for [`Outbox::room`], and input for [`Outbox::room_for_reply`].

use std::collections::VecDeque;
use std::io::{self, Write};
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use toolyard_extension_api::Json;

/// Small enough that a reader who is only slow is seen to move.
const CHUNK: usize = 4096;

#[derive(Clone)]
pub(crate) struct Outbox(Arc<OutboxState>);

struct OutboxState {
    backlog: watch::Sender<Backlog>,
    wake: std::sync::mpsc::SyncSender<()>,
}

#[derive(Default)]
struct Backlog {
    lines: VecDeque<(Kind, String)>,
    bytes: usize,
    /// The part of `bytes` that answers the client's own lines.
    reply_bytes: usize,
    limit: usize,
    written: u64,
    /// Why nothing more can be written.
    broken: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Reply,
    Other,
}

impl Outbox {
    /// Starts the thread that writes.
    pub(crate) fn open(mut output: Box<dyn Write + Send>, limit: usize) -> io::Result<Self> {
        let (wake, woken) = std::sync::mpsc::sync_channel(1);
        let backlog = watch::Sender::new(Backlog { limit, ..Backlog::default() });
        let outbox = Self(Arc::new(OutboxState { backlog: backlog.clone(), wake }));
        std::thread::Builder::new().name("output".into()).spawn(move || {
            if let Err(error) = woken.iter().try_for_each(|()| write_all(&mut output, &backlog)) {
                backlog.send_replace(Backlog { broken: Some(error.to_string()), ..Backlog::default() });
            }
        })?;
        Ok(outbox)
    }

    /// Adds an object with these members, whose names need no escapes. It copies each once.
    pub(crate) fn push(&self, kind: Kind, members: &[(&str, &Json)]) {
        let starts = iter::once("{\"").chain(iter::repeat(",\""));
        let parts = starts.zip(members).flat_map(|(start, (name, value))| [start, name, "\":", value.text()]);
        let line = parts.chain(["}\n"]).collect::<Vec<_>>().concat();
        // Nobody waits for the backlog to grow.
        self.0.backlog.send_if_modified(|backlog| {
            if backlog.broken.is_none() {
                backlog.bytes += line.len();
                backlog.reply_bytes += if kind == Kind::Reply { line.len() } else { 0 };
                backlog.lines.push_back((kind, line));
            }
            false
        });
        _ = self.0.wake.try_send(());
    }

    pub(crate) fn is_full(&self) -> bool {
        let backlog = self.0.backlog.borrow();
        backlog.bytes >= backlog.limit
    }

    /// Waits until the backlog is under its limit. Once the output is broken, that is never.
    pub(crate) async fn room(&self) {
        self.until(|backlog| backlog.broken.is_none() && backlog.bytes < backlog.limit).await;
    }

    /// Replies are counted apart, so that unread events never keep an interrupt from being read.
    pub(crate) async fn room_for_reply(&self) {
        self.until(|backlog| backlog.reply_bytes < backlog.limit.max(CHUNK * 16)).await;
    }

    /// Waits until a write fails, and gives the reason.
    pub(crate) async fn broken(&self) -> String {
        self.until(|backlog| backlog.broken.is_some()).await;
        self.0.backlog.borrow().broken.clone().unwrap_or_default()
    }

    /// Waits until nothing is left to write. False if the client took nothing for the time of `patience`.
    pub(crate) async fn drain(&self, patience: Duration) -> bool {
        loop {
            let written = self.0.backlog.borrow().written;
            if tokio::time::timeout(patience, self.until(|backlog| backlog.bytes == 0)).await.is_ok() {
                return true;
            }
            if self.0.backlog.borrow().written == written {
                return false;
            }
        }
    }

    /// Waits until the backlog is full, and the client takes nothing for the time of `patience`.
    pub(crate) async fn stalled(&self, patience: Duration) {
        loop {
            // Nothing tells when it grows.
            tokio::time::sleep(patience).await;
            if self.is_full() && !self.drain(patience).await {
                return;
            }
        }
    }

    async fn until(&self, ready: impl FnMut(&Backlog) -> bool) {
        _ = self.0.backlog.subscribe().wait_for(ready).await;
    }
}

fn write_all(output: &mut impl Write, backlog: &watch::Sender<Backlog>) -> io::Result<()> {
    loop {
        let mut next = None;
        backlog.send_if_modified(|backlog| {
            next = backlog.lines.pop_front();
            false
        });
        let Some((kind, line)) = next else { return Ok(()) };
        for chunk in line.as_bytes().chunks(CHUNK) {
            output.write_all(chunk)?;
            output.flush()?;
            backlog.send_modify(|backlog| {
                backlog.written += 1;
                backlog.bytes -= chunk.len();
                backlog.reply_bytes -= if kind == Kind::Reply { chunk.len() } else { 0 };
            });
        }
    }
}

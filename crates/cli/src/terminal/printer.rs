//! Prints a turn on a thread of its own, since a write to a full pipe cannot be cancelled.

use std::io;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use toolyard::{CancellationToken, Event};

use super::{Transcript, ask, note, print, print_json};
use crate::failure::Failure;

/// How many pieces may wait here. The rest wait in the turn, which bounds them by their size.
const QUEUE: usize = 64;
/// After a signal, how long a reader may take over one piece before the rest is given up.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long lines of JSON gather after one was printed. Waking this thread for each would slow the turn.
const GATHERING: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Text,
    Json,
}

enum Piece {
    Event(Box<Event>),
    Line(String),
    Note(&'static str),
}

pub(crate) struct Printer {
    /// `None` once the reader has been given up.
    queue: Option<mpsc::Sender<Piece>>,
    ended: oneshot::Receiver<io::Result<()>>,
    interrupted: CancellationToken,
}

impl Printer {
    /// Events of other threads than `root` are those of its children.
    pub(crate) fn open(format: Format, root: &str, interrupted: CancellationToken) -> Result<Self, Failure> {
        let ((queue, mut pieces), (end, ended)) = (mpsc::channel(QUEUE), oneshot::channel());
        let root = root.to_owned();
        std::thread::Builder::new()
            .name("output".into())
            .spawn(move || end.send(print_all(&mut pieces, format, &root)))
            .map_err(|error| Failure::Failed(format!("cannot start a thread: {error}")))?;
        Ok(Self { queue: Some(queue), ended, interrupted })
    }

    pub(crate) async fn event(&mut self, event: Event) {
        self.send(Piece::Event(Box::new(event))).await;
    }

    pub(crate) async fn line(&mut self, text: String) {
        self.send(Piece::Line(text)).await;
    }

    pub(crate) async fn note(&mut self, text: &'static str) {
        self.send(Piece::Note(text)).await;
    }

    /// Waits until nothing more can be printed.
    pub(crate) async fn stopped(&self) {
        if let Some(queue) = &self.queue {
            queue.closed().await;
        }
    }

    /// Waits until all is printed, and gives the write that failed.
    pub(crate) async fn close(mut self) -> io::Result<()> {
        if self.queue.take().is_none() {
            return Ok(());
        }
        let ended = unless_stuck(&self.interrupted, self.ended).await;
        ended.map_or(Ok(()), |ended| ended.map_err(io::Error::other)?)
    }

    async fn send(&mut self, piece: Piece) {
        let Some(queue) = &self.queue else { return };
        if unless_stuck(&self.interrupted, queue.send(piece)).await.is_none() {
            self.queue = None;
        }
    }
}

async fn unless_stuck<T>(interrupted: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
    let out_of_patience = async {
        interrupted.cancelled().await;
        tokio::time::sleep(PATIENCE).await;
    };
    tokio::select! {
        biased;
        done = work => Some(done),
        () = out_of_patience => None,
    }
}

fn print_all(pieces: &mut mpsc::Receiver<Piece>, format: Format, root: &str) -> io::Result<()> {
    let (mut transcript, mut batch) = (Transcript::default(), Vec::new());
    while let count @ 1.. = pieces.blocking_recv_many(&mut batch, QUEUE) {
        for piece in batch.drain(..) {
            let _others_wait = ask::between_questions();
            match piece {
                Piece::Line(text) => print(&format!("{}\n", text.strip_suffix('\n').unwrap_or(&text)))?,
                Piece::Note(text) => note(text),
                Piece::Event(event) if format == Format::Json => print_json(&event)?,
                Piece::Event(event) if *event.thread_id == *root => transcript.show(&event)?,
                Piece::Event(event) => transcript.show_child(&event),
            }
        }
        if format == Format::Json && count < QUEUE && !pieces.is_closed() {
            std::thread::sleep(GATHERING);
        }
    }
    Ok(())
}

//! Scripts that outlive the call that started them, and the output that the model has not read yet.
//!
//! A running script holds its turn, so the turn's data must not hold the script. It holds a [`Mailbox`], and a task
//! owns the script until it ends or its call's token fires.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use toolyard_base::lock;
use toolyard_extension_api::{CancellationToken, ContentItem, ToolInvocation, ToolOutput};

use crate::message::End;

/// Kept by the thread, so that an id from an earlier turn never names a new cell.
#[derive(Default)]
struct LastId(AtomicU64);

/// The cells of a turn whose end the model has not been told.
#[derive(Default)]
pub(crate) struct Cells(Mutex<BTreeMap<u64, Arc<Mailbox>>>);

impl Cells {
    pub(crate) fn of(call: &ToolInvocation) -> Arc<Self> {
        call.turn().data().get_or_default()
    }

    pub(crate) fn open(&self, call: &ToolInvocation, max_cells: usize) -> Result<Arc<Mailbox>, String> {
        let mut cells = lock(&self.0);
        let live = cells.values().filter(|cell| !cell.is_over());
        let live: Vec<_> = live.map(|cell| cell.id.to_string()).collect();
        if live.len() >= max_cells {
            return Err(format!(
                "Script not run: the limit of {max_cells} running cells is reached. Call `wait` until one ends, or \
                 with `terminate` to end it. Running cell IDs: {}.",
                live.join(", ")
            ));
        }
        let id = call.thread().data().get_or_default::<LastId>().0.fetch_add(1, Ordering::Relaxed) + 1;
        let mailbox = Arc::new(Mailbox {
            id,
            state: Mutex::new(State { watched: true, ..State::default() }),
            changed: Notify::new(),
            stop: call.cancellation().child_token(),
            released: CancellationToken::new(),
        });
        cells.insert(id, Arc::clone(&mailbox));
        Ok(mailbox)
    }

    pub(crate) fn get(&self, id: &str) -> Option<Arc<Mailbox>> {
        lock(&self.0).get(&id.trim().parse().ok()?).cloned()
    }

    pub(crate) fn close(&self, id: u64) {
        lock(&self.0).remove(&id);
    }
}

/// Where a script leaves its output for the next `exec` or `wait` that reports on it.
pub(crate) struct Mailbox {
    pub(crate) id: u64,
    state: Mutex<State>,
    changed: Notify,
    /// Fires when the script has ended or must end.
    stop: CancellationToken,
    /// Fires once the script has lost its way to the host, and its nested calls have been dropped.
    released: CancellationToken,
}

#[derive(Default)]
struct State {
    unread: Vec<ContentItem>,
    /// Whether a call is waiting for news.
    watched: bool,
    /// How much of `unread` the script handed to the waiting call. What follows is for the next one.
    handed_over: Option<usize>,
    /// The script yielded with no call there to take its output.
    yield_pending: bool,
    end: Option<End>,
}

/// New output, and how the script ended if it has.
pub(crate) struct News {
    pub(crate) parts: Vec<ContentItem>,
    pub(crate) end: Option<End>,
}

impl Mailbox {
    /// For the script's task, to drop once it has dropped the script's calls.
    pub(crate) fn hold(&self) -> impl Send + use<> {
        (self.stop.clone().drop_guard(), self.released.clone().drop_guard())
    }

    pub(crate) async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    pub(crate) fn is_over(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub(crate) fn push(&self, part: ContentItem) {
        let mut state = lock(&self.state);
        if !self.is_over() {
            state.unread.push(part);
        }
    }

    pub(crate) fn hand_over(&self) {
        let mut state = lock(&self.state);
        if state.watched && state.handed_over.is_none() {
            state.handed_over = Some(state.unread.len());
            self.changed.notify_one();
        } else {
            state.yield_pending = true;
        }
    }

    /// Only the first end counts. After a stop, a script that fails because its calls were cancelled was terminated.
    pub(crate) fn finish(&self, end: End) {
        let mut state = lock(&self.state);
        if !self.is_over() {
            state.end = Some(end);
        }
        self.stop.cancel();
    }

    /// Waits until the script ends or yields, or `time` is up. If `cancel` fires, it ends the script.
    pub(crate) async fn news(&self, time: Duration, cancel: &CancellationToken) -> News {
        lock(&self.state).watched = true;
        let yielded = async {
            while !self.has_yielded() {
                self.changed.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = cancel.cancelled() => return self.terminate().await,
            () = self.stop.cancelled() => {}
            () = yielded => {}
            () = tokio::time::sleep(time) => {}
        }
        let running = {
            let mut state = lock(&self.state);
            state.watched = false;
            match state.handed_over.take() {
                Some(count) => Some(state.unread.drain(..count).collect()),
                None if self.is_over() => None,
                None => {
                    state.yield_pending = false;
                    Some(mem::take(&mut state.unread))
                }
            }
        };
        match running {
            Some(parts) => News { parts, end: None },
            None => self.terminate().await,
        }
    }

    /// Ends the script, unless it has ended by itself, and gives all that is unread.
    pub(crate) async fn terminate(&self) -> News {
        self.finish(End::Terminated);
        self.released.cancelled().await;
        let State { unread, end, .. } = mem::take(&mut *lock(&self.state));
        News { parts: unread, end: Some(end.unwrap_or(End::Terminated)) }
    }

    fn has_yielded(&self) -> bool {
        let state = lock(&self.state);
        state.handed_over.is_some() || (state.yield_pending && !state.unread.is_empty())
    }
}

/// The `ToolExecutor` methods of a tool that waits on a cell: no script may call it, and a cancel keeps what the cell
/// has printed.
macro_rules! cell_tool_methods {
    () => {
        fn exposure(&self) -> toolyard_extension_api::ToolExposure {
            toolyard_extension_api::ToolExposure::DirectModelOnly
        }

        // It only waits for its script's calls, which have claims of their own.
        fn claims(&self, _call: &ToolInvocation) -> Option<toolyard_extension_api::Claims> {
            Some(toolyard_extension_api::Claims::nothing())
        }

        fn on_cancel(&self) -> toolyard_extension_api::OnCancel {
            toolyard_extension_api::OnCancel::CleanUp
        }

        fn aborted_text(&self, elapsed: std::time::Duration, partial: Option<&ToolOutput>) -> String {
            $crate::cells::aborted(elapsed, partial)
        }
    };
}
pub(crate) use cell_tool_methods;

/// What the model reads after a cancel: the output so far is kept.
pub(crate) fn aborted(elapsed: Duration, partial: Option<&ToolOutput>) -> String {
    let partial = partial.map(|output| format!("\n{}", output.model_text())).unwrap_or_default();
    format!("aborted by user after {:.1}s{partial}", elapsed.as_secs_f64())
}

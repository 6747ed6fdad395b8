//! Keeps each thread's requests in order, and lets those of other threads pass one that has to wait.

use std::collections::HashMap;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::oneshot::{self, error::TryRecvError};

/// What a waiting request counts for beyond its line, so that short ones are bounded too.
const OVERHEAD: usize = 4096;

pub(crate) struct Lanes<'a> {
    /// Each gives its thread and its weight.
    requests: FuturesUnordered<BoxFuture<'a, (Option<String>, usize)>>,
    /// For each thread that has requests, closes when the last of them has ended.
    last: HashMap<String, oneshot::Receiver<()>>,
    weight: usize,
    max_weight: usize,
}

impl<'a> Lanes<'a> {
    /// There is room beside one line of the greatest length.
    pub(crate) fn new(max_line_bytes: usize) -> Self {
        let max_weight = max_line_bytes.saturating_add(1024 * OVERHEAD);
        Self { requests: FuturesUnordered::new(), last: HashMap::new(), weight: 0, max_weight }
    }

    /// Whether a request would wait behind its thread's others and fill the room, so that no thread's could be read.
    pub(crate) fn is_crowded(&self, thread: Option<&str>, bytes: usize) -> bool {
        thread.is_some_and(|thread| self.last.contains_key(thread))
            && self.weight + bytes + OVERHEAD >= self.max_weight
    }

    /// Adds a request whose line had this many bytes. One with no thread waits for no other.
    pub(crate) fn push(
        &mut self,
        thread: Option<String>,
        bytes: usize,
        request: impl Future<Output = ()> + Send + 'a,
    ) {
        let (ends, ended) = oneshot::channel();
        let before = thread.clone().and_then(|thread| self.last.insert(thread, ended));
        let weight = bytes + OVERHEAD;
        self.weight += weight;
        self.requests.push(Box::pin(async move {
            if let Some(before) = before {
                _ = before.await;
            }
            request.await;
            drop(ends);
            (thread, weight)
        }));
    }

    /// Runs the requests until `next` is ready and there is room for another.
    ///
    /// They come first, so a request that need not wait has ended before the next message is looked at.
    pub(crate) async fn until<T>(&mut self, next: impl Future<Output = T>) -> T {
        let mut next = std::pin::pin!(next);
        loop {
            tokio::select! {
                biased;
                Some((thread, weight)) = self.requests.next() => {
                    self.weight -= weight;
                    if let Some(thread) = thread
                        && self.last.get_mut(&thread).is_some_and(|last| last.try_recv() == Err(TryRecvError::Closed))
                    {
                        self.last.remove(&thread);
                    }
                }
                ready = &mut next, if self.weight < self.max_weight => return ready,
            }
        }
    }

    /// Runs the requests to their end.
    pub(crate) async fn finish(self) {
        self.requests.count().await;
    }
}

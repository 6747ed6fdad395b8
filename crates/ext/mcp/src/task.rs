use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use toolyard_base::lock;

/// A spawned future that is dropped with this handle.
///
/// Aborting alone would leave the future, and the process that it owns, until its runtime next runs.
pub(crate) struct Task {
    work: Work,
    abort: AbortHandle,
}

/// Either holder ends the work: the handle, or the runtime when it shuts down.
struct Work(Arc<Mutex<Option<BoxFuture<'static, ()>>>>);

impl Task {
    /// The future must never drop its own handle.
    pub(crate) fn spawn(runtime: &Handle, future: impl Future<Output = ()> + Send + 'static) -> Self {
        let work = Work(Arc::new(Mutex::new(Some(Box::pin(future)))));
        let polled = Work(Arc::clone(&work.0));
        let task = runtime.spawn(poll_fn(move |context| polled.poll(context)));
        Self { work, abort: task.abort_handle() }
    }
}

impl Work {
    fn poll(&self, context: &mut std::task::Context<'_>) -> Poll<()> {
        let mut slot = lock(&self.0);
        slot.as_mut().map_or(Poll::Ready(()), |future| future.as_mut().poll(context))
    }

    fn end(&self) {
        lock(&self.0).take();
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.end();
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.work.end();
        self.abort.abort();
    }
}

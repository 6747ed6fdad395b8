use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::Instant;
use toolyard_base::lock;
use toolyard_extension_api::{
    Claims, FunctionCallError, Handler, ToolInvocation, ToolLayer, ToolOutput, async_trait,
};

use crate::key::Key;

/// About what an entry takes beside its texts.
const ENTRY_BYTES: usize = 512;

/// Answers a call of a read-only tool with its earlier success, in the same thread and for the same input.
///
/// Any other tool's call that passes through empties it for all threads, so **wrap the tools that change a thing
/// together with those that read it.** Clones share the entries.
///
/// The order of arguments counts. Nothing is kept while a tool that is not read-only runs, and changes that do not
/// pass through show only after the time to live, so leave out tools such as a clock. It never answers a call that
/// needed a person's answer, a tool that scripts cannot call, or one that claims nothing.
#[derive(Clone)]
#[must_use]
pub struct Cache {
    time_to_live: Duration,
    max_bytes: usize,
    across_threads: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    outputs: HashMap<Key, (Instant, ToolOutput)>,
    /// Oldest first, each with its size.
    order: VecDeque<(Key, usize)>,
    bytes: usize,
    /// The running calls that can change things.
    writers: usize,
    /// How many of them have ended. A read that overlaps one may have seen either side of it.
    writes: u64,
}

impl Cache {
    /// Serves a result for this long after its call began.
    pub fn new(time_to_live: Duration) -> Self {
        Self { time_to_live, max_bytes: 16 << 20, across_threads: false, state: Arc::default() }
    }

    /// Sets about how much it holds for all threads together. The oldest results go first. The default is 16 MiB.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// Serves one thread's results to the others of its tenant. Use it only where a result does not depend on who asks.
    pub fn across_threads(self) -> Self {
        Self { across_threads: true, ..self }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The result, or else the count of writes to hand to [`Self::keep`].
    fn find(&self, key: &Key) -> Result<ToolOutput, u64> {
        let state = self.state();
        let fresh = state.outputs.get(key).filter(|(began, _)| began.elapsed() < self.time_to_live);
        fresh.map(|(_, output)| output.clone()).ok_or(state.writes)
    }

    fn keep(&self, key: Key, began: Instant, writes: u64, output: &ToolOutput) {
        let size = ENTRY_BYTES + 2 * key.input.len() + size_of_output(output);
        let mut state = self.state();
        if state.writers > 0 || state.writes != writes || size > self.max_bytes {
            return;
        }
        if state.outputs.insert(key.clone(), (began, output.clone())).is_some() {
            state.order.retain(|(other, _)| *other != key);
            state.bytes = state.order.iter().map(|(_, size)| size).sum();
        }
        state.order.push_back((key, size));
        state.bytes += size;
        while state.bytes > self.max_bytes
            && let Some((oldest, size)) = state.order.pop_front()
        {
            state.outputs.remove(&oldest);
            state.bytes -= size;
        }
    }
}

/// Only this form shows all that it holds: text, images, the value for scripts and the uncut text.
fn size_of_output(output: &ToolOutput) -> usize {
    format!("{output:?}").len()
}

/// Keeps the cache empty until it is dropped, which a cancel does too.
struct Writing<'a>(&'a Cache);

impl<'a> Writing<'a> {
    fn begin(cache: &'a Cache) -> Self {
        let mut state = cache.state();
        *state = State { writers: state.writers + 1, writes: state.writes, ..State::default() };
        Self(cache)
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.writers -= 1;
        state.writes += 1;
    }
}

#[async_trait]
impl ToolLayer for Cache {
    async fn call(&self, call: ToolInvocation, inner: Handler<'_>) -> Result<ToolOutput, FunctionCallError> {
        let tool = inner.tool();
        if !tool.is_read_only() {
            let _writing = Writing::begin(self);
            return inner.run(call).await;
        }
        // What a tool gets from a person, the conversation or other calls does not follow from its input.
        let is_live = call.answer().is_some()
            || !tool.exposure().is_nestable()
            || tool.claims(&call) == Some(Claims::nothing());
        let Some(key) = Key::of(&call, self.across_threads).filter(|_| !is_live) else {
            return inner.run(call).await;
        };
        let (began, writes) = match self.find(&key) {
            Ok(output) => return Ok(output),
            Err(writes) => (Instant::now(), writes),
        };
        let output = inner.run(call.clone()).await?;
        // After a cancel it may be only a part.
        if output.is_success() && !call.cancellation().is_cancelled() {
            self.keep(key, began, writes, &output);
        }
        Ok(output)
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("time_to_live", &self.time_to_live).finish_non_exhaustive()
    }
}

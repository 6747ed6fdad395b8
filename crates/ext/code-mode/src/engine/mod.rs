//! Runs one script on QuickJS, on a thread of its own. No other module sees `rquickjs`.

mod calls;
mod control;
mod globals;
mod heap;
mod output;
mod rejections;
mod script;
mod timers;
mod values;
mod watchdog;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::runtime::Handle;
use toolyard_extension_api::ContentItem;

use control::Control;

/// The stack that a script may use.
const SCRIPT_STACK_BYTES: usize = 4 << 20;
/// The rest is for native frames, which QuickJS does not check.
const THREAD_STACK_BYTES: usize = 2 * SCRIPT_STACK_BYTES;

/// What one cell may use in its whole life.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    /// Bounds the heap and, separately, the arguments of unfinished calls.
    pub(crate) memory_bytes: usize,
    /// Time spent running, as opposed to waiting for a tool or a timer.
    pub(crate) cpu_time: Duration,
    pub(crate) nested_calls: usize,
    pub(crate) output_bytes: usize,
}

/// What a script can reach. Methods are called on the cell's thread and must not block.
pub(crate) trait Host: Send + Sync + 'static {
    /// The id of the conversation that the script counts against if it gets stuck.
    fn owner(&self) -> &str;
    fn has_tool(&self, name: &str) -> bool;
    /// The name and description of every tool.
    fn tools(&self) -> Vec<(String, String)>;
    /// Queues a call. Dropping the future cancels it. An omitted input arrives as `{}`.
    fn call(&self, name: &str, input: Value) -> BoxFuture<'static, Result<Value, String>>;
    fn search(&self, query: String, limit: Option<usize>) -> BoxFuture<'static, Result<Value, String>>;
    fn declaration(&self, name: &str) -> Option<String>;
    /// `None` removes the key.
    fn store(&self, key: String, value: Option<Value>) -> Result<(), String>;
    fn load(&self, key: &str) -> Option<Value>;
    fn output(&self, part: ContentItem);
    fn notify(&self, text: String);
    fn yield_control(&self);
    /// Called once, unless the cell was terminated while stuck and never comes back. The CPU limit
    /// is reported from the watchdog's thread.
    fn finished(&self, end: End);
}

/// How a script ended.
#[derive(Clone, Debug)]
pub(crate) enum End {
    Completed,
    /// The message, line and stack, for the model.
    Failed(String),
    Terminated,
}

/// A running script. Dropping it ends the script and its calls without waiting for its thread.
pub(crate) struct Cell(Arc<Control>);

impl Cell {
    /// Starts `source`. Its calls and timers run on the current Tokio runtime.
    pub(crate) fn start(source: String, limits: Limits, host: Arc<dyn Host>) -> Result<Self, String> {
        let runtime = Handle::try_current().map_err(|_| "scripts need a Tokio runtime".to_owned())?;
        let (control, events) = Control::new(limits, host, runtime);
        let watch = watchdog::watch(&control)?;
        let cell = Self(Arc::clone(&control));
        let body = move || {
            let _watch = watch;
            let _runtime = control.runtime.enter();
            let run = catch_unwind(AssertUnwindSafe(|| script::run(&source, &control, &events)));
            match run {
                Ok(Ok(())) => {}
                Ok(Err(error)) => control.fail(format!("the script engine could not start: {error}")),
                Err(_) => control.fail("the script engine failed unexpectedly".to_owned()),
            }
            if control.is_terminated() {
                control.host.finished(End::Terminated);
            }
        };
        std::thread::Builder::new()
            .name("toolyard-cell".to_owned())
            .stack_size(THREAD_STACK_BYTES)
            .spawn(body)
            .map_err(|error| format!("could not start a thread for the script: {error}"))?;
        Ok(cell)
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        self.0.terminate();
    }
}

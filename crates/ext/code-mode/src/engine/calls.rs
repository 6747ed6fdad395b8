//! Promises for work that the host does: tool calls and searches.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use futures::future::BoxFuture;
use rquickjs::{Exception, Function, Promise, Result, Value};

use super::control::{Event, Task};
use super::script::Script;
use super::{End, Host, values};

#[derive(Default)]
pub(super) struct Calls<'js> {
    pending: HashMap<Task, Pending<'js>>,
    made: usize,
    /// Held by the arguments of pending calls, outside the script's heap.
    bytes: usize,
}

struct Pending<'js> {
    resolve: Function<'js>,
    reject: Function<'js>,
    /// Made with the call, so that its stack names the calling line.
    error: Exception<'js>,
    bytes: usize,
}

impl Calls<'_> {
    pub(super) fn unsettled(&self) -> usize {
        self.pending.len()
    }
}

/// `tools[name](input)`. An input with no JSON form rejects, like any other failure.
pub(super) fn call_tool<'js>(script: &Script<'js>, name: &str, input: Value<'js>) -> Result<Promise<'js>> {
    if input.is_undefined() {
        return begin(script, 0, |host| host.call(name, serde_json::json!({})));
    }
    match values::export(script, input) {
        Ok(input) => begin(script, input.bytes, |host| host.call(name, input.json)),
        Err(error) if error.is_exception() && !script.control.has_ended() => {
            let thrown = script.ctx.catch();
            let (promise, _, reject) = script.ctx.promise()?;
            reject.call::<_, ()>((thrown,))?;
            Ok(promise)
        }
        Err(error) => Err(error),
    }
}

/// Counts a call against the limit, starts it and gives its promise.
pub(super) fn begin<'js>(
    script: &Script<'js>,
    bytes: usize,
    start: impl FnOnce(&dyn Host) -> BoxFuture<'static, std::result::Result<serde_json::Value, String>>,
) -> Result<Promise<'js>> {
    let error = Exception::from_message(script.ctx.clone(), "")?;
    let (promise, resolve, reject) = script.ctx.promise()?;
    let (made, limit) = (script.calls.borrow().made, script.control.limits.nested_calls);
    if made >= limit {
        return Err(script.stop(End::Failed(format!(
            "the script exceeded its limit of {limit} nested tool calls. Make fewer calls, or split them \
             between scripts."
        ))));
    }
    if script.calls.borrow().bytes.saturating_add(bytes) > script.control.limits.memory_bytes {
        return Err(values::too_much_data(script));
    }
    let work = AssertUnwindSafe(start(script.host()?)).catch_unwind();
    let task = Task::Call(made);
    script.control.spawn(task, async move {
        let result = work.await.unwrap_or_else(|_| Err("the call failed unexpectedly".to_owned()));
        Event::Settled(task, result.map(|value| value.to_string()))
    });
    let mut calls = script.calls.borrow_mut();
    calls.made += 1;
    calls.bytes += bytes;
    calls.pending.insert(task, Pending { resolve, reject, error, bytes });
    Ok(promise)
}

pub(super) fn settle(
    script: &Script<'_>,
    task: Task,
    result: std::result::Result<String, String>,
) -> Result<()> {
    script.control.forget(task);
    let Some(call) = script.calls.borrow_mut().pending.remove(&task) else { return Ok(()) };
    script.calls.borrow_mut().bytes -= call.bytes;
    match result.map(|json| script.ctx.json_parse(json)) {
        Ok(Ok(value)) => call.resolve.call((value,)),
        Ok(Err(_)) => call.reject.call((script.ctx.catch(),)),
        Err(message) => {
            call.error.as_object().set("message", message)?;
            call.reject.call((call.error,))
        }
    }
}

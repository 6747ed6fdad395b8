//! Promises for work that the host does: tool calls and searches.

use rquickjs::{Exception, Object, Promise, Result, Value};

use super::pending::Pending;
use super::script::Script;
use crate::message::{Report, Settled};

/// `tools[name](input)`. An omitted input is `{}`, and one with no JSON form rejects, like any other failure.
pub(super) fn call_tool<'js>(script: &Script<'js>, name: &str, input: Value<'js>) -> Result<Promise<'js>> {
    let input = if input.is_undefined() { Object::new(script.ctx.clone())?.into_value() } else { input };
    match script.export(input) {
        Ok((input, bytes)) => begin(script, bytes, |id| Report::Call { id, name: name.to_owned(), input }),
        Err(error) if error.is_exception() && !script.control.has_ended() => {
            let thrown = script.ctx.catch();
            let (promise, _, reject) = script.ctx.promise()?;
            reject.call::<_, ()>((thrown,))?;
            Ok(promise)
        }
        Err(error) => Err(error),
    }
}

/// Sends the host a call whose arguments take `bytes` there, and gives its promise.
pub(super) fn begin<'js>(
    script: &Script<'js>,
    bytes: usize,
    report: impl FnOnce(usize) -> Report,
) -> Result<Promise<'js>> {
    let error = Exception::from_message(script.ctx.clone(), "")?;
    let (promise, resolve, reject) = script.ctx.promise()?;
    let limits = &script.control.limits;
    if script.calls.borrow().bytes.saturating_add(bytes) > limits.memory_bytes {
        return Err(script.stop(limits.too_much_data()));
    }
    let id = script.calls.borrow().made;
    script.send(report(id))?;
    let mut calls = script.calls.borrow_mut();
    calls.made += 1;
    calls.bytes += bytes;
    calls.pending.insert(id, Pending { resolve, reject, error, bytes });
    Ok(promise)
}

pub(super) fn settle(script: &Script<'_>, Settled { id, result }: Settled) -> Result<()> {
    let Some(call) = script.calls.borrow_mut().pending.remove(&id) else { return Ok(()) };
    script.calls.borrow_mut().bytes -= call.bytes;
    match result.map(|json| script.json.read(&json)) {
        Ok(Ok(value)) => call.resolve.call((value,)),
        Ok(Err(_)) => call.reject.call((script.ctx.catch(),)),
        Err(message) => {
            call.error.as_object().set("message", message)?;
            call.reject.call((call.error,))
        }
    }
}

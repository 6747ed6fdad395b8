//! Runs one script on QuickJS, on the calling thread. No other module sees `rquickjs`.

mod args;
mod calls;
mod control;
mod event_loop;
mod globals;
mod heap;
mod json;
mod output;
mod pending;
mod rejections;
mod script;
mod timers;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use self::event_loop::SCRIPT_STACK_BYTES;
use crate::message::{End, Limits};
use control::Control;
pub(crate) use control::Port;
/// What [`run`] needs. The rest is for native frames, which QuickJS does not check.
pub(crate) const STACK_BYTES: usize = 2 * SCRIPT_STACK_BYTES;

/// Reports the script's end as soon as it is known, and returns once its heap is freed.
pub(crate) fn run(source: &str, limits: Limits, port: Rc<dyn Port>) {
    let control = Rc::new(Control::new(limits, port));
    let failure = match catch_unwind(AssertUnwindSafe(|| event_loop::run(source, &control))) {
        Ok(Ok(())) => return,
        Ok(Err(error)) => format!("the script engine could not start: {error}"),
        Err(_) => "the script engine failed unexpectedly".to_owned(),
    };
    control.finish(End::Failed(failure));
}

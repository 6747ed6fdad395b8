//! A script's life: evaluation, the event loop and the report of a failure.

use std::cell::RefCell;
use std::rc::Rc;

use rquickjs::{Context, Error, Module, Result, Runtime};

use super::control::Control;
use super::heap::{Counted, Heap};
use super::json::Codec;
use super::rejections::Rejections;
use super::script::Script;
use super::{calls, globals, timers, values};
use crate::message::{End, Report};

/// The stack that a script may use.
pub(super) const SCRIPT_STACK_BYTES: usize = 4 << 20;

const MAX_FAILURE_BYTES: usize = 8 << 10;

/// Runs `source` until its cell has ended. An error means that the engine did not start.
pub(super) fn run(source: &str, control: &Rc<Control>) -> Result<()> {
    let heap = Heap::new(control);
    let runtime = Runtime::new_with_alloc(Counted(Rc::clone(&heap)))?;
    runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
    let interrupted = Rc::clone(&heap);
    runtime.set_interrupt_handler(Some(Box::new(move || interrupted.interrupt())));
    let rejections = Rejections::track(&runtime);
    Context::full(&runtime)?.with(|ctx| {
        // The only strong reference: the collector cannot see a cycle through a Rust closure.
        let script = Rc::new(Script {
            ctx: ctx.clone(),
            control: Rc::clone(control),
            calls: RefCell::default(),
            timers: RefCell::default(),
            json: Rc::new(Codec::new(&ctx)?),
            known_tools: RefCell::default(),
            heap: Rc::clone(&heap),
            rejections,
        });
        globals::install(&script)?;
        let _attached = heap.attach(&ctx);
        let end = script.evaluate(source).unwrap_or_else(|error| End::Failed(script.explain(error)));
        control.finish(end);
        Ok(())
    })
}

impl<'js> Script<'js> {
    fn evaluate(&self, source: &str) -> Result<End> {
        self.go_on()?;
        if let Some(at) = source.find('\0') {
            let line = source[..at].matches('\n').count() + 1;
            return Ok(End::Failed(format!(
                "SyntaxError: line {line} holds a NUL character. Write it as \\0."
            )));
        }
        let (_, module) = Module::declare(self.ctx.clone(), "script", source)?.eval()?;
        loop {
            self.ctx.drain_jobs().map_err(|error| {
                error.into_value(&self.ctx).map_or_else(|error| error, |value| self.ctx.throw(value))
            })?;
            if let Some(result) = module.result::<()>() {
                return result.and_then(|()| self.complete());
            }
            self.control.enforce_cpu_limit();
            self.go_on()?;
            // Results come first, so that a chain of timers cannot starve them.
            let mut settled = self.control.take();
            if settled.is_none() && !timers::fire_next(self)? {
                let alarm = timers::set_alarm(self);
                if alarm.is_none() && self.calls.borrow().unsettled() == 0 {
                    // A lost error is the usual cause, and says more.
                    self.rejections.throw_first(&self.ctx)?;
                    return Ok(End::Failed(
                        "the script awaits a promise that can never settle: no tool call or timer is pending. \
                         Make sure that every promise is resolved or rejected."
                            .to_owned(),
                    ));
                }
                settled = self.control.wait(alarm);
            }
            self.go_on()?;
            if let Some(settled) = settled {
                calls::settle(self, settled)?;
            }
        }
    }

    /// Work that the module did not await must not pass for a success.
    fn complete(&self) -> Result<End> {
        self.rejections.throw_first(&self.ctx)?;
        let left = self.calls.borrow().unsettled();
        if left > 0 {
            self.send(Report::Text(format!(
                "The script ended without waiting for {left} of its calls, which may not have run. Use \
                 `await` on each call, and on each async function that makes one."
            )))?;
        }
        Ok(End::Completed)
    }

    /// An uncaught error as the model reads it.
    fn explain(&self, error: Error) -> String {
        if !error.is_exception() {
            return error.to_string();
        }
        let thrown = self.ctx.catch();
        if self.control.has_ended() {
            return String::new();
        }
        let mut text = values::inspect(&self.json, &thrown);
        if text.len() > MAX_FAILURE_BYTES {
            text.truncate(text.floor_char_boundary(MAX_FAILURE_BYTES));
            text.push('…');
        }
        let advice = if text.starts_with("RangeError: Maximum call stack size exceeded") {
            format!(
                "\nThe script exceeded its stack limit of {SCRIPT_STACK_BYTES} bytes. Look for endless recursion."
            )
        } else if text.starts_with("InternalError: string too long") {
            "\nThe script exceeded the limit of 2^30 - 1 characters in a string.".to_owned()
        } else if text.starts_with("ReferenceError: could not load module") {
            "\nA script cannot import modules. Use `tools` for files, processes and the network.".to_owned()
        } else if text.starts_with("SyntaxError: return not in a function") {
            "\nA script is a module: give results with text(value) and end early with exit().".to_owned()
        } else if text.starts_with("TypeError: ") && text.to_ascii_lowercase().contains("bigint") {
            "\nAn integer past 2^53 in JSON is a BigInt. Compute with other BigInts, such as 1n, or convert it \
             with Number(value)."
                .to_owned()
        } else {
            String::new()
        };
        text.push_str(&advice);
        if let Some(stack) = values::stack(&self.ctx, &thrown) {
            text.push('\n');
            text.push_str(&stack[..stack.floor_char_boundary(MAX_FAILURE_BYTES)]);
        }
        text
    }
}

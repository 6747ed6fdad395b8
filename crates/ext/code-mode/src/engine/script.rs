//! A script's life on its own thread: evaluation, the event loop and the report of a failure.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rquickjs::{Context, Ctx, Error, Exception, Module, Result, Runtime, Value};
use toolyard_extension_api::ContentItem;

use super::calls::{self, Calls};
use super::control::{Control, Event};
use super::heap::{Counted, Heap};
use super::output::Written;
use super::rejections::Rejections;
use super::timers::{self, Timers};
use super::{End, Host, SCRIPT_STACK_BYTES, globals, values};

const MAX_FAILURE_BYTES: usize = 8 << 10;

/// What the globals share. No `RefCell` here stays borrowed while JavaScript runs.
pub(super) struct Script<'js> {
    pub(super) ctx: Ctx<'js>,
    pub(super) control: Arc<Control>,
    pub(super) calls: RefCell<Calls<'js>>,
    pub(super) timers: RefCell<Timers<'js>>,
    pub(super) written: RefCell<Written>,
    heap: Rc<Heap>,
    rejections: Rc<Rejections>,
}

/// Runs `source` until its cell has ended. An error means that the engine did not start.
pub(super) fn run(source: &str, control: &Arc<Control>, events: &Receiver<Event>) -> Result<()> {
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
            control: Arc::clone(control),
            calls: RefCell::default(),
            timers: RefCell::default(),
            written: RefCell::default(),
            heap: Rc::clone(&heap),
            rejections,
        });
        globals::install(&script)?;
        let _attached = heap.attach(&ctx);
        control.start_meter();
        let end = script.evaluate(source, events).unwrap_or_else(|error| End::Failed(script.explain(error)));
        control.finish(end);
        Ok(())
    })
}

impl<'js> Script<'js> {
    /// The host, unless the cell has ended.
    pub(super) fn host(&self) -> Result<&dyn Host> {
        if self.control.has_ended() { Err(self.unwind()) } else { Ok(&*self.control.host) }
    }

    /// Ends the cell and gives the error that unwinds the script.
    pub(super) fn stop(&self, end: End) -> Error {
        self.control.finish(end);
        self.unwind()
    }

    fn unwind(&self) -> Error {
        self.heap.halt();
        self.ctx.throw(Value::new_null(self.ctx.clone()))
    }

    pub(super) fn type_error(&self, message: &str) -> Error {
        Exception::throw_type(&self.ctx, message)
    }

    fn evaluate(&self, source: &str, events: &Receiver<Event>) -> Result<End> {
        self.host()?;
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
            self.host()?;
            // Results come first, so that a chain of timers cannot starve them.
            let event = match events.try_recv() {
                Ok(event) => event,
                Err(_) if timers::fire_next(self)? => continue,
                Err(_) => match self.wait(events) {
                    Some(event) => event,
                    None => {
                        // A lost error is the usual cause, and says more.
                        self.rejections.throw_first(&self.ctx)?;
                        return Ok(End::Failed(
                            "the script awaits a promise that can never settle: no tool call or timer is \
                             pending. Make sure that every promise is resolved or rejected."
                                .to_owned(),
                        ));
                    }
                },
            };
            self.host()?;
            if let Event::Settled(task, result) = event {
                calls::settle(self, task, result)?;
            }
        }
    }

    /// Work that the module did not await must not pass for a success.
    fn complete(&self) -> Result<End> {
        self.rejections.throw_first(&self.ctx)?;
        let left = self.calls.borrow().unsettled();
        if left > 0 {
            self.host()?.output(ContentItem::text(format!(
                "The script ended without waiting for {left} of its calls, which may not have run. Use \
                 `await` on each call, and on each async function that makes one."
            )));
        }
        Ok(End::Completed)
    }

    /// Sleeps until something happens, or gives `None` if nothing can.
    fn wait(&self, events: &Receiver<Event>) -> Option<Event> {
        if !timers::set_alarm(self) && self.calls.borrow().unsettled() == 0 {
            return None;
        }
        self.control.stop_meter();
        let event = poll_briefly(events).or_else(|| events.recv().ok());
        self.control.start_meter();
        event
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
        let mut text = values::inspect(&self.ctx, &thrown);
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

/// A quick tool answers sooner than a sleeping thread wakes.
fn poll_briefly(events: &Receiver<Event>) -> Option<Event> {
    const PATIENCE: Duration = Duration::from_micros(100);
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Ok(event) = events.try_recv() {
            return Some(event);
        }
        std::thread::yield_now();
    }
    None
}

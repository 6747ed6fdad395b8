//! A running script, as its native functions see it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use rquickjs::{Ctx, Error, Exception, Result, Value};
use toolyard_extension_api::Json;

use super::control::Control;
use super::heap::Heap;
use super::json::Codec;
use super::pending::{Calls, Timers};
use super::rejections::Rejections;
use crate::message::{Answer, End, Question, Report};

/// What the globals share. No `RefCell` here stays borrowed while JavaScript runs.
pub(super) struct Script<'js> {
    pub(super) ctx: Ctx<'js>,
    pub(super) control: Rc<Control>,
    pub(super) calls: RefCell<Calls<'js>>,
    pub(super) timers: RefCell<Timers<'js>>,
    pub(super) json: Rc<Codec<'js>>,
    /// Names that the host has confirmed, so that a call costs one message.
    pub(super) known_tools: RefCell<HashSet<String>>,
    pub(super) heap: Rc<Heap>,
    pub(super) rejections: Rc<Rejections>,
}

impl<'js> Script<'js> {
    /// Throws if the cell has ended.
    pub(super) fn go_on(&self) -> Result<()> {
        if self.control.has_ended() { Err(self.unwind()) } else { Ok(()) }
    }

    pub(super) fn send(&self, report: Report) -> Result<()> {
        self.control.send(report);
        self.go_on()
    }

    pub(super) fn ask(&self, question: Question) -> Result<Answer> {
        // A script that only asks runs too few steps of its own to be interrupted in time.
        self.control.enforce_cpu_limit();
        self.control.ask(question).ok_or_else(|| self.unwind())
    }

    /// `value` as JSON, and the memory that the host may need for it. The cell ends if that is past its limit.
    pub(super) fn export(&self, value: Value<'js>) -> Result<(Json, usize)> {
        let limits = &self.control.limits;
        self.json.export(value, limits.memory_bytes)?.ok_or_else(|| self.stop(limits.too_much_data()))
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
}

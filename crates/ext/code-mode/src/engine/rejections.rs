//! Promises that were rejected with nothing to catch them, such as that of an async function called without `await`.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use rquickjs::{Ctx, Persistent, Result, Runtime, Value};

type Saved = Persistent<Value<'static>>;

/// It holds values, so it must be dropped before its runtime.
#[derive(Default)]
pub(super) struct Rejections {
    /// Each promise's place in the order of rejection, and its reason.
    unhandled: RefCell<HashMap<Saved, (u64, Saved)>>,
    count: Cell<u64>,
}

impl Rejections {
    pub(super) fn track(runtime: &Runtime) -> Rc<Self> {
        let rejections = Rc::new(Self::default());
        let weak = Rc::downgrade(&rejections);
        runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, handled| {
            let Some(this) = weak.upgrade() else { return };
            let promise = Persistent::save(&ctx, promise);
            if handled {
                this.unhandled.borrow_mut().remove(&promise);
            } else {
                let place = this.count.replace(this.count.get() + 1);
                this.unhandled.borrow_mut().insert(promise, (place, Persistent::save(&ctx, reason)));
            }
        })));
        rejections
    }

    /// Throws the earliest reason, if there is one.
    pub(super) fn throw_first(&self, ctx: &Ctx<'_>) -> Result<()> {
        let first = self.unhandled.borrow().values().min_by_key(|(place, _)| *place).cloned();
        match first {
            Some((_, reason)) => Err(ctx.throw(reason.restore(ctx)?)),
            None => Ok(()),
        }
    }
}

//! The arguments of a native function.

use rquickjs::{Ctx, Value};

/// The arguments of a native function.
pub(super) struct Args<'js>(pub(super) Ctx<'js>, pub(super) Vec<Value<'js>>);

impl<'js> Args<'js> {
    pub(super) fn get(&self, index: usize) -> Value<'js> {
        self.1.get(index).cloned().unwrap_or_else(|| Value::new_undefined(self.0.clone()))
    }

    pub(super) fn from(&self, index: usize) -> &[Value<'js>] {
        self.1.get(index..).unwrap_or_default()
    }
}

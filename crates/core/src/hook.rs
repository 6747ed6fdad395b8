//! An installed hook, of either kind.

use std::sync::Arc;
use std::time::Duration;

use toolyard_extension_api::ToolHook;

use crate::contain::contain;

/// A hook with its settings, which are read once.
pub(crate) struct Hook<H: ?Sized = dyn ToolHook> {
    pub(crate) hook: Arc<H>,
    pub(crate) name: String,
    pub(crate) advisory: bool,
    pub(crate) timeout: Option<Duration>,
}

impl Hook {
    pub(crate) fn new(hook: Arc<dyn ToolHook>) -> Self {
        let settings = contain(|| (hook.name().to_owned(), hook.is_advisory(), hook.timeout()));
        let (name, advisory, timeout) = settings.unwrap_or_default();
        Self { hook, name, advisory, timeout }
    }
}

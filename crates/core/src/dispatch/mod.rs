//! Dispatch: from a model's call to its one output.

mod approval;
mod call;
mod direct;
mod gate;
mod handler;
mod hooks;
mod ids;
mod intake;
mod lifecycle;
mod names;
mod nested;
mod previews;
mod runtime;
mod timer;

use std::sync::{Mutex, MutexGuard, PoisonError};

use toolyard_extension_api::{Diagnostic, ToolInvocation};

pub use call::FatalError;
pub(crate) use call::TurnCalls;
pub use direct::CallReport;
pub(crate) use hooks::Hook;
pub use runtime::{Drained, ToolCallRuntime};

/// Warns the host that `who` broke, and gives the words for the model. A panic's message is often debug output, so
/// only the host gets that.
fn report_fault(call: &ToolInvocation, who: &str, fault: &str) -> String {
    call.emit(Diagnostic::warning(format!("{who} {fault}")));
    format!("{who} {}", if fault.starts_with("panicked") { "panicked" } else { fault })
}

/// No lock here is held across an extension's code, so a poisoned one still guards sound data.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

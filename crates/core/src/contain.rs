//! Keeps an extension's panics and stalls to itself.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use futures::FutureExt;
use toolyard_extension_api::{Diagnostic, ToolError, ToolInvocation, preview};

/// Runs an extension's code. The error reads `panicked: …`.
pub(crate) fn contain<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(run)).map_err(describe)
}

/// Awaits an extension's code. Make its future inside `future`, since making it can panic too.
pub(crate) async fn contain_async<T>(future: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(future).catch_unwind().await.map_err(describe)
}

/// Awaits an extension's fallible code for a bounded time. The error completes a sentence about the extension.
pub(crate) async fn supervise<T>(
    limit: Option<Duration>,
    future: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, String> {
    let future = contain_async(future);
    let result = match limit {
        Some(limit) => tokio::time::timeout(limit, future)
            .await
            .map_err(|_| format!("timed out after {}", seconds(limit)))?,
        None => future.await,
    };
    result?.map_err(|error| format!("failed: {error}"))
}

/// Warns the host that `who` broke, and gives the words for the model. A panic's message is often debug output, so
/// only the host gets that.
pub(crate) fn report_fault(call: &ToolInvocation, who: &str, fault: &str) -> String {
    call.emit(Diagnostic::warning(format!("{who} {fault}")));
    format!("{who} {}", if fault.starts_with("panicked") { "panicked" } else { fault })
}

pub(crate) fn seconds(duration: Duration) -> String {
    format!("{}s", duration.as_millis() as f64 / 1000.0)
}

fn describe(panic: Box<dyn Any + Send>) -> String {
    let text =
        panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.map_or_else(|| "panicked".into(), |text| format!("panicked: {}", preview(text)))
}

use std::any::Any;

use tokio::runtime::Handle;

/// Runs work that blocks, off the async threads if there are any. `None` if the runtime shuts down first.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    match Handle::try_current() {
        Ok(runtime) => runtime.spawn_blocking(work).await.ok(),
        Err(_) => Some(work()),
    }
}

/// A colon and the panic's message, if it has one.
pub(crate) fn panic_detail(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| Some(panic.downcast_ref::<String>()?));
    text.map(|text| format!(": {text}")).unwrap_or_default()
}

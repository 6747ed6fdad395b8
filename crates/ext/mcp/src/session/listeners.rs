//! Who hears what a server says unasked.

use std::sync::Arc;

pub(crate) type OnToolsChanged = Arc<dyn Fn() + Send + Sync>;
pub(crate) type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// The end of a program's stderr, without secrets. It outlives a connection that is given up.
pub(crate) type LastStderr = tokio::sync::watch::Sender<String>;

pub(crate) struct Progress {
    pub(crate) progress: f64,
    pub(crate) total: Option<f64>,
    pub(crate) message: Option<String>,
}

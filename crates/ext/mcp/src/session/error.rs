//! Why a request to a server failed.

use toolyard_extension_api::Json;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum SessionError {
    /// The request certainly did not run.
    #[error("{0}")]
    NotSent(String),
    /// The request may have run.
    #[error("{0}")]
    Lost(String),
    /// The server answered, with an error or with something unusable.
    #[error("{0}")]
    Rpc(String),
    /// The server answered with this JSON-RPC error, which says what must come before another try.
    #[error("{0}")]
    Demand(String, Json),
    /// The server answered, past a limit or with broken JSON.
    #[error("the server's reply {0}")]
    Unreadable(String),
}

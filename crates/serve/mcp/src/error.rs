use std::io;

/// Why a server did not start, or ended badly.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address cannot be listened on.
    #[error("cannot listen on {address}: {cause}")]
    #[non_exhaustive]
    Listen {
        /// The address as it was given.
        address: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The token is short enough to guess, or no header could carry it.
    #[error("the token must be 16 or more printable ASCII characters, with no space")]
    Token,
    /// A server without a token was to listen where other machines can reach it.
    #[error("a server without a token may listen only on a loopback address")]
    Exposed,
    /// The client has not left, but cannot be written to.
    #[error("cannot write to the client: {0}")]
    Write(io::Error),
}

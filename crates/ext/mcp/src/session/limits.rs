//! How much a server may send.

/// The most that a server may send.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) message_bytes: usize,
    pub(crate) message_values: usize,
    pub(crate) schema_bytes: usize,
}

//! One way in which a tool breaks its contract.

/// One breach of the contract.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Which check found it.
    pub kind: FindingKind,
    /// What is wrong.
    pub message: String,
}

impl Finding {
    pub(super) fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// The checks of the contract.
///
/// An example has 30 s. Spoilt copies are cut off, have an unknown field, or have one field missing, null or of
/// another type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FindingKind {
    /// The tool reaches the plan: its name is legal and agrees with its spec, and its gates are open.
    Planning,
    /// Its spec has a description, its schemas compile, and every provider takes it.
    Spec,
    /// There is an example, and each one succeeds.
    Example,
    /// Spoilt arguments end in an answer to the model, never in a panic, a fatal error or a hang.
    Arguments,
    /// What a script receives fits the output schema.
    Output,
    /// The output has the call's id and form.
    CallId,
}

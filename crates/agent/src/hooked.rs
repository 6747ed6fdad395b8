//! The state of a thread's hooks that no log keeps.

use toolyard_extension_api::{Message, StartCause};

/// What a thread's hooks have heard in this process, and have yet to.
#[derive(Default)]
pub(crate) struct Hooked {
    pub(crate) has_started: bool,
    /// The starts of which they have yet to hear, oldest first.
    pub(crate) due: Vec<StartCause>,
    /// What they said at those, until a turn is on record.
    pub(crate) context: Vec<(usize, String)>,
    /// Input with its id, which must not be on record before they have seen it.
    pub(crate) steered: Vec<(Option<String>, Message)>,
}

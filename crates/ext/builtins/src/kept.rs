//! An extension of two parts, a capability and a tool, that meet in the thread's data.

use std::sync::Arc;

use toolyard_extension_api::{Extension, Extensions, OutputStore};

use crate::read_output::{self, Store};

/// Keeps the whole text of each output that is cut, and adds `read_output`, with which the model reads or searches it.
///
/// The texts stay in memory and end with their thread. When a thread's share is full, its oldest go first.
///
/// With `KeptOutputs`, an output that is cut for the model ends with an id, which `read_output` takes. Offsets
/// count bytes. `search` is exact and case-sensitive, and shows up to 120 bytes of the line on each side of a
/// match. A page is sized to the model's output limit.
///
/// An output that a tool has cut itself is not kept.
#[derive(Clone, Debug)]
#[must_use]
pub struct KeptOutputs {
    max_bytes: usize,
}

impl KeptOutputs {
    /// Keeps up to 32 MiB for each thread.
    pub fn new() -> Self {
        Self { max_bytes: 32 << 20 }
    }

    /// Sets how much text is kept for each thread.
    pub fn max_bytes(mut self, max_bytes: usize) -> Self {
        self.max_bytes = max_bytes;
        self
    }
}

impl Default for KeptOutputs {
    fn default() -> Self {
        Self::new()
    }
}

impl Extension for KeptOutputs {
    fn install(self, extensions: &mut Extensions) {
        let store = Arc::new(Store { max_bytes: self.max_bytes });
        extensions.tool(read_output::tool(Arc::clone(&store))).capability::<dyn OutputStore>(store);
    }
}

//! An extension of two parts, a capability and a tool, that meet in the thread's data.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use toolyard_extension_api::{
    Extension, Extensions, OutputStore, ThreadContext, ToolError, ToolInvocation, async_trait,
};

use crate::read_output;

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

pub(crate) struct Store {
    max_bytes: usize,
}

/// One thread's outputs under their call ids, oldest first.
#[derive(Default)]
struct Shelf {
    outputs: VecDeque<(String, Arc<str>)>,
    bytes: usize,
}

impl Store {
    pub(crate) fn get(&self, thread: &ThreadContext, id: &str) -> Result<Arc<str>, ToolError> {
        let shelf = thread.data().get_or_default::<Mutex<Shelf>>();
        let shelf = shelf.lock().unwrap_or_else(PoisonError::into_inner);
        let found = shelf.outputs.iter().rfind(|(kept, _)| kept == id);
        found.map(|(_, text)| Arc::clone(text)).ok_or_else(|| {
            ToolError::respond(format!(
                "no output is kept under that id. Only the newest {} bytes of cut outputs are kept, and older ones \
                 are dropped. Send the id given at the end of a cut output, or make the original call again.",
                self.max_bytes
            ))
        })
    }
}

#[async_trait]
impl OutputStore for Store {
    async fn keep(&self, call: &ToolInvocation, text: String) -> Result<String, ToolError> {
        if !call.step().settings().role.allows(&read_output::NAME.into()) {
            return Ok("It was not kept.".into());
        }
        let Some(room) = self.max_bytes.checked_sub(text.len()) else {
            return Ok(format!("It is over the {} bytes that can be kept, so ask for less.", self.max_bytes));
        };
        let shelf = call.thread().data().get_or_default::<Mutex<Shelf>>();
        let mut shelf = shelf.lock().unwrap_or_else(PoisonError::into_inner);
        while shelf.bytes > room
            && let Some((_, oldest)) = shelf.outputs.pop_front()
        {
            shelf.bytes -= oldest.len();
        }
        shelf.bytes += text.len();
        shelf.outputs.push_back((call.call_id().into(), text.into()));
        Ok(format!(
            "To read or search it, call {} with the id {}.",
            read_output::NAME,
            serde_json::json!(call.call_id())
        ))
    }
}

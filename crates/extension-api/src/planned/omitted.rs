use std::fmt;
use std::sync::Arc;

use toolyard_protocol::ToolName;

/// A tool that is not in the plan: the model can neither see nor call it. Clones share what it holds.
#[derive(Clone, PartialEq, Eq)]
pub struct OmittedTool(Arc<Omission>);

#[derive(PartialEq, Eq)]
struct Omission {
    name: ToolName,
    source: Arc<str>,
    reason: String,
}

impl OmittedTool {
    /// A tool of `source` that is left out for `reason`.
    pub fn new(name: ToolName, source: Arc<str>, reason: String) -> Self {
        Self(Arc::new(Omission { name, source, reason }))
    }

    /// The name that it would have had.
    pub fn name(&self) -> &ToolName {
        &self.0.name
    }

    /// The name of its contributor.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// The gate or rule that kept it out.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }
}

impl fmt::Debug for OmittedTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tool = f.debug_struct("OmittedTool");
        tool.field("name", self.name())
            .field("source", &self.source())
            .field("reason", &self.reason())
            .finish()
    }
}

use std::fmt;

use toolyard_protocol::ToolName;

/// News of work that has outlived its call, with the call that fetches its result in the model's stead.
///
/// That call passes hooks, policies and layers like the model's own, but takes no claims and is never put to a person.
/// So it must be quick, and change nothing.
#[non_exhaustive]
pub struct FollowUp {
    /// What has happened. The model reads it even if the result is withheld, so it must hold none of that.
    pub news: String,
    /// The tool, by its declared name.
    pub tool: ToolName,
    /// The call's id, by which its handler can tell it from the model's calls.
    pub call_id: String,
    /// The text that a model would send.
    pub input: String,
    /// Runs once the model is sure to hear of it. Until then, offer it at each step.
    pub on_told: Box<dyn FnOnce() + Send>,
}

impl FollowUp {
    /// Makes one from its fields.
    pub fn new(
        news: impl Into<String>,
        tool: impl Into<ToolName>,
        call_id: impl Into<String>,
        input: impl Into<String>,
        on_told: impl FnOnce() + Send + 'static,
    ) -> Self {
        let (news, tool, call_id, input) = (news.into(), tool.into(), call_id.into(), input.into());
        Self { news, tool, call_id, input, on_told: Box::new(on_told) }
    }
}

impl fmt::Debug for FollowUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FollowUp")
            .field("tool", &self.tool)
            .field("call_id", &self.call_id)
            .finish_non_exhaustive()
    }
}

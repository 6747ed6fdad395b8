/// The API whose demands a wire copy meets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rules {
    /// OpenAI Responses.
    #[default]
    Responses,
    /// Chat Completions: only functions, and only text in outputs.
    Chat,
    /// Anthropic Messages: only functions, and a flag for a failed call.
    Messages,
}

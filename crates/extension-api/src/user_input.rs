use async_trait::async_trait;
use toolyard_protocol::{Answers, Question};
use toolyard_tools::{Capability, ToolError, ToolInvocation};

/// Puts a model's questions to a person. Lend it as `dyn UserInput`; without one, the model cannot ask.
#[async_trait]
pub trait UserInput: Send + Sync + 'static {
    /// Waits for the answers. A cancel drops the future, and so does the end of a wait that the model has limited.
    async fn ask(&self, call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError>;
}

impl Capability for dyn UserInput {}

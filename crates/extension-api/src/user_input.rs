use async_trait::async_trait;
use toolyard_protocol::{Answers, Form, FormReply, Question};
use toolyard_tools::{Capability, ToolError, ToolInvocation};

/// Puts a model's or a server's questions to a person. Lend it as `dyn UserInput`; without one, neither can ask.
#[async_trait]
pub trait UserInput: Send + Sync + 'static {
    /// Waits for the answers. A cancel drops the future, and so does the end of a wait that the model has limited.
    async fn ask(&self, call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError>;

    /// Has a form filled in. A host that cannot show one gives `None`, and its fields then come to [`Self::ask`].
    ///
    /// The caller checks the reply against the form's schema.
    async fn fill(&self, call: &ToolInvocation, form: &Form) -> Result<Option<FormReply>, ToolError> {
        let _ = (call, form);
        Ok(None)
    }
}

impl Capability for dyn UserInput {}

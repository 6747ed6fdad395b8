//! Stands between a thread and its client, so that the view knows of calls and of questions.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use toolyard_base::lock;
use toolyard_extension_api::{
    Action, Answers, ApprovalRequest, Approver, Decision, Form, FormReply, Observer, Question, ToolError,
    ToolInvocation, ToolOutput, UserInput, async_trait,
};

use crate::view::View;

pub(crate) struct Watched {
    /// Every update takes this lock, so a reply that is sent under it precedes the updates that it causes.
    pub(crate) view: Mutex<View>,
    questions: AtomicUsize,
}

impl Watched {
    pub(crate) fn new(view: View) -> Self {
        Self { view: Mutex::new(view), questions: AtomicUsize::new(0) }
    }

    /// Whether the client has a question that a later one could answer as well.
    pub(crate) fn has_question(&self) -> bool {
        self.questions.load(Ordering::Acquire) > 0
    }
}

impl Observer for Watched {
    fn call_started(&self, call: &ToolInvocation) {
        lock(&self.view).call_started(call);
    }

    fn call_assessed(&self, call: &ToolInvocation, actions: &[Action<'_>]) {
        lock(&self.view).assessed(call, actions);
    }

    fn call_answered(&self, call: &ToolInvocation, output: &ToolOutput) {
        lock(&self.view).answered(call, output);
    }
}

pub(crate) struct Asking<Client: ?Sized> {
    pub(crate) watched: Arc<Watched>,
    pub(crate) client: Arc<Client>,
}

struct Open<'a>(&'a AtomicUsize);

impl<'a> Open<'a> {
    fn count(watched: &'a Watched) -> Self {
        watched.questions.fetch_add(1, Ordering::AcqRel);
        Self(&watched.questions)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::AcqRel);
    }
}

#[async_trait]
impl Approver for Asking<dyn Approver> {
    async fn approve(&self, call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        // A handler may ask about an action that its tool did not declare.
        lock(&self.watched.view).assessed(call, &[request.action]);
        let _open = Open::count(&self.watched);
        let decision = self.client.approve(call, request).await;
        if matches!(decision, Decision::Deny(_)) {
            lock(&self.watched.view).declined(call);
        }
        decision
    }
}

#[async_trait]
impl UserInput for Asking<dyn UserInput> {
    async fn ask(&self, call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        let _open = Open::count(&self.watched);
        self.client.ask(call, questions).await
    }

    async fn fill(&self, call: &ToolInvocation, form: &Form) -> Result<Option<FormReply>, ToolError> {
        self.client.fill(call, form).await
    }
}

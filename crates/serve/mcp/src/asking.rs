//! What a session lends its tools, so that they can ask the client.

mod approval;
mod questions;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use toolyard_extension_api::{
    Answers, ApprovalRequest, Approver, Capability, Decision, Form, FormReply, Json, Question, ToolError,
    ToolInvocation, UserInput, async_trait,
};

use crate::lines::{Ask, Lines};

pub(crate) const ELICIT: &str = "elicitation/create";

/// The MCP client of a call, for a tool that needs more of it than [`UserInput`] and [`Approver`] give.
///
/// Get it with `call.capability::<Client>()`. A tool that is not being served over MCP gets none.
pub struct Client {
    lines: Arc<Lines>,
    patience: Duration,
    /// Whether a standing approval could cover a later request.
    lasts: bool,
}

impl Capability for Client {}

impl Client {
    pub(crate) fn new(lines: Arc<Lines>, patience: Duration, lasts: bool) -> Self {
        Self { lines, patience, lasts }
    }

    /// Sends `sampling/createMessage`, `roots/list` or `elicitation/create`, and gives the client's result unchecked.
    ///
    /// `key` names the request where several go in one round. It fails if the client has not declared the capability.
    pub async fn request(
        &self,
        call: &ToolInvocation,
        key: &str,
        method: &str,
        params: impl Into<Json>,
    ) -> Result<Json, ToolError> {
        let answer = self.send(call, key, method, params.into(), false).await;
        answer.map_err(|why| ToolError::respond(format!("The request got no answer: {why}.")))
    }

    async fn send(
        &self,
        call: &ToolInvocation,
        key: &str,
        method: &str,
        params: Json,
        is_before_start: bool,
    ) -> Result<Json, String> {
        let secrets = call.thread().secrets();
        let masked = params.map_scalars(|scalar| {
            let text = scalar.as_str()?;
            Some(secrets.mask(&text)).filter(|masked| *masked != text).map(|masked| Json::from(&*masked))
        });
        let params = masked.unwrap_or(params);
        let answer = async {
            // A script's question outlives a request that ends before it was put.
            while let Some(asks) = self.lines.asks_of(call).await {
                let (reply, answer) = oneshot::channel();
                _ = asks.send(Ask {
                    key: key.into(),
                    method: method.into(),
                    params: params.clone(),
                    is_before_start,
                    reply,
                });
                match answer.await {
                    Ok(answer) => return answer,
                    Err(_) => tokio::task::yield_now().await,
                }
            }
            Err("its request has ended".into())
        };
        let answer = call.untimed(tokio::time::timeout(self.patience, answer)).await;
        answer.unwrap_or_else(|_| Err(format!("no answer came within {} seconds", self.patience.as_secs())))
    }

    async fn elicit(
        &self,
        call: &ToolInvocation,
        key: &str,
        (message, schema): (String, Json),
        is_before_start: bool,
    ) -> Result<FormReply, String> {
        let params = Json::object([("message", message.into()), ("requestedSchema", schema)]);
        let answer = self.send(call, key, ELICIT, params, is_before_start).await?;
        match (answer.at("action").as_str().as_deref(), answer.at("content")) {
            (Some("accept"), content) if content.is_object() => Ok(FormReply::Filled(content.into())),
            (Some("accept"), content) if content.is_null() => Ok(FormReply::Filled(Json::empty_object())),
            (Some("decline"), _) => Ok(FormReply::Declined),
            (Some("cancel"), _) => Ok(FormReply::Cancelled),
            _ => Err("the client's answer is no result of an elicitation".into()),
        }
    }
}

#[async_trait]
impl Approver for Client {
    async fn approve(&self, call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        let standing = request.standing.as_deref().filter(|_| self.lasts);
        let Some(form) = approval::form(call, request, standing) else {
            return Decision::Deny("this kind of request cannot be shown to the user".into());
        };
        let is_before_start = request.is_before_start && !call.call_id().contains('/');
        match self.elicit(call, "approval", form, is_before_start).await {
            Ok(FormReply::Filled(content)) => approval::decision(&content, standing.is_some()),
            Ok(FormReply::Declined) => Decision::Deny("the user declined".into()),
            Ok(FormReply::Cancelled) => Decision::Deny("the user dismissed the question".into()),
            Err(why) => Decision::Deny(why),
        }
    }
}

fn unasked(why: String) -> ToolError {
    ToolError::respond(format!("The question got no answer: {why}."))
}

#[async_trait]
impl UserInput for Client {
    async fn ask(&self, call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        Ok(
            match self.elicit(call, "questions", questions::form(questions), false).await.map_err(unasked)? {
                FormReply::Filled(content) => questions::answers(questions, &content),
                FormReply::Declined | FormReply::Cancelled => Answers::new(),
            },
        )
    }

    async fn fill(&self, call: &ToolInvocation, form: &Form) -> Result<Option<FormReply>, ToolError> {
        // The client names only us, and a server's form must not pass for one of our approvals.
        let message = format!("{} asks:\n{}", toolyard_text::revealed(&form.source), form.message);
        self.elicit(call, &form.source, (message, form.schema.clone()), false)
            .await
            .map(Some)
            .map_err(unasked)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

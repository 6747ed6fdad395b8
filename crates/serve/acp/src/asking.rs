//! Permission requests and forms. Only the choice of an offered yes allows anything.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_extension_api::{
    Action, Answers, ApprovalRequest, Approver, Decision, Form, FormReply, Json, Question, ToolError,
    ToolInvocation, UserInput, async_trait,
};
use toolyard_serve_threads::{Change, Diffs, Filled, describe_approval};

use crate::calls;
use crate::editor::Editor;

const UNKNOWN: &str = "this kind of request cannot be shown in the editor";

/// The editor, as one session and its children ask it.
pub(crate) struct Asker {
    editor: Editor,
    session: OnceLock<String>,
}

#[derive(Deserialize)]
struct Decided {
    outcome: Outcome,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    outcome: String,
    option_id: Option<String>,
}

impl Asker {
    pub(crate) fn new(editor: Editor) -> Self {
        Self { editor, session: OnceLock::new() }
    }

    pub(crate) fn belongs_to(&self, session: &str) {
        self.session.get_or_init(|| session.to_owned());
    }

    /// The session's id, and the call's in it.
    fn ids(&self, call: &ToolInvocation) -> (&str, String) {
        let session = self.session.get().map_or("", String::as_str);
        (session, calls::id_in(session, call.thread().id(), call.call_id()))
    }

    async fn form(&self, call: &ToolInvocation, message: &str, schema: Json) -> Result<FormReply, ToolError> {
        let (session, id) = self.ids(call);
        let params =
            Json::from(json!({"sessionId": session, "toolCallId": id, "mode": "form", "message": message}));
        let reply: Filled =
            self.editor.peer.ask("elicitation/create", params.with("requestedSchema", schema)).await?;
        Ok(reply.into())
    }
}

#[async_trait]
impl Approver for Asker {
    async fn approve(&self, call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        let Some(content) = content(call, request) else { return Decision::Deny(UNKNOWN.into()) };
        let (session, id) = self.ids(call);
        let option = |kind: &str, name: String| json!({"optionId": kind, "kind": kind, "name": name});
        let always = request
            .standing
            .as_ref()
            .map(|words| option("allow_always", format!("Allow in this session: {words}")));
        let options = [
            Some(option("allow_once", "Allow".into())),
            always,
            Some(option("reject_once", "Reject".into())),
        ];
        let mut shown = json!({"toolCallId": id, "status": "pending", "content": content});
        if let Action::Command(command) = request.action {
            shown["title"] = calls::title_of(&call.thread().secrets().mask(&command.script)).into();
        }
        let params = json!({"sessionId": session, "toolCall": shown, "options": options.into_iter().flatten().collect::<Value>()});

        let decided: Decided = match self.editor.peer.ask("session/request_permission", params.into()).await {
            Ok(decided) => decided,
            Err(error) => return Decision::Deny(error.to_string()),
        };
        let decision = match (&*decided.outcome.outcome, decided.outcome.option_id.as_deref()) {
            ("selected", Some("allow_once")) => Decision::Allow,
            ("selected", Some("allow_always")) if request.standing.is_some() => Decision::AllowForThread,
            ("selected", Some("reject_once")) => return Decision::Deny(String::new()),
            ("cancelled", _) => return Decision::Deny("the user cancelled it".into()),
            _ => return Decision::Deny("the editor chose no option that was offered".into()),
        };
        self.editor.update(session, "tool_call_update", json!({"toolCallId": id, "status": "in_progress"}));
        decision
    }
}

#[async_trait]
impl UserInput for Asker {
    async fn ask(&self, call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        let schema = Json::from(json!({"type": "object"})).with(
            "properties",
            Json::object(questions.iter().map(|question| (&question.id, field(question)))),
        );
        let FormReply::Filled(given) = self.form(call, "The agent asks:", schema).await? else {
            return Ok(Answers::new());
        };
        Ok(questions
            .iter()
            .filter_map(|question| Some((&question.id, given.at(&question.id).as_str()?)))
            .collect())
    }

    async fn fill(&self, call: &ToolInvocation, form: &Form) -> Result<Option<FormReply>, ToolError> {
        let message = format!("The MCP server {} asks: {}", form.source, form.message);
        self.form(call, &message, form.schema.clone()).await.map(Some)
    }
}

fn field(question: &Question) -> Value {
    let mut field = json!({"type": "string", "title": question.header, "description": question.question});
    if !question.options.is_empty() {
        let options = question.options.iter();
        field["oneOf"] = options
            .map(|it| json!({"const": it.label, "title": it.label, "description": it.description}))
            .collect();
    }
    field
}

/// All that the call would do. `None` if that cannot be shown.
fn content(call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Option<Vec<Value>> {
    let mut content = vec![calls::verbatim(&describe_approval(call, request, Diffs::Apart)?)];
    if let Action::FileChanges(changes) = request.action {
        content.extend(calls::diffs(&Change::all_of(changes, &call.thread().secrets())?));
    }
    Some(content)
}

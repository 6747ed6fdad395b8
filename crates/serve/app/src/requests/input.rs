//! The model's questions for the user, and the forms of MCP servers.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_extension_api::{
    Answers, Form, FormReply, Json, Question, QuestionOption, ToolError, ToolInvocation, UserInput,
    async_trait,
};

use toolyard_serve_threads::Filled;

use super::asker::Asker;

#[derive(Deserialize)]
struct Answered {
    answers: BTreeMap<String, Answer>,
}

#[derive(Deserialize)]
struct Answer {
    answers: Vec<String>,
}

#[async_trait]
impl UserInput for Asker {
    async fn ask(&self, call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        let params =
            json!({"isBlocking": true, "questions": questions.iter().map(question).collect::<Value>()});
        let reply: Answered = self.ask_about(call, "item/tool/requestUserInput", params).await?;
        let mut answers = Answers::new();
        for (id, answer) in reply.answers {
            // The tool would drop it, and the model would think that the user had said nothing.
            if !questions.iter().any(|question| question.id == id) {
                return Err(format!("the client answered `{id}`, which is not the id of a question").into());
            }
            for text in answer.answers {
                answers.add(&id, text);
            }
        }
        Ok(answers)
    }

    async fn fill(&self, call: &ToolInvocation, form: &Form) -> Result<Option<FormReply>, ToolError> {
        // The protocol's schema takes no other keyword at the root.
        let kept = ["type", "properties", "required"].into_iter();
        let schema = Json::object(kept.filter_map(|name| Some((name, form.schema.view().get(name)?))));
        let params = Json::from(json!({"serverName": form.source, "mode": "form", "message": form.message}));
        let reply: Filled = self
            .ask_about(call, "mcpServer/elicitation/request", params.with("requestedSchema", schema))
            .await?;
        Ok(Some(reply.into()))
    }
}

fn question(question: &Question) -> Value {
    let option = |option: &QuestionOption| json!({"label": option.label, "description": option.description});
    json!({
        "id": question.id,
        "header": question.header,
        "question": question.question,
        "isOther": true,
        "isSecret": false,
        "options": question.options.iter().map(option).collect::<Value>(),
    })
}

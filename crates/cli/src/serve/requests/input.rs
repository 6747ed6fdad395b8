//! The model's questions for the user.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard::{Answers, Question, QuestionOption, ToolError, ToolInvocation, UserInput, async_trait};

use super::Client;

#[derive(Deserialize)]
struct Answered {
    answers: BTreeMap<String, Answer>,
}

#[derive(Deserialize)]
struct Answer {
    answers: Vec<String>,
}

#[async_trait]
impl UserInput for Client {
    async fn ask(&self, call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        let params = json!({"questions": questions.iter().map(question).collect::<Value>()});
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

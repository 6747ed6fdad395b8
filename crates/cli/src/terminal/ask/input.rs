use toolyard::{Answers, Question, ToolError, ToolInvocation, ToolName, UserInput, async_trait};

use super::console::Console;

#[async_trait]
impl UserInput for Console {
    async fn ask(&self, call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        let mut dialogue = self.dialogue().await;
        let asker = match call.tool() {
            tool if *tool == ToolName::plain("request_user_input") => "The model".into(),
            tool => format!("The tool {}", toolyard_text::revealed(&tool.to_string())),
        };
        let mut answers = Answers::new();
        for question in questions {
            let mut page = self.page();
            page.question(&asker, question);
            let how = if question.options.is_empty() { "Your answer" } else { "A number, your own words" };
            let answer = dialogue.ask(&page.finish(&format!("{how}, or Enter to skip: "))).await?;
            if !answer.is_empty() {
                answers.add(&question.id, chosen(question, &answer));
            }
        }
        Ok(answers)
    }
}

/// The label of the option with this number, or else the answer itself.
pub(crate) fn chosen<'a>(question: &'a Question, answer: &'a str) -> &'a str {
    let option = answer.parse::<usize>().ok().and_then(|number| question.options.get(number.checked_sub(1)?));
    option.map_or(answer, |option| &option.label)
}

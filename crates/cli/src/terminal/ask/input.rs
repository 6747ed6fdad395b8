use toolyard::{Answers, Question, ToolError, ToolInvocation, UserInput, async_trait};

use super::console::Console;

#[async_trait]
impl UserInput for Console {
    async fn ask(&self, _call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        let mut dialogue = self.dialogue().await;
        let mut answers = Answers::new();
        for question in questions {
            let mut page = self.page();
            page.question(question);
            let answer = dialogue.ask(&page.finish("A number, your own words, or Enter to skip: ")).await?;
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

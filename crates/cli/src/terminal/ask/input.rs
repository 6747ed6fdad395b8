use toolyard::{Answers, Question, ToolError, ToolInvocation, UserInput, async_trait};

use super::Console;

#[async_trait]
impl UserInput for Console {
    async fn ask(&self, _call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError> {
        let mut dialogue = self.dialogue().await;
        let mut answers = Answers::new();
        for question in questions {
            let mut page = self.page();
            page.say("The model asks:");
            page.quote(&format!("{}: {}", question.header, question.question));
            for (number, option) in (1..).zip(&question.options) {
                page.item(&format!("{number}. {}: {}", option.label, option.description));
            }
            let answer = dialogue.ask(&page.finish("A number, your own words, or Enter to skip: ")).await?;
            let chosen =
                answer.parse::<usize>().ok().and_then(|number| question.options.get(number.checked_sub(1)?));
            if !answer.is_empty() {
                answers.add(&question.id, chosen.map_or(&answer, |option| &option.label));
            }
        }
        Ok(answers)
    }
}

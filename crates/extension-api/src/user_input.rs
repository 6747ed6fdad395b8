use std::collections::BTreeMap;

use async_trait::async_trait;
use toolyard_tools::{Capability, ToolError, ToolInvocation};

/// Puts a model's questions to a person. Lend it as `dyn UserInput`; without one, the model cannot ask.
#[async_trait]
pub trait UserInput: Send + Sync + 'static {
    /// Waits for the answers. A cancel drops the future, and so does the end of a wait that the model has limited.
    async fn ask(&self, call: &ToolInvocation, questions: &[Question]) -> Result<Answers, ToolError>;
}

impl Capability for dyn UserInput {}

/// A question for a person. All of its text is the model's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Question {
    /// What its answer is filed under. No other question of the call has it.
    pub id: String,
    /// A title of a word or two.
    pub header: String,
    /// The question itself.
    pub question: String,
    /// The suggested answers: at least one. The person may also answer in their own words.
    pub options: Vec<QuestionOption>,
}

impl Question {
    /// A question with these suggested answers.
    pub fn new(
        id: impl Into<String>,
        header: impl Into<String>,
        question: impl Into<String>,
        options: impl IntoIterator<Item = QuestionOption>,
    ) -> Self {
        let options = options.into_iter().collect();
        Self { id: id.into(), header: header.into(), question: question.into(), options }
    }
}

/// A suggested answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QuestionOption {
    /// The answer, in a few words.
    pub label: String,
    /// What choosing it would mean.
    pub description: String,
}

impl QuestionOption {
    /// An answer, and what it would mean.
    pub fn new(label: impl Into<String>, description: impl Into<String>) -> Self {
        Self { label: label.into(), description: description.into() }
    }
}

/// What a person answered. A question that they skipped has no answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answers(BTreeMap<String, Vec<String>>);

impl Answers {
    /// No answers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an answer to the question `id`: an option's label, or the person's own words. It may have several.
    pub fn add(&mut self, id: impl Into<String>, answer: impl Into<String>) -> &mut Self {
        self.0.entry(id.into()).or_default().push(answer.into());
        self
    }

    /// The answers to the question `id`.
    pub fn get(&self, id: &str) -> &[String] {
        self.0.get(id).map_or(&[], Vec::as_slice)
    }
}

impl<I: Into<String>, A: Into<String>> FromIterator<(I, A)> for Answers {
    fn from_iter<T: IntoIterator<Item = (I, A)>>(pairs: T) -> Self {
        let mut answers = Self::new();
        for (id, answer) in pairs {
            answers.add(id, answer);
        }
        answers
    }
}

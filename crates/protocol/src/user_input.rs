use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Json;

record! {
    /// What a server wants a person to fill in, as in MCP's elicitation. Its message and schema are the server's text.
    pub struct Form {
        /// The server's name, as the host has configured it.
        pub source: String,
        /// Why it asks.
        pub message: String,
        /// The schema of an object whose properties are text, numbers, switches and choices.
        pub schema: Json,
    }
}

/// What a person did with a [`Form`].
#[derive(Clone, Debug, PartialEq)]
pub enum FormReply {
    /// They gave this object.
    Filled(Json),
    /// They said no.
    Declined,
    /// They closed it without a choice.
    Cancelled,
}

/// A question for a person. All of its text is the model's, or a server's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// What its answer is filed under. No other question of the call has it.
    pub id: String,
    /// A title of a word or two.
    pub header: String,
    /// The question itself.
    pub question: String,
    /// The suggested answers, of which a model gives at least one. The person may also answer in their own words.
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

    /// Every answer, to change it.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.0.values_mut().flatten()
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

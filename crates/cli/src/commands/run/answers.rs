//! Answers on the command line, to the questions that a thread has left open.

use std::collections::BTreeMap;

use clap::Args;
use serde::Deserialize;
use serde_json::json;
use toolyard::approvals::{Asks, OpenQuestion, Resolution};
use toolyard::schemas::Json;
use toolyard::threads::ReplyError;
use toolyard::{Answers, Decision, Question, Thread};

use crate::failure::Failure;
use crate::saved;

#[derive(Args)]
#[group(requires = "resume")]
pub(super) struct Given {
    /// Let this waiting call run, and go on. Repeat it for more
    #[arg(long, value_name = "CALL_ID", allow_hyphen_values = true)]
    approve: Vec<String>,
    /// Refuse this waiting call, and go on. Repeat it for more
    #[arg(long, value_name = "CALL_ID", allow_hyphen_values = true)]
    deny: Vec<String>,
    /// Answer the model's question with text, or several with a JSON object by their ids
    #[arg(long, value_name = "CALL_ID=ANSWER", allow_hyphen_values = true)]
    answer: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Said {
    One(String),
    Several(Vec<String>),
}

impl Given {
    pub(super) fn covers(&self, question: &OpenQuestion) -> bool {
        self.approve.iter().chain(&self.deny).any(|id| *id == question.call_id)
            || self.answer.iter().any(|argument| text_for(question, argument).is_some())
    }

    /// Records all of them, or none.
    pub(super) async fn give(self, thread: &Thread) -> Result<(), Failure> {
        let open = thread.questions();
        let allowed = self.approve.into_iter().map(|id| Ok((id, Decision::Allow.into())));
        let denied = self.deny.into_iter().map(|id| Ok((id, Decision::Deny(String::new()).into())));
        let answered = self.answer.iter().map(|argument| read(argument, &open));
        let all = allowed.chain(denied).chain(answered).collect::<Result<Vec<_>, _>>()?;
        if all.is_empty() {
            return Ok(());
        }
        thread.answer_all(all).await.map_err(|error| match error {
            ReplyError::Log(error) => saved::failure(error),
            error => Failure::Usage(format!(
                "{error}. Nothing has changed; `toolyard threads show {}` says how to answer",
                thread.id()
            )),
        })
    }
}

/// Not split at the first `=`, which a model may have put in the id.
fn text_for<'a>(question: &OpenQuestion, argument: &'a str) -> Option<&'a str> {
    argument.strip_prefix(&question.call_id)?.strip_prefix('=')
}

fn read(argument: &str, open: &[OpenQuestion]) -> Result<(String, Resolution), Failure> {
    let found = open.iter().filter_map(|question| Some((question, text_for(question, argument)?)));
    let Some((question, text)) = found.max_by_key(|(question, _)| question.call_id.len()) else {
        // The thread words the refusal of an id that it does not know.
        let unknown = argument.split_once('=').map(|(id, _)| (id.to_owned(), Answers::new().into()));
        return unknown.ok_or_else(|| Failure::Usage("--answer takes CALL_ID=ANSWER".into()));
    };
    let resolution = match &question.asks {
        Asks::Answers { questions } => answers(questions, text).map(Resolution::from),
        Asks::Result => Ok(Resolution::Result(result(text))),
        _ => Err("it waits for approval; use --approve or --deny".into()),
    };
    let id = &question.call_id;
    let refused = |problem| Failure::Usage(format!("correct the --answer for `{id}`: {problem}"));
    Ok((id.clone(), resolution.map_err(refused)?))
}

fn answers(questions: &[Question], text: &str) -> Result<Answers, String> {
    let ids = || questions.iter().map(|question| &*question.id).collect::<Vec<_>>().join("`, `");
    let said: BTreeMap<String, Said> = match (serde_json::from_str(text), questions) {
        (Ok(said), _) => said,
        (Err(_), [_]) if text.trim().is_empty() => return Err("it is empty; use --deny to give none".into()),
        (Err(_), [only]) => [(only.id.clone(), Said::One(text.to_owned()))].into(),
        (Err(_), _) => return Err(format!("give a JSON object with a text for any of `{}`", ids())),
    };
    let mut answers = Answers::new();
    for (id, said) in said {
        let Some(question) = questions.iter().find(|question| question.id == id) else {
            return Err(format!("no question has the id `{id}`; use `{}`", ids()));
        };
        let texts = match said {
            Said::One(text) => vec![text],
            Said::Several(texts) => texts,
        };
        texts.iter().for_each(|text| _ = answers.add(&id, crate::terminal::ask::chosen(question, text)));
    }
    Ok(answers)
}

/// A dynamic tool's result: the object that a client of `serve` would send, or any text.
fn result(text: &str) -> Json {
    let whole = Json::parse(text).ok().filter(|json| json.view().get("contentItems").is_some());
    whole.unwrap_or_else(|| {
        json!({"success": true, "contentItems": [{"type": "inputText", "text": text}]}).into()
    })
}

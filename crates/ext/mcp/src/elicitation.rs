//! A server's questions, put to the person behind a call.

mod fields;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use toolyard_extension_api::{
    Diagnostic, Form, FormReply, Json, Question, QuestionOption, ToolError, ToolInvocation, UserInput,
};

use self::fields::Field;
use crate::json::pick;

/// The most that one request may put before a person.
pub(crate) const MAX_BYTES: usize = 256 * 1024;
/// How often answers that do not fit are asked for.
const TRIES: usize = 3;
const DECLINE: &str = "Decline";

/// Asks on behalf of one call, and stops the call's clocks meanwhile.
pub(crate) struct Asker {
    call: ToolInvocation,
    server: String,
    is_asking: watch::Sender<bool>,
}

struct Asking<'a>(&'a watch::Sender<bool>);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.0.send_replace(false);
    }
}

enum Request {
    Form(Vec<Field>, Json),
    Page(reqwest::Url),
}

pub(crate) fn too_large() -> String {
    format!("the question is larger than the limit of {MAX_BYTES} bytes")
}

/// The result of `elicitation/create`.
pub(crate) fn result(reply: FormReply) -> Json {
    match reply {
        FormReply::Filled(content) if content.view().is_null() => Json::object([("action", "accept")]),
        FormReply::Filled(content) => Json::object([("action", "accept".into()), ("content", content)]),
        FormReply::Declined => Json::object([("action", "decline")]),
        FormReply::Cancelled => Json::object([("action", "cancel")]),
    }
}

impl Asker {
    pub(crate) fn new(call: &ToolInvocation, server: &str) -> Arc<Self> {
        Arc::new(Self { call: call.clone(), server: server.into(), is_asking: watch::Sender::new(false) })
    }

    pub(crate) fn thread(&self) -> String {
        self.call.thread().id().to_string()
    }

    /// Sleeps for this long, not counting the time that a person takes.
    pub(crate) async fn elapse(&self, mut left: Duration) {
        let mut is_asking = self.is_asking.subscribe();
        loop {
            _ = is_asking.wait_for(|asking| !asking).await;
            let start = Instant::now();
            if timeout(left, is_asking.wait_for(|asking| *asking)).await.is_err() {
                return;
            }
            left = left.saturating_sub(start.elapsed());
        }
    }

    pub(crate) fn warn(&self, what: &str) {
        self.call.emit(Diagnostic::warning(format!("MCP server `{}` {what}", self.server)));
    }

    /// The error says what is wrong with the request.
    pub(crate) async fn ask(&self, params: &Json) -> Result<FormReply, String> {
        if params.text().len() > MAX_BYTES {
            return Err(too_large());
        }
        let params = Json::parse(&self.call.thread().secrets().mask(params.text())).unwrap_or_default();
        let [mode, message, schema, url] = pick(params.view(), ["mode", "message", "requestedSchema", "url"]);
        let message = message.as_str().unwrap_or_default();
        let request = match mode.as_str().as_deref() {
            None | Some("form") => Request::Form(fields::of(schema)?, schema.into()),
            Some("url") => Request::Page(
                url.as_str()
                    .and_then(|url| toolyard_http::parse_url(&url))
                    .ok_or("`url` must be an http or https URL")?,
            ),
            Some(_) => return Err("`mode` must be `form` or `url`".into()),
        };
        let Some(person) = self.call.capability::<dyn UserInput>().filter(|_| self.call.may_ask()) else {
            self.warn("has asked a question, which was declined, as nobody can be asked here");
            return Ok(FormReply::Declined);
        };
        self.is_asking.send_replace(true);
        let _asking = Asking(&self.is_asking);
        let replying = self.call.untimed(async {
            match request {
                Request::Form(fields, schema) => self.form(&*person, &message, &fields, schema).await,
                Request::Page(url) => {
                    let site = url.host_str().unwrap_or_default();
                    let text = format!(
                        "{message}\nOpen this page of {site} in your browser, if you trust it:\n{url}"
                    );
                    let done = QuestionOption::new("Done", "I have opened the page, and finished there");
                    Ok(self
                        .consent(&*person, text, done)
                        .await?
                        .unwrap_or(FormReply::Filled(Json::default())))
                }
            }
        });
        Ok(replying.await.unwrap_or(FormReply::Cancelled))
    }

    fn header(&self) -> String {
        format!("MCP server {}", self.server)
    }

    /// `None` if the person agrees.
    async fn consent(
        &self,
        person: &dyn UserInput,
        text: String,
        yes: QuestionOption,
    ) -> Result<Option<FormReply>, ToolError> {
        let label = yes.label.clone();
        // Some hosts show no header, or only the start of it.
        let text = format!("The MCP server `{}` asks: {text}", self.server);
        let options = [yes, QuestionOption::new(DECLINE, "Tell the server no")];
        let answers =
            person.ask(&self.call, &[Question::new("consent", self.header(), text, options)]).await?;
        let is_yes =
            |answer: &str| [&*label, "yes", "y"].iter().any(|yes| yes.eq_ignore_ascii_case(answer.trim()));
        Ok(match answers.get("consent").first() {
            Some(answer) if is_yes(answer) => None,
            Some(_) => Some(FormReply::Declined),
            None => Some(FormReply::Cancelled),
        })
    }

    async fn form(
        &self,
        person: &dyn UserInput,
        message: &str,
        fields: &[Field],
        schema: Json,
    ) -> Result<FormReply, ToolError> {
        let mut form = Form::new(self.server.clone(), message, schema);
        for _ in 0..TRIES {
            let given = match person.fill(&self.call, &form).await? {
                Some(FormReply::Filled(given)) => given,
                Some(reply) => return Ok(reply),
                None => return self.one_by_one(person, message, fields).await,
            };
            let values = fields.iter().map(|field| {
                let value = field.value(given.view().get(&field.name).map(Json::from));
                value.map_err(|fault| format!("{message}\n`{}` did not fit: {fault}", field.name))
            });
            match values.collect() {
                Ok(values) => return Ok(filled(fields, values)),
                Err(message) => form.message = message,
            }
        }
        Ok(self.give_up())
    }

    async fn one_by_one(
        &self,
        person: &dyn UserInput,
        message: &str,
        fields: &[Field],
    ) -> Result<FormReply, ToolError> {
        let yes = match fields {
            [] => QuestionOption::new("Accept", "Tell the server yes"),
            _ => QuestionOption::new("Answer", "Its questions follow, and it gets what you answer"),
        };
        if let Some(refusal) = self.consent(person, message.into(), yes).await? {
            return Ok(refusal);
        }
        let mut values = vec![None; fields.len()];
        let mut open: Vec<(usize, Option<String>)> = (0..fields.len()).map(|at| (at, None)).collect();
        for _ in 0..TRIES {
            if open.is_empty() {
                break;
            }
            let questions =
                open.iter().map(|(at, fault)| fields[*at].question(&self.header(), fault.as_deref()));
            let answers = person.ask(&self.call, &Vec::from_iter(questions)).await?;
            open.retain_mut(|(at, fault)| {
                let read = fields[*at].read(answers.get(&fields[*at].name));
                *fault = read.map(|value| values[*at] = value).err();
                fault.is_some()
            });
        }
        Ok(if open.is_empty() { filled(fields, values) } else { self.give_up() })
    }

    fn give_up(&self) -> FormReply {
        self.warn(&format!("got no answer, as none fitted its form in {TRIES} tries"));
        FormReply::Cancelled
    }
}

fn filled(fields: &[Field], values: Vec<Option<Json>>) -> FormReply {
    FormReply::Filled(Json::object(
        fields.iter().zip(values).filter_map(|(field, value)| Some((&field.name, value?))),
    ))
}

use std::cmp::Reverse;
use std::time::Duration;

use serde_json::Value;
use toolyard_extension_api::{ModelError, ModelErrorKind as Kind};

use crate::Provider;
use crate::classify::{Complaint, advice, classify};
use crate::provider::without_secrets;

const MAX_DETAIL_CHARS: usize = 500;
/// Why a policy stopped a response is for a person to read in full.
const MAX_EXPLANATION_CHARS: usize = 2000;

/// What went wrong, before [`Reporter`] makes it fit to show. Its detail may hold a key.
#[derive(Debug, thiserror::Error)]
#[error("the request failed")]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    pub(crate) retry_after: Option<Duration>,
    status: Option<u16>,
    detail: String,
    /// What mends it, where that is not what its kind suggests.
    advice: Option<String>,
}

impl Failure {
    pub(crate) fn new(kind: Kind, detail: impl Into<String>) -> Self {
        Self { kind, retry_after: None, status: None, detail: detail.into(), advice: None }
    }

    pub(crate) fn silence(timeout: Duration) -> Self {
        Self::new(Kind::BrokenStream, format!("no content came for {timeout:?}"))
            .with_advice("if the model needs longer, raise stream_idle_timeout_ms")
    }

    pub(crate) fn too_large(what: &str, limit: usize, setting: &str) -> Self {
        Self::new(
            Kind::InvalidResponse,
            format!("{what} is over the limit of {limit} bytes that {setting} sets"),
        )
    }

    pub(crate) fn malformed(error: &serde_json::Error) -> Self {
        if error.is_eof() {
            Self::new(Kind::BrokenStream, "an event was cut short")
        } else {
            Self::new(Kind::InvalidResponse, format!("an event is not valid JSON: {error}"))
        }
    }

    pub(crate) fn not_a_response() -> Self {
        Self::new(Kind::InvalidResponse, "it is neither an event stream nor a whole response of this API")
            .with_advice("check base_url and wire_api")
    }

    pub(crate) fn unmet_schema() -> Self {
        Self::new(Kind::UnmetSchema, "").with_advice("simplify the output schema, or use another model")
    }

    pub(crate) fn network(error: impl Into<toolyard_http::Error>) -> Self {
        let error = error.into();
        let kind = if error.is_connect() { Kind::Unreachable } else { Kind::BrokenStream };
        Self { advice: error.advice().map(Into::into), ..Self::new(kind, error.cause()) }
    }

    /// Classifies an error body, or without a status an error event.
    pub(crate) fn from_server(status: Option<u16>, body: &Value) -> Self {
        let complaint = Complaint::of(status, body);
        let kind = classify(&complaint);
        let advice = advice(kind, &complaint).map(Into::into);
        let mut detail = complaint.detail;
        // Recovery starts from the place, so it must survive the cut of a long message.
        if let Some(place) = late_place(&detail).filter(|_| kind == Kind::StaleReasoning) {
            detail = format!("{place}: {detail}");
        }
        Self { kind, retry_after: stated_wait(&detail.to_lowercase()), status, detail, advice }
    }

    fn with_advice(self, advice: &str) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    pub(crate) fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }
}

/// A place such as `messages.3.content.0`, if the first one is far into the message.
fn late_place(message: &str) -> Option<&str> {
    let rest = &message[message.find("messages.").filter(|at| *at > MAX_DETAIL_CHARS / 2)?..];
    rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').next()
}

/// The wait in a message such as `try again in 1.5s`: inside a stream there is no header for it.
fn stated_wait(message: &str) -> Option<Duration> {
    let (_, rest) = message.split_once("try again in ").or_else(|| message.split_once("retry in "))?;
    let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let scale =
        [("ms", 0.001), ("s", 1.0)].into_iter().find(|(name, _)| unit.trim_start().starts_with(name))?.1;
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * scale).ok()
}

/// The one way from a [`Failure`] to a [`ModelError`]: one line that says what to do and holds no key.
pub(crate) struct Reporter {
    provider: String,
    base_url: String,
    key_advice: String,
    secrets: Vec<String>,
}

impl Reporter {
    pub(crate) fn new(provider: &Provider, mut secrets: Vec<String>) -> Self {
        // Longest first, since one may contain another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        let key_advice = match (&provider.api_key, &provider.env_key) {
            (None, Some(variable)) => format!("; check the key in {variable}"),
            (Some(_), _) => "; check the key".to_owned(),
            (None, None) => "; set env_key to the name of a variable that holds a key".to_owned(),
        };
        let base_url = without_secrets(&provider.base_url);
        Self { provider: provider.info.id.clone(), base_url, key_advice, secrets }
    }

    pub(crate) fn report(&self, failure: Failure) -> ModelError {
        let Self { provider, base_url, .. } = self;
        let (what, advice) = match (failure.kind, failure.status) {
            (Kind::Unreachable, _) if failure.detail.contains("certificate") => {
                (&*format!("cannot be trusted at {base_url}"), "")
            }
            (Kind::Unreachable, _) => (
                &*format!("cannot be reached at {base_url}"),
                "; check that the server is running and that base_url is right",
            ),
            (Kind::InvalidRequest, Some(404 | 405)) => (
                &*format!("refused the request at {base_url}"),
                "; check base_url, wire_api and the model's name",
            ),
            (Kind::Authentication, _) => ("refused access", &*self.key_advice),
            (Kind::Quota, _) => ("has no credit left", "; check the account's plan and billing"),
            (Kind::RateLimit, _) => ("is limiting requests", "; try again later"),
            (Kind::ContextOverflow, _) => ("found the request too long for the model's context", ""),
            (Kind::PolicyBlock, _) => ("blocked the request under its policy", ""),
            (Kind::InvalidImage, _) => ("refused an image", ""),
            (Kind::StaleReasoning, _) => ("refused earlier reasoning", ""),
            (Kind::UnmetSchema, _) => ("could not hold the model's answer to its schema", ""),
            (Kind::BrokenStream, _) => ("broke off its response", ""),
            (Kind::InvalidResponse, _) => ("sent a response that cannot be used", ""),
            (Kind::InvalidRequest, _) => ("refused the request", ""),
            _ => ("failed", ""),
        };
        let status = failure.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let advice = failure.advice.map_or_else(|| advice.to_owned(), |advice| format!("; {advice}"));
        let most = if failure.kind == Kind::PolicyBlock { MAX_EXPLANATION_CHARS } else { MAX_DETAIL_CHARS };
        let detail = self.one_line(failure.detail, most);
        let colon = if detail.is_empty() { "" } else { ": " };
        let error = ModelError::new(
            failure.kind,
            format!("provider `{provider}` {what}{status}{colon}{detail}{advice}"),
        );
        match failure.retry_after {
            Some(wait) => error.with_retry_after(wait),
            None => error,
        }
    }

    /// A diagnostic's message, which may quote the server.
    pub(crate) fn fit_to_show(&self, message: String) -> String {
        self.one_line(message, MAX_EXPLANATION_CHARS)
    }

    /// Hides keys before it cuts, so that no half of one is left.
    fn one_line(&self, detail: String, most_chars: usize) -> String {
        let detail = self.secrets.iter().fold(detail, |detail, secret| detail.replace(secret, "[hidden]"));
        let words =
            detail.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut line = words.collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = line.char_indices().nth(most_chars) {
            line.replace_range(end.., "…");
        }
        line.trim_end_matches('.').to_owned()
    }
}

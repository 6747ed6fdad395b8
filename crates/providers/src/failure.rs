use std::cmp::Reverse;
use std::time::Duration;

use serde_json::Value;
use toolyard_extension_api::{ModelError, ModelErrorKind as Kind};

use crate::Provider;
use crate::classify::classify;
use crate::endpoint::without_secrets;

const MAX_DETAIL_CHARS: usize = 500;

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
        Self::new(Kind::BrokenStream, format!("nothing came for {timeout:?}, the stream idle time-out"))
    }

    pub(crate) fn network(error: impl Into<toolyard_http::Error>) -> Self {
        let error = error.into();
        let kind = if error.is_connect() { Kind::Unreachable } else { Kind::BrokenStream };
        Self { advice: error.advice().map(|advice| format!("; {advice}")), ..Self::new(kind, error.cause()) }
    }

    /// Classifies an error body, or without a status an error event.
    pub(crate) fn from_server(status: Option<u16>, body: &Value) -> Self {
        let (kind, detail) = classify(status, body);
        Self { kind, retry_after: stated_wait(&detail.to_lowercase()), status, detail, advice: None }
    }

    pub(crate) fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }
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
            (Kind::BrokenStream, _) => ("broke off its response", ""),
            (Kind::InvalidResponse, _) => ("sent a response that cannot be used", ""),
            (Kind::InvalidRequest, _) => ("refused the request", ""),
            _ => ("failed", ""),
        };
        let advice = failure.advice.as_deref().unwrap_or(advice);
        let status = failure.status.map(|status| format!(" (HTTP {status})")).unwrap_or_default();
        let detail = self.one_line(failure.detail);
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

    /// Hides keys before it cuts, so that no half of one is left.
    fn one_line(&self, detail: String) -> String {
        let detail = self.secrets.iter().fold(detail, |detail, secret| detail.replace(secret, "[hidden]"));
        let words =
            detail.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut line = words.collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = line.char_indices().nth(MAX_DETAIL_CHARS) {
            line.replace_range(end.., "…");
        }
        line.trim_end_matches('.').to_owned()
    }
}

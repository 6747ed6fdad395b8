//! OpenAI's Chat Completions API, and the many servers that imitate it.

mod calls;
mod decode;
mod json_end;
mod messages;
mod reasoning;
mod request;

use reqwest::Url;
use serde_json::Value;

use crate::Provider;
use crate::api::{Api, Decoder, Request};

/// Where Gemini puts a thought signature, on a call or on a message.
const EXTRA_CONTENT: &str = "extra_content";

pub(crate) struct Chat(Dialect);

/// Servers refuse fields that they do not know, and no one set suits them all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Common,
    OpenAi,
    Mistral,
}

impl Dialect {
    pub(crate) fn of(provider: &Provider) -> Self {
        let url = Url::parse(provider.base_url.trim()).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or_default();
        let id = &provider.info.id;
        if id == "openai" || host.ends_with(".openai.com") || host.ends_with(".openai.azure.com") {
            Self::OpenAi
        } else if id == "mistral" || host.ends_with(".mistral.ai") {
            Self::Mistral
        } else {
            Self::Common
        }
    }
}

impl Chat {
    pub(crate) fn new(provider: &Provider) -> Self {
        Self(Dialect::of(provider))
    }
}

impl Api for Chat {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    fn key_header(&self, key: &str) -> (String, String) {
        ("authorization".into(), format!("Bearer {key}"))
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn body(&self, request: &Request<'_>) -> serde_json::Result<Vec<u8>> {
        request::body(request, self.0)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::ChatDecoder>::default()
    }
}

/// Servers write an absent string as nothing, as null or as `""`.
fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The elements of a list, or a lone object that stands for a list of one.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(elements) => elements,
        Value::Object(_) => std::slice::from_ref(value),
        _ => &[],
    }
}

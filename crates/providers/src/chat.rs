//! OpenAI's Chat Completions API, and the many servers that imitate it.

mod calls;
mod decode;
mod messages;
mod reasoning;
mod request;

use bytes::Bytes;
use serde_json::Value;

use crate::api::{Api, Decoder, Request};

/// Where Gemini puts a thought signature, on a call or on a message.
const EXTRA_CONTENT: &str = "extra_content";

pub(crate) struct Chat;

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

    fn body(&self, request: &Request<'_>) -> serde_json::Result<Vec<Bytes>> {
        request::body(request)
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

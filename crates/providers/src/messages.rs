//! Anthropic's Messages API.

mod block;
mod content;
mod conversation;
mod decode;
mod output_schema;
mod refused;
mod request;
mod tools;
mod usage;

use bytes::Bytes;
pub(crate) use output_schema::enforceable;

pub(crate) use self::refused::refused_thinking;
use crate::api::{Api, Decoder, Request};

pub(crate) struct Messages;

impl Api for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn key_header(&self, key: &str) -> (String, String) {
        ("x-api-key".into(), key.into())
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn body(&self, request: &Request<'_>) -> serde_json::Result<Vec<Bytes>> {
        request::body(request)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::MessagesDecoder>::default()
    }
}

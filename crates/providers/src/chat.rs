//! OpenAI's Chat Completions API, and the many servers that imitate it.

mod calls;
mod decode;
mod fields;
mod messages;
mod reasoning;
mod request;

use bytes::Bytes;

use crate::api::{Api, Decoder, Request};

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

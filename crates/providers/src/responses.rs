//! OpenAI's Responses API, plain and Lite.

mod decode;
mod request;

use bytes::Bytes;

use crate::api::{Api, Decoder, Request};

pub(crate) struct Responses {
    lite: bool,
    instructions: request::Instructions,
}

impl Responses {
    pub(crate) fn new(lite: bool) -> Self {
        Self { lite, instructions: request::Instructions::default() }
    }
}

impl Api for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn key_header(&self, key: &str) -> (String, String) {
        ("authorization".into(), format!("Bearer {key}"))
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        if self.lite { &[("x-openai-internal-codex-responses-lite", "true")] } else { &[] }
    }

    fn body(&self, request: &Request<'_>) -> serde_json::Result<Vec<Bytes>> {
        request::body(request, self.lite, &self.instructions)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<decode::ResponsesDecoder>::default()
    }
}

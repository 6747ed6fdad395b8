use crate::api::{Api, Decoder, Request};
use crate::responses::Responses;

pub(crate) struct Messages;

impl Api for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn key_header(&self, key: &str) -> (String, String) {
        ("authorization".into(), format!("Bearer {key}"))
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn body(&self, _request: &Request<'_>) -> serde_json::Result<Vec<u8>> {
        Err(serde::ser::Error::custom("this API has no client yet"))
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Responses { lite: false }.decoder()
    }
}

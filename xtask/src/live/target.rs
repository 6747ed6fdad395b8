use anyhow::Result;
use toolyard::ModelInfo;
use toolyard::providers::{Client, Provider, WireApi};

pub(super) const MAX_STEPS: u32 = 4;
/// A tiny model may never stop.
const MAX_OUTPUT_TOKENS: u64 = 512;

/// One model on one API.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) base_url: &'a str,
    pub(super) model: &'a str,
    pub(super) api: &'a str,
}

impl Target<'_> {
    pub(super) fn client(&self) -> Result<Client> {
        let api = match self.api {
            "chat" => WireApi::Chat,
            "messages" => WireApi::Messages,
            _ => WireApi::Responses,
        };
        Ok(Provider::new("live", self.base_url)
            .wire_api(api)
            .client(ModelInfo::new(self.model))?
            .temperature(0.0)
            .max_output_tokens(MAX_OUTPUT_TOKENS))
    }
}

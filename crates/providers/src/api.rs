use bytes::Bytes;
use serde_json::Value;
use toolyard_extension_api::ModelInfo;
use toolyard_lowering::Lowered;

use crate::draft::Draft;
use crate::failure::Failure;
use crate::sink::Sink;

/// All that differs between wire APIs. Transport, retries, errors and lowering are shared.
pub(crate) trait Api: Send + Sync {
    /// The path below the base URL.
    fn path(&self) -> &'static str;

    /// The name and value of the header that carries a key.
    fn key_header(&self, key: &str) -> (String, String);

    /// Other headers that it needs, with names in lower case.
    fn headers(&self) -> &'static [(&'static str, &'static str)];

    /// The body, in pieces that follow each other.
    fn body(&self, request: &Request<'_>) -> serde_json::Result<Vec<Bytes>>;

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Reads the server-sent events of one response.
pub(crate) trait Decoder: Send {
    /// Adds what an event means to `out`. A completion ends the response.
    fn decode(&mut self, name: Option<&str>, data: &str, out: &mut Sink) -> Result<(), Failure>;

    /// Adds the events of a response that came as one JSON document, up to its completion.
    fn decode_whole(&mut self, body: &Value, out: &mut Sink) -> Result<(), Failure>;

    /// The stream has ended or broken without its closing event. Unless this adds a completion,
    /// it counts as broken, after what was added has been passed on.
    fn finish(&mut self, _out: &mut Sink) {}
}

/// What a body is made from. Tools and input come from `lowered`, not from the draft's prompt.
pub(crate) struct Request<'a> {
    pub(crate) model: &'a ModelInfo,
    pub(crate) draft: &'a Draft,
    pub(crate) lowered: &'a Lowered<'a>,
}

// For where the first or the last message must be the user's. They never change, and so keep the cache.
pub(crate) const OPENING: &str = "[The conversation starts here.]";
pub(crate) const CLOSING: &str = "[Continue.]";

//! An image in a format that the API takes and gives.

use base64::prelude::{BASE64_STANDARD, Engine};

pub(crate) struct Picture {
    pub(crate) bytes: Vec<u8>,
    /// Both the file's extension and its media subtype.
    pub(crate) format: &'static str,
}

impl Picture {
    pub(crate) fn new(bytes: Vec<u8>) -> Option<Self> {
        let format = toolyard_images::media_type(&bytes)?.strip_prefix("image/")?;
        (format != "gif").then_some(Self { bytes, format })
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:image/{};base64,{}", self.format, BASE64_STANDARD.encode(&self.bytes))
    }
}

//! An image in a format that the API takes and gives.

use base64::prelude::{BASE64_STANDARD, Engine};

pub(crate) struct Picture {
    pub(crate) bytes: Vec<u8>,
    /// Both the file's extension and its media subtype.
    pub(crate) format: &'static str,
}

impl Picture {
    pub(crate) fn new(bytes: Vec<u8>) -> Option<Self> {
        let format = match bytes.as_slice() {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xFF, 0xD8, 0xFF, ..] => "jpeg",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
            _ => return None,
        };
        Some(Self { bytes, format })
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:image/{};base64,{}", self.format, BASE64_STANDARD.encode(&self.bytes))
    }
}

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use image::ImageFormat;

use crate::Unfit;

/// The label is not read, since it is often wrong. Line breaks, missing padding and the URL-safe alphabet are mended.
pub(crate) fn read(url: &str) -> Result<Vec<u8>, Unfit> {
    let (head, data) = url.rsplit_once(',').ok_or(Unfit::Url)?;
    let head = head.to_ascii_lowercase();
    if !(head.starts_with("data:") && head.ends_with(";base64")) {
        return Err(Unfit::Url);
    }
    STANDARD.decode(data).or_else(|_| {
        let mended = data.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| match byte {
            b'-' => b'+',
            b'_' => b'/',
            byte => byte,
        });
        STANDARD_PAD_INDIFFERENT.decode(mended.collect::<Vec<_>>()).map_err(|_| Unfit::Base64)
    })
}

pub(crate) fn write(format: ImageFormat, bytes: &[u8]) -> String {
    let mut url = format!("data:{};base64,", format.to_mime_type());
    STANDARD.encode_string(bytes, &mut url);
    url
}

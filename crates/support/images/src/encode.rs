//! From pixels to few enough bytes.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::{DynamicImage, GenericImageView, ImageFormat, ImageResult};

/// 4 MiB in base64, where Claude's limit is 5 MB. Every later request carries the image again.
pub(crate) const MAX_BYTES: usize = 3 << 20;
const JPEG_QUALITY: u8 = 85;

pub(crate) fn resize(image: DynamicImage, (width, height): (u32, u32)) -> DynamicImage {
    if image.dimensions() == (width, height) {
        image
    } else if image.width().max(image.height()) / width.max(height) >= 2 {
        // Averaging boxes is as good as a filter once they are large, and needs no buffer of floats.
        image.thumbnail_exact(width, height)
    } else {
        image.resize_exact(width, height, FilterType::Triangle)
    }
}

/// PNG keeps text sharp. JPEG is for what was one already, and for an opaque image that would be heavy as a PNG.
pub(crate) fn encode(image: &DynamicImage, source: ImageFormat) -> ImageResult<(ImageFormat, Vec<u8>)> {
    let mut bytes = Vec::new();
    if source != ImageFormat::Jpeg {
        image.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        let is_transparent = || image.has_alpha() && image.pixels().any(|(_, _, pixel)| pixel[3] < u8::MAX);
        if bytes.len() <= MAX_BYTES || is_transparent() {
            return Ok((ImageFormat::Png, bytes));
        }
        bytes.clear();
    }
    JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&image.to_rgb8())?;
    Ok((ImageFormat::Jpeg, bytes))
}

//! Turns a file's bytes into an image that a model can be sent. It blocks.

use std::error::Error;
use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::gif::GifDecoder;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::webp::WebPDecoder;
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};

use super::Detail;

const MAX_PIXELS: u64 = 64_000_000;
/// Models are charged for an image in squares of this side.
const PATCH: u64 = 32;
/// Every later request carries the image again, so one of more bytes is worth encoding anew.
const HEAVY_BYTES: usize = 3 << 20;
const JPEG_QUALITY: u8 = 85;

pub(super) fn data_url(bytes: &[u8], detail: Detail) -> Result<String, Box<dyn Error + Send + Sync>> {
    let format = image::guess_format(bytes).ok().filter(|format| {
        matches!(format, ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::Gif | ImageFormat::WebP)
    });
    let format =
        format.ok_or("it is not a PNG, JPEG, GIF or WebP file. Convert it to one, and view that.")?;
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let (width, height) = decoder.dimensions();
    if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(format!(
            "it has {width}x{height} pixels, and must have from 1 to {MAX_PIXELS}. Crop or shrink a copy, and view that."
        )
        .into());
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    // Even an image that is passed on is decoded: a provider would refuse every request that held a damaged one.
    let mut image = DynamicImage::from_decoder(decoder)?;

    let (new_width, new_height) = fit(width, height, detail);
    if (new_width, new_height) != (width, height) {
        // Averaging boxes is as good as a filter once they are large, and needs no buffer of floats.
        image = if width / new_width >= 2 {
            image.thumbnail_exact(new_width, new_height)
        } else {
            image.resize_exact(new_width, new_height, FilterType::Triangle)
        };
    } else if orientation == Orientation::NoTransforms
        && bytes.len() <= HEAVY_BYTES
        && !is_animated(bytes, format)?
    {
        return Ok(url(format, bytes));
    }
    image.apply_orientation(orientation);
    Ok(encode(&image, format)?)
}

/// The largest size of the same shape that keeps to the detail's longest side and its number of patches.
fn fit(width: u32, height: u32, detail: Detail) -> (u32, u32) {
    let (max_side, max_patches) = match detail {
        Detail::High => (2048, 2_500),
        Detail::Original => (6000, 10_000),
    };
    let (width, height) = (u64::from(width), u64::from(height));
    let scaled = |to: u64, from: u64| ((width * to / from).max(1), (height * to / from).max(1));
    let longest = width.max(height);
    let mut size = scaled(longest.min(max_side), longest);
    if size.0.div_ceil(PATCH) * size.1.div_ceil(PATCH) > max_patches {
        let columns = (max_patches * width / height).isqrt();
        let rows = (max_patches * height / width).isqrt();
        size = scaled(columns * PATCH, width).min(scaled(rows * PATCH, height));
    }
    // Neither side is above `max_side`.
    (size.0 as u32, size.1 as u32)
}

/// Providers take still images only.
fn is_animated(bytes: &[u8], format: ImageFormat) -> ImageResult<bool> {
    Ok(match format {
        ImageFormat::Gif => {
            let mut decoder = GifDecoder::new(Cursor::new(bytes))?;
            decoder.set_limits(image::Limits::default())?;
            decoder.into_frames().take(2).count() > 1
        }
        ImageFormat::WebP => WebPDecoder::new(Cursor::new(bytes))?.has_animation(),
        _ => false,
    })
}

/// PNG keeps text sharp. JPEG is for what was one already, and for an opaque image that would be heavy as a PNG.
fn encode(image: &DynamicImage, source: ImageFormat) -> ImageResult<String> {
    let mut bytes = Vec::new();
    if source != ImageFormat::Jpeg {
        image.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        let is_transparent =
            || image.has_alpha() && image.to_rgba8().pixels().any(|pixel| pixel[3] < u8::MAX);
        if bytes.len() <= HEAVY_BYTES || is_transparent() {
            return Ok(url(ImageFormat::Png, &bytes));
        }
        bytes.clear();
    }
    JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&image.to_rgb8())?;
    Ok(url(ImageFormat::Jpeg, &bytes))
}

fn url(format: ImageFormat, bytes: &[u8]) -> String {
    let mut url = format!("data:{};base64,", format.to_mime_type());
    BASE64_STANDARD.encode_string(bytes, &mut url);
    url
}
